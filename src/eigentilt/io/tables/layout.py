"""Where the numbers are in a delimited file, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from eigentilt.errors import InputError

BLANKS = " "
BLANK_SEPARATED_CELL = r'"[^"]*"|\S+'
MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """How many lines come before the first row of data."""
    names: list[str]
    """One for each column: its header, or its position from 0."""
    has_header: bool
    has_row_names: bool
    """The first column is filled but has no header, which is how R and pandas write their index."""
    sample: list[Row]
    """The first rows of data."""


def find_layout(lines: list[str], header: bool | None) -> Layout:
    """`header` settles whether the first full row holds names, where its cells can't."""
    separator = _separator(lines)
    rows = split_rows(lines, separator)
    filled = {number: row for number, row in rows.items() if any(row)}
    with_numbers = [row for row in filled.values() if any(map(is_number, row))]
    if not with_numbers:
        raise InputError("no numbers were found. Is it a table with one sample on each line?")

    body = with_numbers[len(with_numbers) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    numeric = sorted({column for row in body for column, cell in enumerate(row) if is_number(cell)})
    used = len({column for row in body for column, cell in enumerate(row) if cell})

    def is_data(row: Row) -> bool:
        cells = [row[column] for column in numeric if column < len(row)]
        words = sum(not is_number(cell) and cell.lower() not in MISSING_WORDS for cell in cells)
        numbers = sum(map(is_number, cells))
        if words:
            return numbers >= words and len(row) == width
        return numbers > 0 or sum(map(bool, row)) >= used

    start = next((number for number, row in filled.items() if is_data(row)), None)
    if start is None:
        raise InputError("no row is mostly numbers. Is it a table with one sample on each line?")
    titles = [row for number, row in filled.items() if number < start]
    names = _header_among(titles, width, used, separator) if header is not False else None
    if names is None or _is_evenly_spaced(filled[start], numeric, body):
        later = [number for number in filled if number > start]
        if later and (header or (header is None and _numbers_are_names(filled[start], numeric, body, start))):
            names, start = filled[start], later[0]

    sample = [row for number, row in filled.items() if number >= start]
    has_header, names = names is not None, names or []
    if len(names) == width - 1 and any(row[-1] for row in sample if len(row) == width):
        names = ["", *names]  # R gives the column of row names no header
    names += [""] * (width - len(names))
    has_row_names = has_header and not names[0] and all(row[0] for row in sample)
    names = [name or str(at) for at, name in enumerate(names)]
    return Layout(separator, start, names, has_header, has_row_names, sample)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_rows(lines: list[str], separator: str) -> dict[int, Row]:
    """Rows by the line that they start on."""
    if separator == BLANKS:
        cells = (re.findall(BLANK_SEPARATED_CELL, line) for line in lines)
        return {number: [cell.strip('"') for cell in row] for number, row in enumerate(cells)}
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, start = {}, 0
    try:
        for row in reader:
            rows[start], start = [cell.strip() for cell in row], reader.line_num
    except csv.Error:  # a whole wide row taken for one cell: not this separator
        return {}
    return rows


def _separator(lines: list[str]) -> str:
    """The one that makes the largest share of the cells numbers."""

    def share_of_numbers(separator: str) -> float:
        cells = [cell for row in split_rows(lines[-8:], separator).values() for cell in row if cell]
        return sum(map(is_number, cells)) / max(len(cells), 1)

    lines = [line for line in lines if any(map(str.isdigit, line))]
    shares = {mark: share_of_numbers(mark) for mark in "\t;|," if any(mark in line for line in lines[-8:])}
    # Blanks also split labels such as "Run 3" or "3 May 2024", so they must beat the others clearly.
    shares[BLANKS] = share_of_numbers(BLANKS) - (1 if shares.get("\t") else 0.25)
    if shares.get(";") or shares.get("\t") or shares.get("|"):
        shares.pop(",", None)  # then commas are decimal ones
    return max(shares, key=lambda mark: shares[mark] or -1)


def _header_among(titles: list[Row], width: int, used: int, separator: str) -> Row | None:
    """The first of the lines that name the most columns. Titles come before it, and units may follow."""
    if separator == BLANKS:  # a title in words has as many cells as it likes
        titles = [row for row in titles if len(row) in (width - 1, width)]
    header = max(titles, key=lambda row: sum(map(bool, row)), default=[])
    return header if 2 * sum(map(bool, header)) >= used else None


def _values(row: Row, numeric: list[int]) -> list[float]:
    cells = [row[column] for column in numeric if column < len(row)]
    return [float(cell.replace(",", ".").replace("−", "-")) for cell in cells if is_number(cell)]


def _is_evenly_spaced(row: Row, numeric: list[int], body: list[Row]) -> bool:
    """Whether `row` counts in equal steps and the data does not."""

    def even(values: list[float]) -> bool:
        steps = [after - before for before, after in pairwise(values)]
        return len(steps) >= 2 and max(steps) - min(steps) < 0.02 * abs(steps[0])

    data = [_values(other, numeric) for other in body]
    whole = all(value.is_integer() for values in data for value in values)
    return even(_values(row, numeric)) and not any(map(even, data)) and (len(numeric) > 4 or not whole)


def _numbers_are_names(row: Row, numeric: list[int], body: list[Row], line: int) -> bool:
    """Wavelengths, years or pandas' 0, 1, 2 as a header. Taken for data, they would be one wild row."""
    values = _values(row, numeric)
    if any(row[column] and not is_number(row[column]) for column in numeric if column < len(row)):
        return False  # the stray word is reported with its cell
    if values[:1] == [0] and values == list(range(len(values))) and _is_evenly_spaced(row, numeric, body):
        return True
    data = [value for other in body if other is not row for value in _values(other, numeric)]
    ordered = len(values) >= 4 and sorted(set(values)) in (values, values[::-1])
    apart = ordered and bool(data) and (min(values) > max(data) or max(values) < min(data))
    if apart or _is_evenly_spaced(row, numeric, body):
        raise InputError(
            f"line {line + 1} ({', '.join(row[:4])}, …) may hold column names or data. "
            "Pass --header or --no-header."
        )
    return False
