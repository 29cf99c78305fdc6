"""The one way in which kernels are compiled and cached."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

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
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if b"basketd.jit" in source))
    return str(cache_root() / f"{folder.name}-{digest.hexdigest()[:16]}")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and calls only kernels of its own folder."""
    users_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_of(Path(function.__code__.co_filename).parent)
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True))
    finally:
        numba.config.CACHE_DIR = users_cache


def step(function: Function) -> Function:
    """Compile a step that only kernels call. It may not allocate, and so is spared all reference counting."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, **options))
