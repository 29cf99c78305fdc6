"""The one way in which kernels are compiled and cached, and the machine instructions that Python lacks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from basketd.numeric.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk. It releases the GIL, and may not recurse."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    dispatcher._cache = KernelCache(dispatcher)
    return cast(Function, dispatcher)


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


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Begin to bring `array[index]` into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, types: Any, values: Any) -> Any:
        first = context.make_array(types.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(first, [values[1]]), ir.IntType(8).as_pointer())
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])  # to read, to keep close, as data

    return numba.void(array, numba.int64), generate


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
