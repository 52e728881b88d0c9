"""From cells to numbers. No reader's guess is trusted here: a cell is a number, missing, or a word."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigentilt.io.tables.source import Cells
from eigentilt.io.tables.splitting import MISSING_WORDS
from eigentilt.matrices.arrays import Array, Positions

Flags = NDArray[np.bool_]

_DRESSED_UP = (
    r"^[-+(]?[$€£]\s?[-+]?[\d.,]+\)?$|^[-+]?[\d.,]+\s?[%€$£]$|^\([\d.,]+\)$"
    r"|^[-+]?\d{1,3}([,.'’\s]\d{3})+([.,]\d+)?$"
)


@dataclass(frozen=True)
class Numbers:
    values: Array
    """NaN where a cell is missing or a word. Either mark is read as the decimal one, and judged later."""
    text_columns: Positions
    kinds: dict[str, Flags]
    """For the cells of the text columns:

    word; dressed up, as 12%, $5 or 1,234.50; small whole, below 1,000; comma and point, where that can only
    be a decimal mark; comma? and point?, where it may group thousands; and three decimals after a sure comma.
    """


def to_numbers(cells: Cells, missing_codes: Sequence[str]) -> Numbers:
    numbers = (
        Numbers(cells, np.arange(0), {}) if isinstance(cells, np.ndarray) else _of_frame(cells, missing_codes)
    )
    if missing_codes:
        codes = _parse(pl.Series(missing_codes, dtype=pl.String)).drop_nulls().to_numpy()
        with np.errstate(over="ignore"):  # a code such as -999.9 is another number in a float32 column
            numbers.values[np.isin(numbers.values, np.append(codes, codes.astype(np.float32)))] = np.nan
    return numbers


def _of_frame(cells: pl.DataFrame, missing_codes: Sequence[str]) -> Numbers:
    columns = np.flatnonzero([dtype == pl.String for dtype in cells.dtypes])
    if not len(columns):
        return Numbers(cells.to_numpy(writable=True), columns, {})
    texts = [cells.to_series(at) for at in columns.tolist()]
    # One long series, so that the cost does not grow with the number of columns.
    parsed, kinds = _parsed(pl.concat(texts).fill_null(""), missing_codes)
    shape = len(texts), len(cells)
    if len(texts) == cells.width:
        values = parsed.reshape(shape).T
    else:
        numbers = (pl.Series(text.name, own) for text, own in zip(texts, parsed.reshape(shape), strict=True))
        values = cells.with_columns(numbers).to_numpy(writable=True)
    return Numbers(values, columns, {kind: each.reshape(shape).T for kind, each in kinds.items()})


def _parse(text: pl.Series) -> pl.Series:
    plain = text.str.replace(",", ".", literal=True).str.replace_all("−", "-", literal=True)
    return plain.cast(pl.Float64, strict=False)


def _parsed(text: pl.Series, missing_codes: Sequence[str]) -> tuple[Array, dict[str, Flags]]:
    """Each step sees only the cells that the cheaper ones before it left open."""
    pointed = text.str.replace(",", ".", literal=True)
    parsed = pointed.cast(pl.Float64, strict=False)
    values, unread = parsed.to_numpy(writable=True), parsed.is_null().to_numpy()

    others = text.filter(unread).str.strip_chars()
    values[unread] = parsed = _parse(others)
    words, dressed_up = np.zeros((2, len(text)), bool)
    words[unread] = parsed.is_null() & ~is_missing(others, missing_codes)
    dressed_up[unread] = others.str.contains(_DRESSED_UP)

    def matching(pattern: str, among: Flags) -> Flags:
        among[among] = text.filter(among).str.contains(pattern)
        return among

    is_number, sizes = ~np.isnan(values), np.abs(values)
    comma = (pointed != text).to_numpy() & is_number
    point = matching(r"\.", is_number & ~comma)
    with np.errstate(over="ignore"):
        three = matching(r"[.,][0-9]{3}\s*$", (sizes.round(3) == sizes) | (sizes > 1e12))
    may_group = three & (sizes >= 1) & (sizes < 1000)
    return values, {
        "word": words,
        "dressed up": dressed_up & words,
        "small whole": ~(comma | point) & (sizes < 1000),
        "comma": comma & ~may_group,
        "point": point & ~may_group,
        "comma?": comma & may_group,
        "point?": point & may_group,
        "three decimals": comma & three & ~may_group,
    }


def is_missing(text: pl.Series, codes: Sequence[str] = ()) -> pl.Series:
    return text.str.to_lowercase().is_in([*MISSING_WORDS, *map(str.lower, codes)])
