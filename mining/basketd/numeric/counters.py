"""Figures by item code, kept so that a small change costs the same however many items there are."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from basketd.numeric.arrays import Array, Int64s, union_of

FEW_CODES = 8192  # up to here, a pass over all codes is quicker than any bookkeeping
LARGE_SHARE = 1 / 8  # so it is after a change to this share of them
KEPT_COPIES = 4


@dataclass
class _Copy:
    cells: Int64s
    lent: Callable[[], Int64s | None]  # a weak reference to the array that a view was given
    behind: list[Array] = field(default_factory=list)  # the codes that have changed since
    changes: int = 0  # how many those are


class Counters:
    """Rows of numbers with a column for each code. One thread writes them, and says which codes it `changed`."""

    def __init__(self, rows: int) -> None:
        self._cells = np.zeros((rows, 0), np.int64)
        self._size = 0
        self._copies: list[_Copy] = []
        self._leaders: dict[int, tuple[Int64s, int]] = {}  # by row: some codes, and a figure that no other exceeds
        self._changes_are_small = False

    def covering(self, size: int) -> Int64s:
        """The rows themselves, with zeros for any codes that are new."""
        if size > self._cells.shape[1]:
            cells = np.zeros((len(self._cells), size + size // 4), np.int64)
            cells[:, : self._size] = self.rows
            self._cells = cells
            self._copies = []
        self._size = max(size, self._size)
        return self.rows

    @property
    def rows(self) -> Int64s:
        return self._cells[:, : self._size]

    def is_small_change(self, codes: int) -> bool:
        return self._size > FEW_CODES and codes < LARGE_SHARE * self._size

    def changed(self, codes: Array | None) -> None:
        """Call it after writing. None stands for any code."""
        self._changes_are_small = codes is not None and self.is_small_change(len(codes))
        if codes is None or not self._changes_are_small:
            self._copies = []
            self._leaders = {}
            return
        for copy in self._copies:
            copy.behind.append(codes)
            copy.changes += len(codes)
        self._copies = [copy for copy in self._copies if self.is_small_change(copy.changes)]
        for row, (leaders, rest_at_most) in self._leaders.items():
            risen = codes[self._cells[row, codes] > rest_at_most]
            if (leaders.take(leaders.searchsorted(risen), mode="clip") != risen).any():
                self._leaders[row] = union_of(leaders, risen), rest_at_most

    def copy(self) -> Int64s:
        """The rows as they are now, for a view. A copy that no view holds any more is mended and lent again."""
        if not self._changes_are_small:
            return self.rows.copy()
        spare = next((copy for copy in self._copies if copy.lent() is None), None)
        if spare is None:
            cells = self._cells.copy()
        else:
            cells = spare.cells
            for codes in spare.behind:
                cells[:, codes] = self._cells[:, codes]
        lent = np.asarray(cells.data)  # unlike a slice, it is the base of all its slices, and so lives as long as any
        others = [copy for copy in self._copies if copy is not spare]
        self._copies = [*others[1 - KEPT_COPIES :], _Copy(cells, weakref.ref(lent))]
        return lent[:, : self._size]

    def leaders(self, row: int, count: int) -> Int64s | None:
        """Codes that have the `count` highest figures of a row among them, as far as those are above 0. None is all."""
        if not self._changes_are_small:
            return None
        figures = self.rows[row]
        if row in self._leaders:
            leaders, rest_at_most = self._leaders[row]
            are_enough = not rest_at_most or np.count_nonzero(figures[leaders] >= rest_at_most) >= count
            if are_enough and len(leaders) < 4 * count + FEW_CODES // 8:
                return leaders
        most = min(2 * count, self._size)
        rest_at_most = int(np.sort(figures)[-most])
        above = np.flatnonzero(figures > rest_at_most)
        leaders = union_of(above, np.flatnonzero(figures == rest_at_most)[: most - len(above)])
        self._leaders[row] = leaders, rest_at_most
        return leaders
