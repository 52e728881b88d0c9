"""eigentilt audit"""

from pathlib import Path
from typing import Annotated

from eigentilt.cli.table_options import TableOptions
from eigentilt.cli.terminal import GATE_FAILED, print_result
from eigentilt.cli.threat_options import ThreatOptions, limit_in_radians
from eigentilt.cli.whole_numbers import N_COMPONENTS, OptionalWhole
from eigentilt.workflows import audit as workflow


def audit(
    table: Path,
    /,
    *,
    n_components: Annotated[float | None, N_COMPONENTS] = None,
    response: str | None = None,
    max_tilt: float | None = None,
    resamples: OptionalWhole = None,
    report: Path | None = None,
    cleaned: Path | None = None,
    row_statistics: Path | None = None,
    json: bool = False,
    scheduler: str | None = None,
    options: TableOptions = TableOptions(),
    adversary: ThreatOptions = ThreatOptions(),
) -> int:
    """What it takes to tilt a table's PCA, which rows are suspect, and how many components to keep.

    Parameters
    ----------
    table
        Text, a workbook, Parquet (a file or a folder), NumPy or Matrix Market, with one sample in each row.
    n_components
        The number of components, or between 0 and 1 their share of the variance. Without it, one is
        recommended.
    response
        A column to regress on the components. k and the attacks are then judged by that regression's error.
    max_tilt
        In degrees. Exit with status 1 unless the threat is proved to stay within it.
    resamples
        For the bootstrap: by default 200, fewer on large tables. 0 leaves it out.
    report
        An HTML file to write.
    cleaned
        A new file to write: the table without its suspect rows.
    row_statistics
        A new CSV file to write, with each row's T² and Q and their limits.
    json
        Write one JSON object.
    scheduler
        A Dask scheduler's address, to spread the passes over Parquet files that its workers can read.
    """
    result = workflow.audit(
        table,
        n_components,
        **options.pca,
        response=response,
        threat=adversary.built(),
        max_tilt=limit_in_radians(max_tilt),
        resamples=resamples,
        report=report,
        cleaned=cleaned,
        row_statistics=row_statistics,
        scheduler=scheduler,
        **options.reading,
    )
    if json:
        print_result(result.to_dict())
    else:
        print(result.summary())
    return GATE_FAILED if result.passed is False else 0
