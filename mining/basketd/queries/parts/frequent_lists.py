"""Frequent, closed or maximal sets in the order asked. A page narrows the search as its rows are found."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from basketd.analysis.frequent.search import search
from basketd.analysis.frequent.stored import StoredSets
from basketd.analysis.frequent.wanted import ANY_SIZE, Kind, Wanted
from basketd.analysis.itemsets import Itemsets, joined
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryView
from basketd.limits import MIB
from basketd.numeric.arrays import Array
from basketd.numeric.budget import Budget
from basketd.queries.parts.itemset_lists import Sieve, in_order, sort_keys
from basketd.queries.questions import Listing

if TYPE_CHECKING:
    from basketd.analysis.ndi import Borders

ORDERED_BYTES = 32 * MIB  # of the small sets that an unsorted list puts in order: a million of four items
BYTES_A_ROW = 16
BYTES_AN_ITEM = 4
COPIES = 8  # of a list, while it is joined and put in order


@dataclass(frozen=True)
class FrequentLists:
    """One question's sets. Without `borders`, all are counted in the baskets."""

    catalog: Catalog
    history: HistoryView
    borders: Borders | None
    threshold: int
    sieve: Sieve
    question: Listing
    budget: Budget

    def sorted_by(self, sort: str) -> Itemsets:
        """The rows that the page needs, in order."""
        wanted = self._wanted()
        needed = self.question.rows_needed

        def leading(sets: Itemsets) -> Itemsets:
            keys = sort_keys(sort, sets, self.history.item_support, self.history.baskets)
            first = sets.take(in_order(self.catalog, sets, keys, needed))
            if len(first) == needed and sort == "support":
                wanted.min_support = max(wanted.min_support, int(first.support[-1]))
            if len(first) == needed and sort == "size":
                wanted.max_size = min(wanted.max_size, int(first.sizes[-1]))
            return first

        parts = self._in_any_order(wanted, leading if needed else None)
        best = joined([])
        while len(with_more := self._gathered(chain([best], parts), needed and needed + 1)) > len(best):
            best = leading(with_more)
        return best

    def unsorted(self) -> Iterator[Itemsets]:
        """Smallest first and then by ids, for the sizes that fit in ORDERED_BYTES. Larger sets follow depth first."""
        wanted = self._wanted()
        smallest = self._smallest(wanted)
        larger = replace(self._wanted(), min_size=max(wanted.min_size, wanted.max_size + 1))
        is_enough = larger.min_size > larger.max_size or len(smallest) == self.question.rows_needed
        rest = () if is_enough else search(self.catalog, self.history, larger, self.budget, in_fixed_order=True)
        yield smallest
        yield from rest

    def first_unsorted(self) -> Itemsets:
        """At least the rows that the page needs."""
        return self._gathered(self.unsorted(), self.question.rows_needed)

    def _gathered(self, parts: Iterator[Itemsets], enough: int | None) -> Itemsets:
        """The next parts as one list: all of them, or as many as make `enough` rows."""
        taken = []
        rows = 0
        items = 0
        for part in filter(len, parts):
            taken.append(part)
            rows += len(part)
            items += len(part.items)
            self.budget.afford(COPIES * (BYTES_A_ROW * rows + BYTES_AN_ITEM * items))
            if enough and rows >= enough:
                break
        return joined(taken)

    def _smallest(self, wanted: Wanted) -> Itemsets:
        """Lowers `wanted.max_size` to what fits, or to what fills the page."""
        room = min(ORDERED_BYTES, self.budget.memory // COPIES)
        needed = self.question.rows_needed

        def narrow(by_size: Array) -> None:
            sizes = np.arange(len(by_size))
            fitting = sizes[np.cumsum(by_size * (BYTES_A_ROW + BYTES_AN_ITEM * sizes)) <= room]
            if len(fitting) < len(sizes):
                wanted.max_size = min(wanted.max_size, int(fitting[-1]))
            if needed and by_size.sum() >= needed:
                wanted.max_size = min(wanted.max_size, int(np.cumsum(by_size).searchsorted(needed)))

        parts: list[Itemsets] = []
        by_size = np.zeros(1, np.int64)
        for part in self._in_any_order(wanted, lambda known: narrow(np.bincount(known.sizes))):
            parts.append(part)
            added = np.bincount(part.sizes, minlength=len(by_size))
            by_size = added + np.pad(by_size, (0, len(added) - len(by_size)))
            narrow(by_size)
            if len(by_size) > wanted.max_size + 1:
                parts = [each.take(np.flatnonzero(each.sizes <= wanted.max_size)) for each in parts]
                by_size = by_size[: wanted.max_size + 1]
        sets = joined(parts)
        return sets.take(in_order(self.catalog, sets, [-sets.sizes], needed))

    def _in_any_order(self, wanted: Wanted, narrow: Callable[[Itemsets], object] | None) -> Iterator[Itemsets]:
        """`narrow` is first shown the wanted sets that the borders hold."""
        if self.borders is None:
            return search(self.catalog, self.history, wanted, self.budget)
        stored = StoredSets(self.borders, wanted)
        if narrow:
            narrow(stored.known)
        return stored.completed(self.catalog, self.budget)

    def _wanted(self) -> Wanted:
        sieve = self.sieve
        return Wanted(
            kind=Kind.MAXIMAL if self.question.maximal else Kind.CLOSED if self.question.closed else Kind.ALL,
            threshold=self.threshold,
            min_support=self.threshold,
            required=sieve.required,
            banned=sieve.banned,
            min_size=min(sieve.min_size, ANY_SIZE),
            max_size=min(sieve.max_size or ANY_SIZE, ANY_SIZE),
        )
