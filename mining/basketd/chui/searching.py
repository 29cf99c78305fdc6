"""Running the search on several threads, within a budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basketd.arrays import Int64s
from basketd.budget import Budget
from basketd.chui import search
from basketd.chui.search import Findings, Tasks
from basketd.chui.tree import LEAF, Order, Tree, bytes_in, empty_tree, find_frontier, graft, grown
from basketd.chui.workspace import BYTES_PER_STACK_CELL, Aim, new_items, new_stack
from basketd.limits import BASKET_ITEMS, MIB
from basketd.threads import run_all, threads_for
from basketd.window import WindowView

STACK_CELLS = 1 << 18
BRANCH_SIZES = (1 << 16, 1 << 18, 1 << 17)  # nodes, edges, members
LARGEST_HEAP = 1 << 22  # a larger top k does not raise the threshold


@dataclass(frozen=True)
class Goal:
    """Which itemsets a search reports. Items are codes, and utility is in units of 0.0001."""

    min_utility: int = 1
    min_baskets: int = 1
    top_k: int | None = None
    required: Sequence[int] = ()
    banned: Sequence[int] = ()
    min_size: int = 1
    max_size: int | None = None
    closed: bool = True

    def aim(self, codes: int, bar: int, *, keep_frontier: bool) -> Aim:
        scores = np.zeros(codes, np.int32)
        if len(self.required) or len(self.banned):
            scores[[code for code in self.required if code < codes]] = 1
            scores[[code for code in self.banned if code < codes]] = -2 * BASKET_ITEMS
        sizes = int(self.min_size), int(self.max_size or BASKET_ITEMS)
        wanted = len(set(self.required))
        return Aim(int(self.min_baskets), *sizes, self.closed, keep_frontier, wanted, scores, np.full(1, bar, np.int64))


class Searcher:
    """One thread's memory, kept from search to search because fresh pages are slow."""

    def __init__(self) -> None:
        self.items, self.stack, self.branches = new_items(0), new_stack(STACK_CELLS), empty_tree(*BRANCH_SIZES)

    def run(self, job: Job, share: int) -> Findings:
        """Search leaves until none is left, in at most `share` bytes."""
        window, codes = job.window, len(job.order.rank_of)
        if len(self.items.roles) <= codes:
            self.items = new_items(codes + codes // 4)
        self.branches.used[:] = 0
        links = np.full(len(job.tasks.leaves), LEAF, np.int32)
        found = Findings(self.branches, links, np.empty(job.heap, np.int64), np.array([-1, 0, 0, 0]))
        shared = window.lines, window.lists, window.version, job.tree, job.order, job.tasks, job.aim
        while status := search.search_leaves(*shared, self.items, self.stack, found):
            self.items = new_items(codes)  # it was left in mid-step
            job.budget.check()
            cells, sizes = len(self.stack.items), np.array([len(array) for array in self.branches[:3]])
            cells, sizes = (2 * cells, sizes) if status == search.STACK_FULL else (cells, sizes + 1)
            needed = (
                cells * BYTES_PER_STACK_CELL // 2 + bytes_in(sizes) * 4
            )  # stacks never fill evenly; grafting copies
            if needed > share or max(cells, *sizes) > 2**29:
                job.tasks.tickets[0] = len(links)
                raise job.budget.out_of_memory()
            self.stack = new_stack(cells) if status == search.STACK_FULL else self.stack
            self.branches = grown(self.branches, sizes)
            found = found._replace(branches=self.branches)
        return found

    @property
    def is_bloated(self) -> bool:
        return len(self.stack.items) * BYTES_PER_STACK_CELL + sum(a.nbytes for a in self.branches) > 96 * MIB


@dataclass(frozen=True)
class Job:
    window: WindowView
    tree: Tree
    order: Order
    tasks: Tasks
    aim: Aim
    heap: int
    budget: Budget


class Crew:
    """Grows a tree until no leaf can hide a result."""

    def __init__(self) -> None:
        self._searchers: list[Searcher] = []
        self.cost = np.zeros(2, np.int64)  # of all searches: baskets in the nodes made, and rows handled

    def grow(
        self, window: WindowView, tree: Tree, order: Order, aim: Aim, top_k: int | None, budget: Budget, memory: int,
        *, recheck: bool,
    ) -> Tree:  # fmt: skip
        """With `recheck`, look at every leaf, as must be done when min baskets has fallen."""
        leaves = _frontier(tree, aim, recheck)
        if not len(leaves):
            return tree
        heap = top_k if top_k and top_k <= LARGEST_HEAP else 0
        job = Job(window, tree, order, Tasks(leaves, np.zeros(1, np.int64), budget.halt), aim, heap, budget)
        steps = 100 * int(tree.edges["support"][leaves[:, 1]].sum()) + 1000 * len(leaves)
        threads = threads_for(steps, budget.threads)
        searchers = [self._searchers.pop() if self._searchers else Searcher() for _ in range(threads)]
        share = (memory - bytes_in(tree.used)) // threads
        findings = run_all(lambda number: searchers[number].run(job, share), threads)
        sizes = tree.used + sum(found.branches.used for found in findings)
        if bytes_in(sizes) > memory:
            raise budget.out_of_memory()
        tree = grown(tree, sizes)
        for found in findings:
            graft(tree, found.branches, leaves, found.links)
            self.cost += found.progress[[search.VISITS, search.WORK]]
        self._searchers += [each for each in searchers if not each.is_bloated]
        return tree


def _frontier(tree: Tree, aim: Aim, recheck: bool) -> Int64s:
    leaves = np.empty((4096, 2), np.int64)
    while (count := find_frontier(tree, aim.bar[0], aim.min_baskets, recheck, leaves)) > len(leaves):
        leaves = np.empty((count, 2), np.int64)
    return leaves[:count]
