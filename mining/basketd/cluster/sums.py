"""The counterparts of the passes whose results are the sums of each shard's."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

import numpy as np
from distributed import Future

from basketd.analysis.chui.repeated_orders import Core, long_baskets
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ndi.pairs import PairTable
from basketd.cluster.views import SpreadHistory, SpreadWindow
from basketd.cluster.workers import Workers, budget_of_task
from basketd.dataset.history import Segment
from basketd.dataset.spread import counterpart_of
from basketd.dataset.window import WindowView
from basketd.dataset.window.lines import LONG_BASKET
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.queries.parts.window_figures import Weights, owed_to_one_basket, weigh

CORES_A_TASK = 4


@counterpart_of(PairTable.admit_from)
def _admit_from(table: PairTable, history: SpreadHistory, new_codes: Array, budget: Budget) -> None:
    codes = {"known": table.codes, "new_codes": new_codes}
    table.admit(new_codes, (), budget)
    for part in history.workers.stream("Counting pairs", count_pairs, history.parts, memory=budget.memory, **codes):
        table.add(part, budget)


def count_pairs(shards: list[tuple[Segment, ...]], *, known: Int32s, new_codes: Array, memory: int) -> PairTable:
    """A table with slots for both, in which only the pairs with a new item are counted."""
    table = PairTable()
    with budget_of_task(memory) as budget:
        table.admit(known, (), budget)
        table.admit(new_codes, chain.from_iterable(shards), budget)
    return PairTable.restore(table.export())  # without its spare room


@counterpart_of(weigh)
def _weigh(window: SpreadWindow, itemsets: Itemsets, budget: Budget) -> Weights:
    parts = window.each("Weighing sets", weigh_part, itemsets=itemsets)
    support, utility, peak = zip(*parts, strict=True)
    return Weights(support=np.sum(support, axis=0), utility=np.sum(utility, axis=0), peak=np.max(peak, axis=0))


def weigh_part(view: WindowView, *, itemsets: Itemsets) -> Weights:
    return weigh(view, itemsets, Budget(threads=1))


@counterpart_of(owed_to_one_basket)
def _owed_to_one_basket(window: SpreadWindow, itemsets: Itemsets, budget: Budget) -> Bools:
    assert itemsets.utility is not None
    owed: Bools = itemsets.support == 1
    if len(rows := np.flatnonzero(~owed & (itemsets.utility // 2 < window.figures.highest_gain))):
        owed[rows] = np.any(window.each("Weighing sets", owed_in_part, itemsets=itemsets.take(rows)), axis=0)
    return owed


def owed_in_part(view: WindowView, *, itemsets: Itemsets) -> Bools:
    return owed_to_one_basket(view, itemsets, Budget(threads=1))


@dataclass(frozen=True)
class SpreadCore:
    """Stands for a `Core`. The items that are left decide which lines are, so the driver keeps only their supports."""

    workers: Workers
    parts: list[list[Future]]  # the long baskets
    support: Int64s

    def support_beside(self, code: int) -> Int64s:
        return self._count(self.support > 0, beside=code)

    def peeled(self, fewest: int) -> SpreadCore:
        support = self.support
        while ((support > 0) & (support < fewest)).any():
            support = self._count(support >= fewest, beside=None)
        return SpreadCore(self.workers, self.parts, support)

    def _count(self, stays: Bools, beside: int | None) -> Int64s:
        step = "Looking for repeated orders"
        support: Int64s = np.sum(self.workers.each(step, count_core, self.parts, stays=stays, beside=beside), axis=0)
        return support


@counterpart_of(long_baskets)
def _long_baskets(window: SpreadWindow, fewest: int) -> SpreadCore:
    parts = window.workers.neighbours("Looking for repeated orders", window.start(long_baskets, fewest=0), CORES_A_TASK)
    is_common = window.totals.long_support - window.totals.giant_support >= fewest
    return SpreadCore(
        window.workers, parts, SpreadCore(window.workers, parts, window.item_support)._count(is_common, None)
    )


def count_core(cores: list[Core], *, stays: Bools, beside: int | None) -> Int64s:
    """The supports among the baskets that are long with just the items that stay."""
    total = np.zeros(len(stays), np.int64)
    for baskets, items in cores:
        is_left = stays[items]
        is_left &= np.bincount(baskets, is_left)[baskets] >= LONG_BASKET
        core = Core(baskets[is_left], items[is_left])
        support = core.support if beside is None else core.support_beside(beside)
        total[: len(support)] += support
    return total
