"""Explore: the candidates that appear when sets enter NDIS."""

from typing import NamedTuple

import numpy as np

from basketd.arrays import Int32s, Int64s, offsets_of
from basketd.budget import Budget
from basketd.jit import at, kernel, step
from basketd.ndi.lattice import Lattice

BYTES_PER_CELL = 32  # of a candidate: here, and again with its figures and spare room in the lattice


class Supersets(NamedTuple):
    """For each subset of a fresh set, its explored supersets of one item more."""

    starts: Int64s
    ends: Int64s
    slots: Int32s  # the item more
    rows: Int32s


class Candidates(NamedTuple):
    offsets: Int64s
    paths: Int32s
    subsets: Int32s


def explore(lattice: Lattice, fresh: Int64s, slots: int, largest: int, budget: Budget) -> Candidates:
    """Each set that has a fresh subset, and no subset that is neither fresh nor explored. Each comes once."""
    room = np.zeros(len(lattice.support), np.int64)
    relatives = np.empty(len(lattice.support), np.int64)
    relatives = relatives[: _find_relatives(lattice, fresh, room, relatives)]
    ends = offsets_of(room)
    hits, found = np.zeros(slots, np.int64), np.empty((slots, largest + 1), np.int32)
    cells = 4 * (largest + 1) * len(fresh) + (1 << 16)
    while True:
        supersets = Supersets(ends, ends[:-1].copy(), np.empty(ends[-1], np.int32), np.empty(ends[-1], np.int32))
        out = Candidates(np.zeros(cells // 3 + 2, np.int64), np.empty(cells, np.int32), np.empty(cells, np.int32))
        hits[:] = 0
        count = _join(lattice, np.concatenate([relatives, fresh]), supersets, hits, found, out, budget.halt)
        budget.check()
        if count >= 0:
            cells = out.offsets[count]
            return Candidates(out.offsets[: count + 1], out.paths[:cells], out.subsets[:cells])
        budget.afford(BYTES_PER_CELL * (len(lattice.paths) + 2 * cells))
        cells = min(8 * cells, budget.memory // BYTES_PER_CELL - len(lattice.paths))


@kernel
def _find_relatives(lattice: Lattice, fresh: Int64s, room: Int64s, relatives: Int64s) -> int:
    """List the explored sets that share a subset with a fresh one, and count the supersets of those subsets."""
    offsets, subsets = lattice.offsets, lattice.subsets
    for row in fresh:
        for cell in range(offsets[row], offsets[row + 1]):
            room[at(subsets[at(cell)])] += 1
    count = 0
    for row in range(len(lattice.support)):
        if lattice.explored[row]:
            related = False
            for cell in range(offsets[row], offsets[at(row + 1)]):
                if room[at(subsets[at(cell)])]:
                    room[at(subsets[at(cell)])] += 1
                    related = True
            relatives[at(count)] = row
            count += related
    return count


@step
def _place_of(lattice: Lattice, row: int, slot: int) -> int:
    """How many of the set's slots are smaller."""
    place = 0
    for cell in range(lattice.offsets[at(row)], lattice.offsets[at(row + 1)]):
        place += lattice.paths[at(cell)] < slot
    return place


@kernel
def _join(
    lattice: Lattice, rows: Int64s, supersets: Supersets, hits: Int64s, found: Int32s, out: Candidates, halt: Int64s
) -> int:
    """X + z is a candidate when every subset of X has a superset with z. Returns their number, or -1 if out of room.

    X is listed under its subsets only after its own turn, so a candidate is found from its last subset alone.
    """
    count = turn = 0
    for row in rows:
        start = lattice.offsets[row]
        size = lattice.offsets[row + 1] - start
        if halt[0]:
            break
        for dropped in range(0 if lattice.explored[row] else size):
            subset = lattice.subsets[start + dropped]
            turn += 1
            for entry in range(supersets.starts[subset], supersets.ends[subset]):
                slot = at(supersets.slots[at(entry)])
                if dropped and hits[slot] != turn - 1:
                    continue
                hits[slot], found[slot, dropped] = turn, supersets.rows[at(entry)]
                if dropped < size - 1:
                    continue
                cell = out.offsets[count]
                if cell + size >= len(out.paths):
                    return -1
                place = _place_of(lattice, row, supersets.slots[at(entry)])
                for n in range(size):
                    out.paths[at(cell + n)] = lattice.paths[at(start + n)]
                    out.subsets[at(cell + n + (n >= place))] = found[slot, n]
                out.paths[cell + size], out.subsets[cell + place] = slot, row
                count += 1
                out.offsets[count] = cell + size + 1
        for cell in range(start, start + size):
            subset = lattice.subsets[start + _place_of(lattice, row, lattice.paths[cell])]
            entry = supersets.ends[subset]
            if entry < supersets.starts[subset + 1]:
                supersets.slots[entry], supersets.rows[entry] = lattice.paths[cell], row
                supersets.ends[subset] += 1
    return count
