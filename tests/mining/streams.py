"""Feeding plain baskets to a Stream, and reading its answers back as plain values."""

import copy
from dataclasses import replace

import numpy as np

from basketd.numeric.arrays import offsets_of
from basketd.sales.baskets import Baskets, Delivery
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
    return replace(batches, withdrawn=np.array([(seq, *each) for each in withdrawn], np.int64).reshape(-1, 3))


class Feed:
    """A stream with its log."""

    def __init__(self, **settings):
        self.mining = Mining.parse(settings)
        self.stream, self.log = Stream(self.mining), []

    def add(self, baskets, **options):
        self.log.append(batch_of(baskets, len(self.log) + 1, **options))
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
