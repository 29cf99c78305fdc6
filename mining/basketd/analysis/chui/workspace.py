"""One thread's memory for the search. Kernels never allocate: one that runs out of room says so and is run again."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from basketd.numeric.arrays import Array, Bits, Int32s, Int64s, roomy_zeros


def _records(*fields: tuple[str, str]) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


ROW = _records(  # a projected basket, or several that have become equal
    ("gain", "i8"),  # the positive utilities of the set's items in them
    ("loss", "i8"),  # and the negative ones, without their sign
    ("mark", "u8"),  # the sum of the baskets' marks
    ("weight", "i4"),  # how many baskets
    ("start", "i4"),  # its entries: the items that may still extend the set
    ("end", "i4"),
)
TUPLE = _records(  # one of an extension's CH-List
    ("row", "i4"),  # the paper's Tid
    ("entry", "i4"),  # the extension's own entry in that row, which has its EU
    ("bound", "i8"),  # EU + RU
)
CHILD = _records(  # an extension of a set on the stack
    ("bound", "i8"),  # ΣEU + ΣRU
    ("item", "i4"),  # its local number
    ("support", "i4"),
    ("edge", "i4"),  # in the tree
    ("start", "i4"),  # its CH-List, among the tuples
    ("end", "i4"),
)
FRAME = _records(  # a set on the stack
    ("node", "i8"),
    ("size", "i8"),
    ("required", "i8"),  # how many of the required items it holds
    ("first", "i8"),  # its first child
    ("next", "i8"),  # the child to be extended next
    ("children", "i8"),  # where its children end. The last three say how far those stacks are filled.
    ("rows", "i8"),
    ("entries", "i8"),
    ("tuples", "i8"),
)
SEEN = _records(  # an item of the current leaf's baskets
    ("twu", "i8"),  # in those baskets
    ("support", "i4"),
    ("local", "i4"),  # its local number plus one, or 0 if it cannot matter below the leaf
)
LOCAL = _records(  # an item's sums for the set that is being extended
    ("twu", "i8"),
    ("support", "i4"),
    ("cursor", "i4"),  # where its next tuple goes, or -1 if it gets no CH-List
)


class Stack(NamedTuple):
    """The projections along the current path, one after another."""

    frames: Array  # FRAME, by depth
    children: Array  # CHILD
    tuples: Array  # TUPLE
    rows: Array  # ROW
    masks: Bits  # for each row, a bit for each local item that is in all its baskets and not in the set
    items: Int32s  # by entry: its item's local number
    gains: Int64s  # by entry: its positive utility
    losses: Int64s  # by entry: its negative utility, without the sign
    table: Int32s  # a hash table for finding equal rows; while a leaf is gathered, its tids


class ItemScratch(NamedTuple):
    """A cell for each item. Below a leaf, the few items that can matter have local numbers from 0.

    `roles`, `seen`, `ranks` and `sums` are zero between two leaves.
    """

    roles: Array  # by code: whether it is in the leaf's set, or comes earlier or later
    seen: Array  # SEEN, by code
    touched: Int32s  # the codes that have a role, those of the set first
    ranks: Bits  # a bit for each rank, to sort by
    codes: Int32s  # by local number, like the next three
    sums: Array  # LOCAL
    fates: Array  # whether the current step drops it, keeps it or takes it into the closure
    values: Int64s  # its utility in the basket that is being written
    common: Bits  # a mask of the items in all baskets of the current extension
    subsumers: Int32s  # by a hash of a leaf's first basket: the earliest item that subsumed such a leaf. Only a hint


def new_stack(cells: int) -> Stack:
    def zeros(size: int, kind: DTypeLike) -> Array:
        return roomy_zeros(size, kind, filled=0)

    return Stack(
        frames=zeros(cells // 64, FRAME),
        children=zeros(cells // 8, CHILD),
        tuples=zeros(cells, TUPLE),
        rows=zeros(cells // 2, ROW),
        masks=zeros(cells // 2, np.uint64),
        items=zeros(cells, np.int32),
        gains=zeros(cells, np.int64),
        losses=zeros(cells, np.int64),
        table=zeros(2 * cells, np.int32),
    )


BYTES_PER_STACK_CELL = -(-sum(array.nbytes for array in new_stack(64)) // 64)


def new_item_scratch(codes: int) -> ItemScratch:
    size = codes + 1
    return ItemScratch(
        roles=np.zeros(size, np.int8),
        seen=np.zeros(size, SEEN),
        touched=np.zeros(size, np.int32),
        ranks=np.zeros(size, np.uint64),
        codes=np.zeros(size, np.int32),
        sums=np.zeros(size, LOCAL),
        fates=np.zeros(size, np.int8),
        values=np.zeros(size, np.int64),
        common=np.zeros(size, np.uint64),
        subsumers=np.full(1024, -1, np.int32),
    )


class Criteria(NamedTuple):
    """What the kernels look for."""

    min_baskets: int
    min_size: int
    max_size: int
    closed: bool
    keep_frontier: bool  # record leaves too, so that later slides can be passed through the tree
    omitted_support: int  # but no weak leaf that is in so few baskets
    required_items: int  # how many a result must hold
    is_required: Int32s  # by code, 1 or 0
    threshold: Int64s  # one cell: the paper's minutil, which a top-k search raises for all threads
