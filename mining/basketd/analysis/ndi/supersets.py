"""The lattice's links upward, so that exploring from a set looks only at that set's neighbours."""

from typing import NamedTuple

import numpy as np

from basketd.analysis.ndi.lattice import Lattice
from basketd.numeric.arrays import Int32s, Int64s, with_room
from basketd.numeric.jit import at, kernel, step

LEAST_ROOM = 2


class Supersets(NamedTuple):
    """For each row, its listed supersets of one item more, in the order that they were listed.

    A list has room up to the next power of two, and then moves to the end of the pool.
    """

    starts: Int64s  # by row, like `sizes`
    sizes: Int32s
    pool: Int64s  # the superset's row in the high half, and the item more in the low


class GrowingSupersets:
    """Owns the pool, and makes it longer when the kernel runs out of room."""

    def __init__(self) -> None:
        self.view = Supersets(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
        self._end = 0

    def extend(self, lattice: Lattice, rows: Int64s) -> None:
        """List each of these sets under all its subsets."""
        starts = with_room(self.view.starts, len(lattice.support))
        sizes = with_room(self.view.sizes, len(lattice.support))
        pool = self.view.pool
        wanted = self._end
        while len(rows):
            pool = with_room(pool, wanted, cleared=False)
            self.view = Supersets(starts, sizes, pool)
            done, self._end, wanted = _list_under_subsets(lattice, rows, self.view, self._end)
            rows = rows[done:]
            wanted += 8 * len(rows)


@step
def place_of(lattice: Lattice, row: int, slot: int) -> int:
    """How many of the set's slots are smaller."""
    place = 0
    for cell in range(lattice.offsets[at(row)], lattice.offsets[at(row + 1)]):
        place += lattice.paths[at(cell)] < slot
    return place


@step
def _room_to_move(size: int) -> int:
    """What a list of this size needs before it can take one more. 0 if it has room."""
    if size == 0:
        return LEAST_ROOM
    is_full = size >= LEAST_ROOM and size & (size - 1) == 0
    return 2 * size if is_full else 0


@kernel
def _list_under_subsets(lattice: Lattice, rows: Int64s, supersets: Supersets, end: int) -> tuple[int, int, int]:
    """Stops where the pool is full. Returns the rows done, the pool's end, and the end that the next row needs."""
    starts, sizes, pool = supersets
    for done in range(len(rows)):
        row = rows[done]
        first = lattice.offsets[at(row)]
        last = lattice.offsets[at(row + 1)]
        wanted = end
        for cell in range(first, last):
            wanted += _room_to_move(sizes[at(lattice.subsets[at(cell)])])
        if wanted > len(pool):
            return done, end, wanted
        for cell in range(first, last):
            slot = lattice.paths[at(cell)]
            subset = at(lattice.subsets[at(first + place_of(lattice, row, slot))])
            size = sizes[subset]
            room = _room_to_move(size)
            if room:
                for entry in range(size):
                    pool[at(end + entry)] = pool[at(starts[subset] + entry)]
                starts[subset] = end
                end += room
            pool[at(starts[subset] + size)] = row << 32 | slot
            sizes[subset] = size + 1
    return len(rows), end, end
