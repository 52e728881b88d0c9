"""Search for the best value of one free row, which is what editing a row and forging many come down to."""

import numpy as np

from eigentilt.subspace.arrays import Array
from eigentilt.subspace.climb import climb
from eigentilt.subspace.model import Model


def best_step(
    model: Model, rest: Array, row: Array, weight: float, spreads: tuple[Array, Array, float], length: float
) -> Array:
    """The step s of this length that tilts most, where the root is `rest` and then row + weight · s.

    The columns' spreads are a quadratic in s, whose coefficients `spreads` gives from the constant up.
    """
    constant, linear, quadratic = spreads

    def objective(step: Array) -> tuple[float, Array]:
        moved = row + weight * step
        slope = model.slope(np.vstack([rest, moved]), constant + (linear + quadratic * step) * step)
        by_spread = slope.by_spread * (linear + 2 * quadratic * step)
        return slope.score, weight * slope.by_values(moved[None])[0] + by_spread

    starts = []
    for aim in model.aims():
        diagonal = aim.left.sum(axis=0) + aim.right.sum(axis=0)  # halfway between the two components
        starts.append(diagonal if diagonal @ row >= 0 else -diagonal)
    starts.append(starts[0] - starts[1])
    if model.data.scale:  # all of it in one column moves the scaler most
        starts.append(np.eye(1, len(row), int(np.abs(model.subspace[-1]).argmax()))[0])
        if (asleep := model.spreads == 0).any():
            starts.append(asleep.astype(np.float64))
    return climb(objective, starts, length)[1]
