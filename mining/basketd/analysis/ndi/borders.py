"""NDIS, DIS and IFS at one moment."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.ndi.lattice import DIS, IFS, NDIS
from basketd.analysis.ndi.pair_rows import Pairs
from basketd.analysis.ndi.pairs import PairTable, all_pairs, in_runs
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, Record, take_rows
from basketd.numeric.budget import Budget

SAVED = ("seq", "min_support", "theta", "codes", "offsets", "paths", "subsets", "support", "border")


@dataclass(frozen=True, eq=False, kw_only=True)
class Borders:
    """The miner's answer. It shares the lattice's links, which never change, and has its own copy of the rest."""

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
    pairs: PairTable | None = None  # unless it is too large to copy for each batch

    @property
    def baskets(self) -> int:
        return self.history.baskets

    @property
    def item_support(self) -> Int64s:
        return self.history.item_support

    def listing(self, name: str, *, with_pairs: bool = True) -> Itemsets:
        """All of "ndis", "dis" or "ifs", in no stated order. IFS's many pairs can be left to `InfrequentPairs`."""
        sizes = np.diff(self.offsets)
        if name != "ifs":
            return self._rows((self.border == (NDIS if name == "ndis" else DIS)) & (sizes > 0))
        items = np.flatnonzero((self.item_support > 0) & (self.item_support < self.min_support))
        parts = [Itemsets.of_levels([(items[:, None], self.item_support[items])])]
        if with_pairs:
            pairs = InfrequentPairs(self, Budget(memory=2**62))
            parts += [pairs.of_rows(rows, least=0) for rows in pairs.runs]
        return joined([*parts, self._rows((self.border == IFS) & (sizes > 2))])

    def _rows(self, chosen: Bools) -> Itemsets:
        rows = np.flatnonzero(chosen)
        offsets, cells = take_rows(self.offsets, rows)
        return Itemsets(offsets, self.codes[self.paths[cells]], self.support[rows])

    def export(self) -> Record:
        """For when the miner has moved on, or was given up, and these are the last good borders."""
        return {name: getattr(self, name) for name in (*SAVED, "baskets", "item_support")} | self.counts

    @classmethod
    def restore(cls, saved: Record, history: HistoryView) -> Borders:
        if "subsets" not in saved:  # format 1
            saved = saved | {"subsets": _subsets_of(saved["offsets"], saved["paths"])}
        older = (part for each in history.segments for part in each.without(each.table["seq"] > saved["seq"]))
        return cls(
            counts={name: saved[name] for name in ("ndis", "dis", "ifs")},
            history=HistoryView(tuple(older), saved["baskets"], saved["item_support"]),
            **{name: saved[name] for name in SAVED},
        )


class InfrequentPairs:
    """The pairs in IFS: any two items of NDIS that are not frequent together, also if they have never met."""

    def __init__(self, borders: Borders, budget: Budget) -> None:
        self._borders = borders
        self._table = borders.pairs or PairTable()
        if borders.pairs is None and len(borders.codes):
            self._table.admit_from(borders.history, borders.codes, budget)
        item_rows = np.flatnonzero((borders.border == NDIS) & (np.diff(borders.offsets) == 1))
        self._in_ndis = np.zeros(len(borders.codes), np.bool_)  # by slot
        self._in_ndis[borders.paths[borders.offsets[item_rows]]] = True
        self.runs = in_runs(np.flatnonzero(self._in_ndis))

    def of_rows(self, rows: Int64s, least: int) -> Itemsets:
        """Those in one of the `runs` that have this support or more."""
        return self._members(self._table.reaching(rows, least) if least else self._table.look_up(*all_pairs(rows)))

    def holding(self, code: int) -> Itemsets:
        is_own = self._borders.codes == code
        own = np.flatnonzero(is_own).astype(np.int32)
        others = np.flatnonzero(~is_own).astype(np.int32) if len(own) else own
        return self._members(self._table.look_up(np.maximum(others, own), np.minimum(others, own)))

    def _members(self, pairs: Pairs) -> Itemsets:
        is_member = self._in_ndis[pairs.larger] & self._in_ndis[pairs.smaller]
        is_member &= pairs.support < self._borders.min_support
        slots = np.column_stack([pairs.larger[is_member], pairs.smaller[is_member]])
        return Itemsets.of_levels([(self._borders.codes[slots], pairs.support[is_member])])


def _subsets_of(offsets: Int64s, paths: Int32s) -> Int32s:
    slots = paths.tolist()
    itemsets = [tuple(sorted(slots[start:end])) for start, end in pairwise(offsets.tolist())]
    row_of = {itemset: row for row, itemset in enumerate(itemsets)}
    rows = [row_of[each[:place] + each[place + 1 :]] for each in itemsets for place in range(len(each))]
    return np.array(rows, np.int32)
