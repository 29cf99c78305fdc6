"""Explore: the candidates that appear when sets enter NDIS."""

from typing import NamedTuple

import numpy as np

from basketd.arrays import Int32s, Int64s
from basketd.budget import Budget
from basketd.jit import at, kernel, step
from basketd.ndi.lattice import Lattice
from basketd.threads import run_all, threads_for

BYTES_PER_CELL = 64  # for each item of a tracked set, with the set's figures, and with the copies made as arrays grow
CELLS_AT_ONCE = 1 << 19  # between two looks at the budget
ROWS_IN_TURN = 64


class Supersets(NamedTuple):
    """For each subset of a fresh set, its supersets of one item more: those explored before, then the fresh ones."""

    starts: Int64s
    slots: Int32s  # the item more
    rows: Int32s


class Candidates(NamedTuple):
    sizes: Int32s
    paths: Int32s
    subsets: Int32s


def explore(lattice: Lattice, fresh: Int64s, slots: int, largest: int, budget: Budget) -> Candidates:
    """Each set that has a fresh subset, and no subset that is neither fresh nor explored. Each comes once."""
    supersets, threads = _supersets_near(lattice, fresh), threads_for(200 * len(fresh), budget.threads)
    cells = max(min(CELLS_AT_ONCE, 64 * largest * len(fresh)), slots * (largest + 1))
    parts: list[list[Candidates]] = [[] for _ in range(threads)]

    def work(thread: int) -> None:
        rows = fresh[np.arange(len(fresh)) // ROWS_IN_TURN % threads == thread]
        hits, found = np.zeros(slots, np.int64), np.empty((slots, largest), np.int32)
        while len(rows):
            budget.check()
            held = len(lattice.paths) + sum(len(part.paths) for each in parts for part in each)
            budget.afford(BYTES_PER_CELL * held)
            out = Candidates(np.empty(cells // 3, np.int32), np.empty(cells, np.int32), np.empty(cells, np.int32))
            hits[:] = 0
            done, count, used = _join(lattice, rows, supersets, hits, found, out, budget.halt)
            parts[thread].append(Candidates(out.sizes[:count], out.paths[:used], out.subsets[:used]))
            rows = rows[done:]

    run_all(work, threads)
    return Candidates._make(map(np.concatenate, zip(*(part for each in parts for part in each), strict=True)))


def _supersets_near(lattice: Lattice, fresh: Int64s) -> Supersets:
    rows = len(lattice.support)
    counts, relatives = np.zeros(rows, np.int32), np.empty(rows, np.int64)
    found, entries = _find_relatives(lattice, fresh, counts, relatives)
    supersets = Supersets(np.empty(rows, np.int64), np.empty(entries, np.int32), np.empty(entries, np.int32))
    _list_supersets(lattice, np.concatenate([relatives[:found], fresh]), counts, supersets)
    return supersets


@kernel
def _find_relatives(lattice: Lattice, fresh: Int64s, counts: Int32s, relatives: Int64s) -> tuple[int, int]:
    """List the explored sets that share a subset with a fresh one, and count the supersets of those subsets."""
    offsets, subsets = lattice.offsets, lattice.subsets
    entries = 0
    sizes = 0  # a bit for each size that a fresh set has
    for row in fresh:
        sizes |= 1 << (offsets[row + 1] - offsets[row])
        for cell in range(offsets[row], offsets[row + 1]):
            counts[at(subsets[at(cell)])] += 1
            entries += 1
    found = 0
    for row in range(len(lattice.support)):
        if lattice.explored[row] & (sizes >> (offsets[at(row + 1)] - offsets[row])):
            related = False
            for cell in range(offsets[row], offsets[at(row + 1)]):
                shared = counts[at(subsets[at(cell)])] > 0
                counts[at(subsets[at(cell)])] += shared
                related, entries = related | shared, entries + shared
            relatives[at(found)] = row
            found += related
    return found, entries


@step
def _place_of(lattice: Lattice, row: int, slot: int) -> int:
    """How many of the set's slots are smaller."""
    place = 0
    for cell in range(lattice.offsets[at(row)], lattice.offsets[at(row + 1)]):
        place += lattice.paths[at(cell)] < slot
    return place


@kernel
def _list_supersets(lattice: Lattice, rows: Int64s, counts: Int32s, supersets: Supersets) -> None:
    """A subset gets its room when it is first met. From then on its count is minus the entries that it has."""
    end = 0
    for row in rows:
        start = lattice.offsets[row]
        for cell in range(start, lattice.offsets[row + 1]):
            subset = at(lattice.subsets[at(start + _place_of(lattice, row, lattice.paths[at(cell)]))])
            if counts[subset] == 0:
                continue
            if counts[subset] > 0:
                supersets.starts[subset], end, counts[subset] = end, end + counts[subset], 0
            entry = at(supersets.starts[subset] - counts[subset])
            supersets.slots[entry], supersets.rows[entry] = lattice.paths[at(cell)], row
            counts[subset] -= 1


@kernel
def _join(
    lattice: Lattice, rows: Int64s, supersets: Supersets, hits: Int64s, found: Int32s, out: Candidates, halt: Int64s
) -> tuple[int, int, int]:
    """X + z is a candidate when every subset of X has a superset with z. Returns the rows, sets and cells done.

    Only supersets that are listed before X count, so a candidate is found from its last subset alone.
    """
    count = used = turn = 0
    for done in range(len(rows)):
        row = rows[done]
        start = lattice.offsets[row]
        size = lattice.offsets[row + 1] - start
        if halt[0] or used + len(hits) * (size + 1) > len(out.paths):
            return done, count, used
        for dropped in range(size):
            entry, survivors = supersets.starts[at(lattice.subsets[at(start + dropped)])], 0
            turn += 1
            while supersets.rows[at(entry)] != row:
                slot = at(supersets.slots[at(entry)])
                survives = (dropped == 0) | (hits[slot] == turn - 1)
                hits[slot], found[slot, dropped] = turn * survives, supersets.rows[at(entry)]
                out.sizes[at(count + survivors)] = slot  # until the size is written in its place
                survivors, entry = survivors + survives, entry + 1
            if not survivors:
                break
        for _ in range(survivors):
            extra = out.sizes[at(count)]
            place = _place_of(lattice, row, extra)
            for n in range(size):
                out.paths[at(used + n)] = lattice.paths[at(start + n)]
                out.subsets[at(used + n + (n >= place))] = found[at(extra), n]
            out.paths[at(used + size)], out.subsets[at(used + place)], out.sizes[at(count)] = extra, row, size + 1
            count, used = count + 1, used + size + 1
    return len(rows), count, used
