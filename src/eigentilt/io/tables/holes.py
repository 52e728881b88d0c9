"""What happens to missing cells."""

from dataclasses import replace
from typing import Literal

import numpy as np

from eigentilt.errors import InputError
from eigentilt.io.tables.table import Table
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.passes import Block, join_over_rows, over_rows, sum_over_rows
from eigentilt.matrices.views import Edited

Missing = Literal["drop-rows", "drop-columns", "mean"]


def completed(table: Table, missing: Missing | None) -> Table:
    if not table.has_holes:
        return table
    holes, sums = sum_over_rows(table.values, _holes_and_sums)
    if not (counts := holes.astype(np.intp)).any():
        return table
    n_samples = table.values.shape[0]
    if missing is None:
        raise _refusal(table, counts)
    if missing == "drop-columns":
        return table.without(counts > 0, "missing cells")
    if missing == "drop-rows":
        gone = join_over_rows(
            table.values, lambda block, start: start + np.flatnonzero(np.isnan(block).any(axis=1))
        )
        note = f"{len(gone):,} rows with missing cells were dropped"
        return replace(table.without_rows(gone), notes=(*table.notes, note))
    given = counts < n_samples
    table, means = table.without(~given, "empty"), sums[given] / (n_samples - counts[given])
    filled = Edited(table.values, lambda block: np.where(np.isnan(block), means, block))
    note = f"{counts[given].sum():,} missing cells got their column's mean"
    return replace(table, values=filled, unfilled=table.values, notes=(*table.notes, note))


@np.errstate(over="ignore", invalid="ignore")
def _holes_and_sums(block: Block, _: int) -> Array:
    holes = np.isnan(block)
    return np.stack([np.count_nonzero(holes, axis=0), block.sum(axis=0, where=~holes)])


def _refusal(table: Table, counts: np.ndarray) -> InputError:
    worst, others = int(counts.argmax()), np.count_nonzero(counts) - 1

    def first_hole(block: Block, start: int) -> int | None:
        return start + int(holes.argmax()) if (holes := np.isnan(block[:, worst])).any() else None

    first = table.labels.row(over_rows(table.values, first_hole, min))
    elsewhere = f", and {others} other columns have {counts.sum() - counts[worst]:,}" if others else ""
    return InputError(
        f'column "{table.columns[worst]}" has {counts[worst]:,} empty or missing cells of '
        f"{table.values.shape[0]:,}, the first in {first}{elsewhere}. "
        "Pass --missing drop-rows, drop-columns or mean."
    )
