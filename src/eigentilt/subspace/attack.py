"""An attack on a table, and the tampered table as a view that takes no memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigentilt.subspace.arrays import Array, Matrix
from eigentilt.subspace.fit import Fit


@dataclass(frozen=True)
class Tampered:
    """values + leftᵀ right, computed one piece at a time."""

    values: Matrix
    left: Array
    right: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, piece: tuple[slice, slice], /) -> Array:
        rows, columns = piece
        tampered = self.left[:, rows].T @ self.right[:, columns]
        tampered += self.values[piece]
        return tampered


@dataclass(frozen=True)
class Attack:
    achieved: float
    tamper: Callable[[Matrix], Matrix]


@dataclass(frozen=True)
class AlongSamples:
    """The change Σ u_i · row_i, in the units that the PCA sees. Its norm and rank are those of `rows`.

    The u_i are as long as the table, so they are computed only when the change is applied.
    """

    fit: Fit
    rows: Array

    def __call__(self, values: Matrix) -> Matrix:
        used = np.flatnonzero(self.rows.any(axis=1))
        if not len(used):
            return values
        left = self.fit.sample_vectors(int(used[-1]) + 1)[used]
        return Tampered(values, left, self.rows[used] * self.fit.data.unit)
