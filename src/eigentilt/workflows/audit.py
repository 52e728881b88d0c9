"""`audit`: from a table to its findings, and the files that go with them."""

from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eigentilt.errors import InputError, listed, needs_extra
from eigentilt.formatting import counted
from eigentilt.io.atomic import require_new, require_report, write_whole
from eigentilt.matrices.labels import Labels
from eigentilt.subspace.audit import Audit, audit_of
from eigentilt.subspace.pipelines import Estimator
from eigentilt.subspace.threats import Threat
from eigentilt.subspace.tilt import checked
from eigentilt.workflows.tables import (
    TableLike,
    analysing,
    checked_limit,
    is_table,
    opened,
    prepared,
    without_response,
)


def audit(
    X: TableLike,
    n_components: int | float | Estimator | None = None,
    *,
    center: bool = True,
    scale: bool = False,
    response: str | ArrayLike | None = None,
    threat: Threat | None = None,
    max_tilt: float | None = None,
    resamples: int | None = None,
    labels: Labels | None = None,
    report: str | PathLike[str] | None = None,
    cleaned: str | PathLike[str] | None = None,
    row_statistics: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Audit:
    """Find what it takes to tilt a PCA, which rows are suspect, and how many components to keep.

    Parameters
    ----------
    X
        The table, with its samples in rows: an array, a data frame, a sparse matrix, a Dask array, a file's
        path, or a `Table` that `read_table` gave.
    n_components
        A number of components; between 0 and 1, the share of the variance that they must explain; or a
        fitted scikit-learn PCA, `RobustPCA` or pipeline. Without it, a number is recommended.
    center, scale
        Whether to remove the columns' means, and to divide by their standard deviations.
    response
        A column's name, or a value for each row, to regress on the components. The advice on k and the harm
        of each attack are then given in that regression's cross-validated error.
    threat, max_tilt
        One more threat to examine, and the angle in radians that it must be proved to stay within for
        `Audit.passed`.
    resamples
        For the bootstrap: by default 200, and fewer on large tables. 0 leaves it out.
    labels
        A `Table`'s names for rows and columns, if X is only its values.
    report
        An HTML file to write.
    cleaned
        A new file to write: X's own, without the suspect rows. For a frame or an array, use `Audit.suspects`
        or `Audit.cleaned`.
    row_statistics
        A new CSV file to write, with each row's T² and Q and their limits.
    scheduler
        A Dask scheduler's address, to spread the passes over Parquet files that its workers can read.
    **reading
        For a path, the options of [`read_table`][eigentilt.io.tables.read_table].

    Examples
    --------
    >>> import eigentilt as et
    >>> from sklearn.datasets import load_wine
    >>> audit = et.audit(load_wine(as_frame=True).data, 3, scale=True)
    >>> audit.exposure.forged_rows.size, audit.suspects
    (3, ())
    """
    if (max_tilt := checked_limit(max_tilt)) is not None and threat is None:
        raise InputError("A limit on the tilt needs a threat to hold against it.")
    is_path = isinstance(X, str | PathLike)
    if (scheduler and not is_path) or (cleaned and not is_path and not is_table(X)):
        raise InputError(f"{'cleaned' if cleaned else 'scheduler'} needs the table as a file's path.")
    _require_outputs(report, cleaned, row_statistics)
    with ExitStack() as cluster:
        if scheduler and isinstance(X, str | PathLike):
            with needs_extra("cluster"):
                from eigentilt.cluster.tables import spread_over
            reading["store"] = cluster.enter_context(spread_over(scheduler, Path(X)))
        table, regressed = without_response(opened(X, reading), response)
        dataset, settings = prepared(table, n_components, center, scale)
        dataset = replace(dataset, labels=labels or dataset.labels)
        with analysing(dataset):
            threat = threat and checked(threat, dataset)
            result = audit_of(dataset, settings, resamples, regressed, threat, max_tilt)
            if cleaned:
                result = replace(result, notes=(*result.notes, _write_cleaned(table, Path(cleaned), result)))
            if row_statistics:
                write_whole(Path(row_statistics), _row_statistics(result))
            if report:
                write_whole(Path(report), result.to_html().encode())
        return result


def _require_outputs(report: Any, cleaned: Any, row_statistics: Any) -> None:
    paths = [Path(path).resolve() for path in (report, cleaned, row_statistics) if path]
    if len(set(paths)) < len(paths):
        raise InputError("Two of the files to write have the same name.")
    if report:
        require_report(Path(report))
    if row_statistics:
        require_new(Path(row_statistics))
    if cleaned:
        from eigentilt.io.tables import require_new_table_file

        require_new_table_file(Path(cleaned))


def _write_cleaned(table: Any, out: Path, result: Audit) -> str:
    from eigentilt.io.tables import write_table

    response = result.regression and result.regression.response
    exclude = [
        column for column in write_table(table, out, without_rows=result.suspects) if column != response
    ]
    advice = (
        f". To read it, pass --exclude for {listed(exclude)}, which now looks like data" if exclude else ""
    )
    return f"Wrote {out}, without {counted(len(result.suspects), 'suspect row')}{advice}"


def _row_statistics(result: Audit) -> bytes:
    import polars as pl

    from eigentilt.io.tables.writing import inert_text

    rows = result.outlier_map()
    positions = np.arange(len(rows.t2))
    frame = pl.DataFrame({"row": rows.labels.rows(positions.tolist())}).select(inert_text(pl.all()))
    frame = frame.with_columns(t2=rows.t2, t2_limit=rows.t2_limit, q=rows.q, q_limit=rows.q_limit)
    is_suspect = np.isin(result.fit.dataset.origins(positions), result.suspects)
    return frame.with_columns(kind=pl.Series(rows.kinds), suspect=is_suspect).write_csv().encode()
