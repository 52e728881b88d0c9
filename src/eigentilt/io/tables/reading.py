"""From a path to a complete table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.decoding import decoded
from eigentilt.io.tables.delimited import delimited_source
from eigentilt.io.tables.formats import format_of
from eigentilt.io.tables.holes import Missing, completed
from eigentilt.io.tables.marks import Decimal, decimal_mark
from eigentilt.io.tables.matrices import mtx_source, npy_source, npz_source
from eigentilt.io.tables.numbers import to_numbers
from eigentilt.io.tables.parquet import parquet_source
from eigentilt.io.tables.samples import samples_of
from eigentilt.io.tables.shelf import Shelf, Store
from eigentilt.io.tables.source import Source, plain_layout
from eigentilt.io.tables.stored import Stored
from eigentilt.io.tables.table import Origin, Rows, Table
from eigentilt.matrices.passes import ALL, LARGE_CELLS, is_large
from eigentilt.matrices.sparse import Sparse
from eigentilt.matrices.views import sparse_form

WIDE_CELLS = 2**25  # passes over a wide table go by columns, which an array serves best


def read_table(
    path: str | Path,
    *,
    exclude: Sequence[str] = (),
    transpose: bool = False,
    missing: Missing | None = None,
    na: Sequence[str] = (),
    header: bool | None = None,
    decimal: Decimal | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    store: Callable[[], Store] = Shelf,
) -> Table:
    """Read any format of docs/inputs.md. The options are those of `eigentilt audit`."""
    path = Path(path)
    try:
        source = _source(path, header, encoding, sheet)
        if isinstance(source, Sparse):
            table = _sparse_table(path, source, na)
        else:
            by_name = () if transpose and not source.layout.has_header else exclude
            table = _dense_table(path, source, store, by_name, na, decimal)
        table = table.transposed() if transpose else table
        table = table.without(np.isin(table.columns, exclude), "excluded") if exclude else table
        if unknown := [name for name in exclude if name not in table.left_out]:
            raise InputError(f'there is no column "{unknown[0]}" to exclude. It has {listed(table.columns)}.')
        return _gathered(completed(table, missing))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _source(path: Path, header: bool | None, encoding: str, sheet: str | None) -> Source | Sparse:
    match format_of(path):
        case "parquet":
            return parquet_source(path)
        case "workbook":
            from eigentilt.io.tables.workbooks import workbook_source

            return workbook_source(path, sheet, header)
        case "npy":
            return npy_source(path)
        case "npz":
            return npz_source(path, sheet)
        case "mtx":
            return mtx_source(path)
    return delimited_source(partial(decoded, path, encoding), header)


def _dense_table(
    path: Path,
    source: Source,
    store: Callable[[], Store],
    exclude: Sequence[str],
    na: Sequence[str],
    decimal: Decimal | None,
) -> Table:
    if decimal != "comma" or not source.as_text:
        stored = Stored.of(source, store(), na)
        names = enumerate(source.layout.names)
        voters = [at for at, name in names if name not in exclude and at not in source.index]
        if decimal or not source.as_text or decimal_mark(stored.survey, voters) != "comma":
            return samples_of(path, source, stored, exclude, decimal)
        del stored
    # Among decimal commas, a point may group thousands.
    source = source.as_text()
    return samples_of(path, source, Stored.of(source, store(), na), exclude, decimal)


def _sparse_table(path: Path, matrix: Sparse, na: Sequence[str]) -> Table:
    """Every column is data. A cell that is not stored is 0, and never missing."""
    cells, (length, width) = matrix.cells, matrix.shape
    cells.data = to_numbers(cells.data, na).values
    if len(infinite := np.flatnonzero(np.isinf(cells.data))):
        row, column = cells.indptr.searchsorted(infinite[0], side="right"), cells.indices[infinite[0]]
        raise InputError(
            f'row {row}, column "{column}" holds "{cells.data[infinite[0]]}", which is not finite.'
        )
    names = list(map(str, range(width)))
    source = Source(
        plain_layout(names, has_header=False),
        list,
        lambda: ("", pl.DataFrame(matrix[ALL, ALL], names, orient="row")),
    )
    origin, has_holes = Origin(path, source, "point", length), bool(np.isnan(cells.data).any())
    return Table(matrix, names, {}, (), lambda rows: Rows(rows, None), np.arange(width), origin, has_holes)


def _gathered(table: Table) -> Table:
    """A small table is refitted many times, so it is kept as one array."""
    cells = math.prod(table.values.shape)
    if cells > LARGE_CELLS and (sparse := sparse_form(table.values)):
        return replace(table, values=Sparse.of(sparse.cells))
    return table if is_large(table.values) or cells > WIDE_CELLS else table.in_memory()
