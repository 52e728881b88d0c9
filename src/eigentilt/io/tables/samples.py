"""Which columns and rows of a source are data."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from eigentilt.errors import InputError
from eigentilt.io.tables.faults import checked_decimal
from eigentilt.io.tables.marks import Decimal
from eigentilt.io.tables.source import INDEX_NAME, Source
from eigentilt.io.tables.stored import Stored
from eigentilt.io.tables.table import Origin, Table
from eigentilt.matrices.arrays import Array, Matrix
from eigentilt.matrices.passes import ALL, join_over_rows
from eigentilt.matrices.stacked import Stacked
from eigentilt.matrices.views import Columns

_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum|mean|average|median|std|stdev", re.IGNORECASE)
_NAMES_ROWS = ("row names", "text", "row counter")
_COUNTER_NAME = re.compile(r"index|row|no\.?|#|date|time|timestamp|unnamed: \d+", re.IGNORECASE)


def samples_of(
    path: Path, source: Source, stored: Stored, exclude: Sequence[str], decimal: Decimal | None
) -> Table:
    """The numeric columns, with NaN for missing cells."""
    survey, names, reasons = stored.survey, source.layout.names, {}
    for column, name in enumerate(names):
        if name in exclude:
            reasons[column] = "excluded"
        elif column in source.index or INDEX_NAME.fullmatch(name):
            reasons[column] = "row names"
        elif reason := _why_not_data(stored, column, name):
            reasons[column] = reason
    data = [column for column in range(len(names)) if column not in reasons]
    end = int(survey.ends[data].max(initial=0))
    naming = sorted((why == "row counter", at) for at, why in reasons.items() if why in _NAMES_ROWS)
    rows = partial(stored.rows, naming[0][1] if naming else None)
    places, last_names = rows(np.arange(max(end - 4, 0), end))
    end_place = int(places.max(initial=-1)) + 1
    decimal = checked_decimal(source, survey, data, decimal, end_place)
    if not end:
        raise InputError("no numbers are left to analyse.")

    # Lines at the end with a label and no number, such as a source, are no samples.
    every = stored.values
    values = Columns(
        Stacked(every.parts, every.starts.clip(max=end), every.width, every.values_of), np.array(data)
    )
    labels = [] if last_names is None else last_names.to_list()
    summaries = [at for at, label in enumerate(labels) if _SUMMARY_LABEL.fullmatch(label.strip())]
    if summaries or _ends_with_totals(values, survey.sums[data]):
        where = source.where(int(places[min(summaries, default=-1)]))
        raise InputError(f"{where} sums up the {source.noun}s above it and is no sample. Remove it.")
    skipped = {"above the data": source.layout.skipped, "below the data": survey.n_rows - end}
    if source.noun == "row":  # unlike an empty line of text, it may be a sample of nulls or of #DIV/0!
        skipped["for being empty or all errors"] = survey.n_places - survey.n_rows
    notes = (f"{source.noun.title()}s skipped {why}: {count:,}" for why, count in skipped.items() if count)
    return Table(
        values=values,
        columns=[names[at] for at in data],
        # Spreadsheets pad rows with cells that have neither a name nor a value.
        left_out={names[at]: why for at, why in reasons.items() if (why, names[at]) != ("empty", str(at))},
        notes=(*source.notes, *notes),
        rows=rows,
        column_places=np.array(data, np.intp),
        origin=Origin(path, source, decimal, end_place),
        has_holes=bool((survey.n_numbers[data] < end).any()),
    )


def _why_not_data(stored: Stored, column: int, name: str) -> str | None:
    survey = stored.survey
    if not (count := survey.n_numbers[column]):
        if "word" not in survey.counts or not survey.counts["word"][column]:
            return "empty"
        return None if survey.counts["dressed up"][column] else "text"
    if count < survey.ends.max() or not np.isfinite(survey.sums[column]):
        return None
    counts = survey.counts_up[column] and survey.first[column].is_integer()
    if name.lower() == "id" and (counts or _are_distinct_integers(stored.values, column, count)):
        return "row names"
    is_named = count >= 3 and survey.rises[column] and _COUNTER_NAME.fullmatch(name)
    return "row counter" if is_named or (counts and count >= 8) else None


def _are_distinct_integers(table: Matrix, column: int, count: int) -> bool:
    values = join_over_rows(table, lambda block, _: block[:, column].copy())[:count]
    values.sort()
    return bool((values == values.round()).all() and (values[1:] > values[:-1]).all())


@np.errstate(invalid="ignore", over="ignore")
def _ends_with_totals(values: Matrix, sums: Array) -> bool:
    if values.shape[0] < 5 or not np.nan_to_num(last := values[slice(-1, None), ALL][0]).any():
        return False
    given = ~np.isnan(last)
    return bool(np.allclose((sums - last)[given], last[given], rtol=1e-4, atol=0))
