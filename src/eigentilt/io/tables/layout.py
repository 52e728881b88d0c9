"""Where the numbers are in a delimited file, judged from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from eigentilt.errors import InputError
from eigentilt.io.tables.splitting import (
    BLANKS,
    FORMULA,
    MISSING_WORDS,
    STRAY_QUOTE,
    Row,
    find_separator,
    holds_rows,
    is_number,
    split_rows,
)


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """How many lines come before the first row of data."""
    skipped: int
    """How many of those hold something other than the header."""
    names: list[str]
    """One for each column: its header, or its position from 0."""
    has_header: bool
    has_row_names: bool
    """The first column is filled but has no header, which is how R and pandas write their index."""
    sample: list[Row]
    """The first rows of data."""


def find_layout(lines: list[str], header: bool | None, separator: str | None = None) -> Layout:
    """`header` settles whether the first full row holds names, where its cells can't."""
    separator = separator or find_separator(lines)
    filled = {line: row for line, row in split_rows(lines, separator).items() if any(row)}
    with_numbers = [row for row in filled.values() if any(map(is_number, row))]
    body = _Body(with_numbers[len(with_numbers) // 2 :])
    start = next((line for line, row in filled.items() if body.is_data(row)), None)
    if start is None:
        raise InputError("no numbers were found in rows. Is it a table with one sample on each line?")

    # A preamble may have numbers too, but it does not fill most of a row with them.
    solid = (
        line for line, row in filled.items() if body.is_data(row) and 2 * sum(map(bool, row)) > body.used
    )
    first_solid = next(solid, start)
    above = {line: row for line, row in filled.items() if line < first_solid and not body.is_data(row)}
    header_line = None if header is False else _header_among(above, body, separator)
    if header_line is not None or header is False:
        # From here on a full row with any number in it is data, however many of its cells are words.
        rows = ((line, row) for line, row in filled.items() if header_line is None or line > header_line)
        start = next(line for line, row in rows if body.is_data(row) or body.is_partly_data(row))
    elif start < max(filled) and (header or _numbers_are_names(filled[start], body, start)):
        header_line, start = start, next(line for line in filled if line > start)

    for line, row in filled.items():
        if line < start and any(holds_rows(cell, separator, body.width) for cell in row):
            raise InputError(f"line {line + 1} {STRAY_QUOTE}")

    sample = [row for line, row in filled.items() if line >= start]
    has_header = header_line is not None
    names = [] if header_line is None else _without_comment_mark(filled[header_line], separator)
    names = _realigned(names, body) if separator == "\t" else names
    if len(names) == body.width - 1 and any(row[-1] for row in sample if len(row) == body.width):
        names = ["", *names]  # R gives the column of row names no header
    names = names + [""] * (body.width - len(names))
    if has_header and separator == "\t":
        _require_alignment(names, body)
    return Layout(
        separator=separator,
        first_line=start,
        skipped=len(filled) - len(sample) - has_header,
        names=[re.sub(f"^'({FORMULA})", r"\1", name) or str(at) for at, name in enumerate(names)],
        has_header=has_header,
        has_row_names=has_header and not names[0] and all(row[0] for row in sample),
        sample=sample,
    )


class _Body:
    """Rows that are surely data, as the pattern to hold the first lines against."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        self.numeric = sorted({at for row in rows for at, cell in enumerate(row) if is_number(cell)})
        self.filled = sorted({at for row in rows for at, cell in enumerate(row) if cell})
        self.used = len(self.filled)

    def numbers(self, row: Row) -> list[float]:
        cells = [row[at] for at in self.numeric if at < len(row)]
        return [float(cell.replace(",", ".").replace("−", "-")) for cell in cells if is_number(cell)]

    def count_words(self, row: Row) -> int:
        cells = [row[at] for at in self.numeric if at < len(row)]
        return sum(not is_number(cell) and cell.lower() not in MISSING_WORDS for cell in cells)

    def is_partly_data(self, row: Row) -> bool:
        return len(row) == self.width and bool(self.numbers(row))

    def is_data(self, row: Row) -> bool:
        if words := self.count_words(row):
            return len(self.numbers(row)) >= words and len(row) == self.width
        return bool(self.numbers(row)) or 0 < self.used <= sum(map(bool, row))


def _header_among(rows: dict[int, Row], body: _Body, separator: str) -> int | None:
    """The first of the lines that name the most columns. Titles come before it, and units may follow."""
    counts = {}
    for line, row in rows.items():
        names = _without_comment_mark(row, separator)
        # Between blanks, a title in words has as many cells as it likes.
        if separator != BLANKS or len(names) in (body.width - 1, body.width):
            counts[line] = sum(map(bool, names))
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best is not None and 2 * counts[best] >= body.used else None


def _realigned(names: Row, body: _Body) -> Row:
    """A header that is typed to line up with its numbers has extra tabs between its names."""
    named = [at for at, name in enumerate(names) if name]
    if len(named) != body.used or named[-1] - named[0] + 1 == len(named):
        return names
    by_column = {column: names[at] for column, at in zip(body.filled, named, strict=True)}
    return [by_column.get(column, "") for column in range(max(body.width, body.filled[-1] + 1))]


def _require_alignment(names: Row, body: _Body) -> None:
    unnamed = [at for at in body.filled if 0 < at < len(names) and not names[at]]
    if unnamed and any(names[body.filled[-1] + 1 :]):
        raise InputError(
            f"the header does not line up with the numbers: field {unnamed[0] + 1} has no name, and "
            f'"{[*filter(None, names)][-1]}" has no cells. Put one tab between names.'
        )


def _without_comment_mark(row: Row, separator: str) -> Row:
    """NumPy writes its header after a hash."""
    return row[1:] if separator == BLANKS and row[0] == "#" else [row[0].removeprefix("# "), *row[1:]]


def _numbers_are_names(row: Row, body: _Body, line: int) -> bool:
    """Wavelengths, years or pandas' 0, 1, 2 as a header. Taken for data, they would be one wild row."""
    others = [other for other in body.rows if other is not row]
    first, data = body.numbers(row), [body.numbers(other) for other in others]
    if body.count_words(row) or not others or len(first) < 2:
        return False  # a stray word is reported with its cell
    has_row_names = all(other[0] for other in others) and (
        0 not in body.numeric or _rises([values[0] for values in data])
    )
    if has_row_names and not row[0] and _rises_or_falls(first):
        return True  # the empty corner above them

    cells = [value for values in data for value in values]
    only_whole_row = all(map(float.is_integer, first)) and not any(
        all(map(float.is_integer, values)) for values in data
    )
    if first == list(range(len(first))) and only_whole_row:
        return True
    unlike_data = (
        (len(data) >= 5 or len(first) >= 6) and len(first) >= 4 and not any(map(_rises_or_falls, data)),
        (len(data) >= 5 or len(first) >= 3) and only_whole_row,
        len(first) >= 4 and (min(first) > max(cells) or max(first) < min(cells)),
        # "Date" above dates
        0 not in body.numeric and not _has_digit(row[0]) and all(_has_digit(other[0]) for other in others),
    )
    if _rises_or_falls(first) and any(unlike_data):
        raise InputError(
            f"line {line + 1} ({', '.join(row[:4])}, …) may hold column names or data. "
            "Pass --header or --no-header."
        )
    return False


def _rises(values: list[float]) -> bool:
    return all(before < after for before, after in pairwise(values))


def _rises_or_falls(values: list[float]) -> bool:
    return _rises(values) or _rises(values[::-1])


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
