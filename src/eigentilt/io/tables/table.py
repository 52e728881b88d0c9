"""A float64 matrix, with the names of its rows and columns and their places in the file."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.numbers import Decimal, Flags
from eigentilt.subspace.arrays import Array, Positions
from eigentilt.subspace.labels import Labels


@dataclass(frozen=True)
class Origin:
    path: Path
    encoding: str
    layout: Layout
    decimal: Decimal
    end: int
    """The place after the last line of numbers."""
    transposed: bool = False


@dataclass(frozen=True)
class Table:
    values: Array
    columns: list[str]
    left_out: dict[str, str]
    """The other columns, each with the reason."""
    notes: tuple[str, ...]
    """What else was done to the file's contents."""
    row_names: pl.Series | None
    row_places: Positions
    column_places: Positions
    """Places count the file's lines from the first of data, or its fields. Transposing swaps the two."""
    origin: Origin
    filled: Flags | None = None
    """The cells that were missing."""

    @property
    def is_named(self) -> bool:
        """Whether the columns go by more than their positions."""
        return self.origin.layout.has_header or not all(map(str.isdecimal, self.columns))

    @property
    def labels(self) -> Labels:
        return Labels(lambda rows: list(map(self._row_label, rows)), self.columns.__getitem__)

    def _row_label(self, row: int) -> str:
        """Its name, with its place in the file if that does not single it out."""
        place, name = int(self.row_places[row]), None if self.row_names is None else self.row_names[row]
        where = (
            f"field {place + 1}"
            if self.origin.transposed
            else f"line {self.origin.layout.first_line + place + 1}"
        )
        if not name or self.row_names is None:
            return where
        return f'"{name}"' if self._has_own_name[row] else f'"{name}" ({where})'

    @cached_property
    def _has_own_name(self) -> pl.Series:
        return pl.Series(self.row_names).is_unique()

    def transposed(self) -> "Table":
        origin = self.origin
        return replace(
            self,
            values=self.values.T,
            columns=list(map(str, range(len(self.values))))
            if self.row_names is None
            else self.row_names.to_list(),
            row_names=pl.Series(self.columns, dtype=pl.String) if origin.layout.has_header else None,
            row_places=self.column_places,
            column_places=self.row_places,
            origin=replace(origin, transposed=True),
        )

    def without(self, unwanted: Flags, reason: str) -> "Table":
        if not unwanted.any():
            return self
        gone = {name: reason for name, drop in zip(self.columns, unwanted, strict=True) if drop}
        kept = [name for name, drop in zip(self.columns, unwanted, strict=True) if not drop]
        places, left_out = self.column_places[~unwanted], self.left_out | gone
        return replace(
            self, values=self.values[:, ~unwanted], columns=kept, left_out=left_out, column_places=places
        )

    def without_rows(self, unwanted: Flags) -> "Table":
        names = None if self.row_names is None else self.row_names.filter(pl.Series(~unwanted))
        return replace(
            self, values=self.values[~unwanted], row_names=names, row_places=self.row_places[~unwanted]
        )

    def column_position(self, name: str) -> int:
        if self.columns.count(name) != 1:
            fault = "several columns are" if name in self.columns else "no analysed column is"
            raise InputError(f'{self.origin.path}: {fault} named "{name}". It has {listed(self.columns)}.')
        return self.columns.index(name)

    def row_position(self, name: str) -> int:
        """By its name, as `line N`, or else by its position from 0."""
        if self.row_names is not None and len(named := (self.row_names == name).arg_true()) == 1:
            return int(named[0])
        word, _, number = name.rpartition(" ")
        if number.isdecimal() and not word:
            return int(number)
        if number.isdecimal() and word == ("field" if self.origin.transposed else "line"):
            first = 1 if self.origin.transposed else self.origin.layout.first_line + 1
            if len(found := (self.row_places == int(number) - first).nonzero()[0]):
                return int(found[0])
        raise InputError(
            f'{self.origin.path}: "{name}" is not the name, line or position of one analysed row.'
        )
