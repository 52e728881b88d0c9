"""The matrix that a PCA sees, computed block by block from the user's own array."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eigentilt.matrices.arrays import Array, Matrix, Positions
from eigentilt.matrices.moments import Moments
from eigentilt.matrices.passes import ALL, Block, join_over_rows, sum_over_rows
from eigentilt.matrices.sparse import Sparse
from eigentilt.matrices.views import Transposed, sparse_form


@dataclass(frozen=True)
class Standardised:
    """The data, centred and scaled as asked.

    Products treat it as a tall matrix A, which is the transpose where the data is wide, so that
    solvers need one orientation only. Vectors are in rows.
    """

    values: Matrix
    moments: Moments
    center: bool
    scale: bool

    @property
    def n_samples(self) -> int:
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    @property
    def is_tall(self) -> bool:
        return self.n_samples >= self.n_features

    @property
    def is_sparse(self) -> bool:
        return sparse_form(self.values) is not None

    @property
    def short_side(self) -> int:
        return min(self.values.shape)

    @property
    def long_side(self) -> int:
        return max(self.values.shape)

    @cached_property
    def unit(self) -> Array:
        """What each column is divided by. As in scikit-learn, a constant column is left as it is."""
        std = self.moments.std
        return np.where(std > 0, std, 1.0) if self.scale else np.ones_like(std)

    @cached_property
    def mean_norms(self) -> Array:
        """Each column's component along the all-ones vector, before any centring."""
        return self.moments.mean / self.unit * float(np.sqrt(self.n_samples))

    @cached_property
    def offset(self) -> Array:
        """The mean row, as the PCA sees it."""
        return np.zeros(self.n_features) if self.center else self.moments.mean / self.unit

    @cached_property
    def column_squares(self) -> Array:
        spread = self.n_samples * (self.moments.std / self.unit) ** 2
        return spread if self.center else spread + self.mean_norms**2

    @cached_property
    def norm(self) -> float:
        return float(np.sqrt(self.column_squares.sum()))

    def rows(self, positions: slice | Positions) -> Array:
        """Some samples, whatever the table's shape. They may be a view of the user's array."""
        return self.seen(self.values[positions, ALL])

    def scores(self, vectors: Array) -> Array:
        """X v for each v."""
        return self.to_long(vectors) if self.is_tall else self.to_short(vectors)

    def seen(self, block: Block, columns: slice = ALL, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Some of the user's cells as the PCA sees them. With a scaler they are always a copy."""
        if self.center:
            # The subtraction is in float64; only its result is rounded to `dtype`.
            block = np.subtract(block, self.moments.mean[columns], out=np.empty_like(block, dtype=dtype))
        else:
            block = block.astype(dtype, copy=self.scale)
        if self.scale:
            block *= (1 / self.unit[columns]).astype(dtype)
        return block

    def scores_of(self, block: Block, vectors: Array) -> Array:
        """Of some of the user's rows, for searches: it skips a copy where that costs two digits at most."""
        if not self._has_small_means:
            return np.asarray(vectors @ self.seen(block).T)
        scores: Array = (weights := vectors / self.unit) @ block.T
        if self.center:
            scores -= (weights @ self.moments.mean)[:, None]
        return scores

    @cached_property
    def _has_small_means(self) -> bool:
        return bool((np.abs(self.moments.mean) <= 100 * self.moments.std).all())

    def to_long(self, vectors: Array) -> Array:
        """A v for each v."""
        if self._sparse:
            return self._sparse.times(vectors)
        return join_over_rows(self._tall, lambda *block: vectors @ self._block(*block).T, self._at_least(64))

    def to_short(self, vectors: Array) -> Array:
        """Aᵀ u for each u."""
        if self._sparse:
            return self._sparse.transposed().times(vectors)

        def products(block: Block, start: int) -> Array:
            return np.asarray(vectors[:, start : start + len(block)] @ self._block(block, start))

        return sum_over_rows(self._tall, products, self._at_least(64))

    def gram(self, basis: Array | None = None, dtype: DTypeLike = np.float64) -> Array:
        """AᵀA, or the same for the scores of A in `basis`."""
        if basis is None and self._sparse:
            return self._sparse.gram()

        def products(block: Block, start: int) -> NDArray[Any]:
            block = self._block(block, start, dtype) if basis is None else self._block(block, start) @ basis.T
            return np.asarray(block.T @ block)

        return sum_over_rows(self._tall, products, self._at_least(2048))

    @property
    def _tall(self) -> Matrix:
        return self.values if self.is_tall else Transposed(self.values)

    def _block(self, block: Block, start: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Some rows of A, from those of `_tall`."""
        if self.is_tall:
            return self.seen(block, ALL, dtype)
        return self.seen(block.T, slice(start, start + len(block)), dtype).T

    def _at_least(self, rows: int) -> int:
        return min(rows, self.long_side // 8)

    @cached_property
    def _sparse(self) -> Sparse | None:
        """A, where the table is sparse."""
        if not (sparse := sparse_form(self.values)):
            return None
        sparse = sparse.shifted(self.moments.mean) if self.center else sparse
        sparse = sparse.divided(self.unit) if self.scale else sparse
        return sparse if self.is_tall else sparse.transposed()
