"""Search for a change of values within a Frobenius norm, where no closed form gives the best."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array
from eigentilt.subspace.angles import largest_angle
from eigentilt.subspace.attack import AlongSamples, Tampering, refitted
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable
from eigentilt.subspace.searches.ascent import ascend
from eigentilt.subspace.solvers.gram import eigenpairs

Columns = NDArray[np.bool_]


def search_values(
    fit: Fit, starts: list[Array], budget: float, columns: Columns | None = None, *, is_rank_one: bool = False
) -> Tampering:
    """The best attack found from the given starts, which are rows as in `AlongSamples`."""
    reduced = fit.derived(ReducedTable)
    columns = np.ones(fit.data.n_features, bool) if columns is None else columns
    constant = columns & (fit.data.moments.std == 0) & fit.data.scale
    padded = [np.pad(rows, ((0, reduced.size - len(rows)), (0, 0))) for rows in starts]
    searches = [(padded, columns & ~constant)]
    if constant.any():  # one edit turns these into columns of full size
        edit = np.zeros_like(reduced.gram_factor)
        edit[min(fit.n_components, reduced.size - 1), constant] = 1
        searches.append(([edit], columns))

    def objective(movable: Columns, change: Array) -> tuple[float, Array]:
        spreads, half_gradient = reduced.spreads_after(change)
        gradient = reduced.gradient(reduced.gram_factor + change, spreads)
        return gradient.score, (
            gradient.by_values(reduced.gram_factor + change) + 2 * gradient.by_spread * half_gradient
        ) * movable

    found = [
        ascend(partial(objective, movable), own_starts, budget, partial(_allowed, movable, is_rank_one))
        for own_starts, movable in searches
    ]
    return _measured(AlongSamples(fit, max(found, key=lambda each: each[0])[1]), reduced)


def _allowed(movable: Columns, is_rank_one: bool, change: Array) -> Array:
    change = change * movable
    if not is_rank_one:
        return change
    pattern = eigenpairs(change @ change.T)[1][0]
    return np.outer(pattern, pattern @ change)


def _measured(change: AlongSamples, reduced: ReducedTable) -> Tampering:
    data, (values, vectors) = change.fit.data, change.fit.spectrum
    edits_a_constant = np.abs(change.rows[:, data.moments.std == 0]).any()
    if reduced.knows_the_means and data.n_samples > len(values) == data.n_features and not edits_a_constant:
        # Σ Vᵀ has the same cross-products as the whole table, so the table need not be read again.
        gram_factor = values[:, None] * vectors
        gram_factor[: reduced.size] += change.rows
        seen = gram_factor * reduced.factors(reduced.spreads_after(change.rows)[0])
        return Tampering(largest_angle(reduced.subspace, np.linalg.svd(seen)[2][: reduced.k]), change)
    return refitted(change.fit, change)
