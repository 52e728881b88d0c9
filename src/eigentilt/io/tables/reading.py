"""From a path to a complete table: its orientation, and what happens to missing cells."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.decoding import PARQUET
from eigentilt.io.tables.numbers import Decimal
from eigentilt.io.tables.samples import parse_samples
from eigentilt.io.tables.table import Table

Missing = Literal["drop-rows", "drop-columns", "mean"]


def read_table(
    path: Path,
    *,
    exclude: Sequence[str] = (),
    transpose: bool = False,
    missing: Missing | None = None,
    na: Sequence[str] = (),
    header: bool | None = None,
    decimal: Decimal | None = None,
    encoding: str = "utf-8",
) -> Table:
    """Read delimited text or Parquet. The options are those of `eigentilt audit`."""
    try:
        header = True if path.suffix.lower() == PARQUET else header
        table = parse_samples(path, encoding, exclude, list(na), header, decimal)
        if transpose:
            table = table.transposed()
            table = table.without(np.isin(table.columns, exclude), "excluded")
        if unknown := [name for name in exclude if name not in table.left_out]:
            raise InputError(f'there is no column "{unknown[0]}" to exclude. It has {listed(table.columns)}.')
        table = _complete(table, missing)
        if not table.values.size:
            raise InputError("no numbers are left to analyse.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return table


def _complete(table: Table, missing: Missing | None) -> Table:
    holes = np.isnan(table.values)
    if not holes.any():
        return table
    counts = holes.sum(axis=0)
    if missing is None:
        worst, others = int(counts.argmax()), np.count_nonzero(counts) - 1
        elsewhere = f", and {others} other columns have {counts.sum() - counts[worst]:,}" if others else ""
        raise InputError(
            f'column "{table.columns[worst]}" has {counts[worst]:,} empty or missing cells, from sample '
            f"{holes[:, worst].argmax() + 1:,} of {len(holes):,}{elsewhere}. "
            "Pass --missing drop-rows, drop-columns or mean."
        )
    if missing == "drop-columns":
        return table.without(counts > 0, "missing cells")
    if missing == "drop-rows":
        dropped = np.asarray(holes.any(axis=1))
        note = f"{dropped.sum():,} rows with missing cells were dropped"
        return replace(table.without_rows(dropped), notes=(*table.notes, note))
    table = table.without(counts == len(holes), "empty")
    filled = np.where(np.isnan(table.values), np.nanmean(table.values, axis=0), table.values)
    note = f"{counts.sum():,} missing cells got their column's mean"
    return replace(table, values=filled, filled=np.isnan(table.values), notes=(*table.notes, note))
