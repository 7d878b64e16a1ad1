"""Tunes the C library's memory allocator, and Python's garbage collector."""

import ctypes
import gc
import mmap
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Each block is below the threshold for `mmap`, and their sum below that for trimming, so they stay in the heap.
_BLOCK, _BLOCKS = 30 << 20, 6


def keep_freed_memory() -> None:
    """Makes glibc keep freed memory. Otherwise it returns each large tensor's pages, and every step faults them in."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)


@cache
def use_huge_pages() -> None:
    """Asks Linux for huge pages for the next part of glibc's heap, which makes passes over large tensors faster.

    It marks some blocks and frees them again. They take up memory only once a later allocation uses them.
    """
    if platform.libc_ver()[0] != "glibc" or not hasattr(mmap, "MADV_HUGEPAGE"):
        return
    keep_freed_memory()
    libc, size = ctypes.CDLL(None), ctypes.c_size_t(_BLOCK)
    libc.valloc.restype = ctypes.c_void_p
    for block in [ctypes.c_void_p(libc.valloc(size)) for _ in range(_BLOCKS)]:
        libc.madvise(block, size, mmap.MADV_HUGEPAGE)  # A system without huge pages refuses, which does no harm.
        libc.free(block)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Stops the garbage collector for a while. Objects that are in no cycle are freed as usual."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
