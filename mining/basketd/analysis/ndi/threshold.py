"""--min-support auto: the lowest threshold at which NDIS and DIS hold few enough combinations to keep and to read.

That is a function of the history alone, but only mining can tell its value. So `NdiMiner` starts from its last
threshold, and what it counts on the way shows how low it may go.
"""

import numpy as np

from basketd.analysis.ndi.lattice import DORMANT, Lattice
from basketd.analysis.ndi.pairs import PairTable
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array, lowest_leaving
from basketd.settings.mining import Mining

MOST_COMBINATIONS = 1000  # sets of two items or more
MOST_ITEMS = 1500  # frequent ones. IFS holds nearly all their pairs
FIRST_ITEMS = 100  # frequent at the first try, which is then cheap even if it is far too low


class LowerBound:
    """A value that the threshold of one history is known to reach. It only rises.

    A given threshold is its own, unless it must leave no more than `most_combinations`.
    """

    def __init__(self, mining: Mining, history: HistoryView, most_combinations: int | None = None) -> None:
        self.value = mining.support_needed(history.baskets)
        self._history = history
        self._most = MOST_COMBINATIONS if mining.min_support == "auto" else most_combinations
        self._has_pairs = history.baskets > mining.theta  # else single items are derivable already
        if mining.min_support == "auto":
            self._allow(MOST_ITEMS, history.highest_supports)

    def first_try(self, last_threshold: int) -> int:
        """`last_threshold` is 0 if there is none."""
        if not self._most:
            return self.value
        return max(self.value, last_threshold or lowest_leaving(FIRST_ITEMS, self._history.highest_supports))

    def see_pairs(self, pairs: PairTable, tried: int) -> None:
        """Before the pairs that reach `tried` get rows in the lattice, since they may be millions."""
        if self._most and self._has_pairs and pairs.count_unlisted(tried) > self._most:
            self._allow(self._most, pairs.reaching(np.arange(len(pairs.codes)), tried).support)

    def see_candidates(self, lattice: Lattice) -> None:
        """A candidate has all its subsets in NDIS, so it is in NDIS or DIS at any threshold that it reaches."""
        if self._most:
            is_combination = (lattice.border != DORMANT) & (np.diff(lattice.offsets) > 1)
            self._allow(self._most, lattice.support[is_combination])

    def _allow(self, count: int, supports: Array) -> None:
        if np.count_nonzero(supports >= self.value) > count:
            self.value = lowest_leaving(count, supports)
