"""The list of segments: batches join at the end, and any batch can leave."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from basketd.dataset.history.segment import Segment, table_of
from basketd.dataset.history.spilling import in_turn, release_pages, spill
from basketd.dataset.history.tidlists import MAX_BASKETS, transpose
from basketd.limits import MIB
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of, take_rows, with_room
from basketd.numeric.budget import Budget
from basketd.numeric.counters import Counters
from basketd.sales.baskets import BATCH, Amendments, Batches

SEALED = MAX_BASKETS * 7 // 8  # a segment of so many baskets is never merged again
FEWEST_MERGED = 4  # small segments. Most of what a merge of those costs does not depend on their number
RESIDENT_BYTES = 16 * MIB  # more is spilled to disk
FIRST_TO_LEAVE = 8192  # baskets that are split off a segment which has begun to leave, so that less is rewritten
LEADING_ITEMS = 1600  # --min-support auto looks no further down
FEW_ITEMS = 64  # counting so few reads little of each segment


@dataclass(frozen=True, eq=False)
class HistoryView:
    """History at one moment."""

    segments: tuple[Segment, ...]
    baskets: int  # those with an item that is not excluded
    item_support: Int64s  # by code; 0 for an excluded item
    leading: Int64s | None = None  # codes among which are the LEADING_ITEMS commonest; None is all codes
    known_items_sold: int | None = None

    @property
    def items_sold(self) -> int:
        """How many items have any support."""
        return int(np.count_nonzero(self.item_support)) if self.known_items_sold is None else self.known_items_sold

    @cached_property
    def highest_supports(self) -> Int64s:
        """Those of the LEADING_ITEMS commonest items, among others and in no order."""
        return self.item_support if self.leading is None else self.item_support[self.leading]

    def items_reaching(self, min_support: int) -> Int64s:
        """Their codes, ascending."""
        if (
            self.leading is not None
            and len(codes := self.leading[self.highest_supports >= min_support]) < LEADING_ITEMS
        ):
            return codes
        return np.flatnonzero(self.item_support >= min_support)

    @cached_property
    def table(self) -> Array:
        return table_of(self.segments) if self.segments else np.zeros(0, BATCH)

    @cached_property
    def first_time(self) -> int | None:
        return min((segment.time_range[0] for segment in self.segments), default=None)

    @cached_property
    def last_time(self) -> int | None:
        return max((segment.time_range[1] for segment in self.segments), default=None)

    def in_turn(self) -> Iterator[Segment]:
        """The segments, for a pass that reads much of each."""
        return in_turn(self.segments)

    def count(self, itemsets: Array) -> Int64s:
        """The supports of a matrix of codes, a row for each itemset. Rows that begin alike should be neighbours."""
        rows, size = itemsets.shape
        return self.count_ragged(np.arange(rows + 1) * size, itemsets.ravel())

    def count_ragged(self, offsets: Int64s, items: Array) -> Int64s:
        """The same for itemsets of any sizes, each without repeats."""
        codes, paths = (array.astype(np.int32) for array in np.unique(items, return_inverse=True))
        counts = np.where(np.diff(offsets), 0, self.baskets)
        for segment in self.in_turn() if len(codes) > FEW_ITEMS else self.segments:
            segment.count(codes, offsets, paths, counts)
        return counts

    def add_supports(self, codes: Int32s, offsets: Int64s, paths: Int32s, counts: Int64s, budget: Budget) -> None:
        """Add to `counts` those of itemsets that are rows of positions in `codes`."""
        for segment in self.in_turn():
            budget.check()
            segment.count(codes, offsets, paths, counts, threads=budget.threads)

    def count_by_batch(self, codes: Array) -> Int64s:
        """One itemset's support in each row of `table`."""

        def count(segment: Segment) -> Int64s:
            covers = [segment.holding_any(position[None]) for position in segment.positions_of(codes)]
            return segment.by_batch(np.bitwise_and.reduce(covers))

        return self._by_batch([count(segment) for segment in self.segments])

    def baskets_by_batch(self) -> Int64s:
        """For each row of `table`, its baskets that are not gone and hold an item which is not excluded."""
        excluded = self.item_support == 0
        return self._by_batch([segment.counted_by_batch(excluded) for segment in self.in_turn()])

    def _by_batch(self, counts: list[Int64s]) -> Int64s:
        """From a count for each row of each segment's table. A batch may span segments."""
        none = np.zeros(0, np.int64)
        seqs = np.concatenate([none, *(segment.table["seq"] for segment in self.segments)])
        return np.add.reduceat(np.concatenate([none, *counts]), np.flatnonzero(np.diff(seqs, prepend=-1)))


class HistoryChange(NamedTuple):
    segment: Segment
    sign: int  # +1 if its baskets came, -1 if they left


class History:
    """Each change returns the baskets that came or left, for the analyses to count."""

    def __init__(self, segments: Iterable[Segment], excluded: Bools, scratch: Path | None = None) -> None:
        """Without a `scratch` folder, all of it stays in memory."""
        self.segments: list[Segment] = []
        self.baskets = 0
        self._support = np.zeros(0, np.int64)
        self._counted_support = Counters(rows=1)  # the same, but 0 for an excluded item
        self._items_sold = 0
        self._scratch = scratch
        self._spill_at = RESIDENT_BYTES
        for segment in segments:
            self.segments.append(segment)
            self._tally([segment], +1, excluded)
            self._spill()
        self.segments.sort(key=lambda segment: segment.place)

    def view(self, excluded: Bools) -> HistoryView:
        self._counted_support.covering(len(excluded))
        return HistoryView(
            segments=tuple(self.segments),
            baskets=self.baskets,
            item_support=self._counted_support.copy()[0],
            leading=self._counted_support.leaders(0, LEADING_ITEMS),
            known_items_sold=self._items_sold,
        )

    def stored_support(self, excluded: Bools) -> Int64s:
        """By code, excluded items too."""
        self._support = with_room(self._support, len(excluded))
        return self._support[: len(excluded)]

    def append(self, batches: Batches, codes: Int32s, excluded: Bools) -> list[HistoryChange]:
        self._merge_tail()
        self._spill()
        release_pages(self.segments)
        place = self.segments[-1].place + 1 if self.segments else 0
        added = segments_of(batches.table, batches.baskets.offsets, batches.baskets.items, codes, place)
        self.segments += added
        return self._tally(added, +1, excluded)

    def remove(self, seqs: Collection[int], excluded: Bools) -> list[HistoryChange]:
        if not seqs:
            return []
        staying = []
        removed = []
        low, high = min(seqs), max(seqs)
        for segment in self.segments:
            if not (segment.may_hold(low, high) and (leaving := np.isin(segment.table["seq"], list(seqs))).any()):
                staying.append(segment)
                continue
            rest, gone = segment.without_batches(leaving)
            removed.append(gone)
            if rest:
                staying += rest.split(FIRST_TO_LEAVE) if rest.size > 2 * FIRST_TO_LEAVE else [rest]
        self.segments = staying
        return self._tally(removed, -1, excluded)

    def amend(self, amendments: Amendments, codes: Int32s, excluded: Bools) -> list[HistoryChange]:
        """Each segment that holds a target is copied once. Targets that are not here are passed over."""
        rows = np.array(list(amendments.latest().values()))
        seqs = amendments.table["target_seq"][rows]
        positions = amendments.table["position"][rows]
        low, high = int(seqs.min()), int(seqs.max())
        changes = []
        for number, segment in enumerate(self.segments):
            if not segment.may_hold(low, high):
                continue
            tids = segment.tids_of(seqs, positions)
            if (is_here := tids >= 0).any():
                offsets, lines = take_rows(amendments.lines.offsets, rows[is_here])
                amended = segment.amended(tids[is_here], offsets, codes[amendments.lines.items[lines]])
                self.segments[number] = amended.whole
                changes += self._tally([amended.before], -1, excluded) + self._tally([amended.after], +1, excluded)
        return changes

    def _tally(self, segments: list[Segment], sign: int, excluded: Bools) -> list[HistoryChange]:
        stored = self.stored_support(excluded)
        counted = self._counted_support.covering(len(excluded))[0]
        for segment in segments:
            codes = segment.lists.codes
            stored[codes] += sign * segment.supports
            support = np.where(excluded[codes], 0, stored[codes])
            self._items_sold += int(np.count_nonzero(support) - np.count_nonzero(counted[codes]))
            counted[codes] = support
            self._counted_support.changed(codes)
            self.baskets += sign * segment.counted(excluded)
        return [HistoryChange(segment, sign) for segment in segments]

    def _spill(self) -> None:
        """While the disk is full, history stays in memory, and the next try comes when that has grown again."""
        resident = sum(segment.resident_bytes for segment in self.segments)
        if self._scratch is None or resident < self._spill_at:
            return
        self._spill_at = resident + RESIDENT_BYTES
        numbers = [number for number, segment in enumerate(self.segments) if segment.resident_bytes]
        with suppress(OSError):
            spilled = spill([self.segments[number] for number in numbers], self._scratch)
            for number, segment in zip(numbers, spilled, strict=True):
                self.segments[number] = segment
            self._spill_at = RESIDENT_BYTES

    def _merge_tail(self) -> None:
        """Merge the last segments like the digits of a counter, so that each line is rewritten only a few times."""
        fitting = 0  # the last segments that one could hold
        total = 0  # their baskets
        alike = 0  # the last of them, none of which is much larger than those after it together
        alike_total = 0
        for segment in reversed(self.segments):
            if segment.size >= SEALED or total + segment.size > MAX_BASKETS:
                break
            if alike == fitting and (alike == 0 or 4 * segment.size <= 5 * total):
                alike += 1
                alike_total += segment.size
            fitting += 1
            total += segment.size
        merged = fitting if total >= SEALED else alike
        is_large = total >= SEALED or alike_total > MAX_BASKETS // 2
        if merged >= (2 if is_large else FEWEST_MERGED):
            self.segments[-merged:] = [Segment.merge(self.segments[-merged:])]


def segments_of(table: Array, offsets: Int64s, items: Int32s, codes: Int32s, first_place: int = 0) -> list[Segment]:
    """The baskets of these BATCH rows, in as few segments as will hold them. `items` are positions in `codes`."""
    if not table["baskets"].all():
        table = table[table["baskets"] > 0]
    starts = offsets_of(table["baskets"])
    segments: list[Segment] = []
    for start in range(0, int(starts[-1]), MAX_BASKETS):
        end = min(start + MAX_BASKETS, int(starts[-1]))
        first, last = starts.searchsorted(start, "right") - 1, starts.searchsorted(end)
        rows = table[first:last].copy()
        rows["baskets"] = np.minimum(starts[first + 1 : last + 1], end) - np.maximum(starts[first:last], start)
        lists = transpose(offsets[start : end + 1], items, codes)
        segments.append(Segment(lists, rows, skipped=int(start - starts[first]), place=first_place + len(segments)))
    return segments


def support_in(segments: Iterable[Segment], codes: int) -> Int64s:
    """By code, for a catalog of so many. Excluded items count too."""
    support = np.zeros(codes, np.int64)
    for segment in segments:
        support[segment.lists.codes] += segment.supports
    return support
