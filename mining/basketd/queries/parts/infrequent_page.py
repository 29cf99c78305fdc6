"""The first rows of IFS. It is mostly pairs, millions of them, and only those that may reach the page are spelled."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.ndi.pairs import cell_of, cells_for
from basketd.dataset.catalog import Catalog
from basketd.numeric.arrays import Array, Int64s
from basketd.numeric.budget import Budget
from basketd.queries.parts.itemset_lists import Sieve, in_order, sort_keys

if TYPE_CHECKING:
    from basketd.analysis.ndi import Borders

CELLS_AT_ONCE = 1 << 17


def first_infrequent(
    catalog: Catalog, borders: Borders, sieve: Sieve, sort: str, needed: int, budget: Budget
) -> Itemsets:
    """At least the first `needed` members that pass the sieve, in no stated order."""
    rest = sieve.sift(borders.listing("ifs", with_pairs=False))
    if not sieve.min_size <= 2 <= (sieve.max_size or 2):
        return rest
    budget.afford((4 if borders.pair_cells is not None else 8) * cells_for(len(borders.codes)))
    (support, active), best, floor = borders.pair_supports(), joined([]), 0
    row_starts = cell_of(np.arange(len(active)), np.zeros(1, np.int64))
    held = _cells_with(borders.codes, sieve.required[0]) if len(sieve.required) else None
    for start in range(0, len(support) if held is None else 1, CELLS_AT_ONCE):
        budget.check()
        values = support[start : start + CELLS_AT_ONCE] if held is None else support[held]
        places = np.flatnonzero((values >= floor) & (values < borders.min_support))
        cells = places + start if held is None else held[places]
        larger = np.searchsorted(row_starts, cells, "right") - 1
        slots = np.stack([larger, cells - row_starts[larger]], axis=1)
        is_member = active[slots[:, 0]] & active[slots[:, 1]]
        pairs = Itemsets.of_levels([(borders.codes[slots[is_member]], support[cells[is_member]])])
        found = joined([best, sieve.sift(pairs)])
        best = found.take(
            in_order(catalog, found, sort_keys(sort, found, borders.item_support, borders.baskets), needed)
        )
        if len(best) == needed:
            floor = min(int(best.support[-1]), 1) if sort == "lift" else int(best.support[-1])
    return joined([rest, best])


def _cells_with(codes: Array, code: int) -> Int64s:
    """The triangle's cells for the pairs that hold this item."""
    slot, others = np.flatnonzero(codes == code), np.flatnonzero(codes != code)
    return cell_of(np.maximum(others, slot), np.minimum(others, slot)) if len(slot) else slot
