"""A fitted monitor: its chart, its limits, and what the training rows could and could not support."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from eigentilt.errors import InputError, listed
from eigentilt.formatting import Section, counted, percent
from eigentilt.matrices.arrays import Array, Matrix, Positions
from eigentilt.matrices.passes import ALL
from eigentilt.monitoring import textbook, training
from eigentilt.monitoring.calibration import Calibration
from eigentilt.monitoring.chart import Chart
from eigentilt.monitoring.frozen import allowed_repeats
from eigentilt.results import Result

Limits = Literal["held-out", "textbook"]

FEWEST_ROWS, MOST_SENSORS = 10, 2000
MOST_CELLS, STRETCHES = 2_000_000, 40  # what the default chart learns from, in a larger table
FEWEST_ALARMS = 3  # that the training rows must hold at the rate asked for, or the limit is a guess
UNSUPPORTED = "The training rows can't support a false-alarm rate of"


@dataclass(frozen=True)
class Settings:
    false_alarm_rate: float = 0.01
    n_components: int | None = None
    limits: Limits = "held-out"
    robust: bool = True

    def __post_init__(self) -> None:
        rate, k = self.false_alarm_rate, self.n_components
        if not isinstance(rate, Real) or not 0 < rate < 0.5:
            raise InputError(
                f"The false-alarm rate must be above 0 and below 0.5, such as 0.01, not {rate!r}."
            )
        if k is not None and (not isinstance(k, Integral) or isinstance(k, bool) or k < 1):
            raise InputError(f"The number of components must be a whole number from 1 up, not {k!r}.")
        if self.limits not in ("held-out", "textbook"):
            raise InputError(f'The limits must be "held-out" or "textbook", not {self.limits!r}.')
        if self.limits == "textbook" and k is None:
            raise InputError("Textbook limits are those of T² and Q, so give a number of components too.")
        plain = {"false_alarm_rate": float(rate), "n_components": k and int(k), "robust": bool(self.robust)}
        for name, value in plain.items():  # NumPy's numbers don't go into JSON
            object.__setattr__(self, name, value)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    settings: Settings
    sensors: tuple[str, ...]
    is_named: bool
    n_rows: int
    dropped: tuple[int, ...]
    pulled_in: tuple[int, ...]
    held_out_alarm_rate: float
    notes: tuple[str, ...]
    chart: Chart = field(repr=False)
    calibration: Calibration = field(repr=False)
    allowed_repeats: Array = field(repr=False)

    @property
    def limits(self) -> dict[str, float]:
        """Each statistic's limit, by its name."""
        return dict(zip(self.chart.names, self.chart.limits.tolist(), strict=True))

    @property
    def drifting(self) -> tuple[str, ...]:
        """The sensors that are measured from their own recent level."""
        return tuple(self.sensors[at] for at in np.flatnonzero(self.chart.drifting))

    @property
    def title(self) -> str:
        """What kind of monitor it is, in words."""
        if (k := self.settings.n_components) is None:
            return "default monitor" if self.settings.robust else "default monitor without cleaning"
        return f"T² and Q monitor with {counted(k, 'component')} and {self.settings.limits} limits"

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"limits": self.limits, "drifting": list(self.drifting)}

    def _summary(self) -> list[Section]:
        texts = [
            f"A {self.title}, of {counted(len(self.sensors), 'sensor')}, from {counted(self.n_rows, 'row')}. "
            f"It is set for {percent(self.settings.false_alarm_rate)} false alarms, and raised an alarm on "
            f"{percent(self.held_out_alarm_rate)} of the training rows when they were held out."
        ]
        if self.settings.n_components:
            texts.append("The limits are T² = {t2:.4g} and Q = {q:.4g}.".format(**self.limits))
        elif self.settings.robust:
            dropped, pulled = counted(len(self.dropped), "row"), f"{len(self.pulled_in):,}"
            texts.append(f"Cleaning dropped {dropped} and pulled in {pulled}.")
        return [texts, self.notes]


def fit_model(
    values: Matrix, sensors: tuple[str, ...], is_named: bool, settings: Settings, notes: Sequence[str] = ()
) -> Model:
    """Rows with a missing reading, which is NaN, are left out."""
    n_rows, rate, k = values.shape[0], settings.false_alarm_rate, settings.n_components
    if len(sensors) > MOST_SENSORS:
        raise InputError(f"There are {len(sensors):,} sensors, and the limit is {MOST_SENSORS:,}.")
    places = _stretches(n_rows, len(sensors))
    is_whole = bool(k) or len(places) == n_rows
    taken = np.arange(n_rows) if is_whole else places
    rows, complete = _complete(np.asarray(values[ALL if is_whole else places, ALL], np.float64), sensors)
    notes = list(notes)
    if not is_whole:
        notes.append(f"It learnt from {len(places):,} of the rows, in {STRETCHES} even stretches.")
    if len(rows) < len(taken):
        notes.append(f"{counted(len(taken) - len(rows), 'row')} with a missing reading took no part.")
    taken = taken[complete]

    chart: Chart
    if k:
        chart, calibration, held_out = textbook.train(
            rows, k, rate, textbook_limits=settings.limits == "textbook"
        )
        dropped = pulled_in = taken[:0]
        memory = 0.0
    else:
        chart, calibration, held_out, kept, pulled, memory = training.train(
            rows, taken, rate, robust=settings.robust
        )
        dropped, pulled_in = taken[~kept], taken[pulled]
    alarm_rate = float(np.count_nonzero(held_out > 1) / len(held_out))
    notes += _doubts(settings, len(rows), memory, alarm_rate)
    if chart.drifting.any():
        names = listed([sensors[at] for at in np.flatnonzero(chart.drifting)])
        notes.append(
            f"Drifting: {names}. A sensor that drifts is measured from its own recent level, so a jump in it "
            "raises a short alarm, and a slow change raises none."
        )
    repeats = allowed_repeats(rows)
    return Model(
        settings,
        sensors,
        is_named,
        n_rows,
        tuple(dropped.tolist()),
        tuple(pulled_in.tolist()),
        alarm_rate,
        tuple(notes),
        chart,
        calibration,
        repeats,
    )


def _stretches(n_rows: int, sensors: int) -> Positions:
    length = max(MOST_CELLS // sensors, 40 * sensors, 10_000) // STRETCHES
    if n_rows <= length * STRETCHES:
        return np.arange(n_rows)
    return np.add.outer(np.linspace(0, n_rows - length, STRETCHES).astype(np.intp), np.arange(length)).ravel()


def _complete(rows: Array, sensors: tuple[str, ...]) -> tuple[Array, Any]:
    complete: Any = ALL
    with np.errstate(invalid="ignore", over="ignore"):
        is_finite = np.isfinite(rows @ np.ones(len(sensors))).all()
    if not is_finite:
        for row, sensor in np.argwhere(np.isinf(rows))[:1]:
            raise InputError(
                f'Row {row}, column "{sensors[sensor]}" is infinite. Correct it, or leave it empty.'
            )
        missing = np.isnan(rows)
        complete = ~missing.any(axis=1)
        if 2 * complete.sum() < len(rows):
            counts = missing.sum(axis=0)
            raise InputError(
                f"Only {complete.sum():,} of {len(rows):,} rows have every reading, and column "
                f'"{sensors[counts.argmax()]}" lacks {counts.max():,}. Leave that column out.'
            )
        rows = rows[complete]
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"A monitor needs {FEWEST_ROWS} rows or more, and got {counted(len(rows), 'sample')}."
        )
    return rows, complete


def _doubts(settings: Settings, n_rows: int, memory: float, alarm_rate: float) -> list[str]:
    """Why the false alarms may not be those that were asked for."""
    rate, doubts = settings.false_alarm_rate, []
    unsupported = f"{UNSUPPORTED} {percent(rate)}:"
    independent = n_rows / (1 + 2 * memory)
    if n_rows * rate < FEWEST_ALARMS and settings.limits == "held-out":
        needed = int(np.ceil(FEWEST_ALARMS / rate))
        doubts.append(
            f"{unsupported} that takes {needed:,} rows or more, so the limit is an estimate beyond them."
        )
    elif memory >= 1 and independent * rate < 1:
        doubts.append(
            f"{unsupported} each is so like the last that they are worth about {independent:.0f} independent "
            "ones. Expect more false alarms, or train on a longer run."
        )
    if alarm_rate > 2 * rate + 1 / n_rows:
        if settings.limits == "textbook":
            advice = "Textbook limits assume independent, normal rows, and held-out limits don't."
        else:
            advice = (
                "They have long tails or abnormal spells, which the monitor won't learn as normal, since "
                "forged rows look the same. If you trust every row, turn robust off (--no-robust)."
            )
        doubts.append(f"{unsupported} {percent(alarm_rate)} of them raised an alarm. {advice}")
    return doubts
