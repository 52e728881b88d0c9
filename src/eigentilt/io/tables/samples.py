"""Which columns and rows of a source are data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.marks import Decimal, decimal_mark, doubtful_commas
from eigentilt.io.tables.shelf import PLACE, Part, Store
from eigentilt.io.tables.source import INDEX_NAME, PieceError, Source
from eigentilt.io.tables.splitting import FORMULA
from eigentilt.io.tables.survey import Survey, surveyed
from eigentilt.io.tables.table import Origin, Rows, Table
from eigentilt.subspace.matrices.arrays import Array, Matrix, Positions
from eigentilt.subspace.matrices.passes import ALL, join_over_rows
from eigentilt.subspace.matrices.stacked import Stacked, picked
from eigentilt.subspace.matrices.views import Columns

_SUMMARY_LABEL = re.compile(r"(grand )?totals?:?|sum|mean|average|median|std|stdev", re.IGNORECASE)
_NAMES_ROWS = ("row names", "text", "row counter")
_COUNTER_NAME = re.compile(r"index|row|no\.?|#|date|time|timestamp|unnamed: \d+", re.IGNORECASE)


@dataclass(frozen=True)
class Stored:
    """All of a source's columns as numbers."""

    values: Stacked
    survey: Survey
    first_places: Positions
    """Of each part."""

    @classmethod
    def of(cls, source: Source, store: Store, na: Sequence[str]) -> "Stored":
        survey, starts, places = None, [0], [0]
        tasks = (partial(surveyed, piece, na, source.index) for piece in source.pieces())
        try:
            for own in store.take(tasks):
                survey = survey.then(own) if survey else own
                starts.append(survey.n_rows)
                places.append(survey.n_places)
        except PieceError as error:
            raise InputError(f"{source.where(places[-1] + error.place)} {error.fault}") from error
        if not survey or not survey.n_rows:
            raise InputError("it has no rows.")
        values = Stacked(store, np.array(starts), len(source.layout.names), attrgetter("values"))
        return cls(values, survey, np.array(places))

    def rows(self, naming: int | None, positions: Positions) -> Rows:
        """With the names in the column `naming`."""
        starts = self.values.starts
        found, order = picked(self.values.parts, starts, positions, partial(_places_and_names, naming))
        rows = pl.concat(found)[order] if found else pl.DataFrame(schema={PLACE: pl.Int32, "name": pl.String})
        places = rows[PLACE].to_numpy() + self.first_places[starts.searchsorted(positions, side="right") - 1]
        return Rows(places, None if naming is None else rows["name"])


def _places_and_names(naming: int | None, rows: Positions, part: Part) -> pl.DataFrame:
    labels = pl.read_ipc(bytes(part.labels))[rows]
    if naming is None:
        return labels.select(PLACE)
    if str(naming) in labels.columns:
        names = labels[str(naming)].str.replace(f"^'({FORMULA})", "$1")
    else:
        names = pl.Series(part.values[rows, naming], nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    return labels.select(PLACE, name=names.fill_null(""))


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
    decimal = _checked_decimal(source, survey, data, decimal)
    if not (end := int(survey.ends[data].max(initial=0))):
        raise InputError("no numbers are left to analyse.")

    # Lines at the end with a label and no number, such as a source, are no samples.
    every = stored.values
    values = Columns(
        Stacked(every.parts, every.starts.clip(max=end), every.width, every.values_of), np.array(data)
    )
    naming = sorted((why == "row counter", at) for at, why in reasons.items() if why in _NAMES_ROWS)
    rows = partial(stored.rows, naming[0][1] if naming else None)
    places, last_names = rows(np.arange(max(end - 4, 0), end))
    labels = [] if last_names is None else last_names.to_list()
    summaries = [at for at, label in enumerate(labels) if _SUMMARY_LABEL.fullmatch(label.strip())]
    if summaries or _ends_with_totals(values, survey.sums[data]):
        where = source.where(int(places[min(summaries, default=-1)]))
        raise InputError(f"{where} sums up the {source.noun}s above it and is no sample. Remove it.")
    skipped = {"above": source.layout.skipped, "below": survey.n_rows - end}
    notes = (
        f"{source.noun.title()}s skipped {side} the data: {count}" for side, count in skipped.items() if count
    )
    return Table(
        values=values,
        columns=[names[at] for at in data],
        # Spreadsheets pad rows with cells that have neither a name nor a value.
        left_out={names[at]: why for at, why in reasons.items() if (why, names[at]) != ("empty", str(at))},
        notes=(*source.notes, *notes),
        rows=rows,
        column_places=np.array(data, np.intp),
        origin=Origin(path, source, decimal, int(places[-1]) + 1),
        has_holes=bool((survey.n_numbers[data] < end).any()),
    )


def _checked_decimal(source: Source, survey: Survey, data: list[int], given: Decimal | None) -> Decimal:
    """The decimal mark, once every cell of the data has proved to be a number or missing."""
    names, decimal, is_data = source.layout.names, given or decimal_mark(survey, data), set(data)
    if not given and decimal != "point":
        for column, cell in doubtful_commas(survey, data):
            raise InputError(
                f'{source.where(cell.place)}, column "{names[column]}" holds "{cell.text}", whose comma '
                "may mark decimals or thousands. Pass --decimal comma, or save the table without thousands "
                "separators."
            )
    faulty = ("word", "infinite", "point?" if decimal == "comma" else "comma?")
    faults = ((at, cell) for (kind, at), cell in survey.examples.items() if kind in faulty and at in is_data)
    if fault := min(faults, default=None):
        column, cell = fault
        may_be_header = cell.place == 0 and not source.layout.has_header and source.layout.sample
        raise InputError(
            f'{source.where(cell.place)}, column "{names[column]}" holds "{cell.text}", which is not '
            "a plain, finite number. Correct it, or pass "
            + (
                f"--header if that {source.noun} names the columns."
                if may_be_header
                else "--na or --exclude."
            )
        )
    return decimal or "point"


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
