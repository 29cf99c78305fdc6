"""NDIS, DIS and IFS at one moment."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.ndi.lattice import DIS, IFS, NDIS, GrowingLattice
from basketd.analysis.ndi.pairs import SUPPORT, Triangle
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, Record, take_rows
from basketd.numeric.budget import Budget
from basketd.settings.mining import Mining


@dataclass(frozen=True, eq=False)
class Borders:
    seq: int
    min_support: int
    theta: int
    counts: dict[str, int]  # the sizes of "ndis", "dis" and "ifs"
    history: HistoryView  # what they were mined from
    codes: Int32s  # by slot
    offsets: Int64s  # this and the next four as in the lattice
    paths: Int32s
    subsets: Int32s
    support: Int64s
    border: Array
    pair_cells: Int32s | None  # the triangle, unless it is too large to copy for each batch

    @classmethod
    def empty(cls, mining: Mining) -> Borders:
        view, history = GrowingLattice().view, HistoryView((), 0, np.zeros(0, np.int64))
        lattice, counts = (
            (view.offsets, view.paths, view.subsets, view.support, view.border),
            {"ndis": 0, "dis": 0, "ifs": 0},
        )
        return cls(0, mining.support_needed(0), mining.theta, counts, history, view.paths, *lattice, view.paths)

    @property
    def baskets(self) -> int:
        return self.history.baskets

    @property
    def item_support(self) -> Int64s:
        return self.history.item_support

    def listing(self, name: str, *, with_pairs: bool = True) -> Itemsets:
        """All of "ndis", "dis" or "ifs", in no stated order. IFS's many pairs can be left to `pair_supports`."""
        sizes = np.diff(self.offsets)
        if name != "ifs":
            return self._rows((self.border == (NDIS if name == "ndis" else DIS)) & (sizes > 0))
        item_support = self.history.item_support
        items = np.flatnonzero((item_support > 0) & (item_support < self.min_support))
        pairs = [self._infrequent_pairs()] if with_pairs else []
        small = Itemsets.of_levels([(items[:, None], item_support[items]), *pairs])
        return joined([small, self._rows((self.border == IFS) & (sizes > 2))])

    def _rows(self, chosen: Array) -> Itemsets:
        rows = np.flatnonzero(chosen)
        offsets, cells = take_rows(self.offsets, rows)
        return Itemsets(offsets, self.codes[self.paths[cells]], self.support[rows])

    def pair_supports(self) -> tuple[Int32s, Bools]:
        """The triangle's supports, and which slots are in NDIS. An infrequent pair of such slots is in IFS."""
        cells = self.pair_cells
        if cells is None:
            triangle = Triangle()
            triangle.admit(self.codes, self.history.in_turn(), Budget(memory=2**62))
            cells = triangle.cells
        active = np.zeros(len(self.codes), np.bool_)
        active[self.paths[self.offsets[:-1][(self.border == NDIS) & (np.diff(self.offsets) == 1)]]] = True
        return cells & SUPPORT, active

    def _infrequent_pairs(self) -> tuple[Array, Array]:
        support, active = self.pair_supports()
        below = np.tri(len(active), k=-1, dtype=np.bool_)
        chosen = (active[:, None] & active)[below] & (support < self.min_support)
        members = [np.broadcast_to(codes, below.shape)[below][chosen] for codes in (self.codes[:, None], self.codes)]
        return np.stack(members, axis=1), support[chosen]

    def export(self) -> Record:
        """For when the miner has moved on, or was given up, and these are the last good borders."""
        names = (
            "seq",
            "min_support",
            "theta",
            "codes",
            "offsets",
            "paths",
            "subsets",
            "support",
            "border",
            "pair_cells",
        )
        return {name: getattr(self, name) for name in (*names, "baskets", "item_support")} | self.counts

    @classmethod
    def restore(cls, saved: Record, history: HistoryView) -> Borders:
        fields = dict(saved)
        counts = {name: fields.pop(name) for name in ("ndis", "dis", "ifs")}
        if "subsets" not in fields:  # format 1
            fields["subsets"] = _subsets_of(fields["offsets"], fields["paths"])
        older = (part for each in history.segments for part in each.without(each.table["seq"] > fields["seq"]))
        then = HistoryView(tuple(older), fields.pop("baskets"), fields.pop("item_support"))
        return cls(counts=counts, history=then, **fields)


def _subsets_of(offsets: Int64s, paths: Int32s) -> Int32s:
    slots = paths.tolist()
    itemsets = [tuple(sorted(slots[start:end])) for start, end in pairwise(offsets.tolist())]
    row_of = {itemset: row for row, itemset in enumerate(itemsets)}
    rows = [row_of[each[:place] + each[place + 1 :]] for each in itemsets for place in range(len(each))]
    return np.array(rows, np.int32)
