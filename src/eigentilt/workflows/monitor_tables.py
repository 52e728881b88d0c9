"""Whatever a user gives a monitor, as readings in which a missing one is NaN."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigentilt.errors import InputError, listed
from eigentilt.monitoring.columns import Readings, matched, positions_of, readings_of
from eigentilt.monitoring.model import Model
from eigentilt.workflows.tables import is_table, opened

if TYPE_CHECKING:
    from eigentilt.io.tables import Table


@dataclass(frozen=True)
class _Stamps:
    labels: Any

    def __getitem__(self, row: int) -> str:
        return str(self.labels([row])[0])


def _table(X: Any, reading: Mapping[str, Any]) -> Any:
    return opened(X, {"missing": "keep", **reading} if isinstance(X, str | PathLike) else reading)


def _readings(table: "Table") -> Readings:
    return Readings(table.values, tuple(table.columns), table.labels.is_named, _Stamps(table.labels.rows))


def training_table(X: Any, reading: Mapping[str, Any]) -> tuple[Readings, list[str]]:
    """With notes on what was done to a file."""
    if not is_table(X := _table(X, reading)):
        return readings_of(X), []
    left_out = [f'"{name}" ({why})' for name, why in X.left_out.items()]
    notes = [f"Columns left out: {listed(left_out, 12, '{}')}"] if left_out else []
    return _readings(X), [f"{note}." for note in (*notes, *X.notes)]


def batches(X: Any, model: Model, reading: Mapping[str, Any]) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """Rows for `Run.scan`, with the lines that could not be read. Only text comes in several batches."""
    if isinstance(X, str | PathLike):
        from eigentilt.io.tables.stream import can_stream, stream_rows  # arrays need not wait for Polars

        if can_stream(Path(X), reading):
            choose = partial(positions_of, model.sensors, model.is_named)
            for batch in stream_rows(Path(X), model.sensors if model.is_named else (), choose, **reading):
                yield Readings(batch.values, model.sensors, True, batch.times), batch.faults
            return
        if "time" in reading:
            raise InputError(
                f"{X}: a column of time stamps can be named only for text that is read line by line."
            )
    table = _table(X, reading)
    if isinstance(X, str | PathLike) and (Path(X).is_file() or Path(X).is_dir()) and model.is_named:
        # A sensor is one still, though it is empty throughout or rises like a counter.
        known = {name.casefold() for name in model.sensors}
        if lost := [name for name in table.left_out if name.casefold() in known]:
            table = _table(X, {**reading, "include": [*lost, *reading.get("include", ())]})
    yield matched(_readings(table), model.sensors, model.is_named) if is_table(table) else table, ()
