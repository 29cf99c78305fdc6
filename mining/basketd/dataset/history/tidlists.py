"""Vertical tid-lists of up to 65,536 baskets, and the kernels that turn baskets into them and back."""

from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bits, Int32s, Int64s
from basketd.numeric.jit import at, bit_of, kernel, lowest_bit, step
from basketd.numeric.sorting import first_reaching

MAX_BASKETS = 1 << 16


class TidLists(NamedTuple):
    """An item in at least one basket in 16 has a bitmap. A rarer one has a list of 16-bit tids, which is smaller."""

    codes: Int32s  # the items with bitmaps, ascending, then those with lists, ascending
    ends: Int32s  # ends[n + 1] - ends[n] is the support of codes[n]
    bitmaps: Bits  # a row for each of the first items
    tids: Array  # the lists, end to end


class Crossed(NamedTuple):
    """The lines of some items, which are numbered from 0, both ways round."""

    ends: Int64s  # item n is in the baskets tids[ends[n] : ends[n + 1]]
    tids: Array
    offsets: Int64s  # basket b holds the items lines[offsets[b] : offsets[b + 1]], ascending
    lines: Int32s
    places: Int32s  # beside each tid, where that line is


def transpose(offsets: Int64s, items: Int32s, codes: Int32s) -> TidLists:
    """From baskets whose lines `items` are positions in `codes`."""
    baskets = len(offsets) - 1
    support = np.zeros(len(codes), np.int32)
    _count_lines(offsets, items, support)
    used = np.flatnonzero(support > 0)  # several times quicker than on numbers
    listed = support[used] * np.int64(16) < baskets
    used = used[np.argsort(codes[used] + (listed.astype(np.int64) << 32))]
    ends = np.zeros(len(used) + 1, np.int32)
    np.cumsum(support[used], out=ends[1:])
    dense = len(used) - np.count_nonzero(listed)
    bitmaps = np.zeros((dense, -(-baskets // 64)), np.uint64)
    lists = TidLists(codes[used], ends, bitmaps, np.empty(ends[-1] - ends[dense], np.uint16))
    cursors = support  # no longer needed as such
    cursors[used[:dense]] = ~np.arange(dense)
    cursors[used[dense:]] = ends[dense:-1] - ends[dense]
    _scatter_lines(offsets, items, cursors, bitmaps, lists.tids, np.zeros(dense, np.uint64))
    return lists


@kernel
def _count_lines(offsets: Int64s, items: Int32s, support: Int32s) -> None:
    """Count each item's baskets."""
    for line in range(offsets[0], offsets[-1]):
        support[at(items[at(line)])] += 1


@kernel
def _scatter_lines(offsets: Int64s, items: Int32s, cursors: Int32s, bitmaps: Bits, tids: Array, words: Bits) -> None:
    """A cursor is the next free place in the item's list, or the complement of its bitmap's row.

    Bits gather in `words`, since the rows of full bitmaps lie 8 KiB apart and would all compete for one cache set.
    """
    for word in range(bitmaps.shape[1]):
        for tid in range(64 * word, min(64 * word + 64, len(offsets) - 1)):
            for line in range(offsets[at(tid)], offsets[at(tid + 1)]):
                item = at(items[at(line)])
                cursor = cursors[item]
                if cursor < 0:
                    words[at(~cursor)] |= bit_of(tid)
                else:
                    tids[at(cursor)] = tid
                    cursors[item] = cursor + 1
        for row in range(len(words)):
            bitmaps[row, word] = words[row]
            words[row] = 0


@step
def find(lists: TidLists, code: int) -> int:
    """The position of an item in `lists.codes`, or -1."""
    for low, end in ((0, len(lists.bitmaps)), (len(lists.bitmaps), len(lists.codes))):
        position = first_reaching(lists.codes, low, end, code)
        if position < end and lists.codes[position] == code:
            return position
    return -1


@kernel
def locate(lists: TidLists, codes: Int32s, positions: Int64s) -> None:
    """`find` for many items, through a table by code unless that would be mostly empty."""
    size = codes.max() + 1 if len(codes) else 0
    if size > 256 * len(codes):
        for n in range(len(codes)):
            positions[n] = find(lists, codes[n])
        return
    table = np.zeros(size, np.int32)
    for position in range(len(lists.codes)):
        if lists.codes[position] < len(table):
            table[at(lists.codes[position])] = position + 1
    for n in range(len(codes)):
        positions[n] = table[at(codes[n])] - 1


@step
def mark_baskets(lists: TidLists, position: int, bitmap: Bits) -> None:
    """Set the bit of each basket that holds the item."""
    dense = len(lists.bitmaps)
    if position >= dense:
        for cell in range(lists.ends[position] - lists.ends[dense], lists.ends[position + 1] - lists.ends[dense]):
            tid = lists.tids[at(cell)]
            bitmap[at(tid >> 6)] |= bit_of(tid)
    elif position >= 0:
        for word in range(lists.bitmaps.shape[1]):
            bitmap[word] |= lists.bitmaps[at(position), word]


@kernel
def mark_any(lists: TidLists, positions: Int64s, bitmap: Bits) -> None:
    """Set the bit of each basket that holds any of the items."""
    for position in positions:
        mark_baskets(lists, position, bitmap)


def cross(lists: TidLists, positions: Int64s, within: Bits, baskets: int) -> Crossed:
    """The lines of the items at these positions, in the baskets `within` a bitmap."""
    most = int(lists.ends[-1]) + 1  # pages that are never written cost nothing
    ends = np.zeros(len(positions) + 1, np.int64)
    tids = np.empty(most, np.uint16)
    _gather_tids(lists, positions, within, ends, tids)
    crossed = Crossed(ends, tids, np.zeros(baskets + 2, np.int64), *np.empty((2, ends[-1]), np.int32))
    _deal_lines(crossed)
    return crossed._replace(offsets=crossed.offsets[:-1])


@kernel
def _gather_tids(lists: TidLists, positions: Int64s, within: Bits, ends: Int64s, tids: Array) -> None:
    """A tid that is not `within` is written and then overwritten, since a branch on it could not be predicted."""
    dense = len(lists.bitmaps)
    end = 0
    for number in range(len(positions)):
        position = positions[number]
        if position >= dense:
            for cell in range(lists.ends[position] - lists.ends[dense], lists.ends[position + 1] - lists.ends[dense]):
                tid = tids[at(end)] = lists.tids[at(cell)]
                end += within[at(tid >> 6)] & bit_of(tid) != 0
        elif position >= 0:
            for word in range(len(within)):
                bits = lists.bitmaps[position, word] & within[word]
                while bits:
                    tids[at(end)] = word * 64 + lowest_bit(bits)
                    end = end + 1
                    bits &= bits - np.uint64(1)
        ends[number + 1] = end


@kernel
def _deal_lines(crossed: Crossed) -> None:
    """A counting sort. Offsets start out one place late, and serve as cursors until they have moved into place."""
    ends, tids, offsets, lines, places = crossed
    for cell in range(ends[-1]):
        offsets[at(tids[cell] + 2)] += 1
    for basket in range(2, len(offsets)):
        offsets[basket] += offsets[at(basket - 1)]
    for number in range(len(ends) - 1):
        for cell in range(ends[number], ends[number + 1]):
            cursor = at(tids[at(cell)] + 1)
            lines[at(offsets[cursor])] = number
            places[at(cell)] = offsets[cursor]
            offsets[cursor] += 1
