"""The baskets that a stream holds: their ids in the catalog, their items in the history, their money in the window."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from basketd.dataset.admission import Admission
from basketd.dataset.catalog import NEVER, Coding
from basketd.dataset.extent import Extents, Leaving
from basketd.dataset.growing_catalog import GrowingCatalog
from basketd.dataset.history import History, HistoryChange, Segment
from basketd.dataset.view import DatasetChanges, DatasetView
from basketd.dataset.window import Window
from basketd.numeric.arrays import Array, Bools, Int64s, Record, offsets_of
from basketd.numeric.threads import run_both
from basketd.sales.baskets import BATCH, Baskets, Batches
from basketd.sales.batching import pack, select
from basketd.settings.mining import Mining

PACKED_LINES = 1 << 15  # smaller deliveries wait for each other until the next view
SPARE_CODES = 4096  # never worth reclaiming


@dataclass(frozen=True)
class SavedDataset:
    """A dataset as a checkpoint holds it. The window's baskets are in the log."""

    seq: int
    catalog: Record
    segments: Mapping[str, Record]  # a key names content that never changes
    window_seqs: Int64s  # the batches that `restore` needs from the log
    recoverable_from: int | None = field(default=None, kw_only=True)  # the lowest seq that a retraction may bring back

    @property
    def needs_from(self) -> int:
        """The lowest seq that the log must keep."""
        return int(self.window_seqs.min(initial=self.recoverable_from or self.seq + 1))


class Dataset:
    """Stores batches, and lets go of those that leave the window or the horizon. It knows nothing of mining.

    One thread owns it. Analyses and questions read a `view`.
    """

    def __init__(
        self,
        mining: Mining,
        catalog: Record | None = None,
        segments: Iterable[Segment] = (),
        scratch: Path | None = None,
        logged_from: int = NEVER,
    ) -> None:
        """With a `scratch` folder, old history is kept there and not in memory."""
        self.seq = 0  # the highest batch added
        self.threads: int | None = 1
        self.admission = Admission(mining)
        self.extents = Extents(mining)
        exclude = mining.exclude
        self._catalog = GrowingCatalog.restore(catalog, exclude, logged_from) if catalog else GrowingCatalog(exclude)
        self._history = History(segments, self._catalog.excluded, scratch)
        self._window = Window(indexed=mining.min_utility != "off")
        self._expired: list[Segment] = []  # what has lately left the horizon, in case that step is retracted
        self._departed: int = catalog["departed"] if catalog else 0  # baskets that have left the horizon
        self._reclaim_at = 2 * self._catalog.in_use + SPARE_CODES
        self._history_changes: list[HistoryChange] | None = None  # nothing is noted until somebody takes changes
        self._waiting: list[Batches] = []
        self._waiting_lines = 0
        self._leaving = Leaving(window=[], horizon=[])  # when the waiting batches come

    @property
    def baskets(self) -> int:
        """All that were ever accepted, up to the last view."""
        return self._departed + self._history.baskets

    def add(self, batches: Batches) -> None:
        lines = len(batches.baskets.items)
        in_order = int(batches.table["seq"][0]) > self.seq
        if lines > PACKED_LINES or self._waiting_lines > PACKED_LINES or not in_order:
            self._store_waiting()
        leaving = self.extents.admit(batches.table)
        self.admission.record(batches, leaving.window)
        self._leaving.window.extend(leaving.window)
        self._leaving.horizon.extend(leaving.horizon)
        self._waiting.append(batches)
        self._waiting_lines += lines if in_order else PACKED_LINES + 1
        self.seq = max(self.seq, int(batches.table["seq"].max()))

    def view(self, *, for_mining: bool = True) -> DatasetView:
        """Only `for_mining` are the CH-Lists built now. Any other view builds them if it is asked for them."""
        self._store_waiting()
        return DatasetView(
            seq=self.seq,
            catalog=self._catalog.view(),
            history=self._history.view(self._catalog.excluded),
            window=self._window.view(len(self._catalog), partial=not self.extents.window.full, for_mining=for_mining),
        )

    def take_changes(self) -> DatasetChanges:
        """What came and left between the last call and the last view."""
        changes = DatasetChanges(history=self._history_changes or [], window=self._window.take_changes())
        self._history_changes = []
        return changes

    def compact(self) -> bool:
        """Free what has left the window, if that is worth it. Tids may then differ in the next view."""
        return self._window.compact(dead_share=0.2)

    def reclaim_codes(self, also_needed: Iterable[Array]) -> None:
        """Free the codes of items that are gone, each time that the catalog has doubled."""
        if self._catalog.in_use < self._reclaim_at:
            return
        needed = self._window.needed_codes(len(self._catalog))
        needed |= self._history.stored_support(self._catalog.excluded) > 0
        for codes in [*also_needed, *(segment.lists.codes for segment in self._expired)]:
            needed[codes] = True
        if np.count_nonzero(needed) < self._catalog.in_use:
            self._catalog = self._catalog.keeping(needed)
        self._reclaim_at = 2 * self._catalog.in_use + SPARE_CODES

    def _store_waiting(self) -> None:
        if not self._waiting:
            return
        batches = pack(self._waiting)
        leaving = self._leaving
        self._waiting = []
        self._waiting_lines = 0
        self._leaving = Leaving(window=[], horizon=[])
        coding, amended = self._encode(batches)
        self._catalog.describe(batches, coding.codes)
        run_both(
            lambda: self._add_to_history(batches, coding, amended, leaving.horizon),
            lambda: self._window.update(batches, coding, amended, leaving.window),
            8 * len(batches.baskets.items),
            self.threads,
        )

    def _encode(self, batches: Batches) -> tuple[Coding, Coding]:
        """The ids of the baskets, and those of the amendments."""
        coding = self._catalog.encode(batches.baskets.ids)
        return coding, self._catalog.encode(batches.amendments.lines.ids) if batches.amendments else coding

    def _add_to_history(self, batches: Batches, coding: Coding, amended: Coding, leaving: list[int]) -> None:
        excluded = self._catalog.excluded
        self._note(self._history.append(batches, coding.codes, excluded))
        if batches.amendments:
            self._note(self._history.amend(batches.amendments, amended.codes, excluded))
        self._expire(leaving)

    def _expire(self, seqs: list[int]) -> None:
        if not seqs:
            return
        before = self._history.baskets
        removed = self._history.remove(seqs, self._catalog.excluded)
        self._note(removed)
        self._departed += before - self._history.baskets
        expired = [*self._expired, *(change.segment for change in removed)]
        first = self.extents.horizon.recoverable_from
        self._expired = [each for each in expired if first and each.seq_range[1] >= first]

    def _note(self, changes: list[HistoryChange]) -> None:
        if self._history_changes is not None:
            self._history_changes += changes

    def export(self, data: DatasetView) -> SavedDataset:
        """`data` is the latest view."""
        expired = " ".join(segment.key for segment in self._expired)
        return SavedDataset(
            seq=data.seq,
            catalog=self._catalog.export() | {"departed": self._departed, "expired": expired},
            segments={segment.key: segment.export() for segment in [*self._expired, *data.history.segments]},
            window_seqs=np.concatenate([data.window.table["seq"], data.window.correcting_seqs()]),
            recoverable_from=self.extents.window.recoverable_from,
        )

    def export_admission(self, data: DatasetView) -> Record:
        return {"basis": self.admission.basis, "correcting": data.window.correcting_seqs()} | self.extents.export()

    @classmethod
    def restore(
        cls, mining: Mining, saved: SavedDataset, admission: Record, logged: Iterable[Batches], scratch: Path | None
    ) -> Dataset:
        """`logged` must hold the window's batches, in their order."""
        expired, standing = _split_segments(saved.catalog, saved.segments)
        dataset = cls(mining, saved.catalog, standing, scratch)
        dataset.seq = saved.seq
        dataset.admission.basis = admission["basis"]
        dataset._expired = expired
        tables = [np.zeros(0, BATCH)]
        window_seqs = set(saved.window_seqs.tolist())
        correcting = set(admission["correcting"].tolist() if "correcting" in admission else ())
        for entry in logged:
            needed = np.array([seq in window_seqs for seq in entry.table["seq"].tolist()], np.bool_)
            if needed.any():
                tables.append(dataset._restore_window(select(entry, needed), correcting))
        dataset.extents.restore(admission, np.concatenate(tables), dataset._history_table())
        dataset.admission.baskets = dataset._history.baskets
        dataset._window.make_room()
        return dataset

    def _restore_window(self, batches: Batches, correcting: set[int]) -> Array:
        """Of the `correcting` batches only the amendments and refunds count. Returns the rows of the others."""
        table = batches.table
        is_outside = np.array([seq in correcting for seq in table["seq"].tolist()], np.bool_)
        passing = table["seq"][is_outside & (table["baskets"] > 0)].tolist()
        self._window.update(batches, *self._encode(batches), leaving=passing)
        self.admission.record(batches, leaving=passing)
        return table[~is_outside]

    @classmethod
    def rebuild(
        cls,
        mining: Mining,
        catalog: Record | None,
        segments: Mapping[str, Record],
        logged: Iterable[Batches],
        logged_from: int,
        retracted: Collection[int],
        scratch: Path | None,
    ) -> Dataset:
        """Take the batches from `logged_from` on, and the `retracted` ones, out of the segments. Then add `logged`.

        What had lately left the horizon is put back first. It leaves again, unless the step that expired it is gone.
        """
        taken_out: set[int] = set()
        expired, standing = _split_segments(catalog or {}, segments)
        put_back = (Segment(each.lists, each.table, each.skipped, place=-1) for each in expired)
        older = _older(chain(put_back, standing), logged_from, retracted, taken_out)
        dataset = cls(mining, catalog, older, scratch, logged_from)
        dataset._departed -= sum(segment.counted(dataset._catalog.excluded) for segment in expired)
        dataset._expire(dataset.extents.admit_old_history(dataset._history_table()))
        dataset.admission.baskets = dataset._history.baskets
        dataset.seq = int(dataset._history_table()["seq"].max(initial=0))
        saved_seq = dataset._catalog.voted_up_to
        for batches in logged:
            seqs = batches.table["seq"].tolist()
            if dataset.seq <= saved_seq < max(seqs):
                dataset._store_waiting()  # names that are counted must not be packed with names that are not
            dataset._recall(batches, [seq for seq in seqs if seq <= saved_seq and seq not in taken_out])
            dataset.add(batches)
        if catalog:  # the ids that only a retracted delivery had go with it
            dataset._store_waiting()
            dataset._reclaim_at = 0
            dataset.reclaim_codes(())
        return dataset

    def _history_table(self) -> Array:
        return self._history.view(self._catalog.excluded).table

    def _recall(self, batches: Batches, seqs: list[int]) -> None:
        """These batches had left the horizon, and are about to be added again. Their baskets must not count twice."""
        if seqs:
            is_recalled = np.repeat(np.isin(batches.table["seq"], seqs), batches.table["baskets"])
            self._departed -= int(np.count_nonzero(self._are_counted(batches.baskets) & is_recalled))
        if amendments := batches.amendments:
            is_gone = ~self._are_counted(amendments.lines)
            self._departed += int(np.count_nonzero(is_gone & np.isin(amendments.table["seq"], seqs)))

    def _are_counted(self, baskets: Baskets) -> Bools:
        """Whether each holds an item that is not excluded."""
        counted_before = offsets_of(~self._catalog.encode(baskets.ids).excluded[baskets.items])
        return np.diff(counted_before[baskets.offsets]) > 0


def _split_segments(catalog: Record, saved: Mapping[str, Record]) -> tuple[list[Segment], Iterator[Segment]]:
    """Those that have lately left the horizon, and those of the history, which are read one at a time."""
    expired = {key: Segment.restore(key, saved[key]) for key in catalog.get("expired", "").split()}
    return list(expired.values()), (Segment.restore(key, saved[key]) for key in saved if key not in expired)


def _older(segments: Iterable[Segment], before: int, retracted: Collection[int], later: set[int]) -> Iterator[Segment]:
    """Only the batches before a seq that are not retracted. The others' seqs are added to `later`."""
    for segment in segments:
        gone = (segment.table["seq"] >= before) | np.isin(segment.table["seq"], list(retracted))
        later.update(segment.table["seq"][gone].tolist())
        yield from segment.without(gone)
