"""Keep freed memory for the next block or batch, since fresh pages cost more than much of the work."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@cache
def keep_freed_memory() -> None:
    """Set the limits that glibc would settle on by itself, up to 64 MB in reserve.

    It changes the whole process for good, so only commands and workers call it, never the library.
    Dask starts its workers with a setting that stops it from doing so, which halves their speed.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(M_TRIM_THRESHOLD, 64 * 2**20)
