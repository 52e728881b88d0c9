"""Users' tables and rows as a monitor's sensors, matched by name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from eigentilt.errors import InputError, listed
from eigentilt.matrices.arrays import Array, Matrix, as_matrix
from eigentilt.matrices.frames import is_frame, numeric_part
from eigentilt.matrices.inputs import matrix_of
from eigentilt.matrices.views import Columns


class Readings(NamedTuple):
    values: Matrix
    """NaN where a reading is missing."""
    columns: tuple[str, ...]
    is_named: bool
    times: Any = None
    """A time stamp for each position, if the table has them."""


def readings_of(X: Any, sensors: Sequence[str] | None = None) -> Readings:
    """An array or a frame. A frame's other columns than `sensors` may hold anything."""
    if isinstance(X, Readings):
        return X
    if hasattr(X, "collect_schema") and hasattr(X, "collect"):
        X = X.collect()
    if hasattr(X, "tocsr"):
        raise InputError("A monitor takes no sparse matrix. Pass X.toarray().")
    if not is_frame(X):
        values = matrix_of(np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else X)
        return Readings(values, tuple(map(str, range(values.shape[1]))), is_named=False)
    cells, names = getattr(X, "iloc", X), list(map(str, X.columns))
    known = set(map(_plain, sensors or names))
    wanted = [at for at, name in enumerate(names) if _plain(name) in known]
    numbers = numeric_part(cells[:, wanted] if 0 < len(wanted) < len(names) else X)[0]
    columns = tuple(map(str, numbers.columns))
    values = numbers.to_numpy(np.float64, na_value=np.nan) if hasattr(X, "iloc") else numbers.to_numpy()
    return Readings(
        as_matrix(values), columns, columns != tuple(map(str, range(len(columns)))), _times(X, columns)
    )


def _times(frame: Any, sensors: tuple[str, ...]) -> Any:
    """The index, unless it merely counts the rows, and then the first column of dates or text."""
    index = getattr(frame, "index", None)
    if index is not None and index.dtype.kind not in "iu":
        return index
    for at, (name, dtype) in enumerate(zip(frame.columns, frame.dtypes, strict=True)):
        is_number = dtype.kind in "biuf" if hasattr(dtype, "kind") else dtype.is_numeric()
        if str(name) not in sensors and not is_number:
            return frame[:, at] if index is None else frame.iloc[:, at].array
    return index


def require_distinct(columns: Sequence[str]) -> None:
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(
            f"Several columns are named {listed(twice)}, and a monitor finds its sensors by name."
        )


def _plain(name: str) -> str:
    return name.strip().casefold()


def positions_of(
    sensors: Sequence[str], is_named: bool, columns: Sequence[str], has_names: bool
) -> list[int]:
    """Where each sensor is among a table's columns. If either side has no names, they go in order."""
    places = {name: at for at, name in enumerate(columns)}
    if any(name not in places for name in sensors):  # exports differ in capitals and blanks
        for name in sensors:
            alike = [at for at, own in enumerate(columns) if _plain(own) == _plain(name)]
            if len(alike) == 1 and columns[alike[0]] not in sensors:
                places[name] = alike[0]
    absent = [name for name in sensors if name not in places]
    if is_named and has_names:
        if absent:
            raise InputError(
                f"There is no column of numbers for {listed(absent)}. The table has {listed(columns)}."
            )
        require_distinct(
            [name for name in columns if name in set(sensors)] if len(set(columns)) < len(columns) else []
        )
    elif len(columns) == len(sensors):
        return list(range(len(sensors)))
    # Sensors from a file without a header are named by their places in it, and may have gaps.
    elif absent or has_names or list(sensors) == list(map(str, range(len(sensors)))):
        raise InputError(
            f"X has {len(columns)} features, but Monitor is expecting {len(sensors)} features as input."
        )
    return [places[name] for name in sensors]


def matched(X: Any, sensors: tuple[str, ...], is_named: bool) -> Readings:
    """The table's columns in the order of the sensors."""
    table = readings_of(X, sensors if is_named else None)
    positions = positions_of(sensors, is_named, table.columns, table.is_named)
    in_order = positions == list(range(len(table.columns)))
    values = table.values if in_order else Columns(table.values, np.array(positions))
    return Readings(values, sensors, is_named, table.times)


def row_of(row: Any, sensors: tuple[str, ...], is_named: bool) -> Array:
    """A sequence in the sensors' order, or a mapping or a series by their names, as a table of one row."""
    if hasattr(row, "keys"):
        given = {str(name): value for name, value in row.items()}
        values = [None if type(each).__name__ == "NAType" else each for each in given.values()]  # pandas' gap
        has_names = list(given) != list(map(str, range(len(given))))
        row = [values[at] for at in positions_of(sensors, is_named, list(given), has_names)]
    try:
        cells = np.array(np.ma.filled(row, np.nan) if np.ma.isMaskedArray(row) else row, np.float64, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A row must hold numbers only, with None or NaN for a missing one: {error}."
        ) from error
    if cells.shape != (1, len(sensors)):
        raise InputError(f"A row must have {len(sensors)} readings, but its shape is {np.shape(row)}.")
    return cells
