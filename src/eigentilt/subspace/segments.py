"""A large table as the moments of its consecutive segments, so that a resample needs no pass."""

import math

import numpy as np

from eigentilt.subspace.arrays import Array, Positions
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.passes import Block, is_large, over_rows
from eigentilt.subspace.solvers.gram import eigenpairs

MOST_SEGMENTS, LEAST_SEGMENTS, MOST_CELLS = 512, 64, 2**23
LEAST_GAP = 1e-10  # of λ_1; cross-products don't resolve a narrower one


class Segments:
    @staticmethod
    def suit(fit: Fit) -> bool:
        resolved = fit.gap.kept**2 - fit.gap.dropped**2 > LEAST_GAP * fit.spectrum.values[0] ** 2
        return bool(is_large(fit.data.values) and _count(fit) >= LEAST_SEGMENTS and resolved)

    def __init__(self, fit: Fit) -> None:
        data = self._data = fit.data
        length = self.length = math.ceil(data.n_samples / _count(fit))
        self._k, mean = fit.n_components, data.moments.mean

        def measure(block: Block, start: int) -> dict[int, Array]:
            found, centred = {}, block - mean
            for segment in range(start // length, (start + len(block) - 1) // length + 1):
                rows = centred[max(segment * length - start, 0) : (segment + 1) * length - start]
                found[segment] = np.vstack([np.ones(len(rows)) @ rows, rows.T @ rows])
            return found

        def merge(first: dict[int, Array], second: dict[int, Array]) -> dict[int, Array]:
            first.update({segment: first.get(segment, 0) + sums for segment, sums in second.items()})
            return first

        self._totals = np.stack(list(over_rows(data.values, measure, merge, 1024).values()))
        self._sizes = np.diff(np.arange(0, data.n_samples, length), append=data.n_samples)

    def __len__(self) -> int:
        return len(self._sizes)

    def scores(self, vectors: Array) -> Array:
        """Each segment's sum of centred scores."""
        return np.asarray(vectors / self._data.unit @ self._totals[:, 0].T)

    def components(self, chosen: Positions) -> Array:
        """Of the same PCA, scaler included, of these segments."""
        data, weights = self._data, np.bincount(chosen, minlength=len(self)).astype(np.float64)
        totals = np.tensordot(weights, self._totals, 1) / (weights @ self._sizes)
        drift, squares = totals[0], totals[1:].diagonal()
        products = totals[1:] - np.outer(drift, drift)
        varies = (products.diagonal() > 1e-12 * squares) & (data.moments.std > 0)
        unit = np.sqrt(np.where(varies & data.scale, products.diagonal(), 1))
        products *= np.outer(varies, varies)
        if not data.center:
            products += np.outer(data.moments.mean + drift, data.moments.mean + drift)
        return eigenpairs(products / np.outer(unit, unit))[1][: self._k]


def _count(fit: Fit) -> int:
    return min(MOST_SEGMENTS, MOST_CELLS // fit.data.n_features**2)
