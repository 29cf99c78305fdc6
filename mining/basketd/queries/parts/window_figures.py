"""Any itemset's figures in the window, from the CH-Lists."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.dataset.spread import basket_pass
from basketd.dataset.window import WindowView
from basketd.dataset.window.index import Index
from basketd.dataset.window.lines import ChLists, Lines
from basketd.numeric.arrays import Bools, Int32s, Int64s, take_rows
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, bit_of, kernel, scramble, step, take_ticket
from basketd.numeric.threads import run_all, threads_for

EVERY_BASKET = -1
ROWS_PER_TICKET = 256
STEPS_AN_ITEMSET = 1000


class Asked(NamedTuple):
    """The itemsets to be weighed, which threads share."""

    offsets: Int64s
    items: Int32s
    floors: Int64s  # for each: only baskets that gain more are looked at
    tickets: Int64s
    halt: Int64s


class Weights(NamedTuple):
    support: Int64s
    utility: Int64s
    peak: Int64s  # the most that one basket gave


@step
def end_above(lines: Lines, lists: ChLists, code: int, floor: int) -> int:
    """Where the baskets that gain more than `floor` end in an item's list: all do, or the heaviest come first."""
    low, high = lists.starts[code], lists.starts[code] + lists.sizes[code]
    while low < high:
        middle = (low + high) // 2
        if lines.gains[lists.tids[middle]] > floor:
            low = middle + 1
        else:
            high = middle
    return low  # type: ignore[no-any-return]


@step
def add_basket(lines: Lines, tid: int, size: int, is_member: Bools, weights: Weights, row: int) -> None:
    """Add the basket to an itemset's figures, if it holds all `size` of the items that are marked as members."""
    held = utility = 0
    for line in range(lines.offsets[at(tid)], lines.offsets[at(tid + 1)]):
        member = is_member[at(lines.items[at(line)])]
        held += member
        utility += member * lines.utilities[at(line)]
    if held == size:
        weights.support[row] += 1
        weights.utility[row] += utility
        weights.peak[row] = max(weights.peak[row], utility)


@kernel
def weigh_itemsets(
    lines: Lines, lists: ChLists, version: int, asked: Asked, is_member: Bools, weights: Weights
) -> None:
    """Follow each itemset's shortest list, through the baskets that gain more than the set's floor."""
    offsets, items, floors, tickets, halt = asked
    for _ in range(0, len(floors), ROWS_PER_TICKET):
        first = take_ticket(tickets) * ROWS_PER_TICKET
        for row in range(first, 0 if halt[0] else min(first + ROWS_PER_TICKET, len(floors))):
            start, end = offsets[row], offsets[row + 1]
            rarest = items[start]
            signature = np.uint64(0)
            for cell in range(start, end):
                is_member[items[cell]] = True
                signature |= bit_of(scramble(items[cell]))
                if lists.sizes[items[cell]] < lists.sizes[rarest]:
                    rarest = items[cell]
            for entry in range(lists.starts[rarest], end_above(lines, lists, rarest, floors[row])):
                tid = np.int64(lists.tids[at(entry)])
                if lines.signatures[at(tid)] & signature == signature and lines.left_at[at(tid)] > version:
                    add_basket(lines, tid, end - start, is_member, weights, row)  # type: ignore[arg-type]
            for cell in range(start, end):
                is_member[items[cell]] = False


@basket_pass
def weigh(window: WindowView, itemsets: Itemsets, budget: Budget) -> Weights:
    weights = Weights(*np.zeros((3, len(itemsets)), np.int64))
    newest_code = np.maximum.reduceat(itemsets.items, itemsets.offsets[:-1])
    rows = np.flatnonzero(newest_code < len(window.item_support))  # the catalog may know items that came later
    found = _weigh(window, window.lists, itemsets.take(rows), np.full(len(rows), EVERY_BASKET), budget)
    for column, values in zip(weights, found, strict=True):
        column[rows] = values
    return weights


@basket_pass
def owed_to_one_basket(window: WindowView, itemsets: Itemsets, budget: Budget) -> Bools:
    """Whether one basket gives over half of each set's utility, which is positive.

    Only a basket that gains that much in all can, so just those are indexed, the heaviest first.
    """
    assert itemsets.utility is not None
    owed: Bools = itemsets.support == 1
    halves = itemsets.utility // 2
    rows = np.flatnonzero(~owed & (halves < window.gains.max(initial=0)))
    if len(rows):
        heavy = np.flatnonzero(window.gains > halves[rows].min())
        heavy = heavy[window.lines.left_at[heavy] > window.version]
        heavy = heavy[np.argsort(-window.gains[heavy])]
        support = np.bincount(window.items[take_rows(window.offsets, heavy)[1]], minlength=len(window.item_support))
        lists = Index(window.lines, heavy, support).view(len(support))
        owed[rows] = _weigh(window, lists, itemsets.take(rows), halves[rows], budget).peak > halves[rows]
    return owed


def lines_of(window: WindowView, codes: Int32s) -> tuple[Int64s, Int64s]:
    """The tids of the baskets that hold these items, and a matrix of what each item earned in each."""
    tids = window.cover(codes)
    lines = take_rows(window.offsets, tids)[1]
    lines = lines[np.isin(window.items[lines], codes)].reshape(-1, len(codes))
    by_code = np.take_along_axis(lines, np.argsort(window.items[lines], axis=1), axis=1)
    return tids, window.utilities[by_code[:, np.argsort(np.argsort(codes))]]


def _weigh(window: WindowView, lists: ChLists, itemsets: Itemsets, floors: Int64s, budget: Budget) -> Weights:
    weights = Weights(*np.zeros((3, len(itemsets)), np.int64))
    tickets = np.zeros(1, np.int64)
    asked = Asked(itemsets.offsets, itemsets.items, floors, tickets, budget.halt)

    def work(_: int) -> None:
        weigh_itemsets(window.lines, lists, window.version, asked, np.zeros(len(lists.sizes), np.bool_), weights)

    run_all(work, threads_for(len(itemsets) * STEPS_AN_ITEMSET, budget.threads))
    budget.check()
    return weights
