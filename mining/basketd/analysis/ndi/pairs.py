"""The supports of the pairs of items that have been frequent, or nearly. Most of IFS is known only by its absence."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from basketd.analysis.ndi import pair_rows
from basketd.analysis.ndi.pair_rows import DIRECT, ROW, Pairs
from basketd.dataset.history import HistoryView, Segment
from basketd.dataset.spread import basket_pass
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, Record, offsets_of, roomy_zeros
from basketd.numeric.budget import Budget
from basketd.numeric.threads import run_all, threads_for

SMALL_TABLE = 4096  # slots. All its rows are direct, which takes at most 32 MiB
DIRECT_IS_WORTH = 3  # a direct row is quicker, so it may take this many times the room of a hash table
ROOM_A_PAIR = 1.5  # cells, in a new one
SPARE = 0.3  # of the cells. Once rows that moved have left so much behind, it is cleared away
PAIRS_AT_ONCE = 1 << 18
STEPS_A_PAIR = 4  # counting one from a basket's lines often waits for memory
BYTES_A_LISTED_PAIR = 64
UNKNOWN_PEAK = np.iinfo(np.int32).max


def pairs_among(slots: int) -> int:
    return slots * (slots - 1) // 2


def all_pairs(rows: Int64s) -> tuple[Int32s, Int32s]:
    """The larger and the smaller slot of every pair of these rows, whether it occurs or not."""
    starts = offsets_of(rows)
    smaller = np.arange(starts[-1]) - np.repeat(starts[:-1], rows)
    return np.repeat(rows, rows).astype(np.int32), smaller.astype(np.int32)


def in_runs(rows: Int64s) -> list[Int64s]:
    """These rows, a few at a time, so that a run has about PAIRS_AT_ONCE pairs."""
    run_of = offsets_of(rows)[:-1] // PAIRS_AT_ONCE
    return np.split(rows, np.flatnonzero(np.diff(run_of)) + 1) if run_of.any() else [rows]


class PairTable:
    """Its memory follows the pairs that occur. A new item only appends a row. `pair_rows.py` has the layout.

    All rows lie in one array. A row that needs more room moves to its end.
    """

    def __init__(self) -> None:
        self.codes = np.zeros(0, np.int32)  # by slot
        self._rows = np.zeros(0, ROW)
        self._cells = np.zeros(0, np.int32)  # blank from `_end` on
        self._end = 0

    @property
    def nbytes(self) -> int:
        return 4 * self._end

    def count(self, segment: Segment, sign: int, threads: int | None) -> None:
        """This cannot be stopped halfway, which would leave the counts wrong."""
        if len(self.codes) > 1:
            self._count(segment, 0, sign, Budget(memory=2**62, threads=threads))

    @basket_pass
    def admit_from(self, history: HistoryView, new_codes: Array, budget: Budget) -> None:
        self.admit(new_codes, history.in_turn(), budget)

    def admit(self, new_codes: Array, segments: Iterable[Segment], budget: Budget) -> None:
        """Give slots to these items, and count their pairs in all history."""
        first = len(self.codes)
        self.codes = np.concatenate([self.codes, new_codes], dtype=np.int32)
        self._rows = np.concatenate([self._rows, np.zeros(len(new_codes), ROW)], dtype=ROW)
        try:
            for segment in segments:
                self._count(segment, first, +1, budget)
        except BaseException:
            self.codes = self.codes[:first]
            self._rows = self._rows[:first]
            raise

    def add(self, part: PairTable, budget: Budget) -> None:
        """Add the supports of a table with the same slots, which has counted other baskets."""
        self._rows["baskets"] += part._rows["baskets"]
        self._make_room(part._held(part._rows), budget)
        same_slots = np.arange(len(self.codes), dtype=np.int32)
        pair_rows.move_rows(part._rows, part._cells, self._rows, self._cells, same_slots)
        self._rows["peak"] = UNKNOWN_PEAK

    def list_frequent(self, min_support: int, budget: Budget) -> Pairs:
        """The unlisted pairs that have become frequent. Marks them as listed."""
        rows = np.flatnonzero(self._rows["peak"] >= min_support)
        counts = self._count_reaching(rows, min_support, unlisted=True)
        budget.afford(BYTES_A_LISTED_PAIR * int(counts.sum()))
        return self._collect(rows, counts, min_support, unlisted=True)

    def count_unlisted(self, min_support: int) -> int:
        """How many pairs `list_frequent` would give."""
        rows = np.flatnonzero(self._rows["peak"] >= min_support)
        return int(self._count_reaching(rows, min_support, unlisted=True).sum())

    def reaching(self, rows: Int64s, least: int) -> Pairs:
        """The pairs of these rows that have this support or more. It must be 1 or more."""
        return self._collect(rows, self._count_reaching(rows, least, unlisted=False), least, unlisted=False)

    def look_up(self, larger: Int32s, smaller: Int32s) -> Pairs:
        pairs = Pairs(larger, smaller, np.empty(len(larger), np.int32))
        pair_rows.look_up(self._rows, self._cells, pairs)
        return pairs

    def set_listed(self, larger: Int32s, smaller: Int32s) -> None:
        """Make these the only listed pairs. They must occur."""
        pair_rows.set_listed(self._rows, self._cells[: self._end], larger, smaller)
        self._rows["peak"] = UNKNOWN_PEAK

    def keeping(self, kept: Bools) -> PairTable:
        """Only these slots, renumbered in their order."""
        table = PairTable()
        table.codes = self.codes[kept]
        old = self._rows[kept]
        table._rows = _blank_rows(old, np.arange(len(old)), self._held(old))
        table._end = int(table._rows["capacity"].sum())
        table._cells = roomy_zeros(table._end, np.int32)
        new_slots = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        pair_rows.move_rows(old, self._cells, table._rows, table._cells, new_slots)
        return table

    def export(self) -> Record:
        return {"codes": self.codes, "pair_rows": self._rows.copy(), "pair_cells": self._cells[: self._end].copy()}

    @classmethod
    def restore(cls, saved: Record) -> PairTable:
        """It takes `pair_cells` for its own."""
        table = cls()
        table.codes = saved["codes"]
        table._rows = saved["pair_rows"].copy()
        table._cells = saved["pair_cells"]
        table._end = len(table._cells)
        return table

    @classmethod
    def of_triangle(cls, codes: Int32s, cells: Int32s, item_support: Int64s) -> PairTable:
        """From format 1, in which all rows are direct and lie end to end."""
        slots = np.arange(len(codes))
        rows = np.zeros(len(codes), ROW)
        rows["start"] = offsets_of(slots)[:-1]
        rows["capacity"] = slots
        rows["support_bits"] = DIRECT
        rows["baskets"] = item_support[codes]
        rows["peak"] = UNKNOWN_PEAK
        table = cls.restore({"codes": codes, "pair_rows": rows, "pair_cells": cells})
        return table.keeping(np.ones(len(codes), np.bool_))

    def _count(self, segment: Segment, first: int, sign: int, budget: Budget) -> None:
        """Add a segment to rows `first` onward: by bitmaps if it is dense, and else by its baskets' lines."""
        positions = segment.positions_of(self.codes)
        lines, products = pair_rows.add_baskets(segment.lists.ends, positions, first, sign, self._rows)
        steps = products // segment.size  # were the items independent
        pairs = pairs_among(len(self.codes)) - pairs_among(first)
        if pairs * (16 + segment.words // 4) < steps + (0 if first else 2 * lines):
            self._count_by_bitmaps(segment, first, sign, budget)
        else:
            crossed = segment.crossed(positions, segment.holding_any(positions[first:]) if first else None)
            arrivals = np.zeros(len(self.codes), np.int64)
            may_need_room = sign > 0 and len(self.codes) > SMALL_TABLE
            pair_rows.count_arrivals(crossed, first if may_need_room else len(arrivals), arrivals)
            self._make_room(arrivals, budget)
            work = crossed, first, sign, self._rows, self._cells, np.zeros(1, np.int64), budget.halt
            run_all(lambda _: pair_rows.count_pairs(*work), threads_for(STEPS_A_PAIR * steps, budget.threads))
            budget.check()

    def _count_by_bitmaps(self, segment: Segment, first: int, sign: int, budget: Budget) -> None:
        slots = np.arange(len(self.codes))
        self._make_room(np.where(slots < first, 0, 1 << 40), budget)  # which makes them direct
        self._rows["peak"][first:] = UNKNOWN_PEAK
        for rows in in_runs(slots[first:]):
            budget.check()
            larger, smaller = all_pairs(rows)
            paths = np.column_stack([larger, smaller]).ravel()
            counts = np.zeros(len(larger), np.int64)
            segment.count(self.codes, np.arange(0, len(paths) + 1, 2), paths, counts, sign=sign, threads=budget.threads)
            self._cells[self._rows["start"][larger] + smaller] += counts

    def _make_room(self, arrivals: Int64s, budget: Budget) -> None:
        """Move the rows that might not hold so many more pairs, or their supports."""
        rows = self._rows
        slots = np.empty(len(rows), np.int64)
        slots = slots[: pair_rows.find_tight(rows, arrivals, slots)]
        if not len(slots):
            return
        old = rows[slots]
        old_cells = self._cells
        new = _blank_rows(rows, slots, self._held(old) + arrivals[slots])
        rows["capacity"][slots] = 0
        new["start"] += self._allocate(int(new["capacity"].sum()), budget)
        pair_rows.move_rows(old, old_cells, new, self._cells, np.arange(len(rows), dtype=np.int32))
        rows[slots] = new

    def _allocate(self, more: int, budget: Budget) -> int:
        """Returns where so many blank cells begin. The rows close up in a new array once too much is left behind."""
        in_use = int(self._rows["capacity"].sum())
        if self._end + more > len(self._cells) or self._end - in_use > SPARE * (in_use + more):
            starts = offsets_of(self._rows["capacity"])
            needed = int(starts[-1]) + more
            budget.afford(4 * needed)
            cells = roomy_zeros(2 * needed, np.int32, filled=needed)
            pair_rows.copy_rows(self._rows, self._cells, cells)
            self._rows["start"] = starts[:-1]
            self._cells = cells
            self._end = int(starts[-1])
        self._cells[self._end : self._end + more] = 0  # a fresh page that is read first is faulted in twice
        self._end += more
        return self._end - more

    def _held(self, rows: Array) -> Int64s:
        counts = np.zeros(len(rows), np.int64)
        pair_rows.count_held(rows, self._cells, counts)
        return counts

    def _count_reaching(self, rows: Int64s, least: int, *, unlisted: bool) -> Int64s:
        counts = np.zeros(len(rows), np.int64)
        pair_rows.count_reaching(self._rows, self._cells, rows, least, unlisted, counts)
        return counts

    def _collect(self, rows: Int64s, counts: Int64s, least: int, *, unlisted: bool) -> Pairs:
        found = Pairs(*np.empty((3, counts.sum()), np.int32))
        pair_rows.collect(self._rows, self._cells, rows[counts > 0], least, unlisted, found)
        return found


def _blank_rows(table: Array, slots: Int64s, pairs: Int64s) -> Array:
    """To replace these rows of a table, with room for so many pairs. They lie end to end from 0."""
    new = table[slots]
    capacity = (ROOM_A_PAIR * pairs).astype(np.int64) + 2
    support_bits = DIRECT - np.frexp(slots)[1]  # a slot's exponent is its length in bits
    is_direct = (
        (len(table) <= SMALL_TABLE) | (slots <= DIRECT_IS_WORTH * capacity) | (new["baskets"] >> support_bits > 0)
    )
    new["capacity"] = np.where(is_direct, slots, capacity)
    new["start"] = offsets_of(new["capacity"])[:-1]
    new["used"] = 0
    new["support_bits"] = np.where(is_direct, DIRECT, support_bits)
    return new
