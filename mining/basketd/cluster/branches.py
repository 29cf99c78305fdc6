"""Sharing out a depth-first search over itemsets.

Items are put in one order, the rarest first. The *branch* of a set holds that set, and all that add later items to it.
A set's figures and its closure depend only on its own baskets, so a worker that has the baskets of a branch's set can
search that branch alone, with the usual kernel. Branches do not overlap, so their results need no merging.

A branch with too many baskets for one worker is split instead. The workers count, where the baskets lie, what else
those hold. That gives the figures of the set itself, and a smaller branch for each item that can extend it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from distributed import Future

from basketd.analysis.itemsets import Itemsets
from basketd.cluster.prefixes import NO_RANK, Dealt, Ranked, Ranks, count_prefixes, deal, rank_baskets, unpacked
from basketd.cluster.views import SpreadWindow
from basketd.cluster.workers import budget_of_task
from basketd.numeric.arrays import Array, Bools, Int64s, offsets_of_each
from basketd.numeric.budget import Budget

TASK_LINES = 1 << 21  # the most that one worker is sent for one search
FEW_LINES = 1 << 16  # a branch with no more is never split to save time
LINES_WORTH_A_CELL = 4  # sending and searching so many lines costs about what one cell of a worker's counts does
CELLS_AT_ONCE = 1 << 21  # sets times items, in one pass over the baskets
SHARDS_A_TASK = 4
TASKS_A_WORKER = 8  # in one round, or else as many as make up one copy of the baskets
UNKNOWN = 1 << 62


class Branch(NamedTuple):
    ranks: Ranks
    support: int
    bound: int  # no set in it earns more
    lines: int  # of its baskets


class Siblings(NamedTuple):
    """Branches that are searched together: those of `prefix` with each of the `roots`."""

    prefix: Ranks
    roots: list[int]


Searcher = Callable[[Ranked, Siblings, Budget], Itemsets | None]
"""Runs on a worker, with the baskets of the siblings. None says that they hold too many sets, and must be split."""


@dataclass(frozen=True)
class Limits:
    """Which branches can hold a wanted set."""

    min_support: int
    min_utility: int
    max_size: int
    closed: bool


class SharedSearch(ABC):
    """One search of a window. A subclass says which sets it wants, and which kernel finds them."""

    step: str
    with_utilities: bool
    holding_any: Array | None = None  # codes. Only baskets with one of them are read

    def __init__(
        self, window: SpreadWindow, is_usable: Bools, weights: Int64s, required: Sequence[int], banned: Sequence[int]
    ) -> None:
        """Only an item that `is_usable` can be in a wanted set, or keep one from being closed. The lightest come first.

        Before all those come the required items, with which each branch begins, and then the banned ones.
        """
        self._window = window
        self._workers = window.workers
        self._is_possible = bool(is_usable[list(required)].all()) and not set(required) & set(banned)
        fixed = list(dict.fromkeys([*required, *(code for code in banned if is_usable[code])]))
        free = np.setdiff1d(np.flatnonzero(is_usable), fixed)
        self._code_of = np.concatenate([fixed, free[np.argsort(weights[free], kind="stable")]]).astype(np.int32)
        self._required = tuple(range(len(set(required))))
        self._first_free = len(fixed)
        self.items = len(self._code_of)
        self._sets_at_once = max(1, CELLS_AT_ONCE // max(1, self.items))
        self._to_split: list[Branch] = []
        self._to_search: list[Branch] = []  # siblings lie together
        self._lines_of: dict[Ranks, int] = {}  # for the sets that were counted
        self._parts: list[list[Future]] = []  # for each task, the baskets of a few shards

    @property
    @abstractmethod
    def limits(self) -> Limits:
        """They may narrow as sets are found."""

    @abstractmethod
    def is_wanted(self, size: int, support: int, utility: int, best_extension: int) -> bool:
        """For a set that was counted. `best_extension` is the highest support that it has with one more item."""

    @abstractmethod
    def searcher(self) -> Searcher:
        """For the limits as they are now."""

    def found(self) -> Iterator[Itemsets]:
        """The wanted sets, in parts and in no stated order."""
        if not (self._is_possible and self.items):
            return
        rank_of = np.full(len(self._window.item_support), NO_RANK, np.int32)
        rank_of[self._code_of] = np.arange(self.items)
        ranked = self._window.start(
            rank_baskets, rank_of=rank_of, with_utilities=self.with_utilities, holding_any=self.holding_any
        )
        self._parts = self._workers.neighbours("Sorting the baskets' items", ranked, SHARDS_A_TASK)
        self._to_split = [Branch(self._required, UNKNOWN, UNKNOWN, UNKNOWN)]
        tasks = self._workers.count  # few at first, as what they find may narrow the limits
        while self._to_split or self._to_search:
            if self._to_split:
                parts: Iterator[Itemsets] = self._split()
            else:
                parts = self._search(tasks)
                tasks = min(
                    2 * tasks, max(TASKS_A_WORKER * self._workers.count, self._lines_of[self._required] // TASK_LINES)
                )
            for part in parts:
                yield replace(part, items=self._code_of[part.items])

    def _promising(self, branches: list[Branch]) -> list[Branch]:
        limits = self.limits
        return [
            branch
            for branch in branches
            if branch.support >= limits.min_support
            and branch.bound >= limits.min_utility
            and len(branch.ranks) <= limits.max_size
        ]

    def _split(self) -> Iterator[Itemsets]:
        """Count as many branches' sets as one pass can."""
        branches = self._promising(self._to_split)
        self._to_split = branches[self._sets_at_once :]
        if not (sets := [branch.ranks for branch in branches[: self._sets_at_once]]):
            return
        support = np.zeros(len(sets), np.int64)
        utility = np.zeros(len(sets), np.int64)
        extensions = {name: np.zeros((len(sets), self.items), np.int64) for name in ("support", "bound", "lines")}
        step = f"Counting sets of up to {max(map(len, sets)) + 1} items"
        for counted in self._workers.stream(step, count_prefixes, self._parts, sets=sets, items=self.items):
            support += counted.support
            utility += counted.utility
            for name, sums in extensions.items():
                sums += counted.extensions[name]
        wanted = []
        for row, ranks in enumerate(sets):
            supports = extensions["support"][row]
            self._lines_of[ranks] = int(supports.sum())
            supports[list(ranks)] = 0
            self._add_branches(ranks, int(support[row]), supports, extensions["bound"][row], extensions["lines"][row])
            if ranks and self.is_wanted(len(ranks), int(support[row]), int(utility[row]), int(supports.max())):
                wanted.append(row)
        items = np.array([rank for row in wanted for rank in sets[row]], np.int32)
        offsets = offsets_of_each([sets[row] for row in wanted])
        yield Itemsets(offsets, items, support[wanted], utility[wanted] if self.with_utilities else None)

    def _add_branches(self, ranks: Ranks, support: int, supports: Array, bounds: Array, lines: Array) -> None:
        """Those that extend a set, given what its baskets hold of each item."""
        limits = self.limits
        may_extend = (supports >= limits.min_support) & (bounds >= limits.min_utility)
        may_extend[: max([self._first_free, *ranks[-1:]])] = False
        if limits.closed and ranks and len(in_all := np.flatnonzero(supports == support)):
            may_extend[in_all[0] + 1 :] = False  # a set that passes over such an item is not closed
        most_lines = self._most_lines(len(ranks) + 1)
        for rank in np.flatnonzero(may_extend)[::-1].tolist():
            branch = Branch((*ranks, rank), int(supports[rank]), int(bounds[rank]), int(lines[rank]))
            (self._to_split if branch.lines > most_lines else self._to_search).append(branch)

    def _most_lines(self, size: int) -> int:
        """Counting moves no baskets, so it is also quicker for a smaller branch. But deep sets can be countless."""
        worth_counting = max(FEW_LINES, LINES_WORTH_A_CELL * self.items * len(self._parts))
        return min(TASK_LINES, worth_counting << max(0, size - 3))

    def _search(self, tasks: int) -> Iterator[Itemsets]:
        """Send the baskets of the next branches to so many tasks."""
        plan = self._next_tasks(tasks)
        if not plan:
            return
        groups = [siblings for task in plan for siblings in task]
        edges = offsets_of_each(plan).tolist()
        sets = [((*prefix, root), number) for number, (prefix, roots) in enumerate(groups) for root in roots]
        dealt = self._workers.start(deal, self._parts, sets=sets, items=self.items, edges=edges)
        by_task = self._workers.exchange(dealt, len(plan))
        common = {"searcher": self.searcher(), "groups": groups, "memory": self._workers.budget.memory}
        searches = self._workers.start(_search_task, by_task, edges[:-1], edges[1:], **common)
        del dealt, by_task  # so that each is dropped once it has been used
        for number, results in self._workers.as_they_end(self.step, searches):
            for (prefix, roots), found in zip(plan[number], results, strict=True):
                if found is None:
                    self._to_split += [Branch((*prefix, root), UNKNOWN, UNKNOWN, UNKNOWN) for root in roots]
                elif len(found):
                    yield found

    def _next_tasks(self, tasks: int) -> list[list[Siblings]]:
        """Take branches off the list, and pack them into tasks of about equal size."""
        branches = self._promising(self._to_search)
        all_lines = sum(branch.lines for branch in branches)
        task_lines = min(TASK_LINES, max(FEW_LINES // 4, all_lines // (2 * tasks)))
        plan: list[dict[Ranks, list[int]]] = []
        room = 0
        unsent = 0  # of the prefix in hand. Its baskets go to a task once, however many of its branches they are in
        groups = 0
        taken = 0
        for branch in branches:
            prefix = branch.ranks[:-1]
            if not plan or prefix not in plan[-1]:
                unsent = self._lines_of[prefix]
            if min(branch.lines, unsent) > room:
                if len(plan) == tasks:
                    break
                plan.append({})
                room = task_lines
                unsent = self._lines_of[prefix]
            if prefix not in plan[-1]:
                if groups == self._sets_at_once:
                    break
                groups += 1
            plan[-1].setdefault(prefix, []).append(branch.ranks[-1])
            lines = min(branch.lines, unsent)
            room = max(0, room - lines)
            unsent -= lines
            taken += 1
        self._to_search = branches[taken:]
        return [[Siblings(*each) for each in task.items()] for task in plan if task]


def _search_task(
    pieces: list[list[Dealt]], first: int, end: int, *, searcher: Searcher, groups: list[Siblings], memory: int
) -> list[Itemsets | None]:
    """Search the groups `first:end` in turn, each in its own baskets."""
    dealt = [each for piece in pieces for each in piece]
    baskets = unpacked([each.baskets for each in dealt])
    targets = np.concatenate([each.targets.widened() for each in dealt])
    order = np.argsort(targets, kind="stable")
    rows = np.split(order, targets[order].searchsorted(np.arange(first + 1, end)))
    with budget_of_task(memory) as budget:
        return [
            searcher(baskets.take(own), siblings, budget) for own, siblings in zip(rows, groups[first:end], strict=True)
        ]
