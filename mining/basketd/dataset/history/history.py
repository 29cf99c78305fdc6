"""The list of segments: batches join at the end, and any batch can leave."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from basketd.dataset.history.segment import Segment, table_of
from basketd.dataset.history.shelf import in_turn, put_back, shelve
from basketd.dataset.history.tidlists import MAX_BASKETS, transpose
from basketd.limits import MIB
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of, with_room
from basketd.sales.baskets import BATCH, Batches

SEALED = MAX_BASKETS * 7 // 8
RESIDENT_BYTES = 16 * MIB  # more is shelved
FIRST_TO_LEAVE = 8192  # baskets that are split off a segment which has begun to leave, so that less is rewritten
FEW_ITEMS = 64  # counting so few reads little of each segment


@dataclass(frozen=True, eq=False)
class HistoryView:
    """History at one moment."""

    segments: tuple[Segment, ...]
    baskets: int  # those with an item that is not excluded
    item_support: Int64s  # by code; 0 for an excluded item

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

    def count_by_batch(self, codes: Array) -> Int64s:
        """One itemset's support in each row of `table`."""
        counts = [np.zeros(0, np.int64)]
        for segment in self.segments:
            covers = [segment.holding_any(position[None]) for position in segment.positions_of(codes)]
            holds = np.unpackbits(np.bitwise_and.reduce(covers).view(np.uint8), bitorder="little")
            starts = offsets_of(segment.table["baskets"])
            counts.append(np.diff(np.flatnonzero(holds).searchsorted(starts)))
        seqs = np.concatenate([counts[0], *(segment.table["seq"] for segment in self.segments)])
        return np.add.reduceat(np.concatenate(counts), np.flatnonzero(np.diff(seqs, prepend=-1)))


class History:
    """Changes return what they added or removed as segments, for the miner to count."""

    def __init__(self, segments: Iterable[Segment], excluded: Bools, scratch: Path | None = None) -> None:
        """Without a `scratch` folder, all of it stays in memory."""
        self.segments: list[Segment] = []
        self.baskets = 0
        self._support, self._scratch, self._shelve_at = np.zeros(0, np.int64), scratch, RESIDENT_BYTES
        for segment in segments:
            self.segments += self._tally([segment], 1, excluded)
            self._shelve()
        self.segments.sort(key=lambda segment: segment.place)

    def view(self, excluded: Bools) -> HistoryView:
        return HistoryView(tuple(self.segments), self.baskets, np.where(excluded, 0, self.stored_support(excluded)))

    def stored_support(self, excluded: Bools) -> Int64s:
        """By code, excluded items too."""
        self._support = with_room(self._support, len(excluded))
        return self._support[: len(excluded)]

    def append(self, batches: Batches, codes: Int32s, excluded: Bools) -> list[Segment]:
        self._merge_tail()
        self._shelve()
        put_back(self.segments)
        baskets, ends = batches.baskets, offsets_of(batches.table["baskets"])
        added = []
        for start in range(0, len(baskets), MAX_BASKETS):
            end = min(start + MAX_BASKETS, len(baskets))
            first, last = ends.searchsorted(start, "right") - 1, ends.searchsorted(end)
            table = batches.table[first:last].copy()
            table["baskets"] = np.minimum(ends[first + 1 : last + 1], end) - np.maximum(ends[first:last], start)
            lists = transpose(baskets.offsets[start : end + 1], baskets.items, codes)
            place = self.segments[-1].place + 1 if self.segments else 0
            added.append(Segment(lists, table, int(start - ends[first]), place))
            self.segments.append(added[-1])
        return self._tally(added, 1, excluded)

    def remove(self, seqs: Collection[int], excluded: Bools) -> list[Segment]:
        if not seqs:
            return []
        staying, removed, low, high = [], [], min(seqs), max(seqs)
        for segment in self.segments:
            overlaps = segment.seq_range[0] <= high and low <= segment.seq_range[1]
            if not (overlaps and (leaving := np.isin(segment.table["seq"], list(seqs))).any()):
                staying.append(segment)
                continue
            rest, gone = segment.without_batches(leaving)
            removed.append(gone)
            if rest:
                staying += rest.split(FIRST_TO_LEAVE) if rest.size > 2 * FIRST_TO_LEAVE else [rest]
        self.segments = staying
        return self._tally(removed, -1, excluded)

    def withdraw(self, seq: int, position: int, excluded: Bools) -> list[Segment]:
        for number, segment in enumerate(self.segments):
            if (tid := segment.tid_of(seq, position)) is not None:
                self.segments[number], gone = segment.without_basket(tid)
                return self._tally([gone], -1, excluded)
        return []

    def _tally(self, segments: list[Segment], sign: int, excluded: Bools) -> list[Segment]:
        for segment in segments:
            self.stored_support(excluded)[segment.lists.codes] += sign * segment.supports
            self.baskets += sign * segment.counted(excluded)
        return segments

    def _shelve(self) -> None:
        """While the disk is full, history stays in memory, and the next try comes when that has grown again."""
        resident = sum(segment.resident_bytes for segment in self.segments)
        if self._scratch is None or resident < self._shelve_at:
            return
        self._shelve_at = resident + RESIDENT_BYTES
        numbers = [number for number, segment in enumerate(self.segments) if segment.resident_bytes]
        with suppress(OSError):
            for number, shelved in zip(
                numbers, shelve([self.segments[n] for n in numbers], self._scratch), strict=True
            ):
                self.segments[number] = shelved
            self._shelve_at = RESIDENT_BYTES

    def _merge_tail(self) -> None:
        """Merge the last segments like the digits of a counter, so that each line is rewritten only a few times."""
        run = total = fitting = 0
        for segment in reversed(self.segments):
            if total + segment.size > MAX_BASKETS:
                break
            if run == fitting and (run == 0 or 4 * segment.size <= 5 * total):
                run += 1
            fitting, total = fitting + 1, total + segment.size
        run = fitting if total >= SEALED else run
        if run > 1:
            self.segments[-run:] = [Segment.merge(self.segments[-run:])]
