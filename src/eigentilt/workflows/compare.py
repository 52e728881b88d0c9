"""`compare`: two tables' PCAs side by side."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from eigentilt.io.atomic import require_report, write_whole
from eigentilt.matrices.labels import Labels
from eigentilt.subspace.compare import Comparison, comparison_of
from eigentilt.subspace.pipelines import Settings
from eigentilt.subspace.solvers import cores_for
from eigentilt.workflows.tables import TableLike, checked_limit, dataset_of, opened


def compare(
    A: TableLike,
    B: TableLike,
    n_components: int | float,
    *,
    center: bool = True,
    scale: bool = False,
    max_tilt: float | None = None,
    resamples: int | None = None,
    labels: tuple[Labels, Labels] | None = None,
    report: str | PathLike[str] | None = None,
    reading_a: Mapping[str, Any] | None = None,
    reading_b: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Comparison:
    """Find how two tables' PCAs differ, and which rows and columns account for it.

    Parameters
    ----------
    A, B
        The reference table and the one to hold against it, of any kind that [`audit`][eigentilt.audit]
        takes. Columns are matched by name, or in order if a table has no names.
    n_components
        A number of components, or between 0 and 1 the share of A's variance that they must explain.
    center, scale
        Whether to remove the columns' means, and to divide by their standard deviations. Each table's own
        are used.
    max_tilt
        The angle in radians that `Comparison.passed` allows. The default is what sampling noise explains.
    resamples
        For the bootstrap: by default 200, and fewer on large tables. 0 leaves it out.
    labels
        Two `Table`s' names for rows and columns, if A and B are only their values.
    report
        An HTML file to write.
    reading_a, reading_b, **reading
        For paths, the options of [`read_table`][eigentilt.io.tables.read_table]: for one table, or for both.

    Examples
    --------
    >>> import eigentilt as et
    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).data
    >>> result = et.compare(wine, wine.assign(ash=100 * wine["ash"]), 3, scale=True)
    >>> result.passed, result.scales[0].label
    (False, 'ash')
    """
    max_tilt = checked_limit(max_tilt)
    if report:
        require_report(Path(report))
    a = dataset_of(opened(A, {**reading, **(reading_a or {})}), "A")
    b = dataset_of(opened(B, {**reading, **(reading_b or {})}), "B")
    if labels:
        a, b = replace(a, labels=labels[0]), replace(b, labels=labels[1])
    if a.name and a.name == b.name:
        a, b = replace(a, name=f"the first {a.name}"), replace(b, name=f"the second {b.name}")
    with cores_for(a.values):
        result = comparison_of(a, b, Settings(n_components, center, scale), resamples, max_tilt)
    if report:
        write_whole(Path(report), result.to_html().encode())
    return result
