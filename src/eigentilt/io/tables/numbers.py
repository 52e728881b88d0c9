"""From cells to numbers. No reader's guess is trusted here: a cell is a number, missing, or an error."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigentilt.errors import InputError
from eigentilt.io.tables.splitting import MISSING_WORDS

Decimal = Literal["point", "comma"]
Flags = NDArray[np.bool_]

_WITH_COMMA, _WITH_POINT = (rf"^[-+]?\d*{mark}\d+([eE][-+]?\d+)?$" for mark in (",", r"\."))
_MAYBE_THOUSANDS = r"^[-+−]?[1-9]\d{0,2}MARK\d{3}$"
_DRESSED_UP = (
    r"^[-+(]?[$€£]\s?[-+]?[\d.,]+\)?$|^[-+]?[\d.,]+\s?[%€$£]$|^\([\d.,]+\)$"
    r"|^[-+]?\d{1,3}([,.'’\s]\d{3})+([.,]\d+)?$"
)


@dataclass(frozen=True)
class Numbers:
    values: NDArray[np.float64]
    """NaN where a cell is missing or a word."""
    words: Flags
    dressed_up: Flags
    """Words that a reader would call numbers: 12%, $5, 1,234.50."""
    decimal: Decimal


def to_numbers(cells: pl.DataFrame, missing_codes: list[str], decimal: Decimal | None) -> Numbers:
    values = np.empty(cells.shape, order="F")
    words, dressed_up = np.zeros((2, *cells.shape), dtype=bool)
    is_text = np.array([dtype == pl.String for dtype in cells.dtypes])
    if not is_text.all():
        values[:, ~is_text] = cells.select(pl.col(pl.Float64)).to_numpy()
    if is_text.any():
        # One long series, so that the cost does not grow with the number of columns.
        text = pl.concat(cells.select(pl.col(pl.String)).get_columns()).str.strip_chars().fill_null("")
        decimal = decimal or _decimal_mark(text)
        parsed = _parse(text, decimal)
        missing = text.str.to_lowercase().is_in([*MISSING_WORDS, *(code.lower() for code in missing_codes)])
        is_word = parsed.is_null() & ~missing
        found = (parsed, is_word, is_word & text.str.contains(_DRESSED_UP))
        for target, series in zip((values, words, dressed_up), found, strict=True):
            target[:, is_text] = series.to_numpy().reshape(-1, len(cells)).T
    for code in _parse(pl.Series(missing_codes, dtype=pl.String), "point").drop_nulls():
        values[values == code] = np.nan
    return Numbers(values, words, dressed_up, decimal or "point")


def _parse(text: pl.Series, decimal: Decimal) -> pl.Series:
    """Either mark is read as the decimal one, except where the table's other mark may group thousands."""
    other_mark = r"\." if decimal == "comma" else ","
    numbers = text.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
    return numbers.set(text.str.contains(_MAYBE_THOUSANDS.replace("MARK", other_mark)), None)


def _decimal_mark(text: pl.Series) -> Decimal:
    """Only cells whose mark can't group thousands get a vote."""
    with_comma, with_point = (text.filter(text.str.contains(form)) for form in (_WITH_COMMA, _WITH_POINT))
    commas, points = (
        int((~cells.str.contains(_MAYBE_THOUSANDS.replace("MARK", "[.,]"))).sum())
        for cells in (with_comma, with_point)
    )
    if len(with_comma) and not commas and not points:
        raise InputError(
            f'the comma in "{with_comma[0]}" may mark decimals or thousands. '
            "Pass --decimal comma, or save the table without thousands separators."
        )
    return "comma" if commas > points else "point"
