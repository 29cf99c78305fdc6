"""Running the search on several threads, within a budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from basketd.analysis.chui import search
from basketd.analysis.chui.search import Findings, Tasks
from basketd.analysis.chui.tree import LEAF, Order, Tree, bytes_in, empty_tree, find_frontier, graft, grown
from basketd.analysis.chui.workspace import BYTES_PER_STACK_CELL, Aim, new_items, new_stack
from basketd.dataset.window import WindowView
from basketd.errors import OverBudget
from basketd.limits import BASKET_ITEMS, MIB
from basketd.numeric.arrays import Int64s
from basketd.numeric.budget import Budget
from basketd.numeric.threads import run_all, threads_for

STACK_CELLS = 1 << 18
BRANCH_SIZES = (1 << 16, 1 << 18, 1 << 17)  # nodes, edges, members
LARGEST_CLAIM = 8192 * MIB  # positions are 32-bit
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
        scores[[code for code in self.required if code < codes]] = 1
        sizes = int(self.min_size), int(self.max_size or BASKET_ITEMS)
        wanted = len(set(self.required))
        return Aim(int(self.min_baskets), *sizes, self.closed, keep_frontier, wanted, scores, np.full(1, bar, np.int64))


class Searcher:
    """One thread's memory, kept from search to search because fresh pages are slow."""

    def __init__(self) -> None:
        self.items, self.stack, self.branches = new_items(0), new_stack(STACK_CELLS), empty_tree(*BRANCH_SIZES)

    def run(self, job: Job) -> Findings:
        """Search leaves until none is left."""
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
            if status == search.STACK_FULL:
                cells = 2 * len(self.stack.items)
                job.claim(job.stacks, self, cells * BYTES_PER_STACK_CELL // 2)  # its arrays never fill evenly
                self.stack = new_stack(cells)
            else:
                sizes = np.array([len(array) for array in self.branches[:3]])
                job.claim(job.branches, self, 4 * bytes_in(sizes))  # they double, and grafting copies them
                self.branches = grown(self.branches, sizes + 1)
                found = found._replace(branches=self.branches)
        return found

    @property
    def is_bloated(self) -> bool:
        return len(self.stack.items) * BYTES_PER_STACK_CELL + sum(a.nbytes for a in self.branches) > 56 * MIB


@dataclass(frozen=True)
class Job:
    window: WindowView
    tree: Tree
    order: Order
    tasks: Tasks
    aim: Aim
    heap: int
    budget: Budget
    memory: int
    stacks: dict[Searcher, int] = field(default_factory=dict)  # bytes, of those that had to grow
    branches: dict[Searcher, int] = field(default_factory=dict)

    def claim(self, claims: dict[Searcher, int], searcher: Searcher, size: int) -> None:
        claims[searcher] = size
        if size > LARGEST_CLAIM or sum([*self.stacks.values(), *self.branches.values()]) > self.memory:
            self.tasks.tickets[0] = len(self.tasks.leaves)  # the other threads stop too
            raise self.budget.out_of_memory()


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
        steps = 100 * int(tree.edges["support"][leaves[:, 1]].sum()) + 1000 * len(leaves)
        threads = threads_for(steps, budget.threads)
        while True:
            tasks = Tasks(leaves, np.zeros(1, np.int64), budget.halt)
            job = Job(window, tree, order, tasks, aim, heap, budget, memory - bytes_in(tree.used))
            searchers = [self._searchers.pop() if self._searchers else Searcher() for _ in range(threads)]
            try:
                findings = _run(job, searchers)
                break
            except OverBudget:
                budget.check()
                if len(job.stacks) < 2 or sum(job.branches.values()) > job.memory // 2:
                    raise
                threads //= 2  # each thread needs a whole stack, so fewer may fit
        sizes = tree.used + sum(found.branches.used for found in findings)
        if bytes_in(sizes) > memory:
            raise budget.out_of_memory()
        tree = grown(tree, sizes)
        for found in findings:
            graft(tree, found.branches, leaves, found.links)
            self.cost += found.progress[[search.VISITS, search.WORK]]
        self._searchers += [each for each in searchers if not each.is_bloated]
        return tree


def _run(job: Job, searchers: list[Searcher]) -> list[Findings]:
    return run_all(lambda number: searchers[number].run(job), len(searchers))


def _frontier(tree: Tree, aim: Aim, recheck: bool) -> Int64s:
    leaves = np.empty((4096, 2), np.int64)
    while (count := find_frontier(tree, aim.bar[0], aim.min_baskets, recheck, leaves)) > len(leaves):
        leaves = np.empty((count, 2), np.int64)
    return leaves[:count]
