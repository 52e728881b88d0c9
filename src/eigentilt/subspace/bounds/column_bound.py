"""The bound on a change N whose columns share a budget unevenly: Σ |N_j|²/weight_j ≤ budget²."""

import numpy as np

from eigentilt.matrices.arrays import EPSILON, Array
from eigentilt.subspace.bounds.pairs import Effect, Pairs
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.reduced import ReducedTable


class ColumnBound:
    def __init__(self, fit: Fit) -> None:
        self._pairs, self._vectors = fit.derived(Pairs), fit.derived(ReducedTable).vectors
        self._known: dict[bytes, tuple[Array, Array]] = {}

    def tilt(self, weights: Array, budget: float) -> float:
        """The largest weight must be 1. Then |Nv|² ≤ budget² Σ weight_j v_j² for any v."""
        pairs = self._pairs
        if (key := weights.tobytes()) not in self._known:
            self._known[key] = pairs.reaches(*self._exposures(weights))
        on_p, on_q = (budget * np.minimum(reach, 1) for reach in self._known[key])
        lost = np.minimum(on_p, pairs.p_length)
        # The first form suits a wide gap, where |Xq| is far below |Xp|, and the second a narrow one.
        return pairs.tilt(
            Effect(
                cross=np.hypot(pairs.p_length * on_q, pairs.q_length * on_p) + on_p * on_q,
                closing=lost * (2 * pairs.p_length - lost) + on_q * (2 * pairs.q_length + on_q),
            ),
            Effect(any_cross=pairs.p_length * np.hypot(on_p, on_q) + (on_p**2 + on_q**2) / 2),
        )

    def _exposures(self, weights: Array) -> tuple[Array, Array]:
        """As `Pairs.exposures`, for Σ weight_j p_j² and Σ weight_j q_j²."""
        inside, outside = self._pairs.weights
        used = weights > 0
        loadings = _compact((self._vectors[:, used] * np.sqrt(weights[used])).T)

        def largest(part: Array, by_component: Array) -> Array:
            tops = np.linalg.eigvalsh((part * by_component.T[:, None]) @ part.T)[:, -1]
            return np.asarray(np.maximum(tops, 0))

        # The components past the reduced table have no vectors. Either their part is bounded by its trace, or
        # their weight is put on all directions alike and taken off the reduced table's own.
        last, by_component = outside[-1], np.vstack([np.zeros_like(inside), outside[:-1]])
        traced = largest(loadings, by_component) + last * (weights @ self._pairs.column_squares[:, -1])
        shifted = largest(loadings, by_component - last) + last * (1 + 64 * EPSILON)
        return largest(_compact(loadings[:, : len(inside)]), inside), np.minimum(traced, shifted)


def _compact(rows: Array) -> Array:
    """The same cross-products from no more rows than columns."""
    return np.asarray(np.linalg.qr(rows, mode="r"))
