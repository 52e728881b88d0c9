"""A monitor at work: rows go in, one at a time or many at once, and alarms come out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from eigentilt.formatting import Section
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.passes import ALL
from eigentilt.monitoring.columns import matched, row_of
from eigentilt.monitoring.events import Event, Log, RunSummary, leading
from eigentilt.monitoring.frozen import Repeats
from eigentilt.monitoring.model import Model
from eigentilt.monitoring.sequences import Flags, carried_forward
from eigentilt.results import Result

BLOCK_CELLS = 2**17  # so that each step finds the last one's result in the processor's cache
PENDING_ROWS = 256
CERTAIN_SCORE = 2.0  # the least score of a row with a frozen sensor, or with no reading at all


class Reading(NamedTuple):
    """A monitor's verdict on one row.

    Attributes
    ----------
    row, time
        Its position in the run, and its time stamp.
    alarm
        Whether the score is above 1.
    score
        The highest statistic as a multiple of its limit.
    p_value
        The share of normal rows that score as high.
    statistics
        By name: `residuals`, or `t2` and `q`.
    sensors
        Those that account for the alarm, largest first. It is empty without an alarm.
    missing, frozen
        The sensors that had no reading, and those that have stopped changing.
    """

    row: int
    time: str
    alarm: bool
    score: float
    p_value: float
    statistics: dict[str, float]
    sensors: tuple[str, ...]
    missing: tuple[str, ...]
    frozen: tuple[str, ...]


class _Scored(NamedTuple):
    statistics: Array
    scores: Array
    shares: Array
    """Of each sensor, for the rows with an alarm only."""
    missing: dict[int, Flags]
    frozen: dict[int, Flags]

    @classmethod
    def joined(cls, parts: list["_Scored"]) -> "_Scored":
        if len(parts) == 1:
            return parts[0]
        missing: dict[int, Flags] = {}
        frozen: dict[int, Flags] = {}
        start = 0
        for part in parts:
            missing |= {start + row: cells for row, cells in part.missing.items()}
            frozen |= {start + row: cells for row, cells in part.frozen.items()}
            start += len(part.scores)
        statistics, scores, shares = (np.concatenate(each) for each in list(zip(*parts, strict=True))[:3])
        return cls(statistics, scores, shares, missing, frozen)


def _names(cells: Flags | None, sensors: tuple[str, ...]) -> tuple[str, ...]:
    return () if cells is None else tuple(sensors[at] for at in np.flatnonzero(cells))


def _by_row(cells: Flags | None) -> dict[int, Flags]:
    return {} if cells is None else {row: cells[row] for row in np.flatnonzero(cells.any(axis=1)).tolist()}


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Result):
    """A monitor's verdicts on some rows. `scan[i]` is a [`Reading`][eigentilt.monitoring.run.Reading].

    Attributes
    ----------
    alarm, score, p_value
        An array of each, with an entry for each row.
    statistics
        Such an array for each statistic, by name: `residuals`, or `t2` and `q`.
    events
        Each [`Event`][eigentilt.monitoring.events.Event] that these rows start, go on with or end.
    summary
        The [account of the whole run][eigentilt.monitoring.events.RunSummary] up to the last of these rows.
    malformed
        A sentence on each line of a file that could not be read in full.
    """

    alarm: Flags
    score: Array
    p_value: Array
    statistics: dict[str, Array]
    events: tuple[Event, ...]
    summary: RunSummary
    malformed: tuple[str, ...]
    _scored: _Scored = field(repr=False)
    _times: Any = field(repr=False)

    @cached_property
    def sensors(self) -> list[tuple[str, ...]]:
        """For each row, the sensors that account for its alarm, largest first."""
        named: list[tuple[str, ...]] = [()] * len(self)
        causes = leading(self._scored.shares, self.summary.model.sensors)
        for row, own in zip(np.flatnonzero(self.alarm).tolist(), causes, strict=True):
            named[row] = tuple(own)
        return named

    @property
    def missing(self) -> list[tuple[str, ...]]:
        """For each row, the sensors that had no reading."""
        return [_names(self._scored.missing.get(row), self.summary.model.sensors) for row in range(len(self))]

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, position: int) -> Reading:
        at, sensors = range(len(self))[position], self.summary.model.sensors
        row = self.summary.n_rows - len(self) + at
        return Reading(
            row,
            str(row if self._times is None else self._times[at]),
            bool(self.alarm[at]),
            float(self.score[at]),
            float(self.p_value[at]),
            {name: float(each[at]) for name, each in self.statistics.items()},
            self.sensors[at],
            _names(self._scored.missing.get(at), sensors),
            _names(self._scored.frozen.get(at), sensors),
        )

    def __iter__(self) -> Iterator[Reading]:
        return map(self.__getitem__, range(len(self)))

    def to_dict(self) -> dict[str, Any]:
        by_row = {"sensors": list(map(list, self.sensors)), "missing": list(map(list, self.missing))}
        return super().to_dict() | by_row

    def to_html(self) -> str:
        return self.summary.to_html()

    def _summary(self) -> list[Section]:
        return [*self.summary._summary(), self.malformed[:3]]


class Run:
    """One unbroken run of a process, which remembers the rows before. A monitor's `start` makes one.

    Its memory does not grow, and the verdicts are the same however the rows are divided among its calls.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> run = et.fit_monitor(np.random.default_rng(0).normal(size=(500, 3))).start()
    >>> run.update([0.2, -0.4, 0.1]).alarm, run.update([0.2, 40.0, 0.1], time="08:15").sensors
    (False, ('1',))
    >>> run.summary().events[0].start
    '08:15'
    """

    def __init__(self, model: Model) -> None:
        self._model, self._memory = model, model.chart.start()
        self._repeats, self._log = Repeats(model.allowed_repeats), Log(model)
        self._pending: list[tuple[_Scored, str]] = []
        self._no_shares = np.zeros((0, len(model.sensors)))

    def update(self, row: Any, time: object = None) -> Reading:
        """Score the next row.

        Parameters
        ----------
        row
            Its readings in the sensors' order, or a mapping from their names. None or NaN is a missing one.
        time
            Its time stamp, for the events.
        """
        model, position = self._model, self._log.n_rows + len(self._pending)
        scored = self._score(row_of(row, model.sensors, model.is_named))
        score, stamp = scored.scores.item(), str(position if time is None else time)
        self._pending.append((scored, stamp))
        if len(self._pending) >= PENDING_ROWS:
            self._catch_up()
        return Reading(
            position,
            stamp,
            score > 1,
            score,
            model.calibration.p_values(scored.scores).item(),
            dict(zip(model.chart.names, scored.statistics[0].tolist(), strict=True)),
            tuple(leading(scored.shares, model.sensors)[0]) if score > 1 else (),
            _names(scored.missing.get(0), model.sensors),
            _names(scored.frozen.get(0), model.sensors),
        )

    def scan(self, X: Any, malformed: tuple[str, ...] = ()) -> Scan:
        """Score the next rows.

        Parameters
        ----------
        X
            An array or a frame. A frame's columns are matched by name.
        malformed
            What could not be read where these rows came from. It is counted, and passed on.
        """
        model, log = self._model, self._log
        values, _, _, times = matched(X, model.sensors, model.is_named)
        self._catch_up()
        size = max(BLOCK_CELLS // len(model.sensors), 64)
        blocks = (values[at : at + size, ALL] for at in range(0, values.shape[0], size))
        nothing = _Scored(np.zeros((0, len(model.chart.names))), np.zeros(0), self._no_shares, {}, {})
        scored = _Scored.joined([self._score(np.asarray(block, np.float64)) for block in blocks] or [nothing])
        start, log.n_malformed = log.n_rows, log.n_malformed + len(malformed)
        events = log.add(*scored, lambda row: str(start + row if times is None else times[row]))
        statistics = dict(zip(model.chart.names, scored.statistics.T, strict=True))
        p_values = model.calibration.p_values(scored.scores)
        return Scan(
            scored.scores > 1,
            scored.scores,
            p_values,
            statistics,
            tuple(events),
            log.summary(),
            malformed,
            scored,
            times,
        )

    def summary(self) -> RunSummary:
        """The run so far."""
        self._catch_up()
        return self._log.summary()

    def _catch_up(self) -> None:
        """Single rows are logged in batches, since logging one takes as long as scoring it."""
        if self._pending:
            parts, stamps = zip(*self._pending, strict=True)
            self._log.add(*_Scored.joined(list(parts)), stamps.__getitem__)
            self._pending = []

    def _score(self, rows: Array) -> _Scored:
        chart, missing = self._model.chart, None
        if np.count_nonzero(gaps := np.isnan(rows)):
            missing, rows = gaps, carried_forward(rows, gaps, self._repeats.last)
        frozen = self._repeats.frozen(rows, missing)
        statistics, contributions = chart.advance(self._memory, rows, missing)
        ratios = statistics / chart.limits
        scores = ratios[:, 0] if ratios.shape[1] == 1 else np.maximum(*ratios.T)
        for certain in (
            frozen is not None and frozen.any(axis=1),
            missing is not None and missing.all(axis=1),
        ):
            if certain is not False:
                scores = np.maximum(scores, CERTAIN_SCORE * certain)
        shares = self._no_shares
        if len(alarms := (scores > 1).nonzero()[0]):
            shares = contributions(alarms) if missing is None else contributions(alarms) * ~missing[alarms]
            shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
            if frozen is not None:
                stuck = frozen[alarms]
                shares = np.where(
                    stuck.any(axis=1, keepdims=True), stuck / np.maximum(stuck.sum(1), 1)[:, None], shares
                )
        return _Scored(statistics, scores, shares, _by_row(missing), _by_row(frozen))
