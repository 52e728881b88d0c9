"""A table in parts, one below the other, of which few are in memory at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from eigentilt.matrices.arrays import Index, Positions
from eigentilt.matrices.blocks import spans
from eigentilt.matrices.passes import Block, Merge, Scattered, Value, Work, as_positions, merged


class Parts(Protocol):
    def run(self, tasks: Mapping[int, Callable[[Any], Value | None]], merge: Merge[Value]) -> Value | None:
        """Call each task with the part of its number, and merge the results in the tasks' order."""


def picked(
    parts: Parts, starts: Positions, rows: Positions, pick: Callable[..., Any]
) -> tuple[list[Any], Positions]:
    """`pick(rows, part)` for each part that has some, and the order that makes their stack into `rows`."""
    order = np.argsort(rows, kind="stable")
    groups = np.split(rows[order], rows[order].searchsorted(starts[1:-1]))
    tasks = {at: partial(_listed, pick, own - starts[at]) for at, own in enumerate(groups) if len(own)}
    return parts.run(tasks, list.__iadd__) or [], np.argsort(order, kind="stable")


def _listed(pick: Callable[..., Any], rows: Positions, part: Any) -> list[Any]:
    return [pick(rows, part)]


@dataclass(frozen=True)
class Stacked(Scattered):
    parts: Parts
    starts: Positions
    """Each part's first row, and then the number of rows."""
    width: int
    values_of: Callable[[Any], Block] = np.asarray

    @property
    def shape(self) -> tuple[int, ...]:
        return int(self.starts[-1]), self.width

    def __getitem__(self, index: Index, /) -> Block:
        (rows, columns), values_of = index, self.values_of

        def pick(own: Positions, part: Any) -> Block:
            if isinstance(columns, slice):
                return values_of(part)[own, columns]
            return values_of(part)[np.ix_(own, columns)]

        blocks, order = picked(self.parts, self.starts, as_positions(rows, self.shape[0]), pick)
        stack = np.concatenate(blocks) if blocks else np.empty((0, self.width))[:, columns]
        return stack if isinstance(rows, slice) else stack[order]

    def fold(self, work: Work[Value], merge: Merge[Value], at_least: int) -> Value | None:
        values_of, width = self.values_of, self.width

        def over_part(start: int, length: int, part: Any) -> Value | None:
            values = values_of(part)[:length]
            return merged(
                merge, (work(values[span], start + span.start) for span in spans(length, width, at_least))
            )

        sizes = zip(self.starts.tolist(), np.diff(self.starts).tolist(), strict=False)
        return self.parts.run(
            {at: partial(over_part, *size) for at, size in enumerate(sizes) if size[1]}, merge
        )
