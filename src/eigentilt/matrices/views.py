"""Tampered and trimmed tables that take next to no memory: each piece is made when it is asked for."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigentilt.matrices.arrays import Array, Index, Matrix, Positions
from eigentilt.matrices.blocks import spans
from eigentilt.matrices.passes import (
    ALL,
    LARGE_CELLS,
    Block,
    Merge,
    Scattered,
    Value,
    Work,
    as_positions,
    merged,
    over_rows,
    within,
)
from eigentilt.matrices.sparse import Sparse


def sparse_form(values: Matrix) -> Sparse | None:
    """The same table as a sparse one, if it is that."""
    if isinstance(values, _View):
        return (below := sparse_form(values.values)) and values.of_sparse(below)
    return values if isinstance(values, Sparse) else None


@dataclass(frozen=True)
class _View(Scattered):
    values: Matrix

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @abstractmethod
    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        """What becomes of some rows of `values`, and where they begin in the view."""

    def of_sparse(self, values: Sparse) -> Sparse | None:
        return None

    def fold(self, work: Work[Value], merge: Merge[Value], at_least: int) -> Value | None:
        def through_view(block: Block, start: int) -> Value | None:
            block, start = self.of_block(block, start)
            return work(block, start) if len(block) else None

        return over_rows(self.values, through_view, merge, at_least)


@dataclass(frozen=True)
class Tampered(_View):
    """values + leftᵀ right"""

    left: Array
    right: Array

    def __getitem__(self, index: Index, /) -> Array:
        return self._changed(self.values[index], index)

    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        return self._changed(block, (slice(start, start + len(block)), ALL)), start

    def of_sparse(self, values: Sparse) -> Sparse:
        return values.plus(self.left, self.right)

    def _changed(self, block: Block, index: Index) -> Array:
        tampered = self.left[:, index[0]].T @ self.right[:, index[1]]
        tampered += block
        return tampered


@dataclass(frozen=True)
class Nudged(_View):
    """Each cell up or down by its column's tolerance."""

    signs: Matrix
    tolerances: Array

    def __getitem__(self, index: Index, /) -> Array:
        return np.asarray(self.signs[index] * self.tolerances[index[1]] + self.values[index])

    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        return self.signs[slice(start, start + len(block)), ALL] * self.tolerances + block, start


@dataclass(frozen=True)
class Edited(_View):
    """Each row as `edit` makes it, from that row alone."""

    edit: Callable[[Block], Block]

    def __getitem__(self, index: Index, /) -> Block:
        rows = as_positions(index[0], self.shape[0])
        blocks = (self.edit(self.values[rows[span], ALL]) for span in spans(len(rows), self.shape[1]))
        return np.concatenate([np.array(block[:, index[1]]) for block in blocks])

    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        return self.edit(block), start


@dataclass(frozen=True)
class Chosen(_View):
    """The rows at these sorted positions, which may repeat."""

    positions: Positions

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.positions), self.values.shape[1]

    def __getitem__(self, index: Index, /) -> Block:
        return self.values[self.positions[index[0]], index[1]]

    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        return block[within(self.positions, start, len(block))], int(self.positions.searchsorted(start))

    def of_sparse(self, values: Sparse) -> Sparse:
        return values.chosen(self.positions)


@dataclass(frozen=True)
class Without(_View):
    """All rows but those at these sorted positions."""

    gone: Positions

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[0] - len(self.gone), self.values.shape[1]

    def origins(self, rows: slice | Positions) -> Positions:
        """Where these rows are in `values`."""
        positions = as_positions(rows, self.shape[0])
        return positions + self._kept_before.searchsorted(positions, side="right")

    @cached_property
    def _kept_before(self) -> Positions:
        return self.gone - np.arange(len(self.gone))

    def __getitem__(self, index: Index, /) -> Block:
        return self.values[self.origins(index[0]), index[1]]

    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        if len(gone := within(self.gone, start, len(block))):
            kept = np.delete(np.arange(len(block)), gone)
            block = block.T.take(kept, axis=1).T if block.strides[0] < block.strides[1] else block[kept]
        return block, start - int(self.gone.searchsorted(start))

    def of_sparse(self, values: Sparse) -> Sparse:
        return values.chosen(self.origins(ALL))


@dataclass(frozen=True)
class Columns(_View):
    """The columns at these positions."""

    positions: Positions

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[0], len(self.positions)

    def __getitem__(self, index: Index, /) -> Block:
        rows, columns = index[0], self.positions[index[1]]
        first = int(columns.min())
        return self.values[rows, slice(first, int(columns.max()) + 1)][:, columns - first]

    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        if (np.diff(self.positions) == 1).all():  # spares a copy
            return block[:, self.positions[0] : self.positions[-1] + 1], start
        return block[:, self.positions], start

    def of_sparse(self, values: Sparse) -> Sparse:
        return values.transposed().chosen(self.positions).transposed()


@dataclass(frozen=True)
class WithRows(_View):
    """`count` more rows, which go through those of `added` in turn."""

    added: Array
    count: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[0] + self.count, self.values.shape[1]

    def __getitem__(self, index: Index, /) -> Block:
        positions, old = as_positions(index[0], self.shape[0]), self.values.shape[0]
        is_old = positions < old
        if is_old.all():
            return self.values[index]
        result = self.added[(positions - old) % len(self.added), index[1]]
        if is_old.any():
            result[is_old] = self.values[positions[is_old], index[1]]
        return result

    def of_block(self, block: Block, start: int) -> tuple[Block, int]:
        return block, start

    def of_sparse(self, values: Sparse) -> Sparse | None:
        if self.count * self.shape[1] > max(values.cells.nnz, LARGE_CELLS):
            return None
        return values.with_rows(self[slice(values.shape[0], None), ALL])

    def fold(self, work: Work[Value], merge: Merge[Value], at_least: int) -> Value | None:
        old = self.values.shape[0]
        blocks = (
            slice(old + span.start, old + span.stop) for span in spans(self.count, self.shape[1], at_least)
        )
        new = merged(merge, (work(self[span, ALL], span.start) for span in blocks))
        return merged(merge, [super().fold(work, merge, at_least), new])


@dataclass(frozen=True)
class Transposed:
    values: Matrix

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[::-1]

    def __getitem__(self, index: Index, /) -> Block:
        rows, columns = index
        if isinstance(rows, slice):
            return self.values[columns, rows].T
        lines, width = as_positions(columns, self.shape[1]), self.shape[0]
        return np.concatenate([self.values[lines[span], ALL][:, rows] for span in spans(len(lines), width)]).T
