"""The one way in which kernels are compiled and cached, and the machine instructions that Python lacks."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def cache_root() -> Path:
    """Where compiled kernels are kept. Without a writable home, they last only as long as the process."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111, never raises
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("CACHE_DIRECTORY") or home) / "basketd-kernels"
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        _fallback.append(tempfile.TemporaryDirectory(prefix="basketd-kernels-"))
        return Path(_fallback[0].name)
    return root


_fallback: list[tempfile.TemporaryDirectory[str]] = []


@cache
def _cache_of(folder: Path) -> str:
    """Numba notices a change only in a kernel's own file, so the cache is named after all kernels in its folder."""
    sources = (path.read_bytes() for path in (Path(__file__), *sorted(folder.glob("*.py"))))
    digest = hashlib.sha256(b"".join(source for source in sources if b"basketd.numeric.jit" in source))
    return str(cache_root() / f"{folder.name}-{digest.hexdigest()[:16]}")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and calls only kernels of its own folder."""
    users_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_of(Path(function.__code__.co_filename).parent)
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True))
    finally:
        numba.config.CACHE_DIR = users_cache


def step(function: Function) -> Function:
    """Compile a step that is inlined into kernels. It may not allocate, and so is spared all reference counting."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, forceinline=True, **options))


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _context, builder, _types, words: builder.ctpop(words[0])


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def generate(context: Any, builder: Any, _types: Any, words: Any) -> Any:
        return builder.cttz(words[0], context.get_constant(numba.boolean, True))

    return numba.int64(numba.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def reserve(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to `counters[index]` atomically, and return what it was."""

    def generate(context: Any, builder: Any, types: Any, values: Any) -> Any:
        first = context.make_array(types.args[0])(context, builder, values[0]).data
        return builder.atomic_rmw("add", builder.gep(first, [values[1]]), values[2], "monotonic")

    return numba.int64(counters, numba.int64, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def bit_of(_: Any, position: Any) -> Any:
    """The word with only bit `position % 64` set. (Numba would make a signed number of `1 << position`.)"""

    def generate(context: Any, builder: Any, _types: Any, numbers: Any) -> Any:
        one, low_bits = (context.get_constant(numba.int64, value) for value in (1, 63))
        return builder.shl(one, builder.and_(numbers[0], low_bits))

    return numba.uint64(numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def at(_: Any, index: Any) -> Any:
    """An index that is known not to be negative. Numba then omits its wrap-around test, and loops can vectorise."""
    return numba.uint64(numba.int64), lambda _context, _builder, _types, numbers: numbers[0]


@step
def scramble(number: Any) -> Any:
    """A 64-bit hash of a number."""
    word = (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return word ^ (word >> np.uint64(32))


@step
def take_ticket(tickets: Any) -> Any:
    """The number of the next task, where threads share a list of them."""
    return reserve(tickets, 0, 1)
