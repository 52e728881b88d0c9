"""Delimited text as a source of cells. A workbook's sheet becomes text, so that one set of rules serves."""

import codecs
import io
import logging
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.dialect import (
    BLANK_SEPARATED_CELL,
    BLANKS,
    SEPARATORS,
    Dialect,
    LineError,
    split_rows,
)
from eigentilt.io.tables.files import chosen_sheet, opened
from eigentilt.io.tables.numbers import Decimal, Flags, Notation
from eigentilt.io.tables.store import MOST_FIELDS, Numbering, Piece, Source
from eigentilt.matrices.arrays import Positions
from eigentilt.matrices.inputs import require_few_enough_columns

BYTES_PER_PIECE, LONGEST_LINE = 2**23, 2**25
LEAST_LINES = 32  # in a piece of a wide table, since each costs as much for a column as for many cells
MOST_EMPTY_CELLS = 2**23  # that take no room in the file but would in memory
_HAS_NO_NUMBER = pl.all_horizontal(pl.col(pl.Float64).is_null())
_FILLED_CELL = r'c r="[A-Z]+\d+"(?:[^>]*[^/>])?>'  # in a sheet's XML

logging.getLogger("calamine").addHandler(logging.NullHandler())  # it warns of every sheet that is a chart


def text_source(
    chunks: Callable[[], Iterable[bytes]], find_dialect: Callable[[list[str]], Dialect], noun: str = "line"
) -> Source:
    texts = _in_whole_lines(chunks())
    head = next(texts, b"").removeprefix(codecs.BOM_UTF8)
    # Enough lines to get past a long preamble, but fewer where they are long.
    count = min(max(head.count(b"\n", 0, 2**16), 20), 500) + 1
    dialect = find_dialect([line.decode(errors="replace") for line in head.split(b"\n", count)[:count]])
    *above, head = head.split(b"\n", dialect.first_line)
    data = chain([head], texts)

    def pieces(as_text: Collection[int]) -> Iterator[Piece]:
        plain = dialect.plain & ~np.isin(np.arange(len(dialect.names)), list(as_text))
        return (partial(_cells, text, dialect, plain) for text in data)

    def whole() -> tuple[str, pl.DataFrame, Positions]:
        title, text = b"".join(line + b"\n" for line in above).decode(errors="replace"), b"".join(data)
        if "\ufffd" in title or "\ufffd" in text.decode(errors="replace"):
            raise InputError("its labels are in another encoding, and would be spoilt. Pass --encoding.")
        return title, *_cells(text, dialect, np.zeros_like(dialect.plain))

    numbering, index = Numbering(noun, dialect.first_line), (0,) if dialect.has_row_names else ()
    return Source(dialect.names, dialect.has_header, pieces, whole, numbering, (), index, dialect)


def decoded(path: Path, encoding: str) -> Iterator[bytes]:
    """As UTF-8. A letter in another encoding can only spoil a label: every digit is read either way."""
    with decoding(encoding), opened(path) as file:
        if codecs.lookup(encoding).name == "utf-8":
            yield from iter(partial(file.read, BYTES_PER_PIECE), b"")
        else:
            text = io.TextIOWrapper(file, encoding, errors="replace", newline="")
            yield from map(str.encode, iter(partial(text.read, BYTES_PER_PIECE), ""))


@contextmanager
def decoding(encoding: str) -> Iterator[None]:
    """An unknown or wrong encoding then gets an error that names it."""
    try:
        yield
    except LookupError as error:
        raise InputError(f'"{encoding}" is not a known encoding.') from error
    except UnicodeError as error:
        raise InputError(
            f"it is not {encoding} text ({error}). Try --encoding utf-16-le, or none."
        ) from error


def _in_whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Every line ends in a line feed alone, and no piece ends inside a quoted cell."""
    rest, after_return = b"", False
    for chunk in chunks:
        if b"\0" in chunk:
            raise InputError(
                "it is not text in the given encoding, nor of another known format. "
                "For Unicode text from Excel, pass --encoding utf-16."
            )
        chunk, after_return = chunk.removeprefix(b"\n" if after_return else b""), chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = re.sub(rb"\r(?!\n)", b"\n", chunk).replace(b"\r", b"")  # faster than replacing pairs
        end = chunk.rfind(b"\n") + 1
        lines, rest = (b"".join([rest, memoryview(chunk)[:end]]), chunk[end:]) if end else (b"", rest + chunk)
        if len(rest) - rest.rfind(b"\n") > LONGEST_LINE:
            raise InputError(f"a line passes the limit of {LONGEST_LINE >> 20} MB. Are samples in columns?")
        end = _end_outside_quotes(lines)
        if lines.count(b"\n", 0, 2**16) < LEAST_LINES:
            line = max(lines.split(b"\n", 2)[:2], key=len)
            counts = (line.count(mark.encode()) + 1 for mark in SEPARATORS if mark != BLANKS)
            require_few_enough_columns(max(*counts, len(line.split(None, MOST_FIELDS))), MOST_FIELDS)
            end = end if end > 2 * LONGEST_LINE or lines.count(b"\n") >= LEAST_LINES else 0
        rest = lines[end:] + rest
        if end:
            yield lines[:end]
    if rest := rest.removesuffix(b"\x1a"):  # with which DOS ended a file
        yield rest.removesuffix(b"\n") + b"\n"


def _end_outside_quotes(text: bytes) -> int:
    """A mark that stays open for a thousand lines is a stray one, as in 5" pipe."""
    end, is_open = len(text), b'"' in text and text.count(b'"') % 2
    for _ in range(1000):
        if not is_open or not end:
            return end
        start = text.rfind(b"\n", 0, end - 1) + 1
        end, is_open = start, is_open ^ text.count(b'"', start, end) % 2
    return len(text)


def _cells(text: bytes, dialect: Dialect, plain: Flags) -> tuple[pl.DataFrame, Positions]:
    """Text, but for the `plain` columns where they are all numbers. Polars splits all regular lines."""
    separator, width, original = dialect.separator, len(dialect.names), text
    ends = np.flatnonzero((codes := np.frombuffer(text, np.uint8)) == ord("\n"))
    places = np.append(np.flatnonzero(np.diff(ends, prepend=-1) > 1), len(ends))
    if len(places) * width > len(text) + MOST_EMPTY_CELLS:
        raise LineError(places[0], f"and those below it have far fewer cells than the {width:,} columns.")
    if separator == BLANKS and (b"\t" in text or (np.maximum(codes[1:], codes[:-1]) <= ord(BLANKS)).any()):
        lines = pl.Series([text.decode(errors="replace")]).str.split("\n").explode()
        lines = lines.str.extract_all(BLANK_SEPARATED_CELL).list.join(BLANKS)
        text, places = "\n".join(lines).encode(), np.append(np.flatnonzero(lines != ""), len(ends))
    elif b'"' in text:  # Polars sees a quote only at the very start of a cell
        text = re.sub(f'{re.escape(separator)} +"'.encode(), f'{separator}"'.encode(), text)
    if len(places) <= len(ends):
        text = re.sub(b"\n\n+", b"\n", text).lstrip(b"\n")

    is_comma, word = dialect.notation.decimal is Decimal.COMMA, dialect.missing_word
    read = partial(pl.read_csv, text, separator=separator, has_header=False, encoding="utf8-lossy")
    for typed in ([plain] if plain.any() else []) + [np.zeros(width, bool)]:
        schema = {str(at): pl.Float64 if own else pl.String for at, own in enumerate(typed.tolist())}
        nulls = dict.fromkeys(map(str, np.flatnonzero(typed)), word) if word else {}
        with suppress(pl.exceptions.PolarsError):
            cells = read(schema=schema, null_values=nulls or None, decimal_comma=is_comma)
            if len(cells) + 1 != len(places):
                break
            if _is_sound(cells, text, dialect):
                return cells, places
    return _irregular_cells(original, separator, width)


def _is_sound(cells: pl.DataFrame, text: bytes, dialect: Dialect) -> bool:
    """Whether Polars hid nothing: a short line, a line of NA, or a point that may group thousands."""
    if dialect.separator == BLANKS and cells.to_series(-1).has_nulls():
        return False
    if dialect.missing_word and pl.Float64 in cells.dtypes and cells.select(_HAS_NO_NUMBER.any()).item():
        return False
    if dialect.notation.decimal is Decimal.POINT or b"." not in text:
        return True
    labels = cells.select(pl.col(pl.String))
    return text.count(b".") <= sum(column.str.count_matches(".", literal=True).sum() for column in labels)


def _irregular_cells(text: bytes, separator: str, width: int) -> tuple[pl.DataFrame, Positions]:
    """As the head is split. It is slow, but takes 5" pipe and line breaks in quotes, and names a bad line."""
    lines = text.decode(errors="replace").split("\n")[:-1]
    rows = split_rows(lines, separator, width)
    for line, row in rows.items():
        if separator == BLANKS and len(row) != width:
            fault = f"has {len(row)} blank-separated cells where the others have {width}"
            raise LineError(line, f"{fault}. Write NA in empty cells.")
        if any(row[width:]):
            raise LineError(line, f"has more cells than the {width} columns.")
        row[:] = row[:width] + [""] * (width - len(row))
    cells = pl.DataFrame(list(rows.values()), dict.fromkeys(map(str, range(width)), pl.String), orient="row")
    return cells.select(pl.all().replace("", None)), np.array([*rows, len(lines)])


def sheet_as_text(path: Path, sheet: str | None) -> tuple[bytes, tuple[str, ...]]:
    """Comma-separated, with a line for each of the sheet's rows, and a note if there are other sheets."""
    import fastexcel

    @cache
    def cells(name: str) -> pl.DataFrame:
        """As text, fastexcel rounds numbers to nine decimals, so they are read a second time."""
        _require_compact(contents, name)
        load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
        texts, numbers = load(dtypes="string").to_polars(), load(dtypes="float").to_polars()
        return pl.DataFrame(
            number.cast(pl.String)
            .zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
            .str.replace_all(r"[\r\n]+", " ")
            for text, number in zip(texts, numbers, strict=True)
        )

    def holds_table(name: str) -> bool:
        """Notes may have a number or two, but not in several rows of several columns."""
        values = Notation(decimal=Decimal.POINT).read_rows(cells(name).head(600).rows()).values
        return bool(np.sum(np.isfinite(values).sum(axis=0) >= 2) >= 2)

    with opened(path) as file:
        contents = file.read()
    try:
        book = fastexcel.read_excel(contents)
        name, notes = chosen_sheet(book.sheet_names, sheet, "sheet", holds_table)
        return cells(name).write_csv(include_header=False).encode() if cells(name).width else b"", notes
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"it is not a workbook, or is damaged or has a password ({cause}).") from error


def _require_compact(contents: bytes, name: str) -> None:
    """The library makes room for every cell up to the farthest, and ends the process where it can't."""
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            sheets, links = (
                ElementTree.fromstring(archive.read(f"xl/{part}")).iter()
                for part in ("workbook.xml", "_rels/workbook.xml.rels")
            )
            own = next(each.attrib.values() for each in sheets if each.get("name") == name)
            target = next(each.attrib["Target"] for each in links if each.get("Id") in own)
            xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError):
        return  # another format, or damage that the library will name
    tags = pl.Series([xml.decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
    columns = tags.str.extract("([A-Z]+)").unique()
    column = max(columns, key=lambda letters: (len(letters), letters), default="")
    width = sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(column)))
    if (
        width
        and width * (last_row := int(re.findall(r"\d+", tags[-1])[0])) > 4 * len(tags) + MOST_EMPTY_CELLS
    ):
        raise InputError(
            f'the sheet "{name}" reaches to {column}{last_row}, but has only {len(tags):,} cells. '
            "Delete those that lie far from the table."
        )
