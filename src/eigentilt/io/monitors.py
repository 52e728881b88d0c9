"""Monitor files: versioned JSON that holds numbers and names, and never code. See docs/stored.md."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from eigentilt.errors import InputError
from eigentilt.io.atomic import write_whole
from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.calibration import Calibration
from eigentilt.monitoring.chart import Chart
from eigentilt.monitoring.model import Model, Settings
from eigentilt.monitoring.residuals import ResidualChart
from eigentilt.monitoring.scaling import Scaling
from eigentilt.monitoring.textbook import TextbookChart
from eigentilt.results import plain

FORMAT, VERSION = "eigentilt-monitor", 1


def write_monitor(model: Model, path: Path) -> None:
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "settings": plain(model.settings),
        "sensors": model.sensors,
        "is_named": model.is_named,
        "training": {
            "n_rows": model.n_rows,
            "dropped": model.dropped,
            "pulled_in": model.pulled_in,
            "held_out_alarm_rate": model.held_out_alarm_rate,
            "notes": model.notes,
        },
        "allowed_repeats": [None if np.isinf(each) else int(each) for each in model.allowed_repeats],
        "calibration": plain(model.calibration),
        "chart": {"kind": model.chart.kind} | plain(model.chart),
    }
    lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in contents.items())
    write_whole(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_monitor(path: Path) -> Model:
    try:
        contents = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    except (ValueError, RecursionError):
        contents = None
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise InputError(
            f"{path}: it is not a monitor file, or it is cut short. eigentilt monitor fit makes one."
        )
    if contents.get("version") != VERSION:
        raise InputError(f"{path}: this eigentilt reads monitor files of version {VERSION} only. Upgrade it.")
    try:
        return _model(contents)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is absent" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path}: it is damaged ({cause}).") from error


def _numbers(record: dict[str, Any], key: str, *shape: int, positive: bool = False) -> Array:
    """A limit of NaN would pass every row, so each number is checked."""
    values = np.array(record[key], np.float64)
    if values.shape != shape or not np.isfinite(values).all() or (positive and not (values > 0).all()):
        raise ValueError(
            f"{key} must be {' × '.join(map(str, shape))} {'positive' if positive else 'finite'} numbers"
        )
    return values


def _model(contents: dict[str, Any]) -> Model:
    settings, training, table = (
        Settings(**contents["settings"]),
        contents["training"],
        contents["calibration"],
    )
    sensors, points = tuple(map(str, contents["sensors"])), len(table["rates"])
    repeats = np.array(
        [np.inf if each is None else int(each) for each in contents["allowed_repeats"]], np.float64
    )
    if len(repeats) != len(sensors) or not points:
        raise ValueError("allowed_repeats needs an entry for each sensor, and calibration needs rates")
    return Model(
        settings=settings,
        sensors=sensors,
        is_named=bool(contents["is_named"]),
        n_rows=int(training["n_rows"]),
        dropped=tuple(map(int, training["dropped"])),
        pulled_in=tuple(map(int, training["pulled_in"])),
        held_out_alarm_rate=float(training["held_out_alarm_rate"]),
        notes=tuple(map(str, training["notes"])),
        chart=_chart(contents["chart"], len(sensors), settings.n_components),
        calibration=Calibration(
            _numbers(table, "scores", points), _numbers(table, "rates", points, positive=True)
        ),
        allowed_repeats=repeats,
    )


def _chart(chart: dict[str, Any], sensors: int, n_components: int | None) -> Chart:
    own = chart["scaling"]
    scaling = Scaling(
        _numbers(own, "centre", sensors),
        _numbers(own, "unit", sensors, positive=True),
        _numbers(own, "skew", sensors),
    )
    if chart["kind"] != (TextbookChart if n_components else ResidualChart).kind:
        raise ValueError("the kind of chart does not match the settings")
    if n_components:
        return TextbookChart(
            scaling,
            _numbers(chart, "components", n_components, sensors),
            _numbers(chart, "variances", n_components, positive=True),
            _numbers(chart, "limits", 2, positive=True),
        )
    dynamic, precision = (
        sensors if chart["dynamic_offsets"] else 0,
        _numbers(chart, "precision", sensors, sensors),
    )
    if not (precision.diagonal() > 0).all():
        raise ValueError("precision must have a positive diagonal")
    return ResidualChart(
        scaling,
        _numbers(chart, "drifting", sensors).astype(bool),
        _numbers(chart, "mean", sensors),
        precision,
        _numbers(chart, "dynamic_weights", 2 * sensors, dynamic),
        _numbers(chart, "dynamic_offsets", dynamic),
        _numbers(chart, "error_scales", sensors + dynamic, positive=True),
        _numbers(chart, "normal_losses", sensors + dynamic),
        _numbers(chart, "limits", 1, positive=True),
    )
