"""Whatever a user passes for a table, as the dataset that a PCA receives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Data, as_matrix
from eigentilt.matrices.frames import is_frame
from eigentilt.matrices.passes import ALL
from eigentilt.subspace.angles import RIGHT_ANGLE
from eigentilt.subspace.dataset import Dataset
from eigentilt.subspace.findings.regression import Response
from eigentilt.subspace.pipelines import Estimator, Settings, through_pipeline
from eigentilt.subspace.solvers import cores_for

if TYPE_CHECKING:
    from eigentilt.io.tables import Table

TableLike: TypeAlias = "Data | str | PathLike[str] | Table"


class Prepared(NamedTuple):
    dataset: Dataset
    settings: Settings


def opened(X: Any, reading: Mapping[str, Any]) -> Any:
    """A path as a `Table`. Anything else stays as it is."""
    if isinstance(X, Estimator):
        raise InputError("Pass the data first and the estimator second, as in audit(X, pca).")
    if isinstance(X, str | PathLike):
        from eigentilt.io.tables import read_table  # arrays need not wait for Polars to load

        return read_table(X, **reading)
    if reading:
        raise InputError(f'"{next(iter(reading))}" is no parameter of this call, unless the table is a path.')
    return X


def is_table(X: Any) -> bool:
    return type(X).__module__.startswith("eigentilt.io.tables")


def dataset_of(X: Any, name: str = "X") -> Dataset:
    if is_table(X):
        return Dataset(X.values, X.labels, X.name, X.left_out, X.notes, X.row_position)
    return Dataset.of(X, name)


def prepared(X: Any, n_components: object, center: bool, scale: bool) -> Prepared:
    if not isinstance(n_components, Estimator):
        return Prepared(dataset_of(X), Settings(n_components, center, scale))
    if not is_table(X):
        return Prepared(*through_pipeline(X, n_components, center, scale))
    values = X.values[ALL, ALL]
    if hasattr(n_components, "feature_names_in_"):
        import polars as pl

        values = pl.from_numpy(values, X.columns, orient="row")
    piped, settings = through_pipeline(values, n_components, center, scale)
    labels = replace(piped.labels, rows=X.labels.rows) if piped.steps else X.labels
    changes = {"values": piped.values, "steps": piped.steps, "kept_rows": piped.kept_rows}
    return Prepared(replace(dataset_of(X), labels=labels, **changes), settings)  # type: ignore[arg-type]


@contextmanager
def analysing(dataset: Dataset) -> Iterator[None]:
    """Errors then name the file."""
    try:
        with cores_for(dataset.values):
            yield
    except InputError as error:
        if not dataset.name or str(error).startswith(dataset.name):
            raise
        raise InputError(f"{dataset.name}: {error}") from error


def without_response(X: Any, response: Any) -> tuple[Any, Response | None]:
    """`response` is a column's name, or a value for each row."""
    if response is None:
        return X, None
    name = response if isinstance(response, str) else str(getattr(response, "name", None) or "the response")
    if isinstance(response, str) and is_table(X):
        position = X.column_position(name)
        response, X = X.values[ALL, position : position + 1], X.without_columns([name], "the response")
    elif isinstance(response, str):
        if not is_frame(X) or list(X.columns).count(name) != 1:
            raise InputError(f'The table has no single column "{name}". Pass the response\'s values instead.')
        response, X = X[name], X[[column for column in X.columns if column != name]]
    values = np.asarray(as_matrix(np.reshape(np.asanyarray(response), (-1, 1)), "The response"), np.float64)[
        :, 0
    ]
    if not np.isfinite(values).all() or not np.ptp(values):
        raise InputError(f'The response "{name}" must vary, and have no missing or infinite value.')
    return X, Response(name, values)


def checked_angle(angle: object, name: str) -> float:
    if not isinstance(angle, Real) or not 0 <= float(angle) <= RIGHT_ANGLE:
        raise InputError(f"{name} must be from 0 to π/2, in radians, not {angle!r}.")
    return float(angle)


def checked_limit(max_tilt: object) -> float | None:
    if max_tilt is not None and checked_angle(max_tilt, "max_tilt") == RIGHT_ANGLE:
        raise InputError("max_tilt must be below a right angle, which no tilt can pass.")
    return None if max_tilt is None else checked_angle(max_tilt, "max_tilt")
