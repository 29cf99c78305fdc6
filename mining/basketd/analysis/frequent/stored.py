"""The frequent sets that the borders already hold, and where to look for the rest."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from basketd.analysis.frequent.search import search
from basketd.analysis.frequent.wanted import Kind, Wanted
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ndi import Borders
from basketd.analysis.ndi.lattice import DIS, IFS, Lattice
from basketd.dataset.catalog import Catalog
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, kernel


class StoredSets:
    """Spares a search the baskets that can add nothing to the borders.

    A frequent set outside NDIS holds a set of DIS. So if an item of each set of DIS is marked, the sets without a
    marked item are all in NDIS, and the others can be counted in the baskets that hold one. Where DIS is empty, as it
    mostly is in a long history, no basket is read.
    """

    def __init__(self, borders: Borders, wanted: Wanted) -> None:
        self._borders = borders
        self._wanted = wanted
        judges_by_supersets = wanted.kind is not Kind.ALL
        left_out = wanted.banned[:0] if judges_by_supersets else wanted.banned
        lattice = frequent_rows(borders, rows_that_go_with(borders, wanted.required), left_out)
        stored = itemsets_of_rows(lattice, borders.codes)
        sizes = stored.sizes
        self._derivable = stored.take(np.flatnonzero(lattice.border == DIS))
        is_known = (sizes >= wanted.min_size) & (sizes <= wanted.max_size)
        is_known &= (stored.holding(wanted.required) == len(wanted.required)) & (stored.holding(wanted.banned) == 0)
        if judges_by_supersets:
            is_known &= (stored.holding(self._marks()) == 0) & ~_is_extended(lattice, wanted.kind)
        self.known = stored.take(np.flatnonzero(is_known))  # some of the wanted sets, by which to narrow the bounds

    def completed(self, catalog: Catalog, budget: Budget) -> Iterator[Itemsets]:
        """All the wanted sets, in parts and in no stated order. Some may lie outside bounds that have narrowed."""
        marks = self._marks()
        known = self.known.take(np.flatnonzero(self.known.support >= self._wanted.min_support))
        yield known.take(np.flatnonzero(known.holding(marks) == 0))
        if len(marks):
            for part in search(catalog, self._borders.history, self._wanted, budget, holding_any=marks):
                yield part.take(np.flatnonzero(part.holding(marks)))

    def _marks(self) -> Array:
        """The rarest item of each set of DIS that is within the bounds.

        For closed and maximal sets it is all items of DIS. Then an unmarked set's frequent extensions are in NDIS too.
        """
        derivable = self._derivable
        if self._wanted.kind is not Kind.ALL:
            return np.flatnonzero(np.bincount(derivable.items))
        matters = (derivable.support >= self._wanted.min_support) & (derivable.sizes < self._wanted.max_size)
        by_rarity = self._borders.item_support[derivable.items] << 32 | derivable.items
        return np.unique(np.minimum.reduceat(by_rarity, derivable.offsets[:-1])[matters] & 0xFFFFFFFF)


def _is_extended(lattice: Lattice, kind: Kind) -> Bools:
    """For each row, whether another keeps it from being closed, or maximal."""
    has_same_support = lattice.support[lattice.subsets] == np.repeat(lattice.support, np.diff(lattice.offsets))
    is_extended = np.zeros(len(lattice.support), np.bool_)
    is_extended[lattice.subsets[has_same_support | (kind is Kind.MAXIMAL)]] = True
    return is_extended


def itemsets_of_rows(lattice: Lattice, codes: Int32s) -> Itemsets:
    """The first is the empty set."""
    return Itemsets(lattice.offsets, codes[lattice.paths], lattice.support)


def rows_that_go_with(borders: Borders, codes: Array) -> Bools:
    """By row: whether the set is frequent, and may still be so with all of these items. Then so are its subsets."""
    goes_with_all: Bools = borders.border < IFS
    for code in codes:
        slots = np.flatnonzero(borders.codes == code)
        if not len(slots):
            goes_with_all[1:] = False
            break
        with_item = np.full(len(goes_with_all), IFS, np.int8)
        rows = np.flatnonzero(borders.border < IFS)
        _find_borders_with(slots[0], borders.offsets, borders.paths, borders.subsets, borders.border, rows, with_item)
        goes_with_all &= with_item < IFS
        goes_with_all[0] = True
    return goes_with_all


@kernel
def _find_borders_with(
    slot: int, offsets: Int64s, paths: Int32s, subsets: Int32s, border: Array, rows: Int64s, with_item: Array
) -> None:
    """For each of the frequent `rows`, the border of its set with this item added. It starts as IFS.

    A set that is not stored is in IFS if all its subsets are in NDIS. If one is derivable, DIS stands for "not known".
    """
    for row in rows:
        holds_item = False
        place = 0
        for cell in range(offsets[at(row)], offsets[at(row + 1)]):
            holds_item |= paths[at(cell)] == slot
            place += paths[at(cell)] < slot
        if holds_item:
            with_item[at(row)] = border[at(row)]
            with_item[at(subsets[at(offsets[at(row)] + place)])] = border[at(row)]
    for row in rows:
        if with_item[at(row)] == IFS:
            worst = border[at(row)]
            for cell in range(offsets[at(row)], offsets[at(row + 1)]):
                worst = max(worst, with_item[at(subsets[at(cell)])])
            with_item[at(row)] = DIS if worst == DIS else IFS


def frequent_rows(borders: Borders, chosen: Bools, banned: Array) -> Lattice:
    """These rows, without those that hold a banned item, as a lattice of their own. They must include their subsets."""
    rows = np.flatnonzero(chosen)
    lattice = Lattice.blank(len(rows), len(borders.paths))
    allowed = ~np.isin(borders.codes, banned)
    new_row = np.empty(len(borders.border), np.int32)
    count = _copy_rows(borders.offsets, borders.paths, borders.subsets, rows, allowed, new_row, lattice)
    lattice.support[:count] = borders.support[rows[:count]]
    lattice.border[:count] = borders.border[rows[:count]]
    return lattice.cut(count, int(lattice.offsets[count]))


@kernel
def _copy_rows(
    offsets: Int64s, paths: Int32s, subsets: Int32s, rows: Int64s, allowed: Bools, new_row: Int32s, copy: Lattice
) -> int:
    """Returns how many of the `rows` were allowed, and moves those to the front."""
    count = 0
    for row in rows:
        first = offsets[at(row)]
        size = offsets[at(row + 1)] - first
        start = copy.offsets[at(count)]
        is_allowed = True
        for place in range(size):
            slot = paths[at(first + place)]
            is_allowed &= allowed[at(slot)]
            copy.paths[at(start + place)] = slot
            copy.subsets[at(start + place)] = new_row[at(subsets[at(first + place)])]
        if is_allowed:
            new_row[at(row)] = count
            rows[at(count)] = row
            count += 1
            copy.offsets[at(count)] = start + size
    return count
