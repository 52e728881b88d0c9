"""eigentilt compare"""

from pathlib import Path
from typing import Annotated

from eigentilt.cli.records import record_of
from eigentilt.cli.table_options import K, TableOptions
from eigentilt.cli.terminal import print_groups, print_result
from eigentilt.cli.whole_numbers import OptionalWhole, Whole
from eigentilt.formatting import counted
from eigentilt.io.tables import read_table
from eigentilt.report.certificate import pca_in_words, what_was_read
from eigentilt.report.comparison import comparison_text
from eigentilt.subspace.compare import compare as compare_values
from eigentilt.subspace.solvers import cores_for


def compare(
    a: Path,
    b: Path,
    /,
    *,
    n_components: Annotated[Whole, K],
    resamples: OptionalWhole = None,
    json: bool = False,
    options: TableOptions = TableOptions(),
) -> None:
    """How far apart two tables' PCAs are, and which rows and columns account for it.

    Parameters
    ----------
    a
        The reference table.
    b
        The table to hold against it. Columns are matched by name.
    n_components
        The number of components.
    resamples
        For the bootstrap: by default 200, fewer on large tables. 0 leaves it out.
    json
        Write one JSON object.
    """
    first, second = read_table(a, **options.reading), read_table(b, **options.reading)
    labels = first.labels, second.labels
    with cores_for(first.values):
        result = compare_values(
            first.values, second.values, n_components, **options.pca, resamples=resamples, labels=labels
        )
    if json:
        read = {
            name: {"left_out": table.left_out, "notes": table.notes}
            for name, table in (("a", first), ("b", second))
        }
        print_result(record_of(result) | read)
        return
    names = (a.name, b.name) if a.name != b.name else (str(a), str(b))
    head = [
        f"PCAs of {names[0]} and {names[1]}: {pca_in_words(n_components, **options.pca)}; "
        f"{first.values.shape[0]:,} and {second.values.shape[0]:,} rows × "
        f"{counted(len(result.columns), 'column')}.",
        *(
            f"{name}: {text}"
            for name, table in zip(names, (first, second), strict=True)
            for text in what_was_read(table)
        ),
    ]
    print_groups([head, *comparison_text(result, *names)])
