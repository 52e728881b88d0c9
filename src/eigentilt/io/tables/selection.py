"""Which rows and columns of a file are data. Every guess of that kind is here, and can be overruled."""

import re
from collections.abc import Collection, Sequence
from enum import StrEnum
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.dialect import label_pattern
from eigentilt.io.tables.numbers import Flags, Kind, Notation, has
from eigentilt.io.tables.store import Source, Stored
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import ALL

SAMPLED_ROWS, SAMPLED_CELLS, EDGE_ROWS, MOST_FOOTNOTES = 4096, 2**19, 12, 50
EVERY_ROW = "*"
LEAST_COUNTED = 8  # in fewer rows, even steps may be chance

# Names are matched as words in lower case: "SampleID" and "sample_id" are both "sample id".
_ROW_NAMES = re.compile(r"row ?names?|unnamed \d+")
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|identifier|zip|zipcode|fips|serial|barcode)( (no|nr|number|code|\d))?|id .*"
    r"|(sample|subject|patient|case|record|run|batch|lot|row|obs|part|order) ?(id|no|nr|num|number)"
    r"|subject|patient"
)
_COUNTER = re.compile(
    r".*(id|no|nr|code)|index|idx|row|#|number|obs|record|sample|case|run|batch|lot|scan|step"
)
_CALENDAR = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?|year|yr|quarter|month|week|day|hour")
_TIME = re.compile(
    r"(.* )?(time|elapsed|epoch)( .*)?|(t )?(ms|s|secs?|seconds?|min|minutes?|hours|days)|t|t h|period"
)
_CLOCK = r"^\d{1,4}[-/.:]\d{1,2}[-/.:]\d|^\d{1,2}:\d\d|^\d{4}-\d\d$"
SUMMARY = (
    r"(?i)^((grand|sub|overall)[ -]?)?(totals?|sum|mean|average|avg|median|st(an)?d(ard)?\.? ?dev\w*)\.?:?$"
)
_STATISTIC = (
    r"(?i)^(min|max|minimum|maximum|std|sd|se|sem|var|variance|cv|%?rsd|range|count|n|all|\d\d%)\.?:?$"
)


class Reason(StrEnum):
    """Why a column is not data."""

    EXCLUDED = "excluded"
    EMPTY = "empty"
    TEXT = "text"
    ROW_NAMES = "row names"
    IDENTIFIER = "identifier"
    TIME = "time"
    COUNTER = "row counter"
    SUMMARY = "summary"
    MISSING = "missing cells"


class Selection(NamedTuple):
    reasons: dict[int, Reason]
    """By position, for the columns that are not data."""
    naming: list[int]
    """The columns whose cells name the rows."""
    end: int
    """The row after the last sample. Footnotes follow."""
    summaries: Positions
    excluded: Positions
    has_words: Flags
    """For each column, in the rows that are samples."""


def _words(name: str) -> str:
    """NO is a gas, and T a temperature."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return name if name in ("NO", "T", "S", "H") else " ".join(re.findall(r"[^\W_]+|#", spaced))


def may_be_labels(source: Source) -> set[int]:
    """The columns to keep as text, so that 007 stays 007 if it turns out to name a row."""
    pattern = re.compile("|".join(each.pattern for each in (_ROW_NAMES, _IDENTIFIER, _CALENDAR, _TIME)))
    first = source.names[:EDGE_ROWS] if source.has_header else []
    return {*source.index, *(at for at, name in enumerate(first) if pattern.fullmatch(_words(name)))}


def select(
    source: Source,
    stored: Stored,
    notation: Notation,
    *,
    include: Collection[str],
    exclude: Collection[str],
    include_rows: Sequence[str],
    exclude_rows: Sequence[str],
) -> Selection:
    """Judged on all rows of a small table, and on the ends and an even sample of a large one."""
    statistics, names = stored.statistics, source.names
    n_rows, end = statistics.n_rows, statistics.end if source.dialect else statistics.n_rows
    worded = sorted({*np.flatnonzero(statistics.n_words).tolist(), *source.index})
    kept, excluded = (_rows_named(source, stored, worded, each) for each in (include_rows, exclude_rows))
    spread = np.linspace(0, n_rows - 1, min(n_rows, SAMPLED_ROWS, SAMPLED_CELLS // len(names))).round()
    edges = np.r_[:EDGE_ROWS, end - EDGE_ROWS : end + MOST_FOOTNOTES].clip(0, n_rows - 1)
    rows = np.unique(np.concatenate([spread, edges, excluded]).astype(np.intp))
    values, (places, cells) = stored.values[rows, ALL], stored.texts(worded, rows)
    texts = dict(zip(worded, cells, strict=True))
    kinds = {at: notation.read_columns(texts[at], np.array([at])).kinds[:, 0] for at in worded}

    # Below the last number, a row is a sample with missing cells if it is labelled like those above it.
    if end < n_rows:
        labels = list(map(label_pattern, cells[0])) if cells else [""] * len(rows)
        known, n_filled = (
            set(labels[: rows.searchsorted(end)]),
            sum((text != "").to_numpy() for text in cells),
        )
        is_sample = np.isin(labels, list(known - {""})) | (n_filled > max(len(names) // 2, 1))
        end = max(end, int(rows[is_sample].max(initial=-1)) + 1)
    is_sample = (rows < end) & ~np.isin(rows, excluded)
    sums = statistics.sums - np.nansum(values[~is_sample], axis=0)
    counts = statistics.n_numbers - (~np.isnan(values[~is_sample])).sum(axis=0)
    is_summary, is_unsure = np.zeros((2, len(rows)), bool)
    if source.has_header or source.dialect:  # a bare matrix is a program's output, and has only samples
        own_texts = [text.filter(is_sample) for text in cells]
        is_summary[is_sample], is_unsure[is_sample] = _summaries(values[is_sample], own_texts, sums, counts)
    is_summary &= ~np.isin(rows, kept)
    for place in places[is_unsure & ~np.isin(rows, kept)][:1]:
        where = source.numbering.where(int(place))
        raise InputError(
            f"{where} is labelled as a summary, but is neither the sum nor the mean of the other rows. "
            f'Pass --exclude-row "{where}" or --include-row "{where}".'
        )
    is_sample &= ~is_summary

    n_numbers = statistics.n_numbers - (~np.isnan(values[~is_sample])).sum(axis=0)
    n_words = statistics.n_words.copy()
    n_words[worded] -= np.array([has(kinds[at][~is_sample], Kind.WORD).sum() for at in worded], np.intp)
    reasons = _numeric_labels(names, values[is_sample], rows[is_sample] - is_summary.cumsum()[is_sample])
    reasons |= dict.fromkeys(np.flatnonzero(n_numbers + n_words == 0).tolist(), Reason.EMPTY)
    for at in (at for at in worded if n_words[at] > n_numbers[at]):
        is_named = any(each.fullmatch(_words(names[at])) for each in (_ROW_NAMES, _IDENTIFIER, _CALENDAR))
        if is_named or _is_text(texts[at].filter(is_sample), kinds[at][is_sample], at):
            reasons[at] = Reason.TEXT
    reasons |= dict.fromkeys(source.index, Reason.ROW_NAMES)
    reasons |= {at: Reason.EXCLUDED for at, name in enumerate(names) if name in exclude}
    reasons = {at: reasons[at] for at in sorted(reasons) if names[at] not in include}
    naming = _naming(reasons, {at: texts[at].filter(is_sample) for at in worded if n_words[at]})
    return Selection(reasons, naming, end, rows[is_summary], excluded[excluded < end], n_words > 0)


def _rows_named(source: Source, stored: Stored, worded: list[int], names: Sequence[str]) -> Positions:
    found = [np.arange(0)]
    places, texts = stored.texts(worded, np.arange(stored.statistics.n_rows if names else 0))
    for name in names:
        is_placed = (places == source.numbering.place(name)) | (name == EVERY_ROW)
        is_named = is_placed, *((text == name).to_numpy() for text in texts)
        if not len(rows := np.flatnonzero(np.any(is_named, axis=0))):
            example = source.numbering.where(0)
            raise InputError(f'there is no row "{name}". Give its label, or its place as in "{example}".')
        found.append(rows)
    return np.unique(np.concatenate(found))


@np.errstate(all="ignore")
def _summaries(values: Array, texts: list[pl.Series], sums: Array, counts: Positions) -> tuple[Flags, Flags]:
    """The rows that sum up the others, and those that only their label says so of."""
    found, is_named, is_statistic, is_total = np.zeros((4, n_rows := len(values)), bool)
    for text in texts:
        is_unique = text.is_unique().to_numpy()  # or "average" is a rating
        is_named |= text.str.contains(SUMMARY).to_numpy() & is_unique
        is_statistic |= text.str.contains(_STATISTIC).to_numpy() & is_unique
        is_total |= text.str.contains(r"(?i)total\b").to_numpy()
    for row in np.flatnonzero(is_total):  # of the rows since the last such
        since = values[np.flatnonzero(found).max(initial=-1) + 1 : row]
        found[row] = len(since) > 1 and _agrees(
            values[row], np.nansum(since, axis=0), since, is_labelled=True
        )

    is_labelled, is_unsure = is_named | is_statistic, np.zeros(n_rows, bool)
    runs = [np.arange(n_rows)[::way][: int(np.argmin(is_labelled[::way]))] for way in (1, -1)]
    for run, edge in zip(runs, (np.arange(1), np.arange(n_rows)[:-5:-1]), strict=True):
        blocks = [run[:size] for size in range(len(run), 0, -1)] or [
            edge[: at + 1] for at in range(len(edge))
        ]
        for block in blocks:
            is_apart = found | np.isin(np.arange(n_rows), block if run is runs[1] else np.r_[block, runs[1]])
            body, total = values[~is_apart], sums - np.nansum(values[is_apart], axis=0)
            mean = total / (counts - np.isfinite(values[is_apart]).sum(axis=0))
            tried = [(block[-1], total), (block[-1], mean)]
            if len(run) and len(body):
                tried = list(product(block, (total, mean, np.fmin.reduce(body), np.fmax.reduce(body))))
            if len(body) > 1 and any(_agrees(values[row], each, body, len(run) > 0) for row, each in tried):
                found[block] = True
                break
        else:
            found[run] |= len(run) > 1 and n_rows > 2 * len(run)  # such as Min and Max
            is_unsure[run] = is_named[run] & ~found[run]
    return found, is_unsure


def _agrees(row: Array, expected: Array, others: Array, is_labelled: bool) -> bool:
    """But for rounding. Without a label, in every column and so closely that it can't be chance."""
    given = np.isfinite(row) & np.isfinite(expected)
    row, expected, others = row[given], expected[given], others[:, given]
    unit = 0.1 ** sum(row.round(decimals) != row for decimals in range(9))
    is_close = np.abs(row - expected) <= 0.51 * unit + 1e-6 * np.abs(row)
    if is_labelled:
        return 2 * int(is_close.sum()) > len(row)
    if len(others) < 4 or not row.any() or not is_close.all():
        return False
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    chance = np.prod(np.fmin(4 * unit / (high - low), 1))
    return bool(chance < 1e-5 or (len(row) > 1 and 2 * np.sum(row > high + 2 * unit) > len(row)))


@np.errstate(all="ignore")
def _numeric_labels(names: list[str], values: Array, rows: Positions) -> dict[int, Reason]:
    steps, count = np.diff(values, axis=0) / np.diff(rows)[:, None], np.isfinite(values).sum(axis=0)
    least, most = np.fmin.reduce(steps, initial=np.inf), np.fmax.reduce(steps, initial=-np.inf)
    is_whole, is_long = np.sum(values % 1 > 0, axis=0) == 0, count >= LEAST_COUNTED
    rises = (count >= 3) & (most > 0) & ((least > 0) | (is_long & (least == 0)))
    # Times may also fall, or start again for each subject.
    is_ordered = (
        rises | (is_long & (most <= 0) & (least < 0)) | ((count >= 20) & ((steps > 0).sum(0) > 0.7 * count))
    )
    is_even = is_long & (2 * count > len(values)) & np.isclose(least, most, rtol=1e-3, atol=0) & (least != 0)
    counters = np.flatnonzero(is_even & ((is_whole & (least == 1)) | (np.arange(len(names)) == 0)))
    reasons = dict.fromkeys(counters.tolist(), Reason.COUNTER)
    for at in np.flatnonzero((count > 0) & (is_whole | is_ordered)).tolist():
        if _ROW_NAMES.fullmatch(name := _words(names[at])) and (at == 0 or rises[at]):
            reasons[at] = Reason.ROW_NAMES
        elif _IDENTIFIER.fullmatch(name) and is_whole[at]:
            reasons[at] = Reason.IDENTIFIER
        elif _CALENDAR.fullmatch(name) or (_TIME.fullmatch(name) and is_ordered[at]):
            reasons[at] = Reason.TIME
        elif _COUNTER.fullmatch(name) and rises[at] and (is_whole[at] or name == "index"):
            reasons[at] = Reason.COUNTER
    return reasons


def _is_text(cells: pl.Series, kinds: np.ndarray, position: int) -> bool:
    """Of a column that is mostly words. It may yet be a sensor that failed, or numbers with a unit."""
    words, quantities = cells.filter(has(kinds, Kind.WORD)), cells.filter(has(kinds, Kind.QUANTITY))
    numbers = cells.filter(~has(kinds, Kind.WORD | Kind.MISSING) & (cells != "").to_numpy())
    if 2 * len(quantities) > len(words) and quantities.n_unique() > min(len(cells) // 2, 10):  # no categories
        has_few_units = quantities.str.replace_all(r"[-\d.,\s]", "").n_unique() <= 3
        return not (quantities.str.contains(r"\d[.,]\d").any() or (has_few_units and position > 0))
    return numbers.n_unique() <= words.n_unique()


def _naming(reasons: dict[int, Reason], texts: dict[int, pl.Series]) -> list[int]:
    """The first column of labels. Time stamps, or a date and a time, go before numbers and repeated words."""
    labels = [at for at, why in reasons.items() if why not in (Reason.EXCLUDED, Reason.EMPTY)]
    stamps = [at for at in labels if at in texts and texts[at].head(3).str.contains(_CLOCK).all()]
    stamps = stamps[:2] if stamps and not texts[stamps[0]].is_unique().all() else stamps[:1]
    first = sorted(labels, key=lambda at: (reasons[at] is Reason.COUNTER, reasons[at] is Reason.TIME))[:1]
    if first and first[0] in texts and first[0] not in stamps and texts[first[0]].is_unique().all():
        return first
    return stamps or [at for at in labels if reasons[at] is Reason.TIME and at <= 1][:1] or first
