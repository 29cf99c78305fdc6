"""Itemsets in order: by their figures, and then by their sorted item names, since codes mean nothing."""

from collections.abc import Sequence

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.numeric.arrays import Array, Bools, Int64s, for_kernel
from basketd.numeric.jit import at, kernel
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
        rows[tied] = _by_names(itemsets, rows[tied], starts_tie[tied], name_order)
    return rows[:limit]


def sorted_ranks(itemsets: Itemsets, name_order: Array) -> Int64s:
    """The ranks of each itemset's items, ascending."""
    ranks = name_order[itemsets.items].astype(np.int64, copy=False)
    _sort_rows(for_kernel(itemsets.offsets, np.int64), ranks)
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


def _by_names(itemsets: Itemsets, rows: Int64s, starts_tie: Bools, name_order: Array) -> Int64s:
    """Order each tie by as many names as fit in one integer, and go on with those that are still tied."""
    tied = itemsets.take(rows)
    ranks = sorted_ranks(tied, name_order)
    longest = int(tied.sizes.max())
    bits = len(name_order).bit_length()
    order = np.arange(len(rows))
    places = np.arange(len(rows))
    depth = 0
    while len(places) and depth < longest:
        keys = np.cumsum(starts_tie[places], dtype=np.int64)
        names = (63 - int(keys[-1]).bit_length()) // bits
        open_rows = order[places]
        _append_names(tied.offsets, ranks, open_rows, depth, names, bits, keys)
        depth += names
        by_key = np.argsort(keys)
        order[places] = open_rows[by_key]
        starts_tie[places[1:]] = np.diff(keys[by_key]) != 0
        places = _open_ties(starts_tie[places], places)
    return rows[order]


@kernel
def _append_names(
    offsets: Int64s, ranks: Int64s, rows: Int64s, depth: int, names: int, bits: int, keys: Int64s
) -> None:
    """Shift so many of each row's ranks, from `depth` on, into its key. A row that has ended comes first."""
    for number in range(len(rows)):
        first = offsets[at(rows[number])] + depth
        end = offsets[at(rows[number] + 1)]
        for cell in range(first, first + names):
            keys[number] = keys[number] << bits | (ranks[at(cell)] + 1 if cell < end else 0)
