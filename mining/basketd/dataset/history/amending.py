"""Giving some baskets of a `TidLists` other lines, in one pass that copies the rest.

A line is written as one number: its item's code, followed by the 16 bits of its tid. Each item keeps its bitmap or its
list, even if its support has crossed the line between the two.
"""

import numpy as np

from basketd.dataset.history.tidlists import MAX_BASKETS, TidLists
from basketd.numeric.arrays import Array, Bits, Bools, Int32s, Int64s
from basketd.numeric.jit import at, kernel

TID_BITS = 16
_PAST_ALL_LINES = np.iinfo(np.int64).max


def with_lines(lists: TidLists, tids: Int64s, lines: Int64s) -> tuple[TidLists, Int64s]:
    """The lists with only these lines in these baskets, and the lines that the baskets had before."""
    dense = len(lists.bitmaps)
    is_dense = np.isin(lines >> TID_BITS, lists.codes[:dense])
    bitmaps, taken_from_bitmaps = _amended_bitmaps(lists, tids, lines[is_dense])
    supports = np.bitwise_count(bitmaps).sum(axis=1)
    still_sold = np.flatnonzero(supports)

    is_amended = np.zeros(MAX_BASKETS, np.bool_)
    is_amended[tids] = True
    added = np.append(np.sort(lines[~is_dense]), _PAST_ALL_LINES)
    codes = np.empty(len(lists.codes) + len(added), np.int32)
    ends = np.zeros(len(codes) + 1, np.int32)
    listed = np.empty(len(lists.tids) + len(added), np.uint16)
    taken = np.empty(len(lists.tids), np.int64)
    codes[: len(still_sold)] = lists.codes[still_sold]
    ends[1 : len(still_sold) + 1] = np.cumsum(supports[still_sold])
    items, filled, count = _merge_lists(lists, is_amended, added, len(still_sold), codes, ends, listed, taken)
    amended = TidLists(codes[:items], ends[: items + 1], bitmaps[still_sold], listed[:filled])
    return amended, np.concatenate([taken_from_bitmaps, taken[:count]])


def _amended_bitmaps(lists: TidLists, tids: Int64s, lines: Int64s) -> tuple[Bits, Int64s]:
    codes = lists.codes[: len(lists.bitmaps)].astype(np.int64)
    rows, held = np.nonzero(lists.bitmaps[:, tids >> 6] & _bits_of(tids))
    amended = np.zeros(lists.bitmaps.shape[1], np.uint64)
    np.bitwise_or.at(amended, tids >> 6, _bits_of(tids))
    bitmaps = lists.bitmaps & ~amended
    np.bitwise_or.at(bitmaps, (codes.searchsorted(lines >> TID_BITS), lines % MAX_BASKETS >> 6), _bits_of(lines))
    return bitmaps, codes[rows] << TID_BITS | tids[held]


def _bits_of(tids: Int64s) -> Bits:
    return np.uint64(1) << (tids & 63).astype(np.uint64)


@kernel
def _merge_lists(
    lists: TidLists,
    is_amended: Bools,
    added: Int64s,
    items: int,
    codes: Int32s,
    ends: Int32s,
    listed: Array,
    taken: Int64s,
) -> tuple[int, int, int]:
    """Copy the lists without the amended baskets' lines, which go to `taken`, and with the sorted `added` ones.

    `codes` and `ends` hold so many `items` with bitmaps already. Returns how far they, `listed` and `taken` are filled.
    """
    dense = len(lists.bitmaps)
    in_bitmaps = ends[items]
    position = dense
    next_added = filled = count = 0
    while position < len(lists.codes) or next_added < len(added) - 1:
        code = added[next_added] >> TID_BITS
        if position < len(lists.codes) and lists.codes[position] <= code:
            code = np.int64(lists.codes[position])
            for cell in range(lists.ends[position] - lists.ends[dense], lists.ends[position + 1] - lists.ends[dense]):
                tid = lists.tids[at(cell)]
                line = code << TID_BITS | np.int64(tid)
                while added[at(next_added)] < line:
                    listed[at(filled)] = added[next_added] % MAX_BASKETS
                    filled += 1
                    next_added += 1
                if is_amended[at(tid)]:
                    taken[count] = line
                    count += 1
                else:
                    listed[at(filled)] = tid
                    filled += 1
            position += 1
        while added[next_added] >> TID_BITS == code:
            listed[filled] = added[next_added] % MAX_BASKETS
            filled += 1
            next_added += 1
        if in_bitmaps + filled > ends[items]:
            codes[items] = code
            items += 1
            ends[items] = in_bitmaps + filled
    return items, filled, count
