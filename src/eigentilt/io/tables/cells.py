"""From lines of text to columns of cells. Polars does the splitting."""

import re
from contextlib import suppress
from functools import partial

import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.source import PieceError
from eigentilt.io.tables.splitting import BLANK_SEPARATED_CELL, BLANKS, is_number, split_rows


def plain_columns(layout: Layout) -> list[bool]:
    """Those that start with nothing but plain numbers, in a file that starts with no decimal comma."""
    if any("," in cell and is_number(cell) for row in layout.sample for cell in row):
        return []
    columns = (
        [row[at] for row in layout.sample if at < len(row) and row[at]] for at in range(len(layout.names))
    )
    return [bool(cells) and all(map(is_number, cells)) for cells in columns]


def read_cells(text: bytes, layout: Layout, plain: list[bool]) -> pl.DataFrame:
    """Columns named by position. Cells are text, but for the `plain` columns if all of those are numbers."""
    separator, width = layout.separator, len(layout.names)
    if separator == BLANKS:
        text, separator = _with_tabs(text, width), "\t"
    if b'"' in text:  # Polars sees a quote only at the very start of a cell
        text = re.sub(f'{re.escape(separator)} +"'.encode(), f'{separator}"'.encode(), text)
    names = list(map(str, range(width)))
    read = partial(pl.read_csv, separator=separator, encoding="utf8-lossy")
    if any(plain) and not text.startswith(b"\n"):
        types = [pl.Float64 if is_plain else pl.String for is_plain in plain]
        with suppress(pl.exceptions.PolarsError):  # four times faster, but a later cell may not be plain
            return read(text, has_header=False, schema=dict(zip(names, types, strict=True)))
    source = f"{separator.join(names)}\n".encode() + text  # a header of our own fixes the width
    schema = dict.fromkeys(names, pl.String)
    with suppress(pl.exceptions.PolarsError):
        return read(source, schema=schema)

    for line, row in split_rows(text.decode(errors="replace").split("\n"), separator).items():
        if any(row[width:]):
            raise PieceError(line, f"has more cells than the {width} columns.")
    try:
        return read(source, schema=schema, truncate_ragged_lines=True)  # only empty cells are cut off
    except pl.exceptions.PolarsError as error:
        raise InputError("a quotation mark is not closed, or stands inside a cell.") from error


def _with_tabs(text: bytes, width: int) -> bytes:
    rows = pl.Series(text.decode(errors="replace").split("\n")).str.extract_all(BLANK_SEPARATED_CELL)
    counts = rows.list.len()
    if len(uneven := ((counts > 0) & (counts != width)).arg_true()):
        raise PieceError(
            uneven[0],
            f"has {counts[uneven[0]]} blank-separated cells where the others have {width}. "
            "Write NA in empty cells.",
        )
    return "\n".join(rows.list.join("\t")).encode()
