"""A float64 matrix, with the names of its rows and columns and their places in the file."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.marks import Decimal
from eigentilt.io.tables.numbers import Flags
from eigentilt.io.tables.source import Source
from eigentilt.matrices.arrays import Matrix, Positions
from eigentilt.matrices.inputs import require_few_enough_columns
from eigentilt.matrices.labels import Labels
from eigentilt.matrices.passes import ALL, LARGE_CELLS
from eigentilt.matrices.views import Columns, Transposed, Without, sparse_form


@dataclass(frozen=True)
class Origin:
    path: Path
    source: Source
    decimal: Decimal
    end: int
    """The place after the last line of numbers."""
    transposed: bool = False


class Rows(NamedTuple):
    places: Positions
    names: pl.Series | None


@dataclass(frozen=True)
class Table:
    values: Matrix
    """An array, unless the table is large or sparse."""
    columns: list[str]
    left_out: dict[str, str]
    """The other columns, each with the reason."""
    notes: tuple[str, ...]
    """What else was done to the file's contents."""
    rows: Callable[[Positions], Rows]
    column_places: Positions
    """Places count the file's lines from the first of data, or its fields. Transposing swaps the two."""
    origin: Origin
    has_holes: bool = False
    unfilled: Matrix | None = None
    """The values before missing cells got their means."""

    @property
    def labels(self) -> Labels:
        is_named = self.origin.source.layout.has_header or not all(map(str.isdecimal, self.columns))
        return Labels(self._row_labels, self.columns.__getitem__, is_named)

    @cached_property
    def all_rows(self) -> Rows:
        return self.rows(np.arange(self.values.shape[0]))

    def _row_labels(self, rows: Sequence[int]) -> list[str]:
        """A row's name, with its place in the file unless that is known to single it out."""
        positions = np.array(rows, np.intp)
        places, names = self.rows(positions)
        wheres = list(map(self._where, places.tolist()))
        if names is None:
            return wheres
        return [
            where if not name else f'"{name}"' if name in self._unique_names else f'"{name}" ({where})'
            for name, where in zip(names, wheres, strict=True)
        ]

    def _where(self, place: int) -> str:
        return f"field {place + 1}" if self.origin.transposed else self.origin.source.where(place)

    @cached_property
    def _unique_names(self) -> set[str]:
        if math.prod(self.values.shape) > LARGE_CELLS or (names := self.all_rows.names) is None:
            return set()
        return set(names.filter(names.is_unique()))

    def transposed(self) -> "Table":
        require_few_enough_columns(self.values.shape[0])
        (places, names), sparse = self.all_rows, sparse_form(self.values)
        own = pl.Series(self.columns, dtype=pl.String) if self.origin.source.layout.has_header else None
        return replace(
            self,
            values=sparse.transposed() if sparse else Transposed(self.values),
            columns=list(map(str, range(len(places)))) if names is None else names.to_list(),
            rows=lambda rows: Rows(self.column_places[rows], None if own is None else own.gather(rows)),
            column_places=places,
            origin=replace(self.origin, transposed=True),
        )

    def without(self, unwanted: Flags, reason: str) -> "Table":
        if not unwanted.any():
            return self
        if unwanted.all():
            raise InputError("no numbers are left to analyse.")
        gone = {name: reason for name, drop in zip(self.columns, unwanted, strict=True) if drop}
        return replace(
            self,
            values=Columns(self.values, np.flatnonzero(~unwanted)),
            columns=[name for name, drop in zip(self.columns, unwanted, strict=True) if not drop],
            left_out=self.left_out | gone,
            column_places=self.column_places[~unwanted],
        )

    def without_rows(self, gone: Positions) -> "Table":
        if len(gone) == self.values.shape[0]:
            raise InputError("every row has a missing cell, so no numbers are left to analyse.")
        values = Without(self.values, gone)
        return replace(self, values=values, rows=lambda rows: self.rows(values.origins(rows)))

    def in_memory(self) -> "Table":
        """Refits take rows out of a wide table, which is slow unless each row lies together."""
        values, (length, width) = self.values[ALL, ALL], self.values.shape
        return replace(self, values=np.ascontiguousarray(values) if length < width else values)

    def column_position(self, name: str) -> int:
        if self.columns.count(name) != 1:
            fault = "several columns are" if name in self.columns else "no analysed column is"
            raise InputError(f'{self.origin.path}: {fault} named "{name}". It has {listed(self.columns)}.')
        return self.columns.index(name)

    def row_position(self, name: str) -> int:
        """By its name, as `line N`, or else by its position from 0."""
        places, names = self.all_rows
        if names is not None and len(named := (names == name).arg_true()) == 1:
            return int(named[0])
        word, _, number = name.rpartition(" ")
        if number.isdecimal() and not word:
            return int(number)
        if self.origin.transposed:
            place = int(number) - 1 if number.isdecimal() and word == "field" else None
        else:
            place = self.origin.source.place_of(name)
        if place is not None and len(found := np.flatnonzero(places == place)):
            return int(found[0])
        raise InputError(
            f'{self.origin.path}: "{name}" is not the name, line or position of one analysed row.'
        )
