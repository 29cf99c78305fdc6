"""The arrays that the depth-first search works on. Kernels allocate nothing, and can pause between any two sets."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bits, Int32s, Int64s

NO_BITMAP = 0  # a row of `Projection.bitmaps` that is written to and never read

FRAME = np.dtype(
    [
        ("size", "i8"),
        ("support", "i8"),
        ("first", "i8"),  # its extensions begin here in `Path.extensions`, with those that it may take
        ("next", "i8"),  # the next to take
        ("barred", "i8"),  # from here on, those that belong to other branches. They only judge closed and maximal sets
        ("end", "i8"),
    ]
)
BOUNDS = np.dtype([("min_support", "i8"), ("min_size", "i8"), ("max_size", "i8")])


class Baskets(NamedTuple):
    """The baskets that are searched, with their frequent items only. Those are numbered from the commonest."""

    lines: Int32s  # each basket's items, ascending, and then the number of items as an end mark
    ends: Int64s  # item n is in the baskets that begin at the lines starts[ends[n] : ends[n + 1]]
    starts: Int64s
    allowed: int  # how many of the items may be in a set. Those after them only judge closed and maximal sets
    id_ranks: Int32s  # by item: its place in `codes`
    codes: Int32s  # of those items and the required ones, in the order of their ids


class Goal(NamedTuple):
    """Which sets are wanted."""

    threshold: int  # what makes a set frequent
    closed: bool  # also true for maximal sets, which are all closed
    maximal: bool
    bounds: Array  # one record of BOUNDS, which may narrow during the search


class Projection(NamedTuple):
    """The baskets of the path's first item, both ways round."""

    offsets: Int64s  # basket b holds the items lines[offsets[b] : offsets[b + 1]]
    lines: Int32s
    bitmaps: Bits  # rows of equal length, end to end, with a bit for each basket
    bitmap_of: Int64s  # by item: its row there, or NO_BITMAP
    counts: Int64s  # by item; scratch
    seen: Int32s  # scratch


class Path(NamedTuple):
    """The sets from the required items, at depth 0, down to the current one."""

    depth: Int64s  # one cell
    frames: Array  # FRAME by depth
    members: Int32s  # a row by depth: the set's id ranks, ascending
    covers: Bits  # a row by depth: the projection's baskets that hold the set
    extensions: Int64s  # the items with which each set is frequent, and how frequent: see `extension`


class Found(NamedTuple):
    """Room for itemsets."""

    offsets: Int64s
    items: Int32s
    support: Int64s


class Signals(NamedTuple):
    """One cell each, shared by the threads."""

    tickets: Int64s  # the next first item
    pause: Int64s  # set by a thread that has no room left
    halt: Int64s


def new_projection(baskets: Baskets) -> Projection:
    """Room for any item's. Only the pages that are written cost anything.

    The item at place n has at most 1/n of the lines and n commoner items, so their bitmaps take a bit for each line.
    Any other item gets a bitmap only if that has no more words than the item has lines.
    """
    items = len(baskets.id_ranks)
    most_baskets = int(np.diff(baskets.ends).max())
    return Projection(
        offsets=np.zeros(most_baskets + 1, np.int64),
        lines=np.empty(len(baskets.lines), np.int32),
        bitmaps=np.empty(len(baskets.lines) + len(baskets.lines) // 32 + 2 * items + 2, np.uint64),
        bitmap_of=np.zeros(items + 1, np.int64),
        counts=np.zeros(items + 1, np.int64),
        seen=np.empty(items + 2, np.int32),
    )


def new_path(baskets: Baskets, required: Int32s, longest: int) -> Path:
    """`required` are id ranks, ascending. No set has more than `longest` other items."""
    depths = longest + 2
    path = Path(
        depth=np.zeros(1, np.int64),
        frames=np.zeros(depths, FRAME),
        members=np.empty((depths, len(required) + longest + 1), np.int32),
        covers=np.empty((depths, int(np.diff(baskets.ends).max()) // 64 + 1), np.uint64),
        extensions=np.empty(depths * len(baskets.id_ranks) + 1, np.int64),
    )
    path.frames["size"][0] = len(required)
    path.members[0, : len(required)] = required
    return path
