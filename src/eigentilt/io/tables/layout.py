"""Where the numbers are in a delimited file, judged from its first lines."""

import re
from dataclasses import dataclass

from eigentilt.errors import InputError
from eigentilt.io.tables.headers import (
    Body,
    header_among,
    numbers_are_names,
    realigned,
    require_alignment,
    without_comment_mark,
)
from eigentilt.io.tables.splitting import (
    FORMULA,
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
    body = Body(with_numbers[len(with_numbers) // 2 :])
    start = next((line for line, row in filled.items() if body.is_data(row)), None)
    if start is None:
        raise InputError("no numbers were found in rows. Is it a table with one sample on each line?")

    # A preamble may have numbers too, but it does not fill most of a row with them.
    solid = (
        line for line, row in filled.items() if body.is_data(row) and 2 * sum(map(bool, row)) > body.used
    )
    first_solid = next(solid, start)
    above = {line: row for line, row in filled.items() if line < first_solid and not body.is_data(row)}
    header_line = None if header is False else header_among(above, body, separator)
    if header_line is not None or header is False:
        # From here on a full row with any number in it is data, however many of its cells are words.
        rows = ((line, row) for line, row in filled.items() if header_line is None or line > header_line)
        start = next(line for line, row in rows if body.is_data(row) or body.is_partly_data(row))
    elif start < max(filled) and (header or numbers_are_names(filled[start], body, start)):
        header_line, start = start, next(line for line in filled if line > start)

    for line, row in filled.items():
        if line < start and any(holds_rows(cell, separator, body.width) for cell in row):
            raise InputError(f"line {line + 1} {STRAY_QUOTE}")

    sample = [row for line, row in filled.items() if line >= start]
    has_header = header_line is not None
    names = [] if header_line is None else without_comment_mark(filled[header_line], separator)
    names = realigned(names, body) if separator == "\t" else names
    if len(names) == body.width - 1 and any(row[-1] for row in sample if len(row) == body.width):
        names = ["", *names]  # R gives the column of row names no header
    names = names + [""] * (body.width - len(names))
    if has_header and separator == "\t":
        require_alignment(names, body)
    return Layout(
        separator=separator,
        first_line=start,
        skipped=len(filled) - len(sample) - has_header,
        names=[re.sub(f"^'({FORMULA})", r"\1", name) or str(at) for at, name in enumerate(names)],
        has_header=has_header,
        has_row_names=has_header and not names[0] and all(row[0] for row in sample),
        sample=sample,
    )
