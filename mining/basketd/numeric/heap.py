"""The C library's heap, where a fresh page costs more than the work done in it. Only glibc can be told any of this."""

import ctypes
from functools import cache
from mmap import PAGESIZE

from basketd.limits import MIB

WARM_BYTES = 24 * MIB  # free, and yet resident: what a large batch needs on its way through
LARGEST_KEPT_BYTES = 31 * MIB  # glibc learns nothing from a block of over 32 MiB
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8  # malloc.h

_LIBC = ctypes.CDLL(None)


def reuse_freed_memory() -> None:
    """A batch passes through several threads. With one heap, each reuses what the last freed and faults in no pages."""
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, 16 * MIB)
        mallopt(M_TRIM_THRESHOLD, 2 * WARM_BYTES)
        mallopt(M_TOP_PAD, WARM_BYTES)


@cache
def keep_freed_blocks() -> None:
    """For a process that is not ours, where nothing should be set for good.

    glibc returns large blocks at once, until it has seen a larger one freed. This frees one, without touching it.
    """
    bytes(LARGEST_KEPT_BYTES)


def warm_up() -> None:
    """Fault the pages in now, so that the first batches find the heap as later ones do.

    Small blocks fill its holes first, as a batch's arrays will.
    """
    [b"\1" * PAGESIZE for _ in range(WARM_BYTES // PAGESIZE)]


def release_free_memory() -> None:
    """glibc keeps what is freed in the middle of the heap. After a busy spell that is hundreds of MiB."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)
