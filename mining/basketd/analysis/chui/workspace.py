"""One thread's memory for the search. Kernels never allocate: one that runs out of room says so and is run again."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from basketd.numeric.arrays import Array, Bits, Int32s, Int64s, roomy_zeros


def _records(*fields: tuple[str, str]) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


# A projected basket, or several that have become equal. Its entries are the items that may still extend the set.
ROW = _records(("gain", "i8"), ("loss", "i8"), ("mark", "u8"), ("weight", "i4"), ("start", "i4"), ("end", "i4"))
# A tuple of an extension's CH-List: the row (Tid), the extension's entry in it (EU), and EU + RU.
TUPLE = _records(("row", "i4"), ("entry", "i4"), ("bound", "i8"))
# An extension of a set on the stack, with its CH-List.
CHILD = _records(("bound", "i8"), ("item", "i4"), ("support", "i4"), ("edge", "i4"), ("start", "i4"), ("end", "i4"))
# A set on the stack. Its children are `first` to `children`; the last four say how far each stack is filled.
FRAME = _records(
    *((name, "i8") for name in ("node", "size", "score", "first", "next", "children", "rows", "entries", "tuples"))
)
# An item of the current leaf's baskets, by code. `local` numbers those that can matter below the leaf.
SEEN = _records(("twu", "i8"), ("support", "i4"), ("local", "i4"))
# The same item by its local number, with its sums for the set that is being extended.
LOCAL = _records(("twu", "i8"), ("support", "i4"), ("cursor", "i4"))


class Stack(NamedTuple):
    """The projections along the current path."""

    frames: Array
    children: Array
    tuples: Array
    rows: Array
    masks: Bits  # for each row, a bit for each local item that is in all its baskets and not in the set
    items: Int32s  # of the entries, like the next two
    gains: Int64s
    losses: Int64s
    table: Int32s  # for finding equal rows


class Items(NamedTuple):
    """Scratch with a cell for each item. All but `codes` and `values` are zero between two leaves."""

    roles: Array  # by code
    seen: Array
    touched: Int32s
    ranks: Bits
    codes: Int32s  # by local number, like the next three
    sums: Array
    fates: Array
    values: Int64s
    common: Bits


def new_stack(cells: int) -> Stack:
    kinds: tuple[DTypeLike, ...] = (FRAME, CHILD, TUPLE, ROW, np.uint64, np.int32, np.int64, np.int64, np.int32)
    sizes = (cells // 64, cells // 8, cells, cells // 2, cells // 2, cells, cells, cells, 2 * cells)
    return Stack._make(roomy_zeros(size, kind, filled=0) for size, kind in zip(sizes, kinds, strict=True))


BYTES_PER_STACK_CELL = -(-sum(array.nbytes for array in new_stack(64)) // 64)


def new_items(codes: int) -> Items:
    kinds = (np.int8, SEEN, np.int32, np.uint64, np.int32, LOCAL, np.int8, np.int64, np.uint64)
    return Items(*(np.zeros(codes + 1, kind) for kind in kinds))


class Aim(NamedTuple):
    """What the kernels look for."""

    min_baskets: int
    min_size: int
    max_size: int
    closed: bool
    keep_frontier: bool  # record leaves too, so that later slides can be passed through the tree
    wanted_score: int  # the number of required items, each of which scores 1
    scores: Int32s  # by code
    bar: Int64s  # one cell: the min utility, which a top-k search raises for all threads
