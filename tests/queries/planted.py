"""Seeded streams in which it is known exactly which itemsets change between the history and the window."""

import math
from dataclasses import dataclass

import numpy as np

from basketd.numeric.arrays import offsets_of
from basketd.queries.asking import ask
from basketd.queries.questions import Trends
from basketd.sales.baskets import Baskets, Delivery
from basketd.sales.batching import cut
from basketd.sales.money import UNIT
from basketd.settings.mining import Mining
from basketd.stream.stream import Stream

ITEMS, ERRANDS, ERRAND_SIZE = 300, 30, 3
MINING = Mining.parse({"window": 1, "min_baskets": 5})


@dataclass(frozen=True)
class Outcome:
    planted: set  # the items of each errand whose rate changed
    discovered: set

    @property
    def false_share(self):
        """An itemset's rate changes exactly when it has an item of such an errand."""
        changed = set().union(*self.planted)
        return sum(not changed & itemset for itemset in self.discovered) / max(1, len(self.discovered))

    @property
    def missed_share(self):
        """An errand's items rise with it, and that explains the set. So it is found when most of them are."""
        return sum(len(errand & set().union(*self.discovered)) < 2 for errand in self.planted) / len(self.planted)


def trial(seed, factor=1.0, changes=5, before=20_000, window=4000, errand_rate=0.02):
    """Each basket holds item 0, other items independently, and whole errands. In the window, `changes` errands come
    `factor` times as often."""
    chance = np.random.default_rng(seed)
    errands = chance.permutation(np.arange(1, ITEMS))[: ERRANDS * ERRAND_SIZE].reshape(ERRANDS, ERRAND_SIZE)
    prices, stream = chance.integers(1, 20, ITEMS) * UNIT, Stream(MINING)
    for seq, (size, scale) in enumerate([(before, 1), (window, factor)], 1):
        holds = chance.random((size, ITEMS), np.float32) < np.r_[1, 1 / (np.arange(1, ITEMS) + 8)]
        rates = errand_rate * np.where(np.arange(ERRANDS) < changes, scale, 1)
        rows, which = np.nonzero(chance.random((size, ERRANDS)) < rates)
        holds[rows[:, None], errands[which]] = True
        items = np.nonzero(holds)[1].astype(np.int32)
        baskets = Baskets([str(item) for item in range(ITEMS)], offsets_of(holds.sum(axis=1)), items, prices[items])
        stream.add(cut(Delivery(baskets, "money"), MINING, first_seq=seq, number=seq, arrival=0))
    found = ask(stream.mine(), Trends(all=True)).document()["trends"]
    planted = set() if math.isclose(factor, 1) else {frozenset(map(str, errand)) for errand in errands[:changes]}
    return Outcome(planted, {frozenset(row["items"]) for row in found})
