"""From lines of text to columns of cells. Polars does the splitting."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.numbers import is_missing
from eigentilt.io.tables.source import PieceError
from eigentilt.io.tables.splitting import (
    BLANK_SEPARATED_CELL,
    BLANKS,
    MISSING_WORDS,
    STRAY_QUOTE,
    holds_rows,
    is_number,
)

CELLS_TO_JUDGE = 2**14
_SURE_COMMA = re.compile(r"[-+]?\d*,(\d{1,2}|\d{4,})([eE][-+]?\d+)?")  # not 1,234
_read = partial(pl.read_csv, encoding="utf8-lossy")


class Plain(NamedTuple):
    """The columns that Polars is asked to read as numbers, since that is fastest."""

    columns: Sequence[bool] = ()
    decimal_comma: bool = False


def plain_columns(layout: Layout) -> Plain:
    """Those that start with numbers and no words. Among decimal commas, one must leave no doubt of that."""
    has_commas = any(is_number(cell) for row in layout.sample for cell in row if "," in cell)
    if has_commas and layout.separator == ",":
        return Plain()
    rows = layout.sample[: max(CELLS_TO_JUDGE // len(layout.names), 4)]
    columns = ([row[at] for row in rows if at < len(row)] for at in range(len(layout.names)))
    is_sure = _SURE_COMMA.fullmatch if has_commas else is_number
    plain = [
        any(map(is_sure, cells)) and all(is_number(cell) or cell.lower() in MISSING_WORDS for cell in cells)
        for cells in columns
    ]
    plain[0] &= not layout.has_row_names  # 007 stays 007
    return Plain(plain, has_commas)


def read_cells(text: bytes, layout: Layout, plain: Plain) -> pl.DataFrame:
    """A row for each line, and columns named by position.

    Cells are text, but for the `plain` columns that are all numbers or missing.
    """
    separator, width = layout.separator, len(layout.names)
    if separator == BLANKS:
        if all(plain.columns) and (cells := _typed(text, BLANKS, plain)) is not None and _is_full(cells):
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
    if (cells := _typed(text, separator, plain)) is not None:
        return cells
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    with suppress(pl.exceptions.PolarsError):  # a header of our own fixes the width
        headed = f"{separator.join(schema)}\n".encode() + text
        return _with_numbers(_read(headed, separator=separator, schema=schema), plain)
    return pl.DataFrame(list(_rows(text, separator, width)), schema, orient="row")


def _typed(text: bytes, separator: str, plain: Plain) -> pl.DataFrame | None:
    """None if a cell is not plain after all."""
    if any(plain.columns) and not text.startswith(b"\n"):
        schema = {str(at): pl.Float64 if own else pl.String for at, own in enumerate(plain.columns)}
        with suppress(pl.exceptions.PolarsError):
            cells = _read(
                text, separator=separator, has_header=False, schema=schema, decimal_comma=plain.decimal_comma
            )
            return None if plain.decimal_comma and _has_points_in_numbers(cells, text) else cells
    return None


def _has_points_in_numbers(cells: pl.DataFrame, text: bytes) -> bool:
    """Polars takes one for a decimal mark even among commas, where it may group thousands."""
    labels = cells.select(pl.col(pl.String))
    return text.count(b".") > sum(column.str.count_matches(".", literal=True).sum() for column in labels)


def _with_numbers(cells: pl.DataFrame, plain: Plain) -> pl.DataFrame:
    """NA becomes NaN. A column with another word stays text, and all do if a comma may mark decimals."""
    if plain.decimal_comma or not (texts := list(compress(cells, plain.columns))) or cells.is_empty():
        return cells
    text = pl.concat(texts)
    numbers = text.cast(pl.Float64, strict=False)
    others = text.gather(unread := (numbers.is_null() & text.is_not_null()).arg_true())
    if others.str.contains(",", literal=True).any():
        return cells
    wordy = set(unread.filter(~is_missing(others) | (others == "")) // len(cells))
    numbers = numbers.rechunk().scatter(unread, np.nan)
    return cells.with_columns(
        numbers.slice(at * len(cells), len(cells)).alias(own.name)
        for at, own in enumerate(texts)
        if at not in wordy
    )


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
