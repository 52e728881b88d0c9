"""Delimited text as a source of cells."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.cells import read_cells
from eigentilt.io.tables.decoding import LONGEST_LINE, in_whole_lines
from eigentilt.io.tables.layout import find_layout
from eigentilt.io.tables.plain import Plain, plain_columns
from eigentilt.io.tables.source import MOST_FIELDS, Piece, Source
from eigentilt.io.tables.splitting import BLANKS, SEPARATORS, first_lines
from eigentilt.matrices.inputs import require_few_enough_columns

LEAST_LINES = 32  # in a piece of a wide table, since each costs as much for a column as for many cells


def delimited_source(
    chunks: Callable[[], Iterable[bytes]],
    header: bool | None,
    *,
    separator: str | None = None,
    noun: str = "line",
    notes: tuple[str, ...] = (),
) -> Source:
    """The head that gives the layout is not read a second time, so that the file may be a pipe."""
    lines = _long_enough(in_whole_lines(chunks()))
    head = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    layout = find_layout(first_lines(head), header, separator)
    unread = [chain([head], lines)]

    def pieces(plain: Plain) -> Iterator[Piece]:
        texts = unread.pop() if unread else _long_enough(in_whole_lines(chunks()))
        first = next(texts, b"").removeprefix(codecs.BOM_UTF8).split(b"\n", layout.first_line)[-1]
        # Decimal commas are judged from cells of text, which the first piece supplies.
        yield partial(read_cells, first, layout, Plain() if plain.decimal_comma else plain)
        yield from (partial(read_cells, text, layout, plain) for text in texts)

    def whole() -> tuple[str, pl.DataFrame]:
        try:
            text = b"".join(in_whole_lines(chunks())).decode("utf-8-sig")
        except UnicodeError:
            text = "\ufffd"
        if "\ufffd" in text:
            raise InputError(
                "it is not text in the given encoding, so labels would be spoilt. Pass --encoding."
            )
        *above, data = text.split("\n", layout.first_line)
        return "".join(f"{line}\n" for line in above), read_cells(data.encode(), layout, Plain())

    plain = plain_columns(layout)
    source = Source(layout, partial(pieces, plain), whole, noun, notes, index=(0,) * layout.has_row_names)
    if plain.decimal_comma or not any(plain.columns):
        return source
    return replace(source, as_text=lambda: replace(source, pieces=partial(pieces, Plain())))


def _long_enough(texts: Iterator[bytes]) -> Iterator[bytes]:
    for text in texts:
        if text.count(b"\n", 0, 2**16) < LEAST_LINES:
            _require_few_enough_cells(text)
        while len(text) < 2 * LONGEST_LINE and _is_short(text) and (more := next(texts, None)):
            text += more
        yield text


def _is_short(text: bytes) -> bool:
    return text.count(b"\n", 0, 2**16) < LEAST_LINES and text.count(b"\n") < LEAST_LINES


def _require_few_enough_cells(text: bytes) -> None:
    line = max(text.split(b"\n", LEAST_LINES)[:LEAST_LINES], key=len)
    counts = (len(line.split()) if mark == BLANKS else line.count(mark.encode()) + 1 for mark in SEPARATORS)
    require_few_enough_columns(max(counts), MOST_FIELDS)
