"""A list of itemsets with their figures, as flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basketd.numeric.arrays import Array, Int32s, Int64s, for_kernel, offsets_of
from basketd.numeric.jit import at, kernel


@dataclass(frozen=True)
class Itemsets:
    """Itemset `n` holds the item codes `items[offsets[n]:offsets[n + 1]]`."""

    offsets: Int64s
    items: Int32s
    support: Int64s
    utility: Int64s | None = None

    def __len__(self) -> int:
        return len(self.support)

    @property
    def sizes(self) -> Int64s:
        return np.diff(self.offsets)

    def holding(self, codes: Array) -> Int64s:
        """How many of these distinct items each itemset holds."""
        if not len(codes):
            return np.zeros(len(self), np.int64)
        return np.diff(offsets_of(np.isin(self.items, codes))[self.offsets])

    def shares_by_chance(self, item_support: Array, baskets: int) -> Array:
        """For each itemset, the product of its items' shares of the baskets."""
        shares = np.empty(len(self))
        rows = for_kernel(self.offsets, np.int64), for_kernel(self.items, np.int32)
        _multiply_shares(*rows, for_kernel(item_support, np.int64), int(baskets), shares)
        return shares

    def take(self, rows: Array) -> Itemsets:
        starts = self.offsets[rows]
        offsets = offsets_of(self.offsets[1:][rows] - starts)
        items = np.empty(offsets[-1], np.int32)
        _copy_rows(for_kernel(self.items, np.int32), for_kernel(starts, np.int64), offsets, items)
        utility = None if self.utility is None else self.utility[rows]
        return Itemsets(offsets, items, self.support[rows], utility)

    @classmethod
    def of_singles(cls, codes: Array, item_support: Array) -> Itemsets:
        """Each of these items by itself. `item_support` is by code."""
        return cls.of_levels([(codes[:, None], item_support[codes])])

    @classmethod
    def of_levels(cls, levels: Sequence[tuple[Array, Array]]) -> Itemsets:
        """From (codes, supports) pairs, where `codes` is a matrix with a row for each itemset of one size."""
        levels = [(np.zeros((0, 1), np.int32), np.zeros(0, np.int64)), *levels]
        sizes = np.concatenate([np.full(len(codes), codes.shape[1]) for codes, _ in levels])
        items = np.concatenate([codes.ravel() for codes, _ in levels], dtype=np.int32)
        return cls(offsets_of(sizes), items, np.concatenate([support for _, support in levels], dtype=np.int64))


@kernel
def _copy_rows(items: Int32s, starts: Int64s, offsets: Int64s, taken: Int32s) -> None:
    for row in range(len(starts)):
        shift = starts[row] - offsets[row]
        for cell in range(offsets[row], offsets[row + 1]):
            taken[at(cell)] = items[at(cell + shift)]


@kernel
def _multiply_shares(offsets: Int64s, items: Int32s, item_support: Int64s, baskets: int, products: Array) -> None:
    for row in range(len(products)):
        product = 1.0
        for cell in range(offsets[row], offsets[row + 1]):
            product *= item_support[at(items[at(cell)])] / baskets
        products[row] = product


def joined(parts: Sequence[Itemsets]) -> Itemsets:
    """Lists end to end, with their supports."""
    if len(parts) == 1:
        return parts[0]
    parts = [Itemsets.of_levels([]), *parts]
    return Itemsets(
        offsets=offsets_of(np.concatenate([part.sizes for part in parts])),
        items=np.concatenate([part.items for part in parts]),
        support=np.concatenate([part.support for part in parts]),
    )
