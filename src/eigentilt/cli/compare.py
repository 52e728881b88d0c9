"""eigentilt compare"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eigentilt.cli.table_options import ReadingOverrides, TableOptions
from eigentilt.cli.terminal import GATE_FAILED, print_result
from eigentilt.cli.threat_options import limit_in_radians
from eigentilt.cli.whole_numbers import N_COMPONENTS, OptionalWhole
from eigentilt.report.comparison import gate
from eigentilt.workflows import compare as workflow


def compare(
    first: Path,
    second: Path,
    /,
    *,
    n_components: Annotated[float, N_COMPONENTS],
    fail_on_change: bool = False,
    max_tilt: float | None = None,
    resamples: OptionalWhole = None,
    report: Path | None = None,
    json: bool = False,
    options: TableOptions = TableOptions(),
    a: Annotated[ReadingOverrides | None, Parameter(show=False)] = None,
    b: Annotated[ReadingOverrides | None, Parameter(show=False)] = None,
) -> int:
    """How far apart two tables' PCAs are, and which rows and columns account for it.

    A reading option is for both tables. Prefix it for one alone, as in --a.sheet March --b.decimal comma.

    Parameters
    ----------
    first
        The reference table, A.
    second
        The table to hold against it, B. Columns are matched by name.
    n_components
        The number of components, or between 0 and 1 their share of A's variance.
    fail_on_change
        Exit with status 1 if the subspace, a column or a variance changed by more than noise.
    max_tilt
        The same gate, but the subspace may turn by this many degrees.
    resamples
        For the bootstrap: by default 200, fewer on large tables. 0 leaves it out.
    report
        An HTML file to write.
    json
        Write one JSON object.
    """
    result = workflow.compare(
        first,
        second,
        n_components,
        **options.pca,
        max_tilt=limit_in_radians(max_tilt),
        resamples=resamples,
        report=report,
        reading_a=a.given if a else None,
        reading_b=b.given if b else None,
        **options.reading,
    )
    is_gate = fail_on_change or max_tilt is not None
    if json:
        print_result(result.to_dict())
    else:
        print(f"{result}\n\n{gate(result)}" if is_gate else result)
    return GATE_FAILED if is_gate and not result.passed else 0
