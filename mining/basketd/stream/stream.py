"""A stream of batches with both miners on it. `mine`, the daemon, Python users and the benchmarks all use this."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from basketd.analysis.chui import ChuiMiner, Chuis
from basketd.analysis.chui.miner import goal_of
from basketd.analysis.ndi import Borders, NdiMiner
from basketd.dataset.admission import Admission
from basketd.dataset.dataset import Holdings
from basketd.dataset.history import HistoryView, Segment
from basketd.dataset.window import WindowView
from basketd.errors import OverBudget
from basketd.numeric.arrays import Int64s, Record
from basketd.numeric.budget import Budget
from basketd.sales.baskets import Batches
from basketd.sales.batching import pack, select
from basketd.settings.mining import Mining
from basketd.stream import advice
from basketd.stream.snapshot import Snapshot

PACKED_LINES = 1 << 15  # smaller deliveries wait for each other until the next search
BEHIND = "It has not caught up yet."


@dataclass(frozen=True)
class SavedStream:
    """The catalog and the segments are the history itself. The parts can be mined again from it and the log."""

    catalog: Record
    segments: Mapping[str, Record]  # a key names content that never changes
    parts: dict[str, Record]
    seq: int
    window_seqs: Int64s  # the batches that `restore` needs from the log


class Stream:
    """One thread owns a stream. Others read its `snapshot`."""

    def __init__(self, mining: Mining, holdings: Holdings | None = None) -> None:
        self.mining, self.admission = mining, Admission(mining)
        self.seq = 0  # the highest batch added
        self.searches = 0
        self._holdings = holdings or Holdings(mining)
        self._ndi, self._chui = NdiMiner(mining), ChuiMiner()
        self._waiting: list[Batches] = []
        self._leaving: list[int] = []
        self._waiting_lines = 0
        self._threads: int | None = 1
        # For each miner that is on: its last good answer, the baskets accepted by then, and any reason why it is old.
        self._borders: Borders | None = None
        self._chuis: Chuis | None = None
        self._baskets_at = {"ndi": 0, "chui": 0}
        self._stale: dict[str, str] = {}
        history, window = self._views()
        if mining.min_support != "off":
            self._borders = Borders.empty(mining)
        if mining.min_utility != "off":
            self._chuis = Chuis.empty(goal_of(mining, window), window, self._holdings.catalog)
        self._publish(history, window)

    def check(self, batches: Batches) -> None:
        """Raise BadInput if the batches cannot be added."""
        self.admission.check(batches)

    def add(self, batches: Batches) -> None:
        if not len(batches.table):
            return
        in_order = int(batches.table["seq"][0]) > self.seq
        if len(batches.baskets.items) > PACKED_LINES or self._waiting_lines > PACKED_LINES or not in_order:
            self._apply_waiting()
        self._leaving += self.admission.record(batches)
        self._waiting.append(batches)
        self._waiting_lines += len(batches.baskets.items) if in_order else PACKED_LINES + 1
        self.seq = max(self.seq, int(batches.table["seq"].max()))

    def _apply_waiting(self) -> None:
        if self._waiting:
            batches = pack(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
            leaving, self._waiting, self._leaving, self._waiting_lines = self._leaving, [], [], 0
            self._holdings.add(batches, leaving, self._ndi.note, self._threads)
            for miner, answer in (("ndi", self._borders), ("chui", self._chuis)):
                if answer:
                    self._stale.setdefault(miner, BEHIND)

    def _views(self) -> tuple[HistoryView, WindowView]:
        """The history and the window with everything added, and the miners' sums brought up to them."""
        self._apply_waiting()
        holdings, partial = self._holdings, not self.admission.extent.full
        window, changes = holdings.window.view(len(holdings.catalog), partial=partial), holdings.window.take_changes()
        if self._chuis:
            self._chui.absorb(window, changes, self._threads)
        if holdings.window.compact(dead_share=0.2):
            window = holdings.window.view(len(holdings.catalog), partial=partial)
        return holdings.history_view(), window

    def mine(self, budget: Budget | None = None, *, retry: bool = True) -> Snapshot:
        """Bring both miners up to date. One that is over budget keeps its last answer, which is then stale.

        Without `retry`, a miner that was over budget is not tried again.
        """
        budget = budget or Budget()
        self._threads = budget.threads
        history, window = self._views()
        for miner in [miner for miner, reason in self._stale.items() if retry or reason == BEHIND]:
            self.searches += 1
            try:
                with budget.timed():
                    self._search(miner, history, window, budget)
            except OverBudget as error:
                reason = str(error)
            else:
                del self._stale[miner]
                self._baskets_at[miner] = self._holdings.baskets
                continue
            # Only now has the error let go of the search's memory.
            self._give_up(miner, reason, history, window, budget)
        self._publish(history, window)
        if not self._stale:
            self._holdings.reclaim_codes(self._ndi.codes)
        return self.snapshot

    def _search(self, miner: str, history: HistoryView, window: WindowView, budget: Budget) -> None:
        if miner == "ndi":
            self._borders = self._ndi.mine(history, self.seq, budget)
        else:
            goal = goal_of(self.mining, window)
            self._chuis = self._chui.mine(window, self._holdings.catalog, goal, self.seq, budget)

    def _give_up(self, miner: str, reason: str, history: HistoryView, window: WindowView, budget: Budget) -> None:
        if miner == "ndi":
            self._ndi, what = NdiMiner(self.mining), "what sells together"
            remedy = advice.for_borders(self.mining, history, budget)
        else:
            self._chui, what, goal = ChuiMiner(), "what earns most", goal_of(self.mining, window)
            remedy = advice.for_chuis(goal, window, self._holdings.catalog, budget)
        self._stale[miner] = f"To find {what}, {reason}. {remedy}"

    def _publish(self, history: HistoryView, window: WindowView) -> None:
        answers = {"ndi": self._borders, "chui": self._chuis}
        behind = [(answer.seq, self._baskets_at[miner]) for miner in self._stale if (answer := answers[miner])]
        seq, baskets = min(behind, default=(self.seq, self._holdings.baskets))
        catalog, head = self._holdings.catalog, (self.mining, seq, baskets, self.admission.basis, dict(self._stale))
        self.snapshot = Snapshot(*head, catalog, catalog.excluded, history, window, self._borders, self._chuis)

    def export(self) -> SavedStream:
        history, window = self._views()
        if self._ndi.is_far_behind:  # it is stale in any case, and a checkpoint must not wait for it
            self._ndi = NdiMiner(self.mining)
        state: Record = {"basis": self.admission.basis, "full": int(self.admission.extent.full)}
        state |= {f"stale.{miner}": reason for miner, reason in self._stale.items()}
        state |= {f"baskets.{miner}": baskets for miner, baskets in self._baskets_at.items()}
        parts = {"stream": state, "ndi": self._ndi.export(), "chui": self._chui.export()}
        if self._chuis:
            parts["chuis"] = self._chuis.export()
        if self._borders and "ndi" in self._stale:
            parts["borders"] = self._borders.export()
        segments = {segment.key: segment.export() for segment in history.segments}
        return SavedStream(self._holdings.export_catalog(), segments, parts, self.seq, window.table["seq"].copy())

    @classmethod
    def restore(
        cls, mining: Mining, saved: SavedStream, logged: Iterable[Batches], scratch: Path | None = None
    ) -> Stream:
        """Carry on from an export without mining. `logged` must hold the window's batches, in their order.

        With a `scratch` folder, old history is kept there and not in memory.
        """
        holdings = Holdings(mining, saved.catalog, _segments_of(saved.segments), scratch)
        stream, state = cls(mining, holdings), saved.parts["stream"]
        stream.seq = saved.seq
        stream.admission = Admission(mining, state["basis"], full=bool(state["full"]))
        window_seqs = set(saved.window_seqs.tolist())
        for entry in logged:
            if (needed := np.array([seq in window_seqs for seq in entry.table["seq"].tolist()], np.bool_)).any():
                batches = entry if needed.all() else select(entry, needed)
                codes = holdings.catalog.encode(batches.baskets.ids)
                holdings.add_to_window(batches, codes, stream.admission.record(batches))
        stream.admission.baskets = holdings.history.baskets
        holdings.window.make_room()
        history, window = stream._views()
        stream._ndi, stream._chui = NdiMiner.restore(mining, saved.parts["ndi"]), ChuiMiner.restore(saved.parts["chui"])
        stream._stale = {miner: state[f"stale.{miner}"] for miner in ("ndi", "chui") if f"stale.{miner}" in state}
        stream._baskets_at = {miner: state[f"baskets.{miner}"] for miner in ("ndi", "chui")}
        if stream._chuis:
            stream._chuis = Chuis.restore(saved.parts["chuis"], window, holdings.catalog, stale="chui" in stream._stale)
        if "borders" in saved.parts:
            stream._borders = Borders.restore(saved.parts["borders"], history)
        elif stream._borders:
            stream._borders = stream._ndi.borders(history, saved.seq)
        stream._publish(history, window)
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
        """Start again from stored baskets, ready for `mine`.

        Batches from `logged_from` on, and the `retracted` ones, are taken out of the segments; then `logged` is
        added in its order.
        """
        stored: set[int] = set()
        older = _older(_segments_of(segments), logged_from, retracted, stored)
        holdings = Holdings(mining, catalog, older, scratch)
        stream, saved_seq = cls(mining, holdings), holdings.catalog.voted_up_to
        stream.seq = int(stream.snapshot.history.table["seq"].max(initial=0))
        stream.admission.baskets = holdings.history.baskets
        stream._stale = {miner: BEHIND for miner, on in (("ndi", stream._borders), ("chui", stream._chuis)) if on}
        for batches in logged:
            seqs = batches.table["seq"].tolist()
            if stream.seq <= saved_seq < max(seqs, default=0):
                stream._apply_waiting()  # names that are counted must not be packed with names that are not
            holdings.recall(batches, [seq for seq in seqs if seq <= saved_seq and seq not in stored])
            stream.add(batches)
        stream._publish(*stream._views())
        return stream


def _segments_of(saved: Mapping[str, Record]) -> Iterator[Segment]:
    return (Segment.restore(key, record) for key, record in saved.items())


def _older(segments: Iterable[Segment], before: int, retracted: Collection[int], later: set[int]) -> Iterator[Segment]:
    """Only the batches before a seq that are not retracted. The others' seqs are added to `later`."""
    for segment in segments:
        gone = (segment.table["seq"] >= before) | np.isin(segment.table["seq"], list(retracted))
        later.update(segment.table["seq"][gone].tolist())
        yield from segment.without(gone)
