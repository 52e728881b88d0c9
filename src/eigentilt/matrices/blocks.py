"""Work through a large matrix in pieces that fit the cache, one piece per core at a time."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from eigentilt.matrices.arrays import Array

CELLS_PER_BLOCK = 2**19
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_in_pool: ContextVar[bool] = ContextVar("in_pool", default=False)
# The BLAS thread count is global, so two callers must not set and restore it across each other.
_blas_lock = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def cores_for_blocks() -> Iterator[ThreadPoolExecutor]:
    """Give the cores that BLAS would use to whole blocks instead, since it spreads thin products badly.

    Hold this around a loop of passes: BLAS threads woken between them spin, and halve the speed.
    """
    if pool := _pool.get():
        yield pool
        return
    with _blas_lock:
        cores = max((library["num_threads"] for library in _blas().info()), default=1)
        with (
            _blas().limit(limits=1),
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
def in_order(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Iterator[Outcome]]:
    """The results of `work` on every core. What is left undone after an error or Ctrl-C is dropped."""
    if len(items) < 2 or _in_pool.get():
        yield map(work, items)
        return
    with (
        cores_for_blocks() as pool,
        closing(cast("Generator[Outcome, None, None]", pool.map(work, items))) as results,
    ):
        yield results


def join_blocks(work: Callable[[slice], NDArray[Any]], blocks: list[slice]) -> Array:
    """The results of `work`, side by side."""
    with in_order(work, blocks) as results:
        return np.hstack(list(results))
