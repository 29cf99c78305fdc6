"""The kernel that counts itemsets in one segment.

A set's *cover* is the baskets that hold it. The cover of a path's beginning has the form of its first item's: a bitmap,
which further items narrow by AND, or a list of tids, which are looked up in their bitmaps.
"""

from typing import NamedTuple

import numpy as np

from basketd.dataset.history.tidlists import TidLists, find, mark_baskets
from basketd.numeric.arrays import Array, Bits, Int32s, Int64s, aligned_bitmaps
from basketd.numeric.jit import at, kernel, popcount, step, take_ticket

ROWS_PER_TICKET = 512
BITMAP = -1  # in place of a list's length


class Covers(NamedTuple):
    """One thread's scratch. Row `n` is the cover of the first `n + 1` items of the path at hand. Items' rows follow."""

    bitmaps: Bits
    tids: Array  # the same memory, for rows that are lists
    lengths: Int64s  # of each beginning's list, or BITMAP
    item_rows: Int32s  # by position in `codes`: where its bitmap has been unpacked, or 0. Last, the next free row

    @classmethod
    def for_paths(cls, longest: int, items: int, codes: int, words: int) -> "Covers":
        """For paths that hold so many distinct `items`, of so many `codes`."""
        bitmaps = aligned_bitmaps(longest + items, words)
        item_rows = np.zeros(codes + 1, np.int32)
        item_rows[-1] = longest
        return cls(bitmaps, bitmaps.view(np.uint16), np.empty(longest, np.int64), item_rows)


@step
def _unpack(lists: TidLists, position: int, bitmap: Bits) -> None:
    for word in range(len(bitmap)):
        bitmap[word] = 0
    mark_baskets(lists, position, bitmap)


@step
def _row_of(lists: TidLists, codes: Int32s, item: int, covers: Covers) -> int:
    """That of the item's bitmap, which is unpacked when it is first needed."""
    if covers.item_rows[at(item)] == 0:
        covers.item_rows[at(item)] = covers.item_rows[-1]
        _unpack(lists, find(lists, codes[item]), covers.bitmaps[covers.item_rows[-1]])
        covers.item_rows[-1] += 1
    return int(covers.item_rows[at(item)])


@step
def _support(lists: TidLists, position: int) -> int:
    return int(lists.ends[position + 1] - lists.ends[position]) if position >= 0 else 0


@step
def _begin(lists: TidLists, position: int, covers: Covers) -> None:
    """Make the first item's cover. It stays a list if it is one, and fits."""
    length = _support(lists, position)
    if 0 <= position < len(lists.bitmaps) or length > covers.tids.shape[1]:
        _unpack(lists, position, covers.bitmaps[0])
        covers.lengths[0] = BITMAP
        return
    first = lists.ends[position] - lists.ends[len(lists.bitmaps)]
    for entry in range(length):
        covers.tids[0, entry] = lists.tids[at(first + entry)]
    covers.lengths[0] = length


@step
def _holds(bitmap: Bits, tid: np.uint16) -> int:
    return int(np.int64(bitmap[np.uint64(tid) >> np.uint64(6)] >> (np.uint64(tid) & np.uint64(63)) & np.uint64(1)))


@step
def _narrow(covers: Covers, row: int, item: Bits) -> int:
    """Make the next row from this one and an item's bitmap. Returns its length. An empty bitmap is an empty list."""
    if covers.lengths[at(row)] == BITMAP:
        anything = np.uint64(0)
        for word in range(len(item)):
            both = covers.bitmaps[at(row), word] & item[word]
            covers.bitmaps[at(row + 1), word] = both
            anything |= both
        return BITMAP if anything else 0
    length = 0
    for entry in range(covers.lengths[at(row)]):
        tid = covers.tids[at(row), entry]
        covers.tids[at(row + 1), at(length)] = tid  # and overwritten if it goes, since a branch could not be predicted
        length += _holds(item, tid)
    return length


@step
def _count_common(covers: Covers, row: int, item: Bits) -> int:
    count = 0
    if covers.lengths[at(row)] == BITMAP:
        for word in range(len(item)):
            count += popcount(covers.bitmaps[at(row), word] & item[word])
    else:
        for entry in range(covers.lengths[at(row)]):
            count += _holds(item, covers.tids[at(row), entry])
    return count


@step
def _count_path(
    lists: TidLists, codes: Int32s, paths: Int32s, start: int, size: int, known: int, covers: Covers
) -> tuple[int, int]:
    """Its support, given the covers of its first `known` items. Also returns how many are known afterwards."""
    if known == 0:
        position = find(lists, codes[paths[start]])
        if size == 1:
            return _support(lists, position), 0
        _begin(lists, position, covers)
        known = 1
    while covers.lengths[at(known - 1)] != 0:
        item = covers.bitmaps[at(_row_of(lists, codes, paths[at(start + known)], covers))]
        if known == size - 1:
            return _count_common(covers, known - 1, item), known
        covers.lengths[at(known)] = _narrow(covers, known - 1, item)
        known += 1
    return 0, known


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
    covers: Covers,
) -> None:
    """Add to `counts` the support of each itemset of at least `smallest` items.

    An itemset is a path of positions in `codes`. Neighbours that begin alike share the cover of that beginning.
    """
    previous = 0
    known = 0  # covers are known for the first `known` items of the path at `previous`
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
            support, known = _count_path(lists, codes, paths, start, size, shared, covers)
            counts[at(itemset)] += sign * support
            previous = start
