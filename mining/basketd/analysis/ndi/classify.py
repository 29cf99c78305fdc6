"""The deduction rules: which border each candidate is in."""

from typing import NamedTuple

import numpy as np

from basketd.analysis.ndi.lattice import DIS, DORMANT, IFS, NDIS, Lattice
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.numeric.jit import at, kernel, step, take_ticket

ROWS_PER_TICKET = 256


class Criteria(NamedTuple):
    """The thresholds, and how far the history has moved, by which an earlier verdict is judged."""

    min_support: int
    theta: int
    came: int  # baskets ever added
    left: int  # baskets ever removed


class Sweep(NamedTuple):
    """One pass over the lattice's rows, which threads share by tickets."""

    first: int
    settled: int  # candidates before this row are still candidates, as long as no set leaves NDIS
    only_dis: bool  # which costs the most, and may be swept ahead of the rest, since no set leaves NDIS by it
    tickets: Int64s
    halt: Int64s


@step
def bound_width(lattice: Lattice, row: int, rows: Int32s, cells: Int32s) -> int:
    """Upper minus lower bound: the smallest odd plus the smallest even cell of the set's contingency table.

    `rows[mask]` is the subset that lacks the items in `mask`. A Möbius transform turns the subsets' supports
    into the number of baskets that lack exactly those items.
    """
    size = lattice.offsets[at(row + 1)] - lattice.offsets[at(row)]
    rows[0] = row
    cells[0] = lattice.support[at(row)]
    filled = 1
    for item in range(size - 1, -1, -1):  # from the last, so that dropping one does not move the others
        for mask in range(filled):
            subset = lattice.subsets[at(lattice.offsets[at(rows[mask])] + item)]
            rows[at(filled + mask)] = subset
            cells[at(filled + mask)] = lattice.support[at(subset)]
        filled *= 2
    half = filled // 2
    spare = rows  # no longer needed as such
    for _ in range(size):  # each round transforms the lowest bit and rotates it to the top
        for mask in range(half):
            spare[mask] = cells[at(2 * mask)]
            spare[at(half + mask)] = cells[at(2 * mask + 1)] - cells[at(2 * mask)]
        spare, cells = cells, spare
    while half > 1:  # folding on the top bit keeps the two parities apart
        for mask in range(0, half, 2):
            cells[mask] = min(cells[mask], cells[at(half + mask + 1)])
            cells[at(mask + 1)] = min(cells[at(mask + 1)], cells[at(half + mask)])
        half //= 2
    return int(cells[0] + cells[1])


@step
def _is_candidate(lattice: Lattice, row: int) -> bool:
    for cell in range(lattice.offsets[at(row)], lattice.offsets[at(row + 1)]):
        if lattice.border[at(lattice.subsets[at(cell)])] != NDIS:
            return False
    return True


@kernel
def classify(lattice: Lattice, sweep: Sweep, criteria: Criteria, rows: Int32s, cells: Int32s) -> None:
    """Set each row's border. Threads may share the rows only if none is a subset of another, or all are settled.

    One basket moves a width by at most 1, up when it comes and down when it leaves. So a verdict holds for as
    many baskets as the width was away from θ.
    """
    end = len(lattice.support)
    settled = sweep.settled
    for _ in range(sweep.first, end, ROWS_PER_TICKET):
        start = end if sweep.halt[0] else sweep.first + take_ticket(sweep.tickets) * ROWS_PER_TICKET
        for row in range(start, min(start + ROWS_PER_TICKET, end)):
            before = lattice.border[at(row)]
            if sweep.only_dis and before != DIS:
                continue
            if (row >= settled or before == DORMANT) and not _is_candidate(lattice, row):
                border = DORMANT
            elif lattice.support[at(row)] < criteria.min_support:
                border = IFS
            else:
                verdict = lattice.verdict[at(row)]
                if -criteria.came <= verdict <= criteria.left:
                    spare = bound_width(lattice, row, rows, cells) - criteria.theta
                    verdict = criteria.left + spare if spare > 0 else spare - 1 - criteria.came
                    lattice.verdict[at(row)] = verdict
                border = NDIS if verdict > 0 else DIS
            lattice.border[at(row)] = border
            if before == NDIS and border != NDIS:
                settled = 0


@kernel
def tally_rows(border: Array, item_rows: Int64s, pair_rows: Int64s, tally: Int64s) -> None:
    """Count rows by size (1, 2, more) and border."""
    for row in item_rows:
        tally[0, at(border[at(row)])] += 1
    for row in pair_rows:
        tally[1, at(border[at(row)])] += 1
    for each in (NDIS, DIS, IFS, DORMANT):
        rows = np.int32(0)
        for row in range(1, len(border)):  # a pass for each border can be vectorised
            rows = np.int32(rows + (border[at(row)] == each))
        tally[2, each] = rows - tally[0, each] - tally[1, each]
