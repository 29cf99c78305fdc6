"""Explore: the candidates that appear when sets enter NDIS."""

from typing import NamedTuple

import numpy as np

from basketd.analysis.ndi.lattice import Lattice
from basketd.analysis.ndi.supersets import Supersets, place_of
from basketd.numeric.arrays import Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, kernel
from basketd.numeric.threads import run_all, threads_for

BYTES_PER_CELL = 64  # for each item of a tracked set, with the set's figures, and with the copies made as arrays grow
CELLS_AT_ONCE = 1 << 19  # between two looks at the budget
ROWS_IN_TURN = 64


class Candidates(NamedTuple):
    """New rows for the lattice."""

    sizes: Int32s
    paths: Int32s
    subsets: Int32s


def explore(
    lattice: Lattice, supersets: Supersets, fresh: Int64s, slots: int, largest: int, budget: Budget
) -> list[Candidates]:
    """Each set that has a fresh subset, and no subset that is neither fresh nor explored. Each comes once.

    `supersets` lists the explored sets, and then the fresh ones.
    """
    threads = threads_for(200 * len(fresh), budget.threads)
    cells = max(min(CELLS_AT_ONCE, 64 * largest * len(fresh)), 2 * slots * (largest + 1))
    parts: list[list[Candidates]] = [[] for _ in range(threads)]
    held = [len(lattice.paths)]  # cells

    def work(thread: int) -> None:
        rows = fresh[np.arange(len(fresh)) // ROWS_IN_TURN % threads == thread]
        hits = np.zeros(slots, np.int64)
        found = np.empty((slots, largest), np.int32)
        while len(rows):
            budget.check()
            budget.afford(BYTES_PER_CELL * sum(held))
            out = Candidates(np.empty(cells // 3, np.int32), np.empty(cells, np.int32), np.empty(cells, np.int32))
            hits[:] = 0
            done, count, used = _join(lattice, rows, supersets, hits, found, out, budget.halt)
            parts[thread].append(Candidates(out.sizes[:count], out.paths[:used], out.subsets[:used]))
            held.append(used)
            rows = rows[done:]

    run_all(work, threads)
    return [part for each in parts for part in each]


@kernel
def _join(
    lattice: Lattice, rows: Int64s, supersets: Supersets, hits: Int64s, found: Int32s, out: Candidates, halt: Int64s
) -> tuple[int, int, int]:
    """X + z is a candidate when every subset of X has a superset with z. Returns the rows, sets and cells done.

    Only supersets that are listed before X count, so a candidate is found from its last subset alone. Each subset
    of X takes a turn. `hits[z]` is the last turn that z has survived, and `found[z]` has those supersets.
    """
    count = 0
    used = 0
    turn = 0
    for done in range(len(rows)):
        row = rows[done]
        start = lattice.offsets[row]
        size = lattice.offsets[row + 1] - start
        if halt[0] or used + len(hits) * (size + 1) > len(out.paths):
            return done, count, used
        for dropped in range(size):
            entry = supersets.starts[at(lattice.subsets[at(start + dropped)])]
            survivors = 0
            turn += 1
            while supersets.pool[at(entry)] >> 32 != row:
                slot = at(supersets.pool[at(entry)] & 0xFFFFFFFF)
                survives = (dropped == 0) | (hits[slot] == turn - 1)
                hits[slot] = turn * survives
                found[slot, dropped] = supersets.pool[at(entry)] >> 32
                out.sizes[at(count + survivors)] = slot  # until the size is written in its place
                survivors += survives
                entry += 1
            if not survivors:
                break
        for _ in range(survivors):
            extra = out.sizes[at(count)]
            place = place_of(lattice, row, extra)
            for n in range(size):
                out.paths[at(used + n)] = lattice.paths[at(start + n)]
                out.subsets[at(used + n + (n >= place))] = found[at(extra), n]
            out.paths[at(used + size)] = extra
            out.subsets[at(used + place)] = row
            out.sizes[at(count)] = size + 1
            count += 1
            used += size + 1
    return len(rows), count, used
