"""The supports of all pairs of items that have been frequent. Most of IFS lives only here."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from basketd.dataset.history import Segment
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, with_room
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, kernel

LISTED = np.iinfo(np.int32).min  # the sign bit marks a pair that has a row in the lattice
SUPPORT = np.iinfo(np.int32).max


def cells_for(slots: int) -> int:
    return slots * (slots - 1) // 2


def cell_of(larger: Array, smaller: Array) -> Int64s:
    cells: Int64s = larger.astype(np.int64) * (larger - 1) // 2 + smaller
    return cells


class Triangle:
    """Row `a` holds the pairs of slot `a` with each smaller slot, so a new item only appends a row."""

    def __init__(self, codes: Int32s | None = None, cells: Int32s | None = None) -> None:
        self.codes = np.zeros(0, np.int32) if codes is None else codes  # by slot
        self._cells = np.zeros(0, np.int32) if cells is None else cells
        self._peaks = np.full(len(self.codes), SUPPORT, np.int32)  # at least each unlisted support in the row

    @property
    def cells(self) -> Int32s:
        return self._cells[: cells_for(len(self.codes))]

    def count(self, segment: Segment, sign: int, threads: int | None) -> None:
        """This cannot be stopped halfway, which would leave the counts wrong."""
        if len(self.codes) > 1:
            segment.count_pairs(self.codes, 0, sign, self._cells, self._peaks, Budget(threads=threads))

    def admit(self, new_codes: Array, segments: Iterable[Segment], budget: Budget) -> None:
        """Give slots to these items, and count their pairs in all history."""
        codes = np.concatenate([self.codes, new_codes], dtype=np.int32)
        budget.afford(4 * cells_for(len(codes)))
        self._cells = with_room(self._cells, cells_for(len(codes)))
        peaks = np.concatenate([self._peaks, np.zeros(len(new_codes), np.int32)])
        try:
            for segment in segments:
                segment.count_pairs(codes, len(self.codes), 1, self._cells, peaks, budget)
        except BaseException:
            self._cells[len(self.cells) : cells_for(len(codes))] = 0
            raise
        self.codes, self._peaks = codes, peaks

    def list_frequent(self, min_support: int, budget: Budget) -> Int32s:
        """The unlisted pairs that have become frequent, as rows of (larger slot, smaller slot). Marks them listed."""
        rows, counts = self._unlisted_by_row(min_support)
        total = int(counts.sum())
        budget.afford(64 * total)
        pairs = np.empty((total, 2), np.int32)
        _list_frequent(self._cells, rows[counts > 0], min_support, pairs, self._peaks)
        return pairs

    def count_unlisted(self, min_support: int) -> int:
        """How many pairs `list_frequent` would give."""
        return int(self._unlisted_by_row(min_support)[1].sum())

    def _unlisted_by_row(self, min_support: int) -> tuple[Int64s, Int64s]:
        rows = np.flatnonzero(self._peaks >= min_support)
        counts = np.zeros(len(rows), np.int64)
        _count_frequent(self._cells, rows, min_support, counts, self._peaks)
        return rows, counts

    def keeping(self, kept: Bools) -> Triangle:
        """Only these slots, with no pair listed."""
        slots = np.flatnonzero(kept)
        rows = [self._cells[cells_for(slot) + slots[:n]] & SUPPORT for n, slot in enumerate(slots.tolist())]
        return Triangle(self.codes[kept], np.concatenate([np.zeros(0, np.int32), *rows]))


@kernel
def _count_frequent(cells: Int32s, rows: Int64s, min_support: int, counts: Int64s, peaks: Int32s) -> None:
    for n in range(len(rows)):
        start, count, peak = rows[n] * (rows[n] - 1) // 2, 0, 0
        for smaller in range(rows[n]):
            count += cells[at(start + smaller)] >= min_support
            peak = max(peak, cells[at(start + smaller)])
        counts[n], peaks[rows[n]] = count, peak


@kernel
def _list_frequent(cells: Int32s, rows: Int64s, min_support: int, pairs: Int32s, peaks: Int32s) -> None:
    count = 0
    for larger in rows:
        start, peak = larger * (larger - 1) // 2, 0
        for smaller in range(larger):
            if cells[at(start + smaller)] >= min_support:
                cells[at(start + smaller)] |= LISTED
                pairs[count, 0], pairs[count, 1] = larger, smaller
                count += 1
            peak = max(peak, cells[at(start + smaller)])
        peaks[larger] = peak
