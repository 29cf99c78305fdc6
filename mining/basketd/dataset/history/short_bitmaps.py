"""Counting many itemsets in a few baskets, as an update does.

Every item gets a bitmap, and a set's bitmaps are ANDed a block at a time. `counting.py` saves work with lists of tids
and shared beginnings, but here its choices would cost more than that work.
"""

from typing import NamedTuple

import numpy as np

from basketd.dataset.history.tidlists import TidLists, mark_baskets
from basketd.numeric.arrays import Bits, Int32s, Int64s, aligned_bitmaps
from basketd.numeric.blocks import BLOCK_WORDS, block_at, in_both, ones_in
from basketd.numeric.jit import at, kernel, step, take_ticket

MOST_BASKETS = 2048
ROWS_PER_TICKET = 2048


class ShortBitmaps(NamedTuple):
    """They lie end to end, each of whole blocks: an empty one, and then the items'."""

    words: Bits
    length: int  # of each, in words
    starts: Int64s  # by position in the `codes` that they were made for

    @classmethod
    def of(cls, lists: TidLists, positions: Int64s, baskets: int) -> "ShortBitmaps":
        """For the items at these positions in the lists, where -1 is one that they lack."""
        length = -(-baskets // (64 * BLOCK_WORDS)) * BLOCK_WORDS
        words = aligned_bitmaps(1 + int(np.count_nonzero(positions >= 0)), length).ravel()
        bitmaps = cls(words, length, np.empty_like(positions))
        _fill(bitmaps, lists, positions)
        return bitmaps


@kernel
def _fill(bitmaps: ShortBitmaps, lists: TidLists, positions: Int64s) -> None:
    words, length, starts = bitmaps
    for word in range(len(words)):
        words[word] = 0
    end = length
    for item in range(len(positions)):
        if positions[item] < 0:
            starts[item] = 0
        else:
            starts[item] = end
            mark_baskets(lists, positions[item], words[end:])
            end += length


@step
def _support(bitmaps: ShortBitmaps, paths: Int32s, start: int, end: int) -> int:
    count = 0
    for word in range(0, bitmaps.length, BLOCK_WORDS):
        cover = block_at(bitmaps.words, bitmaps.starts[at(paths[at(start)])] + word)
        for cell in range(start + 1, end):
            cover = in_both(cover, block_at(bitmaps.words, bitmaps.starts[at(paths[at(cell)])] + word))
        count += ones_in(cover)
    return count


@kernel
def add_supports(
    bitmaps: ShortBitmaps, offsets: Int64s, paths: Int32s, smallest: int, sign: int, counts: Int64s, tickets: Int64s
) -> None:
    """Add to `counts` the support of each itemset of at least `smallest` items."""
    for _ in range(0, len(counts), ROWS_PER_TICKET):
        first = take_ticket(tickets) * ROWS_PER_TICKET
        for itemset in range(first, min(first + ROWS_PER_TICKET, len(counts))):
            start = offsets[at(itemset)]
            end = offsets[at(itemset + 1)]
            if end - start >= smallest:
                counts[at(itemset)] += sign * _support(bitmaps, paths, start, end)
