"""CHUI_DS with a search tree that outlives the slide.

Cheng, Han, Zhang, Li and Wang, 2021: "Closed High Utility Itemsets Mining over Data Stream Based on Sliding Window
Model". The paper searches the whole window at each slide. Here that is only the fallback for a large change.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from basketd.analysis.chui.floor import automatic_floor
from basketd.analysis.chui.harvest import harvest, spell
from basketd.analysis.chui.results import Chuis
from basketd.analysis.chui.searching import Crew, Goal
from basketd.analysis.chui.slide import slide
from basketd.analysis.chui.tree import (
    EDGE,
    EDGES,
    NODE,
    Order,
    Tree,
    columns_of,
    grown,
    order_by_twu,
    plant,
    records_of,
)
from basketd.dataset.catalog import Catalog
from basketd.dataset.window import WindowChanges, WindowView
from basketd.errors import OverBudget
from basketd.limits import MIB
from basketd.numeric.arrays import Array, Int64s, Record, offsets_of
from basketd.numeric.budget import Budget
from basketd.settings.mining import Mining, Threshold

PASS_COST = 6  # passing one basket through one node, in rows that a search handles in the same time
FRONTIER_BYTES = 384 * MIB  # a larger tree is not kept
TRIES_WITHOUT_FRONTIER = 64  # searches before a tree that was too large is tried again
SLACK = 1024  # baskets or edges that never call for a new tree

Found = tuple[Int64s, Int64s, Int64s]  # nodes, supports, utilities


def goal_of(mining: Mining, window: WindowView) -> Goal:
    """The settings as numbers."""
    min_utility = mining.min_utility.resolve(window.utility) if isinstance(mining.min_utility, Threshold) else 1
    if isinstance(mining.min_baskets, Threshold):
        min_baskets = mining.min_baskets.resolve(window.baskets)
    else:
        min_baskets = automatic_floor(window) if mining.min_baskets or mining.min_utility is None else 1
    return Goal(min_utility, min_baskets, mining.kept_chuis)


def search_window(window: WindowView, catalog: Catalog, goal: Goal, budget: Budget, seq: int = 0) -> Chuis:
    """One search of a window, for a query."""
    searched = window
    if len(goal.required):
        searched = replace(window.only(window.cover(np.array(goal.required))), kept_lists=window.lists)
    with budget.timed():
        return replace(ChuiMiner().mine(searched, catalog, goal, seq, budget), window=window)


class ChuiMiner:
    """`absorb` keeps the sums of the tree exact. `mine` grows it, and a cancelled search leaves it as it was."""

    def __init__(self) -> None:
        self._crew = Crew()
        self._tree: Tree | None = None  # only a tree with its frontier is kept
        self._order = Order(np.zeros(0, np.int32), np.zeros(0, np.int32))
        self._small_changes = False  # whether the next tree will be worth keeping
        self._state = dict.fromkeys(("min_baskets", "kth", "passed", "planted_edges", "shy", "visits", "work"), 0)

    def absorb(self, window: WindowView, changes: WindowChanges | None, threads: int | None) -> None:
        """Pass a small change through the tree. Give the tree up if searching again is cheaper, or it has aged."""
        state, tree, self._tree = self._state, self._tree, None
        changed = window.baskets if changes is None else len(changes.came) + len(changes.left)
        if changes is not None and not changed:
            self._tree = tree
            return
        self._small_changes = PASS_COST * changed * (state["visits"] + 1) <= window.baskets * (state["work"] + 1)
        state["passed"] += changed
        if tree is None or changes is None or not self._small_changes:
            return
        if state["passed"] > 2 * window.baskets + SLACK or tree.used[EDGES] > 4 * state["planted_edges"] + 64 * SLACK:
            return
        self._order = self._order.covering(len(window.item_support))
        spare_edges = tree.used[EDGES] // 3 + 2 * len(window.item_support) + 64 * SLACK
        tree = grown(tree, tree.used + np.array([0, spare_edges, 0]))
        if slide(window.lines, changes, tree, self._order, state["min_baskets"], threads):
            self._tree = tree

    def mine(self, window: WindowView, catalog: Catalog, goal: Goal, seq: int, budget: Budget) -> Chuis:
        state = self._state
        state["shy"] = max(0, state["shy"] - 1)
        try:
            tree, found = self._search(window, goal, budget, keep=self._small_changes and not state["shy"])
        except OverBudget:
            had_frontier, self._tree = self._tree is not None, None
            budget.check()
            if not had_frontier:
                raise
            state["shy"] = TRIES_WITHOUT_FRONTIER
            tree, found = self._search(window, goal, budget, keep=False)
        nodes, members = tree.nodes[: tree.used[0]], tree.members[: tree.used[2]]
        return Chuis(seq, goal.min_utility, goal.min_baskets, goal.top_k, window, catalog, nodes, members, *found)

    def _search(self, window: WindowView, goal: Goal, budget: Budget, *, keep: bool) -> tuple[Tree, Found]:
        """For a top k, guess the k-th utility, and go lower only if fewer than k sets reach the guess."""
        state, codes, kept = self._state, len(window.item_support), self._tree
        usable, banned = window.item_support >= goal.min_baskets, [code for code in goal.banned if code < codes]
        usable[banned] = False
        order = self._order.covering(codes) if kept else order_by_twu(window, usable)
        keep, surplus, cost = keep or bool(kept), 8 + (goal.top_k or 0) // 16, self._crew.cost.copy()
        bar = _kth_node(kept, goal, surplus) if kept else state["kth"] * 3 // 4
        memory = min(budget.memory, FRONTIER_BYTES) if keep else budget.memory
        while True:
            aim = goal.aim(codes, max(bar, goal.min_utility), keep_frontier=keep)
            tree = self._tree or plant(window, order, banned)
            if keep and not self._tree:
                self._tree, state["passed"], state["min_baskets"] = tree, 0, 0
            self._order, recheck = order, goal.min_baskets < state["min_baskets"]
            state["min_baskets"] = max(goal.min_baskets, state["min_baskets"])  # until every leaf has been seen
            tree = self._crew.grow(window, tree, order, aim, goal.top_k, budget, memory, recheck=recheck)
            self._tree, state["min_baskets"] = tree if keep else None, goal.min_baskets
            found = _fitting(tree, goal, aim.scores, harvest(tree, aim, sift=bool(kept)))
            if bar <= goal.min_utility or len(found[0]) >= (goal.top_k or 0):
                break
            surplus *= 4
            bar = min(_kth_node(tree, goal, surplus), bar - 1) if kept else 0
        if not kept:
            state["planted_edges"] = int(tree.used[EDGES])
            state["visits"], state["work"] = (self._crew.cost - cost).tolist()
        state["kth"] = _kth(found[2], goal.top_k)
        if state["kth"]:
            best = found[2] >= state["kth"]
            found = found[0][best], found[1][best], found[2][best]
        return tree, found

    def export(self) -> Record:
        saved: Record = {**self._state, "small_changes": int(self._small_changes)}
        if tree := self._tree:
            nodes, edges, members = (array[:used] for array, used in zip(tree[:3], tree.used, strict=True))
            saved |= {"members": members, **columns_of(nodes, "node"), **columns_of(edges, "edge")}
            saved |= self._order._asdict()
        return saved

    @classmethod
    def restore(cls, saved: Record) -> ChuiMiner:
        miner = cls()
        miner._state = {name: saved[name] for name in miner._state}
        miner._small_changes = bool(saved["small_changes"])
        if "members" in saved:
            arrays = records_of(saved, "node", NODE), records_of(saved, "edge", EDGE), saved["members"].copy()
            miner._tree = Tree(*arrays, np.array([len(array) for array in arrays]))
            miner._order = Order(saved["rank_of"].copy(), saved["code_of"].copy())
        return miner


def _kth(utilities: Array, k: int | None) -> int:
    """The k-th largest, or 0 if there is none."""
    return int(np.partition(utilities, -k)[-k]) if k and k <= len(utilities) else 0


def _kth_node(tree: Tree, goal: Goal, surplus: int) -> int:
    """Nearly the k-th utility. The surplus allows for nodes that are no longer closed."""
    if not goal.top_k:
        return 0
    nodes = tree.nodes[1 : tree.used[0]]
    return _kth(nodes["utility"][nodes["support"] >= goal.min_baskets], goal.top_k + surplus)


def _fitting(tree: Tree, goal: Goal, scores: Array, found: Found) -> Found:
    """Those that pass a query's filters."""
    if goal == Goal(goal.min_utility, goal.min_baskets, goal.top_k, closed=goal.closed):
        return found
    offsets, items = spell(tree.nodes, tree.members, found[0])
    sizes, score = np.diff(offsets), np.diff(offsets_of(scores[items])[offsets])
    fits = (sizes >= goal.min_size) & (sizes <= (goal.max_size or len(scores))) & (score == len(set(goal.required)))
    return found[0][fits], found[1][fits], found[2][fits]
