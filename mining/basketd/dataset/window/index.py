"""Room for the CH-Lists: each lies in one pool with space to grow, and moves to the end when that runs out."""

import numpy as np

from basketd.dataset.window.lines import ChLists, Lines, append_tids
from basketd.numeric.arrays import Int64s, offsets_of, roomy_zeros, with_room


def _room_for(sizes: Int64s) -> Int64s:
    return sizes + (sizes >> 2) + np.minimum(sizes, 4)


class Index:
    """The CH-Lists of a window. Cells are written only once, so views stay true."""

    def __init__(self, lines: Lines, tids: Int64s, support: Int64s) -> None:
        self._room = _room_for(support)
        starts = offsets_of(self._room)
        self._end = int(starts[-1])
        self._lists = ChLists(starts[:-1], np.zeros_like(support), roomy_zeros(self._end * 3 // 2 + 1024, np.int32))
        append_tids(lines, tids, self._lists)

    def view(self, codes: int) -> ChLists:
        starts = with_room(self._lists.starts, codes)[:codes].copy()
        sizes = with_room(self._lists.sizes, codes)[:codes].copy()
        return ChLists(starts, sizes, self._lists.tids)

    def extend(self, lines: Lines, tids: Int64s, added: Int64s) -> bool:
        """Append baskets that hold each code `added` times. False if the pool is full."""
        codes = len(added)
        pool = self._lists.tids
        starts = with_room(self._lists.starts, codes)
        sizes = with_room(self._lists.sizes, codes)
        self._room = with_room(self._room, codes)
        moving = np.flatnonzero(sizes[:codes] + added > self._room[:codes])
        room = _room_for(sizes[moving] + added[moving])
        places = self._end + offsets_of(room)
        if places[-1] > len(pool):
            return False
        if len(moving):
            offsets = offsets_of(sizes[moving])
            within = np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes[moving])
            old_cells = np.repeat(starts[moving], sizes[moving]) + within
            pool[np.repeat(places[:-1], sizes[moving]) + within] = pool[old_cells]
            starts[moving] = places[:-1]
            self._room[moving] = room
            self._end = int(places[-1])
        self._lists = ChLists(starts, sizes, pool)
        append_tids(lines, tids, self._lists)
        return True
