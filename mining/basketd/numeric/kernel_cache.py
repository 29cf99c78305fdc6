"""Compiled kernels on disk, each in a file that is named after all that went into it.

It stands in for Numba's own cache, which has two faults. That one misses a change in a constant or in a function of
another file, though both are compiled in. And it runs whatever a power cut has left in its files.
"""

import hashlib
import logging
import os
import pickle
import sys
import time
import zlib
from contextlib import suppress
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys

UNUSED_SECONDS = 30 * 86_400  # after which a kernel is deleted, when a new one is saved

logger = logging.getLogger("basketd.kernels")


def cache_root() -> Path:
    """Where compiled kernels are kept. If it cannot be written, each process compiles them."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111, never raises
    return Path(os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("CACHE_DIRECTORY") or home) / "basketd-kernels"


def delete_kernels(unused_seconds: float = 0) -> None:
    for path in cache_root().glob("*.kernel*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime >= unused_seconds:
                path.unlink()


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """The cache of one kernel, as Numba's dispatcher calls it. A file is a CRC-32, then Numba's pickled result."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # machine code needs only the runtime, and not the rest of the compiler
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        if content[:4] != _checksum(content[4:]):
            logger.warning("The checksum of %s is wrong, so that kernel is compiled again.", path)
            return None
        with suppress(OSError):
            os.utime(path)  # it is in use
        return compiler.CompileResult._rebuild(context, *pickle.loads(content[4:]))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses in this process
            return
        path = self._path(signature, result.codegen)
        pickled = serialize.dumps(result._reduce())
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f"{path.name}.{os.getpid()}")
            draft.write_bytes(_checksum(pickled) + pickled)
            draft.replace(path)
        _delete_unused_once()

    def _path(self, signature: Any, codegen: Any) -> Path:
        compiler_and_machine = (sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple())
        digest = _digest([compiler_and_machine, _with_callees(self._dispatcher), _describe(tuple(signature))])
        return cache_root() / f"{self._dispatcher.__name__}-{digest}.kernel"


@cache
def _delete_unused_once() -> None:
    delete_kernels(UNUSED_SECONDS)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


def _digest(description: object) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:32]


def _with_callees(kernel: Any) -> list[str]:
    """A digest for the kernel, and for each kernel, step and intrinsic that it reaches."""
    reached = [kernel]
    for function in reached:
        reached += [callee for callee in _inspect(function)[1] if callee not in reached]
    return [_inspect(function)[0] for function in reached]


def _describe(value: Any) -> object:
    """All of a value that can shape machine code, in a form whose `repr` is the same in every process."""
    if isinstance(value, numba.types.BaseTuple):  # its own `repr` leaves out the fields' names
        return _describe(getattr(value, "instance_class", None)), _describe(tuple(value))
    if isinstance(value, tuple):
        return _describe(type(value)), [_describe(each) for each in value]
    if isinstance(value, EnumMeta):
        return value.__members__
    if isinstance(value, type):
        return value, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, _describe(value.co_consts)
    return getattr(value, "__name__", value)  # a module or a function goes by its name


@cache
def _inspect(compiled: Any) -> tuple[str, list[Any]]:
    """A digest of a function's code and of every global that it names, and the compiled functions among those."""
    function = compiled.__wrapped__
    names = sorted(_names_in(function.__code__))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [each for each in used if isinstance(each, ModuleType) and each not in (np, numba)]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    options = getattr(compiled, "targetoptions", None)
    parts = (function.__module__, function.__qualname__, function.__code__, function.__defaults__, options, *used)
    return _digest(_describe(parts)), [each for each in used if isinstance(each, Dispatcher | _Intrinsic)]


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))
