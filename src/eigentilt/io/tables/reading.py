"""From a path to a complete table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from os import PathLike
from pathlib import Path

import numpy as np

from eigentilt.errors import InputError, listed
from eigentilt.io.tables.binary import mtx_source, npy_source, npz_source, parquet_source
from eigentilt.io.tables.dialect import find_dialect
from eigentilt.io.tables.files import STANDARD_INPUT, Format, format_of, lasting
from eigentilt.io.tables.numbers import UNSURE, Decimal, Flags, Kind, Notation, has, thousands, usual_mark
from eigentilt.io.tables.selection import NUMBERED, Reason, Selection, may_be_labels, select
from eigentilt.io.tables.store import INFINITE, Numbering, Source, SpillStore, Store, Stored
from eigentilt.io.tables.table import Found, Missing, Options, Origin, RowLabels, Table
from eigentilt.io.tables.text import decoded, sheet_as_text, text_source
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import LARGE_CELLS, Block, is_large, join_over_rows, over_rows, sum_over_rows
from eigentilt.matrices.sparse import Sparse
from eigentilt.matrices.views import Columns, Edited, sparse_form

WIDE_CELLS = 2**25  # passes over a wide table go by columns, which an array serves best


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
        "drop-rows", "drop-columns", "mean", or "keep" for NaN. Without it, missing cells are an error.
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
    if missing not in (None, *Missing) or decimal not in (None, *Decimal):
        raise InputError(f"missing is one of {listed([*Missing])}, and decimal of {listed([*Decimal])}.")
    exclude, include, exclude_rows, include_rows, na = (
        (each,) if isinstance(each, str) else tuple(map(str, each))
        for each in (exclude, include, exclude_rows, include_rows, na)
    )
    missing, decimal = Missing(missing) if missing else None, Decimal(decimal) if decimal else None
    lists = exclude, include, exclude_rows, include_rows, na
    options = Options(*lists, transpose, missing, header, header_rows, decimal, encoding, sheet)
    path = Path(path)
    try:
        table = _table(path, options, store or SpillStore)
    except InputError as error:
        raise InputError(f"{'standard input' if path == STANDARD_INPUT else path}: {error}") from error
    if (cells := math.prod(table.values.shape)) > LARGE_CELLS and (sparse := sparse_form(table.values)):
        return replace(table, values=Sparse.of(sparse.cells))
    # A small table is refitted many times, so it is kept as one array.
    return table if is_large(table.values) or cells > WIDE_CELLS else table.in_memory()


def _table(path: Path, options: Options, store: Callable[[], Store]) -> Table:
    if isinstance(source := open_source(origin := Origin(lasting(path), options)), Sparse):
        table, is_complete = _sparse_table(path, origin, source)
    else:
        table, is_complete = _dense_table(path, origin, source, store())
    before, table = table.columns, table.transposed() if options.transpose else table
    if options.exclude:
        table = table.only_columns(~np.isin(table.columns, options.exclude), Reason.EXCLUDED)
    for name in {*options.exclude, *options.include} - {*before, *table.columns, *table.left_out}:
        verb = "include" if name in options.include else "exclude"
        raise InputError(f'there is no column "{name}" to {verb}. It has {listed(table.columns)}.')
    return table if is_complete or options.missing is Missing.KEEP else _completed(table, options.missing)


def open_source(origin: Origin) -> Source | Sparse:
    path, options = Path(origin.file), origin.options
    dialect = partial(find_dialect, header=options.header, header_rows=options.header_rows)
    dialect = partial(dialect, decimal=options.decimal, na=options.na)
    match format_of(path):
        case Format.PARQUET:
            return parquet_source(path)
        case Format.NPY:
            return npy_source(path)
        case Format.NPZ:
            return npz_source(path, options.sheet)
        case Format.MTX:
            return mtx_source(path)
        case Format.WORKBOOK:
            text, notes = sheet_as_text(path, options.sheet)
            return replace(text_source(lambda: [text], partial(dialect, separator=","), "row"), notes=notes)
    return text_source(partial(decoded, path, options.encoding), dialect)


def _sparse_table(path: Path, origin: Origin, matrix: Sparse) -> tuple[Table, bool]:
    """Every row and column is data. A cell that is not stored is 0, and never missing."""
    cells, (length, width) = matrix.cells, matrix.shape
    Notation(origin.options.na).clear_codes(cells.data)
    for at in np.flatnonzero(np.isinf(cells.data))[:1]:
        where = f'row {cells.indptr.searchsorted(at, side="right")}, column "{cells.indices[at]}"'
        raise InputError(f'{where} holds "{cells.data[at]}", which is not finite.')
    rows, names = RowLabels(partial(Found, names=None), length, Numbering()), list(map(str, range(width)))
    table = Table(matrix, names, {}, (), path, rows, np.arange(width), origin._replace(end=length))
    gone = np.unique(np.array([*map(table.row_position, origin.options.exclude_rows)], np.intp))
    return table.without_rows(gone, f"Rows excluded: {len(gone):,}"), not np.isnan(cells.data).any()


def _dense_table(path: Path, origin: Origin, source: Source, store: Store) -> tuple[Table, bool]:
    """With NaN for missing cells, and whether there are none."""
    options, names, noun = origin.options, source.names, source.numbering.noun
    stored = Stored.of(source, store, options.decimal, options.na, may_be_labels(source))
    chosen, statistics = select(source, stored, options), stored.statistics
    if not len(data := np.delete(np.arange(len(names)), list(chosen.reasons))):
        raise InputError(f"no numbers are left to analyse: {listed(names)} are labels, empty or excluded.")
    decimal, notes = _checked_cells(source, stored, chosen, data, options)

    def find(rows: Positions) -> Found:
        places, texts = stored.texts(chosen.naming, rows)
        return Found(places, reduce(lambda date, time: date + " " + time, texts) if texts else None)

    skipped = {"above the data": source.dialect.skipped if source.dialect else 0}
    skipped["below the data"] = statistics.n_rows - chosen.end
    if noun == "row":  # unlike an empty line of text, it may be a sample of nulls or of #DIV/0!
        skipped["for being empty or all errors"] = statistics.n_places - statistics.n_rows
    notes += [f"{noun.title()}s skipped {why}: {count:,}" for why, count in skipped.items() if count]
    *places, last = find(np.append(chosen.gone, chosen.end - 1)).places.tolist()
    labels = [at for at, why in chosen.reasons.items() if why in NUMBERED]
    left_out = {names[at]: why.value for at, why in chosen.reasons.items()}
    table = Table(
        values=Columns(replace(stored.values, starts=stored.values.starts.clip(max=chosen.end)), data),
        columns=[names[at] for at in data],
        # Spreadsheets pad rows with cells that have neither a name nor a value.
        left_out={name: why for name, why in left_out.items() if why != Reason.EMPTY or not name.isdecimal()},
        notes=(*source.notes, *notes),
        path=path,
        rows=(rows := RowLabels(find, chosen.end, source.numbering)),
        column_places=data,
        origin=Origin(origin.file, options, source.has_header, decimal, last + 1, labels, places),
    )
    why = "as excluded or as summaries" if options.exclude_rows else "as summaries (see --include-row)"
    note = f"Rows left out {why}: {listed(rows(chosen.gone.tolist()), 12, '{}') if places else ''}"
    return table.without_rows(chosen.gone, note), bool((statistics.n_numbers[data] >= chosen.end).all())


def _checked_cells(
    source: Source, stored: Stored, chosen: Selection, data: Positions, options: Options
) -> tuple[Decimal, list[str]]:
    """The decimal mark and notes, once every cell of the data has proved to be a sure number or missing."""
    statistics, dialect = stored.statistics, source.dialect
    kinds = (statistics.kinds | dialect.kinds if dialect else statistics.kinds)[data]
    grouping, unsettled = thousands(kinds, options.decimal, dialect is not None and dialect.separator == ",")
    is_faulty = {
        Kind.WORD: chosen.has_words[data],
        INFINITE: np.array([(INFINITE, at) in statistics.examples for at in data.tolist()]),
        # The head chose a reading, and the whole file must bear it out.
        UNSURE: (kinds & (unsettled | grouping ^ stored.notation.grouping.take(data, mode="clip"))) > 0,
        Kind.PERCENT: has(kinds, Kind.PERCENT) & has(kinds, Kind.BARE),
    }
    cells = ((kind, at) for kind, found in is_faulty.items() for at in data[found].tolist())
    if faults := sorted((*statistics.examples.get(cell, (statistics.n_places, "")), *cell) for cell in cells):
        raise _refusal(source, statistics.n_words <= statistics.n_numbers, faults, options.missing)
    readings = {
        "1.234 as 1234": Kind.POINT_UNSURE,
        "1,234 as 1234": Kind.COMMA_UNSURE,
        "12% as 12": Kind.PERCENT,
    }
    notes = []
    for how, kind in readings.items():
        if len(own := data[has(kinds & (grouping | np.uint16(Kind.PERCENT)), kind)]):
            notes.append(f"Read with {how}: {listed([source.names[at] for at in own])}")
    return options.decimal or usual_mark(kinds) or Decimal.POINT, notes


def _refusal(
    source: Source, has_few_words: Flags, faults: list[tuple[int, str, int, int]], missing: Missing | None
) -> InputError:
    """Each fault is a place, a text, a kind and a column."""
    place, text, kind, at = min(faults, key=lambda fault: (fault[0], fault[3]))
    cell = f'column "{source.names[at]}" holds '
    cell = f'{source.numbering.where(place)}, {cell}"{text}"' if text else f"{cell}numbers such as 1.234"
    if kind == UNSURE:
        return InputError(
            f"{cell}, whose mark may be for decimals or thousands. Pass --decimal point or comma."
        )
    if kind == Kind.PERCENT:
        return InputError(f"{cell} among numbers without a %, which may be shares. Write them all alike.")
    # A historian has several words for a failed reading. Naming them together spares a run for each.
    words = dict.fromkeys(word for _, word, why, own in faults if why == Kind.WORD and has_few_words[own])
    codes = " ".join(f'--na "{word}"' for word in list(words)[:5])
    then = (
        "to count such cells as missing"
        if missing
        else "--missing drop-rows to leave out the rows with such cells"
    )
    remedy = f"{codes} {then}, or " if text in words else ""
    remedy += f'--exclude "{source.names[at]}"'
    if place == 0 and source.dialect:
        remedy += f", or {'--header-rows 2' if source.has_header else '--header'} if that line holds names"
    return InputError(f"{cell}, which is not a plain, finite number. Correct it, or pass {remedy}.")


def _completed(table: Table, missing: Missing | None) -> Table:
    counts, sums = sum_over_rows(table.values, _missing_and_sums)
    counts, n_samples = counts.astype(np.intp), table.values.shape[0]
    if not counts.any():
        return table
    if missing is Missing.DROP_COLUMNS:
        return table.only_columns(counts == 0, Reason.MISSING)
    if missing is Missing.DROP_ROWS:
        gone = join_over_rows(table.values, lambda block, at: at + np.flatnonzero(np.isnan(block).any(1)))
        return table.without_rows(gone, f"{len(gone):,} rows with missing cells were dropped")
    if missing is Missing.MEAN:
        given = counts < n_samples
        table, means = table.only_columns(given, Reason.EMPTY), sums[given] / (n_samples - counts[given])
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
