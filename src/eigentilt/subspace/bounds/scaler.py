"""How much a scaler that is refitted on tampered data can magnify the change. See docs/maths.md."""

import math

import numpy as np

from eigentilt.matrices.arrays import Array
from eigentilt.matrices.passes import ALL
from eigentilt.matrices.standardised import Standardised


def budget_after_scaler(data: Standardised, budget: float, columns: list[int] | slice = ALL) -> float:
    """The most that a change of norm η in these columns can move the matrix that the PCA sees."""
    if not data.scale:
        return budget
    return float(columns_after_scaler(data, np.full(data.n_features, budget))[columns].max())


def columns_after_scaler(data: Standardised, budgets: Array) -> Array:
    """The same for each column with a budget of its own.

    With c = √n a column's norm, that is 2c sin(½ asin(η/c)) when centring, and otherwise gain · η/(c − η).
    """
    if not data.scale:
        return budgets
    norm = math.sqrt(data.n_samples)
    unbounded = (budgets >= norm) | ((budgets > 0) & (data.moments.std == 0))
    shares = np.where(unbounded, 0, budgets / norm)
    moved = (
        2 * norm * np.sin(np.arcsin(shares) / 2)
        if data.center
        else _uncentred_gains(data) * shares / (1 - shares)
    )
    return np.where(unbounded, np.inf, moved)


def budget_before_scaler(data: Standardised, moved: float) -> float:
    """The inverse of `budget_after_scaler`."""
    if not data.scale:
        return moved
    if has_constant_column(data):
        return 0.0
    norm = math.sqrt(data.n_samples)
    if data.center:
        return norm * math.sin(2 * math.asin(min(moved / (2 * norm), math.sqrt(0.5))))
    return moved * norm / (float(_uncentred_gains(data).max()) + moved)


def has_constant_column(data: Standardised) -> bool:
    """Scaling blows the smallest edit of a constant column up to a whole column."""
    return not data.moments.std.all()


def _uncentred_gains(data: Standardised) -> Array:
    """A column that keeps its mean has that mean rescaled too: the 2-norm of [[c, 0], [m, c]]."""
    return np.asarray((np.abs(data.mean_norms) + np.hypot(data.mean_norms, 2 * data.n_samples**0.5)) / 2)
