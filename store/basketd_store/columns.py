"""A column of numbers as few bytes, optionally as its difference from an earlier version of itself.

Each block is made of small unsigned numbers, split into byte planes and compressed. docs/storage.md has the format.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import Array

BLOCK = 1 << 18  # values: small enough for the cache, so that a huge column needs no huge temporary
SUBTRACTED = 1
GAPS = 2
ZIGZAG = 4
_SAMPLE = 512
_ZSTD = pa.Codec("zstd", compression_level=1)

Block = tuple[int, list[bytes]]  # the steps taken, and the byte planes from the lowest to the last that is not zero


def encode_column(values: Array, before: Array | None) -> list[Block]:
    """Both columns are flat, and of one signed integer type. All arithmetic wraps."""
    earlier = values[:0] if before is None else before
    return [_encode(values[at : at + BLOCK], earlier[at : at + BLOCK]) for at in range(0, len(values), BLOCK)]


def decode_column(blocks: list[Block], count: int, dtype: np.dtype[Any], before: Array | None) -> Array:
    values = np.zeros(count, dtype)
    earlier = values[:0] if before is None else before
    for at, block in zip(range(0, count, BLOCK), blocks, strict=True):
        _decode(block, values[at : at + BLOCK], earlier[at : at + BLOCK])
    return values


def _encode(values: Array, before: Array) -> Block:
    steps = 0
    shared = min(len(values), len(before))
    if shared:
        steps = SUBTRACTED
        values = values.copy()
        values[:shared] -= before[:shared]
    if _mostly_rising(values):
        steps |= GAPS
        values = np.concatenate([values[:1], values[1:] - values[:-1]])
    if not (steps & GAPS and values.itemsize <= 2) and values.min() < 0:  # there, a rare fall costs little as it is
        steps |= ZIGZAG
        values = (values << 1) ^ (values >> (8 * values.itemsize - 1))
    unsigned = values.view(f"<u{values.itemsize}")
    shifts = range(0, int(unsigned.max()).bit_length(), 8)
    planes = ((unsigned >> shift if shift else unsigned).astype(np.uint8) for shift in shifts)
    return steps, [_ZSTD.compress(plane, asbytes=True) for plane in planes]


def _mostly_rising(values: Array) -> bool:
    sample = values[len(values) // 2 :][:_SAMPLE]
    rises = np.count_nonzero(sample[1:] > sample[:-1])
    falls = np.count_nonzero(sample[1:] < sample[:-1])
    return bool(rises > 8 * falls)


def _decode(block: Block, values: Array, before: Array) -> None:
    steps, planes = block
    unsigned = values.view(f"<u{values.itemsize}")
    for done, plane in enumerate(reversed(planes)):
        if done:
            unsigned <<= 8
        unsigned |= np.frombuffer(_ZSTD.decompress(plane, len(values)), np.uint8)
    if steps & ZIGZAG:
        signs = -(values & 1)
        unsigned >>= 1
        values ^= signs
    if steps & GAPS:
        np.cumsum(values, dtype=values.dtype, out=values)
    if steps & SUBTRACTED:
        shared = min(len(values), len(before))
        values[:shared] += before[:shared]
