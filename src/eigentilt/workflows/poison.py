"""`poison`: a table's file as the strongest attack leaves it."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from eigentilt.errors import InputError, listed
from eigentilt.formatting import Section
from eigentilt.io.tables import Table, require_new_table_file, write_table
from eigentilt.report.certificate import pca_in_words, what_was_read
from eigentilt.results import Result
from eigentilt.subspace.pipelines import Estimator
from eigentilt.subspace.threats import Threat
from eigentilt.subspace.tilt import Tilt, checked, fit_for, in_words, tilt_of
from eigentilt.workflows.tables import analysing, opened, prepared

MOST_CELLS = 100_000_000


@dataclass(frozen=True, repr=False)
class PoisonedFile(Result):
    """What [`poison`][eigentilt.poison] wrote.

    Attributes
    ----------
    file
        Its path.
    tilt
        The attack, with its bound and what it achieves.
    deleted_rows
        The labels of the rows that it lacks.
    exclude
        Columns to exclude when it is read. With rows gone, a row counter no longer looks like one.
    has_filled_cells
        Whether it holds the means that stood in for missing cells.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> np.savetxt("table.csv", [[3, 0], [-3, 0], [0, 1], [0, -1]], delimiter=",")
    >>> et.poison("table.csv", 1, et.RankOne(1.0), "tampered.csv").file
    'tampered.csv'
    """

    file: str
    tilt: Tilt
    deleted_rows: tuple[str, ...]
    exclude: tuple[str, ...]
    has_filled_cells: bool

    def to_dict(self) -> dict[str, Any]:
        record = super().to_dict()
        return {**record.pop("tilt"), **record}

    def _summary(self) -> list[Section]:
        fit = self.tilt.fit
        pca = pca_in_words(fit.n_components, center=fit.data.center, scale=fit.data.scale)
        texts = [f"Wrote {self.file}, against the PCA with {pca}."]
        texts += what_was_read(fit.dataset.left_out, fit.dataset.notes)
        if self.has_filled_cells:
            texts.append("The file holds those means too, since the attack was built on them.")
        texts.append(in_words(self.tilt))
        if self.deleted_rows:
            texts.append(f"Deleted: {listed(self.deleted_rows, 10, '{}')}.")
        if self.exclude:
            texts.append(
                f"To read it back, pass --exclude for {listed(self.exclude)}, which now looks like data."
            )
        return [texts]


def poison(
    table: str | PathLike[str] | Table,
    n_components: int | float | Estimator,
    threat: Threat,
    out: str | PathLike[str],
    *,
    center: bool = True,
    scale: bool = False,
    **reading: Any,
) -> PoisonedFile:
    """Write a table's file as the strongest attack leaves it, in its own units and layout.

    For an array or a frame, call `worst_tilt(X, …).apply()` instead.

    Parameters
    ----------
    table, n_components, center, scale, **reading
        The file and its PCA, as for [`audit`][eigentilt.audit].
    threat
        What the adversary may do.
    out
        A new file: `.parquet`, `.npy` or `.mtx`, and otherwise text that is laid out as the input is.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> from sklearn.datasets import load_wine
    >>> np.savetxt("wine.csv", load_wine().data, delimiter=",")
    >>> et.poison("wine.csv", 2, et.DeleteRows(2), "fewer.csv").deleted_rows
    ('line 70', 'line 96')
    """
    require_new_table_file(Path(out))
    if not isinstance(table := opened(table, reading), Table):
        raise InputError("poison takes a file. For an array or a frame, call worst_tilt(X, …).apply().")
    if (cells := math.prod(table.values.shape)) > MOST_CELLS:
        raise InputError(
            f"{table.name}: it has {cells:,} cells, and poison, which holds them all in memory, takes "
            f"{MOST_CELLS:,}. audit --threat gives the tilt without the file."
        )
    table = table.in_memory()
    dataset, settings = prepared(table, n_components, center, scale)
    if dataset.kept_rows is not None:
        raise InputError(
            "poison can't write the rows that a RobustPCA sets aside. Pass a number of components."
        )
    with analysing(dataset):
        threat = checked(threat, dataset)
        tilt = tilt_of(fit_for(dataset, settings, threat), threat)
        values = tilt.apply()
    exclude = write_table(table, Path(out), values=values, without_rows=tilt.deleted_rows)
    deleted = table.labels.rows(tilt.deleted_rows)
    return PoisonedFile(str(out), tilt, tuple(deleted), tuple(exclude), table.has_filled_cells)
