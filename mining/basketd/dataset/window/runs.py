"""Which batch each of the window's tids belongs to, as a table with a row for each run of tids."""

from collections.abc import Iterable

import numpy as np

from basketd.dataset.window.lines import STAYING
from basketd.numeric.arrays import Array, Int64s, joined_ranges, with_room
from basketd.sales.baskets import BATCH

WHOLE_BATCH, AMENDED_BASKET, CORRECTION = range(3)
"""The kinds of run.

An amended basket gets a new tid, in a run of its own that leaves with its batch. A correction has no tids. It stands
for a batch that brought amendments, or only refunds, and stays for as long as the window holds an earlier batch.
"""

BATCH_FIELDS = list(BATCH.names or ())
RUN = np.dtype(
    [
        *BATCH.descr,  # those of its batch, but `baskets` is the number of its own tids
        ("kind", "<i8"),
        ("first_tid", "<i8"),
        ("position", "<i8"),  # of its first basket in the batch
        ("left_at", "<i8"),  # the window's version that first lacks it
    ]
)


class Runs:
    """Rows are appended in the order of their tids. One that leaves is only marked, so views stay true."""

    def __init__(self, rows: Array | None = None) -> None:
        self._rows = np.zeros(0, RUN) if rows is None else rows
        self._used = len(self._rows)
        # The rows that stay:
        self.batches: dict[int, int] = {}  # by seq
        self._amended: dict[int, dict[int, int]] = {}  # by seq and position
        self._corrections: list[int] = []
        staying = self._rows["left_at"] == STAYING
        for kind in (WHOLE_BATCH, AMENDED_BASKET, CORRECTION):
            self._register(np.flatnonzero(staying & (self._rows["kind"] == kind)), kind)

    @property
    def rows(self) -> Array:
        return self._rows[: self._used]

    def append(self, table: Array, kind: int, first_tids: Array | int, positions: Array | int = 0) -> None:
        """`table` has the fields of BATCH."""
        first = self._used
        self._used += len(table)
        self._rows = with_room(self._rows, self._used)
        rows = self._rows[first : self._used]
        rows[BATCH_FIELDS] = table
        rows["kind"] = kind
        rows["first_tid"] = first_tids
        rows["position"] = positions
        rows["left_at"] = STAYING
        self._register(np.arange(first, self._used), kind)

    def _register(self, rows: Int64s, kind: int) -> None:
        seqs = self._rows["seq"][rows].tolist()
        if kind == WHOLE_BATCH:
            self.batches.update(zip(seqs, rows.tolist(), strict=True))
        elif kind == AMENDED_BASKET:
            for seq, position, row in zip(seqs, self._rows["position"][rows].tolist(), rows.tolist(), strict=True):
                self._amended.setdefault(seq, {})[position] = row
        else:
            self._corrections += rows.tolist()

    def remove_amended(self, baskets: Iterable[tuple[int, int]], version: int) -> Int64s:
        """Mark the runs that these (seq, position) have from earlier amendments. Returns their tids."""
        found = (self._amended.get(seq, {}).pop(position, None) for seq, position in baskets)
        return self._mark([row for row in found if row is not None], version)

    def remove_batches(self, seqs: Iterable[int], version: int) -> Int64s:
        """Mark all that leaves with these batches. Returns the tids."""
        rows = []
        for seq in seqs:
            if seq in self.batches:
                rows += [self.batches.pop(seq), *self._amended.pop(seq, {}).values()]
        return self._mark(rows + self._take_spent_corrections(), version)

    def _take_spent_corrections(self) -> list[int]:
        """The batch that came first mostly has the lowest seq, and a look at it spares a look at all."""
        if not self._corrections or self._rows["seq"][self._corrections[0]] > next(iter(self.batches), 0):
            return []
        corrections = np.array(self._corrections)
        is_spent = self._rows["seq"][corrections] < min(self.batches)
        self._corrections = corrections[~is_spent].tolist()
        spent: list[int] = corrections[is_spent].tolist()
        return spent

    def _mark(self, rows: list[int], version: int) -> Int64s:
        self._rows["left_at"][rows] = version
        return joined_ranges(self._rows["first_tid"][rows], self._rows["baskets"][rows])[1]


def tid_slices(runs: Array) -> list[slice]:
    """The tids of these runs, with neighbours joined."""
    firsts = runs["first_tid"]
    ends = firsts + runs["baskets"]
    apart = firsts[1:] != ends[:-1]
    return list(map(slice, [*firsts[:1], *firsts[1:][apart]], [*ends[:-1][apart], *ends[-1:]]))
