"""A dataset and a loop over analyses. `mine`, the daemon, Python users and the benchmarks all use this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from basketd.analysis.protocol import Analysis, Result
from basketd.dataset.dataset import Dataset, SavedDataset
from basketd.dataset.kept import BatchLog, KeptBaskets
from basketd.dataset.view import DatasetView
from basketd.errors import OverBudget
from basketd.numeric.arrays import Record
from basketd.numeric.budget import Budget
from basketd.sales.baskets import Batches
from basketd.sales.products import ProductFile
from basketd.settings.mining import Mining
from basketd.stream.analyses import ANALYSES
from basketd.stream.snapshot import Snapshot
from basketd.stream.sources import Sources, once

BEHIND = "It has not caught up yet."


@dataclass(frozen=True)
class SavedStream(SavedDataset):
    """The dataset is the history itself. The parts can be mined again from it and the log."""

    parts: dict[str, Record]


@dataclass
class _Progress:
    """How far one analysis has come."""

    analysis: Analysis[Any]
    result: Result  # its last good one
    baskets: int = 0  # accepted by then
    stale: str | None = None  # why the result is behind the dataset, if it is


class Stream:
    """Add batches, then call `mine` for a snapshot. One thread owns a stream, and others read its `snapshot`."""

    def __init__(self, mining: Mining, dataset: Dataset | None = None) -> None:
        self.mining = mining
        self.dataset = dataset or Dataset(mining)
        self.searches = 0
        self._sources = Sources()
        data = self.dataset.view()
        analyses = [kind(mining) for kind in ANALYSES]
        self._progress = {each.name: _Progress(each, each.empty(data)) for each in analyses if each.is_on}
        self._publish(data)

    def draw_on(self, log: BatchLog | None, products: Callable[[], ProductFile]) -> None:
        """Where questions find the baskets from before the window, and the product file."""
        self._sources = Sources(KeptBaskets(log, has_horizon=str(self.mining.horizon) != "all"), products)
        self._publish(self.snapshot.data)

    def check(self, batches: Batches) -> None:
        """Raise BadInput if the batches cannot be added."""
        self.dataset.admission.check(batches)

    def add(self, batches: Batches) -> None:
        if len(batches.table):
            self.dataset.add(batches)
            self._fall_behind()

    def mine(self, budget: Budget | None = None, *, retry: bool = True) -> Snapshot:
        """Bring every analysis up to date. One that is over budget keeps its last result, which is then stale.

        Without `retry`, one that was over budget is not tried again.
        """
        budget = budget or Budget()
        self.dataset.threads = budget.threads
        data = self._absorb()
        for progress in self._progress.values():
            if progress.stale == BEHIND or (progress.stale and retry):
                self._search(progress, data, budget)
        self._publish(data)
        if not self.snapshot.stale:
            self.dataset.reclaim_codes(progress.analysis.codes for progress in self._progress.values())
        return self.snapshot

    def look(self) -> Snapshot:
        """A snapshot with all that was added, but without mining it. A level or a slice needs no more."""
        self._publish(self._absorb(for_mining=False))
        return self.snapshot

    def _fall_behind(self) -> None:
        for progress in self._progress.values():
            progress.stale = progress.stale or BEHIND

    def _absorb(self, *, for_mining: bool = True) -> DatasetView:
        """Tell the analyses what has changed. Only then may the dataset clear away the baskets that left."""
        data = self.dataset.view(for_mining=for_mining)
        changes = self.dataset.take_changes()
        for progress in self._progress.values():
            progress.analysis.absorb(data, changes, self.dataset.threads)
        return self.dataset.view(for_mining=for_mining) if self.dataset.compact() else data

    def _search(self, progress: _Progress, data: DatasetView, budget: Budget) -> None:
        self.searches += 1
        try:
            with budget.timed():
                progress.result = progress.analysis.mine(data, budget)
        except OverBudget as error:
            reason = str(error)
        else:
            progress.stale = None
            progress.baskets = self.dataset.baskets
            return
        # Only now has the error let go of the search's memory.
        progress.analysis = type(progress.analysis)(self.mining)
        progress.stale = f"To find {progress.analysis.purpose}, {reason}. {progress.analysis.advise(data, budget)}"

    def _publish(self, data: DatasetView) -> None:
        behind = [(each.result.seq, each.baskets) for each in self._progress.values() if each.stale]
        seq, baskets = min(behind, default=(data.seq, self.dataset.baskets))
        self.snapshot = Snapshot(
            mining=self.mining,
            seq=seq,
            baskets=baskets,
            basis=self.dataset.admission.basis,
            data=data,
            timeline=copy(self.dataset.extents.timeline),
            results={name: each.result for name, each in self._progress.items()},
            stale={name: each.stale for name, each in self._progress.items() if each.stale},
            sources=self._sources,
            read_kept=once(partial(self._sources.kept.view, data)),
            holds_all_baskets=self.dataset.baskets == data.history.baskets,
        )

    def export(self) -> SavedStream:
        data = self._absorb()
        state = self.dataset.export_admission(data)
        parts = {"stream": state}
        for name, progress in self._progress.items():
            state[f"baskets.{name}"] = progress.baskets
            if progress.stale:
                state[f"stale.{name}"] = progress.stale
            parts |= progress.analysis.export(progress.result, stale=bool(progress.stale))
        return SavedStream(**vars(self.dataset.export(data)), parts=parts)

    @classmethod
    def restore(
        cls, mining: Mining, saved: SavedStream, logged: Iterable[Batches], scratch: Path | None = None
    ) -> Stream:
        """Carry on from an export without mining. See `Dataset.restore`."""
        state = saved.parts["stream"]
        stream = cls(mining, Dataset.restore(mining, saved, state, logged, scratch))
        data = stream._absorb()
        stream._fall_behind()
        for name, progress in stream._progress.items():
            if f"baskets.{name}" not in state:  # the checkpoint is from a version without this analysis
                continue
            stale = state.get(f"stale.{name}")
            if result := progress.analysis.restore(saved.parts, data, stale=bool(stale)):
                progress.result = result
                progress.baskets = state[f"baskets.{name}"]
                progress.stale = stale
        stream._publish(data)
        return stream

    @classmethod
    def rebuild(
        cls,
        mining: Mining,
        catalog: Record | None,
        segments: Mapping[str, Record],
        logged: Iterable[Batches],
        *,
        logged_from: int,
        retracted: Collection[int] = (),
        scratch: Path | None = None,
    ) -> Stream:
        """Start again from stored baskets, ready for `mine`. See `Dataset.rebuild`."""
        stream = cls(mining, Dataset.rebuild(mining, catalog, segments, logged, logged_from, retracted, scratch))
        stream._fall_behind()
        stream.look()
        return stream
