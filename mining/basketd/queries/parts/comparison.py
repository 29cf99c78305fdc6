"""Two lots of baskets side by side: how an itemset's rate differs between them, and whether its parts explain that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.analysis.significance import fisher_tests, zelen_tests
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array, Int64s, offsets_of, owners_of, take_rows
from basketd.numeric.budget import Budget
from basketd.queries.parts.itemset_lists import count_in

WORTH_EXPLAINING = np.log(0.05)  # a set with a higher p-value of its own is no trend, whatever its parts did


class Differences(NamedTuple):
    """For each of some itemsets, its baskets on both sides and what follows from them."""

    here: Int64s
    there: Int64s
    expected: Array  # its baskets here, had it the rate that it has there
    log_p: Array

    @property
    def extra(self) -> Array:
        extra: Array = self.here - self.expected
        return extra

    @property
    def ratio(self) -> Array:
        """Infinite for what is only here, and NaN for what is on neither side."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio: Array = self.here / self.expected
        return ratio

    def take(self, rows: Array) -> Differences:
        return Differences._make(column[rows] for column in self)


@dataclass(frozen=True)
class Comparison:
    """The baskets of `here`, against the others of `both`."""

    both: HistoryView
    here: HistoryView
    budget: Budget

    @property
    def baskets_there(self) -> int:
        return self.both.baskets - self.here.baskets

    def _count(self, side: HistoryView, itemsets: Itemsets) -> Int64s:
        supports: Int64s = side.item_support[itemsets.items[itemsets.offsets[:-1]]]
        larger = np.flatnonzero(itemsets.sizes > 1)
        supports[larger] = count_in(side, itemsets.take(larger), self.budget)
        return supports

    def differences(self, itemsets: Itemsets) -> Differences:
        """By Fisher's test. The itemsets' supports are those in `both`."""
        here = self._count(self.here, itemsets)
        there = itemsets.support - here
        log_p = np.zeros(len(itemsets))
        fisher_tests(here, there, self.here.baskets, self.baskets_there, log_p)
        return Differences(here, there, there * self.here.baskets / max(self.baskets_there, 1), log_p)

    def beyond_parts(self, itemsets: Itemsets, found: Differences) -> tuple[Array, Array]:
        """For each set, the log p-value of a difference that its parts do not explain, and the ratio that they do.

        If tea doubles, so does tea with milk. So a set is split in every way into one item and the rest. The two
        must go together more strongly on the side where the set is commoner, and the weakest evidence counts. The
        ratio explained is that of the item times that of the rest, for the split that explains most.
        """
        log_p = np.where(itemsets.sizes > 1, 0, found.log_p)
        explained = np.full(len(itemsets), np.nan)
        rows = np.flatnonzero((itemsets.sizes > 1) & (found.log_p < WORTH_EXPLAINING))
        if not len(rows):
            return log_p, explained
        sets = itemsets.take(rows)
        whole = found.take(np.repeat(rows, sets.sizes))
        item, rest = (self.differences(self.counted(part)) for part in _splits(sets))
        here = np.column_stack([whole.here, item.here, rest.here, np.full(len(sets.items), self.here.baskets)])
        there = np.column_stack([whole.there, item.there, rest.there, np.full(len(sets.items), self.baskets_there)])
        has_risen = whole.extra > 0
        by_split = np.zeros(len(sets.items))
        zelen_tests(np.where(has_risen[:, None], here, there), np.where(has_risen[:, None], there, here), by_split)
        with np.errstate(invalid="ignore"):
            ratios = item.ratio * rest.ratio
        by_split[~np.where(has_risen, whole.ratio > ratios, whole.ratio < ratios)] = 0
        starts = sets.offsets[:-1]
        log_p[rows] = np.maximum(found.log_p[rows], np.maximum.reduceat(by_split, starts))
        highest = np.maximum.reduceat(ratios, starts)
        explained[rows] = np.where(has_risen[starts], highest, np.minimum.reduceat(ratios, starts))
        return log_p, explained

    def counted(self, itemsets: Itemsets) -> Itemsets:
        """With their supports in `both`."""
        return Itemsets(itemsets.offsets, itemsets.items, self._count(self.both, itemsets))


def _splits(sets: Itemsets) -> tuple[Itemsets, Itemsets]:
    """For each item of each set: that item alone, and the set without it. They are not yet counted."""
    owners = owners_of(sets.offsets)
    offsets, cells = take_rows(sets.offsets, owners)
    is_other = cells != owners_of(offsets)
    uncounted = np.zeros(len(owners), np.int64)
    alone = Itemsets(np.arange(len(owners) + 1), sets.items, uncounted)
    return alone, Itemsets(offsets_of(np.diff(offsets) - 1), sets.items[cells[is_other]], uncounted)
