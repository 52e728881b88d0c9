"""A pass over a table's rows. It runs where the rows are: in memory, on disk or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array, Index, Matrix, Positions
from eigentilt.matrices.blocks import in_order, spans

ALL = slice(None)
LARGE_CELLS, VERY_WIDE_CELLS = 2**22, 2**23

Value = TypeVar("Value")
Block = NDArray[Any]
Work = Callable[[Block, int], Value | None]
"""Takes some rows and the position of the first. It must not change them."""
Merge = Callable[[Value, Value], Value]
"""Takes the earlier rows' result first, and may change it."""


class Scattered(ABC):
    """A matrix that brings a pass to its rows, since fetching them would cost more."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def __getitem__(self, index: Index, /) -> Block: ...

    @abstractmethod
    def fold(self, work: Work[Value], merge: Merge[Value], at_least: int) -> Value | None: ...


def is_large(values: Matrix) -> bool:
    """Whether the table is too tall to keep figures for each row, or to refit many times."""
    n_samples, n_features = values.shape
    return n_samples >= n_features and n_samples * n_features > LARGE_CELLS


def is_very_wide(values: Matrix) -> bool:
    """Whether all its components, which take as much room as the dense table, are too many to keep."""
    n_samples, n_features = values.shape
    return n_samples < n_features and n_samples * n_features > VERY_WIDE_CELLS


def over_rows(values: Matrix, work: Work[Value], merge: Merge[Value], at_least: int = 1) -> Value:
    """`work` on blocks of `at_least` rows where it can, merged in order so that timing does not matter."""
    if isinstance(values, Scattered):
        return cast(Value, values.fold(work, merge, at_least))
    blocks = spans(values.shape[0], values.shape[1], at_least)
    with in_order(lambda span: work(values[span, ALL], span.start), blocks) as results:
        return cast(Value, merged(merge, results))


def sum_over_rows(values: Matrix, work: Work[Any], at_least: int = 1) -> Array:
    return np.asarray(over_rows(values, work, added, at_least), np.float64)


def join_over_rows(values: Matrix, work: Work[Any], at_least: int = 1) -> NDArray[Any]:
    """The results side by side."""
    parts: list[Any] = over_rows(values, lambda block, start: [work(block, start)], list.__iadd__, at_least)
    return np.concatenate(parts, axis=-1)


def merged(merge: Merge[Value], results: Iterable[Value | None]) -> Value | None:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total


def added(total: NDArray[Any], part: NDArray[Any]) -> NDArray[Any]:
    total = total.astype(np.float64) if total.dtype == np.float32 else total
    total += part
    return total


def within(positions: Positions, start: int, length: int) -> Positions:
    """Those of the sorted positions that lie in a block, counted from its first row."""
    first, end = positions.searchsorted([start, start + length])
    return positions[first:end] - start


def as_positions(rows: slice | Positions, length: int) -> Positions:
    return np.arange(*rows.indices(length)) if isinstance(rows, slice) else rows


def largest(ranked: Array, count: int) -> Array:
    """The `count` columns whose first entry is largest, in no order."""
    if ranked.shape[1] <= count:
        return ranked
    return ranked.take(np.argpartition(ranked[0], -count)[-count:], axis=1)
