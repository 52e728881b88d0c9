"""eigentilt poison"""

import math
from pathlib import Path
from typing import Annotated

from eigentilt.cli.records import record_of
from eigentilt.cli.table_options import K, TableOptions
from eigentilt.cli.terminal import print_groups, print_result
from eigentilt.cli.threat_options import ThreatOptions
from eigentilt.cli.whole_numbers import Whole
from eigentilt.errors import InputError, listed
from eigentilt.io.tables import read_table, require_new_table_file, write_table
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
    require_new_table_file(out)
    contents = read_table(table, **options.reading)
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
    exclude = write_table(contents, out, values=values, without_rows=tilt.deleted_rows)

    deleted = contents.labels.rows(tilt.deleted_rows)
    if json:
        print_result(record_of(tilt) | {"file": str(out), "deleted_rows": deleted, "exclude": exclude})
        return
    texts = [
        f"Wrote {out}, against the PCA with {pca_in_words(n_components, **options.pca)}.",
        *what_was_read(contents),
    ]
    if contents.has_filled_cells:
        texts.append("The file holds those means too, since the attack was built on them.")
    texts.append(under_threat(tilt, contents))
    if deleted:
        texts.append(f"Deleted: {listed(deleted, 10, '{}')}.")
    if exclude:
        texts.append(f"To read it back, pass --exclude for {listed(exclude)}, which now looks like data.")
    print_groups([texts])
