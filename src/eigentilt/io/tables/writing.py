"""A table's file again, with other values: its layout, labels and unanalysed cells stay as they were."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.cells import LINE, read_cells
from eigentilt.io.tables.decoding import PARQUET, parquet_frame, text_of
from eigentilt.io.tables.splitting import BLANKS
from eigentilt.io.tables.table import Origin, Table
from eigentilt.subspace.arrays import Array, Positions

LABELS = ("row names", "row counter")


def rewritten(table: Table, values: Array, deleted: Sequence[int], suffix: str) -> bytes:
    """The contents of a file with `values` in place of the table's. Rows beyond those it kept are new."""
    origin = table.origin
    text, cells = _cells(origin)
    names, header_holds = list(origin.layout.names), True
    kept = np.delete(np.arange(len(table.values)), deleted)
    places, gone, added = table.row_places[kept], table.row_places[list(deleted)], len(values) - len(kept)
    changed = np.vstack([values[: len(kept)] != table.values[kept], np.ones((added, values.shape[1]), bool)])
    changed[: len(kept)] |= False if table.filled is None else table.filled[kept]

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
    if suffix.lower() == PARQUET:
        return _as_parquet(cells, names, analysed, origin)
    return _as_text(cells, text, names, header_holds, origin)


def _cells(origin: Origin) -> tuple[str, pl.DataFrame]:
    """Columns are named by position. A text file's cells stay text, so that they are written as they were."""
    if origin.path.suffix.lower() == PARQUET:
        frame = parquet_frame(origin.path)
        return "", frame.rename({name: str(place) for place, name in enumerate(frame.columns)})
    if "\ufffd" in (text := text_of(origin.path, origin.encoding)):
        raise InputError(
            f"{origin.path}: it is not {origin.encoding} text, so labels would be spoilt. Pass --encoding."
        )
    return text, read_cells(text, origin.layout, parse_plain_numbers=False).drop(LINE)


def _with_new_rows(cells: pl.DataFrame, table: Table, added: int) -> pl.DataFrame:
    """Empty, but for names and counters, which a reader needs to go on."""
    origin, new = table.origin, cells.clear(added)
    for column, name in zip(cells.columns, origin.layout.names, strict=True):
        if added and table.left_out.get(name) in LABELS:
            numbers = (
                cells[column]
                .cast(pl.String)
                .str.strip_chars()
                .str.replace(",", ".")
                .cast(pl.Float64, strict=False)
            )
            if numbers[: origin.end].drop_nulls().len() < len(table.values):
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
    edited = []
    for place in np.flatnonzero(changed.any(axis=0)):
        column, new = cells.to_series(int(columns[place])), pl.Series(values[changed[:, place], place])
        if column.dtype == pl.String:
            new = new.cast(pl.String).str.replace(
                ".", "," if origin.decimal == "comma" else ".", literal=True
            )
        edited.append(column.cast(new.dtype).clone().scatter(rows[changed[:, place]], new))
    return cells.with_columns(edited)


def _as_text(cells: pl.DataFrame, text: str, names: list[str], header_holds: bool, origin: Origin) -> bytes:
    layout = origin.layout
    head = "".join(f"{line}\n" for line in text.split("\n", layout.first_line)[:-1])
    if layout.has_header and not (text and header_holds):
        header = [""] * layout.has_row_names + names[layout.has_row_names :]
        head = pl.DataFrame([header], orient="row").write_csv(
            separator=layout.separator, include_header=False
        )
    empty = "NA" if layout.separator == BLANKS else ""
    contents = head + cells.cast({pl.Float32: pl.Float64}).write_csv(
        separator=layout.separator, include_header=False, null_value=empty
    )
    with origin.path.open("rb") as file:
        start = file.read(2**16 if text else 0)
    encoding = "utf-8-sig" if start.startswith(b"\xef\xbb\xbf") else origin.encoding
    return contents.replace("\n", "\r\n" if b"\r" in start else "\n").encode(encoding)


def _as_parquet(cells: pl.DataFrame, names: list[str], analysed: set[int], origin: Origin) -> bytes:
    if len(set(names)) < len(names):
        raise InputError(
            f"{origin.path}: two columns have one name, which Parquet does not allow. Write CSV."
        )
    columns = [_typed(column, int(column.name) in analysed, origin) for column in cells.get_columns()]
    file = io.BytesIO()
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_parquet(file)
    return file.getvalue()


def _typed(column: pl.Series, analysed: bool, origin: Origin) -> pl.Series:
    """Text becomes numbers only where nothing is lost, such as the zeros of 007."""
    if column.dtype != pl.String or (not analysed and origin.path.suffix.lower() == PARQUET):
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
