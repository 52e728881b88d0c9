"""The matrix that a PCA sees, computed block by block from the user's own array."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eigentilt.subspace.arrays import Array, Matrix, Positions
from eigentilt.subspace.blocks import join_blocks, spans, sum_blocks
from eigentilt.subspace.moments import ALL, Moments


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

    def block(self, span: slice, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Some rows of A."""
        return self._piece(span, ALL, dtype) if self.is_tall else self._piece(ALL, span, dtype).T

    def rows(self, positions: slice | Positions) -> Array:
        """Some samples, whatever the table's shape. They may be a view of the user's array."""
        return self._piece(positions, ALL, np.float64)

    def scores(self, vectors: Array) -> Array:
        """X v for each v."""
        return self.to_long(vectors) if self.is_tall else self.to_short(vectors)

    def _piece(self, rows: slice | Positions, columns: slice, dtype: DTypeLike) -> NDArray[Any]:
        block = self.values[rows, columns]
        if self.center:
            # The subtraction is in float64; only its result is rounded to `dtype`.
            block = np.subtract(block, self.moments.mean[columns], out=np.empty_like(block, dtype=dtype))
        else:
            block = block.astype(dtype, copy=self.scale)
        if self.scale:
            block *= (1 / self.unit[columns]).astype(dtype)
        return block

    def to_long(self, vectors: Array) -> Array:
        """A v for each v."""
        return join_blocks(lambda span: vectors @ self.block(span).T, self._spans(64))

    def to_short(self, vectors: Array) -> Array:
        """Aᵀ u for each u."""
        return sum_blocks(lambda span: vectors[:, span] @ self.block(span), self._spans(64))

    def gram(self, basis: Array | None = None, dtype: DTypeLike = np.float64) -> Array:
        """AᵀA, or the same for the scores of A in `basis`."""

        def products(span: slice) -> NDArray[Any]:
            block: NDArray[Any] = self.block(span, dtype) if basis is None else self.block(span) @ basis.T
            return np.asarray(block.T @ block)

        return sum_blocks(products, self._spans(2048))

    def _spans(self, at_least: int) -> list[slice]:
        return spans(self.long_side, self.short_side, min(at_least, self.long_side // 8))
