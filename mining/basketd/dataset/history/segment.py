"""A run of history that never changes once it is made."""

from __future__ import annotations

import mmap
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basketd.dataset.history import amending, counting, short_bitmaps, tidlists
from basketd.dataset.history.short_bitmaps import ShortBitmaps
from basketd.dataset.history.tidlists import Crossed, TidLists
from basketd.numeric.arrays import Array, Bits, Bools, Int32s, Int64s, Record, offsets_of, take_rows
from basketd.numeric.counters import FEW_CODES
from basketd.numeric.threads import run_all, threads_for
from basketd.sales.baskets import batch_table

FEW_WORDS = 1 << 20  # of covers: not worth finding out how many are really needed


@dataclass(frozen=True)
class Segment:
    """A basket that is gone stays as an empty one, so that the others keep their positions in their batch."""

    lists: TidLists
    table: Array  # BATCH rows, where `baskets` counts only those in this segment
    skipped: int  # baskets of the first batch that are in earlier segments
    place: int  # orders the segments; the parts of one that was split keep their order
    key: str = field(default_factory=lambda: secrets.token_hex(8))  # names this content in the store
    mapping: mmap.mmap | None = None  # the file that holds the lists, if they are not in memory
    _counted: list[Int64s] = field(default_factory=list, repr=False)  # what `counted_by_batch` found, once it has

    @cached_property
    def size(self) -> int:
        return int(self.table["baskets"].sum())

    @cached_property
    def seq_range(self) -> tuple[int, int]:
        return int(self.table["seq"].min()), int(self.table["seq"].max())

    def may_hold(self, lowest_seq: int, highest_seq: int) -> bool:
        return self.seq_range[0] <= highest_seq and lowest_seq <= self.seq_range[1]

    @cached_property
    def time_range(self) -> tuple[int, int]:
        return int(self.table["first_time"].min()), int(self.table["last_time"].max())

    @cached_property
    def resident_bytes(self) -> int:
        return 0 if self.mapping else sum(array.nbytes for array in (*self.lists, self.table))

    @property
    def words(self) -> int:
        return int(self.lists.bitmaps.shape[1])

    @property
    def supports(self) -> Int32s:
        """Of the items `lists.codes`."""
        return self.lists.ends[1:] - self.lists.ends[:-1]

    def positions_of(self, codes: Array) -> Int64s:
        positions = np.empty(len(codes), np.int64)
        tidlists.locate(self.lists, np.asarray(codes, np.int32), positions)
        return positions

    def holding_any(self, positions: Int64s) -> Bits:
        bitmap = np.zeros(self.words, np.uint64)
        tidlists.mark_any(self.lists, positions, bitmap)
        return bitmap

    def counted(self, excluded: Bools) -> int:
        """The baskets that hold an item which is not excluded."""
        return int(np.bitwise_count(self._holding_counted(excluded)).sum())

    def counted_by_batch(self, excluded: Bools) -> Int64s:
        """The same for each row of the table. What is excluded never changes while a segment lives."""
        if not self._counted:
            self._counted.append(self.by_batch(self._holding_counted(excluded)))
        return self._counted[0]

    def _holding_counted(self, excluded: Bools) -> Bits:
        return self.holding_any(np.flatnonzero(~excluded[self.lists.codes]))

    def by_batch(self, bitmap: Bits) -> Int64s:
        """How many of the marked baskets are in each row of the table."""
        tids = np.flatnonzero(np.unpackbits(bitmap.view(np.uint8), bitorder="little"))
        return np.diff(tids.searchsorted(offsets_of(self.table["baskets"])))

    def baskets(self) -> tuple[Int64s, Int32s]:
        """Offsets and item codes, a row for each basket."""
        crossed = self.crossed(np.arange(len(self.lists.codes)))
        return crossed.offsets, self.lists.codes[crossed.lines]

    def crossed(self, positions: Int64s, within: Bits | None = None) -> Crossed:
        """The lines of the items at these positions, in all baskets or those `within` a bitmap."""
        within = ~np.zeros(self.words, np.uint64) if within is None else within
        return tidlists.cross(self.lists, positions, within, self.size)

    def count(
        self,
        codes: Int32s,
        offsets: Int64s,
        paths: Int32s,
        counts: Int64s,
        *,
        smallest: int = 1,
        sign: int = 1,
        threads: int | None = 1,
    ) -> None:
        """Add the supports of itemsets, which are rows of positions in `codes`, to `counts`.

        Those with fewer items than `smallest`, which is 1 or more, are passed over.
        """
        itemsets = offsets, paths, smallest, sign, counts, np.zeros(1, np.int64)  # last, the threads' tickets
        threads = threads_for(len(counts) * (8 + self.words // 4), threads)
        if self.size <= short_bitmaps.MOST_BASKETS and len(counts) > len(codes):
            bitmaps = ShortBitmaps.of(self.lists, self.positions_of(codes), self.size)
            run_all(lambda _: short_bitmaps.add_supports(bitmaps, *itemsets), threads)
            return
        items = min(len(codes), int(offsets[-1] - offsets[0]))
        if items * self.words > FEW_WORDS:
            items = int(np.count_nonzero(np.bincount(paths[offsets[0] : offsets[-1]])))
        longest = items if items < 64 else int((offsets[1:] - offsets[:-1]).max())

        def work(_: int) -> None:
            covers = counting.Covers.for_paths(longest, items, len(codes), self.words)
            counting.count_itemsets(self.lists, codes, *itemsets, covers)

        run_all(work, threads)

    def split(self, baskets: int) -> list[Segment]:
        """The batches that begin within the first so many baskets, and the rest."""
        rest, first = self.without_batches(offsets_of(self.table["baskets"])[:-1] < baskets)
        return [first, rest] if rest else [first]

    def without(self, leaving: Bools) -> list[Segment]:
        """What stays, if anything does."""
        rest = self.without_batches(leaving)[0] if leaving.any() else self
        return [rest] if rest else []

    def without_batches(self, leaving: Bools) -> tuple[Segment | None, Segment]:
        """What stays and what leaves, given a flag for each row of the table."""
        if leaving.all():
            return None, self
        baskets = self.baskets()
        parts = []
        for rows in (~leaving, leaving):
            offsets, lines = take_rows(baskets[0], np.flatnonzero(np.repeat(rows, self.table["baskets"])))
            parts.append(self._with(offsets, baskets[1][lines], self.table[rows], self.skipped if rows[0] else 0))
        return parts[0], parts[1]

    def tids_of(self, seqs: Int64s, positions: Int64s) -> Int64s:
        """Where the baskets at these positions of these batches are. -1 for one that is not in this segment."""
        by_seq = np.argsort(self.table["seq"])
        rows = by_seq.take(self.table["seq"].searchsorted(seqs, sorter=by_seq), mode="clip")
        within = positions - np.where(rows == 0, self.skipped, 0)
        is_here = (self.table["seq"][rows] == seqs) & (within >= 0) & (within < self.table["baskets"][rows])
        return np.where(is_here, offsets_of(self.table["baskets"])[rows] + within, -1)

    def amended(self, tids: Int64s, new_offsets: Int64s, new_items: Int32s) -> Amended:
        """Give each of these baskets a row of the new lines."""
        new_lines = new_items.astype(np.int64) << amending.TID_BITS | np.repeat(tids, np.diff(new_offsets))
        lists, old_lines = amending.with_lines(self.lists, tids, new_lines)
        old_tids = old_lines % tidlists.MAX_BASKETS
        order = np.argsort(old_tids)
        old_offsets = np.append(old_tids[order].searchsorted(np.sort(tids)), len(order))
        old_items = (old_lines[order] >> amending.TID_BITS).astype(np.int32)
        few = self.table[:1].copy()
        few["baskets"] = len(tids)
        return Amended(
            whole=Segment(lists, self.table, self.skipped, self.place),
            before=self._with(old_offsets, old_items, few, self.skipped),
            after=self._with(new_offsets, new_items, few, self.skipped),
        )

    def _with(self, offsets: Int64s, items: Int32s, table: Array, skipped: int) -> Segment:
        highest = int(items.max(initial=0))
        if highest > FEW_CODES + 16 * len(items):  # sorting the lines is then quicker than a pass over all codes
            codes, items = (array.astype(np.int32) for array in np.unique(items, return_inverse=True))
        else:
            codes = np.arange(highest + 1, dtype=np.int32)
        return Segment(tidlists.transpose(offsets, items, codes), table, skipped, self.place)

    @staticmethod
    def merge(segments: Sequence[Segment]) -> Segment:
        parts = [segment.baskets() for segment in segments]
        offsets = offsets_of(np.concatenate([np.diff(offsets) for offsets, _ in parts]))
        items = np.concatenate([items for _, items in parts])
        return segments[0]._with(offsets, items, table_of(segments), segments[0].skipped)

    def export(self) -> Record:
        return {**self.lists._asdict(), "table": self.table, "skipped": self.skipped, "place": self.place}

    @classmethod
    def restore(cls, key: str, saved: Record) -> Segment:
        lists = TidLists(*(np.require(saved[name], requirements=["C", "A", "W"]) for name in TidLists._fields))
        return cls(lists, batch_table(saved["table"]), saved["skipped"], saved["place"], key)


class Amended(NamedTuple):
    whole: Segment
    before: Segment  # only the amended baskets, to be counted
    after: Segment


def table_of(segments: Sequence[Segment]) -> Array:
    """The batches of consecutive segments. One that spans several of them gets one row."""
    table = np.concatenate([segment.table for segment in segments])
    firsts = np.flatnonzero(np.diff(table["seq"], prepend=-1))
    joined = table[firsts]
    joined["baskets"] = np.add.reduceat(table["baskets"], firsts)
    return joined
