"""One image on each core. That is faster than sharing out every small operation among the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Barrier
from typing import TypeVar

import torch
from torch import Tensor

Value = TypeVar("Value")


def parallel_map(work: Callable[[Tensor], Value], images: Iterable[Tensor]) -> list[Value]:
    """Apply `work` to each image. Even a lone one gets one core, so that it always rounds alike."""
    return list(_pool(torch.get_num_threads(), os.getpid()).map(work, images))


@lru_cache(maxsize=1)
def _pool(cores: int, process: int) -> ThreadPoolExecutor:
    """It lasts, since each thread caches its own kernels. A fork loses them, hence `process`."""
    pool, all_started = ThreadPoolExecutor(cores), Barrier(cores)

    def confine(_: int) -> None:
        torch.get_num_threads()  # PyTorch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    try:
        list(pool.map(confine, range(cores)))
    finally:
        all_started.abort()  # after Ctrl-C, a thread left waiting would keep the process from ending
        torch.set_num_threads(cores)  # the setting is each thread's own, but the last one is also the default
    return pool
