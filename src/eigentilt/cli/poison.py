"""eigentilt poison"""

import math
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np

from eigentilt.cli.records import record_of
from eigentilt.cli.table_options import K, TableOptions
from eigentilt.cli.terminal import print_groups, print_result
from eigentilt.cli.threat_options import ThreatOptions
from eigentilt.cli.whole_numbers import Whole
from eigentilt.errors import InputError, listed
from eigentilt.io.atomic import require_writable, write_whole
from eigentilt.io.tables import Table
from eigentilt.io.tables.writing import require_writable_format, rewritten
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.passes import ALL
from eigentilt.report.certificate import pca_in_words, what_was_read
from eigentilt.report.exposure import under_threat
from eigentilt.subspace.solvers import cores_for
from eigentilt.subspace.tilt import worst_tilt

MOST_CELLS = 100_000_000


def poison(
    table: Path,
    /,
    *,
    n_components: Annotated[Whole, K],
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
        The number of components.
    out
        A new file: .parquet, .npy or .mtx, and otherwise text laid out as the input is. .gz compresses it.
    json
        Write one JSON object.
    """
    if out.exists() or out.is_symlink():
        raise InputError(f"{out}: it exists, and nothing is overwritten. Name a new file.")
    require_writable_format(out)
    require_writable(out)
    contents = options.read(table)
    if (cells := math.prod(contents.values.shape)) > MOST_CELLS:
        raise InputError(
            f"{table}: it has {cells:,} cells, and poison, which holds them all in memory, takes "
            f"{MOST_CELLS:,}. audit --threat gives the tilt without the file."
        )
    contents = contents.in_memory()
    if not (threat := adversary.built(contents)):
        raise InputError("Name a threat, as in --threat insert-rows --count 10 --radius 7.")
    with cores_for(contents.values):
        tilt = worst_tilt(contents.values, n_components, threat, **options.pca)
        values = tilt.apply(contents.values)
    file = rewritten(contents, values, tilt.deleted_rows, out, options.encoding)
    exclude = _excluded_to_read_back(file, out.name, values, contents, options)
    write_whole(out, file)

    deleted = contents.labels.rows(tilt.deleted_rows)
    if json:
        print_result(record_of(tilt) | {"file": str(out), "deleted_rows": deleted, "exclude": exclude})
        return
    texts = [
        f"Wrote {out}, against the PCA with {pca_in_words(n_components, **options.pca)}.",
        *what_was_read(contents),
    ]
    if contents.unfilled is not None:
        texts.append("The file holds those means too, since the attack was built on them.")
    texts.append(under_threat(tilt, contents))
    if deleted:
        texts.append(f"Deleted: {listed(deleted, 10, '{}')}.")
    if exclude:
        texts.append(f"To read it back, pass --exclude for {listed(exclude)}, which now looks like data.")
    print_groups([texts])


def _excluded_to_read_back(
    file: bytes, name: str, values: Array, table: Table, options: TableOptions
) -> list[str]:
    """Check that the file gives `values`. With rows gone, a row counter no longer looks like one."""
    refusal = "The attacked table would not read back as it is, so nothing was written."
    with tempfile.TemporaryDirectory() as folder:
        (draft := Path(folder, name)).write_bytes(file)
        try:
            read = options.read(draft)
        except InputError as error:
            raise InputError(f"{refusal} {str(error).removeprefix(f'{draft}: ')}") from error
    analysed = set(table.columns)
    extra = [column for column in read.columns if column not in analysed]
    if not np.array_equal(read.without(np.isin(read.columns, extra), "").values[ALL, ALL], values):
        raise InputError(refusal)
    return extra
