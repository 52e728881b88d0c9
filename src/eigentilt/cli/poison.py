"""eigentilt poison"""

from pathlib import Path
from typing import Annotated

from eigentilt.cli.table_options import TableOptions
from eigentilt.cli.terminal import print_summary
from eigentilt.cli.threat_options import ThreatOptions
from eigentilt.cli.whole_numbers import N_COMPONENTS
from eigentilt.errors import InputError
from eigentilt.workflows import poison as workflow


def poison(
    table: Path,
    /,
    *,
    n_components: Annotated[float, N_COMPONENTS],
    out: Path,
    json: bool = False,
    options: TableOptions = TableOptions(),
    adversary: ThreatOptions = ThreatOptions(),
) -> None:
    """Write the table as the strongest attack leaves it, in its own units and layout.

    Parameters
    ----------
    table
        Text, a workbook, Parquet (a file or a folder), NumPy or Matrix Market, with one sample in each row.
    n_components
        The number of components, or between 0 and 1 their share of the variance.
    out
        A new file: .parquet, .npy or .mtx, and otherwise text laid out as the input is. .gz compresses it.
    json
        Write one JSON object.
    """
    if not (threat := adversary.built()):
        raise InputError("Name a threat, as in --threat insert-rows --count 10 --radius 7.")
    result = workflow.poison(table, n_components, threat, out, **options.pca, **options.reading)
    print_summary(result, json)
