"""`monitor fit`, `monitor run` and `monitor audit`: a process monitor on arrays, frames, files and pipes."""

import warnings
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eigentilt.errors import InputError, listed
from eigentilt.formatting import counted
from eigentilt.io.atomic import require_report, require_writable, write_whole
from eigentilt.io.monitors import read_monitor, write_monitor
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.passes import ALL
from eigentilt.monitoring.audit import MonitorAudit, audit_of
from eigentilt.monitoring.columns import Readings, matched, require_distinct
from eigentilt.monitoring.model import Limits, Model, Settings, fit_model
from eigentilt.monitoring.run import Run, Scan
from eigentilt.workflows.monitor_tables import batches, training_table

FilePath = str | PathLike[str]
DEFAULT_FORGED_SHARE = 0.05
SHARED_READING = (
    "na",
    "decimal",
    "encoding",
)  # what other files are likely to have in common with the training file


@dataclass(frozen=True, eq=False, repr=False)
class FittedMonitor(Model):
    """A process monitor that is ready for new rows, from `fit_monitor`, `load_monitor` or `Monitor.model_`.

    Attributes
    ----------
    settings
        The `false_alarm_rate`, `n_components`, `limits` and `robust` that it was fitted with.
    sensors
        The columns' names, or their positions.
    limits
        Each statistic's limit, by its name.
    n_rows
        The number of training rows.
    dropped, pulled_in
        The positions of the training rows that cleaning left out, and of those that it moved nearer the rest.
    drifting
        The sensors that are measured from their own recent level.
    held_out_alarm_rate
        The share of the kept training rows that raised an alarm when they were held out.
    notes
        What the user should know, such as that the rows can't support the rate that was asked for.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> et.fit_monitor(np.random.default_rng(0).normal(size=(500, 3))).sensors
    ('0', '1', '2')
    """

    @classmethod
    def _of(cls, model: Model) -> Self:
        return cls(*(getattr(model, each.name) for each in fields(model)))

    def start(self) -> Run:
        """A fresh run, to score row by row."""
        return Run(self)

    def scan(self, X: Any, **reading: Any) -> Scan:
        """Score a table as a fresh run.

        Parameters
        ----------
        X
            An array, a frame or a path, with its rows in order of time. NaN is a missing reading.
        **reading
            For a path, the options of [`read_table`][eigentilt.io.tables.read_table], and `time`: the
            column with the time stamps, where it is not found unaided.

        Examples
        --------
        >>> import numpy as np, eigentilt as et
        >>> rows = np.random.default_rng(0).normal(size=(600, 3))
        >>> rows[550:, 2] += 10
        >>> event = et.fit_monitor(rows[:500]).scan(rows[500:]).events[-1]
        >>> event.start, event.ongoing, list(event.sensors)
        ('50', True, ['2'])
        """
        parts = list(batches(X, self, reading))
        if len(parts) == 1:
            return self.start().scan(*parts[0])
        tables = [table for table, _ in parts]
        values, times = (
            np.vstack([each.values[ALL, ALL] for each in tables]),
            [t for each in tables for t in each.times],
        )
        malformed = tuple(fault for _, faults in parts for fault in faults)
        return self.start().scan(tables[0]._replace(values=values, times=times), malformed)

    def watch(
        self, source: Any, *, report: FilePath | None = None, **reading: Any
    ) -> Generator[Scan, None, None]:
        """Score a file or a pipe as its rows arrive, in level memory, with a `Scan` for each batch.

        Parameters
        ----------
        source
            A path, or "-" for standard input.
        report
            An HTML file to write when the run ends or is interrupted.
        **reading
            As for `scan`.
        """
        if report:
            require_report(Path(report))
        run = self.start()
        try:
            for table, malformed in batches(source, self, reading):
                yield run.scan(table, malformed)
        finally:
            if report and (summary := run.summary()).n_rows:
                write_whole(Path(report), summary.to_html().encode())

    def predict(self, X: Any, **reading: Any) -> NDArray[np.int64]:
        """−1 for each row with an alarm and 1 for the others, as a fresh run. It warns of any gaps."""
        return np.where(self._scan_and_warn(X, **reading).alarm, -1, 1)

    def _scan_and_warn(self, X: Any, **reading: Any) -> Scan:
        scan = self.scan(X, **reading)
        if scan.summary.missing:
            names = listed(list(scan.summary.missing))
            warnings.warn(
                f"Readings of {names} are missing, so the other sensors were scored alone.", stacklevel=3
            )
        if scan.malformed:
            warnings.warn(f"Some lines could not be read. The first: {scan.malformed[0]}", stacklevel=3)
        return scan

    def save(self, path: FilePath) -> None:
        """Write a monitor file, which `load_monitor` and `eigentilt monitor run` read."""
        write_monitor(self, _checked_out(path))


def _checked_out(path: FilePath) -> Path:
    if Path(path).suffix.lower() != ".json":  # so that a slip can't overwrite a table
        raise InputError(f"{path}: the monitor file's name must end in .json.")
    require_writable(Path(path))
    return Path(path)


def _fitted(table: Readings, notes: Sequence[str], settings: Settings) -> FittedMonitor:
    require_distinct(table.columns)
    return FittedMonitor._of(fit_model(table.values, table.columns, table.is_named, settings, notes))


def fit_monitor(
    X: Any,
    false_alarm_rate: float = 0.01,
    *,
    n_components: int | None = None,
    limits: Limits = "held-out",
    robust: bool = True,
    out: FilePath | None = None,
    **reading: Any,
) -> FittedMonitor:
    """Fit a process monitor to normal rows. [`Monitor`][eigentilt.Monitor] does the same as an estimator.

    Parameters
    ----------
    X
        An array, a frame or a path, with its rows in order of time. Rows with a missing reading are left out.
    false_alarm_rate, n_components, limits, robust
        As for `Monitor`.
    out
        A monitor file to write.
    **reading
        For a path, the options of [`read_table`][eigentilt.io.tables.read_table].

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> monitor = et.fit_monitor(np.random.default_rng(0).normal(size=(500, 3)))
    >>> monitor.predict([[0.2, -0.4, 0.1], [0.2, 40.0, 0.1]]).tolist()
    [1, -1]
    """
    settings = Settings(false_alarm_rate, n_components, limits, robust)
    path = out and _checked_out(out)
    monitor = _fitted(*training_table(X, reading), settings)
    if path:
        monitor.save(path)
    return monitor


def load_monitor(path: FilePath) -> FittedMonitor:
    """Read a monitor file.

    Parameters
    ----------
    path
        A file from a monitor's `save`, or from `eigentilt monitor fit`.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> et.fit_monitor(np.random.default_rng(0).normal(size=(500, 3))).save("monitor.json")
    >>> et.load_monitor("monitor.json").sensors
    ('0', '1', '2')
    """
    return FittedMonitor._of(read_monitor(Path(path)))


def audit_monitor(
    X: Any,
    monitor: Any = None,
    *,
    sets: Sequence[Sequence[str | int]] = (),
    forged_rows: int | None = None,
    faults: Mapping[str, Any] | Sequence[Any] = (),
    fault_start: int = 0,
    normal: Any = None,
    trials: int = 24,
    report: FilePath | None = None,
    **options: Any,
) -> MonitorAudit:
    """Find what an adversary can hide from a monitor, at run time and by forging its training rows.

    Parameters
    ----------
    X
        The training rows: an array, a frame or a path.
    monitor
        A `Monitor`, a fitted one or a monitor file. One with the same settings and sensors is fitted to X
        and audited.
    sets
        Sets of sensors that one attacker controls, each by its names or positions.
    forged_rows
        How many training rows the attacker adds. The default is a twentieth of X's, and 0 skips that search.
    faults
        Runs with known faults, in a list or by name.
    fault_start
        The position of the first row with the fault in each of them.
    normal
        Other normal rows to try the biases on. The default is X, on which a monitor is a little too quiet.
    trials
        How many forgeries to try for each fault and each placement. Each takes a fit.
    report
        An HTML file to write.
    **options
        In place of `monitor`, the parameters of `Monitor`. For a path, the options of
        [`read_table`][eigentilt.io.tables.read_table] too: `na`, `decimal` and `encoding` are for all files.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> random = np.random.default_rng(0)
    >>> rows = random.normal(size=(500, 1)) + 0.1 * random.normal(size=(500, 3))
    >>> audit = et.audit_monitor(rows, sets=[[0, 1, 2]], forged_rows=0)
    >>> audit.biases[0].bound < 0.3, audit.sets[0].bound > 1
    (True, True)
    """
    monitor = load_monitor(monitor) if isinstance(monitor, str | PathLike) else monitor
    settings, given = _settings_of(monitor, options), getattr(monitor, "model_", monitor)
    for name, count, least in (
        ("forged_rows", forged_rows or 0, 0),
        ("fault_start", fault_start, 0),
        ("trials", trials, 1),
    ):
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"{name} must be a whole number from {least} up, not {count!r}.")
    if report:
        require_report(Path(report))
    table, notes = training_table(X, options)
    if isinstance(given, Model) and (given.is_named or len(given.sensors) != len(table.columns)):
        table = matched(table, given.sensors, given.is_named)
    fitted, doubts = _fitted(table, notes, settings), []
    if isinstance(given, Model) and not _is_same(given, fitted):
        doubts.append(
            "These rows give another monitor than the one that was passed, and the audit is of theirs. "
            "Check the table, and the options that it was read with."
        )
    shared = {key: options[key] for key in SHARED_READING if key in options}

    def rows_of(other: Any) -> Array:
        parts = list(batches(other, fitted, shared if isinstance(other, str | PathLike) else {}))
        if unread := [fault for _, own in parts for fault in own]:
            doubts.append(f"{other}: {counted(len(unread), 'line')} could not be read in full. {unread[0]}")
        return np.vstack(
            [matched(part, fitted.sensors, fitted.is_named).values[ALL, ALL] for part, _ in parts],
            dtype=float,
        )

    rows = _complete(rows_of(table), "X")
    runs = {name: rows_of(each) for name, each in _named(faults).items()}
    if short := [name for name, each in runs.items() if len(each) <= fault_start]:
        raise InputError(f"The fault starts at row {fault_start}, which is past the end of {listed(short)}.")
    count = max(round(DEFAULT_FORGED_SHARE * len(rows)), 1) if forged_rows is None else int(forged_rows)
    if count > len(rows) or (runs and not count):
        raise InputError(
            f"The number of forged rows must be from 1 to the {len(rows):,} honest ones, not {count}."
        )
    usual = rows if normal is None else _complete(rows_of(normal), "normal")
    places = [_positions(each, fitted.sensors) for each in sets]
    fitted = replace(fitted, notes=(*doubts, *fitted.notes))
    audit = audit_of(
        fitted, rows, usual, places, runs, fault_start=int(fault_start), n_forged=count, trials=int(trials)
    )
    if report:
        write_whole(Path(report), audit.to_html().encode())
    return audit


def _is_same(one: Model, other: Model) -> bool:
    return one.settings == other.settings and np.allclose(
        one.chart.limits, other.chart.limits, rtol=1e-6, atol=0
    )


def _settings_of(monitor: Any, options: dict[str, Any]) -> Settings:
    """Takes the settings out of `options`."""
    given = {each.name: options.pop(each.name) for each in fields(Settings) if each.name in options}
    if monitor is None:
        return Settings(**given)
    if given:
        raise InputError(f"The monitor has its own settings, so leave out {listed(list(given), form='{}')}.")
    if isinstance(monitor, Model):
        return monitor.settings
    if not all(hasattr(monitor, each.name) for each in fields(Settings)):
        raise InputError(
            "The monitor must be a Monitor or a monitor file. For a PCA's, pass n_components instead."
        )
    return Settings(**{each.name: getattr(monitor, each.name) for each in fields(Settings)})


def _complete(rows: Array, name: str) -> Array:
    if not (complete := np.isfinite(rows).all(axis=1)).any():
        raise InputError(f"No row of {name} has every reading.")
    return rows[complete]


def _named(faults: Any) -> Mapping[str, Any]:
    if isinstance(faults, Mapping):
        return {str(name): each for name, each in faults.items()}
    faults = faults if isinstance(faults, list | tuple) else [faults]
    names = [
        Path(each).name if isinstance(each, str | PathLike) else f"fault {at}"
        for at, each in enumerate(faults)
    ]
    return {
        (name if names.count(name) == 1 else str(each)): each
        for name, each in zip(names, faults, strict=True)
    }


def _positions(named: Sequence[str | int], sensors: tuple[str, ...]) -> list[int]:
    if isinstance(named, str | Integral):
        raise InputError(f"Each set must be a list of sensors, as in sets=[[{named!r}, …]].")
    known: dict[Any, int] = {name: at for at, name in enumerate(sensors)} | {
        at: at for at in range(len(sensors))
    }
    if unknown := [str(each) for each in named if each not in known]:
        raise InputError(f"There is no sensor {listed(unknown)}. The monitor has {listed(sensors)}.")
    return list(dict.fromkeys(known[each] for each in named))
