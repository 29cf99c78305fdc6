"""UANDI as one of a stream's analyses."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from basketd.analysis.ndi.borders import Borders
from basketd.analysis.ndi.miner import NdiMiner
from basketd.analysis.protocol import Analysis
from basketd.analysis.trials import halves, last_that_fits
from basketd.dataset.history import HistoryView
from basketd.dataset.view import DatasetChanges, DatasetView
from basketd.numeric.arrays import Array, Record
from basketd.numeric.budget import Budget
from basketd.settings.mining import Mining

SMALL_RESULT = 100_000  # combinations


class NdiAnalysis(Analysis[Borders]):
    """Keeps the three borders of the history."""

    name = "ndi"
    purpose = "what sells together"

    @cached_property
    def _miner(self) -> NdiMiner:
        return NdiMiner(self.mining)

    @property
    def is_on(self) -> bool:
        return self.mining.min_support != "off"

    @property
    def codes(self) -> Array:
        return self._miner.codes

    @property
    def may_be_large(self) -> bool:
        return self.mining.min_support != "auto"

    def keep_small(self) -> None:
        self._miner = NdiMiner(self.mining, most_combinations=SMALL_RESULT)

    def empty(self, data: DatasetView) -> Borders:
        return NdiMiner(self.mining).borders(HistoryView((), 0, np.zeros(0, np.int64)), seq=0)

    def absorb(self, data: DatasetView, changes: DatasetChanges, threads: int | None) -> None:
        self._miner.note(changes.history)

    def mine(self, data: DatasetView, budget: Budget) -> Borders:
        return self._miner.mine(data.history, data.seq, budget)

    def advise(self, data: DatasetView, budget: Budget) -> str:
        def trial(min_support: int) -> None:
            tried = Mining.parse({"min_support": min_support, "theta": self.mining.theta})
            NdiMiner(tried).mine(data.history, data.seq, budget)

        most = int(data.history.item_support.max(initial=1))
        fitting = last_that_fits(halves(most, self.mining.support_needed(data.history.baskets)), trial, budget)
        return f"--min-support {fitting} would fit." if fitting else f"Try a --min-support near {most}."

    def export(self, result: Borders, *, stale: bool) -> dict[str, Record]:
        """Borders that are up to date can be read off the lattice, so only stale ones are stored."""
        if self._miner.is_far_behind:  # it is stale in any case, and a checkpoint must not wait for it
            self._miner = NdiMiner(self.mining)
        parts = {"ndi": self._miner.export()}
        if stale:
            parts["borders"] = result.export()
        return parts

    def restore(self, parts: Mapping[str, Record], data: DatasetView, *, stale: bool) -> Borders | None:
        self._miner = NdiMiner.restore(self.mining, parts["ndi"], data.history)
        if stale:
            return Borders.restore(parts["borders"], data.history)
        if self.mining.min_support == "auto" and "min_support" not in parts["ndi"]:
            return None  # format 1 had another rule, so the threshold has yet to be found
        return self._miner.borders(data.history, data.seq)
