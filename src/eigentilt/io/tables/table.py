"""A float64 matrix, with the names of its rows and columns and their places in the file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.files import STANDARD_INPUT, PipeCopy
from eigentilt.io.tables.numbers import Decimal, Flags
from eigentilt.io.tables.store import Numbering
from eigentilt.matrices.arrays import Matrix, Positions
from eigentilt.matrices.inputs import require_few_enough_columns
from eigentilt.matrices.labels import Labels
from eigentilt.matrices.passes import ALL
from eigentilt.matrices.views import Columns, Transposed, Without, sparse_form

MOST_NAMES_COMPARED = 2**17


class Found(NamedTuple):
    places: Positions
    """Places count the file's lines from the first of data, or its fields. Transposing swaps the two."""
    names: pl.Series | None

    def at(self, rows: Positions) -> "Found":
        return Found(self.places[rows], None if self.names is None else self.names.gather(rows))


@dataclass(frozen=True)
class RowLabels:
    """Looked up when they are asked for, since a large table's wait on disk or on a cluster."""

    find: Callable[[Positions], Found]
    count: int
    numbering: Numbering

    def __call__(self, rows: Sequence[int]) -> list[str]:
        """A row's name, with its place in the file unless the name is known to single it out."""
        places, names = self.find(np.array(rows, np.intp))
        wheres = map(self.numbering.where, places.tolist())
        return [
            where if not name else name if name in self._unique_names else f"{name} ({where})"
            for name, where in zip([""] * len(places) if names is None else names, wheres, strict=True)
        ]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """A result that holds these must not bring the table's numbers along."""
        return RowLabels, (self.every.at, self.count, self.numbering)

    @cached_property
    def every(self) -> Found:
        return self.find(np.arange(self.count))

    @cached_property
    def _unique_names(self) -> set[str]:
        names = self.every.names if self.count <= MOST_NAMES_COMPARED else None
        return set() if names is None else set(names.filter(names.is_unique()))


class Missing(StrEnum):
    """What to do about missing cells."""

    DROP_ROWS = "drop-rows"
    DROP_COLUMNS = "drop-columns"
    MEAN = "mean"
    KEEP = "keep"


class Options(NamedTuple):
    """Those of `read_table`."""

    exclude: Sequence[str]
    include: Sequence[str]
    exclude_rows: Sequence[str]
    include_rows: Sequence[str]
    na: Sequence[str]
    transpose: bool
    missing: Missing | None
    header: bool | None
    header_rows: int | None
    decimal: Decimal | None
    encoding: str
    sheet: str | None


class Origin(NamedTuple):
    """What it takes to write the file again."""

    file: Path | PipeCopy
    options: Options
    has_header: bool = False
    decimal: Decimal = Decimal.POINT
    end: int = 0
    """The place after the last sample."""
    labels: Sequence[int] = ()
    """The columns of names, counters and times, which a new row must go on with."""
    skipped: Sequence[int] = ()
    """The places of summaries and excluded rows."""


@dataclass(frozen=True)
class Table:
    """A file's numbers and names, as `read_table` gives them.

    Attributes
    ----------
    values
        One sample in each row: a float64 array, unless the table is large or sparse.
    columns
        The names of the columns of `values`.
    left_out
        The file's other columns, each with the reason.
    notes
        What else was done to the file's contents.
    path
        As it was given.
    """

    values: Matrix = field(repr=False)
    columns: list[str]
    left_out: dict[str, str]
    notes: tuple[str, ...]
    path: Path
    rows: RowLabels = field(repr=False)
    column_places: Positions = field(repr=False)
    origin: Origin = field(repr=False)
    unfilled: Matrix | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        """Short, for messages."""
        return "standard input" if self.path == STANDARD_INPUT else self.path.absolute().name

    @property
    def labels(self) -> Labels:
        """For `audit` and `compare`. A row is `Ohio`, `line 12` or `Ohio (line 12)`."""
        is_named = self.origin.has_header or not all(map(str.isdecimal, self.columns))
        return Labels(self.rows, self.columns.__getitem__, is_named)

    @property
    def has_filled_cells(self) -> bool:
        """Whether missing cells got their column's mean."""
        return self.unfilled is not None

    def column_position(self, name: str) -> int:
        """Where the column of this name is in `values`."""
        if self.columns.count(name) != 1:
            fault = "several columns are" if name in self.columns else "no analysed column is"
            raise InputError(f'{self.name}: {fault} named "{name}". It has {listed(self.columns)}.')
        return self.columns.index(name)

    def row_position(self, name: str) -> int:
        """Where a row is in `values`, by its name, its label, `line N`, or else its position from 0."""
        places, names = self.rows.every
        if names is not None and len(named := (names == name).arg_true()) == 1:
            return int(named[0])
        if name.isdecimal():
            return int(name)
        where = name.rpartition(" (")[2].removesuffix(")")
        if len(found := np.flatnonzero(places == self.rows.numbering.place(where))):
            return int(found[0])
        raise InputError(f'{self.name}: "{name}" is not the name, line or position of one analysed row.')

    def without_columns(self, names: Iterable[str], reason: str) -> "Table":
        """The table with these columns moved to `left_out`. `write_table` leaves them as they are."""
        if unknown := (names := set(names)) - set(self.columns):
            self.column_position(min(unknown))
        return self.only_columns(np.array([name not in names for name in self.columns]), reason)

    def only_columns(self, wanted: Flags, reason: str) -> "Table":
        if wanted.all():
            return self
        if not len(kept := np.flatnonzero(wanted)):
            raise InputError("no numbers are left to analyse.")
        return replace(
            self,
            values=self.values[:, kept]
            if isinstance(self.values, np.ndarray)
            else Columns(self.values, kept),
            columns=[self.columns[at] for at in kept],
            left_out=self.left_out | {self.columns[at]: str(reason) for at in np.flatnonzero(~wanted)},
            column_places=self.column_places[kept],
            unfilled=None if self.unfilled is None else Columns(self.unfilled, kept),
        )

    def without_rows(self, gone: Positions, note: str) -> "Table":
        values, find = Without(self.values, gone), self.rows.find
        if not values.shape[0]:
            raise InputError(f"{note}, so no numbers are left to analyse.")
        rows = replace(self.rows, find=lambda rows: find(values.origins(rows)), count=values.shape[0])
        return replace(self, values=values, rows=rows, notes=(*self.notes, note)) if len(gone) else self

    def transposed(self) -> "Table":
        require_few_enough_columns(self.values.shape[0])
        (places, names), sparse = self.rows.every, sparse_form(self.values)
        fields = Found(self.column_places, pl.Series(self.columns) if self.origin.has_header else None)
        return replace(
            self,
            values=sparse.transposed() if sparse else Transposed(self.values),
            columns=list(map(str, range(len(places)))) if names is None else names.to_list(),
            rows=RowLabels(fields.at, len(self.columns), Numbering("field")),
            column_places=places,
        )

    def in_memory(self) -> "Table":
        """With `values` as one array."""
        values, (length, width) = self.values[ALL, ALL], self.values.shape
        # Refits take rows out of a wide table, which is slow unless each row lies together.
        values = np.ascontiguousarray(values) if length < width else values
        return replace(self, values=values, rows=replace(self.rows, find=self.rows.every.at))
