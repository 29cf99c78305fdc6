"""The window's baskets as flat arrays, and the kernels that fill, index and total them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bits, Bools, Int32s, Int64s
from basketd.numeric.jit import at, bit_of, kernel, scramble

STAYING = np.iinfo(np.int64).max
LONG_BASKET = 20  # items
GIANT_BASKET = 40


class Lines(NamedTuple):
    """A tid is a position here. Arrays only grow, and a basket that leaves is just marked, so views stay true."""

    offsets: Int64s
    items: Int32s  # codes, without the excluded
    utilities: Int64s
    gains: Int64s  # by tid, like the rest: the sum of the positive utilities (the paper's BRU table)
    signatures: Bits  # one bit for each item, by hash, to rule baskets out quickly
    marks: Bits  # a hash of the items
    left_at: Int64s  # the window's version that first lacks the basket

    @classmethod
    def none(cls) -> "Lines":
        return cls._make(np.zeros(1, kind) for kind in ("i8", "i4", "i8", "i8", "u8", "u8", "i8"))

    def sized(self, baskets: int, lines: int) -> Iterable[tuple[Array, int]]:
        """Each array, with the length that it needs for so many baskets and lines."""
        return zip(self, (baskets + 1, lines, lines, baskets, baskets, baskets, baskets), strict=True)


class ChLists(NamedTuple):
    """The Tid column of each item's CH-List, batch after batch. EU is in the lines, and RU is derived."""

    starts: Int64s
    sizes: Int64s
    tids: Int32s


class Totals(NamedTuple):
    support: Int64s  # by code
    twu: Int64s  # by code
    long_support: Int64s  # by code: the support among baskets of LONG_BASKET items or more
    giant_support: Int64s  # likewise for GIANT_BASKET
    baskets: Int64s  # one cell, like the rest
    long_baskets: Int64s
    utility: Int64s

    @classmethod
    def zeros(cls, codes: int) -> "Totals":
        return cls(*(np.zeros(size, np.int64) for size in (codes, codes, codes, codes, 1, 1, 1)))


@kernel
def copy_baskets(
    offsets: Int64s, items: Int32s, utilities: Int64s, codes: Int32s, excluded: Bools, lines: Lines, first: int
) -> None:
    """Write baskets from tid `first` on. `items` are positions in `codes` and `excluded`.

    A basket that holds only excluded items keeps its tid, but is never present.
    """
    hashes = np.empty(len(codes), np.uint64)
    for item in range(len(codes)):
        hashes[item] = np.uint64(0) if excluded[item] else scramble(codes[item])
    end = lines.offsets[first]
    for basket in range(len(offsets) - 1):
        start = end
        gain = 0
        signature = mark = np.uint64(0)
        for line in range(offsets[basket], offsets[basket + 1]):
            item = at(items[at(line)])
            utility = utilities[at(line)]
            if hashes[item]:
                lines.items[at(end)] = codes[item]
                lines.utilities[at(end)] = utility
                end += 1
                gain += max(utility, 0)
                signature |= bit_of(hashes[item])
                mark += hashes[item]
        tid = at(first + basket)
        lines.offsets[at(first + basket + 1)] = end
        lines.left_at[tid] = STAYING if end > start else 0
        lines.gains[tid] = gain
        lines.signatures[tid] = signature
        lines.marks[tid] = scramble(mark)


@kernel
def tally(lines: Lines, tids: Int64s, sign: int, totals: Totals) -> None:
    """Add a batch's supports and TWUs to the window's, or take them off."""
    utility = 0
    for tid in tids:
        start, end = lines.offsets[at(tid)], lines.offsets[at(tid + 1)]
        gain = sign * lines.gains[at(tid)]
        for line in range(start, end):
            code = at(lines.items[at(line)])
            totals.support[code] += sign
            totals.twu[code] += gain
            utility += lines.utilities[at(line)]
        if end - start >= LONG_BASKET:
            totals.long_baskets[0] += sign
            for line in range(start, end):
                code = at(lines.items[at(line)])
                totals.long_support[code] += sign
                totals.giant_support[code] += sign * (end - start >= GIANT_BASKET)
    totals.baskets[0] += sign * len(tids)
    totals.utility[0] += sign * utility


@kernel
def append_tids(lines: Lines, tids: Int64s, lists: ChLists) -> None:
    """Add each of these baskets to the CH-Lists of its items, which must have room."""
    for tid in tids:
        for line in range(lines.offsets[at(tid)], lines.offsets[at(tid + 1)]):
            code = at(lines.items[at(line)])
            lists.tids[at(lists.starts[code] + lists.sizes[code])] = tid
            lists.sizes[code] += 1
