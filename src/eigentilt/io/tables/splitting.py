"""Which mark separates a file's cells, and its first lines split at that mark."""

import csv
import re

BLANKS = " "
SEPARATORS = "\t;|," + BLANKS
BLANK_SEPARATED_CELL = r'"[^"]*"|\S+'
MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)

# What a spreadsheet would run. An apostrophe before it makes it text, and is dropped on reading.
FORMULA = r"\s*[-+=@]"
STRAY_QUOTE = "has a quotation mark that takes the rows below it into one cell. Close or remove it."

Row = list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def first_lines(text: bytes) -> list[str]:
    """Enough to get past a long preamble, but fewer where lines are long."""
    count = min(max(text.count(b"\n", 0, 2**16), 20), 500) + 1
    return [line.decode(errors="replace") for line in text.split(b"\n", count)[:count]]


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


def holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell is really rows of numbers between two stray marks, such as ditto marks."""
    if "\n" not in cell or cell.count(separator) < width - 1:
        return False
    return sum(is_number(part.strip()) for part in cell.replace("\n", separator).split(separator)) > 1


def find_separator(lines: list[str]) -> str:
    """The one that gives the most numbers. In a tie the comma loses, since it may be a decimal one."""
    lines = [line[:4096] for line in lines if any(map(str.isdigit, line))][-8:]
    counts, shares = {}, {}
    for mark in SEPARATORS:
        if mark == BLANKS or any(mark in line for line in lines):
            cells = [cell for row in split_rows(lines, mark).values() for cell in row if cell]
            counts[mark] = sum(map(is_number, cells))
            shares[mark] = counts[mark] / max(len(cells), 1)
    del counts[BLANKS]
    best = max(counts, key=counts.__getitem__, default=None)
    if best is None or not counts[best]:
        return BLANKS if shares[BLANKS] or best is None else best
    # Blanks also split labels such as "Run 3" or "3 May 2024", so they must beat the others clearly.
    return BLANKS if shares[BLANKS] > shares[best] + 0.25 or shares[BLANKS] == 1 > shares[best] else best
