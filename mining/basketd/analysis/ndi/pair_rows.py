"""Kernels on the rows of the pair table. Row `a` holds the pairs of slot `a` with each smaller slot.

A row in which many pairs occur is *direct*: it has a cell for each smaller slot, which holds the support. Any other
row is a hash table of the pairs that occur. Its cells hold the smaller slot plus one in their high bits, and the
support in the rest. In both, the sign bit marks a pair that is *listed*: it has a row in the lattice.
"""

from typing import NamedTuple

import numpy as np

from basketd.dataset.history.tidlists import Crossed
from basketd.numeric.arrays import Array, Cells, Int32s, Int64s
from basketd.numeric.jit import at, kernel, step, take_ticket

ROW = np.dtype(
    [
        ("start", "i8"),
        ("baskets", "i8"),  # with its own item. No pair has more
        ("capacity", "i4"),
        ("used", "i4"),  # cells of a hash table. A pair whose support has fallen to 0 keeps its own until the row moves
        ("support_bits", "i4"),
        ("peak", "i4"),  # at least the support of each pair that is not listed
    ]
)
DIRECT = 31  # the support bits of a direct row
LISTED = -(1 << 31)
ROWS_PER_TICKET = 16
FULLEST = 0.8  # of a hash table


class Pairs(NamedTuple):
    larger: Int32s
    smaller: Int32s
    support: Int32s


@step
def _cell_for(row: Cells, smaller: int, cells: Int32s) -> int:
    """The pair's cell, or the empty one that it would take."""
    if row["support_bits"] == DIRECT:
        return int(row["start"] + smaller)
    cell = row["start"] + ((smaller * 0x9E3779B1 & 0xFFFFFFFF) * row["capacity"] >> 32)
    while cells[at(cell)] != 0 and _smaller_in(row, cell, cells) != smaller:
        cell = cell + 1 if cell + 1 < row["start"] + row["capacity"] else row["start"]
    return int(cell)


@step
def _smaller_in(row: Cells, cell: int, cells: Int32s) -> int:
    if row["support_bits"] == DIRECT:
        return int(cell - row["start"])
    return int(((cells[at(cell)] & ~LISTED) >> row["support_bits"]) - 1)


@step
def _mask_for(row: Cells, with_mark: bool) -> int:
    """What leaves a cell's support. With the mark, that of a listed pair is negative."""
    return int((1 << row["support_bits"]) - 1 + LISTED * with_mark)


@step
def _take_cell(row: Cells, smaller: int, cells: Int32s) -> int:
    cell = _cell_for(row, smaller, cells)
    if row["support_bits"] != DIRECT:
        row["used"] += cells[at(cell)] == 0
        cells[at(cell)] |= (smaller + 1) << row["support_bits"]
    return cell


@kernel
def add_baskets(ends: Int32s, positions: Int64s, first: int, sign: int, rows: Array) -> tuple[int, int]:
    """Tell rows `first` onward how many of a segment's baskets hold their items, which are at these `positions` in it.

    Returns the lines of all items, and for those rows the sum of the products of two items' supports.
    """
    lines = 0
    products = 0
    for slot in range(len(rows)):
        support = ends[positions[slot] + 1] - ends[positions[slot]] if positions[slot] >= 0 else 0
        lines += support
        if slot >= first:
            rows[slot]["baskets"] += sign * support
            products += support * lines
    return lines, products


@kernel
def find_tight(rows: Array, arrivals: Int64s, slots: Int64s) -> int:
    """List the hash tables that might not hold so many more pairs, or their supports. Returns how many."""
    count = 0
    for slot in range(len(rows)):
        row = rows[slot]
        is_full = row["used"] + arrivals[slot] >= FULLEST * row["capacity"]
        slots[at(count)] = slot
        count += row["support_bits"] != DIRECT and (is_full or row["baskets"] >> row["support_bits"] > 0)
    return count


@kernel
def count_arrivals(crossed: Crossed, first: int, arrivals: Int64s) -> None:
    """For rows `first` onward, how many pairs these baskets bring, repeats included."""
    for larger in range(first, len(arrivals)):
        pairs = 0
        for entry in range(crossed.ends[larger], crossed.ends[larger + 1]):
            pairs += crossed.places[at(entry)] - crossed.offsets[crossed.tids[at(entry)]]
        arrivals[larger] = pairs


@kernel
def count_pairs(
    crossed: Crossed, first: int, sign: int, rows: Array, cells: Int32s, tickets: Int64s, halt: Int64s
) -> None:
    """Add the baskets to rows `first` onward, which must have room. It goes row by row, to stay in the cache."""
    while not halt[0]:
        low = first + take_ticket(tickets) * ROWS_PER_TICKET
        if low >= len(rows):
            return
        for larger in range(low, min(low + ROWS_PER_TICKET, len(rows))):
            row = rows[at(larger)]
            start = row["start"]
            peak = row["peak"]
            is_direct = row["support_bits"] == DIRECT
            for entry in range(crossed.ends[at(larger)], crossed.ends[at(larger + 1)]):
                earlier_lines = range(crossed.offsets[crossed.tids[at(entry)]], crossed.places[at(entry)])
                if is_direct:  # where most of the work is
                    for line in earlier_lines:
                        cell = start + crossed.lines[at(line)]
                        cells[at(cell)] += sign
                        peak = max(peak, cells[at(cell)])
                else:
                    for line in earlier_lines:
                        cell = _take_cell(row, crossed.lines[at(line)], cells)
                        cells[at(cell)] += sign
                        peak = max(peak, cells[at(cell)] & _mask_for(row, True))
            row["peak"] = peak


@kernel
def count_reaching(rows: Array, cells: Int32s, chosen: Int64s, least: int, unlisted: bool, counts: Int64s) -> None:
    """For each chosen row, how many pairs have this support or more. If only `unlisted` count, it lowers the peaks."""
    for number in range(len(chosen)):
        row = rows[chosen[number]]
        mask = _mask_for(row, unlisted)
        count = 0
        peak = np.int32(0)
        for cell in range(row["start"], row["start"] + row["capacity"]):
            support = np.int32(cells[at(cell)] & mask)
            count += int(support >= least)
            peak = max(peak, support)
        counts[number] = count
        if unlisted:
            row["peak"] = peak


@kernel
def collect(rows: Array, cells: Int32s, chosen: Int64s, least: int, unlisted: bool, found: Pairs) -> None:
    """The pairs that `count_reaching` counts. If those are the `unlisted`, they become listed."""
    count = 0
    for larger in chosen:
        row = rows[larger]
        mask = _mask_for(row, unlisted)
        for cell in range(row["start"], row["start"] + row["capacity"]):
            if cells[at(cell)] & mask >= least:
                found.larger[at(count)] = larger
                found.smaller[at(count)] = _smaller_in(row, cell, cells)
                found.support[at(count)] = cells[at(cell)] & mask
                count += 1
                cells[at(cell)] |= LISTED * unlisted
        if unlisted:
            row["peak"] = least - 1


@kernel
def look_up(rows: Array, cells: Int32s, pairs: Pairs) -> None:
    """Fill in the supports."""
    for number in range(len(pairs.support)):
        row = rows[at(pairs.larger[number])]
        pairs.support[number] = cells[at(_cell_for(row, pairs.smaller[number], cells))] & _mask_for(row, False)


@kernel
def set_listed(rows: Array, cells: Int32s, larger: Int32s, smaller: Int32s) -> None:
    """Make these the only listed pairs. They must occur."""
    for cell in range(len(cells)):
        cells[cell] &= ~LISTED
    for number in range(len(larger)):
        cells[at(_cell_for(rows[at(larger[number])], smaller[number], cells))] |= LISTED


@kernel
def count_held(rows: Array, cells: Int32s, counts: Int64s) -> None:
    """For each row, the pairs that occur or are listed."""
    for number in range(len(rows)):
        row = rows[number]
        count = 0
        for cell in range(row["start"], row["start"] + row["capacity"]):
            count += cells[at(cell)] & _mask_for(row, True) != 0
        counts[number] = count


@kernel
def move_rows(old_rows: Array, old_cells: Int32s, new_rows: Array, new_cells: Int32s, new_slots: Int32s) -> None:
    """Add each old row to the new one beside it. A pair whose smaller slot becomes -1 is left out."""
    for number in range(len(old_rows)):
        old = old_rows[number]
        new = new_rows[number]
        for cell in range(old["start"], old["start"] + old["capacity"]):
            content = old_cells[at(cell)] & _mask_for(old, True)
            if content == 0:
                continue
            smaller = new_slots[at(_smaller_in(old, cell, old_cells))]
            if smaller >= 0:
                new_cells[at(_take_cell(new, smaller, new_cells))] += content


@kernel
def copy_rows(rows: Array, cells: Int32s, packed: Int32s) -> None:
    """Lay the rows end to end."""
    end = 0
    for number in range(len(rows)):
        start = rows[number]["start"]
        for cell in range(rows[number]["capacity"]):
            packed[at(end + cell)] = cells[at(start + cell)]
        end += rows[number]["capacity"]
