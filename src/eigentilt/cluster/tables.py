"""A table that stays on a cluster's workers, each of which reads its own part of the files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eigentilt.cluster.connection import connected
from eigentilt.errors import InputError
from eigentilt.io.tables.files import Format, format_of
from eigentilt.io.tables.store import Part, Store, Summary
from eigentilt.matrices.chunks import Chunks, on_worker


class _Spread(Chunks):
    def take(self, tasks: Iterable[Callable[[], tuple[Part, Summary]]]) -> Iterator[Summary]:
        """If a worker is lost, Dask reads its parts again."""
        from dask.base import compute, persist
        from dask.delayed import delayed

        read = [delayed(on_worker(task), pure=False, nout=2)() for task in tasks]
        kept = persist(*(each[0] for each in read), *(each[1] for each in read))  # type: ignore[no-untyped-call]
        self._parts = kept[: len(read)]
        yield from compute(*kept[len(read) :])  # type: ignore[no-untyped-call]


@contextmanager
def spread_over(address: str, path: Path) -> Iterator[Callable[[], Store]]:
    """A `store` for `read_table`. The table can be used until the block ends."""
    if not (path.is_file() or path.is_dir()) or format_of(path) is not Format.PARQUET:
        raise InputError(
            f"{path}: --scheduler takes a Parquet file or a folder of them, which workers can share."
        )
    with connected(address):
        yield _Spread
