"""eigentilt audit"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Annotated

from eigentilt.cli.imports import importing
from eigentilt.cli.records import record_of
from eigentilt.cli.table_options import K, TableOptions
from eigentilt.cli.terminal import GATE_FAILED, print_groups, print_result
from eigentilt.cli.threat_options import ThreatOptions
from eigentilt.cli.whole_numbers import OptionalWhole
from eigentilt.errors import InputError
from eigentilt.io.atomic import require_report, write_whole
from eigentilt.io.tables import Store, read_table
from eigentilt.report import certificate
from eigentilt.subspace.audit import audit as audit_values
from eigentilt.subspace.solvers import cores_for
from eigentilt.subspace.tilt import tilt_of


def audit(
    table: Path,
    /,
    *,
    n_components: Annotated[OptionalWhole, K] = None,
    max_tilt: float | None = None,
    resamples: OptionalWhole = None,
    report: Path | None = None,
    json: bool = False,
    scheduler: str | None = None,
    options: TableOptions = TableOptions(),
    adversary: ThreatOptions = ThreatOptions(),
) -> int:
    """What it takes to tilt a table's PCA, what it rests on, and which k holds better.

    Parameters
    ----------
    table
        Text, a workbook, Parquet (a file or a folder), NumPy or Matrix Market, with one sample in each row.
    n_components
        The number of components. Without it, one is recommended.
    max_tilt
        In degrees. Exit with status 1 unless the threat is proved to stay within it.
    resamples
        For the bootstrap: by default 200, fewer on large tables. 0 leaves it out.
    report
        An HTML file to write.
    json
        Write one JSON object.
    scheduler
        A Dask scheduler's address, to spread the passes over Parquet files that its workers can read.
    """
    if max_tilt is not None and (adversary.threat is None or not 0 <= max_tilt < 90):
        raise InputError("--max-tilt takes an angle from 0 to below 90 degrees, and needs a --threat.")
    if report:
        require_report(report)
    with _store(scheduler, table) as store, ExitStack() as held:
        contents = read_table(table, store=store, **options.reading)
        threat = adversary.built(contents)
        held.enter_context(cores_for(contents.values))
        try:
            result = audit_values(
                contents.values, n_components, **options.pca, resamples=resamples, labels=contents.labels
            )
            tilt = tilt_of(result.fit, threat) if threat else None
        except InputError as error:
            raise InputError(f"{table}: {error}") from error

        passed, gate = None, None
        if tilt and max_tilt is not None:
            passed = bool(tilt.bound <= math.radians(max_tilt))
            gate = certificate.gate(tilt, max_tilt, passed)
        if report:
            with importing():
                from eigentilt.report.audit import audit_page

            write_whole(report, audit_page(result, contents, tilt, gate).encode())
        if json:
            record = record_of(result) | {
                "left_out": contents.left_out,
                "notes": contents.notes,
            }
            for key in ("constant_columns", "dominant_columns"):
                record[key] = [contents.columns[column] for column in record[key]]
            print_result(record | {"attack": record_of(tilt), "max_tilt_deg": max_tilt, "passed": passed})
        else:
            print_groups(certificate.sections(result, contents, tilt, gate).values())
        return GATE_FAILED if passed is False else 0


def _store(scheduler: str | None, table: Path) -> AbstractContextManager[Callable[[], Store] | None]:
    if scheduler is None:
        return nullcontext()
    from eigentilt.cluster.tables import spread_over

    return spread_over(scheduler, table)
