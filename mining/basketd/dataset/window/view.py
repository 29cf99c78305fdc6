"""The window at one moment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basketd.dataset.window.details import BatchDetails
from basketd.dataset.window.index import Index
from basketd.dataset.window.lines import STAYING, ChLists, Lines, Totals, tally
from basketd.dataset.window.runs import BATCH_FIELDS, WHOLE_BATCH
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, joined_ranges
from basketd.sales.baskets import BATCH, NO_HOME, NO_TIME, RETURN, Labels, Quantities
from basketd.sales.joining import joined_tables
from basketd.settings.mining import DAY


class WindowChanges(NamedTuple):
    came: Int64s  # tids
    left: Int64s


class Moment(NamedTuple):
    """Enough of a view for a later one to tell what has changed. It keeps no baskets alive."""

    layout: object
    version: int
    tids: int


class Totalled:
    """What is known of some baskets without reading them."""

    totals: Totals

    @cached_property
    def baskets(self) -> int:
        return int(self.totals.baskets[0])

    @property
    def utility(self) -> int:
        return int(self.totals.utility[0])

    @property
    def item_support(self) -> Int64s:
        return self.totals.support


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowView(Totalled):
    """Baskets in full. Arrays by tid also have cells for baskets that are not present, so begin with `tids()`."""

    lines: Lines
    version: int  # a basket or run is present if its `left_at` is higher
    layout: object  # views that share it have the same lines under the same tids
    totals: Totals
    leading: Int64s | None  # codes among which are the few highest of each kind of support; None is all codes
    partial: bool  # it does not yet hold as much as --window asks for
    batches: int
    runs: Array  # RUN rows, some of which have left
    # Each of these five is None while no basket has had a value for it, so it costs nothing where exports lack it.
    own_times: Int64s | None  # by tid, like the next three
    stores: Labels | None
    tills: Labels | None
    customers: Int64s | None
    quantities: Quantities | None  # by line
    batch_details: dict[int, BatchDetails]  # by seq, for batches that have any
    kept_lists: ChLists | None  # None while nothing is mined from the window
    derived_returns: Callable[[], Array] | None = None  # for a view that is made from another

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

    @property
    def has_losses(self) -> bool:
        return bool(self.utilities.min(initial=0) < 0)

    @property
    def has_times_of_day(self) -> bool:
        return bool((self.times[self.tids()] % DAY).any())

    @cached_property
    def times(self) -> Int64s:
        """By tid: each basket's own time, else its batch's."""
        own = self.own_times
        if own is not None and own.min(initial=0) != NO_TIME:
            return own
        of_batches = np.repeat(self.runs["last_time"], self.runs["baskets"])
        return of_batches if own is None else np.where(own == NO_TIME, of_batches, own)

    @cached_property
    def lists(self) -> ChLists:
        return self.kept_lists or Index(self.lines, self.tids(), self.item_support).view(len(self.item_support))

    @cached_property
    def table(self) -> Array:
        """BATCH rows, in the order that they came."""
        table: Array = self.runs[BATCH_FIELDS][self._is_batch].astype(BATCH)
        return table

    @cached_property
    def first_time(self) -> int | None:
        return int(self.runs["first_time"][self._is_batch].min()) if self.batches else None

    @cached_property
    def last_time(self) -> int | None:
        return int(self.runs["last_time"][self._is_batch].max()) if self.batches else None

    @cached_property
    def _is_batch(self) -> Bools:
        is_batch: Bools = (self.runs["left_at"] > self.version) & (self.runs["kind"] == WHOLE_BATCH)
        return is_batch

    def tids(self) -> Int64s:
        return np.flatnonzero(self.lines.left_at > self.version)

    @property
    def moment(self) -> Moment:
        return Moment(self.layout, self.version, tids=len(self.lines.left_at))

    def changes_since(self, earlier: Moment | None) -> WindowChanges | None:
        """None if the two cannot be compared."""
        if earlier is None or earlier.layout is not self.layout or earlier.version > self.version:
            return None
        old = self.lines.left_at[: earlier.tids]
        new = self.lines.left_at[earlier.tids :]
        return WindowChanges(
            came=earlier.tids + np.flatnonzero(new > self.version),
            left=np.flatnonzero((old > earlier.version) & (old <= self.version)),
        )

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
        left_at = np.zeros_like(self.lines.left_at)
        left_at[tids] = STAYING
        totals = Totals.zeros(len(self.item_support))
        tally(self.lines, tids, 1, totals)
        return replace(self, lines=self.lines._replace(left_at=left_at), layout=object(), totals=totals, leading=None)

    def part(self, tids: Int64s) -> WindowView:
        """Like `only`, but it also has just their batches, with the times of just these baskets."""
        return replace(self.only(tids), kept_lists=None).with_own_batches()

    def with_own_batches(self) -> WindowView:
        """Without the batches that none of its baskets is in, and with the times of just its baskets in the others."""
        is_present = self.lines.left_at > self.version
        starts = self.runs["first_tid"][self.runs["baskets"] > 0]
        is_held = np.logical_or.reduceat(is_present, starts)
        rows = np.flatnonzero(self._is_batch)[self.batches_of(starts[is_held])]
        runs = self.runs.copy()
        runs["left_at"][runs["kind"] == WHOLE_BATCH] = 0
        runs["left_at"][rows] = STAYING
        for column, extreme, neutral in (("first_time", np.minimum, STAYING), ("last_time", np.maximum, NO_TIME)):
            by_run = extreme.reduceat(np.where(is_present, self.times, neutral), starts)
            runs[column][rows] = neutral
            extreme.at(runs[column], rows, by_run[is_held])
        return replace(
            self,
            runs=runs,
            batches=int(np.count_nonzero(np.bincount(rows))),
            own_times=self.times,
            derived_returns=lambda: self.returns,
        )

    def batches_of(self, tids: Array) -> Int64s:
        """Each basket's row in `table`."""
        seqs = self.table["seq"]
        by_seq = np.argsort(seqs)
        return by_seq[seqs.searchsorted(self.seq_of(tids), sorter=by_seq)]

    def tids_in(self, seqs: Array) -> Int64s:
        """The baskets of these batches."""
        runs = self.runs[np.isin(self.runs["seq"], seqs)]
        tids = joined_ranges(runs["first_tid"], runs["baskets"])[1]
        return tids[self.lines.left_at[tids] > self.version]

    def _positions_of(self, tids: Array) -> Int64s:
        """Each basket's place in its batch."""
        runs = self.runs[self.runs["first_tid"].searchsorted(tids, "right") - 1]
        positions: Int64s = runs["position"] + tids - runs["first_tid"]
        return positions

    def seq_of(self, tids: Array) -> Int64s:
        return self.runs["seq"][self.runs["first_tid"].searchsorted(tids, "right") - 1]

    def places_of(self, tids: Array) -> Int64s:
        """Numbers that put baskets in the order that they came. Tids do not, as an amended basket gets a new one."""
        first_tids: Int64s = self.runs["first_tid"][self._is_batch][self.batches_of(tids)]
        return first_tids + self._positions_of(tids)

    def receipts_of(self, tids: Array) -> list[str | None]:
        receipts = []
        for seq, position in zip(self.seq_of(tids).tolist(), self._positions_of(tids).tolist(), strict=True):
            details = self.batch_details.get(seq)
            if details and details.receipts is not None:
                receipts.append(details.receipts[details.first_receipt + position].as_py())
            else:
                receipts.append(None)
        return receipts

    @cached_property
    def returns(self) -> Array:
        """RETURN rows about the refunds that came with the window's batches, with codes as items."""
        if self.derived_returns:
            return self.derived_returns()
        is_present = self.runs["left_at"] > self.version
        seqs = self.runs["seq"][is_present & (self.runs["returns"] > 0)].tolist()
        rows = joined_tables([self.batch_details[seq].returns for seq in seqs], RETURN)
        if not seqs:
            return rows
        is_of_its_days = (rows["home"] == NO_HOME) & (rows["time"] // DAY >= (self.first_time or 0) // DAY)
        counted: Array = rows[np.isin(rows["home"], self.runs["seq"][is_present]) | is_of_its_days]
        return counted

    @cached_property
    def refunded(self) -> tuple[int, int]:
        """The money that was refunded, and the part of it that found no sale."""
        if not self.batch_details and not self.derived_returns:
            return 0, 0
        rows = self.returns
        return -int(rows["utility"].sum()), -int(rows["unmatched"].sum())

    def correcting_seqs(self) -> Int64s:
        """Batches that are not in the window, but brought amendments or refunds that bear on it."""
        seqs = self.runs["seq"][(self.runs["left_at"] > self.version) & (self.runs["kind"] != WHOLE_BATCH)]
        return np.setdiff1d(seqs, self.table["seq"]) if len(seqs) else seqs
