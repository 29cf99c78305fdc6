"""UANDI: count only what changed, then explore upward from whatever entered NDIS.

MANDI is the same procedure on an empty lattice. Huang, Li and Chen, 2010, doi:10.3724/SP.J.1016.2010.01427.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

import numpy as np

from basketd.analysis.ndi.borders import Borders
from basketd.analysis.ndi.classify import Criteria, Sweep, classify, tally_rows
from basketd.analysis.ndi.explore import BYTES_PER_CELL, Candidates, explore
from basketd.analysis.ndi.lattice import DIS, DORMANT, IFS, NDIS, GrowingLattice, Lattice
from basketd.analysis.ndi.pairs import PairTable, pairs_among
from basketd.analysis.ndi.supersets import GrowingSupersets
from basketd.analysis.ndi.threshold import MOST_ITEMS, LowerBound
from basketd.dataset.history import HistoryChange, HistoryView
from basketd.numeric.arrays import Array, Int32s, Int64s, Record, lowest_leaving, offsets_of, sparse_zeros
from basketd.numeric.budget import Budget
from basketd.numeric.threads import run_all, run_both, threads_for
from basketd.settings.mining import Mining

COPIED_BYTES = 1 << 20  # a larger pair table is counted again when IFS is listed
IDLE_ALLOWANCE = 4096  # dormant rows that are never worth pruning
SPARE_ITEMS = 128  # the same for items that are no longer frequent
NEARLY = 0.09  # how far below the threshold an item may be tracked early, and by how much that may add to the items
SMALL_SHARE = 0.1  # of the budget. Where the pairs could take more, no item is tracked early
COUNTED_AT_ONCE = 1 << 20  # between two looks at the budget
ROWS_WORTH_A_PASS = 1 << 17  # fewer are not split up for the sake of showing progress
HALF_A_SECOND = 1 << 31  # of counting, in words of bitmaps


class NdiMiner:
    """Keeps the exact support of every candidate: items in the history, pairs in a table, and the rest in a lattice.

    Items and pairs that have been frequent are in the lattice too. `mine` may be cancelled at any point, and the next
    call carries on from there.
    """

    _item_rows: Int64s  # in the lattice, by slot
    _pair_rows: Int64s
    _pair_slots: Int32s  # of those pairs: a row of the larger slots, and one of the smaller
    _largest: int  # the size of the lattice's largest set, and at least 2
    _supersets: GrowingSupersets | None  # of the explored sets, once they are needed

    def __init__(self, mining: Mining, most_combinations: int | None = None) -> None:
        """With `most_combinations`, a given threshold is raised until NDIS and DIS hold no more."""
        self.mining = mining
        self._most_combinations = most_combinations
        self._lattice = GrowingLattice()
        self._pairs = PairTable()
        self._uncounted: deque[HistoryChange] = deque()
        self._came = 0  # baskets, in all
        self._left = 0
        self._settled = 0  # rows that the last complete classification covered
        self._min_support = 0  # of the last answer
        self._tally = np.zeros((3, 4), np.int64)  # rows by size (1, 2, more) and border, as of the last answer
        self._index_small_sets()

    @property
    def codes(self) -> Array:
        """The items that the state refers to, by slot."""
        return self._pairs.codes

    @property
    def is_far_behind(self) -> bool:
        """Whether counting what was noted would take more than about half a second."""
        return sum(8 + segment.words for segment, _ in self._uncounted) * len(self._lattice) > HALF_A_SECOND

    def note(self, changes: Iterable[HistoryChange]) -> None:
        """These baskets came or left. The next `mine` counts them."""
        if len(self.codes):
            self._uncounted.extend(changes)

    def mine(self, history: HistoryView, seq: int, budget: Budget) -> Borders:
        self._absorb(budget)
        bound = LowerBound(self.mining, history, self._most_combinations)
        self._mine_from(bound.first_try(self._min_support), bound, history, budget)
        while self._min_support > bound.value:
            self._mine_from(max(bound.value, self._min_support // 2), bound, history, budget)
        borders = self.borders(history, seq)
        self._prune_if_idle()
        return borders

    def _absorb(self, budget: Budget) -> None:
        """Count what was noted into every tracked set."""
        view = self._lattice.view
        while self._uncounted:
            budget.check()
            budget.afford(self._pairs.nbytes)
            segment, sign = self._uncounted.popleft()
            if sign > 0:
                self._came += segment.size
            else:
                self._left += segment.size
            self._pairs.count(segment, sign, budget.threads)
            if self._largest > 2:
                itemsets = self.codes, view.offsets, view.paths, view.support
                segment.count(*itemsets, smallest=3, sign=sign, threads=budget.threads)

    def _mine_from(self, tried: int, bound: LowerBound, history: HistoryView, budget: Budget) -> None:
        """Find the borders at this threshold, or at the higher one that `bound` rises to on the way."""
        self._admit_items(history, tried, budget)
        bound.see_pairs(self._pairs, tried)
        criteria = Criteria(max(tried, bound.value), self.mining.theta, self._came, self._left)
        self._admit_pairs(criteria.min_support, budget)
        view = self._lattice.view
        view.support[0] = history.baskets
        view.support[self._item_rows] = history.item_support[self.codes]
        view.support[self._pair_rows] = self._pairs.look_up(*self._pair_slots).support
        self._retest_dis(criteria, budget)
        self._classify(1, criteria, budget, threads=1)
        while True:
            view = self._lattice.view
            bound.see_candidates(view)
            if bound.value > criteria.min_support:
                criteria = criteria._replace(min_support=bound.value)
                self._classify(1, criteria, budget, threads=1)
            fresh = np.flatnonzero((view.border == NDIS) > view.explored)
            if not len(fresh):
                break
            first_new = len(self._lattice)
            self._explore(fresh, history, budget)
            self._classify(first_new, criteria, budget, budget.threads)
        self._min_support = criteria.min_support

    def _admit_items(self, history: HistoryView, min_support: int, budget: Budget) -> None:
        """That takes a pass over history. So items that are nearly frequent come too, and spare later batches one."""
        frequent = len(history.items_reaching(min_support))
        if frequent == np.count_nonzero(history.item_support[self.codes] >= min_support):
            return
        nearly = NEARLY if 4 * pairs_among(frequent) <= SMALL_SHARE * budget.memory else 0
        wanted = history.items_reaching(min_support - int(nearly * min_support))
        supports = history.item_support[wanted]
        wanted = wanted[supports >= lowest_leaving(frequent + int(nearly * frequent), supports)]
        has_slot = sparse_zeros(len(history.item_support), np.bool_)
        has_slot[self.codes] = True
        codes = wanted[~has_slot[wanted]]
        codes = codes[np.argsort(-history.item_support[codes], kind="stable")]  # hot pairs then share cache lines
        slots = np.arange(len(codes)) + len(self.codes)
        rows = np.arange(len(codes)) + len(self._lattice)
        self._pairs.admit_from(history, codes, budget)
        self._lattice.append(np.arange(len(codes) + 1), slots, np.zeros_like(slots), history.item_support[codes])
        self._lattice.view.explored[rows] = True  # the pair table holds their supersets
        self._item_rows = np.concatenate([self._item_rows, rows])

    def _admit_pairs(self, min_support: int, budget: Budget) -> None:
        pairs = self._pairs.list_frequent(min_support, budget)
        if not len(pairs.support):
            return
        rows = np.arange(len(pairs.support)) + len(self._lattice)
        slots = np.column_stack([pairs.larger, pairs.smaller]).ravel()
        self._lattice.append(np.arange(0, len(slots) + 1, 2), slots, self._item_rows[slots], pairs.support)
        self._pair_rows = np.concatenate([self._pair_rows, rows])
        self._pair_slots = np.concatenate([self._pair_slots, [pairs.larger, pairs.smaller]], axis=1)

    def _explore(self, fresh: Int64s, history: HistoryView, budget: Budget) -> None:
        """Add the candidates that these sets open, counted in all history. If that is cancelled, nothing is added."""
        supersets = self._supersets or self._listed_supersets()
        self._supersets = None
        supersets.extend(self._lattice.view, fresh)
        found = explore(self._lattice.view, supersets.view, fresh, len(self.codes), self._largest, budget)
        first_new = len(self._lattice)
        view = self._with_candidates(found, budget)
        largest = int(np.diff(view.offsets[first_new:]).max(initial=self._largest))
        at_once = min(COUNTED_AT_ONCE, max(ROWS_WORTH_A_PASS, (len(view.support) - first_new) // 16))
        for first in budget.through(
            f"Counting sets of up to {largest} items", range(first_new, len(view.support), at_once)
        ):
            offsets = view.offsets[first : first + at_once + 1]
            support = view.support[first : first + at_once]
            history.add_supports(self.codes, offsets, view.paths, support, budget)
        view.explored[fresh] = True
        self._lattice.view = view
        self._largest = largest
        self._supersets = supersets

    def _with_candidates(self, found: list[Candidates], budget: Budget) -> Lattice:
        """A longer view, in which they have a support of 0."""
        sizes = np.concatenate([part.sizes for part in found])
        rows = len(self._lattice)
        cells = len(self._lattice.view.paths)
        more_cells = int(sizes.sum())
        budget.afford(BYTES_PER_CELL * (cells + more_cells) + self._pairs.nbytes)
        view = self._lattice.longer(len(sizes), more_cells)
        view.offsets[rows:] = cells + offsets_of(sizes)
        view.support[rows:] = 0
        run_both(
            lambda: np.concatenate([part.paths for part in found], out=view.paths[cells:]),
            lambda: np.concatenate([part.subsets for part in found], out=view.subsets[cells:]),
            more_cells,
            budget.threads,
        )
        return view

    def _listed_supersets(self) -> GrowingSupersets:
        view = self._lattice.view
        supersets = GrowingSupersets()
        supersets.extend(view, np.flatnonzero(view.explored & (np.diff(view.offsets) > 1)))
        return supersets

    def _retest_dis(self, criteria: Criteria, budget: Budget) -> None:
        """Nearly every batch ends the verdicts of all DIS. Where that is much work, threads share it."""
        threads = threads_for(4 * int(self._tally[:, DIS].sum()) << self._largest, budget.threads)
        if threads > 1:
            tickets = np.zeros(1, np.int64)
            sweep = Sweep(first=1, settled=len(self._lattice), only_dis=True, tickets=tickets, halt=budget.halt)
            self._sweep(sweep, criteria, threads)

    def _classify(self, first: int, criteria: Criteria, budget: Budget, threads: int | None) -> None:
        tickets = np.zeros(1, np.int64)
        sweep = Sweep(first=first, settled=self._settled, only_dis=False, tickets=tickets, halt=budget.halt)
        self._settled = 0  # if this is cancelled
        self._sweep(sweep, criteria, threads_for(4 * (len(self._lattice) - first) << self._largest, threads))
        budget.check()
        self._settled = len(self._lattice)

    def _sweep(self, sweep: Sweep, criteria: Criteria, threads: int) -> None:
        def work(_: int) -> None:
            scratch = np.empty((2, 1 << self._largest), np.int32)
            classify(self._lattice.view, sweep, criteria, *scratch)

        run_all(work, threads)

    def borders(self, history: HistoryView, seq: int) -> Borders:
        """The answer, given that `mine` has seen this history."""
        view = self._lattice.view
        self._tally = np.zeros((3, 4), np.int64)
        tally_rows(view.border, self._item_rows, self._pair_rows, self._tally)
        items, pairs, larger = self._tally
        rare_items = history.items_sold - items[NDIS] - items[DIS]
        rare_pairs = pairs_among(items[NDIS]) - pairs[NDIS] - pairs[DIS]
        return Borders(
            seq=seq,
            min_support=self._min_support or self.mining.support_needed(history.baskets),
            theta=self.mining.theta,
            counts={
                "ndis": int(self._tally[:, NDIS].sum()),
                "dis": int(self._tally[:, DIS].sum()),
                "ifs": int(rare_items + rare_pairs + larger[IFS]),
            },
            history=history,
            codes=self.codes,
            offsets=view.offsets,
            paths=view.paths,
            subsets=view.subsets,
            support=view.support.copy(),
            border=view.border.copy(),
            pairs=PairTable.restore(self._pairs.export()) if self._pairs.nbytes <= COPIED_BYTES else None,
        )

    def _prune_if_idle(self) -> None:
        """Stop counting sets that are no candidates, once they outweigh those that are."""
        items, pairs, _ = self._tally
        idle_rows = self._tally[:, DORMANT].sum() + pairs[IFS]
        spare_items = MOST_ITEMS if self.mining.min_support == "auto" else SPARE_ITEMS  # auto would count them again
        if 2 * idle_rows < len(self._lattice) + IDLE_ALLOWANCE and 2 * items[IFS] < len(self.codes) + spare_items:
            return
        view = self._lattice.view
        kept = np.where(np.diff(view.offsets) > 2, view.border != DORMANT, view.border < IFS)
        kept_slots = kept[self._item_rows]
        self._lattice = self._lattice.keeping(kept, np.cumsum(kept_slots) - 1)
        self._pairs = self._pairs.keeping(kept_slots)
        self._index_small_sets()
        self._settled = 0
        self._lattice.view.explored[self._item_rows] = True

    def _index_small_sets(self) -> None:
        view = self._lattice.view
        sizes = np.diff(view.offsets)
        self._item_rows = np.flatnonzero(sizes == 1)
        self._pair_rows = np.flatnonzero(sizes == 2)
        starts = view.offsets[self._pair_rows]
        self._pair_slots = np.stack([view.paths[starts], view.paths[starts + 1]])
        self._pairs.set_listed(*self._pair_slots)
        self._largest = int(sizes.max(initial=2))
        self._supersets = None

    def export(self) -> Record:
        self._absorb(Budget(memory=2**62, threads=1))
        lattice = {name: array.copy() for name, array in self._lattice.view._asdict().items()}
        figures = {"came": self._came, "left": self._left, "min_support": self._min_support}
        return lattice | self._pairs.export() | figures

    @classmethod
    def restore(cls, mining: Mining, saved: Record, history: HistoryView) -> NdiMiner:
        """`history` is the one that was exported with it."""
        miner = cls(mining)
        miner._lattice = GrowingLattice(Lattice(*(saved[name].copy() for name in Lattice._fields)))
        if "pairs" in saved:
            miner._pairs = PairTable.of_triangle(saved["codes"], saved["pairs"], history.item_support)
        else:
            miner._pairs = PairTable.restore(saved | {"pair_cells": saved["pair_cells"].copy()})
        miner._came = saved["came"]
        miner._left = saved["left"]
        miner._min_support = saved.get("min_support", 0)
        miner._index_small_sets()
        return miner
