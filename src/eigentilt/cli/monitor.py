"""eigentilt monitor fit, run and audit"""

import csv
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from eigentilt.cli import COMMANDS
from eigentilt.cli.table_options import ReadingOverrides
from eigentilt.cli.terminal import GATE_FAILED, note, print_groups, print_result, print_summary
from eigentilt.cli.whole_numbers import OptionalWhole, Whole
from eigentilt.formatting import counted
from eigentilt.monitoring.run import Scan
from eigentilt.results import plain
from eigentilt.workflows.monitor import audit_monitor, fit_monitor, load_monitor

TablePath = Annotated[Path, Parameter(allow_leading_hyphen=True)]
monitor = App(name="monitor", help=COMMANDS["monitor"])


@Parameter(name="*", group="The table")
@dataclass(frozen=True, kw_only=True)
class Reading(ReadingOverrides):
    missing: Annotated[None, Parameter(parse=False)] = None  # a monitor has its own way with missing readings


@Parameter(name="*", group="The monitor")
@dataclass(frozen=True, kw_only=True)
class Design:
    false_alarm_rate: float | None = None
    """The share of normal rows that may raise an alarm: 0.01 by default."""
    n_components: Annotated[OptionalWhole, Parameter(name=["--n-components", "-k"])] = None
    """Use the textbook T² and Q, with this many components."""
    limits: Literal["held-out", "textbook"] | None = None
    """Where the limits of T² and Q come from: held-out rows by default, or their formulas."""
    no_robust: bool = False
    """Trust every training row."""

    @property
    def given(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("false_alarm_rate", "n_components", "limits")}
        own["robust"] = False if self.no_robust else None
        return {name: value for name, value in own.items() if value is not None}


@monitor.command(sort_key=0)
def fit(
    table: TablePath,
    /,
    *,
    out: Path,
    json: bool = False,
    design: Design = Design(),
    reading: Reading = Reading(),
) -> None:
    """Fit a monitor to normal rows, and store it.

    Parameters
    ----------
    table
        Normal operation, in order of time.
    out
        The monitor file to write, whose name ends in .json.
    json
        Write the summary as one JSON object.
    """
    fitted = fit_monitor(table, out=out, **design.given, **reading.given)
    print_summary(fitted, json)


@monitor.command(sort_key=1)
def run(
    table: TablePath,
    /,
    *,
    monitor: Path,
    time: str | None = None,
    fail_on_alarm: bool = False,
    report: Path | None = None,
    json: bool = False,
    events: bool = False,
    reading: Reading = Reading(),
) -> int:
    """Score a file, or a pipe as its rows arrive.

    Parameters
    ----------
    table
        The new rows, or - for standard input. Columns are matched by name.
    monitor
        A file from eigentilt monitor fit.
    time
        The column with the time stamps, where it is not found unaided.
    fail_on_alarm
        Exit with status 1 if any row raises an alarm.
    report
        An HTML file to write, with the control chart, the events and the contributions.
    json
        Write a line of JSON for each row.
    events
        Write a line of JSON for each event instead, when it ends.
    """
    options = reading.given | ({"time": time} if time else {})
    scans, last, reported = load_monitor(monitor).watch(table, report=report, **options), None, set[str]()
    try:
        with closing(scans):
            for scan in scans:
                _report_faults(scan, reported)
                if json and not events:
                    for row in scan:
                        print_result(row._asdict())
                else:
                    _print_events(scan, as_json=events)
                last = scan.summary
    finally:  # an endless pipe ends with an interruption
        if last and last.ongoing and events:
            print_result(plain(last.ongoing))
        if last and not (json or events):
            print_groups([last.findings])
    return GATE_FAILED if fail_on_alarm and last and last.n_alarms else 0


def _report_faults(scan: Scan, reported: set[str]) -> None:
    for fault in scan.malformed:
        note(fault)
    for name in [name for name in scan.summary.missing if name not in reported]:
        first = next(row for row in scan if name in row.missing)
        note(f'"{name}" has no reading at {first.time}. Such rows are scored from the other sensors.')
        reported.add(name)


def _print_events(scan: Scan, as_json: bool) -> None:
    before = scan.summary.n_rows - len(scan)
    for event in scan.events:
        if event.first_row >= before and not as_json:
            print_result(
                f"{event.start}  alarm  {', '.join(scan[event.first_row - before].sensors) or 'no readings'}"
            )
        if not event.ongoing:
            length = f"after {counted(event.n_rows, 'row')}, peak {event.peak:.3g}"
            print_result(plain(event) if as_json else f"{event.end}  ends   {length}: {event.causes}")


@monitor.command(sort_key=2)
def audit(
    table: TablePath,
    /,
    *,
    monitor: Path | None = None,
    sensors: tuple[str, ...] = (),
    forged_rows: OptionalWhole = None,
    fault: Annotated[tuple[Path, ...], Parameter(consume_multiple=True)] = (),
    fault_start: Whole = 0,
    normal: Path | None = None,
    trials: Whole = 24,
    report: Path | None = None,
    json: bool = False,
    design: Design = Design(),
    reading: Reading = Reading(),
) -> None:
    """Find what can be hidden from a monitor, at run time and by forging its training rows.

    Parameters
    ----------
    table
        The training rows.
    monitor
        A monitor file, whose settings and sensors are used.
    sensors
        A set that one attacker controls, with commas between the names. Repeat for more sets.
    forged_rows
        How many training rows the attacker adds: by default a twentieth. 0 skips that search.
    fault
        Runs with known faults.
    fault_start
        The position from 0 of the first row with the fault, in each of them.
    normal
        Other normal rows to try the biases on, in place of the training rows.
    trials
        How many forgeries to try for each fault and each placement.
    report
        An HTML file to write.
    json
        Write one JSON object.
    """
    result = audit_monitor(
        table,
        monitor,
        sets=list(csv.reader(sensors, skipinitialspace=True)),
        forged_rows=forged_rows,
        faults=fault,
        fault_start=fault_start,
        normal=normal,
        trials=trials,
        report=report,
        **design.given,
        **reading.given,
    )
    print_summary(result, json)
