"""From lines of text to columns of cells. Polars does the splitting."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.plain import Plain, read_csv, read_typed, with_numbers
from eigentilt.io.tables.source import PieceError
from eigentilt.io.tables.splitting import (
    BLANK_SEPARATED_CELL,
    BLANKS,
    STRAY_QUOTE,
    holds_rows,
)


def read_cells(text: bytes, layout: Layout, plain: Plain) -> pl.DataFrame:
    """A row for each line, and columns named by position.

    Cells are text, but for the `plain` columns that are all numbers or missing.
    """
    separator, width = layout.separator, len(layout.names)
    if separator == BLANKS:
        if all(plain.columns) and (cells := read_typed(text, BLANKS, plain)) is not None and _is_full(cells):
            return cells  # single blanks, as NumPy writes them
        text, separator = _with_tabs(text, width), "\t"
    if b'"' not in text:
        return _split(text, separator, width, plain)
    if re.search(b' "', text):  # Polars sees a quote only at the very start of a cell
        text = re.sub(f'{re.escape(separator)} +"'.encode(), f'{separator}"'.encode(), text)
    cells = _split(text, separator, width, plain)
    return cells if len(cells) > text.count(b"\n", 0, -1) else _line_by_line(cells, separator)


def _is_full(cells: pl.DataFrame) -> bool:
    return not any(column.has_nulls() for column in cells)


def _split(text: bytes, separator: str, width: int, plain: Plain) -> pl.DataFrame:
    if (cells := read_typed(text, separator, plain)) is not None:
        return cells
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    with suppress(pl.exceptions.PolarsError):  # a header of our own fixes the width
        headed = f"{separator.join(schema)}\n".encode() + text
        return with_numbers(read_csv(headed, separator=separator, schema=schema), plain)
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
