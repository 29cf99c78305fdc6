"""The CHUIs at one moment."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basketd.analysis.chui.harvest import list_sets
from basketd.analysis.chui.searching import Goal
from basketd.analysis.chui.tree import NODE, columns_of, records_of
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ranking import first_rows
from basketd.dataset.catalog import Catalog
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Array, Int32s, Int64s, Record, take_rows

CH_TUPLE = np.dtype([("seq", "<i8"), ("tid", "<i8"), ("eu", "<i8"), ("ru", "<i8")])
FIRST_PAGES = 256  # rows that are ranked once and kept


@dataclass(frozen=True, eq=False)
class Chuis:
    """Results are nodes of the search tree, and are listed and ranked only when asked for."""

    seq: int
    min_utility: int  # the setting as a number, not the k-th utility
    min_baskets: int
    top_k: int | None
    window: WindowView
    catalog: Catalog
    nodes: Array  # only the fields that give a set's items are read; those never change
    members: Int32s
    chosen: Int64s  # the results, with all that tie with the k-th
    support: Int64s
    utility: Int64s
    window_is_its_own: bool = True  # false for a stale answer after a restart, whose window has moved on

    @classmethod
    def empty(cls, goal: Goal, window: WindowView, catalog: Catalog) -> Chuis:
        none = np.zeros(0, np.int64)
        return cls(
            seq=0,
            min_utility=goal.min_utility,
            min_baskets=goal.min_baskets,
            top_k=goal.top_k,
            window=window,
            catalog=catalog,
            nodes=np.zeros(0, NODE),
            members=np.zeros(0, np.int32),
            chosen=none,
            support=none,
            utility=none,
        )

    @property
    def count(self) -> int:
        return min(len(self.chosen), self.top_k or len(self.chosen))

    def unranked(self) -> Itemsets:
        return self._itemsets(slice(None)) if self.count == len(self.chosen) else self.ranked()

    def ranked(self, limit: int | None = None) -> Itemsets:
        """By utility, then support, then sorted item ids."""
        if limit is not None and limit <= FIRST_PAGES:
            return self._first_pages.take(np.arange(min(limit, self.count)))
        return self._ranked(min(limit or self.count, self.count))

    @cached_property
    def _first_pages(self) -> Itemsets:
        return self._ranked(min(FIRST_PAGES, self.count))

    def _ranked(self, limit: int) -> Itemsets:
        rows: Array | slice = slice(None)
        if limit < len(self.chosen):
            sample = self.utility[:: max(1, len(self.chosen) // (64 * limit))]  # its k-th is a cheap lower bound
            rows = np.flatnonzero(self.utility >= np.partition(sample, -limit)[-limit])
            rows = rows[self.utility[rows] >= np.partition(self.utility[rows], -limit)[-limit]]
        itemsets = self._itemsets(rows)
        name_order = np.zeros(len(self.catalog), np.int64)
        codes = np.flatnonzero(np.bincount(itemsets.items))
        name_order[codes] = self.catalog.order_among(codes)
        return itemsets.take(first_rows(itemsets, [self.utility[rows], itemsets.support], name_order, limit))

    def _itemsets(self, rows: Array | slice) -> Itemsets:
        return Itemsets(*list_sets(self.nodes, self.members, self.chosen[rows]), self.support[rows], self.utility[rows])

    def ch_list(self, code: int) -> Array:
        """The item's CH-List as in the paper: RU is the utility of the items after it by ascending TWU, then id."""
        window = self.window
        tids = window.cover(np.array([code]))
        tids = tids[np.argsort(window.places_of(tids))]
        tuples = np.zeros(len(tids), CH_TUPLE)
        if len(tids):
            offsets, lines = take_rows(window.offsets, tids)
            items = window.items[lines]
            utilities = window.utilities[lines]
            twu = window.totals.twu
            names = self.catalog.name_order()
            later = (twu[items] > twu[code]) | (twu[items] == twu[code]) & (names[items] > names[code])
            tuples["seq"] = window.seq_of(tids)
            tuples["tid"] = np.sort(window.places_of(window.tids())).searchsorted(window.places_of(tids)) + 1
            tuples["eu"] = utilities[items == code]
            tuples["ru"] = np.add.reduceat(np.maximum(utilities, 0) * later, offsets[:-1])
        return tuples

    def export(self) -> Record:
        names = ("seq", "min_utility", "min_baskets", "top_k", "members", "chosen", "support", "utility")
        columns = columns_of(self.nodes, "node", ("parent", "first_member", "members", "size"))
        return {name: getattr(self, name) for name in names} | columns

    @classmethod
    def restore(cls, saved: Record, window: WindowView, catalog: Catalog, *, stale: bool) -> Chuis:
        fields = {name: value for name, value in saved.items() if not name.startswith("node.")}
        fields |= {name: fields[name].copy() for name in ("members", "chosen")}
        nodes = records_of(saved, "node", NODE)
        return cls(window=window, catalog=catalog, nodes=nodes, window_is_its_own=not stale, **fields)
