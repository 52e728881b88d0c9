"""Work through a large matrix in pieces that fit the cache, one piece per core at a time."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from eigentilt.matrices.arrays import Array

CELLS_PER_BLOCK = 2**19
Item = TypeVar("Item")
Value = TypeVar("Value")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_in_pool: ContextVar[bool] = ContextVar("in_pool", default=False)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """The count is global, so the first caller lowers it and the last one restores it. None waits."""

    def __init__(self) -> None:
        self._lock, self._callers, self._cores, self._restore = threading.Lock(), 0, 1, ExitStack()

    def __enter__(self) -> int:
        with self._lock:
            if not self._callers:
                self._cores = max((library["num_threads"] for library in _blas().info()), default=1)
                self._restore.enter_context(_blas().limit(limits=1))
            self._callers += 1
            return self._cores

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._restore.close()


_one_blas_thread = _OneBlasThread()


@contextmanager
def cores_for_blocks() -> Iterator[ThreadPoolExecutor]:
    """Give the cores that BLAS would use to whole blocks instead, since it spreads thin products badly.

    Hold this around a loop of passes: BLAS threads woken between them spin, and halve the speed.
    """
    if pool := _pool.get():
        yield pool
        return
    with (
        _one_blas_thread as cores,
        ThreadPoolExecutor(cores, initializer=_in_pool.set, initargs=(True,)) as pool,
    ):
        token = _pool.set(pool)
        try:
            yield pool
        finally:
            _pool.reset(token)


def spans(length: int, width: int, at_least: int = 1) -> list[slice]:
    """Cut `length` lines of `width` cells into blocks of `at_least` lines or more."""
    step = max(CELLS_PER_BLOCK // width, at_least)
    return [slice(start, start + step) for start in range(0, length, step)]


@contextmanager
def in_order(work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Iterator[Value]]:
    """The results of `work` on every core. What is left undone after an error or Ctrl-C is dropped."""
    if len(items) < 2 or _in_pool.get():
        yield map(work, items)
        return
    with (
        cores_for_blocks() as pool,
        closing(cast("Generator[Value, None, None]", pool.map(work, items))) as results,
    ):
        yield results


def join_blocks(work: Callable[[slice], NDArray[Any]], blocks: list[slice]) -> Array:
    """The results of `work`, side by side."""
    with in_order(work, blocks) as results:
        return np.hstack(list(results))
