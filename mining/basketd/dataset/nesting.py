"""Which levels are the shop's own hierarchy of kinds, as against attributes such as a package size or a brand."""

from itertools import combinations

import numpy as np

from basketd.numeric.arrays import Int32s

LEAST_TOLD = 0.8  # the share of wrong guesses at a product's coarser group that its finer group must put right


def nested_levels(groups: dict[str, Int32s]) -> list[str]:
    """Of each level's groups by code, finest first: the levels that lie within another or hold one, or else all."""
    nested: set[str] = set()
    for finer, coarser in combinations(groups, 2):
        if _lies_within(groups[finer], groups[coarser]):
            nested |= {finer, coarser}
    return [level for level in groups if level in nested] or list(groups)


def _lies_within(finer: Int32s, coarser: Int32s) -> bool:
    """By Goodman and Kruskal's lambda, since real product files never nest without a slip."""
    has_both = (finer >= 0) & (coarser >= 0)
    pairs, products = np.unique(finer[has_both].astype(np.int64) << 32 | coarser[has_both], return_counts=True)
    if not len(pairs):
        return False
    right_with = np.maximum.reduceat(products, np.flatnonzero(np.diff(pairs >> 32, prepend=-1))).sum()
    right_without = np.bincount(coarser[has_both]).max()
    return bool(right_with - right_without > LEAST_TOLD * (products.sum() - right_without))
