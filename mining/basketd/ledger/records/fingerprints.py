"""64-bit hashes of receipts and of their lines. Ledgers store them, so they are part of the state's format."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from basketd.numeric.arrays import Array, Bits, Int64s, offsets_of_each, places_in_rows
from basketd.numeric.stretches import stretches
from basketd.sales.baskets import Baskets

if TYPE_CHECKING:
    import pyarrow as pa

ITEMS_HALF = -1 << 32
"""The bits of a basket's fingerprint that do not depend on money."""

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
    weights = mix(np.arange(sizes.max(initial=0)))
    content = content[offsets[0] : offsets[-1]]
    if len(content) == len(sizes) * len(weights):  # all are equally long, as receipts' numbers mostly are
        totals = content.reshape(len(sizes), len(weights)) @ weights
    else:
        totals = sums(weights[places_in_rows(sizes)] * content, offsets - offsets[0])
    return mix(totals + sizes.astype(np.uint64))


def of_ids(ids: list[str]) -> Bits:
    text = "".join(ids)
    offsets = offsets_of_each(ids if text.isascii() else list(map(str.encode, ids)))
    return _of_bytes(offsets, np.frombuffer(text.encode(), np.uint8))


def of_receipts(receipts: pa.Array) -> Bits:
    if receipts.type != "string":
        receipts = receipts.cast("string")
    _, offsets, content = receipts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(receipts) + 1, 4 * receipts.offset)
    return _of_bytes(offsets, np.frombuffer(content or b"", np.uint8))


def of_numbers(numbers: pa.Array | None, count: int) -> Int64s:
    """A hash of each receipt's number, or 0 where there is none."""
    if numbers is None or numbers.null_count == count:
        return np.zeros(count, np.int64)
    hashes = of_receipts(numbers).view(np.int64)
    if numbers.null_count:
        hashes[numbers.is_null().to_numpy(zero_copy_only=False)] = 0
    return hashes


def of_lines(baskets: Baskets, id_hashes: Bits, named: Int64s) -> tuple[Int64s, Int64s]:
    """Two fingerprints of each basket, whatever the order of its lines.

    The first is of the items sold and their money. The second is of all quantities, the receipt that is `named` and
    the money refunded. It is 0 where the quantities are unknown.
    """
    lines_prints = np.empty(len(baskets), np.int64)
    counts_prints = np.zeros(len(baskets), np.int64)
    for rows, lines, offsets in stretches(baskets.offsets):
        items: Array = id_hashes[baskets.items[lines]]
        money = items * baskets.utilities[lines].view(np.uint64)
        counts = refunded = np.zeros(len(offsets) - 1, np.uint64)
        if baskets.quantities is not None:
            quantities = baskets.quantities[lines]
            counts = sums(items * (2 * quantities + 1).view(np.uint64), offsets) + named[rows].view(np.uint64)
            if len(returned := np.flatnonzero(quantities <= 0)):
                refunded = sums(money[returned], np.searchsorted(returned, offsets))
                items[returned] = money[returned] = 0
        lines_prints[rows] = _halves(sums(items, offsets), sums(money, offsets))
        is_known = baskets.quantities is not None or offsets[1:] == offsets[:-1]
        counts_prints[rows] = np.where(is_known, _halves(mix(counts) | 1, refunded), 0)
    return lines_prints, counts_prints


def sums(terms: Bits, offsets: Array) -> Bits:
    """Each row's sum, which wraps. Rows may be empty."""
    running = np.zeros(len(terms) + 1, np.uint64)
    np.cumsum(terms, out=running[1:])
    return np.diff(running[offsets])


def _halves(items: Array, money: Bits) -> Int64s:
    return (items << 32 | mix(money) >> 32).view(np.int64)
