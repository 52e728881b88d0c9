"""A long table as the moments of its consecutive segments, so that a resample needs no pass."""

import math
from typing import NamedTuple

import numpy as np

from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import ALL, Block, over_rows
from eigentilt.subspace.fit import Fit
from eigentilt.subspace.solvers.gram import eigenpairs

MOST_SEGMENTS, LEAST_SEGMENTS, MOST_CELLS = 512, 64, 2**23
LEAST_CELLS, LEAST_LENGTH = 2**19, 16  # below these, rows are resampled quickly enough
LEAST_GAP = 1e-10  # of the squared size of the columns at the cut; cross-products resolve no less


class Sample(NamedTuple):
    """What a PCA makes of some rows."""

    components: Array
    mean: Array
    std: Array
    variances: Array
    """Of the components."""

    @classmethod
    def of(cls, fit: Fit) -> "Sample":
        moments, squares = fit.data.moments, fit.singular_values(fit.n_components) ** 2
        return cls(fit.components, moments.mean, moments.std, squares / max(fit.data.n_samples - 1, 1))


class Segments:
    @staticmethod
    def suit(fit: Fit) -> bool:
        if math.prod(fit.data.values.shape) <= LEAST_CELLS or _count(fit) < LEAST_SEGMENTS:
            return False
        data, (a, b, _) = fit.data, fit.gap
        sizes = np.abs(fit.feature_vectors(fit.n_components)[-1]) @ (data.moments.std / data.unit)
        return bool(a**2 - b**2 > LEAST_GAP * data.n_samples * sizes**2 or not fit.determined)

    def __init__(self, fit: Fit) -> None:
        data = self._data = fit.data
        length = self.length = math.ceil(data.n_samples / _count(fit))
        # Measured from the mean, the rows would lose their digits to one wild cell.
        origin = self._origin = np.median(data.values[slice(None, None, data.n_samples // 32), ALL], axis=0)
        self._k = fit.n_components

        def measure(block: Block, start: int) -> dict[int, Array]:
            found, centred = {}, np.subtract(block, origin, dtype=np.float64)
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
        sums = self._totals[:, 0] - np.outer(self._sizes, self._data.moments.mean - self._origin)
        return np.asarray(vectors / self._data.unit @ sums.T)

    def sample(self, chosen: Positions) -> Sample:
        """The same PCA, scaler included, of these segments."""
        data, weights = self._data, np.bincount(chosen, minlength=len(self)).astype(np.float64)
        n_samples = weights @ self._sizes
        totals = np.tensordot(weights, self._totals, 1) / n_samples
        drift, squares = totals[0], totals[1:].diagonal()
        products = totals[1:] - np.outer(drift, drift)
        varies = (products.diagonal() > 1e-12 * squares) & (data.moments.std > 0)
        std = np.sqrt(np.where(varies, products.diagonal(), 1))
        # By way of the correlations, so that a column in large units costs the others no digits.
        eigenvalues, vectors = eigenpairs(products * np.outer(varies / std, varies / std))
        factor = np.sqrt(eigenvalues)[:, None] * vectors * std
        factor = factor if data.center else np.vstack([factor, self._origin + drift])
        _, values, components = np.linalg.svd(factor / std if data.scale else factor)
        variances = values[: self._k] ** 2 * n_samples / (n_samples - 1)
        return Sample(components[: self._k], self._origin + drift, std * varies, variances)


def _count(fit: Fit) -> int:
    return min(MOST_SEGMENTS, MOST_CELLS // fit.data.n_features**2, fit.data.n_samples // LEAST_LENGTH)
