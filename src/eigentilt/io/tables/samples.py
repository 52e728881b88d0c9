"""Which columns and rows of a delimited file are data."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.cells import LINE, read_cells
from eigentilt.io.tables.decoding import text_of
from eigentilt.io.tables.layout import find_layout
from eigentilt.io.tables.numbers import Decimal, Numbers, to_numbers
from eigentilt.io.tables.table import Origin, Table
from eigentilt.subspace.arrays import Array

_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum|mean|average|median|std|stdev", re.IGNORECASE)
_NAMES_ROWS = ("row names", "text", "row counter")
_COUNTER_NAME = re.compile(r"index|row|no\.?|#|date|time|timestamp|unnamed: \d+", re.IGNORECASE)


def parse_samples(
    path: Path,
    encoding: str,
    exclude: Sequence[str],
    na: list[str],
    header: bool | None,
    decimal: Decimal | None,
) -> Table:
    """The numeric columns, with NaN for missing cells."""
    text = text_of(path, encoding)
    layout = find_layout(text, header)
    cells = read_cells(text, layout, parse_plain_numbers=decimal != "comma")
    cells = cells.filter(
        pl.any_horizontal(pl.col(pl.Float64).is_not_null(), pl.col(pl.String).str.strip_chars() != "")
    )
    line_numbers, cells = cells[LINE], cells.drop(LINE)
    numbers, names = to_numbers(cells, na, decimal), layout.names

    reasons = {}
    for column, name in enumerate(names):
        if name in exclude:
            reasons[column] = "excluded"
        elif column == 0 and layout.has_row_names:
            reasons[column] = "row names"
        elif reason := _why_not_data(numbers, column, name):
            reasons[column] = reason
        elif len(rows := np.flatnonzero(numbers.words[:, column] | np.isinf(numbers.values[:, column]))):
            row = int(rows[0])
            may_be_header = row == 0 and not layout.has_header
            raise InputError(
                f'line {line_numbers[row]}, column "{name}" holds "{cells[row, column]}", which is not '
                "a plain, finite number. Correct it, or pass "
                + ("--header if that line names the columns." if may_be_header else "--na or --exclude.")
            )

    data = [column for column in range(len(names)) if column not in reasons]
    values = numbers.values[:, data] if reasons else numbers.values
    naming = sorted((why == "row counter", at) for at, why in reasons.items() if why in _NAMES_ROWS)
    row_names = _as_names(cells.to_series(naming[0][1])) if naming else pl.repeat("", len(cells), eager=True)

    # Lines at the end with a label and no number, such as a source, are no samples.
    end = len(values) - int(np.isnan(values[::-1]).all(axis=1).argmin())
    values, row_names = values[:end], row_names[:end]
    summaries = [
        row for row in range(max(end - 4, 0), end) if _SUMMARY_LABEL.fullmatch(row_names[row].strip())
    ]
    if summaries or _ends_with_totals(values):
        line = line_numbers[min(summaries, default=end - 1)]
        raise InputError(f"line {line} sums up the lines above it and is no sample. Remove it.")
    skipped = {"above": layout.skipped, "below": len(cells) - end}
    notes = tuple(f"Lines skipped {side} the data: {count}" for side, count in skipped.items() if count)
    # Spreadsheets pad rows with cells that have neither a name nor a value.
    left_out = {names[at]: why for at, why in reasons.items() if (why, names[at]) != ("empty", str(at))}
    places = line_numbers[:end].to_numpy().astype(np.intp) - layout.first_line - 1
    origin = Origin(path, encoding, layout, numbers.decimal, int(places.max(initial=-1)) + 1)
    return Table(
        values,
        [names[at] for at in data],
        left_out,
        notes,
        row_names if naming else None,
        places,
        np.array(data, np.intp),
        origin,
    )


def _as_names(column: pl.Series) -> pl.Series:
    names = column.cast(pl.String).fill_null("")
    return names.str.strip_suffix(".0") if column.dtype == pl.Float64 else names


def _why_not_data(numbers: Numbers, column: int, name: str) -> str | None:
    values = numbers.values[:, column]
    if np.isnan(values).all():
        if numbers.dressed_up[:, column].any():
            return None
        return "text" if numbers.words[:, column].any() else "empty"
    if name.lower() == "id" and _are_distinct_integers(values):
        return "row names"
    if len(values) < 3 or not values[1] > values[0] or not np.isfinite(values).all():
        return None
    steps = np.diff(values)
    counts = len(values) >= 8 and values[0].is_integer() and (steps == 1).all()
    return "row counter" if counts or (_COUNTER_NAME.fullmatch(name) and (steps > 0).all()) else None


def _are_distinct_integers(values: Array) -> bool:
    whole = np.isfinite(values) & (values == values.round())
    return bool(whole.all()) and len(np.unique(values)) == len(values)


def _ends_with_totals(values: Array) -> bool:
    if len(values) < 5 or not np.nan_to_num(values[-1]).any():
        return False
    given = ~np.isnan(values[-1])
    return bool(np.allclose(np.nansum(values[:-1], axis=0)[given], values[-1, given], rtol=1e-4, atol=0))
