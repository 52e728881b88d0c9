"""A file's cells, read once in pieces: numbers and labels go to a store, and statistics are added up."""

import io
import mmap
import tempfile
import weakref
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.dialect import FORMULA, Dialect, LineError
from eigentilt.io.tables.numbers import UNSURE, Decimal, Kind, Kinds, Notation, bits, has, settled_notation
from eigentilt.matrices.arrays import Array, Positions
from eigentilt.matrices.blocks import in_order
from eigentilt.matrices.passes import Merge, Value, merged
from eigentilt.matrices.stacked import Parts, Stacked, picked

MOST_FIELDS = 250_000  # columns, in text and Parquet
MOST_IN_MEMORY = 400 * 2**20
READ_AT_ONCE = 2  # Polars uses every core for one piece; a second fills the gaps
PLACE = "place"
INFINITE = 0  # among the kinds of `Statistics.examples`

Summary = TypeVar("Summary")
Piece = Callable[[], tuple[pl.DataFrame | Array, Positions | None]]
"""Gives cells, and unless they follow each other, the rows' places in the piece and then the piece's length.

A place counts lines or rows from the first of data, empty ones too. A frame's columns are named by position,
and are Float64 or String.
"""


@dataclass(frozen=True)
class Numbering:
    """What the user calls a place."""

    noun: str = "row"
    offset: int = 0
    files: Sequence[tuple[int, str]] = ()
    """A folder's, each with its first place."""

    def where(self, place: int) -> str:
        if not self.files:
            return f"{self.noun} {self.offset + place + 1}"
        start, name = self.files[bisect_right(self.files, place, key=lambda file: file[0]) - 1]
        return f"{self.noun} {place - start + 1} of {name}"

    def place(self, where: str) -> int:
        """Or -1."""
        number = int(next(filter(str.isdecimal, where.split()), "0"))
        places = (start + number - 1 for start, _ in self.files or [(-self.offset, "")])
        return next((place for place in places if place >= 0 and self.where(place) == where), -1)


@dataclass(frozen=True)
class Source:
    """What the reader of every format gives."""

    names: list[str]
    has_header: bool
    pieces: Callable[[Collection[int]], Iterable[Piece]]
    """Takes the columns to keep as text."""
    whole: Callable[[], tuple[str, pl.DataFrame, Positions | None]]
    """To write it again: the text above the data, and all cells as they are stored, as for a piece."""
    numbering: Numbering = Numbering()
    notes: tuple[str, ...] = ()
    index: tuple[int, ...] = ()
    """The columns that the file itself calls row names."""
    dialect: Dialect | None = None


class Part(NamedTuple):
    values: Array
    labels: bytes | memoryview
    """An Arrow file with each row's `PLACE` in the piece, and the columns of text."""


class Store(Parts, Protocol):
    """Where a table's parts wait between passes."""

    def take(self, tasks: Iterable[Callable[[], tuple[Part, Summary]]]) -> Iterator[Summary]:
        """Run the tasks and keep their parts. The summaries come in order."""


class SpillStore:
    """In memory, or past a limit in a temporary file that has no name and so can't be left behind."""

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self._parts: list[Part | Callable[[], Part]] = list(parts)
        self._file: IO[bytes] | None = None
        self._size = 0

    def __reduce__(self) -> tuple[type, tuple[list[Part]]]:
        parts = map(self._loaded, range(len(self._parts)))
        return SpillStore, ([Part(part.values, bytes(part.labels)) for part in parts],)

    def take(self, tasks: Iterable[Callable[[], tuple[Part, Summary]]]) -> Iterator[Summary]:
        running: deque[Future[tuple[Part, Summary]]] = deque()
        with ThreadPoolExecutor(READ_AT_ONCE) as pool:
            for task in tasks:
                running.append(pool.submit(task))
                if len(running) > READ_AT_ONCE:
                    yield self._add(*running.popleft().result())
            while running:
                yield self._add(*running.popleft().result())

    def run(self, tasks: Mapping[int, Callable[[Any], Value | None]], merge: Merge[Value]) -> Value | None:
        with in_order(lambda at: tasks[at](self._loaded(at)), list(tasks)) as results:
            return merged(merge, results)

    def _loaded(self, at: int) -> Part:
        return part if isinstance(part := self._parts[at], Part) else part()

    def _add(self, part: Part, summary: Summary) -> Summary:
        self._parts.append(part)
        self._size += part.values.nbytes + len(part.labels)
        try:
            if self._size > MOST_IN_MEMORY:
                self._parts = [self._spill(each) if isinstance(each, Part) else each for each in self._parts]
        except OSError as error:
            raise InputError(
                f"its numbers can't be kept in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with 8 bytes free for each cell."
            ) from error
        return summary

    def _spill(self, part: Part) -> Callable[[], Part]:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as the table)
            weakref.finalize(self, self._file.close)
        start = self._file.seek(self._file.tell() + -self._file.tell() % mmap.ALLOCATIONGRANULARITY)
        length = self._file.write(part.values.ravel("F").data) + self._file.write(part.labels)
        self._file.flush()
        return partial(_mapped, self._file.fileno(), start, length, part.values.shape)


def _mapped(file: int, start: int, length: int, shape: tuple[int, ...]) -> Part:
    """Only while it is in use, so that its pages count as the process's no longer."""
    pages = mmap.mmap(file, length, access=mmap.ACCESS_READ, offset=start)
    values = np.ndarray(shape, np.float64, pages, order="F")
    return Part(values, memoryview(pages)[values.nbytes :])


class Statistics(NamedTuple):
    """Arrays have an entry for each column."""

    n_places: int
    n_rows: int
    """Those that are not empty."""
    end: int
    """The row after the last that has a number, or says that one is missing."""
    n_numbers: Positions
    n_words: Positions
    sums: Array
    kinds: Kinds
    examples: dict[tuple[int, int], tuple[int, str]]
    """By kind and column, the place and text of the first cell that may be a fault."""

    @np.errstate(invalid="ignore", over="ignore")
    def then(self, later: "Statistics") -> "Statistics":
        moved = {key: (self.n_places + place, text) for key, (place, text) in later.examples.items()}
        return Statistics(
            self.n_places + later.n_places,
            self.n_rows + later.n_rows,
            self.n_rows + later.end if later.end else self.end,
            self.n_numbers + later.n_numbers,
            self.n_words + later.n_words,
            self.sums + later.sums,
            self.kinds | later.kinds,
            moved | self.examples,
        )


@dataclass(frozen=True)
class Stored:
    """All of a source's columns, as numbers and, where they have words, as text."""

    values: Stacked
    statistics: Statistics
    notation: Notation
    first_places: Positions
    """Of each part."""

    @classmethod
    def of(
        cls,
        source: Source,
        store: Store,
        decimal: Decimal | None,
        na: Sequence[str],
        as_text: Collection[int],
    ) -> "Stored":
        notation = source.dialect.notation if source.dialect else settled_notation(bits([0], 0), decimal, na)
        total, starts, places = None, [0], [0]
        tasks = (partial(_read, each, notation, as_text) for each in source.pieces(as_text))
        try:
            for own in store.take(tasks):
                total = total.then(own) if total else own
                starts.append(total.n_rows)
                places.append(total.n_places)
        except LineError as error:
            raise InputError(f"{source.numbering.where(places[-1] + error.line)} {error.fault}") from error
        if not total or not total.n_rows:
            raise InputError("it has no rows.")
        values = Stacked(store, np.array(starts), len(source.names), attrgetter("values"))
        return cls(values, total, notation, np.array(places))

    def texts(self, columns: Sequence[int], rows: Positions) -> tuple[Positions, list[pl.Series]]:
        """These rows' places, and their cells in these columns."""
        starts = self.values.starts
        found, order = picked(self.values.parts, starts, rows, partial(_texts, columns))
        none = {PLACE: pl.Int32, **dict.fromkeys(map(str, columns), pl.String)}
        places, *texts = (pl.concat(found)[order] if found else pl.DataFrame(schema=none)).get_columns()
        return places.to_numpy() + self.first_places[starts.searchsorted(rows, side="right") - 1], texts


def _texts(columns: Sequence[int], rows: Positions, part: Part) -> pl.DataFrame:
    kept = {column.name: column for column in pl.read_ipc(bytes(part.labels))[rows]}
    for column in (column for column in columns if str(column) not in kept):
        numbers = pl.Series(str(column), part.values[rows, column], nan_to_null=True)
        kept[str(column)] = numbers.cast(pl.String).str.strip_suffix(".0")
    texts = pl.col(pl.String).fill_null("").str.strip_chars().str.replace(f"^'({FORMULA})", "$1")
    return pl.DataFrame([kept[name] for name in (PLACE, *map(str, columns))]).with_columns(texts)


@np.errstate(invalid="ignore", over="ignore")
def _read(piece: Piece, notation: Notation, as_text: Collection[int]) -> tuple[Part, Statistics]:
    cells, places = piece()
    places, n_places = (np.arange(len(cells)), len(cells)) if places is None else (places[:-1], places[-1])
    texts: list[pl.Series] = []
    if isinstance(cells, pl.DataFrame):
        if all(column.dtype == pl.String or column.has_nulls() for column in cells):
            is_filled = pl.col(pl.Float64).is_not_null(), pl.col(pl.String).str.strip_chars() != ""
            kept = cells.select(pl.any_horizontal(is_filled).fill_null(False)).to_series()
            cells, places = cells.filter(kept), places[kept.to_numpy()]
        texts = cells.select(pl.col(pl.String)).get_columns()
    columns = np.array([int(text.name) for text in texts], np.intp)
    parsed, cell_kinds = notation.read_columns(pl.concat(texts or [pl.Series(dtype=pl.String)]), columns)
    if isinstance(cells, np.ndarray) or len(texts) == cells.width:
        values = parsed if texts else np.asarray(cells)
    else:
        values = cells.with_columns(map(pl.Series, map(str, columns), parsed.T)).to_numpy(writable=True)
    n_rows, width = values.shape
    end, examples = n_rows, {}
    if len(texts) == width or (n_rows and np.isnan(values[-1]).all()):
        says_missing = has(cell_kinds, Kind.MISSING).any(axis=1) if texts else False
        end = int(np.flatnonzero(~np.isnan(values).all(axis=1) | says_missing).max(initial=-1)) + 1
    notation.clear_codes(values)

    def note(kind: int, found: np.ndarray, among: Positions) -> None:
        for at in np.flatnonzero(found.any(axis=0)).tolist():
            row, column = int(found[:, at].argmax()), int(among[at])
            examples[kind, column] = int(places[row]), str(cells[row, column]).strip()

    sums, n_numbers, n_words = values.sum(axis=0), np.full(width, n_rows), np.zeros(width, np.intp)
    if len(odd := np.flatnonzero(~np.isfinite(sums))):
        given = ~np.isnan(gappy := values[:, odd])
        note(INFINITE, np.isinf(gappy), odd)
        sums[odd], n_numbers[odd] = gappy.sum(axis=0, where=given), given.sum(axis=0)
    kinds = bits(sums != 0, Kind.BARE)
    kinds[columns] |= np.bitwise_or.reduce(cell_kinds)
    for kind in (Kind.WORD, Kind.PERCENT, UNSURE):
        among = has(kinds[columns], kind)
        note(kind, found := has(cell_kinds[:, among], kind), own := columns[among])
        if kind == Kind.WORD:
            n_words[own] = found.sum(axis=0)
        elif kind == Kind.PERCENT and len(own):
            is_bare = (~found & (np.abs(values[:, own]) > 0)).any(axis=0)
            kinds[own] = kinds[own] & ~np.uint16(Kind.BARE) | bits(is_bare, Kind.BARE)

    labels = (text for text, at in zip(texts, columns, strict=True) if n_words[at] or at in as_text)
    index, file = pl.DataFrame([pl.Series(PLACE, places, pl.Int32), *labels]), io.BytesIO()
    index.write_ipc(file, compat_level=pl.CompatLevel.oldest())
    statistics = Statistics(int(n_places), n_rows, end, n_numbers, n_words, sums, kinds, examples)
    return Part(values, file.getvalue()), statistics
