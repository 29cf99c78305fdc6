"""A block of 512 bits as one value in a kernel, for bitmaps so short that a vector loop would never get going.

A machine with narrower vectors takes a few instructions for each step.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

BLOCK_WORDS = 8  # of 64 bits


class _BlockType(numba.types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="block")


@register_model(_BlockType)  # type: ignore[untyped-decorator]
def _as_vector(manager: Any, kind: _BlockType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(64), BLOCK_WORDS))


@intrinsic  # type: ignore[untyped-decorator]
def block_at(_: Any, words: Any, first: Any) -> Any:
    """The block that begins with the word `words[first]`."""

    def generate(context: Any, builder: Any, types: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(types.args[0])(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(address, context.get_value_type(types.return_type).as_pointer()), align=8)

    return _BlockType()(words, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def in_both(_: Any, block: Any, other: Any) -> Any:
    """`block & other`."""
    return block(block, other), lambda _context, builder, _types, blocks: builder.and_(*blocks)


@intrinsic  # type: ignore[untyped-decorator]
def ones_in(_: Any, block: Any) -> Any:
    """How many of its bits are set."""

    def generate(_context: Any, builder: Any, _types: Any, values: Any) -> Any:
        def call(name: str, result: Any, vector: Any) -> Any:
            kind = ir.FunctionType(result, [vector.type])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{BLOCK_WORDS}i64")
            return builder.call(function, [vector])

        return call("vector.reduce.add", ir.IntType(64), call("ctpop", values[0].type, values[0]))

    return numba.int64(block), generate
