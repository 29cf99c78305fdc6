"""The frequent, closed or maximal sets of a history that lies on the workers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from basketd.analysis.frequent.search import search
from basketd.analysis.frequent.wanted import Kind, Wanted
from basketd.analysis.itemsets import Itemsets, joined
from basketd.cluster.branches import Limits, Searcher, SharedSearch, Siblings
from basketd.cluster.prefixes import Ranked
from basketd.cluster.views import SpreadHistory
from basketd.dataset.catalog import Catalog
from basketd.dataset.growing_catalog import GrowingCatalog
from basketd.dataset.history import HistoryView
from basketd.dataset.history.history import segments_of
from basketd.dataset.spread import counterpart_of
from basketd.errors import BadSetting
from basketd.numeric.arrays import Array
from basketd.numeric.budget import Budget
from basketd.sales.baskets import BATCH

MOST_SETS = 1 << 20  # from one search. Past this it is split, so that a page can narrow the rest


class _FrequentSearch(SharedSearch):
    step = "Searching for frequent sets"
    with_utilities = False

    def __init__(self, history: SpreadHistory, wanted: Wanted, holding_any: Array | None) -> None:
        self.holding_any = holding_any
        support = history.item_support
        is_usable = support >= wanted.threshold
        super().__init__(history.source, is_usable, support, wanted.required.tolist(), wanted.banned.tolist())
        self._wanted = wanted  # whoever reads the sets may narrow it

    @property
    def limits(self) -> Limits:
        wanted = self._wanted
        return Limits(wanted.min_support, 0, wanted.max_size, closed=wanted.kind is not Kind.ALL)

    def is_wanted(self, size: int, support: int, utility: int, best_extension: int) -> bool:
        wanted = self._wanted
        is_extended = {
            Kind.ALL: False,
            Kind.CLOSED: best_extension == support,
            Kind.MAXIMAL: best_extension >= wanted.threshold,
        }
        return size >= wanted.min_size and support >= wanted.min_support and not is_extended[wanted.kind]

    def searcher(self) -> Searcher:
        return partial(_search_siblings, wanted=replace(self._wanted), items=self.items, most_sets=MOST_SETS)


def _search_siblings(
    baskets: Ranked, siblings: Siblings, budget: Budget, *, wanted: Wanted, items: int, most_sets: int
) -> Itemsets | None:
    """The kernel also finds sets of other branches, with too low supports. A set's first new item tells whose it is."""
    table = np.zeros(1, BATCH)
    table["baskets"] = count = len(baskets.offsets) - 1
    segments = segments_of(table, baskets.offsets, baskets.ranks, np.arange(items, dtype=np.int32))
    history = HistoryView(tuple(segments), count, np.bincount(baskets.ranks, minlength=items))
    prefix = np.array(siblings.prefix, np.int32)
    earlier = np.delete(np.arange(min(siblings.roots), dtype=np.int32), prefix)
    parts = []
    seen = 0
    for part in search(_catalog_of(items), history, replace(wanted, required=prefix, banned=earlier), budget):
        if (seen := seen + len(part)) > most_sets:
            return None
        firsts = np.minimum.reduceat(np.where(np.isin(part.items, prefix), items, part.items), part.offsets[:-1])
        parts.append(part.take(np.flatnonzero(np.isin(firsts, siblings.roots))))
    return joined(parts)


@lru_cache(maxsize=1)
def _catalog_of(items: int) -> Catalog:
    """In which the ranks stand for the ids."""
    return GrowingCatalog(ids=[str(rank) for rank in range(items)]).view()


@counterpart_of(search)
def _search(
    catalog: Catalog,
    history: SpreadHistory,
    wanted: Wanted,
    budget: Budget,
    *,
    holding_any: Array | None = None,
    in_fixed_order: bool = False,
) -> Iterator[Itemsets]:
    if in_fixed_order:
        raise BadSetting(
            "So long a list comes in the order of one machine's search, which a cluster cannot follow. Add --sort "
            "size, or ask for fewer sets."
        )
    return _FrequentSearch(history, wanted, holding_any).found()
