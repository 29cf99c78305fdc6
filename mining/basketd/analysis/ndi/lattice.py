"""The itemsets whose supports are kept up to date, each linked to its subsets."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, take_rows, with_room

NDIS, DIS, IFS, DORMANT = range(4)
"""A dormant set is no longer a candidate. It is still counted, so that its return costs no pass over history."""


class Lattice(NamedTuple):
    """Row 0 is the empty set, and every row comes after all its subsets. Items are known by their slots.

    Besides items and pairs that have been frequent, it holds each set whose subsets have all been explored.
    """

    offsets: Int64s  # a row's cells in `paths` and `subsets`, one for each item
    paths: Int32s  # its slots: those of the set that it was found from, then one more
    subsets: Int32s  # cell j: the row of the set without its j-th smallest slot
    support: Int64s
    border: Array  # NDIS, DIS, IFS or DORMANT
    explored: Bools  # it has been in NDIS, and its supersets were generated
    verdict: Int64s  # > 0: not derivable until so many baskets have left in all. Else derivable until -verdict came.

    @classmethod
    def blank(cls, rows: int, cells: int) -> Lattice:
        return cls(
            offsets=np.zeros(rows + 1, np.int64),
            paths=np.empty(cells, np.int32),
            subsets=np.empty(cells, np.int32),
            support=np.zeros(rows, np.int64),
            border=np.full(rows, NDIS, np.int8),
            explored=np.zeros(rows, np.bool_),
            verdict=np.zeros(rows, np.int64),
        )

    def cut(self, rows: int, cells: int) -> Lattice:
        """The first rows, which have so many cells."""
        return Lattice(
            offsets=self.offsets[: rows + 1],
            paths=self.paths[:cells],
            subsets=self.subsets[:cells],
            support=self.support[:rows],
            border=self.border[:rows],
            explored=self.explored[:rows],
            verdict=self.verdict[:rows],
        )

    def with_room(self, rows: int, cells: int) -> Lattice:
        """For so many in all. The new rows are in NDIS, unexplored and without a verdict."""
        return Lattice(
            offsets=with_room(self.offsets, rows + 1),
            paths=with_room(self.paths, cells, cleared=False),
            subsets=with_room(self.subsets, cells, cleared=False),
            support=with_room(self.support, rows),
            border=with_room(self.border, rows),
            explored=with_room(self.explored, rows),
            verdict=with_room(self.verdict, rows),
        )


class GrowingLattice:
    """Rows are only appended, so a view's `offsets` and `paths` stay true for those who hold them."""

    def __init__(self, lattice: Lattice | None = None) -> None:
        if lattice is None:
            lattice = Lattice.blank(rows=1, cells=0)
            lattice.explored[0] = True
        self.view = self._room = lattice

    def __len__(self) -> int:
        return len(self.view.support)

    def longer(self, rows: int, cells: int) -> Lattice:
        """The view with so many more. They are to be filled in, and count once this is made the `view`."""
        rows_before = len(self)
        cells_before = len(self.view.paths)
        self._room = self._room.with_room(rows_before + rows, cells_before + cells)
        self.view = self._room.cut(rows_before, cells_before)
        return self._room.cut(rows_before + rows, cells_before + cells)

    def append(self, offsets: Int64s, paths: Array, subsets: Array, support: Array) -> None:
        rows = len(self)
        cells = len(self.view.paths)
        self.view = self.longer(len(support), len(paths))
        self.view.offsets[rows:] = cells + offsets
        self.view.paths[cells:] = paths
        self.view.subsets[cells:] = subsets
        self.view.support[rows:] = support

    def keeping(self, kept: Bools, new_slot: Array) -> GrowingLattice:
        """Only these rows, which must include their subsets. Slots are renumbered without changing their order."""
        old = self.view
        offsets, cells = take_rows(old.offsets, np.flatnonzero(kept))
        new_row = np.cumsum(kept, dtype=np.int32) - np.int32(1)
        lattice = Lattice(
            offsets=offsets,
            paths=new_slot[old.paths[cells]].astype(np.int32),
            subsets=new_row[old.subsets[cells]],
            support=old.support[kept],
            border=old.border[kept],
            explored=old.border[kept] == NDIS,
            verdict=old.verdict[kept],
        )
        return GrowingLattice(lattice)
