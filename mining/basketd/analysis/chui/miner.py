"""CHUI_DS with a search tree that outlives the slide.

Cheng, Han, Zhang, Li and Wang, 2021: "Closed High Utility Itemsets Mining over Data Stream Based on Sliding Window
Model". The paper searches the whole window at each slide. Here that is only the fallback for a large change.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from basketd.analysis.chui.floor import automatic_floor
from basketd.analysis.chui.harvest import Found, harvest, list_sets
from basketd.analysis.chui.narrowing import narrowed
from basketd.analysis.chui.results import Chuis
from basketd.analysis.chui.searching import Goal, SearchThreads
from basketd.analysis.chui.slide import Floors, slide
from basketd.analysis.chui.tree import (
    EDGE,
    EDGES,
    MEMBERS,
    NODE,
    NODES,
    Order,
    Tree,
    columns_of,
    grown,
    order_by_twu,
    plant,
    records_of,
)
from basketd.analysis.chui.workspace import Criteria
from basketd.dataset.catalog import Catalog
from basketd.dataset.spread import basket_pass
from basketd.dataset.window import WindowChanges, WindowView
from basketd.errors import OverBudget
from basketd.limits import MIB
from basketd.numeric.arrays import Array, Record, offsets_of
from basketd.numeric.budget import Budget
from basketd.settings.mining import Mining, Threshold

PASS_COST = 6  # passing one basket through one node, in rows that a search handles in the same time
FRONTIER_BYTES = 384 * MIB  # a larger tree is not kept
TRIES_WITHOUT_FRONTIER = 64  # searches before a tree that was too large is tried again
SLACK = 1024  # baskets or edges that never call for a new tree


def goal_of(mining: Mining, window: WindowView) -> Goal:
    """The settings as numbers."""
    min_utility = mining.min_utility.resolve(window.utility) if isinstance(mining.min_utility, Threshold) else 1
    if isinstance(mining.min_baskets, Threshold):
        min_baskets = mining.min_baskets.resolve(window.baskets)
    else:
        min_baskets = automatic_floor(window) if mining.min_baskets or mining.min_utility is None else 1
    return Goal(min_utility, min_baskets, mining.kept_chuis)


@basket_pass
def search_window(window: WindowView, catalog: Catalog, goal: Goal, budget: Budget, seq: int = 0) -> Chuis:
    """One search of a window, for a query."""
    with budget.timed():
        return replace(ChuiMiner().mine(narrowed(window, goal), catalog, goal, seq, budget), window=window)


@dataclass
class Experience:
    """What earlier searches showed. It decides how the next one goes, and never what it finds."""

    tree_min_baskets: int = 0  # the kept tree's peaks take no account of leaves in fewer baskets
    omitted_support: int = 0  # and it has no edge for a weak extension that was in so few
    kth_utility: int = 0  # of the last top k
    baskets_passed: int = 0  # through the tree since it was planted
    planted_edges: int = 0  # how many edges it had then
    searches_until_tree_retry: int = 0  # after a tree was too large to keep
    pass_cost: int = 0  # of the last whole search: the baskets in its nodes, which is what passing all would visit
    search_cost: int = 0  # and the rows that it handled
    changes_are_small: bool = False  # so that the next tree will be worth keeping


SAVED_AS = {
    "tree_min_baskets": "min_baskets",
    "omitted_support": "omitted",
    "kth_utility": "kth",
    "baskets_passed": "passed",
    "planted_edges": "planted_edges",
    "searches_until_tree_retry": "shy",
    "pass_cost": "visits",
    "search_cost": "work",
    "changes_are_small": "small_changes",
}


class ChuiMiner:
    """`absorb` keeps the sums of the tree exact. `mine` grows it, and a cancelled search leaves it as it was."""

    def __init__(self) -> None:
        self._threads = SearchThreads()
        self._tree: Tree | None = None  # only a tree with its frontier is kept
        self._order = Order(rank_of=np.zeros(0, np.int32), code_of=np.zeros(0, np.int32))
        self._experience = Experience()

    def absorb(self, window: WindowView, changes: WindowChanges | None, threads: int | None) -> None:
        """Pass a small change through the tree. Give the tree up if searching again is cheaper, or it has aged."""
        changed = window.baskets if changes is None else len(changes.came) + len(changes.left)
        if changes is not None and not changed:
            return
        tree = self._tree
        self._tree = None  # until the pass has succeeded
        experience = self._experience
        cost_of_passing = PASS_COST * changed * (experience.pass_cost + 1)
        experience.changes_are_small = cost_of_passing <= window.baskets * (experience.search_cost + 1)
        experience.baskets_passed += changed
        if tree is None or changes is None or not experience.changes_are_small or self._has_aged(tree, window):
            return
        self._order = self._order.covering(len(window.item_support))
        sizes = tree.used.copy()
        sizes[EDGES] += tree.used[EDGES] // 3 + 2 * len(self._order.rank_of) + 64 * SLACK
        tree = grown(tree, sizes).covering(len(self._order.rank_of))
        floors = Floors(experience.tree_min_baskets, experience.omitted_support)
        if slide(window.lines, changes, tree, self._order, floors, threads):
            self._tree = tree

    def _has_aged(self, tree: Tree, window: WindowView) -> bool:
        """Whether the window has turned over, or the edges have grown fourfold and outnumber its baskets.

        A few giant baskets bring back most of the edges that were omitted. That is no reason to search a long window.
        """
        has_turned_over = self._experience.baskets_passed > 2 * window.baskets + SLACK
        most_edges = 4 * self._experience.planted_edges + window.baskets + 64 * SLACK
        return has_turned_over or bool(tree.used[EDGES] > most_edges)

    @basket_pass
    def mine(self, window: WindowView, catalog: Catalog, goal: Goal, seq: int, budget: Budget) -> Chuis:
        experience = self._experience
        experience.searches_until_tree_retry = max(0, experience.searches_until_tree_retry - 1)
        keep = experience.changes_are_small and not experience.searches_until_tree_retry
        try:
            tree, found = self._search(window, goal, budget, keep=keep)
        except OverBudget:
            had_frontier = self._tree is not None
            self._tree = None
            budget.check()
            if not had_frontier:
                raise
            experience.searches_until_tree_retry = TRIES_WITHOUT_FRONTIER
            tree, found = self._search(window, goal, budget, keep=False)
        return Chuis(
            seq=seq,
            min_utility=goal.min_utility,
            min_baskets=goal.min_baskets,
            top_k=goal.top_k,
            window=window,
            catalog=catalog,
            nodes=tree.nodes[: tree.used[NODES]],
            members=tree.members[: tree.used[MEMBERS]],
            chosen=found.nodes,
            support=found.support,
            utility=found.utility,
        )

    def _search(self, window: WindowView, goal: Goal, budget: Budget, *, keep: bool) -> tuple[Tree, Found]:
        """For a top k, guess the k-th utility, and go lower only if fewer than k sets reach the guess.

        With `keep`, the tree records its leaves and stays for the next slide.
        """
        experience = self._experience
        codes = len(window.item_support)
        if 2 * goal.min_baskets <= 3 * experience.omitted_support:  # what was omitted matters, or soon would
            self._tree = None
        old_tree = self._tree
        if old_tree is None:
            experience.omitted_support = (int(goal.min_baskets) - 1) // 2
        keep = keep or old_tree is not None
        banned = [code for code in goal.banned if code < codes]
        self._order = self._order.covering(codes) if old_tree else order_by_twu(window, goal.min_baskets, banned)
        cost_before = self._threads.cost.copy()
        surplus = 8 + (goal.top_k or 0) // 16
        guess = _kth_node(old_tree, goal, surplus) if old_tree else experience.kth_utility * 3 // 4
        while True:
            criteria = goal.criteria(
                codes, max(guess, goal.min_utility), keep_frontier=keep, omitted_support=experience.omitted_support
            )
            tree = self._grow(window, goal, criteria, banned, budget)
            found = fitting(tree, goal, criteria.is_required, harvest(tree, criteria, drop_unclosed=bool(old_tree)))
            if guess <= goal.min_utility or len(found.nodes) >= (goal.top_k or 0):
                break
            surplus *= 4
            guess = min(_kth_node(tree, goal, surplus), guess - 1) if old_tree else 0
        if not old_tree:
            experience.planted_edges = int(tree.used[EDGES])
            experience.pass_cost, experience.search_cost = (self._threads.cost - cost_before).tolist()
        experience.kth_utility = _kth(found.utility, goal.top_k)
        return tree, found.take(found.utility >= experience.kth_utility) if experience.kth_utility else found

    def _grow(self, window: WindowView, goal: Goal, criteria: Criteria, banned: list[int], budget: Budget) -> Tree:
        """The kept tree, or else a new one, searched until no leaf can hide a set that meets the criteria."""
        experience = self._experience
        tree = self._tree or plant(window, self._order, banned)
        if criteria.keep_frontier and not self._tree:
            self._tree = tree
            experience.baskets_passed = 0
            experience.tree_min_baskets = 0
        memory = min(budget.memory, FRONTIER_BYTES) if criteria.keep_frontier else budget.memory
        floor_has_fallen = goal.min_baskets < experience.tree_min_baskets
        # The higher of the two stands until every leaf has been seen, in case the search is cancelled.
        experience.tree_min_baskets = max(goal.min_baskets, experience.tree_min_baskets)
        tree = self._threads.grow(
            window, tree, self._order, criteria, goal.top_k, budget, memory, recheck=floor_has_fallen
        )
        experience.tree_min_baskets = goal.min_baskets
        self._tree = tree if criteria.keep_frontier else None
        return tree

    def export(self) -> Record:
        saved: Record = {key: int(getattr(self._experience, name)) for name, key in SAVED_AS.items()}
        if tree := self._tree:
            saved["members"] = tree.members[: tree.used[MEMBERS]]
            saved |= columns_of(tree.nodes[: tree.used[NODES]], "node")
            saved |= columns_of(tree.edges[: tree.used[EDGES]], "edge")
            saved |= self._order._asdict()
        return saved

    @classmethod
    def restore(cls, saved: Record) -> ChuiMiner:
        miner = cls()
        miner._experience = Experience(**{name: saved.get(key, 0) for name, key in SAVED_AS.items()})
        miner._experience.changes_are_small = bool(saved["small_changes"])
        if "members" in saved:
            nodes = records_of(saved, "node", NODE)
            edges = records_of(saved, "edge", EDGE)
            members = saved["members"].copy()
            used = np.array([len(nodes), len(edges), len(members)])
            miner._tree = Tree(nodes, edges, members, used, root_peaks=used[:0]).covering(int(nodes["edges"][0]))
            miner._order = Order(rank_of=saved["rank_of"].copy(), code_of=saved["code_of"].copy())
        return miner


def _kth(utilities: Array, k: int | None) -> int:
    """The k-th largest, or 0 if there is none."""
    return int(np.partition(utilities, -k)[-k]) if k and k <= len(utilities) else 0


def _kth_node(tree: Tree, goal: Goal, surplus: int) -> int:
    """Nearly the k-th utility. The surplus allows for nodes that are no longer closed."""
    if not goal.top_k:
        return 0
    nodes = tree.nodes[1 : tree.used[NODES]]
    return _kth(nodes["utility"][nodes["support"] >= goal.min_baskets], goal.top_k + surplus)


def fitting(tree: Tree, goal: Goal, is_required: Array, found: Found) -> Found:
    """Those that pass a query's filters."""
    if goal == Goal(goal.min_utility, goal.min_baskets, goal.top_k, closed=goal.closed):
        return found
    offsets, items = list_sets(tree.nodes, tree.members, found.nodes)
    sizes = np.diff(offsets)
    has_size = (sizes >= goal.min_size) & (sizes <= (goal.max_size or len(is_required)))
    required_items = np.diff(offsets_of(is_required[items])[offsets])
    return found.take(has_size & (required_items == len(set(goal.required))))
