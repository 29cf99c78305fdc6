"""Batches join the window at the end, and any batch or basket can leave."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from basketd.dataset.window.index import Index
from basketd.dataset.window.lines import STAYING, Lines, Totals, copy_baskets, tally
from basketd.dataset.window.view import PLACED_BATCH, Paperwork, WindowView
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, joined, offsets_of, with_room
from basketd.numeric.heap import release_free_memory
from basketd.sales.baskets import BATCH, Batches

SLACK = 1024  # lines that are never worth freeing
MANY_LINES = 1 << 21  # before so many are copied, the heap makes room


class WindowChanges(NamedTuple):
    came: Int64s  # tids
    left: Int64s


class Window:
    def __init__(self, *, indexed: bool) -> None:
        self._indexed = indexed
        self._version = 0
        self._totals = Totals.zeros(0)
        self._paperwork: dict[int, Paperwork] = {}
        self._lines = Lines.none()
        self._placed = np.zeros(0, PLACED_BATCH)
        self._row_of: dict[int, int] = {}
        self._index: Index | None = None
        self._tids = self._rows = self._dead_lines = 0
        self._told: int | None = 0  # tids before this one are known to whoever takes the changes
        self._left: list[Int64s] = []
        self._emptied: Int64s | None = None  # rows of batches whose lines are freed, and whose tids are not yet

    def _grow(self, baskets: int, lines: int) -> None:
        lines += int(self._lines.offsets[self._tids])
        self._lines = Lines._make(with_room(*each) for each in self._lines.sized(self._tids + baskets, lines))

    def make_room(self) -> None:
        """For half as much again. Growing costs less memory now than once a view holds on to the old arrays."""
        self._grow(self._tids // 2, int(self._lines.offsets[self._tids]) // 2)

    def append(self, batches: Batches, codes: Int32s, excluded: Bools, skipped: int) -> None:
        """All but the first `skipped` of the batches."""
        baskets, first, starts = batches.baskets, self._tids, offsets_of(batches.table["baskets"])[skipped:]
        offsets = baskets.offsets[starts[0] :]
        self._grow(len(offsets) - 1, int(offsets[-1] - offsets[0]))
        copy_baskets(offsets, baskets.items, baskets.utilities, codes, excluded, self._lines, first)
        self._tids += len(offsets) - 1
        self._place(batches, skipped, starts, codes, first)
        self._totals = self._totals_for(len(excluded))
        support, tids = self._totals.support, self._present(first, self._tids)
        before = support.copy() if self._index else support
        tally(self._lines, tids, 1, self._totals)
        if self._index and not self._index.extend(self._lines, tids, support - before):
            self._index = None

    def _totals_for(self, codes: int) -> Totals:
        support, twu, *rest = self._totals
        if len(support) == codes:
            return self._totals
        more = np.zeros(codes - len(support), np.int64)
        return Totals(np.concatenate([support, more]), np.concatenate([twu, more]), *rest)

    def _place(self, batches: Batches, skipped: int, starts: Int64s, codes: Int32s, first_tid: int) -> None:
        table, baskets = batches.table[skipped:], batches.baskets
        seqs, tids = table["seq"].tolist(), starts[:-1] + (first_tid - starts[0])
        self._placed = with_room(self._placed, self._rows + len(table))
        rows = self._placed[self._rows : self._rows + len(table)]
        rows[list(BATCH.names or ())], rows["first_tid"], rows["left_at"] = table, tids, STAYING
        self._row_of.update(zip(seqs, range(self._rows, self._rows + len(table)), strict=True))
        self._rows += len(table)
        if baskets.times is not None or baskets.receipts is not None or len(batches.returns):
            returns = batches.returns.copy()
            returns["item"] = codes[returns["item"]]
            spans = pairwise(offsets_of(batches.table["returns"])[skipped:].tolist())
            for seq, start, (low, high) in zip(seqs, starts.tolist(), spans, strict=False):
                self._paperwork[seq] = Paperwork(start, baskets.times, baskets.receipts, returns[low:high])

    def _present(self, first: int, end: int) -> Int64s:
        return first + np.flatnonzero(self._lines.left_at[first:end] == STAYING)

    def remove(self, seqs: Iterable[int]) -> None:
        rows = [row for seq in seqs if (row := self._row_of.pop(seq, None)) is not None]
        if rows:
            self._placed["left_at"][rows] = self._version + 1
            firsts, sizes = self._placed["first_tid"][rows], self._placed["baskets"][rows]
            offsets = offsets_of(sizes)
            self._dead_lines += int(offsets[-1])  # so that batches with only excluded items get cleared away too
            self._drop(np.repeat(firsts - offsets[:-1], sizes) + np.arange(offsets[-1]))

    def withdraw(self, seq: int, position: int) -> None:
        if (row := self._row_of.get(seq)) is not None:
            self._drop(self._placed["first_tid"][[row]] + position)

    def _drop(self, tids: Int64s) -> None:
        tids = tids[self._lines.left_at[tids] == STAYING]
        self._lines.left_at[tids] = self._version + 1
        tally(self._lines, tids, -1, self._totals)
        self._dead_lines += int((self._lines.offsets[tids + 1] - self._lines.offsets[tids]).sum())
        if self._told is not None:
            self._left.append(tids[tids < self._told])

    def take_changes(self) -> WindowChanges | None:
        """What came and left since the last call. None if too much did to remember."""
        told, left, self._told, self._left = self._told, self._left, self._tids, []
        if told is None:
            return None
        return WindowChanges(self._present(told, self._tids), np.concatenate([np.zeros(0, np.int64), *left]))

    def compact(self, dead_share: float) -> bool:
        """Free the lines of the baskets that have left, once they are this share. Free their tids half a turn later.

        Views keep what is replaced alive for a while, so doing both at once would raise the peak of memory.
        """
        lines, share = int(self._lines.offsets[self._tids]), dead_share if self._emptied is None else dead_share / 2
        if self._dead_lines <= share * (lines + self._tids) + SLACK:
            return False
        if lines > MANY_LINES:
            release_free_memory()
        untold = self._told != self._tids or bool(self._left)
        if self._emptied is None:
            self._free_lines()
        else:
            self._free_tids(self._emptied)
        self._told, self._left = None if untold else self._tids, []
        return True

    def _free_lines(self) -> None:
        old, placed = self._lines, self._placed[: self._rows]
        staying, sizes = placed["left_at"] == STAYING, np.diff(old.offsets[: self._tids + 1])
        sizes[np.repeat(~staying, placed["baskets"])] = 0
        runs = [slice(old.offsets[run.start], old.offsets[run.stop]) for run in _runs_of(placed[staying])]
        items, utilities = joined(old.items, runs), joined(old.utilities, runs)
        self._lines = old._replace(offsets=offsets_of(sizes), items=items, utilities=utilities)
        self._emptied, self._dead_lines = np.flatnonzero(~staying), 0
        self._paperwork = {seq: papers for seq, papers in self._paperwork.items() if seq in self._row_of}

    def _free_tids(self, emptied: Int64s) -> None:
        old, placed = self._lines, np.delete(self._placed[: self._rows], emptied)
        runs, starts = _runs_of(placed), offsets_of(placed["baskets"])
        by_tid = {name: joined(getattr(old, name), runs) for name in ("gains", "signatures", "marks", "left_at")}
        offsets = joined(old.offsets, [*runs, slice(self._tids, self._tids + 1)])
        self._lines, placed["first_tid"] = old._replace(offsets=offsets, **by_tid), starts[:-1]
        self._placed, self._rows, self._tids = placed, len(placed), int(starts[-1])
        staying = np.flatnonzero(placed["left_at"] == STAYING)
        self._row_of = dict(zip(placed["seq"][staying].tolist(), staying.tolist(), strict=True))
        self._index = self._emptied = None

    def view(self, codes: int, *, partial: bool) -> WindowView:
        self._version += 1
        self._totals = self._totals_for(codes)
        tids = self._tids
        lines = Lines._make(array[:size] for array, size in self._lines.sized(tids, self._lines.offsets[tids]))
        if self._indexed and not self._index:
            self._index = Index(lines, self._present(0, tids), self._totals.support)
        totals = Totals(*(array.copy() for array in self._totals))
        lists = self._index.view(codes) if self._index else None
        placed = self._placed[: self._rows]
        return WindowView(lines, self._version, totals, partial, len(self._row_of), placed, self._paperwork, lists)

    def needed_codes(self, codes: int) -> Bools:
        """Those that any stored line or return refers to."""
        needed = np.zeros(codes, np.bool_)
        needed[self._lines.items[: self._lines.offsets[self._tids]]] = True
        for papers in self._paperwork.values():
            needed[papers.returns["item"]] = True
        return needed


def _runs_of(placed: Array) -> list[slice]:
    """The tids of these batches, with neighbours joined."""
    firsts, ends = placed["first_tid"], placed["first_tid"] + placed["baskets"]
    apart = firsts[1:] != ends[:-1]
    return list(map(slice, [*firsts[:1], *firsts[1:][apart]], [*ends[:-1][apart], *ends[-1:]]))
