"""How much memory the process may use, and how it uses less."""

import ctypes
import mmap
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.abc import MetaPathFinder
from pathlib import Path

from basketd.limits import LEAST_ROOM, MIB

RESIDENT_WHEN_IDLE = 256 * MIB
# In /proc/self/smaps: a read-only mapping of a library, with its addresses and its lines of figures.
LIBRARY_MAPPING = r"(?m)^(\w+)-(\w+) r-.p .*\.so[.\d]*\n((?:[A-Z].*\n)+)"


class _NoPandas(MetaPathFinder):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("The daemon does without pandas.", name=fullname)


def do_without_pandas() -> None:
    """Arrow imports it wherever it happens to be installed, which costs 35 MiB."""
    sys.meta_path.insert(0, _NoPandas())


def do_without_huge_scratch() -> None:
    """Call it before NumPy is imported, which would ask for huge pages for every large array.

    Most of ours are scratch that is only partly written. Those that get filled ask for themselves, in `roomy_zeros`.
    """
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")


def share_the_heap_with_arrow() -> None:
    """Call it before Arrow is imported. Its own allocator would keep up to 66 MiB after a large delivery."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def let_go_of_library_code() -> None:
    """Most of it has run once and for all, as LLVM's 60 MiB have after linking the kernels. The rest comes back on use.

    Only mappings that nothing has written to are dropped, since those are the same as their files.
    """
    libc = ctypes.CDLL(None)
    with suppress(OSError):
        for start, end, figures in re.findall(LIBRARY_MAPPING, Path("/proc/self/smaps").read_text(errors="replace")):
            if not re.search(r"(?m)^(Anonymous|Swap): +[1-9]", figures):
                size = int(end, 16) - int(start, 16)
                libc.madvise(ctypes.c_void_p(int(start, 16)), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory, or the lowest limit on the process's cgroup and those above it."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits(root)])


def default_search_memory(limit: int) -> int:
    """The last results, the new ones and a query's own search can all be held at once, beside the baskets."""
    return min(max((limit - RESIDENT_WHEN_IDLE) // 4, 32 * MIB), 4096 * MIB) // MIB * MIB


def room_under(limit: int) -> int:
    """What a delivery may take now. Pages of files, such as the libraries', can be dropped, and so count as free."""
    resident = of_files = 0
    with suppress(OSError):
        resident, of_files = map(int, Path("/proc/self/statm").read_bytes().split()[1:3])
    return max(limit - (resident - of_files) * os.sysconf("SC_PAGE_SIZE"), LEAST_ROOM)


def recent_room_under(limit: int) -> int:
    """The same as of this second, which is good enough for a small delivery and spares each a system call."""
    return _room_in_second(limit, int(time.monotonic()))


@lru_cache(maxsize=1)
def _room_in_second(limit: int, second: int) -> int:
    return room_under(limit)


def _cgroup_limits(root: Path) -> Iterator[int]:
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # not there, or "max"
            yield int(file.read_text())


def _limit_files(root: Path) -> Iterator[Path]:
    lines: list[str] = []
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, path in (line.split(":", 2) for line in lines):
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:
                yield from (root / "sys/fs/cgroup" / group / name for name in ("memory.max", "memory.high"))
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / group / "memory.limit_in_bytes"
