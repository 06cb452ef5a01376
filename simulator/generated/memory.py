"""Letting one group of patients use the memory that the one before it freed."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h, and mallopt(3).
TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD = -1, -2, -3
TUNINGS = "MALLOC_TRIM_THRESHOLD_", "MALLOC_TOP_PAD_", "MALLOC_MMAP_THRESHOLD_"
USUAL_PAD, THREAD_HEAP, MOST_FROM_HEAP = 128 << 10, 64 << 20, 32 << 20


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Meanwhile, glibc keeps what threads free. Getting it anew would take a fifth of their time.

    The two thresholds stay where glibc itself puts them once a large array has been freed.
    Nothing is changed if the environment tunes the allocator, as Dask's does for its workers.
    """
    tuned = os.environ.keys() & TUNINGS or "glibc.malloc." in os.environ.get("GLIBC_TUNABLES", "")
    if tuned or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(MMAP_THRESHOLD, MOST_FROM_HEAP)
    libc.mallopt(TRIM_THRESHOLD, 2 * MOST_FROM_HEAP)
    libc.mallopt(TOP_PAD, THREAD_HEAP)
    try:
        yield
    finally:
        libc.mallopt(TOP_PAD, USUAL_PAD)
        libc.malloc_trim(0)
