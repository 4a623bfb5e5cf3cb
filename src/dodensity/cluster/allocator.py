"""Lets a Dask worker reuse its memory from one array to the next.

Dask starts workers with `MALLOC_TRIM_THRESHOLD_` set. glibc then hands every freed array back to
the system, and the page faults of the next one cost several times the arithmetic on it.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_DEFAULT_BYTES = 128 * 2**10
_REUSED_BYTES = 32 * 2**20  # as far as glibc raises its own threshold, where none is set

_guard = Lock()
_n_tasks = 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The worker's own settings return when the last such task ends."""
    _count_task(1)
    try:
        yield
    finally:
        _count_task(-1)


def _count_task(change: int) -> None:
    global _n_tasks
    own = [os.environ.get(f"MALLOC_{name}_THRESHOLD_", "") for name in ("TRIM", "MMAP")]
    if not own[0].isdigit() or platform.libc_ver()[0] != "glibc":
        return
    with _guard:
        _n_tasks += change
        trim, mmap = (int(value) if value.isdigit() else _DEFAULT_BYTES for value in own)
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 8 * _REUSED_BYTES if _n_tasks else trim)
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES if _n_tasks else mmap)
