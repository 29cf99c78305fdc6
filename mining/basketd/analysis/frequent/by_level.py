"""All frequent itemsets, level by level, from the borders.

If no basket holds some of a set's items without any of the rest, the same is true of every superset, and that
empty cell's deduction rule gives the superset's support exactly. At θ = 0 each frequent set outside NDIS and DIS
inherits such a cell. At θ > 0 those that do not are counted in history.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basketd.analysis.frequent.deduction import cells_of, signs
from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.ndi import Borders
from basketd.dataset.catalog import Catalog
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of
from basketd.numeric.budget import Budget

CANDIDATES_AT_ONCE = 1 << 16
CELLS_AT_ONCE = 1 << 21
WIDEST_LEVEL = 500_000
UNKNOWN = -1


class Level(NamedTuple):
    """Frequent itemsets of one size, in the order of their names."""

    slots: Int32s  # a row of items for each, numbered in the order of their ids
    below: Int32s  # for each of those items, the row in the level below of the subset that lacks it
    keys: Int64s  # ascending: the row of the subset without the last item, then that item
    support: Int64s
    absent: Int64s  # the empty cell, as bits for the items that are absent from it; 0 if there is none
    in_ndis: Bools
    free: Bools  # rarer than each of its subsets

    @property
    def size(self) -> int:
        return int(self.slots.shape[1])

    def take(self, rows: Array) -> Level:
        return Level._make(column[rows] for column in self)


class Lattice:
    """Leaves out the `banned` items. With `for_rules`, it also leaves out sets that hold only redundant rules."""

    def __init__(
        self, catalog: Catalog, borders: Borders, budget: Budget, banned: Array, *, for_rules: bool = False
    ) -> None:
        self.floor = borders.min_support  # may be raised on the way, if rarer sets are no longer wanted
        self.history, self.budget = borders.history, budget
        self._ndis, self._for_rules = borders.counts["ndis"], for_rules
        codes = np.setdiff1d(np.flatnonzero(borders.history.item_support >= self.floor), banned)
        self.codes = codes[np.argsort(catalog.order_among(codes))].astype(np.int32)
        self._slot_of = np.full(len(borders.history.item_support), UNKNOWN)
        self._slot_of[self.codes] = np.arange(len(codes))
        self._stored = joined([borders.listing("ndis"), borders.listing("dis")])
        none, zero, true = np.zeros((1, 0), np.int32), np.zeros(1, np.int64), np.ones(1, np.bool_)
        self.levels = [Level(none, none, zero, zero + borders.baskets, zero, true, true)]
        self._held = 0

    def itemsets(self, part: Level) -> Itemsets:
        return Itemsets.of_levels([(self.codes[part.slots], part.support)])

    def grow(self) -> Iterator[Level]:
        """Find the next level, a part at a time. It joins `levels` at the end."""
        stored, parts = self._stored_at(len(self.levels)), []
        for slots, below in self._candidates():
            parts.append(self._frequent(slots, below, stored))
            self.hold(*parts[-1])
            yield parts[-1]
        self.levels.append(Level._make(map(np.concatenate, zip(*parts, strict=True))))

    def can_grow(self, max_size: int | None) -> bool:
        return bool(len(self.levels[-1].keys)) and (max_size is None or len(self.levels) <= max_size)

    def is_too_wide(self) -> bool:
        """Whether the next level may hold very many sets beyond the borders."""
        if not self.levels[-1].size:
            return False
        rows, later = self._siblings()
        return bool(later[~self.levels[-1].in_ndis[rows]].sum() > WIDEST_LEVEL)

    def hold(self, *arrays: Array) -> None:
        self._held += sum(array.nbytes for array in arrays)
        self.budget.check()
        self.budget.afford(2 * self._held)  # joining parts copies them

    def _siblings(self) -> tuple[Int64s, Int64s]:
        """The last level's rows, and how many later ones differ from each only in the last item."""
        rows = np.flatnonzero(self.levels[-1].support >= self.floor)
        parents = self.levels[-1].below[rows, -1]
        return rows, np.searchsorted(parents, parents, "right") - np.arange(len(rows)) - 1

    def _key(self, parents: Array, last: Array) -> Int64s:
        return parents.astype(np.int64) * len(self.codes) + last

    def _candidates(self) -> Iterator[tuple[Int32s, Int32s]]:
        """Sets whose subsets are all frequent. Each joins two that differ only in their last item."""
        level = self.levels[-1]
        if not level.size:
            yield np.arange(len(self.codes), dtype=np.int32)[:, None], np.zeros((len(self.codes), 1), np.int32)
            return
        rows, later = self._siblings()
        starts = offsets_of(later)
        cuts = np.searchsorted(starts, np.arange(CANDIDATES_AT_ONCE, starts[-1], CANDIDATES_AT_ONCE))
        for firsts in np.split(np.arange(len(rows)), cuts):
            first = np.repeat(firsts, later[firsts])
            second = first + 1 + np.arange(len(first)) - np.repeat(offsets_of(later[firsts])[:-1], later[firsts])
            yield self._joins(level, rows[first], rows[second])

    def _joins(self, level: Level, first: Array, second: Array) -> tuple[Int32s, Int32s]:
        last = level.slots[second, -1]
        below = np.empty((len(first), level.size + 1), np.int32)
        below[:, -1], below[:, -2] = first, second
        alive = np.arange(len(first))
        for place in range(level.size - 1):
            found = _find(level.keys, self._key(level.below[first[alive], place], last[alive]))
            below[alive, place] = found
            alive = alive[found != UNKNOWN]
        return np.column_stack([level.slots[first[alive]], last[alive]]), below[alive]

    def _stored_at(self, size: int) -> tuple[Int64s, Int64s, Bools]:
        """The keys and supports of the NDIS and DIS members of this size, and which are in NDIS."""
        rows = np.flatnonzero(self._stored.sizes == size)
        slots = np.sort(self._slot_of[self._stored.take(rows).items].reshape(-1, size))
        parents = np.where(slots[:, 0] == UNKNOWN, UNKNOWN, 0)
        for place in range(size - 1):
            found = _find(self.levels[place + 1].keys, self._key(parents, slots[:, place]))
            parents = np.where(parents == UNKNOWN, UNKNOWN, found)
        keys = np.where(parents == UNKNOWN, UNKNOWN, self._key(parents, slots[:, -1]))
        order = np.argsort(keys)
        return keys[order], self._stored.support[rows[order]], rows[order] < self._ndis

    def _frequent(self, slots: Int32s, below: Int32s, stored: tuple[Int64s, Int64s, Bools]) -> Level:
        level, keys = self.levels[-1], self._key(below[:, -1], slots[:, -1])
        found = _find(stored[0], keys)
        is_stored = found != UNKNOWN
        support, in_ndis = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.bool_)
        support[is_stored], in_ndis[is_stored] = stored[1][found[is_stored]], stored[2][found[is_stored]]
        part = Level(slots, below, keys, support, np.zeros(len(keys), np.int64), in_ndis, in_ndis.copy())
        possible = is_stored | ~level.in_ndis[below].all(axis=1)  # the others are in IFS
        part = part.take(possible & level.free[below].any(axis=1) if self._for_rules else possible)

        part.absent[:] = _inherited_cell(level.absent[part.below])
        self._derive(part, np.flatnonzero((part.support == 0) & (part.absent != 0)))
        if len(gaps := np.flatnonzero((part.support == 0) & (part.absent == 0))):
            part.support[gaps] = self.history.count(self.codes[part.slots[gaps]])
        part = part.take(part.support >= self.floor)
        self._find_empty_cells(part, np.flatnonzero(part.absent == 0))
        part.free[:] = part.support < level.support[part.below].min(axis=1)
        return part

    def _derive(self, part: Level, rows: Int64s) -> None:
        counts = np.bitwise_count(part.absent[rows])
        for count in np.unique(counts).tolist():
            for some in _slices(rows[counts == count], count):
                places = np.nonzero(part.absent[some, None] >> np.arange(part.size) & 1)[1].reshape(-1, count)
                part.support[some] = self._table(part, some, places)[:, 1:] @ signs(1 << count)[1:]

    def _find_empty_cells(self, part: Level, rows: Int64s) -> None:
        for some in _slices(rows, part.size):
            cells = cells_of(self._table(part, some, np.broadcast_to(np.arange(part.size), (len(some), part.size))))
            cost = np.where(cells == 0, np.bitwise_count(np.arange(cells.shape[1])), 255)
            part.absent[some] = cost.argmin(axis=1)  # with none empty this is column 0, which stands for none

    def _table(self, part: Level, rows: Int64s, places: Array) -> Int64s:
        """The supports of these sets without each choice of the items at `places`, which ascend."""
        table = np.empty((len(rows), 1 << places.shape[1]), np.int64)
        table[:, 0] = part.support[rows]
        subsets: dict[int, tuple[Level, Array]] = {0: (part, rows)}
        for bit in reversed(range(places.shape[1])):  # dropping a later item leaves the earlier ones in their places
            for lacking, (level, there) in list(subsets.items()):
                lower, found = self.levels[level.size - 1], level.below[there, places[:, bit]]
                subsets[lacking | 1 << bit] = lower, found
                table[:, lacking | 1 << bit] = lower.support[found]
        return table


def _find(keys: Int64s, wanted: Int64s) -> Int64s:
    if not len(keys):
        return np.full(len(wanted), UNKNOWN)
    rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[rows] == wanted, rows, UNKNOWN)


def _slices(rows: Int64s, items: int) -> list[Int64s]:
    step = max(1, CELLS_AT_ONCE >> items)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _inherited_cell(of_subsets: Int64s) -> Int64s:
    """The subsets' empty cell that lacks the fewest items, with a bit put in for the item that the subset lacks."""
    place = (np.bitwise_count(of_subsets) - np.uint8(1)).argmin(axis=1)  # none wraps round to 255
    cell = of_subsets[np.arange(len(place)), place]
    return (cell >> place << place + 1) | (cell & (1 << place) - 1)  # type: ignore[no-any-return]
