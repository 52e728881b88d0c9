"""How a delimited file is laid out, settled once from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.numbers import Decimal, Flags, Kind, Kinds, Notation, has, settled_notation

BLANKS = " "
SEPARATORS = "\t;|," + BLANKS
BLANK_SEPARATED_CELL = r'"[^"]*"|\S+'
FORMULA = r"\s*[-+=@]"  # a spreadsheet would run it, but for an apostrophe, which is dropped on reading
CELLS_TO_JUDGE = 2**15
_CORNER = re.compile(r"(?i)(row.?name|sample|gene|probe|name|id|date|time|wave\w+|label|nm)s?([\W_]\D*)?")

Row = list[str]


class LineError(InputError):
    """A fault in a line, which is counted from 0 among the lines that were given."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(line, fault)
        self.line, self.fault = line, fault


@dataclass(frozen=True)
class Dialect:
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
    notation: Notation
    kinds: Kinds
    """What each column holds in the first rows of data."""
    plain: Flags
    """The columns that start with numbers which need no closer look."""
    missing_word: str
    """The first that stands for a missing number in those rows, if any."""


def split_rows(lines: Iterable[str], separator: str, width: int = 0) -> dict[int, Row]:
    """The rows that are not empty, by the line that they start on. With `width`, stray quotes are errors."""
    if separator == BLANKS:
        cells = enumerate(re.findall(BLANK_SEPARATED_CELL, line) for line in lines)
        return {number: [cell.strip('"') for cell in row] for number, row in cells if row}
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, start = {}, 0
    try:
        for row in reader:
            if width and "\n" in (text := separator.join(cell for cell in row if "\n" in cell)):
                parts = text.replace("\n", separator).split(separator)
                n_rows = max(0.75 * (len(re.findall("\n+", text)) - 1), 1)
                if text.count(separator) >= n_rows * (width - 1) and _are_numbers(parts).sum() > 1:
                    raise csv.Error
            if any(row := [cell.strip() for cell in row]):
                rows[start] = row
            start = reader.line_num
    except csv.Error as error:  # also for a cell past the module's limit of length
        fault = "has a quotation mark that takes the rows below it into one cell. Close or remove it."
        raise LineError(start, fault) from error
    return rows


def label_pattern(label: str) -> str:
    """The same for labels of one series, such as r9 and r10, or Ohio and Utah."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", label.strip()))


def find_dialect(
    lines: Sequence[str],
    *,
    header: bool | None = None,
    header_rows: int | None = None,
    decimal: Decimal | None = None,
    na: Sequence[str] = (),
    separator: str | None = None,
) -> Dialect:
    """From a file's first lines, without their ends. The options are those of `read_table`."""
    separator = separator or _separator(lines)
    try:
        head = _Head(split_rows(lines, separator), separator, na)
        first, start = head.header_and_data(header, header_rows)
        split_rows(lines[: head.lines[start]], separator, head.width)
    except LineError as error:
        raise InputError(f"line {error.line + 1} {error.fault}") from error
    names, n_joined = ([], 0) if first is None else head.names(first, start)
    names += [""] * (head.width - len(names))

    sample = [row[: len(names)] for row in head.rows[start : start + max(CELLS_TO_JUDGE // len(names), 4)]]
    values, cells = Notation(na).read_rows(sample, len(names))
    is_numeric = np.isfinite(values).sum(axis=0) > has(cells, Kind.WORD).sum(axis=0)
    kinds = np.bitwise_or.reduce(cells) * is_numeric
    notation = settled_notation(kinds, decimal, na, comma_separated=separator == ",")
    is_comma = notation.decimal is Decimal.COMMA
    unusual = Kind.POINT | Kind.POINT_UNSURE if is_comma else Kind.COMMA | Kind.COMMA_UNSURE
    unusual |= Kind.WORD | Kind.PERCENT | Kind.POINT_GROUPS | Kind.COMMA_GROUPS
    is_labelled = 2 * sum(not row[0] for row in sample) < len(sample)
    return Dialect(
        separator=separator,
        first_line=head.lines[start],
        skipped=start - n_joined,
        names=[re.sub(f"^'({FORMULA})", r"\1", name) or str(at) for at, name in enumerate(names)],
        has_header=first is not None,
        has_row_names=first is not None and not names[0] and is_labelled,
        notation=notation,
        kinds=kinds,
        plain=is_numeric & ~has(kinds, unusual),
        missing_word=next((sample[row][at] for row, at in np.argwhere(has(cells, Kind.MISSING))), ""),
    )


def _are_numbers(cells: Row) -> Flags:
    values = (
        Notation(decimal=Decimal.POINT).read_columns(pl.Series(cells, dtype=pl.String), np.arange(1)).values
    )
    return ~np.isnan(values[:, 0])


def _separator(lines: Sequence[str]) -> str:
    """The one that leaves most digits in numbers. In a tie the comma loses, since it may be a decimal one."""
    lines = [line[:4096] for line in lines if re.search(r"\d", line)][-8:]
    digits, shares = {}, {}
    for mark in (mark for mark in SEPARATORS if mark == BLANKS or any(mark in line for line in lines)):
        cells = [cell for row in split_rows(lines, mark).values() for cell in row if cell]
        numbers = [cell for cell in compress(cells, _are_numbers(cells)) if not cell.endswith(",")]
        digits[mark] = sum(map(str.isdigit, "".join(numbers)))
        shares[mark] = len(numbers) / max(len(cells), 1)
    best = max(list(digits)[:-1], key=digits.__getitem__, default=BLANKS)
    # Blanks also split labels such as "Run 3" or "3 May 2024", so they must beat the others clearly.
    margin = 0.25 if digits[best] and shares[BLANKS] < 1 else 0
    return BLANKS if shares[BLANKS] > shares[best] + margin else best


class _Head:
    """The first rows. The later half of those with numbers is surely data, and the pattern for the rest."""

    def __init__(self, rows: dict[int, Row], separator: str, na: Sequence[str]) -> None:
        self.lines, self.rows, self.separator = list(rows), list(rows.values()), separator
        has_commas = separator != "," and any("," in cell for row in self.rows[-1:] for cell in row[1:50])
        notation = Notation(na, Decimal.COMMA if has_commas else Decimal.POINT)
        self.values, self.kinds = notation.read_rows(self.rows)
        is_number, is_word = ~np.isnan(self.values), has(self.kinds, Kind.WORD)
        if not len(body := np.flatnonzero(is_number.any(axis=1))):
            raise InputError("no numbers were found in rows. Is it a table with one sample on each line?")
        self.body = body = body[len(body) // 2 :]
        lengths, is_filled = np.array(list(map(len, self.rows))), is_number | (self.kinds > 0)
        self.width = Counter(lengths[body].tolist()).most_common(1)[0][0]
        self.filled = np.flatnonzero(is_filled[body].any(axis=0))
        self.numeric = is_number[body].sum(axis=0) >= np.maximum(is_word[body].sum(axis=0), 1)
        self.numeric = self.numeric if self.numeric.any() else is_number[body].any(axis=0)
        self.n_numbers, self.n_words = is_number[:, self.numeric].sum(1), is_word[:, self.numeric].sum(1)
        self.n_filled, self.is_full = is_filled.sum(axis=1), lengths == self.width
        n_failed = has(self.kinds[:, self.numeric], Kind.NO_READING).sum(axis=1)
        is_plain = (self.n_words == 0) & ((self.n_numbers > 0) | (self.n_filled >= len(self.filled)))
        is_mixed = (self.n_words > 0) & (self.n_numbers + n_failed >= self.n_words)
        self.is_data = is_plain | (is_mixed & self.is_full)

    def header_and_data(self, header: bool | None, header_rows: int | None) -> tuple[int | None, int]:
        """The row with the columns' names, and the first of data."""
        # A preamble may have numbers too, but it does not fill most of a row with them.
        start = int(self.is_data.argmax() if self.is_data.any() else self.body[0])
        is_solid = self.is_data & (2 * self.n_filled > len(self.filled))
        solid = int(is_solid.argmax()) if is_solid.any() else start
        header = False if header_rows == 0 else header
        # Between blanks, a title in words has as many cells as it likes.
        sizes = {
            at: sum(map(bool, self._cells(at)))
            for at in range(solid)
            if not self.is_data[at]
            and (self.separator != BLANKS or self.width - len(self._cells(at)) in (0, 1))
        }
        first = max(sizes, key=sizes.__getitem__, default=None)
        if header is False:
            return None, next(filter(self._is_sample, range(start)), start)
        if first is None or 2 * sizes[first] < len(self.filled):
            first = start = solid if self.n_words[solid] or header else start
            if start + 1 == len(self.rows) or not (header or header_rows or self._are_names(start, None)):
                return None, start
        elif not header_rows and first + 1 == solid < len(self.rows) - 1 and self._are_names(solid, first):
            return first, next(filter(self._is_sample, range(solid + 1, len(self.rows))))
        while first + (header_rows or 0) > solid and sizes.get(first - 1, 0) > 1 and self.is_full[first - 1]:
            first -= 1  # the header's fullest row was not its first
        below = range(first + (header_rows or 1), len(self.rows))
        if (data := next(filter(self._is_sample, below), None)) is None:
            raise InputError("no numbers were found below the header.")
        return first, data

    def _cells(self, at: int) -> Row:
        """NumPy writes its header after a hash."""
        first, *rest = self.rows[at]
        return rest if self.separator == BLANKS and first == "#" else [first.removeprefix("# "), *rest]

    def _is_sample(self, at: int) -> bool:
        """However many of its cells are words. Otherwise it is a title, or holds units."""
        if self.is_data[at] or not self.is_full[at]:
            return bool(self.is_data[at])
        row, label = self.rows[at], label_pattern(self.rows[at][0])
        words = set(compress(row, self.numeric & has(self.kinds[at], Kind.WORD)))
        words = words - {"-"} or words  # among units, a dash says that there is none
        return bool(
            self.n_numbers[at]
            or ("0" in label and label == label_pattern(self.rows[self.body[0]][0]))
            or any(words.intersection(compress(later, self.numeric)) for later in self.rows[at + 1 :][:20])
        )

    def _are_names(self, at: int, header: int | None) -> bool:
        """Wavelengths, years or pandas' 0, 1, 2 as a header, or as the second row of one.

        Taken for data, they would be one wild row. One sign of names raises the question, and two settle it.
        """
        row, others = self.rows[at], self.body[self.body != at]
        columns = self.numeric & np.isfinite(self.values[at])
        own, data = self.values[at, columns], self.values[others][:, columns]
        if len(set(own)) < max(len(own), 2) or not len(others) or has(self.kinds[at], Kind.NO_READING).any():
            return False
        is_sorted = len(own) >= 3 and bool(_is_sorted(own))
        only_sorted = is_sorted and len(own) >= 4 and len(own) + len(data) >= 9 and not _is_sorted(data).any()
        is_whole = (own == own.round()).all() and len(own) + len(data) >= 5
        only_whole = bool(is_whole and (np.abs(data) > np.floor(np.abs(data))).any(axis=1).all())
        low, high = np.fmin.reduce(data, None), np.fmax.reduce(data, None)
        is_apart = len(own) >= 4 and bool(own.min() > high or own.max() < low)
        n_signs = is_sorted + only_whole + is_apart + (only_sorted and len(own) >= 8)

        labels = [self.rows[other][0] for other in others]
        is_labelled = 2 * labels.count("") < len(labels)
        is_labelled = is_labelled and (not self.numeric[0] or bool(_is_sorted(self.values[others, 0])))
        has_corner = is_labelled and row[0] not in labels and (not row[0] or _CORNER.fullmatch(row[0]))
        if header is not None:
            is_incomplete = len(set(self._cells(header)[1:]) - {""}) < self.numeric[1:].sum()
            is_sure, is_odd = n_signs >= 2 and (has_corner or is_incomplete), only_sorted and is_apart
        else:
            has_labels = not self.numeric[self.filled].all()
            is_sure = (
                (has_corner and (row[0] or n_signs or _is_sorted(own)))
                or (self.n_words[at] and (n_signs >= 2 or only_whole or (is_sorted and len(own) > 5)))
                or (has_labels and is_sorted and n_signs + (len(own) > 5) >= 3)
                or (only_whole and own.tolist() == list(range(len(own))))
            )
            is_unlike = is_labelled and label_pattern(row[0]) not in map(label_pattern, labels)
            is_odd = only_sorted or n_signs + bool(is_unlike and not self.numeric[0]) >= 2
        if is_odd and not is_sure:
            flags = "--header or --no-header" if header is None else "--header-rows 2 or --header-rows 1"
            cells = ", ".join(row[:4])
            raise InputError(f"line {self.lines[at] + 1} ({cells}, …) may hold names or data. Pass {flags}.")
        return bool(is_sure)

    def names(self, first: int, start: int) -> tuple[Row, int]:
        """With how many rows they took. Rows are joined only where one leaves names empty or alike."""
        names, n_joined = self._aligned(first), 1
        for at in [*range(first + 1, start), first - 1]:
            named = [name for column, name in compress(enumerate(names), self.numeric) if column or name]
            is_complete = len(set(named) - {""}) == len(named)
            if at >= 0 and not is_complete and len(row := self._cells(at)) == len(names) and any(row[1:]):
                upper, lower = (row, names) if at < first else (names, row)
                # A name over several columns is in the first of them alone.
                spread = pl.Series(upper[1:]).replace("", None).forward_fill().fill_null("")
                names = [" ".join(pair).strip() for pair in zip([upper[0], *spread], lower, strict=True)]
                n_joined += 1
        return names, n_joined

    def _aligned(self, at: int) -> Row:
        names, filled = self._cells(at), self.filled.tolist()
        named = [column for column, name in enumerate(names) if name]
        # A header that is typed to line up with its numbers has extra tabs between its names.
        if self.separator == "\t" and len(named) == len(filled) and named[-1] - named[0] >= len(named):
            by_column = dict(zip(filled, filter(None, names), strict=True))
            names = [by_column.get(column, "") for column in range(max(self.width, filled[-1] + 1))]
        if len(names) == self.width - 1 and self.width - 1 in filled:
            names = ["", *names]  # R gives the column of row names no header
        unnamed = [column for column in filled if 0 < column < len(names) and not names[column]]
        if self.separator == "\t" and unnamed and any(names[filled[-1] + 1 :]):
            raise InputError(
                f"the header does not line up with the numbers: field {unnamed[0] + 1} has no name, and "
                f'"{[*filter(None, names)][-1]}" has no cells. Put one tab between names.'
            )
        return names


def _is_sorted(values: np.ndarray) -> Flags:
    """Whether each row rises or falls all the way."""
    later, earlier = values[..., 1:], values[..., :-1]
    return np.asarray((later > earlier).all(axis=-1) | (later < earlier).all(axis=-1))
