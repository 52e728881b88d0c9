"""Tampered tables that take next to no memory: each piece is made when it is asked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigentilt.subspace.arrays import Array, Matrix, Piece, Positions


@dataclass(frozen=True)
class _View:
    values: Matrix

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


@dataclass(frozen=True)
class Tampered(_View):
    """values + leftᵀ right"""

    left: Array
    right: Array

    def __getitem__(self, piece: Piece, /) -> Array:
        rows, columns = piece
        tampered = self.left[:, rows].T @ self.right[:, columns]
        tampered += self.values[piece]
        return tampered


@dataclass(frozen=True)
class Nudged(_View):
    """Each cell up or down by its column's tolerance."""

    signs: NDArray[np.int8]
    tolerances: Array

    def __getitem__(self, piece: Piece, /) -> Array:
        nudged = self.signs[piece] * self.tolerances[piece[1]]
        nudged += self.values[piece]
        return nudged


@dataclass(frozen=True)
class Chosen(_View):
    """The rows at these positions, which may repeat."""

    positions: Positions

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.positions), self.values.shape[1]

    def __getitem__(self, piece: Piece, /) -> NDArray[Any]:
        return self.values[self.positions[piece[0]], piece[1]]


@dataclass(frozen=True)
class WithRows(_View):
    """`count` more rows, which go through those of `added` in turn."""

    added: Array
    count: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[0] + self.count, self.values.shape[1]

    def __getitem__(self, piece: Piece, /) -> NDArray[Any]:
        (rows, columns), old = piece, self.values.shape[0]
        positions = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        is_old = positions < old
        if is_old.all():
            return self.values[piece]
        result = self.added[(positions - old) % len(self.added), columns]
        result[is_old] = self.values[positions[is_old], columns]
        return result
