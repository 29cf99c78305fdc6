"""Bringing a few baskets together in one process: the latest of some items, or all of some customers or stores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from basketd.analysis.purchases import Purchases
from basketd.cluster.purchases import STEP, SpreadPurchases
from basketd.cluster.shards import same_codes, window_of
from basketd.numeric.arrays import Array, Int64s, joined_ranges, offsets_of, owners_of, places_in_rows, take_rows
from basketd.sales.baskets import Baskets, Quantities
from basketd.sales.joining import joined_columns, joined_labels, quantities_of

LINES_A_TASK = 1 << 21
NO_BASKETS = Baskets([], np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))


def copied(purchases: Purchases) -> Baskets:
    """Apart from their view, with codes as items."""
    view = purchases.view
    tids = purchases.tids
    offsets, lines = take_rows(view.offsets, tids)
    return Baskets(
        ids=[],
        offsets=offsets,
        items=view.items[lines],
        utilities=view.utilities[lines],
        times=purchases.times,
        quantities=None if view.quantities is None else view.quantities.take(lines),
        stores=view.stores and view.stores.take(tids),
        customers=None if view.customers is None else view.customers[tids],
    )


def purchases_in(parts: list[Baskets], codes: int) -> Purchases:
    """Such copies end to end."""
    parts = [NO_BASKETS, *parts]
    counts = [len(part) for part in parts]
    baskets = Baskets(
        ids=[],
        offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        items=np.concatenate([part.items for part in parts]),
        utilities=np.concatenate([part.utilities for part in parts]),
        times=joined_columns([part.times for part in parts], counts, 0),
        quantities=Quantities.joined([quantities_of(part) for part in parts]),
        stores=joined_labels([part.stores for part in parts], counts),
        customers=joined_columns([part.customers for part in parts], counts, 0),
    )
    return Purchases.of(window_of(baskets, same_codes(codes)))


def latest_with(whole: SpreadPurchases, codes: Array, count: int) -> Purchases:
    """At least each item's latest `count` baskets, and as many of its latest of two items. They keep their order."""
    none = np.zeros((2, 0), np.int64)
    lists, times = np.concatenate([none, *whole.stream(_latest_times, codes=codes, count=count)], axis=1)
    order = np.lexsort((-times, lists))
    is_last_wanted = places_in_rows(np.bincount(lists)) == count - 1
    earliest = np.full(2 * len(codes), np.iinfo(np.int64).min)
    earliest[lists[order[is_last_wanted]]] = times[order[is_last_wanted]]
    futures = whole.start(_latest_baskets, codes=codes, count=count, earliest=earliest)
    sample = purchases_in(whole.workers.results(STEP, futures), whole.codes)
    return sample.take(np.argsort(sample.times, kind="stable"))


def _latest(purchases: Purchases, codes: Array, count: int) -> tuple[Int64s, Int64s]:
    """A list for each item, and then for each item among the baskets of two. Returns each entry's list and basket."""
    lists = []
    baskets = []
    for first, rows in ((0, np.arange(len(purchases))), (len(codes), np.flatnonzero(purchases.sizes == 2))):
        holders = purchases.take(rows).holders(codes)
        sizes = (holders.ends - holders.starts).clip(max=count)
        offsets, entries = joined_ranges(holders.ends - sizes, sizes)
        lists.append(first + owners_of(offsets))
        baskets.append(rows[holders.baskets[entries]])
    return np.concatenate(lists), np.concatenate(baskets)


def _latest_times(purchases: Purchases, *, codes: Array, count: int) -> Array:
    lists, baskets = _latest(purchases, codes, count)
    return np.array([lists, purchases.times[baskets]])


def _latest_baskets(purchases: Purchases, *, codes: Array, count: int, earliest: Int64s) -> Baskets:
    lists, baskets = _latest(purchases, codes, count)
    return copied(purchases.take(np.unique(baskets[purchases.times[baskets] >= earliest[lists]])))


def regrouped(
    whole: SpreadPurchases, key: Callable[[Purchases], Array], function: Callable[..., Any], **common: Any
) -> list[Any]:
    """Call `function(purchases, **common)` on parts that keep the baskets of each key together. Key 0 is left out."""
    workers = whole.workers
    count = max(2 * workers.count, whole.lines // LINES_A_TASK)
    pieces = workers.exchange(whole.start(_dealt, key=key, count=count), count)
    futures = workers.start(_on_pieces, pieces, codes=whole.codes, function=function, common=common)
    del pieces  # so that each is dropped once it has been used
    return workers.results(STEP, futures)


def _dealt(purchases: Purchases, *, key: Callable[[Purchases], Array], count: int) -> list[Baskets]:
    keys = key(purchases)
    tasks = np.where(keys == 0, -1, keys % count)
    return [replace(copied(purchases.take(tasks == task)), quantities=None) for task in range(count)]


def _on_pieces(pieces: list[Baskets], *, codes: int, function: Callable[..., Any], common: dict[str, Any]) -> Any:
    return function(purchases_in(pieces, codes), **common)
