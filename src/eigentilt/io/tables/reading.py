"""From a path to a complete table."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial, reduce
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.binary import mtx_source, npy_source, npz_source, parquet_source
from eigentilt.io.tables.dialect import find_dialect
from eigentilt.io.tables.files import STANDARD_INPUT, Format, copy_if_pipe, format_of
from eigentilt.io.tables.numbers import (
    UNSURE,
    Decimal,
    Kind,
    Notation,
    has,
    settled_notation,
    thousands,
    usual_mark,
)
from eigentilt.io.tables.selection import SUMMARY, Reason, Selection, may_be_labels, select
from eigentilt.io.tables.store import INFINITE, Numbering, Source, SpillStore, Store, Stored
from eigentilt.io.tables.table import Found, Origin, RowLabels, Table, transposed, without, without_rows
from eigentilt.io.tables.text import decoded, sheet_as_text, text_source
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import LARGE_CELLS, Block, is_large, join_over_rows, over_rows, sum_over_rows
from eigentilt.matrices.sparse import Sparse
from eigentilt.matrices.views import Columns, Edited, sparse_form

WIDE_CELLS = 2**25  # passes over a wide table go by columns, which an array serves best
Choice = TypeVar("Choice", bound=StrEnum)


class Missing(StrEnum):
    """What to do about missing cells."""

    DROP_ROWS = "drop-rows"
    DROP_COLUMNS = "drop-columns"
    MEAN = "mean"


def read_table(
    path: str | PathLike[str],
    *,
    transpose: bool = False,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    exclude_rows: Sequence[str] = (),
    include_rows: Sequence[str] = (),
    missing: Missing | str | None = None,
    na: Sequence[str] = (),
    header: bool | None = None,
    header_rows: int | None = None,
    decimal: Decimal | str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    store: Callable[[], Store] | None = None,
) -> Table:
    """Read a table of any format in docs/inputs.md, as the commands read it.

    Parameters
    ----------
    path
        A file, a pipe, a folder of Parquet files, or "-" for standard input.
    transpose
        Whether the file has its samples in columns.
    exclude, include
        Columns to leave out, and to analyse though they look like labels: by name, or else by position.
    exclude_rows, include_rows
        Rows to leave out, and to analyse though they look like summaries: by label, or as "line 12".
    missing
        "drop-rows", "drop-columns" or "mean". Without it, missing cells are an error.
    na
        Further codes for a missing cell, such as "-200".
    header, header_rows
        Whether the first full line holds names, and how many lines the header has, where that is open.
    decimal
        "point" or "comma", where cells such as 1,234 leave the decimal mark open.
    encoding
        That of a text file.
    sheet
        A workbook's sheet or an .npz file's array, where several hold a table.
    store
        Makes the place for the numbers: by default memory, and a temporary file past 400 MB.

    Examples
    --------
    >>> _ = Path("wells.csv").write_text("well;depth;flow\\nA;1.250;0,5\\nB;980;0,75\\n")
    >>> table = read_table("wells.csv")
    >>> table.values.tolist(), table.left_out
    ([[1250.0, 0.5], [980.0, 0.75]], {'well': 'text'})
    """
    path, missing = Path(path), _chosen(Missing, missing)
    lists = {
        "exclude": exclude,
        "include": include,
        "exclude_rows": exclude_rows,
        "include_rows": include_rows,
    }
    options: dict[str, Any] = {name: _strings(each) for name, each in (lists | {"na": na}).items()}
    options |= {"transpose": transpose, "missing": missing, "header": header, "header_rows": header_rows}
    options |= {"decimal": _chosen(Decimal, decimal), "encoding": encoding, "sheet": sheet}
    exclude, include = options["exclude"], options["include"]
    try:
        if both := set(exclude) & set(include):
            raise InputError(f'"{min(both)}" can\'t be both excluded and included.')
        origin = Origin(copy_if_pipe(path), options)
        if isinstance(source := open_source(path, origin), Sparse):
            table, is_complete = _sparse_table(path, origin, source)
        else:
            table, is_complete = _dense_table(path, origin, source, (store or SpillStore)())
        names, table = table.columns, transposed(table) if transpose else table
        table = without(table, np.isin(table.columns, exclude), Reason.EXCLUDED) if exclude else table
        if unknown := {*exclude} - {*table.left_out} or {*include} - {*names, *table.columns}:
            verb = "exclude" if min(unknown) in exclude else "include"
            raise InputError(
                f'there is no column "{min(unknown)}" to {verb}. It has {listed(table.columns)}.'
            )
        table = table if is_complete else _completed(table, missing)
    except InputError as error:
        raise InputError(f"{'standard input' if path == STANDARD_INPUT else path}: {error}") from error
    if (cells := math.prod(table.values.shape)) > LARGE_CELLS and (sparse := sparse_form(table.values)):
        return replace(table, values=Sparse.of(sparse.cells))
    # A small table is refitted many times, so it is kept as one array.
    return table if is_large(table.values) or cells > WIDE_CELLS else table.in_memory()


def _chosen(choices: type[Choice], given: str | None) -> Choice | None:
    if given is not None and given not in list(choices):
        raise InputError(
            f'{choices.__name__.lower()} is "{given}", which is none of {listed(list(choices))}.'
        )
    return None if given is None else choices(given)


def _strings(given: Sequence[object]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def open_source(path: Path, origin: Origin) -> Source | Sparse:
    path, options = origin.copy.path if origin.copy else path, origin.options
    dialect = partial(
        find_dialect, **{key: options[key] for key in ("header", "header_rows", "decimal", "na")}
    )
    match format_of(path):
        case Format.PARQUET:
            return parquet_source(path)
        case Format.NPY:
            return npy_source(path)
        case Format.NPZ:
            return npz_source(path, options["sheet"])
        case Format.MTX:
            return mtx_source(path)
        case Format.WORKBOOK:
            text, notes = sheet_as_text(path, options["sheet"])
            return replace(text_source(lambda: [text], partial(dialect, separator=","), "row"), notes=notes)
    return text_source(partial(decoded, path, options["encoding"]), dialect)


def _sparse_table(path: Path, origin: Origin, matrix: Sparse) -> tuple[Table, bool]:
    """Every row and column is data. A cell that is not stored is 0, and never missing."""
    cells, (length, width), numbering = matrix.cells, matrix.shape, Numbering()
    if origin.options["na"]:
        Notation(origin.options["na"]).clear_codes(cells.data)
    for at in np.flatnonzero(np.isinf(cells.data))[:1]:
        row = cells.indptr.searchsorted(at, side="right")
        raise InputError(
            f'row {row}, column "{cells.indices[at]}" holds "{cells.data[at]}", which is not finite.'
        )
    rows, names = RowLabels(partial(Found, names=None), length, numbering), list(map(str, range(width)))
    table = Table(matrix, names, {}, (), path, rows, np.arange(width), replace(origin, end=length))
    if gone := origin.options["exclude_rows"]:
        table = without_rows(table, np.unique(list(map(table.row_position, gone))))
    return table, not np.isnan(cells.data).any()


def _dense_table(path: Path, origin: Origin, source: Source, store: Store) -> tuple[Table, bool]:
    """With NaN for missing cells, and whether there are none."""
    options, names, numbering = origin.options, source.names, source.numbering
    notation = settled_notation(np.zeros(1, np.uint16), options["decimal"], options["na"])
    notation = source.dialect.notation if source.dialect else notation
    stored = Stored.of(source, store, notation, may_be_labels(source))
    choices = {key: options[key] for key in ("include", "exclude", "include_rows", "exclude_rows")}
    if options["transpose"] and not source.has_header:  # positions are then those of the transposed table
        choices["exclude"] = ()
    chosen = select(source, stored, notation, **choices)
    reasons, statistics = chosen.reasons, stored.statistics
    for at in (0, len(names) - 1) if options["transpose"] else ():
        if re.search(SUMMARY, names[at]) and names[at] not in options["include"]:
            reasons.setdefault(at, Reason.SUMMARY)
    data = np.setdiff1d(np.arange(len(names)), list(reasons)).astype(np.intp)
    gone = np.union1d(chosen.summaries, chosen.excluded)
    if not len(data) or len(gone) == chosen.end:
        raise InputError(f"no numbers are left to analyse: {listed(names)} are labels, empty or excluded.")
    decimal, notes = _checked_cells(source, stored, chosen, data, notation, options["decimal"])

    def find(rows: Positions) -> Found:
        places, texts = stored.texts(chosen.naming, rows)
        return Found(places, reduce(lambda date, time: date + " " + time, texts) if texts else None)

    rows = RowLabels(find, chosen.end, numbering)
    skipped = {
        "above the data": source.dialect.skipped if source.dialect else 0,
        "below the data": statistics.n_rows - chosen.end,
        # Unlike an empty line of text, such a row may be a sample of nulls or of #DIV/0!
        "for being empty or all errors": statistics.n_places - statistics.n_rows
        if numbering.noun == "row"
        else 0,
    }
    notes += [
        f"{numbering.noun.title()}s skipped {why}: {count:,}" for why, count in skipped.items() if count
    ]
    for why, own in {
        "as summaries (--include-row keeps one)": chosen.summaries,
        "as told": chosen.excluded,
    }.items():
        notes += [f"Rows left out {why}: {listed(rows(own.tolist()), 12, '{}')}"] if len(own) else []
    *places, last = find(np.append(gone, chosen.end - 1)).places.tolist()
    labels = [at for at, why in reasons.items() if why not in (Reason.EXCLUDED, Reason.EMPTY, Reason.TEXT)]
    table = Table(
        values=Columns(replace(stored.values, starts=stored.values.starts.clip(max=chosen.end)), data),
        columns=[names[at] for at in data],
        # Spreadsheets pad rows with cells that have neither a name nor a value.
        left_out={
            names[at]: why.value for at, why in reasons.items() if (why, names[at]) != (Reason.EMPTY, str(at))
        },
        notes=(*source.notes, *notes),
        path=path,
        rows=rows,
        column_places=data,
        origin=Origin(origin.copy, options, source.has_header, decimal, last + 1, labels, places),
    )
    is_complete = bool((statistics.n_numbers[data] >= chosen.end).all())
    return without_rows(table, gone) if len(gone) else table, is_complete


def _checked_cells(
    source: Source,
    stored: Stored,
    chosen: Selection,
    data: Positions,
    notation: Notation,
    given: Decimal | None,
) -> tuple[Decimal, list[str]]:
    """The decimal mark and notes, once every cell of the data has proved to be a sure number or missing."""
    statistics, dialect = stored.statistics, source.dialect
    kinds = (statistics.kinds | dialect.kinds if dialect else statistics.kinds)[data]
    grouping, unsettled = thousands(kinds, given, dialect is not None and dialect.separator == ",")
    is_faulty = {
        Kind.WORD: chosen.has_words[data],
        INFINITE: np.array([(INFINITE, at) in statistics.examples for at in data.tolist()]),
        # The head chose a reading, and the whole file must bear it out.
        UNSURE: (kinds & (unsettled | grouping ^ notation.grouping.take(data, mode="clip"))) > 0,
        Kind.PERCENT: has(kinds, Kind.PERCENT) & has(kinds, Kind.BARE),
    }
    faults = sorted(
        (statistics.examples.get((kind, at), (statistics.n_places, "")), at, kind)
        for kind, found in is_faulty.items()
        for at in data[found].tolist()
    )
    for (place, text), at, kind in faults[:1]:
        cell = f'column "{source.names[at]}" holds ' + (f'"{text}"' if text else "numbers such as 1.234")
        cell = f"{source.numbering.where(place)}, {cell}" if text else cell
        if kind == UNSURE:
            mark = "comma" if "," in text else "point"
            raise InputError(
                f"{cell}, whose {mark} may mark decimals or thousands. Pass --decimal point or comma."
            )
        if kind == Kind.PERCENT:
            raise InputError(f"{cell} among numbers without a %, which may be shares. Write them all alike.")
        # A historian has several words for a failed reading. Naming them together spares a run for each.
        is_rare = statistics.n_words <= statistics.n_numbers
        words = dict.fromkeys(word for (_, word), own, why in faults if why == Kind.WORD and is_rare[own])
        remedy = f'--exclude "{source.names[at]}", or --na with a word that means missing'
        if place == 0 and dialect and not source.has_header:
            remedy = f"--header if that {source.numbering.noun} names the columns"
        elif text in words:
            codes = " ".join(f'--na "{word}"' for word in list(words)[:5])
            remedy = f"{codes} --missing drop-rows to leave out the rows with such cells"
            remedy += ", or --header-rows 2 if it is part of the header" if place == 0 and dialect else ""
        raise InputError(f"{cell}, which is not a plain, finite number. Correct it, or pass {remedy}.")
    readings = {"Read with 1.234 as 1234": Kind.POINT_UNSURE, "Read with 1,234 as 1234": Kind.COMMA_UNSURE}
    found = {note: has(kinds & grouping, kind) for note, kind in readings.items()}
    found["Read with 12% as 12"] = has(kinds, Kind.PERCENT)
    notes = [
        f"{note}: {listed([source.names[at] for at in data[own]])}"
        for note, own in found.items()
        if own.any()
    ]
    return given or usual_mark(kinds) or Decimal.POINT, notes


def _completed(table: Table, missing: Missing | None) -> Table:
    counts, sums = sum_over_rows(table.values, _missing_and_sums)
    counts, n_samples = counts.astype(np.intp), table.values.shape[0]
    if not counts.any():
        return table
    if missing is Missing.DROP_COLUMNS:
        return without(table, counts > 0, Reason.MISSING)
    if missing is Missing.DROP_ROWS:
        gone = join_over_rows(
            table.values, lambda block, start: start + np.flatnonzero(np.isnan(block).any(1))
        )
        if len(gone) == n_samples:
            raise InputError("every row has a missing cell, so no numbers are left to analyse.")
        note = f"{len(gone):,} rows with missing cells were dropped"
        return replace(without_rows(table, gone), notes=(*table.notes, note))
    if missing is Missing.MEAN:
        given = counts < n_samples
        table, means = without(table, ~given, Reason.EMPTY), sums[given] / (n_samples - counts[given])
        filled = Edited(table.values, partial(_filled, means))
        note = f"{counts[given].sum():,} missing cells got their column's mean"
        return replace(table, values=filled, unfilled=table.values, notes=(*table.notes, note))

    def first_missing(block: Block, start: int) -> int | None:
        return start + int(found.argmax()) if (found := np.isnan(block[:, worst])).any() else None

    worst, others = int(counts.argmax()), np.count_nonzero(counts) - 1
    first = table.labels.row(over_rows(table.values, first_missing, min))
    elsewhere = f", and {others} other columns have {counts.sum() - counts[worst]:,}" if others else ""
    raise InputError(
        f'column "{table.columns[worst]}" has {counts[worst]:,} empty or missing cells of {n_samples:,}, '
        f"the first in {first}{elsewhere}. Pass --missing drop-rows, drop-columns or mean."
    )


@np.errstate(over="ignore", invalid="ignore")
def _missing_and_sums(block: Block, _: int) -> Array:
    is_missing = np.isnan(block)
    return np.stack([np.count_nonzero(is_missing, axis=0), block.sum(axis=0, where=~is_missing)])


def _filled(means: Array, block: Block) -> Block:
    return np.where(np.isnan(block), means, block)
