"""Feeding plain baskets to a Stream, and reading its answers back as plain values."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import offsets_of
from basketd.sales.baskets import AMENDMENT, BATCH, ONE, Amendments, Baskets, Batches, Delivery, Labels, Quantities
from basketd.sales.batching import cut
from basketd.settings.mining import Mining
from basketd.stream.stream import Stream


def batch_of(baskets, seq, arrival=0, withdrawn=()):
    ids = sorted(set().union(*baskets), reverse=True)
    position = {item: n for n, item in enumerate(ids)}
    items = np.array([position[item] for basket in baskets for item in basket], np.int32)
    utilities = np.array([utility for basket in baskets for utility in basket.values()], np.int64)
    delivery = Delivery(Baskets(ids, offsets_of(np.array(list(map(len, baskets)))), items, utilities), "money")
    batches = cut(delivery, Mining(), first_seq=seq, number=seq, arrival=arrival)
    return replace(batches, amendments=Amendments.removing([(seq, *each) for each in withdrawn]))


class Sale(NamedTuple):
    lines: dict  # item: (utility, quantity)
    time: int = 0
    receipt: str | None = None
    store: str | None = None
    till: str | None = None
    customer: int | None = None


def _labels(values):
    texts = sorted(set(values) - {None}, reverse=True)
    return Labels(texts, np.array([texts.index(v) if v else -1 for v in values], np.int32)) if texts else None


def _baskets_of(sales):
    ids = sorted({item for sale in sales for item in sale.lines}, reverse=True)
    figures = np.array([line for sale in sales for line in sale.lines.values()], np.int64).reshape(-1, 2)
    return Baskets(
        ids,
        offsets_of(np.array([len(sale.lines) for sale in sales], np.int64)),
        np.array([ids.index(item) for sale in sales for item in sale.lines], np.int32),
        figures[:, 0].copy(),
        times=np.array([sale.time for sale in sales], np.int64),
        receipts=pa.array([sale.receipt for sale in sales], pa.string()),
        quantities=None if (figures[:, 1] == ONE).all() else Quantities.of(figures[:, 1]),
        stores=_labels([sale.store for sale in sales]),
        tills=_labels([sale.till for sale in sales]),
        customers=np.array([s.customer or 0 for s in sales]) if any(s.customer for s in sales) else None,
    )


def delivery_of(sales, seq, amendments=()):
    """One batch. An amendment is (target seq, position, lines)."""
    table, times = np.zeros(1, BATCH), [sale.time for sale in sales] or [0]
    table["seq"] = table["delivery"] = seq
    table["baskets"], table["first_time"], table["last_time"] = len(sales), min(times), max(times)
    table["arrival"] = max(times)
    rows = np.array([(seq, target, position) for target, position, _ in amendments], AMENDMENT)
    amended = Amendments(rows, _baskets_of([Sale(lines) for _, _, lines in amendments])) if amendments else None
    return Batches(table, _baskets_of(sales), "money", amendments=amended)


def sales_in(snapshot, window):
    """The view's baskets, in the order that they came."""
    tids, sales = window.tids(), []
    tids = tids[np.argsort(window.places_of(tids))]
    for tid, receipt in zip(tids, window.receipts_of(tids), strict=True):
        lines = np.arange(window.offsets[tid], window.offsets[tid + 1])
        quantities = [ONE] * len(lines) if window.quantities is None else window.quantities[lines]
        ids = [snapshot.catalog.ids[code] for code in window.items[lines]]
        figures = dict(zip(ids, zip(window.utilities[lines], quantities, strict=True), strict=True))
        store, till = (labels and labels.text(tid) for labels in (window.stores, window.tills))
        customer = None if window.customers is None else window.customers[tid] or None
        sales.append(Sale(figures, window.times[tid], receipt, store, till, customer))
    return sales


class Feed:
    """A stream with its log."""

    def __init__(self, **settings):
        self.mining = Mining.parse(settings)
        self.stream, self.log = Stream(self.mining), []

    def add(self, baskets, **options):
        return self.deliver(batch_of(baskets, len(self.log) + 1, **options))

    def deliver(self, batches):
        self.log.append(batches)
        self.stream.check(self.log[-1])
        self.stream.add(self.log[-1])
        return self

    def mine(self, *budget):
        return self.stream.mine(*budget)

    def restart(self):
        self.stream = Stream.restore(self.mining, copy.deepcopy(self.stream.export()), self.log)


def spelled(snapshot, itemsets):
    ids, offsets = [snapshot.catalog.ids[code] for code in itemsets.items], itemsets.offsets
    return [tuple(sorted(ids[offsets[n] : offsets[n + 1]])) for n in range(len(itemsets))]


def borders_of(snapshot):
    found = {}
    for name, count in snapshot.borders.counts.items():
        itemsets = snapshot.borders.listing(name)
        found[name] = dict(zip(spelled(snapshot, itemsets), itemsets.support.tolist(), strict=True))
        assert count == len(itemsets) == len(found[name])
    return found


def chuis_of(snapshot, chuis=None):
    chuis = chuis or snapshot.chuis
    itemsets = chuis.ranked()
    assert chuis.count == len(itemsets)
    return list(zip(spelled(snapshot, itemsets), itemsets.support.tolist(), itemsets.utility.tolist(), strict=True))
