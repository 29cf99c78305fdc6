"""The window at one moment."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from basketd.dataset.window.index import Index
from basketd.dataset.window.lines import STAYING, ChLists, Lines, Totals, tally
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.sales.baskets import BATCH, NO_TIME, RETURN

if TYPE_CHECKING:
    import pyarrow as pa

PLACED_BATCH = np.dtype([*BATCH.descr, ("first_tid", "<i8"), ("left_at", "<i8")])


class Paperwork(NamedTuple):
    """What mining does not need of a batch. Its baskets are rows `first` onward of the times and receipts."""

    first: int
    times: Int64s | None
    receipts: pa.Array | None
    returns: Array  # with codes as items


@dataclass(frozen=True, eq=False)
class WindowView:
    lines: Lines
    version: int
    totals: Totals
    partial: bool
    batches: int
    placed: Array  # PLACED_BATCH rows, some of which have left
    paperwork: dict[int, Paperwork]  # by seq, for batches that have any
    kept_lists: ChLists | None  # None while nothing is mined from the window

    @cached_property
    def baskets(self) -> int:
        return int(self.totals.lengths.sum())

    @property
    def utility(self) -> int:
        return int(self.totals.utility[0])

    @property
    def item_support(self) -> Int64s:
        return self.totals.support

    @property
    def offsets(self) -> Int64s:
        return self.lines.offsets

    @property
    def items(self) -> Int32s:
        return self.lines.items

    @property
    def utilities(self) -> Int64s:
        return self.lines.utilities

    @property
    def gains(self) -> Int64s:
        return self.lines.gains

    @cached_property
    def lists(self) -> ChLists:
        return self.kept_lists or Index(self.lines, self.tids(), self.item_support).view(len(self.item_support))

    @cached_property
    def table(self) -> Array:
        """BATCH rows, in the order that they came."""
        table: Array = self.placed[list(BATCH.names or ())][self._present].astype(BATCH)
        return table

    @cached_property
    def first_time(self) -> int | None:
        return int(self.placed["first_time"][self._present].min()) if self.batches else None

    @cached_property
    def last_time(self) -> int | None:
        return int(self.placed["last_time"][self._present].max()) if self.batches else None

    @cached_property
    def _present(self) -> Array:
        return self.placed["left_at"] > self.version

    def tids(self) -> Int64s:
        return np.flatnonzero(self.lines.left_at > self.version)

    def cover(self, codes: Array) -> Int64s:
        """The tids of the baskets that hold all these items, ascending."""
        starts, sizes, pool = self.lists
        if not len(codes):
            return self.tids()
        if max(codes) >= len(sizes):
            return np.zeros(0, np.int64)
        tids, *longer = sorted((pool[starts[code] : starts[code] + sizes[code]] for code in codes), key=len)
        for other in longer:
            tids = tids[other.take(other.searchsorted(tids), mode="clip") == tids]
        return tids[self.lines.left_at[tids] > self.version].astype(np.int64)

    def only(self, tids: Int64s) -> WindowView:
        """The window as if it held just these baskets."""
        left_at, totals = np.zeros_like(self.lines.left_at), Totals.zeros(len(self.item_support))
        left_at[tids] = STAYING
        tally(self.lines, tids, 1, totals)
        return replace(self, lines=self.lines._replace(left_at=left_at), totals=totals, kept_lists=self.lists)

    def _rows_of(self, tids: Array) -> Array:
        return self.placed[self.placed["first_tid"].searchsorted(tids, "right") - 1]

    def seq_of(self, tids: Array) -> Int64s:
        return self._rows_of(tids)["seq"]

    def time_of(self, tids: Array) -> Int64s:
        """Each basket's own time, else its batch's."""
        times = self._rows_of(tids)["last_time"].copy()
        for n, (papers, row) in enumerate(self._papers_of(tids)):
            if papers and papers.times is not None and papers.times[row] != NO_TIME:
                times[n] = papers.times[row]
        return times

    def receipts_of(self, tids: Array) -> list[str | None]:
        return [
            papers.receipts[row].as_py() if papers and papers.receipts is not None else None
            for papers, row in self._papers_of(tids)
        ]

    def _papers_of(self, tids: Array) -> list[tuple[Paperwork | None, int]]:
        rows = self._rows_of(tids)
        found = zip(map(self.paperwork.get, rows["seq"].tolist()), (tids - rows["first_tid"]).tolist(), strict=True)
        return [(papers, papers.first + position if papers else 0) for papers, position in found]

    def returns(self) -> Array:
        """RETURN rows of all batches, with codes as items."""
        seqs = self.table["seq"][self.table["returns"] > 0].tolist()
        return np.concatenate([np.zeros(0, RETURN), *(self.paperwork[seq].returns for seq in seqs)])
