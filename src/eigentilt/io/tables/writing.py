"""A table's file again, with other values: its layout, labels and unanalysed cells stay as they were."""

import codecs
import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.formats import CODECS, ZIP, format_named, opened
from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.splitting import BLANKS, FORMULA, is_number, split_rows
from eigentilt.io.tables.table import Origin, Table
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import ALL

LABELS = ("row names", "row counter")


def require_writable_format(out: Path) -> None:
    if format_named(out) in ("workbook", "npz") or out.suffix.lower() in (ZIP, ".gzip", ".json", ".feather"):
        raise InputError(f"{out}: only delimited text, Parquet, .npy and .mtx can be written.")


def rewritten(table: Table, values: Array, deleted: Sequence[int], out: Path, encoding: str) -> bytes:
    """The contents of `out`, with `values` in place of the table's. Rows beyond those it kept are new."""
    try:
        if (kind := format_named(out)) in ("npy", "mtx"):
            contents = _as_matrix(table, values, kind)
        else:
            contents = _as_cells(table, values, deleted, kind, encoding)
    except InputError as error:
        raise InputError(f"{table.origin.path}: {error}") from error
    return codec.compress(contents) if (codec := CODECS.get(out.suffix.lower())) else contents


def _as_matrix(table: Table, values: Array, kind: str) -> bytes:
    if table.left_out or table.labels.is_named:
        raise InputError(f"a .{kind} file would lose its names or its other columns. Write CSV or Parquet.")
    file, values = io.BytesIO(), values.T if table.origin.transposed else values
    if kind == "npy":
        np.save(file, values)
    else:
        from scipy.io import mmwrite

        mmwrite(file, values, symmetry="general")
    return file.getvalue()


def _as_cells(table: Table, values: Array, deleted: Sequence[int], kind: str, encoding: str) -> bytes:
    origin, before, row_places = table.origin, table.values[ALL, ALL], table.all_rows.places
    above, cells = origin.source.whole()
    names, header_holds = list(origin.source.layout.names), True
    kept = np.delete(np.arange(len(before)), deleted)
    places, gone, added = row_places[kept], row_places[list(deleted)], len(values) - len(kept)
    changed = np.vstack([values[: len(kept)] != before[kept], np.ones((added, values.shape[1]), bool)])
    changed[: len(kept)] |= False if table.unfilled is None else np.isnan(table.unfilled[kept, ALL])

    if origin.transposed:
        places = np.append(places, cells.width + np.arange(added))
        cells = cells.with_columns(pl.lit(None, pl.String).alias(str(place)) for place in places[len(kept) :])
        names += [f"forged-{number + 1}" for number in range(added)]
        cells = _with_values(cells, table.column_places, places, values.T, changed.T, origin)
        cells, header_holds = cells.drop(map(str, gone)), not (added or len(gone))
        analysed = set(places.tolist())
    else:
        cells = _with_new_rows(cells, table, added)
        places = np.append(places, origin.end + np.arange(added))
        cells = _with_values(cells, places, table.column_places, values, changed, origin)
        cells, analysed = cells.filter(~pl.int_range(pl.len()).is_in(gone)), set(table.column_places.tolist())
    cells = cells.filter(~pl.all_horizontal(pl.all().is_null()))
    names = [names[int(column)] for column in cells.columns]
    if kind == "parquet":
        return _as_parquet(cells, names, analysed, origin)
    layout = origin.source.layout
    needs_header = layout.has_header and not (above and header_holds)
    return _as_text(cells, _head(above, names if needs_header else None, layout), origin, encoding)


def _with_new_rows(cells: pl.DataFrame, table: Table, added: int) -> pl.DataFrame:
    """Empty, but for names and counters, which a reader needs to go on."""
    origin, new = table.origin, cells.clear(added)
    for column, name in zip(cells.columns, origin.source.layout.names, strict=True):
        if added and table.left_out.get(name) in LABELS:
            numbers = (
                cells[column]
                .cast(pl.String)
                .str.strip_chars()
                .str.replace(",", ".")
                .cast(pl.Float64, strict=False)
            )
            if numbers[: origin.end].drop_nulls().len() < table.values.shape[0]:
                labels = pl.Series([f"forged-{number + 1}" for number in range(added)])
            else:
                labels = pl.Series(int(np.nanmax(numbers.to_numpy())) + 1 + np.arange(added))
            new = new.with_columns(labels.alias(column))
    return pl.concat([cells[: origin.end], new, cells[origin.end :]], how="vertical_relaxed")


def _with_values(
    cells: pl.DataFrame,
    rows: Positions,
    columns: Positions,
    values: Array,
    changed: np.ndarray,
    origin: Origin,
) -> pl.DataFrame:
    edited, values, changed = [], np.ascontiguousarray(values.T), np.ascontiguousarray(changed.T)
    for place in np.flatnonzero(changed.any(axis=1)):
        column, own_rows = cells.to_series(int(columns[place])), rows[changed[place]]
        new, stays = pl.Series(values[place, changed[place]]), column.is_not_null().to_numpy(writable=True)
        stays[own_rows] = False
        if origin.decimal == "comma" and column.dtype == pl.String:
            new = new.cast(pl.String).str.replace(".", ",", literal=True)
        elif not stays.any():  # numbers are written far faster than text
            column = pl.Series(column.name, dtype=new.dtype).extend_constant(None, len(column))
        elif column.dtype == pl.String:
            new = new.cast(pl.String)
        edited.append(column.cast(new.dtype).clone().scatter(own_rows, new))
    return cells.with_columns(edited)


def _as_text(cells: pl.DataFrame, head: str, origin: Origin, encoding: str) -> bytes:
    separator, file = origin.source.layout.separator, io.BytesIO()
    empty = "NA" if separator == BLANKS else ""
    cells = cells.cast({pl.Float32: pl.Float64, pl.Categorical: pl.String}).with_columns(
        _inert(pl.col(pl.String))
    )
    file.write(head.encode())
    try:
        cells.write_csv(file, separator=separator, include_header=False, null_value=empty)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"its columns don't fit in text ({error}). Write Parquet.") from error
    contents = file.getvalue()
    if origin.source.noun == "line":
        with opened(origin.path) as original:
            start = original.read(2**16)
        encoding = "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else encoding
        contents = contents.replace(b"\n", b"\r\n") if b"\r" in start else contents
    return contents if encoding == "utf-8" else contents.decode().encode(encoding)


def _head(above: str, names: list[str] | None, layout: Layout) -> str:
    """The lines above the data as they were, or else only a header with these names."""
    if names is None:
        rows = list(split_rows(above.split("\n")[:-1], layout.separator).values())
        if not any(re.match(FORMULA, cell) and not is_number(cell) for row in rows for cell in row):
            return above
    else:
        rows = [[""] * layout.has_row_names + names[layout.has_row_names :]]
    file = io.StringIO()
    lines = (pl.Series(row, dtype=pl.String).to_frame().select(_inert(pl.all())).to_series() for row in rows)
    csv.writer(file, delimiter=layout.separator, lineterminator="\n").writerows(lines)
    return file.getvalue()


def _inert(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before what a spreadsheet would run. Numbers and bare dashes are safe."""
    is_safe = text.str.contains(r"^\s*[-+]?([\d.,]+([eE][-+]?\d+)?)?\s*$")
    return pl.when(is_safe).then(text).otherwise(text.str.replace(f"^({FORMULA})", "'$1"))


def _as_parquet(cells: pl.DataFrame, names: list[str], analysed: set[int], origin: Origin) -> bytes:
    if len(set(names)) < len(names):
        raise InputError("two columns have one name, which Parquet does not allow. Write CSV.")
    columns = [_typed(column, int(column.name) in analysed, origin) for column in cells.get_columns()]
    file = io.BytesIO()
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_parquet(file)
    return file.getvalue()


def _typed(column: pl.Series, analysed: bool, origin: Origin) -> pl.Series:
    """Text becomes numbers only where nothing is lost, such as the zeros of 007."""
    if column.dtype != pl.String or (not analysed and not origin.source.layout.sample):
        return column
    text = column.str.strip_chars().str.replace("−", "-")
    text = text.str.replace(",", ".") if origin.decimal == "comma" else text
    if analysed:
        return text.cast(pl.Float64, strict=False)
    if not text.str.contains(r"^\+|^-?0\d|^-?\d{16}").any():
        for dtype in (pl.Int64, pl.Float64):
            if (numbers := text.cast(dtype, strict=False)).null_count() == column.null_count():
                return numbers
    return column
