"""How much a scaler that is refitted on tampered data can magnify the change. See docs/maths.md."""

import math

import numpy as np

from eigentilt.subspace.standardised import Standardised


def budget_after_scaler(data: Standardised, budget: float) -> float:
    """The most that a change of norm η can move the matrix that the PCA sees.

    With c = √n a column's norm, that is 2c sin(½ asin(η/c)) when centring, and otherwise gain · η/(c − η).
    """
    if not data.scale or budget == 0:
        return budget
    norm = math.sqrt(data.n_samples)
    if budget >= norm or has_constant_column(data):
        return math.inf
    if data.center:
        return 2 * norm * math.sin(math.asin(budget / norm) / 2)
    return _uncentred_gain(data) * budget / (norm - budget)


def budget_before_scaler(data: Standardised, moved: float) -> float:
    """The inverse of `budget_after_scaler`."""
    if not data.scale:
        return moved
    if has_constant_column(data):
        return 0.0
    norm = math.sqrt(data.n_samples)
    if data.center:
        return norm * math.sin(2 * math.asin(min(moved / (2 * norm), math.sqrt(0.5))))
    return moved * norm / (_uncentred_gain(data) + moved)


def has_constant_column(data: Standardised) -> bool:
    """Scaling blows the smallest edit of a constant column up to a whole column."""
    return not data.moments.std.all()


def _uncentred_gain(data: Standardised) -> float:
    """A column that keeps its mean has that mean rescaled too: the 2-norm of [[c, 0], [m, c]]."""
    mean_norm = float(np.abs(data.mean_norms).max())
    return (mean_norm + math.hypot(mean_norm, 2 * math.sqrt(data.n_samples))) / 2
