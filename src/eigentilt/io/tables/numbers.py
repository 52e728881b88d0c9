"""From cells of text to numbers. No reader's guess is trusted: a cell is a number, missing, or a word."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigentilt.matrices.arrays import Array, Positions

Flags = NDArray[np.bool_]
Kinds = NDArray[np.uint16]
"""Bits of `Kind`, for each cell, or for all the cells of each column."""

MISSING_WORDS = ("na", "n/a", "#n/a", "nan", "null", "none")
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY)"
_FORMATTED = (
    rf"^[-+(]?(?:{_CURRENCY}\s*[-+(]?)?[0-9.,][0-9.,'’\s]*(?:[eEdD][-+][0-9]+|[eE][0-9]+)?"
    rf"\s*(?:%|{_CURRENCY})?[-)]?$"
)
_NO_READING = r"(?i)^(?:[<>≤≥][^>]*|n\.?d\.?|bdl|bql|lo[dq]|bad.*|err(?:or)?|off|\?|#[a-z/0]+[!?])$"
_QUANTITY = r"^(?:[<>≤≥~]=?\s*[-+]?[0-9.,]+.*|[-+]?\p{Sc}?[0-9.,]*[0-9]\s*(?:[^0-9.,:][^0-9]{0,6}[23]?|±.*))$"


class Decimal(StrEnum):
    """The mark between a number's whole part and its fraction."""

    POINT = "point"
    COMMA = "comma"


class Kind(IntEnum):
    MISSING = 1  # in so many words: an empty cell has no kind
    WORD = 2
    NO_READING = 4  # a word that stands in for a number: <0.1, n.d., Bad
    QUANTITY = 8  # a word that holds a number: <0.1, 51.7M, 5 kg
    PERCENT = 16
    BARE = 32  # no percentage, and not 0
    SMALL_WHOLE = 64  # below 1,000
    POINT = 128  # where it can only mark decimals
    COMMA = 256
    POINT_GROUPS = 512  # where it can only group thousands
    COMMA_GROUPS = 1024
    POINT_UNSURE = 2048  # where it may do either: 1.234
    COMMA_UNSURE = 4096


UNSURE = Kind.POINT_UNSURE | Kind.COMMA_UNSURE


def has(kinds: Kinds, wanted: int) -> Flags:
    return (kinds & int(wanted)).astype(bool)


def bits(where: Any, kind: int) -> Kinds:
    return np.asarray(np.asarray(where, bool) * np.uint16(kind))


class Numbers(NamedTuple):
    values: Array
    """NaN where a cell is empty, missing or a word."""
    kinds: Kinds


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers. Only cells such as 1,234 can be read in more than one way."""

    missing_codes: Sequence[str] = ()
    decimal: Decimal | None = None
    """A mark that is known to be the decimal one, so that the cells which use it need no closer look."""
    grouping: Kinds = field(default_factory=lambda: np.zeros(1, np.uint16))
    """For each column, or for all at once, the unsure kinds whose mark groups thousands."""

    def read_rows(self, rows: Sequence[Sequence[str]], width: int = 0) -> Numbers:
        """Short rows get empty cells, up to the longest or to `width`."""
        columns = list(zip_longest(*rows, [""] * width, fillvalue=""))
        cells = pl.Series(
            list(chain.from_iterable(islice(each, len(rows)) for each in columns)), dtype=pl.String
        )
        return self.read_columns(cells, np.arange(len(columns)))

    def read_columns(self, cells: pl.Series, columns: Positions) -> Numbers:
        """The cells of these columns in one long series, so that the cost does not grow with their number."""
        shape = len(columns), len(cells) // max(len(columns), 1)
        values, kinds = self._parsed(cells.fill_null(""))
        values, kinds = values.reshape(shape).T, kinds.reshape(shape).T
        if self.grouping.any():
            grouped = (kinds & self.grouping.take(columns, mode="clip")) > 0
            values[grouped] = (values[grouped] * 1000).round()
        kinds[self.clear_codes(values)] = Kind.MISSING
        return Numbers(values, kinds)

    @np.errstate(over="ignore")
    def clear_codes(self, values: Array) -> Flags | bool:
        """Put NaN for the codes that are numbers. A code such as -999.9 is another number in float32."""
        if not self.missing_codes:
            return False
        codes = _floats(pl.Series(self.missing_codes, dtype=pl.String).str.replace("−", "-"))
        values[found := np.isin(values, np.append(codes, codes.astype(np.float32)))] = np.nan
        return found

    def _parsed(self, text: pl.Series) -> Numbers:
        """Each step sees only the cells that the cheaper ones before it left open."""
        is_comma = self.decimal is Decimal.COMMA
        values = _floats(text) if is_comma or not self.decimal else _cast(text)
        kinds, unread = np.zeros(len(text), np.uint16), np.isnan(values)
        if is_comma or not self.decimal:
            unknown = ~unread & (text.str.contains(".", literal=True).to_numpy() if is_comma else True)
            kinds[unknown] = _marks(text.filter(unknown), values[unknown])

        others = text.filter(unread).str.strip_chars().str.replace_all("−", "-", literal=True)
        is_missing = others.str.to_lowercase().is_in([*MISSING_WORDS, *map(str.lower, self.missing_codes)])
        formatted = (others.str.contains(_FORMATTED) & ~is_missing).to_numpy()
        own = Numbers(np.full(len(others), np.nan), bits(is_missing, Kind.MISSING))
        if formatted.any():
            own.values[formatted], own.kinds[formatted] = _unformatted(others.filter(formatted))
        words = others.filter(is_word := np.isnan(own.values) & (~is_missing & (others != "")).to_numpy())
        own.kinds[is_word] = (
            bits(words.str.contains(_NO_READING), Kind.NO_READING)
            | bits(words.str.contains(_QUANTITY), Kind.QUANTITY)
            | np.uint16(Kind.WORD)
        )
        values[unread], kinds[unread] = own
        return Numbers(values, kinds)


def _cast(text: pl.Series) -> Array:
    return text.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _floats(text: pl.Series) -> Array:
    """With either mark as the decimal one."""
    return _cast(text.str.replace(",", ".", literal=True))


def _marks(text: pl.Series, values: Array) -> Kinds:
    """For plain numbers, with one mark at most."""
    point, comma = (text.str.contains(mark, literal=True).to_numpy() for mark in ".,")
    unsure = text.str.contains(r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$").to_numpy()
    kinds = bits(point & ~unsure, Kind.POINT) | bits(point & unsure, Kind.POINT_UNSURE)
    kinds |= bits(comma & ~unsure, Kind.COMMA) | bits(comma & unsure, Kind.COMMA_UNSURE)
    return kinds | bits(~point & ~comma & (np.abs(values) < 1000), Kind.SMALL_WHOLE)


def _unformatted(text: pl.Series) -> Numbers:
    """Percentages, money, an accountant's (5) or 5- for -5, thousands and Fortran's 1.5D+03."""
    body = text.str.replace_all(rf"\s*(?:{_CURRENCY}|%)\s*", "").str.replace(r"^\((.*)\)$|(.*)-$", "-$1$2")
    body, kinds = body.str.replace("[dD]", "e"), bits(text.str.contains("%", literal=True), Kind.PERCENT)
    start = "^[-+]?[1-9][0-9]{0,2}"
    is_dollars = text.str.contains(r"^[-+(]?[$£¥₹]") & body.str.contains(start + ",[0-9]{3}$")
    for mark, groups, kind in (
        (",", body.str.contains(start + r"(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]*)?$"), Kind.COMMA_GROUPS),
        (r"\.", body.str.contains(start + r"(\.[0-9]{3})+(,[0-9]*)?$"), Kind.POINT_GROUPS),
        (r"['’\s]", body.str.contains(start + r"(['’\s][0-9]{3})+([.,][0-9]*)?$"), 0),
    ):
        if (sure := groups & (is_dollars | ~body.str.contains(start + "[.,][0-9]{3}$"))).any():
            body, kinds = body.str.replace_all(mark, "").zip_with(sure, body), kinds | bits(sure, kind)
    return Numbers(values := _floats(body), kinds | _marks(body, values))


def usual_mark(kinds: Kinds) -> Decimal | None:
    """The decimal mark that most columns show beyond doubt."""
    points = has(kinds, Kind.POINT | Kind.COMMA_GROUPS).sum()
    commas = has(kinds, Kind.COMMA | Kind.POINT_GROUPS).sum()
    return None if points == commas else Decimal.POINT if points > commas else Decimal.COMMA


def thousands(kinds: Kinds, given: Decimal | None, comma_separated: bool) -> tuple[Kinds, Kinds]:
    """For each column, the unsure kinds whose mark groups thousands, and those that nothing settles.

    The column's own cells count first, and then the other columns'. 987 beside 1,234 is how thousands look.
    """
    if given:
        other = Kind.POINT_UNSURE if given is Decimal.COMMA else Kind.COMMA_UNSURE
        return np.full_like(kinds, other), np.zeros_like(kinds)
    usual, shows_commas = usual_mark(kinds), has(kinds, Kind.COMMA | Kind.POINT_GROUPS).any()
    is_whole, is_small = ~has(kinds, Kind.POINT | Kind.COMMA), has(kinds, Kind.SMALL_WHOLE)
    english = (usual is Decimal.POINT) | (is_small & comma_separated & (not shows_commas))
    commas_group = has(kinds, Kind.COMMA_GROUPS) | (is_whole & english)
    points_group = has(kinds, Kind.POINT_GROUPS) | (
        is_whole & (usual is Decimal.COMMA and not comma_separated)
    )
    commas_settled = commas_group | has(kinds, Kind.COMMA) | (~is_small & (usual is Decimal.COMMA))
    points_settled = points_group | has(kinds, Kind.POINT) | (usual is Decimal.POINT or not shows_commas)
    return (
        bits(commas_group, Kind.COMMA_UNSURE) | bits(points_group, Kind.POINT_UNSURE),
        bits(~commas_settled, Kind.COMMA_UNSURE) | bits(~points_settled, Kind.POINT_UNSURE),
    )


def settled_notation(
    kinds: Kinds, given: Decimal | None, missing_codes: Sequence[str], comma_separated: bool = False
) -> Notation:
    """For a file whose columns start with these kinds."""
    grouping, unsettled = thousands(kinds, given, comma_separated)
    mark = given or usual_mark(kinds)
    mark = mark or (Decimal.POINT if comma_separated or has(kinds, Kind.POINT_UNSURE).any() else None)
    unsure = Kind.COMMA_UNSURE if mark is Decimal.COMMA else Kind.POINT_UNSURE
    is_trusted = not has(kinds & (grouping | unsettled), unsure).any()
    return Notation(missing_codes, mark if is_trusted else None, grouping)
