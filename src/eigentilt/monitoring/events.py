"""Consecutive alarms as events, and an account of a whole run that takes the same room however long it is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigentilt.errors import listed
from eigentilt.formatting import Rows, Section, counted, percent
from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.model import Model
from eigentilt.monitoring.sequences import Flags
from eigentilt.results import Result

MOST_NAMED, LEAST_SHARE = 3, 0.25  # sensors for an alarm, and each one's contribution beside the first's
MOST_EVENTS, MOST_POINTS, SHOWN_EVENTS = 1000, 2048, 10


def leading(shares: Array, sensors: tuple[str, ...]) -> list[dict[str, float]]:
    """For each row, the few sensors that account for its alarm, with their shares, largest first."""
    left, each, places, values = (
        shares / shares.sum(axis=1, keepdims=True).clip(1e-300),
        np.arange(len(shares)),
        [],
        [],
    )
    for _ in range(MOST_NAMED):
        places.append(left.argmax(axis=1))
        values.append(left[each, places[-1]])
        left[each, places[-1]] = 0
    return [
        {sensors[at]: share for at, share in zip(own, sizes, strict=True) if share > LEAST_SHARE * sizes[0]}
        for own, sizes in zip(np.array(places).T.tolist(), np.array(values).T.tolist(), strict=True)
    ]


@dataclass(frozen=True)
class Event:
    """Consecutive alarms.

    Attributes
    ----------
    start, end
        The time stamps of its first and last rows, or their positions if the table has none.
    first_row, last_row
        Their positions in the run.
    peak
        The highest score, where 1 is the limit.
    sensors
        Those that account for it, largest first, each with its share.
    frozen
        The sensors that were frozen during it.
    ongoing
        Whether the last row so far is part of it.
    """

    start: str
    end: str
    first_row: int
    last_row: int
    peak: float
    sensors: dict[str, float]
    frozen: tuple[str, ...]
    ongoing: bool

    @property
    def n_rows(self) -> int:
        return self.last_row - self.first_row + 1

    @property
    def causes(self) -> str:
        """The sensors in words."""
        shares = (
            f"{name} ({percent(share)})" for name, share in self.sensors.items() if name not in self.frozen
        )
        return (
            ", ".join([*(f"{name} (frozen)" for name in self.frozen[:MOST_NAMED]), *shares]) or "no readings"
        )


def event_rows(events: Iterable[Event]) -> Rows:
    """For a table: each one's start, end, length, peak and sensors."""
    return [
        [
            each.start,
            "ongoing" if each.ongoing else each.end,
            f"{each.n_rows:,}",
            f"{each.peak:.3g}",
            each.causes,
        ]
        for each in events
    ]


@dataclass(frozen=True, eq=False, repr=False)
class RunSummary(Result):
    """What a monitor saw in a run. `to_html` has the control chart, the events and the contributions.

    Attributes
    ----------
    n_rows, n_alarms, n_events
        How many rows were scored, how many raised an alarm, and in how many events.
    events
        The first thousand [events][eigentilt.monitoring.events.Event].
    ongoing
        The event that the last row is part of, if any.
    contributions
        Each sensor's share of all the alarms, largest first.
    missing, frozen
        For each sensor that was ever so, on how many rows.
    n_malformed
        How many lines of a file or a stream could not be read in full.
    """

    n_rows: int
    n_alarms: int
    n_events: int
    events: tuple[Event, ...]
    ongoing: Event | None
    contributions: dict[str, float]
    missing: dict[str, int]
    frozen: dict[str, int]
    n_malformed: int
    model: Model = field(repr=False)
    span: tuple[str, str] = field(repr=False)
    trace: Array = field(repr=False)
    """The highest of each statistic in each `rows_per_point` rows."""
    rows_per_point: int = field(repr=False)

    def to_html(self) -> str:
        from eigentilt.report.monitor import run_page

        return run_page(self)

    @property
    def findings(self) -> list[str]:
        """The run in sentences, without its events."""
        rate = percent(self.model.settings.false_alarm_rate)
        texts = [
            f"{self.n_alarms:,} of {counted(self.n_rows, 'row')} raised an alarm "
            f"({percent(self.n_alarms / max(self.n_rows, 1))}), in {counted(self.n_events, 'event')}. "
            f"The monitor is set for {rate} on normal rows."
        ]
        for title, counts in (("Missing", self.missing), ("Frozen", self.frozen)):
            if counts:
                names = [f'"{name}" on {counted(count, "row")}' for name, count in counts.items()]
                texts.append(f"{title}: {listed(names, form='{}')}.")
        if self.n_malformed:
            texts.append(f"{counted(self.n_malformed, 'line')} could not be read in full.")
        return texts

    def _summary(self) -> list[Section]:
        longest = sorted(self.events, key=lambda event: -event.n_rows)[:SHOWN_EVENTS]
        rows = event_rows(sorted(longest, key=lambda event: event.first_row))
        title = [f"The {len(rows)} longest:"] if len(rows) < self.n_events else []
        return [self.findings, [*title, [["Start", "End", "Rows", "Peak", "Sensors"], *rows]] if rows else []]


class Log:
    def __init__(self, model: Model) -> None:
        self.model, sensors = model, len(model.sensors)
        self.n_rows = self.n_alarms = self.n_events = self.n_malformed = 0
        self.events: list[Event] = []
        self.open: tuple[Event, Array] | None = None
        self.shares, self.missing, self.frozen = (
            np.zeros(sensors),
            np.zeros(sensors, int),
            np.zeros(sensors, int),
        )
        self.trace, self.rows_per_point, self.span = np.zeros((0, len(model.chart.names))), 1, ("", "")

    def add(
        self,
        statistics: Array,
        scores: Array,
        shares: Array,
        missing: dict[int, Flags],
        frozen: dict[int, Flags],
        time: Callable[[int], str],
    ) -> list[Event]:
        """Returns the events that these rows start, go on with or end. `shares` has a row for each alarm."""
        if not len(scores):
            return []
        alarms, sensors, touched = np.flatnonzero(scores > 1), self.model.sensors, []
        if self.open and (not len(alarms) or alarms[0]):
            touched.append(self._keep(replace(self.open[0], ongoing=False)))
            self.open = None
        if len(alarms):
            begins = np.flatnonzero(np.diff(alarms, prepend=-2) > 1)
            firsts, lasts = alarms[begins].tolist(), alarms[np.append(begins[1:], 0) - 1].tolist()
            totals, peaks = (
                np.add.reduceat(shares, begins),
                np.maximum.reduceat(scores[alarms], begins).tolist(),
            )
            before = None
            if self.open:
                before, totals[0] = self.open[0], totals[0] + self.open[1]
            for first, last, peak, causes in zip(firsts, lasts, peaks, leading(totals, sensors), strict=True):
                stuck = [frozen[row] for row in range(first, last + 1) if row in frozen] if frozen else []
                names = tuple(sensors[at] for at in np.flatnonzero(np.any(stuck, axis=0))) if stuck else ()
                start, first_row = time(first), self.n_rows + first
                if before:
                    start, first_row, peak = before.start, before.first_row, max(peak, before.peak)
                    names = tuple(name for name in sensors if name in names or name in before.frozen)
                self.n_events, before = self.n_events + (not before), None
                ongoing = last == len(scores) - 1
                event = Event(start, time(last), first_row, self.n_rows + last, peak, causes, names, ongoing)
                touched.append(self._keep(event))
            self.open = (touched[-1], totals[-1]) if touched[-1].ongoing else None
        self.shares += shares.sum(axis=0)
        for counts, cells in ((self.missing, missing), (self.frozen, frozen)):
            if cells:
                counts += np.sum(list(cells.values()), axis=0)
        self._extend_trace(statistics)
        self.span = self.span[0] if self.n_rows else time(0), time(len(scores) - 1)
        self.n_rows, self.n_alarms = self.n_rows + len(scores), self.n_alarms + len(alarms)
        return touched

    def _keep(self, event: Event) -> Event:
        if self.n_events <= MOST_EVENTS:
            self.events[self.n_events - 1 :] = [event]
        return event

    def _extend_trace(self, statistics: Array) -> None:
        while self.n_rows + len(statistics) > MOST_POINTS * self.rows_per_point:
            self.rows_per_point *= 2
            if len(self.trace):
                self.trace = np.maximum.reduceat(self.trace, np.arange(0, len(self.trace), 2))
        if into_last := -self.n_rows % self.rows_per_point:
            last = np.maximum(self.trace[-1], statistics[:into_last].max(axis=0))
            self.trace = np.vstack([self.trace[:-1], last])
        if len(starts := np.arange(into_last, len(statistics), self.rows_per_point)):
            self.trace = np.concatenate([self.trace, np.maximum.reduceat(statistics, starts)])

    def summary(self) -> RunSummary:
        def by_sensor(values: NDArray[Any]) -> dict[str, Any]:
            order = (-values).argsort(kind="stable")[: np.count_nonzero(values)]
            return dict(
                zip((self.model.sensors[at] for at in order.tolist()), values[order].tolist(), strict=True)
            )

        return RunSummary(
            self.n_rows,
            self.n_alarms,
            self.n_events,
            tuple(self.events),
            self.open[0] if self.open else None,
            by_sensor(self.shares / (self.shares.sum() or 1)),
            by_sensor(self.missing),
            by_sensor(self.frozen),
            self.n_malformed,
            self.model,
            self.span,
            self.trace,
            self.rows_per_point,
        )
