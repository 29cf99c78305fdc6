"""The kernel that counts itemsets in one segment."""

import numpy as np

from basketd.dataset.history.tidlists import TidLists, find, mark_baskets
from basketd.numeric.arrays import Bits, Int32s, Int64s
from basketd.numeric.jit import at, kernel, popcount, step, take_ticket

ROWS_PER_TICKET = 512


@step
def _intersect(bitmaps: Bits, left: int, right: int, result: int) -> bool:
    anything = np.uint64(0)
    for word in range(bitmaps.shape[1]):
        both = bitmaps[at(left), word] & bitmaps[at(right), word]
        bitmaps[at(result), word] = both
        anything |= both
    return bool(anything)


@step
def _count_common(bitmaps: Bits, left: int, right: int) -> int:
    count = 0
    for word in range(bitmaps.shape[1]):
        count += popcount(bitmaps[at(left), word] & bitmaps[at(right), word])
    return count


@kernel
def count_itemsets(
    lists: TidLists,
    codes: Int32s,
    offsets: Int64s,
    paths: Int32s,
    smallest: int,
    sign: int,
    counts: Int64s,
    tickets: Int64s,
    bitmaps: Bits,
    rows: Int32s,
) -> None:
    """Add to `counts` the support of each itemset of at least `smallest` items, by AND and popcount.

    An itemset is a path of positions in `codes`. Neighbours that begin alike share the cover of that beginning.
    `rows` starts as zeros, and tells where in `bitmaps` an item's cover has been unpacked. Covers of beginnings
    fill `bitmaps` from the end.
    """
    unpacked = 0
    last = len(bitmaps) - 1
    previous = 0
    known = 0  # covers are known for the first `known` items of the path at `previous`
    empty = False  # whether the last of those has no basket
    for _ in range(0, len(counts), ROWS_PER_TICKET):
        first = take_ticket(tickets) * ROWS_PER_TICKET
        for itemset in range(first, min(first + ROWS_PER_TICKET, len(counts))):
            start = offsets[at(itemset)]
            size = offsets[at(itemset + 1)] - start
            if size < smallest:
                continue
            shared = 0
            while shared < min(known, size - 1) and paths[at(start + shared)] == paths[at(previous + shared)]:
                shared += 1
            if empty and shared == known:
                continue
            previous = start
            known = shared
            empty = False
            cover = 0 if shared == 0 else rows[at(paths[at(start)])] if shared == 1 else last - shared + 1
            for depth in range(shared, size):
                item = at(paths[at(start + depth)])
                if rows[item] == 0:
                    unpacked += 1
                    rows[item] = unpacked
                    for word in range(bitmaps.shape[1]):
                        bitmaps[at(unpacked), word] = 0
                    mark_baskets(lists, find(lists, codes[item]), bitmaps[unpacked])
                if depth == size - 1:
                    counts[at(itemset)] += sign * _count_common(bitmaps, cover if depth else rows[item], rows[item])
                    break
                known += 1
                if depth == 0:
                    cover = rows[item]
                    continue
                empty = not _intersect(bitmaps, cover, rows[item], last - depth)
                cover = last - depth
                if empty:
                    break
