"""What every reader gives: the columns' names, and the cells in pieces."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from numpy.typing import NDArray

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.layout import Layout

MOST_FIELDS = 250_000  # columns, in text and Parquet
CELLS_PER_PIECE = 2**21
INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")  # pandas' and Dask's

Cells = pl.DataFrame | NDArray[Any]
"""A frame's columns are named by position, and are Float64 or String."""
Piece = Callable[[], Cells]


@dataclass(frozen=True)
class Source:
    """A place counts lines or rows from the first of data, empty ones too."""

    layout: Layout
    pieces: Callable[[], Iterable[Piece]]
    whole: Callable[[], tuple[str, pl.DataFrame]]
    """To write it again: the text above the data, and all cells as they are stored."""
    noun: str = "row"
    notes: tuple[str, ...] = ()
    files: Sequence[tuple[int, str]] = ()
    """A folder's, each with its first place."""
    index: tuple[int, ...] = ()
    """The columns that the file itself calls row names."""
    as_text: Callable[[], "Source"] | None = None
    """The same with no cell parsed yet, if this one takes points for decimal marks."""

    def where(self, place: int) -> str:
        if not self.files:
            return f"{self.noun} {self.layout.first_line + place + 1}"
        start, name = self.files[bisect_right(self.files, place, key=lambda file: file[0]) - 1]
        return f"{self.noun} {place - start + 1} of {name}"

    def place_of(self, where: str) -> int | None:
        number = next(filter(str.isdecimal, where.split()), "0")
        starts = [start for start, _ in self.files] or [-self.layout.first_line]
        places = (start + int(number) - 1 for start in starts)
        return next((place for place in places if place >= 0 and self.where(place) == where), None)


class PieceError(Exception):
    """A fault at a place that is counted from the piece's first line."""

    def __init__(self, place: int, fault: str) -> None:
        super().__init__(place, fault)
        self.place, self.fault = place, fault


def plain_layout(names: list[str], *, has_header: bool) -> Layout:
    return Layout(",", 0, 0, names, has_header, False, [])


def piece_rows(length: int, width: int, times: int = 1) -> Iterator[tuple[int, int]]:
    """Each piece's first row, and its most rows."""
    step = max(times * CELLS_PER_PIECE // width, 32)
    return ((start, step) for start in range(0, length, step))


def chosen_sheet(
    names: list[str], wanted: str | None, noun: str, holds_table: Callable[[str], bool]
) -> tuple[str, tuple[str, ...]]:
    """Of a workbook's sheets or an archive's arrays, the one to read, and a note if there are others."""
    if wanted is not None and wanted not in names:
        raise InputError(f'there is no {noun} "{wanted}". It has {listed(names)}.')
    found = [wanted] if wanted is not None else names if len(names) == 1 else list(filter(holds_table, names))
    if not found:
        raise InputError(f"no {noun} holds a table of numbers. It has {listed(names) or 'none'}.")
    if len(found) > 1:
        raise InputError(f"the {noun}s {listed(found)} each hold a table. Choose one with --sheet.")
    return found[0], (f'Of {len(names)} {noun}s, "{found[0]}" was read',) * (len(names) > 1)
