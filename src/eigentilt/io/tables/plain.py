"""Columns that Polars can parse as numbers itself, which spares the slow way through text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from eigentilt.io.tables.layout import Layout
from eigentilt.io.tables.numbers import is_missing
from eigentilt.io.tables.splitting import (
    MISSING_WORDS,
    is_number,
)

CELLS_TO_JUDGE = 2**14
_SURE_COMMA = re.compile(r"[-+]?\d*,(\d{1,2}|\d{4,})([eE][-+]?\d+)?")  # not 1,234
read_csv = partial(pl.read_csv, encoding="utf8-lossy")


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


def read_typed(text: bytes, separator: str, plain: Plain) -> pl.DataFrame | None:
    """None if a cell is not plain after all."""
    if any(plain.columns) and not text.startswith(b"\n"):
        schema = {str(at): pl.Float64 if own else pl.String for at, own in enumerate(plain.columns)}
        with suppress(pl.exceptions.PolarsError):
            cells = read_csv(
                text, separator=separator, has_header=False, schema=schema, decimal_comma=plain.decimal_comma
            )
            return None if plain.decimal_comma and _has_points_in_numbers(cells, text) else cells
    return None


def _has_points_in_numbers(cells: pl.DataFrame, text: bytes) -> bool:
    """Polars takes one for a decimal mark even among commas, where it may group thousands."""
    labels = cells.select(pl.col(pl.String))
    return text.count(b".") > sum(column.str.count_matches(".", literal=True).sum() for column in labels)


def with_numbers(cells: pl.DataFrame, plain: Plain) -> pl.DataFrame:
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
