"""Itemsets in order: by their figures, and then by their sorted item names, since codes mean nothing."""

from collections.abc import Sequence

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.numeric.jit import kernel
from basketd.numeric.sorting import sort_range


def first_rows(itemsets: Itemsets, keys: Sequence[Array], name_order: Array, limit: int | None = None) -> Int64s:
    """The first `limit` rows by `keys`, each descending. `name_order` is each code's rank by id."""
    rows = contenders(keys, limit)
    rows = rows[np.lexsort([-key[rows] for key in reversed(keys)])]
    starts_tie = np.zeros(len(rows), np.bool_)
    starts_tie[:1] = True
    for key in keys:
        starts_tie[1:] |= np.diff(key[rows]) != 0
    tied = _open_ties(starts_tie, np.arange(len(rows)), limit)
    if len(tied):
        rows[tied] = rows[tied][_by_names(itemsets.take(rows[tied]), starts_tie[tied], name_order)]
    return rows[:limit]


def sorted_ranks(itemsets: Itemsets, name_order: Array) -> Int64s:
    """The ranks of each itemset's items, ascending."""
    ranks = name_order[itemsets.items].astype(np.int64, copy=False)
    _sort_rows(np.require(itemsets.offsets, np.int64, ["C", "A", "W"]), ranks)
    return ranks


@kernel
def _sort_rows(offsets: Int64s, values: Int64s) -> None:
    for row in range(len(offsets) - 1):
        sort_range(values, offsets[row], offsets[row + 1])


def contenders(keys: Sequence[Array], limit: int | None) -> Int64s:
    """The rows that may be among the first `limit` by these keys, however the last ties are broken."""
    key = keys[0]
    if not limit or limit >= len(key):
        return np.arange(len(key) if limit != 0 else 0)
    last = np.partition(key, -limit)[-limit]
    ahead = np.flatnonzero(key > last)
    tied = np.flatnonzero(key == last)
    if len(keys) > 1:
        tied = tied[contenders([later[tied] for later in keys[1:]], limit - len(ahead))]
    return np.sort(np.concatenate([ahead, tied]))


def _open_ties(starts_tie: Array, places: Int64s, limit: int | None = None) -> Int64s:
    """The places that share their tie with another, unless the whole tie lies past the limit."""
    shared: Bools = ~(starts_tie & np.append(starts_tie[1:], True))
    if limit is not None:
        shared[limit:] &= ~np.logical_or.accumulate(starts_tie[limit:])
    return places[shared]


def _by_names(itemsets: Itemsets, starts_tie: Array, name_order: Array) -> Int64s:
    """Order each tie by as many names as fit in one integer, and go on with those that are still tied."""
    ranks, sizes = np.append(sorted_ranks(itemsets, name_order) + 1, 0), itemsets.sizes
    order, places = np.arange(len(itemsets)), np.arange(len(itemsets))
    bits, depth = len(name_order).bit_length(), 0
    while len(places) and depth < (longest := sizes[order[places]].max()):
        rows, key = order[places], np.cumsum(starts_tie[places])
        for _ in range(min((63 - int(key[-1]).bit_length()) // bits, longest - depth)):
            key = key << bits | ranks[np.where(depth < sizes[rows], itemsets.offsets[rows] + depth, -1)]
            depth += 1
        by_key = np.argsort(key)
        order[places] = rows[by_key]
        starts_tie[places[1:]] = np.diff(key[by_key]) != 0
        places = _open_ties(starts_tie[places], places)
    return order
