"""Projected gradient ascent among the changes that spend a whole budget."""

from collections.abc import Callable, Iterable

import numpy as np

from eigentilt.matrices.arrays import Array

MOST_STEPS = 60
STEPS_TO_CHOOSE, STARTS_KEPT = 2, 3

Objective = Callable[[Array], tuple[float, Array]]
"""A change's score, and the gradient there."""


def ascend(
    objective: Objective,
    starts: Iterable[Array],
    budget: float,
    allowed: Callable[[Array], Array] = np.asarray,
) -> tuple[float, Array]:
    """The best score and change found. `allowed` gives the nearest change of the right form."""

    def feasible(change: Array) -> Array:
        change = allowed(change)
        return change * (budget / float(np.linalg.norm(change) or 1))

    def ascend_from(start: Array, steps: int) -> tuple[float, Array]:
        change, step = feasible(start), 1.0
        score, gradient = objective(change)
        for _ in range(steps):
            slope = float(np.linalg.norm(gradient))
            if slope == 0 or step < 1e-3:
                break
            trial = feasible(change + step * budget / slope * gradient)
            trial_score, trial_gradient = objective(trial)
            settled = abs(trial_score - score) <= 1e-5 * score
            if trial_score > score:
                change, score, gradient, step = trial, trial_score, trial_gradient, min(2 * step, 4)
            else:
                step /= 4
            if settled:
                break
        return score, change

    begun = sorted((ascend_from(start, STEPS_TO_CHOOSE) for start in starts), key=lambda found: -found[0])
    return max(
        (ascend_from(change, MOST_STEPS) for _, change in begun[:STARTS_KEPT]), key=lambda found: found[0]
    )
