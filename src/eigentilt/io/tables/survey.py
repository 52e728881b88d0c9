"""What is known about a file's columns, gathered piece by piece so that no piece need be kept."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from eigentilt.io.tables.numbers import Flags, Numbers, to_numbers
from eigentilt.io.tables.shelf import PLACE, Part
from eigentilt.io.tables.source import Cells, Piece
from eigentilt.matrices.arrays import Array, Positions


class Cell(NamedTuple):
    place: int
    text: str


@dataclass(frozen=True)
class Survey:
    """Arrays have an entry for each column."""

    n_places: int
    n_rows: int
    """Those that are not empty."""
    n_numbers: Positions
    ends: Positions
    """The row after the last number."""
    sums: Array
    first: Array
    last: Array
    rises: Flags
    counts_up: Flags
    """By 1."""
    counts: dict[str, Positions]
    """Of the kinds in `Numbers`."""
    examples: dict[tuple[str, int], Cell]
    """By kind and column, the first cell that may be a fault."""

    def count(self, kind: str) -> Positions:
        return self.counts.get(kind, np.zeros_like(self.ends))

    @np.errstate(invalid="ignore", over="ignore")
    def then(self, later: "Survey") -> "Survey":
        both = self.n_rows > 0 and later.n_rows > 0
        step = later.first - self.last if both else 1
        moved = {key: Cell(self.n_places + cell.place, cell.text) for key, cell in later.examples.items()}
        return Survey(
            n_places=self.n_places + later.n_places,
            n_rows=self.n_rows + later.n_rows,
            n_numbers=self.n_numbers + later.n_numbers,
            ends=np.where(later.n_numbers, self.n_rows + later.ends, self.ends),
            sums=self.sums + later.sums,
            first=self.first if self.n_rows else later.first,
            last=later.last if later.n_rows else self.last,
            rises=self.rises & later.rises & ((step > 0) | (later.n_numbers == 0)),
            counts_up=self.counts_up & later.counts_up & ((step == 1) | (later.n_numbers == 0)),
            counts={kind: self.count(kind) + later.count(kind) for kind in self.counts | later.counts},
            examples=moved | self.examples,
        )


def surveyed(piece: Piece, missing_codes: Sequence[str], row_names: Sequence[int]) -> tuple[Part, Survey]:
    cells = piece()
    n_places, places = len(cells), np.arange(len(cells), dtype=np.int32)
    if isinstance(cells, pl.DataFrame) and all(map(_may_be_empty, cells)):
        filled = pl.any_horizontal(
            pl.col(pl.Float64).is_not_null(), pl.col(pl.String).str.strip_chars() != ""
        )
        kept = cells.select(filled.fill_null(False)).to_series()
        cells, places = cells.filter(kept), places[kept.to_numpy()]
    numbers = to_numbers(cells, missing_codes)
    survey = _survey(cells, numbers, places, n_places)

    index, file = [pl.Series(PLACE, places)], io.BytesIO()
    if isinstance(cells, pl.DataFrame):
        texts = (at for at in numbers.text_columns.tolist() if not survey.n_numbers[at] or at in row_names)
        index += map(cells.to_series, texts)
    pl.DataFrame(index).write_ipc(file, compat_level=pl.CompatLevel.oldest())
    return Part(numbers.values, file.getvalue()), survey


def _may_be_empty(column: pl.Series) -> bool:
    return column.dtype == pl.String or column.has_nulls()


@np.errstate(invalid="ignore", over="ignore")
def _survey(cells: Cells, numbers: Numbers, places: np.ndarray, n_places: int) -> Survey:
    values, (n_rows, width) = numbers.values, numbers.values.shape
    counts, examples = {}, {}

    def note(kind: str, found: Flags, columns: Positions) -> None:
        for at in np.flatnonzero(found.any(axis=0)).tolist():
            row, column = int(found[:, at].argmax()), int(columns[at])
            examples[kind, column] = Cell(int(places[row]), str(cells[row, column]).strip())

    for kind, found in numbers.kinds.items():
        counts[kind] = np.zeros(width, np.intp)
        counts[kind][numbers.text_columns] = np.count_nonzero(found, axis=0)
        if kind in ("word", "comma?", "point?"):
            note(kind, found, numbers.text_columns)

    sums, n_numbers, ends = values.sum(axis=0), np.full(width, n_rows), np.full(width, n_rows)
    if len(odd := np.flatnonzero(~np.isfinite(sums))):
        given = ~np.isnan(own := values[:, odd])
        note("infinite", np.isinf(own), odd)
        sums[odd], n_numbers[odd] = own.sum(axis=0, where=given), given.sum(axis=0)
        ends[odd] = (n_rows - given[::-1].argmax(axis=0)) * given.any(axis=0)

    # A step to or from a missing cell counts for nothing here, since `n_numbers` shows those.
    rises, counts_up = np.zeros((2, width), bool)
    may_rise = np.flatnonzero(~(np.diff(values[:16], axis=0) <= 0).any(axis=0))
    steps = np.diff(values[:, may_rise], axis=0)
    rises[may_rise], counts_up[may_rise] = ~(steps <= 0).any(axis=0), ~(np.abs(steps - 1) > 0).any(axis=0)
    first, last = values[[0, -1]] if n_rows else np.full((2, width), np.nan)
    return Survey(n_places, n_rows, n_numbers, ends, sums, first, last, rises, counts_up, counts, examples)
