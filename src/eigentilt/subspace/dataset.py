"""A user's table as a PCA receives it, with its names and what was done to it on the way."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eigentilt.errors import InputError, listed
from eigentilt.matrices.arrays import Array, Matrix, Positions
from eigentilt.matrices.frames import numeric_part
from eigentilt.matrices.inputs import matrix_of
from eigentilt.matrices.labels import Labels, Named
from eigentilt.matrices.views import Chosen, Columns


@dataclass(frozen=True)
class FixedSteps:
    """The steps of a pipeline that come before its scaler and its PCA, and that no attack refits."""

    transformers: tuple[Any, ...]
    gain: Array | None
    """With `offset`, what they make of each column, if each only shifts and stretches. Otherwise None."""
    offset: Array | float

    def transformed(self, X: Any) -> Any:
        for step in self.transformers:
            X = step.transform(X)
        return X

    def required_gain(self, purpose: str) -> Array:
        if self.gain is None:
            raise InputError(
                "The steps before the PCA mix, reorder or bend the columns, so "
                f"{purpose} can't be in X's own "
                "terms. Pass what those steps make of X, with the rest of the pipeline."
            )
        return self.gain

    def restored(self, values: Array) -> Array:
        gain = self.required_gain("the tampered table")
        return np.asarray((values - self.offset) / gain)


@dataclass(frozen=True)
class Dataset:
    values: Matrix
    labels: Labels
    name: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    find_row: Callable[[str], int] | None = None
    """For a file, whose rows also go by their lines."""
    steps: FixedSteps | None = None
    kept_rows: Positions | None = None
    """The user's rows that `values` holds, where a RobustPCA set others aside."""

    @classmethod
    def of(cls, X: Any, name: str = "X") -> "Dataset":
        X, left_out = numeric_part(X)
        return cls(matrix_of(X, name), Labels.of(X), left_out=left_out)

    @property
    def columns(self) -> list[str]:
        return list(map(self.labels.column, range(self.values.shape[1])))

    def column_position(self, column: int | str) -> int:
        if not isinstance(column, str):
            return column
        if (columns := self.columns).count(column) != 1:
            fault = "Several columns are" if column in columns else "No analysed column is"
            raise InputError(f'{fault} named "{column}". The table has {listed(columns)}.')
        return columns.index(column)

    def row_position(self, row: int | str) -> int:
        """In `values`, from a label or from a position among the user's rows."""
        if isinstance(row, str) and self.find_row:
            row = self.find_row(row)
        elif isinstance(row, str):
            if (labels := self.labels.rows(self.origins(np.arange(self.values.shape[0])))).count(row) != 1:
                raise InputError(f'"{row}" is not the label of one analysed row.')
            return labels.index(row)
        if self.kept_rows is not None and row not in self.kept_rows:
            raise InputError(f"Row {row} is not among those that the RobustPCA keeps.")
        return row if self.kept_rows is None else int(self.kept_rows.searchsorted(row))

    def origins(self, rows: Any) -> list[int]:
        """The positions among the user's rows of these rows of `values`."""
        rows = np.asarray(rows, np.intp)
        return list((rows if self.kept_rows is None else self.kept_rows[rows]).tolist())

    def named_rows(self, rows: Any) -> tuple[Named, ...]:
        origins = self.origins(rows)
        return tuple(map(Named, origins, self.labels.rows(origins)))

    def new_rows(self, X: Any) -> "Dataset":
        """Other rows of the same kind, with their columns matched by name if both tables have names."""
        new, columns = Dataset.of(self.steps.transformed(X) if self.steps else X), self.columns
        if self.labels.is_named and new.labels.is_named and not self.steps and new.columns != columns:
            return Dataset(Columns(new.values, np.array([*map(new.column_position, columns)])), new.labels)
        if new.values.shape[1] != len(columns):
            raise InputError(f"The PCA has {len(columns):,} columns, but X has {new.values.shape[1]:,}.")
        return new

    def same_rows(self, X: Any) -> Matrix:
        """What would be `values` had X been given."""
        values = Dataset.of(self.steps.transformed(X) if self.steps else X).values
        is_trimmed = self.kept_rows is not None and values.shape[0] > self.kept_rows[-1]
        return Chosen(values, self.kept_rows) if self.kept_rows is not None and is_trimmed else values
