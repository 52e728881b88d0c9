"""Parts that Dask computes, on whichever scheduler is in use."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from eigentilt.heap import keep_freed_memory
from eigentilt.matrices.arrays import as_matrix
from eigentilt.matrices.passes import Merge, Value, merged
from eigentilt.matrices.stacked import Stacked

MERGED_AT_ONCE = 8


class Chunks:
    def __init__(self, parts: Sequence[Any] = ()) -> None:
        self._parts = parts

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A task may refer to its table, but it is handed its own rows and must not bring the others."""
        return Chunks, ()

    def run(self, tasks: Mapping[int, Callable[[Any], Value | None]], merge: Merge[Value]) -> Value | None:
        from dask.delayed import delayed

        results = [delayed(on_worker(task), pure=False)(self._parts[at]) for at, task in tasks.items()]
        join = delayed(partial(_merged_copies, merge), pure=False)
        while len(results) > 1:
            results = [
                join(results[at : at + MERGED_AT_ONCE]) for at in range(0, len(results), MERGED_AT_ONCE)
            ]
        return results[0].compute() if results else None


def on_worker(task: Callable[..., Value]) -> Callable[..., Value]:
    """As a closure, since Dask would search a task's arguments for keys and collections."""

    def run(*parts: Any) -> Value:
        keep_freed_memory()
        return task(*parts)

    return run


def _merged_copies(merge: Merge[Value], results: list[Value | None]) -> Value | None:
    """Dask runs a task again if its worker is lost, so its inputs must stay as they are."""
    return merged(merge, deepcopy(results))


def stacked_chunks(array: Any) -> Stacked:
    """Of a Dask array whose chunks have known sizes."""
    array = array.rechunk({1: -1})
    return Stacked(
        Chunks(array.to_delayed()[:, 0].tolist()), np.cumsum([0, *array.chunks[0]]), array.shape[1], as_matrix
    )
