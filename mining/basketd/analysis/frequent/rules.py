"""Association rules. They compare each set with its subsets, so they are read off the borders' linked lattice.

The lattice is first carried on past DIS by the miner's own Explore, but only to the sets that can hold a rule. The
conditions of a rule that is not redundant are a free set: one that is rarer than each of its subsets.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basketd.analysis.frequent.stored import itemsets_of_rows
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ndi import Borders
from basketd.analysis.ndi.explore import BYTES_PER_CELL, explore
from basketd.analysis.ndi.lattice import DIS, NDIS, GrowingLattice, Lattice
from basketd.analysis.ndi.supersets import GrowingSupersets
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, kernel, lowest_bit, step

RULES_AT_ONCE = 1 << 16
COUNTED_AT_ONCE = 1 << 16


class RuleRows(NamedTuple):
    """Rules, each as three rows of a lattice."""

    whole: Int32s
    conditions: Int32s
    outcomes: Int32s

    def take(self, rows: Array) -> RuleRows:
        return RuleRows._make(column[rows] for column in self)


class Roles(NamedTuple):
    """For each row, whether the question lets it be each part of a rule."""

    whole: Bools
    conditions: Bools
    outcomes: Bools


class RuleLattice:
    """Some `stored` rows of the borders, and the frequent sets above them that may hold a rule of `most_outcomes`."""

    def __init__(self, borders: Borders, stored: Lattice, most_outcomes: int, *, redundant: bool) -> None:
        self._borders = borders
        self._most_outcomes = most_outcomes
        self._redundant = redundant
        self._lattice = GrowingLattice(stored)
        self._surplus = np.zeros(0, np.int8)  # by row: the fewest items that it must lose to be free
        self._note_surplus()
        self.complete_size = 0  # no set of so many items or fewer is missing

    def grow(self, max_size: int, budget: Budget) -> None:
        """Add the sets beyond the borders, a size at a time. If that is over budget, `complete_size` still holds."""
        view = self._lattice.view
        sizes = np.diff(view.offsets)
        is_useful = self._is_useful(self._surplus)
        derivable = np.flatnonzero((view.border == DIS) & is_useful & (sizes < max_size))
        if len(derivable):
            supersets = GrowingSupersets()
            supersets.extend(view, np.flatnonzero((view.border == NDIS) & is_useful)[1:])
            added = derivable[:0]
            for size in range(sizes[derivable].min(), max_size):
                self.complete_size = size
                fresh = np.r_[derivable[sizes[derivable] == size], added]
                if not len(fresh) and size > sizes[derivable].max():
                    break
                supersets.extend(self._lattice.view, fresh)
                added = self._add_supersets(fresh, size + 1, supersets, budget)
        self.complete_size = max_size

    @property
    def itemsets(self) -> Itemsets:
        """By row."""
        return itemsets_of_rows(self._lattice.view, self._borders.codes)

    def rules(self, roles: Roles, budget: Budget) -> Iterator[RuleRows]:
        """A part at a time."""
        if not self._redundant:
            roles = roles._replace(conditions=roles.conditions & (self._surplus == 0))
        view = self._lattice.view
        rows = np.flatnonzero(roles.whole)
        room = RULES_AT_ONCE
        rows_done = np.zeros(1, np.int64)
        budget.follow("Listing rules", rows_done, len(rows))
        while len(rows):
            found = RuleRows(*np.empty((3, room), np.int32))
            done, count = _list_rules(view, rows, roles, self._most_outcomes, self._redundant, found, budget.halt)
            budget.check()
            yield RuleRows._make(column[:count] for column in found)
            rows = rows[done:]
            rows_done += done
            if not done:
                room *= 2

    def _is_useful(self, surplus: Array) -> Bools:
        return (surplus <= self._most_outcomes) | self._redundant

    def _note_surplus(self) -> None:
        first = len(self._surplus)
        self._surplus = np.resize(self._surplus, len(self._lattice))
        _find_surplus(self._lattice.view, first, self._surplus)

    def _add_supersets(self, fresh: Int64s, size: int, supersets: GrowingSupersets, budget: Budget) -> Int64s:
        """Returns their rows."""
        view = self._lattice.view
        first = len(self._lattice)
        found = explore(view, supersets.view, fresh, len(self._borders.codes), size - 1, budget)
        paths = np.concatenate([np.zeros(0, np.int32), *(part.paths for part in found)]).reshape(-1, size)
        subsets = np.concatenate([np.zeros(0, np.int32), *(part.subsets for part in found)]).reshape(-1, size)
        budget.afford(BYTES_PER_CELL * (len(view.paths) + paths.size))
        support = np.empty(len(paths), np.int64)
        fewest = np.empty(len(paths), np.int8)
        _deduce_supports(view, subsets, self._surplus, support, fewest)
        unknown = np.flatnonzero(support < 0)
        for start in budget.through(f"Counting rules of {size} items", range(0, len(unknown), COUNTED_AT_ONCE)):
            some = unknown[start : start + COUNTED_AT_ONCE]
            support[some] = self._borders.history.count(self._borders.codes[paths[some]])
        kept = np.flatnonzero((support >= self._borders.min_support) & self._is_useful(fewest + 1))
        self._lattice.append(np.arange(len(kept) + 1) * size, paths[kept].ravel(), subsets[kept].ravel(), support[kept])
        self._note_surplus()
        return np.arange(first, len(self._lattice))


@kernel
def _find_surplus(lattice: Lattice, first: int, surplus: Array) -> None:
    for row in range(first, len(surplus)):
        is_free = True
        fewest = 127
        for cell in range(lattice.offsets[row], lattice.offsets[at(row + 1)]):
            subset = at(lattice.subsets[at(cell)])
            is_free &= lattice.support[subset] > lattice.support[row]
            fewest = min(fewest, surplus[subset])
        surplus[row] = 0 if is_free else fewest + 1


@kernel
def _deduce_supports(lattice: Lattice, subsets: Int32s, surplus: Array, support: Int64s, fewest: Array) -> None:
    """If one of a set's subsets is not free, neither is the set, and it is as rare as the rarest. Otherwise -1.

    `fewest` gets the least surplus among the subsets.
    """
    for candidate in range(len(subsets)):
        rarest = lattice.support[0]
        least = 127
        most = 0
        for place in range(subsets.shape[1]):
            subset = at(subsets[candidate, place])
            rarest = min(rarest, lattice.support[subset])
            least = min(least, surplus[subset])
            most = max(most, surplus[subset])
        support[candidate] = rarest if most else -1
        fewest[candidate] = least


@kernel
def _list_rules(
    lattice: Lattice, rows: Int64s, roles: Roles, most_outcomes: int, redundant: bool, found: RuleRows, halt: Int64s
) -> tuple[int, int]:
    """Split each set in every way. A choice of its items is a mask. Returns the rows done, and the rules of those."""
    count = 0
    for done in range(len(rows)):
        row = rows[done]
        size = lattice.offsets[at(row + 1)] - lattice.offsets[at(row)]
        everything = (1 << size) - 1
        before = count
        for outcome_size in range(1, min(most_outcomes, size - 1) + 1):
            then = (1 << outcome_size) - 1
            while then < everything:
                if halt[0] or count == len(found.whole):
                    return done, before
                conditions = _without(lattice, row, then)
                if roles.conditions[at(conditions)]:
                    outcomes = _without(lattice, row, everything - then)
                    if roles.outcomes[at(outcomes)] and (redundant or _beats_simpler(lattice, row, conditions, then)):
                        found.whole[at(count)] = row
                        found.conditions[at(count)] = conditions
                        found.outcomes[at(count)] = outcomes
                        count += 1
                then = _next_of_same_size(then)
    return len(rows), count


@step
def _without(lattice: Lattice, row: int, mask: int) -> int:
    """The subset that lacks the items at these places. Each one that goes moves the later ones down."""
    gone = 0
    while mask:
        row = lattice.subsets[at(lattice.offsets[at(row)] + lowest_bit(mask) - gone)]
        mask &= mask - 1
        gone += 1
    return row


@step
def _beats_simpler(lattice: Lattice, whole: int, conditions: int, then: int) -> bool:
    """Whether the rule's confidence is above that of every rule with only some of its conditions, or none."""
    size = lattice.offsets[at(whole + 1)] - lattice.offsets[at(whole)]
    condition_places = (1 << size) - 1 - then
    dropped = condition_places & -condition_places
    while dropped:
        simpler_whole = lattice.support[at(_without(lattice, whole, dropped))]
        simpler_conditions = lattice.support[at(_without(lattice, whole, dropped | then))]
        if simpler_whole * lattice.support[at(conditions)] >= lattice.support[at(whole)] * simpler_conditions:
            return False
        dropped = (dropped - condition_places) & condition_places  # the next choice among those places
    return True


@step
def _next_of_same_size(mask: int) -> int:
    """The next higher number with as many bits set."""
    carried = mask + (mask & -mask)
    return int(carried | ((mask ^ carried) >> (2 + lowest_bit(mask))))
