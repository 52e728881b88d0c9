"""Chosen columns of delimited text, as its lines arrive. A bad line is reported, and the reading goes on."""

import codecs
import io
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigentilt.errors import InputError, listed
from eigentilt.formatting import counted
from eigentilt.io.tables.dialect import BLANKS, SEPARATORS, Dialect, LineError, Row, find_dialect, split_rows
from eigentilt.io.tables.files import STANDARD_INPUT, Format, format_of, opened
from eigentilt.io.tables.numbers import Decimal, Kind, has, thousands
from eigentilt.io.tables.selection import CLOCK, SUMMARY
from eigentilt.io.tables.text import LONGEST_LINE, decoding
from eigentilt.matrices.arrays import Array

BYTES_PER_BATCH = 2**20
LONGEST_HEAD, LONGEST_TITLE = 500, 30  # lines
STAMP = rf"{CLOCK}|\d:\d\d"  # historians write 01-Mar-26 08:15
OPTIONS = ("exclude", "na", "header", "header_rows", "decimal", "encoding", "time")

Choose = Callable[[Sequence[str], bool], list[int]]
"""From the columns' names, and whether they come from a header, the positions of those to read."""


class Batch(NamedTuple):
    values: Array
    """NaN for a cell that is missing or no number."""
    times: list[str]
    faults: tuple[str, ...]


def can_stream(path: Path, options: Mapping[str, Any]) -> bool:
    """A pipe is taken for text, since a look at its first bytes would use them up."""
    is_text = path == STANDARD_INPUT or (path.exists() and not path.is_file() and not path.is_dir())
    with suppress(InputError):  # reading it says why
        is_text = is_text or format_of(path) is Format.TEXT
    return is_text and not any(value for key, value in options.items() if key not in OPTIONS)


def stream_rows(
    path: Path,
    names: Sequence[str],
    choose: Choose,
    *,
    exclude: Sequence[str] = (),
    encoding: str = "utf-8",
    time: str | None = None,
    **options: Any,
) -> Iterator[Batch]:
    """A batch for whatever lines have arrived. A header is expected to hold `names`, if there are any."""
    options = {key: value for key, value in options.items() if key in OPTIONS and value is not None}
    if isinstance(na := options.get("na", ()), str):
        na = [na]
    options |= {"na": tuple(map(str, na)), "decimal": options.get("decimal") and Decimal(options["decimal"])}
    source = "standard input" if path == STANDARD_INPUT else path
    try:
        arrivals = _lines(path, encoding)
        parser_of = partial(_Parser, choose, names, exclude, time, options["decimal"])
        head, parser = _head(arrivals, names, options, parser_of)
        dialect, n_rows = parser.dialect, 0
        if dialect.skipped and not dialect.has_header:
            fault = f"Line {dialect.first_line + 1} is the first row, and those above were skipped."
            yield Batch(np.zeros((0, len(parser.columns))), [], (fault,))
        for lines in chain([head[dialect.first_line :]], arrivals):
            for batch in parser.batches(lines):
                n_rows += len(batch.values)
                if len(batch.values) or batch.faults:
                    yield batch
        if not n_rows:
            raise InputError("no line of it could be read.")
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def _lines(path: Path, encoding: str) -> Iterator[list[str]]:
    with decoding(encoding):
        letters = codecs.getincrementaldecoder(encoding)(errors="replace")
        decoder, rest = io.IncrementalNewlineDecoder(letters, translate=True), ""
        file: Any
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else opened(path) as file:
            while chunk := file.read1(BYTES_PER_BATCH):
                *lines, rest = (rest[:LONGEST_LINE] + decoder.decode(chunk)).split("\n")
                if lines:
                    yield lines
        if rest := rest + decoder.decode(b"", final=True):
            yield [rest.removesuffix("\n")]


def _head(
    arrivals: Iterator[list[str]],
    names: Sequence[str],
    options: dict[str, Any],
    parser_of: Callable[[Dialect, list[str]], "_Parser"],
) -> tuple[list[str], "_Parser"]:
    """It waits for no more lines than it takes to settle the dialect."""
    head: list[str] = []
    problem = InputError("it is empty.")
    for lines in arrivals:
        head += lines
        head[0] = head[0].removeprefix("\ufeff")
        if "\0" in head[0]:
            raise InputError(
                "it is not text in the given encoding. For Unicode text from Excel, pass --encoding utf-16."
            )
        # A stray quotation mark in the data is that line's fault alone.
        sample = [line.replace('"', "") if line.count('"') % 2 else line for line in head[:LONGEST_HEAD]]
        patience = LONGEST_HEAD
        try:
            dialect = _dialect(sample, names, options)
            # Until the header arrives, a title with a number in it looks like a table of the wrong columns.
            patience = 0 if dialect.has_header and _folded(names) & _folded(dialect.names) else LONGEST_TITLE
            return head, parser_of(dialect, sample)
        except InputError as error:
            problem = error
            if len(head) >= patience:
                break
    raise problem


def _fold(text: str) -> str:
    """Files that are joined end to end keep their byte order marks, and may differ in capitals."""
    return text.removeprefix("\ufeff").strip().casefold()


def _folded(texts: Sequence[str]) -> set[str]:
    return set(map(_fold, texts)) - {""}


def _dialect(lines: list[str], names: Sequence[str], options: dict[str, Any]) -> Dialect:
    """A line with the expected names settles the header, and the width, however few or bad the rows are."""
    for at, line in enumerate(lines if names and options.get("header") is not False else ()):
        for separator in SEPARATORS if names[0].replace('"', '""') in line else "":
            header = split_rows([line], separator).get(0, [])
            if set(names) <= set(header) and (len(header) > 1 or separator == SEPARATORS[-1]):
                below = split_rows(lines[at + 1 :], separator)
                fitting = [number for number, row in below.items() if len(row) - len(header) in (0, 1)]
                known: dict[str, Any] = options | {
                    "header": True,
                    "separator": separator if len(header) > 1 else None,
                }
                dialect = find_dialect(
                    [line, *(lines[at + 1 + number] for number in fitting or below)], **known
                )
                units = dialect.first_line - 1
                return replace(
                    dialect, first_line=at + 1 + (fitting[units - 1] + 1 if units and fitting else 0)
                )
    return find_dialect(lines, **options)


class _Parser:
    def __init__(
        self,
        choose: Choose,
        names: Sequence[str],
        exclude: Sequence[str],
        time: str | None,
        decimal: Decimal | None,
        dialect: Dialect,
        head: list[str],
    ) -> None:
        self.dialect, self.decimal, self.line = dialect, decimal, dialect.first_line
        self.choose, self.exclude, self.time = choose, exclude, time
        self.above = _folded(head[: dialect.first_line] if dialect.has_header else [])
        # Names that are numbers could be a row's readings.
        self.wanted = {name for name in _folded(names) if re.search(r"[^\W\d]", name)}
        labels = set()
        if not (names and dialect.has_header):  # the columns go in order, so those that name the rows must go
            row = next(iter(split_rows(head[dialect.first_line :], dialect.separator).values()), [])
            labels = {
                at for at, cell in enumerate(row) if at < dialect.has_row_names or re.search(STAMP, cell)
            }
        self._take(dialect, labels)
        self.first_dialect, self.kinds = dialect, dialect.kinds[self.columns]

    def _take(self, dialect: Dialect, labels: Collection[int] = ()) -> None:
        self.dialect, names, time = dialect, dialect.names, self.time
        usable = [at for at, name in enumerate(names) if name not in self.exclude and at not in labels]
        self.columns = [usable[at] for at in self.choose([names[at] for at in usable], dialect.has_header)]
        # A header may end in separators that its rows lack.
        self.fewest = 1 + max([*self.columns, *(at for at, name in enumerate(names) if name != str(at))])
        self.fewest = self.fewest if dialect.has_header else len(names)
        if time is not None and time not in names:
            raise InputError(f'there is no column "{time}" of time stamps. It has {listed(names)}.')
        self.may_total: bool | None = None
        self.stamps = None if time is None else [names.index(time)]

    def batches(self, lines: list[str]) -> Iterator[Batch]:
        """A log that starts afresh writes its header again, and its columns may have moved."""
        start = 0
        for at, cells in self._headers(lines):
            yield self._parse(lines[start:at])
            start, self.line, dialect = at + 1, self.line + 1, self.first_dialect
            if _fold(lines[at]) not in self.above:
                names = [cell or str(column) for column, cell in enumerate(cells)]
                dialect = replace(dialect, names=names, has_header=True)
            try:
                self._take(dialect)
            except InputError as error:
                raise InputError(f"line {self.line} is a new header. {error}") from error
            yield self._parse([])._replace(faults=(f"Line {self.line} repeats the header, and was skipped.",))
        yield self._parse(lines[start:])

    def _headers(self, lines: list[str]) -> Iterator[tuple[int, Row]]:
        """The lines that hold most of the names. A search for a few of them spares splitting the others."""
        few = sorted(self.wanted, key=lambda name: (-len(name), name))[:3]
        text = "\n".join(lines).casefold()
        few = [name for name in few if name in text]
        for at, line in enumerate(lines if few else ()):
            if any(name in line.casefold() for name in few):
                cells = self._alone(line.removeprefix("\ufeff"))
                is_row = any(
                    re.fullmatch(r"[-+.,\d]+", cell) for cell in set(cells) - set(self.dialect.names)
                )
                if not is_row and 2 * len(self.wanted & _folded(cells)) > len(self.wanted):
                    yield at, cells

    def _parse(self, lines: list[str]) -> Batch:
        first, self.line = self.line + 1, self.line + len(lines)
        cells, numbers, faults = self._cells(lines, first)
        if numbers and self.may_total is None:  # a historian may well write "Average" on every line
            self.may_total = 0 not in self.columns and not re.search(SUMMARY, cells[0, 0].strip())
        if self.may_total and (totals := cells[:, 0].str.strip_chars().str.contains(SUMMARY)).any():
            faults |= {
                numbers[at]: f"Line {numbers[at]} is a summary, and was skipped." for at in totals.arg_true()
            }
            cells, numbers = cells.filter(~totals), [number for number in numbers if number not in faults]
        if not numbers:
            return Batch(
                np.zeros((0, len(self.columns))), [], tuple(faults[number] for number in sorted(faults))
            )
        values, unread = self._numbers(cells[:, self.columns])
        for row, at in np.argwhere(unread).tolist():
            cell = (
                f'column "{self.dialect.names[self.columns[at]]}" holds "{cells[row, self.columns[at]][:40]}"'
            )
            fault = "is no number" if has(unread[row, at], Kind.WORD) else "needs --decimal point or comma"
            faults.setdefault(numbers[row], f"Line {numbers[row]}, {cell}, which {fault}, so it is missing.")
        return Batch(values, self._times(cells, numbers), tuple(faults[number] for number in sorted(faults)))

    def _cells(self, lines: list[str], first: int) -> tuple[pl.DataFrame, list[int], dict[int, str]]:
        """The cells of the lines that can be split, their numbers, and what is wrong with the others."""
        separator, names = self.dialect.separator, self.dialect.names
        width, text = len(names), "\n".join(lines)
        schema = dict.fromkeys(map(str, range(width)), pl.String)
        is_regular = all(line.count(separator) == width - 1 and line.strip(separator + " ") for line in lines)
        repeats = {at for at, line in enumerate(lines) if _fold(line) in self.above}
        if lines and is_regular and separator != BLANKS and '"' not in text and not repeats:
            cells = pl.Series(lines).str.split_exact(separator, width - 1).struct.unnest()
            return cells, list(range(first, first + len(lines))), {}
        rows, faults = {}, {}
        if (
            len(self.columns) == width > 1
        ):  # with no time stamp, a spreadsheet's spare line looks like an outage
            empty = [at for at, line in enumerate(lines) if line.replace(" ", "") == separator * (width - 1)]
            faults = {first + at: f"Line {first + at} has no readings, and was skipped." for at in empty}
        try:
            split = split_rows(lines, separator, width)
        except LineError:
            split = {at: self._alone(line) for at, line in enumerate(lines) if line.strip()}
        for at, row in split.items():
            if at in repeats:
                faults[first + at] = f"Line {first + at} repeats the header, and was skipped."
            elif len(row) < self.fewest or any(row[width:]):
                faults[first + at] = (
                    f"Line {first + at} has {counted(len(row), 'cell')}, not {width}, and was skipped."
                )
            else:
                rows[first + at] = (row + [""] * width)[:width]
        return pl.DataFrame(list(rows.values()), schema, orient="row"), list(rows), faults

    def _alone(self, line: str) -> Row:
        try:
            return split_rows([line], self.dialect.separator).get(0, [])
        except LineError:
            return [line]

    def _numbers(self, cells: pl.DataFrame) -> tuple[Array, np.ndarray]:
        """With the kind of each unread cell. Later lines may show that a mark groups thousands."""
        text, places, notation = pl.concat(cells.get_columns()), np.arange(cells.width), self.dialect.notation
        values, kinds = replace(notation, grouping=np.zeros(1, np.uint16)).read_columns(text, places)
        self.kinds = self.kinds | np.bitwise_or.reduce(kinds)
        grouping, unsettled = thousands(self.kinds, self.decimal, self.dialect.separator == ",")
        if (kinds & grouping).any():
            values = replace(notation, grouping=grouping).read_columns(text, places).values
        unread = kinds & (unsettled | np.uint16(Kind.WORD))
        return np.ascontiguousarray(np.where(unread, np.nan, values)), unread

    def _times(self, cells: pl.DataFrame, numbers: list[int]) -> list[str]:
        """A date, a time or both, or else a first column that is no sensor, or else the line."""
        if self.stamps is None:
            others = [at for at in range(cells.width) if at not in self.columns]
            clocks = [at for at in others if re.search(STAMP, cells[0, at].strip())]
            both = (
                len(clocks) > 1
                and ":" not in cells[0, clocks[0]]
                and ":" in cells[0, clocks[1]].replace(".", ":")
            )
            self.stamps = clocks[: 1 + both] or [at for at in others[:1] if at == 0]
        stamps = (
            [" ".join(row).strip() for row in cells[:, self.stamps].rows()]
            if self.stamps
            else [""] * len(numbers)
        )
        return [stamp or f"line {number}" for stamp, number in zip(stamps, numbers, strict=True)]
