"""64-bit hashes of receipts and of their lines. Ledgers store them, so they are part of the state's format."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from basketd.numeric.arrays import Array, Bits, Int64s, offsets_of
from basketd.numeric.stretches import stretches
from basketd.sales.baskets import Baskets

if TYPE_CHECKING:
    import pyarrow as pa

ITEMS_HALF = -1 << 32
"""The bits of a basket's fingerprint that depend on its items alone. The others depend on their utilities too."""

_ROWS_AT_ONCE = 1 << 14  # hashing takes 24 bytes for each byte hashed


def mix(values: Array) -> Bits:
    """SplitMix64's step: a one-to-one scramble of 64 bits."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ bits >> 31, np.uint64)


def combine(first: Array, second: Array) -> Int64s:
    return mix(mix(first) + second.astype(np.uint64)).view(np.int64)


def _of_bytes(offsets: Array, content: Array) -> Bits:
    """Each row's bytes times a scrambled weight for their place, summed."""
    if len(offsets) > _ROWS_AT_ONCE + 1:
        starts = range(0, len(offsets) - 1, _ROWS_AT_ONCE)
        return np.concatenate([_of_bytes(offsets[at : at + _ROWS_AT_ONCE + 1], content) for at in starts])
    sizes = np.diff(offsets)
    places = np.arange(offsets[0], offsets[-1]) - np.repeat(offsets[:-1], sizes)
    terms = mix(np.arange(sizes.max(initial=0)))[places]
    terms *= content[offsets[0] : offsets[-1]]
    sums = np.zeros(len(terms) + 1, np.uint64)
    np.cumsum(terms, out=sums[1:])
    return mix(np.diff(sums[offsets - offsets[0]]) + sizes.astype(np.uint64))


def of_ids(ids: list[str]) -> Bits:
    encoded = list(map(str.encode, ids))
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return _of_bytes(offsets_of(sizes), np.frombuffer(b"".join(encoded), np.uint8))


def of_receipts(receipts: pa.Array) -> Bits:
    if receipts.type != "string":
        receipts = receipts.cast("string")
    _, offsets, content = receipts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(receipts) + 1, 4 * receipts.offset)
    return _of_bytes(offsets, np.frombuffer(content or b"", np.uint8))


def of_lines(baskets: Baskets, id_hashes: Bits) -> Int64s:
    """A fingerprint of each basket, whatever the order of its lines."""
    prints = np.empty(len(baskets), np.int64)
    for rows, lines, offsets in stretches(baskets.offsets):
        terms = id_hashes[baskets.items[lines]]
        items = np.add.reduceat(terms, offsets[:-1])
        terms *= baskets.utilities[lines].view(np.uint64)
        utilities = np.add.reduceat(terms, offsets[:-1])
        prints[rows] = (items << 32 | mix(utilities) >> 32).view(np.int64)
    return prints
