"""Inclusion-exclusion on tables of supports. Column `m` of a table is the support of an itemset without the
items whose bits are set in `m`, so column 0 is the itemset's own."""

import numpy as np

from basketd.numeric.arrays import Int64s


def cells_of(table: Int64s) -> Int64s:
    """Column `m` becomes the number of baskets that hold none of the items in `m` and all of the others."""
    cells = table.copy()
    for bit in range(table.shape[1].bit_length() - 1):
        halves = cells.reshape(len(cells), -1, 2, 1 << bit)
        halves[:, :, 1] -= halves[:, :, 0]
    return cells


def signs(columns: int) -> Int64s:
    """+1 for each column that lacks an odd number of items, and −1 for the others."""
    return np.bitwise_count(np.arange(columns)).astype(np.int64) % 2 * 2 - 1


def rules_of(table: Int64s) -> Int64s:
    """What each column's deduction rule gives: an upper bound where its sign is +1, else a lower one."""
    return table[:, :1] + signs(table.shape[1]) * cells_of(table)
