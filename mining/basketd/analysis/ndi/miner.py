"""UANDI: count only what changed, then explore upward from whatever entered NDIS.

MANDI is the same procedure on an empty lattice. Huang, Li and Chen, 2010, doi:10.3724/SP.J.1016.2010.01427.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

import numpy as np

from basketd.analysis.ndi.borders import Borders
from basketd.analysis.ndi.classify import Rules, Sweep, classify, take_stock
from basketd.analysis.ndi.explore import BYTES_PER_CELL, explore
from basketd.analysis.ndi.lattice import DIS, DORMANT, IFS, NDIS, GrowingLattice, Lattice
from basketd.analysis.ndi.pairs import LISTED, SUPPORT, Triangle, cell_of, cells_for
from basketd.analysis.ndi.supersets import GrowingSupersets
from basketd.analysis.ndi.threshold import MOST_ITEMS, LowerBound
from basketd.dataset.history import HistoryChange, HistoryView
from basketd.numeric.arrays import Array, Int64s, Record, offsets_of
from basketd.numeric.budget import Budget
from basketd.numeric.threads import run_all, run_both, threads_for
from basketd.settings.mining import Mining

COPIED_CELLS = 1 << 18  # a larger triangle is counted again when IFS is listed
IDLE_ALLOWANCE = 4096  # dormant rows that are never worth pruning
COUNTED_AT_ONCE = 1 << 20  # between two looks at the budget


class NdiMiner:
    """`mine` may be cancelled at any point, and the next call carries on from there."""

    _item_rows: Int64s  # by slot
    _pair_rows: Int64s
    _pair_cells: Int64s  # where the triangle counts each of those
    _supersets: GrowingSupersets | None  # of the explored sets, once they are needed

    def __init__(self, mining: Mining) -> None:
        self.mining = mining
        self._lattice, self._triangle = GrowingLattice(), Triangle()
        self._uncounted: deque[HistoryChange] = deque()
        self._came = self._left = 0
        self._settled = 0  # rows that the last complete classification covered
        self._largest = 2
        self._min_support = 0  # of the last answer
        self._stock = np.zeros((3, 4), np.int64)  # rows by size and border, as of the last answer
        self._index_small_sets()

    @property
    def codes(self) -> Array:
        """The items that the state refers to."""
        return self._triangle.codes

    def note(self, changes: Iterable[HistoryChange]) -> None:
        """These baskets came or left. The next `mine` counts them."""
        if len(self.codes):
            self._uncounted.extend(changes)

    def _absorb(self, budget: Budget) -> None:
        """Count what was noted into every tracked set."""
        view = self._lattice.view
        while self._uncounted:
            budget.check()
            segment, sign = self._uncounted.popleft()
            self._came, self._left = self._came + segment.size * (sign > 0), self._left + segment.size * (sign < 0)
            self._triangle.count(segment, sign, budget.threads)
            if self._largest > 2:
                itemsets = self.codes, view.offsets, view.paths, view.support
                segment.count(*itemsets, smallest=3, sign=sign, threads=budget.threads)

    @property
    def is_far_behind(self) -> bool:
        """Whether counting what was noted would take more than about half a second."""
        return sum(8 + segment.words for segment, _ in self._uncounted) * len(self._lattice) > 1 << 31

    def mine(self, history: HistoryView, seq: int, budget: Budget) -> Borders:
        self._absorb(budget)
        bound = LowerBound(self.mining, history)
        self._mine_from(bound.first_try(self._min_support), bound, history, budget)
        while self._min_support > bound.value:
            self._mine_from(max(bound.value, self._min_support // 2), bound, history, budget)
        borders = self.borders(history, seq)
        self._prune_if_idle()
        return borders

    def _mine_from(self, tried: int, bound: LowerBound, history: HistoryView, budget: Budget) -> None:
        """Find the borders at this threshold, or at the higher one that `bound` rises to on the way."""
        self._admit_items(history, tried, budget)
        bound.see_pairs(self._triangle, tried)
        rules = Rules(max(tried, bound.value), self.mining.theta, self._came, self._left)
        self._admit_pairs(rules.min_support, budget)
        view = self._lattice.view
        view.support[0] = history.baskets
        view.support[self._item_rows] = history.item_support[self.codes]
        view.support[self._pair_rows] = self._triangle.cells[self._pair_cells] & SUPPORT
        self._retest_dis(rules, budget)
        self._classify(1, rules, budget, threads=1)
        while True:
            bound.see_candidates(self._lattice.view)
            if bound.value > rules.min_support:
                rules = rules._replace(min_support=bound.value)
                self._classify(1, rules, budget, threads=1)
            fresh = np.flatnonzero((self._lattice.view.border == NDIS) > self._lattice.view.explored)
            if not len(fresh):
                break
            first = len(self._lattice)
            self._explore(fresh, history, budget)
            self._classify(first, rules, budget, budget.threads)
        self._min_support = rules.min_support

    def _admit_items(self, history: HistoryView, min_support: int, budget: Budget) -> None:
        frequent = history.item_support >= min_support
        frequent[self.codes] = False
        codes = np.flatnonzero(frequent)
        if not len(codes):
            return
        codes = codes[np.argsort(-history.item_support[codes], kind="stable")]  # hot pairs then share cache lines
        slots, rows = np.arange(len(codes)) + len(self.codes), np.arange(len(codes)) + len(self._lattice)
        self._triangle.admit(codes, history.in_turn(), budget)
        self._lattice.append(np.arange(len(codes) + 1), slots, np.zeros_like(slots), history.item_support[codes])
        self._lattice.view.explored[rows] = True  # the triangle holds their supersets
        self._item_rows = np.concatenate([self._item_rows, rows])

    def _admit_pairs(self, min_support: int, budget: Budget) -> None:
        pairs = self._triangle.list_frequent(min_support, budget)
        if not len(pairs):
            return
        rows, cells = np.arange(len(pairs)) + len(self._lattice), cell_of(pairs[:, 0], pairs[:, 1])
        slots = pairs.ravel()
        self._lattice.append(np.arange(0, len(slots) + 1, 2), slots, self._item_rows[slots], np.zeros_like(rows))
        self._pair_rows = np.concatenate([self._pair_rows, rows])
        self._pair_cells = np.concatenate([self._pair_cells, cells])

    def _explore(self, fresh: Int64s, history: HistoryView, budget: Budget) -> None:
        supersets, self._supersets = self._supersets or self._listed_supersets(), None  # wrong if this is cancelled
        supersets.extend(self._lattice.view, fresh)
        found = explore(self._lattice.view, supersets.view, fresh, len(self.codes), self._largest, budget)
        old, sizes = self._lattice.view, np.concatenate([part.sizes for part in found])
        rows, cells, more = len(old.support), len(old.paths), int(sizes.sum())
        budget.afford(BYTES_PER_CELL * (cells + more) + self._triangle.cells.nbytes)
        view = self._lattice.longer(len(sizes), more)
        view.offsets[rows:], view.support[rows:] = cells + offsets_of(sizes), 0
        run_both(
            lambda: np.concatenate([part.paths for part in found], out=view.paths[cells:]),
            lambda: np.concatenate([part.subsets for part in found], out=view.subsets[cells:]),
            more,
            budget.threads,
        )
        for first in range(rows, len(view.support), COUNTED_AT_ONCE):
            end = first + COUNTED_AT_ONCE
            offsets, support = view.offsets[first : end + 1], view.support[first:end]
            for segment in history.in_turn():
                budget.check()
                segment.count(self.codes, offsets, view.paths, support, threads=budget.threads)
        view.explored[fresh] = True
        self._lattice.view, self._largest, self._supersets = view, int(sizes.max(initial=self._largest)), supersets

    def _listed_supersets(self) -> GrowingSupersets:
        view, supersets = self._lattice.view, GrowingSupersets()
        supersets.extend(view, np.flatnonzero(view.explored & (np.diff(view.offsets) > 1)))
        return supersets

    def _retest_dis(self, rules: Rules, budget: Budget) -> None:
        """Nearly every batch ends the verdicts of all DIS. Where that is much work, threads share it."""
        if (threads := threads_for(int(self._stock[:, DIS].sum()) << self._largest, budget.threads)) > 1:
            self._sweep(Sweep(1, len(self._lattice), True, np.zeros(1, np.int64), budget.halt), rules, threads)

    def _classify(self, first: int, rules: Rules, budget: Budget, threads: int | None) -> None:
        sweep, self._settled = Sweep(first, self._settled, False, np.zeros(1, np.int64), budget.halt), 0
        self._sweep(sweep, rules, threads_for(4 * (len(self._lattice) - first) << self._largest, threads))
        budget.check()
        self._settled = len(self._lattice)

    def _sweep(self, sweep: Sweep, rules: Rules, threads: int) -> None:
        view, cells = self._lattice.view, 1 << self._largest
        run_all(lambda _: classify(view, sweep, rules, np.empty(cells, np.int32), np.empty(cells, np.int32)), threads)

    def borders(self, history: HistoryView, seq: int) -> Borders:
        """The answer, given that `mine` has seen this history."""
        view = self._lattice.view
        cells = self._triangle.cells
        min_support = self._min_support or self.mining.support_needed(history.baskets)
        self._stock = items, pairs, larger = np.zeros((3, 4), np.int64)
        take_stock(view, self._stock)
        rare_items = np.count_nonzero(history.item_support) - items[NDIS] - items[DIS]
        rare_pairs = cells_for(items[NDIS]) - pairs[NDIS] - pairs[DIS]
        ndis, dis = self._stock.sum(axis=0)[[NDIS, DIS]]
        counts = {"ndis": int(ndis), "dis": int(dis), "ifs": int(rare_items + rare_pairs + larger[IFS])}
        lattice = view.offsets, view.paths, view.subsets, view.support.copy(), view.border.copy()
        pair_cells = cells.copy() if len(cells) <= COPIED_CELLS else None
        return Borders(seq, min_support, self.mining.theta, counts, history, self.codes, *lattice, pair_cells)

    def _prune_if_idle(self) -> None:
        """Stop counting sets that are no candidates, once they outweigh those that are."""
        items, pairs, _ = self._stock
        idle_rows = self._stock[:, DORMANT].sum() + pairs[IFS]
        spare_items = MOST_ITEMS if self.mining.min_support == "auto" else 128  # its next try would count them again
        if 2 * idle_rows < len(self._lattice) + IDLE_ALLOWANCE and 2 * items[IFS] < len(self.codes) + spare_items:
            return
        view = self._lattice.view
        kept = np.where(np.diff(view.offsets) > 2, view.border != DORMANT, view.border < IFS)
        kept_slots = kept[self._item_rows]
        self._lattice = self._lattice.keeping(kept, np.cumsum(kept_slots) - 1)
        self._triangle = self._triangle.keeping(kept_slots)
        self._index_small_sets()
        self._settled = 0
        self._lattice.view.explored[self._item_rows] = True
        self._triangle.cells[self._pair_cells] |= LISTED

    def _index_small_sets(self) -> None:
        view = self._lattice.view
        sizes = np.diff(view.offsets)
        self._item_rows, self._pair_rows = np.flatnonzero(sizes == 1), np.flatnonzero(sizes == 2)
        starts = view.offsets[self._pair_rows]
        self._pair_cells = cell_of(view.paths[starts], view.paths[starts + 1])
        self._largest, self._supersets = int(sizes.max(initial=2)), None

    def export(self) -> Record:
        self._absorb(Budget(threads=1))
        arrays = {**self._lattice.view._asdict(), "codes": self.codes, "pairs": self._triangle.cells}
        figures: Record = {"came": self._came, "left": self._left, "min_support": self._min_support}
        return {name: array.copy() for name, array in arrays.items()} | figures

    @classmethod
    def restore(cls, mining: Mining, saved: Record) -> NdiMiner:
        miner = cls(mining)
        miner._lattice = GrowingLattice(Lattice(*(saved[name].copy() for name in Lattice._fields)))
        miner._triangle = Triangle(saved["codes"].copy(), saved["pairs"].copy())
        miner._came, miner._left = saved["came"], saved["left"]
        miner._min_support = saved.get("min_support", 0)
        miner._index_small_sets()
        return miner
