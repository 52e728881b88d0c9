"""Search for a change of values within a Frobenius norm, where no closed form gives the best."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.angles import largest_angle
from eigentilt.subspace.attack import AlongSamples, Attack, refitted
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.searches.climb import climb
from eigentilt.subspace.searches.model import Model
from eigentilt.subspace.solvers.gram import eigenpairs

Columns = NDArray[np.bool_]


def search_values(
    fit: Fit, starts: list[Array], budget: float, columns: Columns | None = None, *, is_rank_one: bool = False
) -> Attack:
    """The best attack found from the given starts, which are rows as in `AlongSamples`."""
    model = fit.derived(Model)
    columns = np.ones(fit.data.n_features, bool) if columns is None else columns
    asleep = columns & (fit.data.moments.std == 0) & fit.data.scale
    padded = [np.pad(rows, ((0, model.size - len(rows)), (0, 0))) for rows in starts]
    searches = [(padded, columns & ~asleep)]
    if asleep.any():  # one edit turns these into columns of full size
        wake = np.zeros_like(model.root)
        wake[min(fit.n_components, model.size - 1), asleep] = 1
        searches.append(([wake], columns))

    def objective(movable: Columns, change: Array) -> tuple[float, Array]:
        spreads, half_slopes = model.spreads_after(change)
        slope = model.slope(model.root + change, spreads)
        return slope.score, (
            slope.by_values(model.root + change) + 2 * slope.by_spread * half_slopes
        ) * movable

    found = [
        climb(partial(objective, movable), own_starts, budget, partial(_allowed, movable, is_rank_one))
        for own_starts, movable in searches
    ]
    return _measured(AlongSamples(fit, max(found, key=lambda climbed: climbed[0])[1]), model)


def _allowed(movable: Columns, is_rank_one: bool, change: Array) -> Array:
    change = change * movable
    if not is_rank_one:
        return change
    pattern = eigenpairs(change @ change.T)[1][0]
    return np.outer(pattern, pattern @ change)


def _measured(change: AlongSamples, model: Model) -> Attack:
    data, (values, vectors) = change.fit.data, change.fit.spectrum
    wakes_a_column = np.abs(change.rows[:, data.moments.std == 0]).any()
    if model.knows_the_means and data.n_samples > len(values) == data.n_features and not wakes_a_column:
        # Σ Vᵀ has the same cross-products as the whole table, so the table need not be read again.
        root = values[:, None] * vectors
        root[: model.size] += change.rows
        seen = root * model.factors(model.spreads_after(change.rows)[0])
        return Attack(largest_angle(model.subspace, np.linalg.svd(seen)[2][: model.k]), change)
    return refitted(change.fit, change)
