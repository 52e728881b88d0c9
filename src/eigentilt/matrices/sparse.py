"""A sparse matrix plus one of low rank, which is what centring or an attack makes of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigentilt.matrices.arrays import Array, Index, Positions


@dataclass(frozen=True)
class Sparse:
    """cells + leftᵀ right"""

    cells: Any
    left: Array
    right: Array

    @classmethod
    def of(cls, matrix: Any) -> "Sparse":
        from scipy.sparse import csr_array

        cells = csr_array(matrix, dtype=np.float64)
        if not cells.has_canonical_format:
            cells = cells.copy()
            cells.sum_duplicates()
        return cls(cells, np.empty((0, cells.shape[0])), np.empty((0, cells.shape[1])))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.cells.shape)

    def __getitem__(self, index: Index, /) -> Array:
        rows, columns = index
        is_whole = isinstance(rows, slice) and rows == slice(None)
        block: Array = (self.cells if is_whole else self.cells[rows])[:, columns].toarray()
        if len(self.left):
            block += self.left[:, rows].T @ self.right[:, columns]
        return block

    def transposed(self) -> "Sparse":
        return Sparse(self.cells.T, self.right, self.left)

    def chosen(self, rows: Positions) -> "Sparse":
        return Sparse(self.cells[rows], self.left[:, rows], self.right)

    def plus(self, left: Array, right: Array) -> "Sparse":
        return Sparse(self.cells, np.vstack([self.left, left]), np.vstack([self.right, right]))

    def with_rows(self, rows: Array) -> "Sparse":
        from scipy.sparse import csr_array, vstack

        cells = vstack([self.cells, csr_array(rows)], format="csr")
        return Sparse(cells, np.pad(self.left, ((0, 0), (0, len(rows)))), self.right)

    def shifted(self, means: Array) -> "Sparse":
        """Less `means` in every row.

        Only a column that is over half full can have a mean beyond its spread. Those are shifted cell by
        cell, so that no digits cancel in products.
        """
        from scipy.sparse import csr_array

        n_samples, n_features = self.shape
        full = 2 * np.bincount(self.cells.tocsr().indices, minlength=n_features) > n_samples
        ones, cells = np.ones((1, n_samples)), self.cells
        if full.any():
            cells = cells - csr_array(ones.T) @ csr_array(np.where(full, means, 0)[None])
        return Sparse(cells, self.left, self.right).plus(ones, np.where(full, 0, -means)[None])

    def divided(self, units: Array) -> "Sparse":
        return Sparse(self.cells.multiply(1 / units).tocsr(), self.left, self.right / units)

    def times(self, vectors: Array) -> Array:
        """A v for each v."""
        return np.asarray((self.cells @ vectors.T).T + (vectors @ self.right.T) @ self.left)

    def column_sums(self) -> Array:
        return np.asarray(self.transposed().times(np.ones((1, self.shape[0])))[0])

    def column_squares(self) -> Array:
        return np.asarray(
            self.cells.power(2).sum(axis=0) + 2 * (self._half_of_rest() * self.right).sum(axis=0)
        )

    def gram(self) -> Array:
        gram: Array = (self.cells.T @ self.cells).toarray()
        half = self._half_of_rest()
        gram += np.vstack([half, self.right]).T @ np.vstack([self.right, half])
        return gram

    def _half_of_rest(self) -> Array:
        """H, with AᵀA = cellsᵀ cells + Hᵀ right + rightᵀ H."""
        return np.asarray(self.left @ self.cells + self.left @ self.left.T @ self.right / 2)
