"""Batches join the window at the end, any batch can leave, and any basket can get other lines."""

from __future__ import annotations

from itertools import pairwise, takewhile

import numpy as np

from basketd.dataset.catalog import Coding
from basketd.dataset.window.details import BatchDetails, GrowingDetails
from basketd.dataset.window.index import Index
from basketd.dataset.window.lines import STAYING, Lines, copy_baskets
from basketd.dataset.window.runs import AMENDED_BASKET, BATCH_FIELDS, CORRECTION, WHOLE_BATCH, Runs, tid_slices
from basketd.dataset.window.totals import RunningTotals
from basketd.dataset.window.view import WindowChanges, WindowView
from basketd.numeric.arrays import Bools, Int32s, Int64s, joined, offsets_of, with_room
from basketd.numeric.heap import release_free_memory
from basketd.sales.baskets import Amendments, Baskets, Batches

SLACK = 1024  # lines that are never worth freeing
MANY_LINES = 1 << 21  # before so many are copied, the heap makes room


class Window:
    """Baskets with their money, in flat arrays that only grow. What leaves is marked, and cleared away in bulk."""

    def __init__(self, *, indexed: bool) -> None:
        """With `indexed`, the CH-Lists are kept up to date. Otherwise a view builds them when it needs them."""
        self._indexed = indexed
        self._index: Index | None = None
        self._version = 0  # that of the last view
        self._layout = object()
        self._lines = Lines.none()
        self._tids = 0  # in use
        self._totals = RunningTotals()
        self._runs = Runs()
        self._details = GrowingDetails()
        self._batch_details: dict[int, BatchDetails] = {}  # by seq
        self._dead_lines = 0
        self._emptied_runs: Int64s | None = None  # those whose lines are freed, and whose tids are not yet
        self._reported_tids: int | None = 0  # those before it were in the last changes; None once tids have moved
        self._left: list[Int64s] = []  # reported tids that have left since

    @property
    def seqs(self) -> list[int]:
        return list(self._runs.batches)

    def make_room(self) -> None:
        """For half as much again. Growing costs less memory now than once a view holds on to the old arrays."""
        self._grow(self._tids // 2, self._used_lines // 2)

    @property
    def _used_lines(self) -> int:
        return int(self._lines.offsets[self._tids])

    def _grow(self, baskets: int, lines: int) -> None:
        sized = self._lines.sized(self._tids + baskets, self._used_lines + lines)
        self._lines = Lines._make(with_room(array, size, cleared=False) for array, size in sized)

    def update(self, batches: Batches, coding: Coding, amended: Coding, leaving: list[int]) -> None:
        """Add batches, apply their amendments, whose ids are coded as `amended`, and let the `leaving` seqs go."""
        self._append(batches, coding, leaving)
        if batches.amendments:
            self._amend(batches.amendments, amended)
        self.remove(leaving)
        self.compact(dead_share=0.6)

    def _append(self, batches: Batches, coding: Coding, leaving: list[int]) -> None:
        """The start of a delivery that is longer than the window is never copied into it."""
        has_baskets = batches.table["baskets"] > 0
        table = batches.table if has_baskets.all() else batches.table[has_baskets]
        skipped = len(list(takewhile(set(leaving).__contains__, table["seq"].tolist())))
        starts = offsets_of(table["baskets"])[skipped:]
        rows = slice(int(starts[0]), int(starts[-1]))
        self._runs.append(table[skipped:], WHOLE_BATCH, self._tids + starts[:-1] - rows.start)
        self._details.write_baskets(self._tids, batches.baskets, rows)
        self._append_lines(batches.baskets, rows, coding)
        if batches.amendments or table is not batches.table:
            self._note_corrections(batches, has_baskets)
        self._note_batch_details(batches, coding.codes)

    def _note_corrections(self, batches: Batches, has_baskets: Bools) -> None:
        corrects = ~has_baskets
        if batches.amendments:
            corrects |= np.isin(batches.table["seq"], batches.amendments.table["seq"])
        if corrects.any():
            corrections = batches.table[corrects]
            corrections["returns"][has_baskets[corrects]] = 0  # those come and go with their batch's baskets
            corrections["baskets"] = 0
            self._runs.append(corrections, CORRECTION, self._tids)

    def _note_batch_details(self, batches: Batches, codes: Int32s) -> None:
        table = batches.table
        if batches.baskets.receipts is None and not len(batches.returns):
            return
        returns = batches.returns.copy()
        returns["item"] = codes[returns["item"]]
        starts = offsets_of(table["baskets"])[:-1].tolist()
        spans = pairwise(offsets_of(table["returns"]).tolist())
        for seq, size, start, (low, high) in zip(table["seq"].tolist(), table["baskets"], starts, spans, strict=True):
            if seq in self._runs.batches or not size:
                self._batch_details[seq] = BatchDetails(start, batches.baskets.receipts, returns[low:high])

    def _amend(self, amendments: Amendments, coding: Coding) -> None:
        """A basket's tid leaves, and its new lines come under a new one. Baskets that are not here are passed over."""
        latest = {target: row for target, row in amendments.latest().items() if target[0] in self._runs.batches}
        if not latest:
            return
        table = self._runs.rows[[self._runs.batches[seq] for seq, _ in latest]]
        positions = np.array([position for _, position in latest])
        originals = table["first_tid"] + positions
        self._drop(np.concatenate([originals, self._runs.remove_amended(latest, self._version + 1)]))
        table["baskets"] = 1
        table["returns"] = 0
        self._runs.append(table[BATCH_FIELDS], AMENDED_BASKET, self._tids + np.arange(len(latest)), positions)
        self._details.copy_baskets(self._tids, originals)
        self._append_lines(amendments.lines.take(np.array(list(latest.values()))), slice(0, len(latest)), coding)

    def _append_lines(self, baskets: Baskets, rows: slice, coding: Coding) -> None:
        """Give the next tids to `baskets[rows]`, and count them."""
        first_tid = self._tids
        first_line = self._used_lines
        offsets = baskets.offsets[rows.start : rows.stop + 1]
        lines = slice(int(offsets[0]), int(offsets[-1]))
        self._grow(len(offsets) - 1, lines.stop - lines.start)
        copy_baskets(offsets, baskets.items, baskets.utilities, coding.codes, coding.excluded, self._lines, first_tid)
        self._tids += len(offsets) - 1

        quantities = None if baskets.quantities is None else baskets.quantities.take(lines)
        if quantities is not None and coding.excluded.any():
            quantities = quantities.take(~coding.excluded[baskets.items[lines]])
        self._details.write_quantities(first_line, self._used_lines, quantities)

        self._totals.cover(coding.catalog_size)
        tids = self._present(first_tid, self._tids)
        support = self._totals.support
        before = support[coding.codes]
        self._totals.count(self._lines, tids, 1)
        if self._index and not self._index.extend(self._lines, tids, coding.codes, support[coding.codes] - before):
            self._index = None

    def _present(self, first: int, end: int) -> Int64s:
        return first + np.flatnonzero(self._lines.left_at[first:end] == STAYING)

    def remove(self, seqs: list[int]) -> None:
        if seqs:
            self._drop(self._runs.remove_batches(seqs, self._version + 1))

    def _drop(self, tids: Int64s) -> None:
        self._dead_lines += len(tids)  # so that baskets without lines get cleared away too
        tids = tids[self._lines.left_at[tids] == STAYING]
        self._lines.left_at[tids] = self._version + 1
        self._totals.count(self._lines, tids, -1)
        self._dead_lines += int((self._lines.offsets[tids + 1] - self._lines.offsets[tids]).sum())
        if self._reported_tids is not None:
            self._left.append(tids[tids < self._reported_tids])

    def take_changes(self) -> WindowChanges | None:
        """What came and left since the last call. None if too much did to remember."""
        changes = None
        if self._reported_tids is not None:
            came = self._present(self._reported_tids, self._tids)
            changes = WindowChanges(came=came, left=np.concatenate([np.zeros(0, np.int64), *self._left]))
        self._reported_tids = self._tids
        self._left = []
        return changes

    def compact(self, dead_share: float) -> bool:
        """Free the lines of the baskets that have left, once they are this share. Free their tids half a turn later.

        Views keep what is replaced alive for a while, so doing both at once would raise the peak of memory.
        """
        share = dead_share if self._emptied_runs is None else dead_share / 2
        if self._dead_lines <= share * (self._used_lines + self._tids) + SLACK:
            return False
        if self._used_lines > MANY_LINES:
            release_free_memory()
        self._layout = object()
        has_unreported = self._reported_tids != self._tids or bool(self._left)
        if self._emptied_runs is None:
            self._free_lines()
        else:
            self._free_tids(self._emptied_runs)
        self._reported_tids = None if has_unreported else self._tids
        self._left = []
        return True

    def _free_lines(self) -> None:
        old = self._lines
        runs = self._runs.rows
        staying = runs["left_at"] == STAYING
        sizes = np.diff(old.offsets[: self._tids + 1])
        sizes[np.repeat(~staying, runs["baskets"])] = 0
        kept = [slice(old.offsets[tids.start], old.offsets[tids.stop]) for tids in tid_slices(runs[staying])]
        self._lines = old._replace(
            offsets=offsets_of(sizes),
            items=joined(old.items, kept, cleared=False),
            utilities=joined(old.utilities, kept, cleared=False),
        )
        self._details.keep_lines(kept)
        seqs = runs["seq"][staying].tolist()
        self._batch_details = {seq: self._batch_details[seq] for seq in seqs if seq in self._batch_details}
        self._emptied_runs = np.flatnonzero(~staying)
        self._dead_lines = 0

    def _free_tids(self, emptied_runs: Int64s) -> None:
        old = self._lines
        runs = np.delete(self._runs.rows, emptied_runs)
        kept = tid_slices(runs)
        self._lines = old._replace(
            offsets=joined(old.offsets, [*kept, slice(self._tids, self._tids + 1)]),
            gains=joined(old.gains, kept),
            signatures=joined(old.signatures, kept),
            marks=joined(old.marks, kept),
            left_at=joined(old.left_at, kept),
        )
        self._details.keep_tids(kept)
        starts = offsets_of(runs["baskets"])
        runs["first_tid"] = starts[:-1]
        self._runs = Runs(runs)
        self._tids = int(starts[-1])
        self._index = None
        self._emptied_runs = None

    def view(self, catalog_size: int, *, partial: bool, for_mining: bool = True) -> WindowView:
        self._version += 1
        self._totals.cover(catalog_size)
        lines = Lines._make(array[:size] for array, size in self._lines.sized(self._tids, self._used_lines))
        if for_mining and self._indexed and not self._index:
            self._index = Index(lines, self._present(0, self._tids), self._totals.support)
        return WindowView(
            lines=lines,
            version=self._version,
            layout=self._layout,
            totals=self._totals.copy(),
            leading=self._totals.leading() if self._indexed else None,
            partial=partial,
            batches=len(self._runs.batches),
            runs=self._runs.rows,
            **self._details.view(self._tids, self._used_lines),
            batch_details=self._batch_details,
            kept_lists=self._index.view(catalog_size) if self._index else None,
        )

    def needed_codes(self, catalog_size: int) -> Bools:
        """Those that any stored line or return refers to."""
        needed = np.zeros(catalog_size, np.bool_)
        needed[self._lines.items[: self._used_lines]] = True
        for details in self._batch_details.values():
            needed[details.returns["item"]] = True
        return needed
