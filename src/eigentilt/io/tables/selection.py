"""Which rows and columns of a file are data. Every guess of that kind is here, and can be overruled."""

import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.dialect import label_pattern
from eigentilt.io.tables.numbers import Flags, Kind, Kinds, has
from eigentilt.io.tables.store import Source, Statistics, Stored
from eigentilt.io.tables.table import Options
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import ALL

SAMPLED_ROWS, SAMPLED_CELLS, EDGE_ROWS, MOST_FOOTNOTES = 4096, 2**19, 12, 50
LEAST_COUNTED = 8  # in fewer rows, even steps may be chance
EVERY_ROW = "*"

# Names are matched as words in lower case: "SampleID" and "sample_id" are both "sample id".
_ROW_NAMES = r"row ?names?|unnamed \d+"
_THINGS = "sample|subject|patient|case|record|run|batch|lot|row|obs|part|order|serial"
_IDENTIFIER = rf"(.* )?(u?u?id|zip|fips)( ?code)?|id \D+|({_THINGS}) ?(id|no|nr|num|number)|subject|patient"
_COUNTER = rf"{_THINGS}|.*(id|no|nr|code)|index|idx|#|number|scan|step|frame|cycle|seq|sequence|key|item"
_CALENDAR = r"(.* )?(date|datetime|timestamp)( \D*)?|year|yr|quarter|month|week|day|hour"
_TIME = (
    r"(.* )?(time|zeit|elapsed|epoch)( .*)?|(t )?([mt]?s|sec(ond)?s?|min(utes?)?|hours|days)|t( h)?|period"
)
CLOCK = r"^\d{1,4}[-/.:]\d{1,2}[-/.:]\d|^\d{1,2}:\d\d|^\d{4}-\d\d$"
_NO_UNIT = r"(?i)\d\s?([-_/]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|([ap]m|st|nd|rd|th)$)"
SUMMARY = r"(?i)^((grand|sub|overall).?)?(totals?|sum|mean|average|avg|median|st[a-z. ]*dev\w*)[.:]?$"
_STATISTIC = r"(?i)^((min|max)(imum)?|st?d|sem?|var(iance)?|cv|%?rsd|range|count|n|all|\d\d%)[.:]?$"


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


NUMBERED = Reason.ROW_NAMES, Reason.IDENTIFIER, Reason.TIME, Reason.COUNTER


class Selection(NamedTuple):
    reasons: dict[int, Reason]
    """By position, for the columns that are not data."""
    naming: list[int]
    """The columns whose cells name the rows."""
    end: int
    """The row after the last sample. Footnotes follow."""
    gone: Positions
    """Summaries and excluded rows."""
    has_words: Flags
    """For each column, in the rows that are samples."""


def _is_called(name: str, *patterns: str) -> bool:
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return name not in ("NO", "T", "S") and bool(re.fullmatch("|".join(patterns), words))  # chemists' symbols


def may_be_labels(source: Source) -> set[int]:
    """The columns to keep as text, so that 007 stays 007 if it turns out to name a row."""
    first, patterns = enumerate(source.names[:EDGE_ROWS]), (_ROW_NAMES, _IDENTIFIER, _CALENDAR, _TIME)
    return {*source.index, *(at for at, name in first if _is_called(name, *patterns))}


def select(source: Source, stored: Stored, options: Options) -> Selection:
    """Judged on all rows of a small table, and on the ends and an even sample of a large one."""
    statistics, names = stored.statistics, source.names
    n_rows, end = statistics.n_rows, statistics.end if source.dialect else statistics.n_rows
    worded = sorted({*np.flatnonzero(statistics.n_words).tolist(), *source.index})
    excluded = _rows_named(source, stored, worded, options.exclude_rows)
    spread = np.linspace(0, n_rows - 1, min(n_rows, SAMPLED_ROWS, SAMPLED_CELLS // len(names))).round()
    edges = np.r_[:EDGE_ROWS, end - EDGE_ROWS : end + MOST_FOOTNOTES].clip(0, n_rows - 1)
    rows = np.unique(np.concatenate([spread, edges, excluded]).astype(np.intp))
    values, (places, texts) = stored.values[rows, ALL], stored.texts(worded, rows)

    if end < n_rows and texts:  # below the last number, a row that is labelled like those above is a sample
        labels = np.array(list(map(label_pattern, texts[0])))
        is_full = sum((text != "").to_numpy() for text in texts) > max(len(names) // 2, 1)
        is_alike = np.isin(labels, labels[rows < end]) & (texts[0] != "").to_numpy()
        end = max(end, int(rows[is_alike | is_full].max(initial=-1)) + 1)
    is_sample = (rows < end) & ~np.isin(rows, excluded)
    if source.has_header or source.dialect:  # a bare matrix is a program's output, and has only samples
        is_free = ~np.isin(rows, _rows_named(source, stored, worded, options.include_rows))
        is_summary, is_unsure = _summaries(values, texts, is_sample, statistics)
        for where in map(source.numbering.where, places[is_unsure & is_free].tolist()):
            raise InputError(
                f"{where} is labelled as a summary, but is neither the sum nor the mean of the other rows. "
                f'Pass --exclude-row "{where}" or --include-row "{where}".'
            )
        is_sample &= ~(is_summary & is_free)

    gone = rows[~is_sample & (rows < end)]
    reasons = _numeric_labels(names, values[is_sample], rows[is_sample] - gone.searchsorted(rows[is_sample]))
    n_numbers = statistics.n_numbers - np.isfinite(values[~is_sample]).sum(axis=0)
    n_words = statistics.n_words.copy()
    for at, text in zip(worded, texts, strict=True):
        kinds = stored.notation.read_columns(text, np.array([at])).kinds[:, 0]
        n_words[at] -= has(kinds[~is_sample], Kind.WORD).sum()
        if n_words[at] > n_numbers[at] and _is_text(names[at], at, text.filter(is_sample), kinds[is_sample]):
            reasons[at] = Reason.TEXT
    reasons |= dict.fromkeys(np.flatnonzero(n_numbers + n_words == 0).tolist(), Reason.EMPTY)
    reasons |= dict.fromkeys(source.index, Reason.ROW_NAMES)
    if options.transpose:
        reasons |= {at: Reason.SUMMARY for at in (0, len(names) - 1) if re.search(SUMMARY, names[at])}
    reasons = {at: why for at, why in reasons.items() if names[at] not in options.include}
    if source.has_header or not options.transpose:  # or else positions are those of the transposed table
        reasons |= {at: Reason.EXCLUDED for at, name in enumerate(names) if name in options.exclude}
    words = {at: text.filter(is_sample) for at, text in zip(worded, texts, strict=True) if n_words[at]}
    reasons = dict(sorted(reasons.items()))
    return Selection(reasons, _naming(reasons, words), end, gone, n_words > 0)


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
def _summaries(values: Array, texts: list[pl.Series], among: Flags, total: Statistics) -> tuple[Flags, Flags]:
    """The rows that sum up the others, and those of which only their label says so."""
    found, is_unsure, is_named, is_statistic, is_labelled, is_total = np.zeros((6, len(values)), bool)
    for text in texts:
        is_unique = text.is_unique().to_numpy()  # or "average" is a rating
        is_named |= text.str.contains(SUMMARY).to_numpy() & is_unique
        is_statistic |= is_named | (text.str.contains(_STATISTIC).to_numpy() & is_unique)
        is_labelled |= is_statistic | text.str.contains(r"(?i)\b(total|sum|mean|average|avg)\b").to_numpy()
        is_total |= text.str.contains(r"(?i)total\b").to_numpy()
    rows = np.flatnonzero(among)
    for row in rows[is_total[rows]]:  # subtotals
        since = values[rows[(rows < row) & (rows > np.flatnonzero(found).max(initial=-1))]]
        found[row] = len(since) > 1 and _agrees(values[row], np.nansum(since, axis=0), since, True)

    def sums_up(block: Positions, others: Flags) -> bool:
        """A block at the edge does so if its innermost row does, or any that has a label."""
        others[block] = False
        if len(body := values[others]) < 2:
            return False
        sums = total.sums - np.nansum(values[~others], axis=0)
        tried = [sums, sums / (total.n_numbers - np.isfinite(values[~others]).sum(axis=0))]
        if not is_labelled[block[0]]:
            return any(_agrees(values[block[-1]], each, body, False) for each in tried)
        tried += [np.fmin.reduce(body), np.fmax.reduce(body), np.median(body, axis=0)]
        return any(_agrees(row, each, body, True) for row, each in product(values[block], tried))

    for inward, most_unlabelled in ((rows[::-1], 4), (rows, 1)) if len(rows) else ():
        run = inward[: is_labelled[inward].argmin()]
        others = among & ~found & ~np.isin(np.arange(len(values)), rows[: is_labelled[rows].argmin()])
        sizes = range(len(run), 0, -1) or range(1, most_unlabelled + 1)
        if size := next((size for size in sizes if sums_up(inward[:size], others.copy())), 0):
            found[inward[:size]] = True
        else:
            found[run] |= is_statistic[run].all() and 1 < len(run) < len(rows) / 2  # such as SD and CV
            is_unsure[run] = is_named[run] & ~found[run]
    return found, is_unsure


def _agrees(row: Array, expected: Array, others: Array, is_labelled: bool) -> bool:
    """But for rounding. Without a label, in every column and so closely that it can't be chance."""
    given = np.isfinite(row) & np.isfinite(expected)
    row, expected, others = row[given], expected[given], others[:, given]
    unit = 0.1 ** sum(row.round(decimals) != row for decimals in range(9))  # of the last digit
    is_close = np.abs(row - expected) <= 0.51 * unit + 1e-6 * np.abs(row)
    if is_labelled:
        return 2 * int(is_close.sum()) > len(row)
    if len(others) < 4 or not is_close.all() or not (np.abs(others - row) > 5 * unit).any(axis=1).all():
        return False
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    chance = np.prod(np.fmin(4 * unit / (high - low), 1))
    return bool(chance < 1e-5 or (len(row) > 1 and 2 * np.sum(row > high) > len(row)))


@np.errstate(all="ignore")
def _numeric_labels(names: list[str], values: Array, rows: Positions) -> dict[int, Reason]:
    steps, count = np.diff(values, axis=0) / np.diff(rows)[:, None], np.isfinite(values).sum(axis=0)
    least, most = np.fmin.reduce(steps, initial=np.inf), np.fmax.reduce(steps, initial=-np.inf)
    is_whole, is_long = np.sum(values % 1 > 0, axis=0) == 0, count >= LEAST_COUNTED
    rises = (count >= 3) & (most > 0) & ((least > 0) | (is_long & (least == 0)))
    rises_anew = (count >= 20) & (np.sum(steps > 0, axis=0) > 0.7 * count)  # for each subject
    is_ordered = rises | rises_anew | (is_long & (most <= 0) & (least < 0))
    is_even = is_long & (2 * count > len(values)) & np.isclose(least, most, rtol=1e-3, atol=0) & (least != 0)
    counters = np.flatnonzero(is_even & ((is_whole & (least == 1)) | (np.arange(len(names)) == 0)))
    reasons = dict.fromkeys(counters.tolist(), Reason.COUNTER)
    for at in np.flatnonzero((count > 0) & (is_whole | is_ordered)).tolist():
        if (at == 0 or rises[at]) and _is_called(names[at], _ROW_NAMES):
            reasons[at] = Reason.ROW_NAMES
        elif is_whole[at] and _is_called(names[at], _IDENTIFIER, _THINGS if at == 0 else "id"):
            reasons[at] = Reason.IDENTIFIER
        elif _is_called(names[at], _CALENDAR) or (is_ordered[at] and _is_called(names[at], _TIME)):
            reasons[at] = Reason.TIME
        elif rises[at] and _is_called(names[at], _COUNTER if is_whole[at] else "index"):
            reasons[at] = Reason.COUNTER
    return reasons


def _is_text(name: str, position: int, cells: pl.Series, kinds: Kinds) -> bool:
    """Of a column that is mostly words. It may yet be a sensor that failed, or numbers with a unit."""
    if _is_called(name, _ROW_NAMES, _IDENTIFIER, _CALENDAR):
        return True
    words = cells.filter(has(kinds, Kind.WORD))
    quantities = cells.filter(has(kinds, Kind.QUANTITY) & ~cells.str.contains(_NO_UNIT).to_numpy())
    numbers = cells.filter(~has(kinds, Kind.WORD | Kind.MISSING) & (cells != "").to_numpy())
    if 2 * len(quantities) > len(words) and quantities.n_unique() > min(len(cells) // 2, 10):  # no categories
        has_few_units = quantities.str.replace_all(r"[-\d.,\s]", "").n_unique() <= 3
        return not (quantities.str.contains(r"\d[.,]\d").any() or (has_few_units and position > 0))
    return numbers.n_unique() <= words.n_unique()


def _naming(reasons: dict[int, Reason], texts: dict[int, pl.Series]) -> list[int]:
    """The first column of labels. Time stamps, or a date and a time, go before numbers and repeated words."""
    labels = [at for at, why in reasons.items() if why in (Reason.TEXT, *NUMBERED)]
    stamps = [at for at in labels if at in texts and texts[at].head(3).str.contains(CLOCK).all()]
    stamps = stamps[:2] if stamps and not texts[stamps[0]].is_unique().all() else stamps[:1]
    first = sorted(labels, key=lambda at: (reasons[at] is Reason.COUNTER, reasons[at] is Reason.TIME))[:1]
    if first and first[0] in texts and first[0] not in stamps and texts[first[0]].is_unique().all():
        return first
    return stamps or [at for at in labels if reasons[at] is Reason.TIME and at <= 1][:1] or first
