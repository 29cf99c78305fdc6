"""Frequent, closed or maximal sets, counted in the baskets. `walking.py` has the algorithm."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from basketd.analysis.frequent.walking import walk
from basketd.analysis.frequent.wanted import Kind, Wanted
from basketd.analysis.frequent.workspace import BOUNDS, Baskets, Found, Goal, Signals, new_path, new_projection
from basketd.analysis.itemsets import Itemsets, joined
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryView, Segment
from basketd.dataset.spread import basket_pass
from basketd.numeric.arrays import Array, Bits, Int32s, Int64s, offsets_of
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, kernel
from basketd.numeric.threads import run_all, threads_for

FIRST_ROWS = 1 << 9  # of a part. It starts small, so that a page's bounds narrow early
MOST_ROWS = 1 << 16
CELLS_A_ROW = 8
BYTES_A_LINE = 24


@basket_pass
def search(
    catalog: Catalog,
    history: HistoryView,
    wanted: Wanted,
    budget: Budget,
    *,
    holding_any: Array | None = None,
    in_fixed_order: bool = False,
) -> Iterator[Itemsets]:
    """The wanted sets, a part at a time. A fixed order depends only on the baskets and the ids, and takes one thread.

    With `holding_any`, only baskets with one of those items are read, so only sets with one of them are right.
    """
    required = wanted.required
    if np.isin(required, wanted.banned).any() or (support_by_code(history, required) < wanted.threshold).any():
        return
    chosen = [_chosen(segment, required, holding_any) for segment in history.segments]
    supports = _supports_within(history, chosen, wanted.threshold)
    supports[supports < wanted.threshold] = 0
    of_required = int(supports[required].min(initial=history.baskets))
    if of_required < wanted.min_support:
        return
    supports[required] = 0
    is_extended = {Kind.ALL: False, Kind.CLOSED: of_required in supports, Kind.MAXIMAL: supports.any()}[wanted.kind]
    if wanted.min_size <= len(required) <= wanted.max_size and not is_extended:
        yield Itemsets.of_levels([(required[None], np.array([of_required]))])
    if wanted.kind is not Kind.MAXIMAL:
        supports[supports < wanted.min_support] = 0
    if wanted.kind is Kind.ALL:
        supports[wanted.banned[wanted.banned < len(supports)]] = 0
    if supports.any():
        budget.afford(BYTES_A_LINE * int(supports.sum()))
        baskets, longest = _baskets(catalog, history, chosen, supports, wanted, budget)
        threads = 1 if in_fixed_order else threads_for(8 * len(baskets.lines), budget.threads)
        yield from _walk_all(baskets, longest, wanted, threads, budget)


def support_by_code(history: HistoryView, codes: Int32s) -> Int64s:
    """0 for an item that is newer than the history."""
    known = codes < len(history.item_support)
    supports = np.zeros(len(codes), np.int64)
    supports[known] = history.item_support[codes[known]]
    return supports


def supports_with(history: HistoryView, code: int, least: int) -> Int64s:
    """By code, in the baskets that hold this item. Only items that are in `least` baskets in all are counted."""
    chosen = [_chosen(segment, np.array([code], np.int32), None) for segment in history.segments]
    return _supports_within(history, chosen, least)


def _chosen(segment: Segment, required: Int32s, holding_any: Array | None) -> Bits | None:
    """The baskets to read. None stands for all."""
    covers = [segment.holding_any(position[None]) for position in segment.positions_of(required)]
    if holding_any is not None:
        covers.append(segment.holding_any(segment.positions_of(holding_any)))
    return np.bitwise_and.reduce(covers) if covers else None


def _supports_within(history: HistoryView, chosen: list[Bits | None], threshold: int) -> Int64s:
    """By code, in the chosen baskets. 0 for an item that does not reach the threshold in all of history."""
    supports = np.where(history.item_support >= threshold, history.item_support, 0)
    codes = np.flatnonzero(supports)
    if any(within is not None for within in chosen):
        supports[codes] = sum(
            np.diff(segment.crossed(segment.positions_of(codes), within).ends)
            for segment, within in zip(history.in_turn(), chosen, strict=True)
        )
    return supports


def _baskets(
    catalog: Catalog, history: HistoryView, chosen: list[Bits | None], supports: Int64s, wanted: Wanted, budget: Budget
) -> tuple[Baskets, int]:
    """The chosen baskets with the items that have a support, and the most of those that a frequent set can hold."""
    codes = np.r_[np.flatnonzero(supports), wanted.required].astype(np.int32)
    codes = codes[np.argsort(catalog.order_among(codes))]
    is_banned = np.isin(codes, wanted.banned)
    id_ranks = np.lexsort([-supports[codes], is_banned])
    id_ranks = id_ranks[supports[codes[id_ranks]] > 0].astype(np.int32)
    ends = offsets_of(supports[codes[id_ranks]])
    baskets = Baskets(
        lines=np.empty(ends[-1] + min(ends[-1], history.baskets), np.int32),
        ends=ends,
        starts=np.empty(ends[-1], np.int64),
        allowed=len(id_ranks) - int(is_banned.sum()),
        id_ranks=id_ranks,
        codes=codes,
    )
    cursors = ends[:-1].copy()
    with_size = np.zeros(len(id_ranks) + 1, np.int64)
    end = 0
    for segment, within in zip(history.in_turn(), chosen, strict=True):
        budget.check()
        crossed = segment.crossed(segment.positions_of(codes[id_ranks]), within)
        end = _append(crossed.offsets, crossed.lines, baskets, end, cursors)
        with_size += np.bincount(np.diff(crossed.offsets), minlength=len(with_size))
    at_least_as_long = np.cumsum(with_size[::-1])[::-1]
    return baskets, int(np.count_nonzero(at_least_as_long[1:] >= wanted.threshold))


@kernel
def _append(offsets: Int64s, lines: Int32s, baskets: Baskets, end: int, cursors: Int64s) -> int:
    """Add the baskets that are not empty after the line `end`, and list each under its items. Returns the new end."""
    for basket in range(len(offsets) - 1):
        start = end
        for line in range(offsets[basket], offsets[at(basket + 1)]):
            item = lines[at(line)]
            baskets.lines[at(end)] = item
            end += 1
            baskets.starts[at(cursors[at(item)])] = start
            cursors[at(item)] += 1
        if end > start:
            baskets.lines[at(end)] = len(cursors)
            end += 1
    return end


def _walk_all(baskets: Baskets, longest: int, wanted: Wanted, threads: int, budget: Budget) -> Iterator[Itemsets]:
    required = np.flatnonzero(np.isin(baskets.codes, wanted.required)).astype(np.int32)
    walkers = [(new_projection(baskets), new_path(baskets, required, longest)) for _ in range(threads)]
    held = BYTES_A_LINE * len(baskets.starts) + sum(array.nbytes for _, path in walkers for array in path)
    goal = Goal(
        threshold=wanted.threshold,
        closed=wanted.kind is not Kind.ALL,
        maximal=wanted.kind is Kind.MAXIMAL,
        bounds=np.zeros(1, BOUNDS),
    )
    signals = Signals(tickets=np.zeros(1, np.int64), pause=np.zeros(1, np.int64), halt=budget.halt)
    budget.follow("Searching for frequent sets", signals.tickets, baskets.allowed)

    def go_on(rows: int, thread: int) -> tuple[Itemsets, bool]:
        cells = CELLS_A_ROW * rows + len(required) + longest
        found = Found(np.zeros(rows + 1, np.int64), np.empty(cells, np.int32), np.empty(rows, np.int64))
        count, is_over = walk(baskets, goal, *walkers[thread], found, signals)
        return Itemsets(found.offsets[: count + 1], found.items[: found.offsets[count]], found.support[:count]), is_over

    rows = FIRST_ROWS
    while walkers and wanted.min_size <= wanted.max_size:
        budget.afford(held)
        goal.bounds[0] = wanted.min_support, wanted.min_size, wanted.max_size
        signals.pause[0] = 0
        results = run_all(partial(go_on, rows), len(walkers))
        budget.check()
        walkers = [walker for walker, (_, is_over) in zip(walkers, results, strict=True) if not is_over]
        yield joined([part for part, _ in results])
        rows = min(2 * rows, MOST_ROWS)
