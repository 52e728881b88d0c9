"""Search for the worst errors within a tolerance: push each cell the way the slope points, refit, repeat."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from eigentilt.subspace.arrays import Array, Matrix
from eigentilt.subspace.attack import Attack, refit, tilt_between
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.model import Model, Slope
from eigentilt.subspace.passes import Block, is_large, join_over_rows
from eigentilt.subspace.standardised import Standardised
from eigentilt.subspace.views import Edited, Nudged

MOST_REFITS = 40
CELLS_TO_REFIT = 2**23  # in all, so large tables get fewer rounds


def search_cells(fit: Fit, tolerances: Array) -> Attack:
    model = fit.derived(Model)
    refits = min(max(CELLS_TO_REFIT // (fit.data.n_samples * fit.data.n_features), 1), MOST_REFITS)

    def attempt(slope: Slope, at: Fit) -> tuple[Attack, Fit]:
        tamper = _nudging(partial(_gradient, slope, at.data, fit.data.unit), at.data.values, tolerances)
        tampered = refit(fit, tamper(fit.data.values))
        return Attack(tilt_between(fit, tampered), tamper), tampered

    def rank(found: tuple[Attack, Fit]) -> float:
        return found[0].achieved if found[1].determined else -1

    begun = sorted((attempt(aim, fit) for aim in model.aims()[: (refits + 1) // 2]), key=rank, reverse=True)
    found, rounds = begun[:2], (refits - len(begun)) // 2
    for place, latest in enumerate(found):
        for _ in range(rounds):
            latest = attempt(_slope_at(latest[1], model), latest[1])
            gain = rank(latest) - rank(found[place])
            found[place] = max(found[place], latest, key=rank)
            if gain <= 1e-3 * rank(latest):
                break
    return max(found, key=rank)[0]


def _slope_at(tampered: Fit, clean: Model) -> Slope:
    rescaled = tampered.data.unit / clean.data.unit
    return clean.slope(Model(tampered).root * rescaled, clean.data.n_samples * rescaled**2)


def _nudging(gradient: Callable[[Block], Array], at: Matrix, tolerances: Array) -> Callable[[Matrix], Matrix]:
    """Each cell goes the way of the gradient at the table `at`."""

    def nudged(block: Block) -> Block:
        steps = gradient(block)
        return np.add(np.copysign(tolerances, steps, out=steps), block, out=steps)

    if math.prod(at.shape) > CELLS_TO_REFIT // 2 and is_large(at):  # one round, so `at` is the clean table
        return partial(Edited, edit=nudged)
    signs = join_over_rows(at, lambda block, _: (2 * (gradient(block) >= 0).view(np.int8) - 1).T).T
    return partial(Nudged, signs=signs, tolerances=tolerances)


def _gradient(slope: Slope, data: Standardised, unit: Array, block: Block) -> Array:
    """At these rows of `data`, where `slope` is in columns divided by `unit`."""
    rescaled = data.unit / unit
    scores = data.scores_of(block, np.vstack([slope.left, slope.right]) * rescaled)
    across = np.vstack([slope.right, slope.left])
    gradient: Array = (across.T @ scores).T if block.strides[0] < block.strides[1] else scores.T @ across
    if data.scale:
        gradient += (block - data.moments.mean) * (2 * slope.by_spread / unit)
    return gradient
