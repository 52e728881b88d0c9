"""Whether a line above the numbers names their columns, and which name is whose."""

from collections import Counter
from itertools import filterfalse, pairwise, zip_longest

from eigentilt.errors import InputError
from eigentilt.io.tables.splitting import BLANKS, MISSING_WORDS, Row, is_number


class Body:
    """Rows that are surely data, as the pattern to hold the first lines against."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        columns = list(zip_longest(*rows, fillvalue=""))
        self.numeric = [at for at, cells in enumerate(columns) if any(map(is_number, cells))]
        self.filled = [at for at, cells in enumerate(columns) if any(cells)]
        self.used = len(self.filled)

    def numbers(self, row: Row) -> list[float]:
        cells = [row[at] for at in self.numeric if at < len(row)]
        return [float(cell.replace(",", ".").replace("−", "-")) for cell in cells if is_number(cell)]

    def _tally(self, row: Row) -> tuple[int, int]:
        """Numbers and words, in the columns that have numbers."""
        cells = [row[at] for at in self.numeric if at < len(row)]
        others = list(filterfalse(is_number, cells))
        return len(cells) - len(others), sum(cell.lower() not in MISSING_WORDS for cell in others)

    def count_words(self, row: Row) -> int:
        return self._tally(row)[1]

    def is_partly_data(self, row: Row) -> bool:
        return len(row) == self.width and self._tally(row)[0] > 0

    def is_data(self, row: Row) -> bool:
        numbers, words = self._tally(row)
        if words:
            return numbers >= words and len(row) == self.width
        return numbers > 0 or 0 < self.used <= sum(map(bool, row))


def header_among(rows: dict[int, Row], body: Body, separator: str) -> int | None:
    """The first of the lines that name the most columns. Titles come before it, and units may follow."""
    counts = {}
    for line, row in rows.items():
        names = without_comment_mark(row, separator)
        # Between blanks, a title in words has as many cells as it likes.
        if separator != BLANKS or len(names) in (body.width - 1, body.width):
            counts[line] = sum(map(bool, names))
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best is not None and 2 * counts[best] >= body.used else None


def realigned(names: Row, body: Body) -> Row:
    """A header that is typed to line up with its numbers has extra tabs between its names."""
    named = [at for at, name in enumerate(names) if name]
    if len(named) != body.used or named[-1] - named[0] + 1 == len(named):
        return names
    by_column = {column: names[at] for column, at in zip(body.filled, named, strict=True)}
    return [by_column.get(column, "") for column in range(max(body.width, body.filled[-1] + 1))]


def require_alignment(names: Row, body: Body) -> None:
    unnamed = [at for at in body.filled if 0 < at < len(names) and not names[at]]
    if unnamed and any(names[body.filled[-1] + 1 :]):
        raise InputError(
            f"the header does not line up with the numbers: field {unnamed[0] + 1} has no name, and "
            f'"{[*filter(None, names)][-1]}" has no cells. Put one tab between names.'
        )


def without_comment_mark(row: Row, separator: str) -> Row:
    """NumPy writes its header after a hash."""
    return row[1:] if separator == BLANKS and row[0] == "#" else [row[0].removeprefix("# "), *row[1:]]


def numbers_are_names(row: Row, body: Body, line: int) -> bool:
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
