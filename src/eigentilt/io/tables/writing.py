"""A table's file again, with other values: its layout, labels and unanalysed cells stay as they were."""

import codecs
import csv
import io
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.atomic import require_new, write_whole
from eigentilt.io.tables.dialect import BLANKS, FORMULA, split_rows
from eigentilt.io.tables.files import CODECS, ZIP, Format, format_named, opened
from eigentilt.io.tables.numbers import Decimal, Flags, Notation
from eigentilt.io.tables.reading import open_source, read_table
from eigentilt.io.tables.selection import EVERY_ROW, Reason
from eigentilt.io.tables.store import Source
from eigentilt.io.tables.table import Table
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.passes import ALL

_UNWRITABLE = ZIP, ".gzip", ".json", ".feather"


def require_new_table_file(out: str | PathLike[str]) -> None:
    """Refuse, before any work is done, a file that `write_table` would not write."""
    require_new(out := Path(out))
    if format_named(out) in (Format.WORKBOOK, Format.NPZ) or out.suffix.lower() in _UNWRITABLE:
        raise InputError(f"{out}: only delimited text, Parquet, .npy and .mtx can be written.")


def write_table(
    table: Table, out: str | PathLike[str], *, values: Array | None = None, without_rows: Sequence[int] = ()
) -> list[str]:
    """Write a table's file again, whole or not at all, once it has been seen to read back as intended.

    Parameters
    ----------
    table
        From `read_table`. Its summary rows and excluded rows are not written.
    out
        A new file: .parquet, .npy or .mtx, and otherwise text laid out as the input is. .gz compresses it.
    values
        For the rows that stay, in their order, and then for any new rows.
    without_rows
        Positions in `table.values` of rows to leave out.

    Returns
    -------
    The columns to `exclude` on reading it back, such as a row counter that now has gaps.

    Examples
    --------
    >>> _ = Path("pumps.csv").write_text("pump,flow,head\\nA,1.50,7\\nB,2.25,9\\nC,3.00,4\\n")
    >>> write_table(read_table("pumps.csv"), "fewer.csv", without_rows=[1])
    []
    >>> Path("fewer.csv").read_text().split()
    ['pump,flow,head', 'A,1.50,7', 'C,3.00,4']
    """
    require_new_table_file(out := Path(out))
    kept = np.delete(np.arange(table.values.shape[0]), np.array(without_rows, np.intp))
    before = (table.values if table.unfilled is None else table.unfilled)[ALL, ALL][kept]
    values = before if values is None else np.asarray(values, np.float64)
    if values.ndim != 2 or values.shape[1] != before.shape[1] or len(values) < len(before):
        raise InputError(f"values has the shape {values.shape}, but the rows that stay have {before.shape}.")
    try:
        if (kind := format_named(out)) in (Format.NPY, Format.MTX):
            contents = _as_matrix(table, values, kind)
        else:
            changed = ~np.isnan(values)
            changed[: len(kept)] &= values[: len(kept)] != before
            contents = _as_cells(table, values, changed, kept, kind)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from error
    contents = codec.compress(contents) if (codec := CODECS.get(out.suffix.lower())) else contents
    exclude = _excluded_to_read_back(contents, out.name, table, values, len(values) > len(kept))
    write_whole(out, contents)
    return exclude


def _excluded_to_read_back(contents: bytes, name: str, table: Table, values: Array, grew: bool) -> list[str]:
    refusal, options = "The table would not read back as it is, so nothing was written.", table.origin.options
    guessed = {*Reason} - {Reason.EXCLUDED}
    # A column that was set aside has no cells in new rows.
    aside = [column for column, why in table.left_out.items() if why not in guessed and grew]
    every = [EVERY_ROW] if options.include_rows else []  # lines may have moved
    options = options._replace(exclude=[*options.exclude, *aside], exclude_rows=(), include_rows=every)
    with tempfile.TemporaryDirectory(prefix="eigentilt-") as folder:
        (draft := Path(folder, name)).write_bytes(contents)
        try:
            read = read_table(draft, **options._asdict())
        except InputError as error:
            raise InputError(f"{refusal} {str(error).removeprefix(f'{draft}: ')}") from error
    extra = np.array(read.columns)[~np.isin(read.columns, table.columns)].tolist()
    found = read.without_columns(extra, "").values[ALL, ALL]
    if found.shape != values.shape or not ((found == values) | np.isnan(values)).all():
        raise InputError(f"{refusal} Its labels or summaries would be told apart otherwise: see --include.")
    return [column for column in aside if column not in table.origin.options.exclude] + [*extra]


def _as_matrix(table: Table, values: Array, kind: Format) -> bytes:
    if table.left_out or table.labels.is_named:
        raise InputError("a bare matrix would lose its names or its other columns. Write CSV or Parquet.")
    file, values = io.BytesIO(), values.T if table.origin.options.transpose else values
    if kind is Format.NPY:
        np.save(file, values)
    else:
        from scipy.io import mmwrite

        mmwrite(file, values, symmetry="general")
    return file.getvalue()


def _as_cells(table: Table, values: Array, changed: Flags, kept: Positions, kind: Format) -> bytes:
    origin, added = table.origin, len(values) - len(kept)
    if not isinstance(source := open_source(origin), Source):
        names = list(map(str, range(source.shape[1])))
        whole = "", pl.DataFrame(source[ALL, ALL], names, orient="row"), None
        source = Source(names, False, lambda *_: (), lambda: whole)
    (above, cells, lines), names = source.whole(), list(source.names)
    lines = np.arange(len(cells)) if lines is None else lines[:-1]
    if kind is Format.PARQUET:  # it has no place for footnotes
        cells = cells[: int(lines.searchsorted(origin.end))]
    places, gone = table.rows.every.places[kept], np.delete(table.rows.every.places, kept)
    if origin.options.transpose:
        rows, fields = lines.searchsorted(table.column_places), np.r_[places, cells.width + np.arange(added)]
        cells = cells.with_columns(pl.lit(None, pl.String).alias(str(at)) for at in fields[len(kept) :])
        names += [f"forged-{number + 1}" for number in range(added)]
        cells = _with_values(cells, rows, fields, values, changed, origin.decimal).drop(map(str, gone))
        above, gone = "" if added or len(gone) else above, gone[:0]
    else:
        end, fields = int(lines.searchsorted(origin.end)), table.column_places
        rows, new = np.r_[lines.searchsorted(places), end + np.arange(added)], cells.clear(added)
        new = new.with_columns(_continued(cells[rows[:-added], at], added) for at in origin.labels if added)
        cells = pl.concat([cells[:end], new, cells[end:]], how="vertical_relaxed")
        cells = _with_values(cells, rows, fields, values.T, changed.T, origin.decimal)
    is_gone = pl.int_range(pl.len()).is_in(lines.searchsorted([*gone, *origin.skipped]).tolist())
    cells = cells.filter(~is_gone & pl.any_horizontal(pl.all().is_not_null()))
    names = [names[int(column)] for column in cells.columns]
    if kind is Format.PARQUET:
        return _as_parquet(cells, names, set(fields.tolist()), source)
    return _as_text(cells, above, names, source, table)


def _continued(labels: pl.Series, count: int) -> pl.Series:
    """For new rows, so that a counter or a time still reads as one."""
    numbers, steps = _numbers(labels.cast(pl.String), Notation(), 0), np.arange(1, count + 1)
    if not np.isfinite(numbers).all():
        return pl.Series(labels.name, [f"forged-{number}" for number in steps])
    gaps, new = np.sort(np.diff(numbers)), numbers.max() + steps
    if len(gaps) and gaps[0] * gaps[-1] > 0:  # they rise or fall throughout
        new = (numbers[-1] + steps * gaps[len(gaps) // 2]).round(9)
    return pl.Series(labels.name, new if (new % 1).any() else new.astype(np.int64))


def _numbers(text: pl.Series, notation: Notation, column: int) -> Array:
    return notation.read_columns(text, np.array([column])).values[:, 0]


def _with_values(
    cells: pl.DataFrame, rows: Positions, columns: Positions, values: Array, changed: Flags, decimal: Decimal
) -> pl.DataFrame:
    """`values` and `changed` have a row for each of the `columns`."""
    edited, values, changed = [], np.ascontiguousarray(values), np.ascontiguousarray(changed)
    for at in np.flatnonzero(changed.any(axis=1)):
        column, own_rows = cells.to_series(int(columns[at])), rows[changed[at]]
        new, stays = pl.Series(values[at, changed[at]]), column.is_not_null().to_numpy(writable=True)
        stays[own_rows] = False
        if column.dtype == pl.String and (stays.any() or decimal is Decimal.COMMA or "%" in str(column[0])):
            new = _written_like(column, new, decimal)
        elif not stays.any():  # numbers are written far faster than text
            column = pl.Series(column.name, dtype=new.dtype).extend_constant(None, len(column))
        edited.append(column.cast(new.dtype).clone().scatter(own_rows, new))
    return cells.with_columns(edited)


def _written_like(column: pl.Series, numbers: pl.Series, decimal: Decimal) -> pl.Series:
    is_grouped = column.str.contains("." if decimal is Decimal.COMMA else ",", literal=True).any()
    text = pl.Series([f"{number:_}" for number in numbers]) if is_grouped else numbers.cast(pl.String)
    text = text.str.replace(r"\.\d{3}$", "${0}0")  # 1.2340 can't be thousands
    text = text.str.replace_many([".", "_"], [",", "."] if decimal is Decimal.COMMA else [".", ","])
    return text + "%" if column.str.contains("%", literal=True).any() else text


def _as_text(cells: pl.DataFrame, above: str, names: list[str], source: Source, table: Table) -> bytes:
    separator, encoding = source.dialect.separator if source.dialect else ",", table.origin.options.encoding
    titles = list(split_rows(above.split("\n")[:-1], separator).values())
    if source.has_header and not above:
        titles = [["" if source.dialect and source.dialect.has_row_names else names[0], *names[1:]]]
    inert = [pl.select(inert_text(pl.lit(pl.Series(row)))).to_series().to_list() for row in titles]
    if inert != titles or not above:
        csv.writer(head := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(inert)
        above = head.getvalue()
    cells = cells.cast({pl.Float32: pl.Float64, pl.Categorical: pl.String})
    file, empty = io.BytesIO(), "NA" if separator == BLANKS else ""
    file.write(above.encode())
    try:
        cells = cells.with_columns(inert_text(pl.col(pl.String)))
        cells.write_csv(file, separator=separator, include_header=False, null_value=empty)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"its columns don't fit in text ({error}). Write Parquet.") from error
    contents = file.getvalue()
    if source.numbering.noun == "line":
        with opened(Path(table.origin.file)) as original:
            start = original.read(2**16)
        encoding = "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else encoding
        contents = contents.replace(b"\n", b"\r\n") if b"\r" in start else contents
    return contents if encoding == "utf-8" else contents.decode().encode(encoding)


def inert_text(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before what a spreadsheet would run. Numbers and bare dashes are safe."""
    is_safe = text.str.contains(r"^\s*[-+]?\p{Sc}?([\d.,'’\s]+([eEdD][-+]?\d+)?)?\s*[%\p{Sc}]?\s*$")
    return pl.when(is_safe).then(text).otherwise(text.str.replace(f"^({FORMULA})", "'$1"))


def _as_parquet(cells: pl.DataFrame, names: list[str], analysed: set[int], source: Source) -> bytes:
    def typed(column: pl.Series) -> pl.Series:
        """A label becomes a number only where nothing is lost, such as the zeros of 007."""
        if column.dtype != pl.String:
            return column
        notation = source.dialect.notation if source.dialect else Notation()
        numbers = pl.Series(_numbers(column, notation, int(column.name)), nan_to_null=True)
        if int(column.name) in analysed:
            return numbers
        loses = column.str.contains(r"^\s*(\+|-?0\d|-?\d{16})|[%\p{Sc}]").any()
        if not source.dialect or loses or numbers.null_count() > column.null_count():
            return column
        return numbers if column.str.contains(r"[.,eEfF]").any() else numbers.cast(pl.Int64)

    if len(set(names)) < len(names):
        raise InputError("two columns have one name, which Parquet does not allow. Write CSV.")
    pl.DataFrame(dict(zip(names, map(typed, cells), strict=True))).write_parquet(file := io.BytesIO())
    return file.getvalue()
