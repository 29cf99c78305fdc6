"""Room for the CH-Lists: each lies in one pool with space to grow, and moves to the end when that runs out."""

import numpy as np

from basketd.dataset.window.lines import ChLists, Lines, append_tids
from basketd.numeric.arrays import Int32s, Int64s, joined_ranges, offsets_of, roomy_empty, with_room
from basketd.numeric.counters import Counters


def _room_for(sizes: Int64s) -> Int64s:
    return sizes + (sizes >> 2) + np.minimum(sizes, 4)


class Index:
    """The CH-Lists of a window. Cells are written only once, so views stay true."""

    def __init__(self, lines: Lines, tids: Int64s, support: Int64s) -> None:
        self._room = _room_for(support)
        places = offsets_of(self._room)
        self._end = int(places[-1])
        self._pool = roomy_empty(self._end * 3 // 2 + 1024, np.int32)
        self._places = Counters(rows=2)  # each list's start and size
        starts, sizes = self._places.covering(len(support))
        starts[:] = places[:-1]
        append_tids(lines, tids, ChLists(starts, sizes, self._pool))

    def view(self, codes: int) -> ChLists:
        self._places.covering(codes)
        starts, sizes = self._places.copy()
        return ChLists(starts, sizes, self._pool)

    def extend(self, lines: Lines, tids: Int64s, codes: Int32s, added: Int64s) -> bool:
        """Append baskets that hold each of `codes` `added` times, and no others. False if the pool is full."""
        covered = int(codes.max(initial=-1)) + 1
        starts, sizes = self._places.covering(covered)
        self._room = with_room(self._room, covered)
        needed = sizes[codes] + added
        must_move = needed > self._room[codes]
        if must_move.any() and not self._move(codes[must_move], _room_for(needed[must_move])):
            return False
        append_tids(lines, tids, ChLists(starts, sizes, self._pool))
        self._places.changed(codes)
        return True

    def _move(self, codes: Int32s, room: Int64s) -> bool:
        """Move these lists to the end of the pool, if it has so much room for each."""
        starts, sizes = self._places.rows
        places = self._end + offsets_of(room)
        if places[-1] > len(self._pool):
            return False
        old_cells = joined_ranges(starts[codes], sizes[codes])[1]
        self._pool[joined_ranges(places[:-1], sizes[codes])[1]] = self._pool[old_cells]
        starts[codes] = places[:-1]
        self._room[codes] = room
        self._end = int(places[-1])
        return True
