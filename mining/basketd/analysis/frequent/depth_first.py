"""Frequent itemsets depth first, by counting, where dense data makes the levels too wide to hold.

It holds only its path, and reaches long sets at once. Closed sets are found as in LCM: a set jumps to its closure,
and is dropped if that adds an item before the one that was chosen last, since another branch finds it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Bools, Int32s, Int64s, offsets_of, take_rows
from basketd.numeric.budget import Budget

COUNTS_AT_ONCE = 1 << 15


class Sets(NamedTuple):
    """A row for each set, and a column for each frequent item."""

    members: Bools
    extensions: Bools  # the items with which it may still be frequent
    last: Int64s  # the item that was chosen last
    support: Int64s


class Descent(NamedTuple):
    history: HistoryView
    codes: Int32s  # the frequent items, in the order of their ids
    min_support: int
    closed: bool
    maximal: bool
    max_size: int | None
    budget: Budget

    def itemsets(self) -> Iterator[Itemsets]:
        """In an order that depends only on the baskets and the ids."""
        none = np.zeros((1, len(self.codes)), np.bool_)
        path = [iter([Sets(none, ~none, np.array([-1]), np.array([self.history.baskets]))])]
        while path:
            self.budget.check()
            if (sets := next(path[-1], None)) is None:
                path.pop()
                continue
            sets, supports = self._counted(sets)
            wanted = sets.members.any(axis=1) & ~(self.maximal & sets.extensions.any(axis=1))
            yield self._listed(sets.members[wanted], sets.support[wanted])
            path.append(self._children(sets, supports))

    def _listed(self, members: Bools, support: Int64s) -> Itemsets:
        return Itemsets(offsets_of(members.sum(axis=1)), self.codes[np.nonzero(members)[1]], support)

    def _is_later(self, sets: Sets) -> Bools:
        return np.arange(len(self.codes)) > sets.last[:, None]

    def _counted(self, sets: Sets) -> tuple[Sets, Int64s]:
        """The sets that stay, with their frequent extensions and the supports of those."""
        jumps = self.closed or self.maximal
        rows, items = np.nonzero(sets.extensions if jumps else sets.extensions & self._is_later(sets))
        listed = self._listed(sets.members, sets.support)
        offsets, cells = take_rows(listed.offsets, rows)
        extended = np.insert(listed.items[cells], offsets[1:], self.codes[items])
        supports = np.zeros(sets.members.shape, np.int64)
        supports[rows, items] = self.history.count_ragged(offsets + np.arange(len(offsets)), extended)
        implied = (supports == sets.support[:, None]) & jumps
        stay = ~(implied & ~self._is_later(sets)).any(axis=1)
        sets = sets._replace(members=sets.members | implied, extensions=(supports >= self.min_support) & ~implied)
        return Sets._make(column[stay] for column in sets), supports[stay]

    def _children(self, sets: Sets, supports: Int64s) -> Iterator[Sets]:
        has_room = sets.members.sum(axis=1) < (self.max_size or len(self.codes))
        rows, items = np.nonzero(sets.extensions & self._is_later(sets) & has_room[:, None])
        step = max(1, COUNTS_AT_ONCE // max(1, len(self.codes)))
        for start in range(0, len(rows), step):
            parents, chosen = rows[start : start + step], items[start : start + step]
            added = np.arange(len(self.codes)) == chosen[:, None]
            yield Sets(
                sets.members[parents] | added, sets.extensions[parents] & ~added, chosen, supports[parents, chosen]
            )
