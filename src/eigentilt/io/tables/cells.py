"""From lines of text to columns of cells. Polars does the splitting."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.source import PieceError
from eigentilt.io.tables.splitting import BLANK_SEPARATED_CELL, BLANKS, STRAY_QUOTE, holds_rows, is_number


def plain_columns(layout: Layout) -> list[bool]:
    """Those that start with nothing but plain numbers, in a file that starts with no decimal comma."""
    if any("," in cell and is_number(cell) for row in layout.sample for cell in row):
        return []
    columns = (
        [row[at] for row in layout.sample if at < len(row) and row[at]] for at in range(len(layout.names))
    )
    return [bool(cells) and all(map(is_number, cells)) for cells in columns]


def read_cells(text: bytes, layout: Layout, plain: list[bool]) -> pl.DataFrame:
    """A row for each line, and columns named by position.

    Cells are text, but for the `plain` columns if all of those are numbers.
    """
    separator, width = layout.separator, len(layout.names)
    if separator == BLANKS:
        text, separator = _with_tabs(text, width), "\t"
    if b'"' not in text:
        return _split(text, separator, width, plain)
    # Polars sees a quote only at the very start of a cell.
    text = re.sub(f'{re.escape(separator)} +"'.encode(), f'{separator}"'.encode(), text)
    cells = _split(text, separator, width, plain)
    return cells if len(cells) > text.count(b"\n", 0, -1) else _line_by_line(cells, separator)


def _split(text: bytes, separator: str, width: int, plain: list[bool]) -> pl.DataFrame:
    names = list(map(str, range(width)))
    read = partial(pl.read_csv, separator=separator, encoding="utf8-lossy")
    if any(plain) and not text.startswith(b"\n"):
        types = [pl.Float64 if is_plain else pl.String for is_plain in plain]
        with suppress(pl.exceptions.PolarsError):  # four times faster, but a later cell may not be plain
            return read(text, has_header=False, schema=dict(zip(names, types, strict=True)))
    schema = dict.fromkeys(names, pl.String)
    with suppress(pl.exceptions.PolarsError):  # a header of our own fixes the width
        return read(f"{separator.join(names)}\n".encode() + text, schema=schema)
    return pl.DataFrame(list(_rows(text, separator, width)), schema, orient="row")


def _rows(text: bytes, separator: str, width: int) -> Iterator[list[str | None]]:
    """Slow, but it takes what Polars refuses: empty cells past the last column, and the mark in 5" pipe."""
    reader, line = csv.reader(io.StringIO(text.decode(errors="replace")), delimiter=separator), 0
    try:
        for row in reader:
            if any(map(str.strip, row[width:])):
                raise PieceError(line, f"has more cells than the {width} columns.")
            yield [cell or None for cell in row[:width]] + [None] * (width - len(row))
            line = reader.line_num
    except csv.Error as error:  # a cell past the module's limit of length
        raise PieceError(line, STRAY_QUOTE) from error


def _line_by_line(cells: pl.DataFrame, separator: str) -> pl.DataFrame:
    """With an empty row for each line break inside a cell, so that later rows keep their lines."""
    breaks, strays = np.zeros(len(cells), np.int64), []
    for column in cells.select(pl.col(pl.String)):
        breaks += (own := column.str.count_matches("\n", literal=True).fill_null(0).to_numpy())
        rows = np.flatnonzero(own)
        strays += [
            row
            for row, cell in zip(rows, column.gather(rows), strict=True)
            if holds_rows(cell, separator, cells.width)
        ]
    lines = np.arange(len(cells)) + breaks.cumsum() - breaks
    if strays:
        raise PieceError(int(lines[min(strays)]), STRAY_QUOTE)
    order = pl.Series(dtype=pl.Int64).extend_constant(None, len(cells) + int(breaks.sum()))
    return cells.select(pl.all().gather(order.scatter(lines, np.arange(len(cells)))))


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
