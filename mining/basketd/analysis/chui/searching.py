"""Running the search on several threads, within a budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from basketd.analysis.chui import search
from basketd.analysis.chui.search import Findings, Tasks
from basketd.analysis.chui.tree import (
    LEAF,
    LEAF_EDGE,
    NODES,
    Order,
    Tree,
    bytes_in,
    empty_tree,
    find_frontier,
    graft,
    grown,
)
from basketd.analysis.chui.workspace import BYTES_PER_STACK_CELL, Criteria, new_item_scratch, new_stack
from basketd.dataset.window import WindowView
from basketd.errors import OverBudget
from basketd.limits import BASKET_ITEMS, MIB
from basketd.numeric.arrays import Int64s, sparse_zeros
from basketd.numeric.budget import Budget
from basketd.numeric.threads import run_all, threads_for

STACK_CELLS = 1 << 18
BRANCH_SIZES = (1 << 16, 1 << 18, 1 << 17)  # nodes, edges, members
LARGEST_CLAIM = 8192 * MIB  # positions are 32-bit
KEPT_BYTES = 56 * MIB  # of a thread's memory, from one search to the next
FEW_LEAVES = 4096  # there is room for so many in any list of a tree's frontier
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

    def criteria(self, codes: int, threshold: int, *, keep_frontier: bool, omitted_support: int) -> Criteria:
        is_required = sparse_zeros(codes, np.int32)
        is_required[[code for code in self.required if code < codes]] = 1
        return Criteria(
            min_baskets=int(self.min_baskets),
            min_size=int(self.min_size),
            max_size=int(self.max_size or BASKET_ITEMS),
            closed=self.closed,
            keep_frontier=keep_frontier,
            omitted_support=omitted_support,
            required_items=len(set(self.required)),
            is_required=is_required,
            threshold=np.full(1, threshold, np.int64),
        )


class Searcher:
    """One thread's memory, kept from search to search because fresh pages are slow."""

    def __init__(self) -> None:
        self.items = new_item_scratch(0)
        self.stack = new_stack(STACK_CELLS)
        self.branches = empty_tree(*BRANCH_SIZES)

    def run(self, job: Job) -> Findings:
        """Search leaves until none is left."""
        window = job.window
        codes = len(job.order.rank_of)
        if len(self.items.roles) <= codes:
            self.items = new_item_scratch(codes + codes // 4)
        self.branches.used[:] = 0
        found = Findings(
            branches=self.branches,
            links=np.full(len(job.tasks.leaves), LEAF, np.int32),
            best=np.empty(job.heap, np.int64),
            progress=np.zeros(4, np.int64),
        )
        found.progress[search.CURRENT_LEAF] = -1
        shared = window.lines, window.lists, window.version, job.tree, job.order, job.tasks, job.criteria
        while status := search.search_leaves(*shared, self.items, self.stack, found):
            self.items = new_item_scratch(codes)  # it was left in mid-step
            job.budget.check()
            if status == search.STACK_FULL:
                cells = 2 * len(self.stack.items)
                job.claim(job.stacks, self, cells * BYTES_PER_STACK_CELL // 2)  # its arrays never fill evenly
                self.stack = new_stack(cells)
            else:
                sizes = np.array([len(self.branches.nodes), len(self.branches.edges), len(self.branches.members)])
                job.claim(job.branches, self, 4 * bytes_in(sizes))  # they double, and grafting copies them
                self.branches = grown(self.branches, sizes + 1)
                found = found._replace(branches=self.branches)
        return found

    @property
    def is_too_large_to_keep(self) -> bool:
        return len(self.stack.items) * BYTES_PER_STACK_CELL + sum(a.nbytes for a in self.branches) > KEPT_BYTES


@dataclass(frozen=True)
class Job:
    """One growing of the tree, which the threads share."""

    window: WindowView
    tree: Tree
    order: Order
    tasks: Tasks
    criteria: Criteria
    heap: int  # how many of the best utilities each thread keeps
    budget: Budget
    memory: int  # for all threads together
    stacks: dict[Searcher, int] = field(default_factory=dict)  # bytes, of those that had to grow
    branches: dict[Searcher, int] = field(default_factory=dict)

    def claim(self, claims: dict[Searcher, int], searcher: Searcher, size: int) -> None:
        """Raise OverBudget unless this thread can have so many bytes beside what the others have."""
        claims[searcher] = size
        if size > LARGEST_CLAIM or sum([*self.stacks.values(), *self.branches.values()]) > self.memory:
            self.tasks.tickets[0] = len(self.tasks.leaves)  # the other threads stop too
            raise self.budget.out_of_memory()


class SearchThreads:
    """Grows a tree until no leaf can hide a result."""

    def __init__(self) -> None:
        self._searchers: list[Searcher] = []
        self.cost = np.zeros(2, np.int64)  # of all searches: baskets in the nodes made, and rows handled

    def grow(
        self, window: WindowView, tree: Tree, order: Order, criteria: Criteria, top_k: int | None,
        budget: Budget, memory: int, *, recheck: bool,
    ) -> Tree:  # fmt: skip
        """With `recheck`, look at every leaf, as must be done when min baskets has fallen."""
        leaves = _frontier(tree, criteria, recheck)
        if not len(leaves):
            return tree
        heap = top_k if top_k and top_k <= LARGEST_HEAP else 0
        steps = 100 * int(tree.edges["support"][leaves[:, LEAF_EDGE]].sum()) + 1000 * len(leaves)
        threads = threads_for(steps, budget.threads)
        while True:
            tasks = Tasks(leaves, tickets=np.zeros(1, np.int64), halt=budget.halt)
            budget.follow("Searching for what earns most", tasks.tickets, len(leaves))
            job = Job(window, tree, order, tasks, criteria, heap, budget, memory - bytes_in(tree.used))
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
        tree = grown(tree, sizes, will_grow=criteria.keep_frontier)
        for found in findings:
            graft(tree, found.branches, leaves, found.links)
            self.cost += found.progress[[search.VISITS, search.WORK]]
        self._searchers += [each for each in searchers if not each.is_too_large_to_keep]
        return tree


def _run(job: Job, searchers: list[Searcher]) -> list[Findings]:
    return run_all(lambda number: searchers[number].run(job), len(searchers))


def _frontier(tree: Tree, criteria: Criteria, recheck: bool) -> Int64s:
    leaves = np.empty((FEW_LEAVES + tree.used[NODES] // 4, 2), np.int64)  # too few would cost a second pass
    while (count := find_frontier(tree, criteria.threshold[0], criteria.min_baskets, recheck, leaves)) > len(leaves):
        leaves = np.empty((count, 2), np.int64)
    return leaves[:count]
