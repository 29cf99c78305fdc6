"""The closed high-utility itemsets of a window that lies on the workers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from basketd.analysis.chui import ChuiMiner, Chuis, Goal, search_window
from basketd.analysis.chui.harvest import harvest, list_sets
from basketd.analysis.chui.miner import fitting
from basketd.analysis.chui.searching import SearchThreads
from basketd.analysis.chui.tree import NODE, Order, plant
from basketd.analysis.itemsets import Itemsets, joined
from basketd.cluster.branches import UNKNOWN, Limits, Searcher, SharedSearch, Siblings
from basketd.cluster.prefixes import Ranked
from basketd.cluster.shards import same_codes, window_of
from basketd.cluster.views import SpreadWindow
from basketd.dataset.catalog import Catalog
from basketd.dataset.spread import counterpart_of
from basketd.numeric.budget import Budget
from basketd.sales.baskets import Baskets

COPIES = 3  # of the results, while they are joined


class _ChuiSearch(SharedSearch):
    step = "Searching for what earns most"
    with_utilities = True

    def __init__(self, window: SpreadWindow, goal: Goal) -> None:
        totals = window.totals
        is_usable = (totals.support >= goal.min_baskets) & (totals.twu >= goal.min_utility)
        super().__init__(window, is_usable, totals.twu, goal.required, goal.banned)
        self.goal = goal  # under top k, its min utility rises

    @property
    def limits(self) -> Limits:
        goal = self.goal
        return Limits(goal.min_baskets, goal.min_utility, goal.max_size or UNKNOWN, goal.closed)

    def is_wanted(self, size: int, support: int, utility: int, best_extension: int) -> bool:
        goal = self.goal
        reaches = size >= goal.min_size and support >= goal.min_baskets and utility >= goal.min_utility
        return reaches and (best_extension < support or not goal.closed)

    def searcher(self) -> Searcher:
        return partial(_search_siblings, goal=self.goal, items=self.items)

    def best(self, budget: Budget) -> Itemsets:
        """Under top k, with all that tie with the k-th."""
        parts = []
        held = 0
        top_k = self.goal.top_k
        for part in self.found():
            parts.append(part)
            held += NODE.itemsize * len(part) + part.items.nbytes
            budget.afford(COPIES * held)
            if top_k and sum(map(len, parts)) >= top_k:
                sets = _joined(parts)
                assert sets.utility is not None
                kth = int(np.partition(sets.utility, -top_k)[-top_k])
                self.goal = replace(self.goal, min_utility=max(kth, self.goal.min_utility))
                parts = [sets.take(np.flatnonzero(sets.utility >= kth))]
                held = 0
        return _joined(parts)


def _joined(parts: list[Itemsets]) -> Itemsets:
    return replace(joined(parts), utility=np.concatenate([np.zeros(0, np.int64), *(part.utility for part in parts)]))


def _search_siblings(baskets: Ranked, siblings: Siblings, budget: Budget, *, goal: Goal, items: int) -> Itemsets:
    """The kernel extends a set by items of lower rank, so its order is the reverse, and the prefix comes last in it."""
    window = window_of(Baskets([], *baskets), same_codes(items))
    prefix = np.array(siblings.prefix, np.int32)
    others = np.delete(np.arange(items, dtype=np.int32), prefix)
    code_of = np.concatenate([prefix, others[::-1]])
    order = Order(rank_of=np.argsort(code_of).astype(np.int32), code_of=code_of)
    tree = plant(window, order, banned=np.delete(np.arange(items), siblings.roots).tolist())
    goal = replace(goal, required=siblings.prefix, banned=())
    criteria = goal.criteria(items, goal.min_utility, keep_frontier=False, omitted_support=0)
    tree = SearchThreads().grow(window, tree, order, criteria, goal.top_k, budget, budget.memory, recheck=False)
    found = fitting(tree, goal, criteria.is_required, harvest(tree, criteria, drop_unclosed=False))
    return Itemsets(*list_sets(tree.nodes, tree.members, found.nodes), found.support.copy(), found.utility.copy())


@counterpart_of(search_window)
def _search_window(window: SpreadWindow, catalog: Catalog, goal: Goal, budget: Budget, seq: int = 0) -> Chuis:
    """Each result becomes a child of the tree's root."""
    with budget.timed():
        sets = _ChuiSearch(window, goal).best(budget)
    nodes = np.zeros(len(sets) + 1, NODE)
    nodes["first_member"][1:] = sets.offsets[:-1]
    nodes["members"][1:] = sets.sizes
    nodes["size"][1:] = sets.sizes
    return replace(
        Chuis.empty(goal, window, catalog),  # type: ignore[arg-type]
        seq=seq,
        nodes=nodes,
        members=sets.items,
        chosen=np.arange(1, len(nodes)),
        support=sets.support,
        utility=sets.utility,  # type: ignore[arg-type]
    )


@counterpart_of(ChuiMiner.mine)
def _mine(_: ChuiMiner, window: SpreadWindow, catalog: Catalog, goal: Goal, seq: int, budget: Budget) -> Chuis:
    return _search_window(window, catalog, goal, budget, seq)
