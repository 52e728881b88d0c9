"""Where a file's numbers wait between passes: in memory, or past a limit in a temporary file."""

import mmap
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Array
from eigentilt.matrices.blocks import in_order
from eigentilt.matrices.passes import Merge, Value, merged
from eigentilt.matrices.stacked import Parts

MOST_IN_MEMORY = 400 * 2**20
READ_AT_ONCE = 2  # Polars uses every core for one piece; a second fills the gaps
PLACE = "place"

Summary = TypeVar("Summary")


class Part(NamedTuple):
    values: Array
    labels: bytes | memoryview
    """An Arrow file with each row's `PLACE` in the piece, and the columns of text."""


class Store(Parts, Protocol):
    def take(self, tasks: Iterable[Callable[[], tuple[Part, Summary]]]) -> Iterator[Summary]:
        """Run the tasks and keep their parts. The summaries come in order."""


class _Spilled(NamedTuple):
    start: int
    length: int
    shape: tuple[int, ...]


class Shelf:
    def __init__(self) -> None:
        self._parts: list[Part | _Spilled] = []
        self._file: IO[bytes] | None = None
        self._size = 0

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
        with in_order(lambda at: tasks[at](self._loaded(self._parts[at])), list(tasks)) as results:
            return merged(merge, results)

    def _add(self, part: Part, summary: Summary) -> Summary:
        self._parts.append(part)
        self._size += part.values.nbytes + len(part.labels)
        if self._size > MOST_IN_MEMORY:
            try:
                self._parts = [
                    each if isinstance(each, _Spilled) else self._spilled(each) for each in self._parts
                ]
            except OSError as error:
                raise InputError(
                    f"its numbers can't be kept in {tempfile.gettempdir()} ({error.strerror}). "
                    "Set TMPDIR to a folder with 8 bytes free for each cell."
                ) from error
        return summary

    def _spilled(self, part: Part) -> _Spilled:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as the table)
            weakref.finalize(self, self._file.close)
        start = self._file.seek(self._file.tell() + -self._file.tell() % mmap.ALLOCATIONGRANULARITY)
        length = self._file.write(part.values.ravel("F").data) + self._file.write(part.labels)
        self._file.flush()
        return _Spilled(start, length, part.values.shape)

    def _loaded(self, part: Part | _Spilled) -> Part:
        """Mapped only while it is in use, so that its pages count as the process's no longer."""
        if isinstance(part, Part):
            return part
        assert self._file
        pages = mmap.mmap(self._file.fileno(), part.length, access=mmap.ACCESS_READ, offset=part.start)
        values = np.ndarray(part.shape, np.float64, pages, order="F")
        return Part(values, memoryview(pages)[values.nbytes :])
