"""A table as the PCA gets it: which columns are data, and what happens to missing cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.cells import LINE, read_cells
from eigentilt.io.tables.layout import find_layout
from eigentilt.io.tables.numbers import Decimal, Flags, Numbers, to_numbers
from eigentilt.subspace.arrays import Array

Missing = Literal["drop-rows", "drop-columns", "mean"]
_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum|mean|average|median|sd|std|stdev|min|max", re.IGNORECASE)
_COUNTER_NAME = re.compile(r"index|row|no\.?|#|date|time|timestamp|unnamed: \d+", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    values: Array
    columns: list[str]
    left_out: dict[str, str]
    """The other columns, each with the reason."""
    notes: tuple[str, ...] = ()
    """What else was done to the file's contents."""

    def without(self, unwanted: Flags, reason: str) -> "Table":
        if not unwanted.any():
            return self
        gone = {name: reason for name, drop in zip(self.columns, unwanted, strict=True) if drop}
        kept = [name for name, drop in zip(self.columns, unwanted, strict=True) if not drop]
        return replace(self, values=self.values[:, ~unwanted], columns=kept, left_out=self.left_out | gone)


def read_table(
    path: Path,
    *,
    exclude: Sequence[str] = (),
    transpose: bool = False,
    missing: Missing | None = None,
    na: Sequence[str] = (),
    header: bool | None = None,
    decimal: Decimal | None = None,
    encoding: str = "utf-8",
) -> Table:
    """Read delimited text. The options are those of `eigentilt audit`."""
    try:
        table, row_names = _parse(_text(path, encoding), exclude, list(na), header, decimal)
        if transpose:
            table = replace(table, values=table.values.T, columns=row_names)
            table = table.without(np.isin(row_names, exclude), "excluded")
        if unknown := [name for name in exclude if name not in table.left_out]:
            raise InputError(f'there is no column "{unknown[0]}" to exclude. It has {listed(table.columns)}.')
        table = _complete(table, missing)
        if not table.values.size:
            raise InputError("no numbers are left to analyse.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return table


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{name}"' for name in names[:most]) + more


def _text(path: Path, encoding: str) -> str:
    try:
        # A letter in another encoding can only spoil a label: every digit is read either way.
        text = path.read_text(encoding, errors="replace").removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"can't be read ({error.strerror}).") from error
    except LookupError as error:
        raise InputError(f'"{encoding}" is not a known encoding.') from error
    except UnicodeError as error:
        raise InputError(
            f"it is not {encoding} text ({error}). Try --encoding utf-16-le, or none."
        ) from error
    if "\0" in text:
        raise InputError(
            f"it is not {encoding} text. Save a workbook or an archive as CSV; "
            "for Unicode text from Excel, pass --encoding utf-16."
        )
    return text


def _parse(
    text: str, exclude: Sequence[str], na: list[str], header: bool | None, decimal: Decimal | None
) -> tuple[Table, list[str]]:
    """The numeric columns, with NaN for missing cells, and a name for each row."""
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
    labels = next((column for column, reason in reasons.items() if reason in ("row names", "text")), None)
    named_by = pl.int_range(len(cells), eager=True) if labels is None else cells.to_series(labels)
    row_names = named_by.cast(pl.String).fill_null("").to_list()

    # Lines at the end with a label and no number, such as a source, are no samples.
    end = len(values) - int(np.isnan(values[::-1]).all(axis=1).argmin())
    values, row_names = values[:end], row_names[:end]
    if _SUMMARY_LABEL.fullmatch(row_names[-1].strip()) or _ends_with_totals(values):
        raise InputError(
            f"line {line_numbers[end - 1]} sums up the lines above it and is no sample. Remove it."
        )
    skipped = {"above": layout.skipped, "below": len(cells) - end}
    notes = tuple(f"Lines skipped {side} the data: {count}" for side, count in skipped.items() if count)
    # Spreadsheets pad rows with cells that have neither a name nor a value.
    left_out = {names[at]: why for at, why in reasons.items() if (why, names[at]) != ("empty", str(at))}
    return Table(values, [names[column] for column in data], left_out, notes), row_names


def _why_not_data(numbers: Numbers, column: int, name: str) -> str | None:
    values = numbers.values[:, column]
    if np.isnan(values).all():
        if numbers.dressed_up[:, column].any():
            return None
        return "text" if numbers.words[:, column].any() else "empty"
    if name.lower() == "id" and not numbers.words[:, column].any():
        return "row names"
    if len(values) < 3 or not values[1] > values[0] or not np.isfinite(values).all():
        return None
    steps = np.diff(values)
    counts = len(values) >= 8 and values[0].is_integer() and (steps == 1).all()
    return "row counter" if counts or (_COUNTER_NAME.fullmatch(name) and (steps > 0).all()) else None


def _ends_with_totals(values: Array) -> bool:
    if len(values) < 5 or not np.nan_to_num(values[-1]).any():
        return False
    given = ~np.isnan(values[-1])
    return bool(np.allclose(np.nansum(values[:-1], axis=0)[given], values[-1, given], rtol=1e-4, atol=0))


def _complete(table: Table, missing: Missing | None) -> Table:
    holes = np.isnan(table.values)
    if not holes.any():
        return table
    counts = holes.sum(axis=0)
    if missing is None:
        worst, others = int(counts.argmax()), np.count_nonzero(counts) - 1
        elsewhere = f", and {others} other columns have {counts.sum() - counts[worst]:,}" if others else ""
        raise InputError(
            f'column "{table.columns[worst]}" has {counts[worst]:,} empty or missing cells, from sample '
            f"{holes[:, worst].argmax() + 1:,} of {len(holes):,}{elsewhere}. "
            "Pass --missing drop-rows, drop-columns or mean."
        )
    if missing == "drop-columns":
        return table.without(counts > 0, "missing cells")
    if missing == "drop-rows":
        dropped = holes.any(axis=1)
        note = f"{dropped.sum():,} rows with missing cells were dropped"
        return replace(table, values=table.values[~dropped], notes=(*table.notes, note))
    table = table.without(counts == len(holes), "empty")
    filled = np.where(np.isnan(table.values), np.nanmean(table.values, axis=0), table.values)
    note = f"{counts.sum():,} missing cells got their column's mean"
    return replace(table, values=filled, notes=(*table.notes, note))
