"""Compiling the miners' kernels, or loading them from the cache, before anything waits for them."""

import threading
from dataclasses import replace

import numpy as np

from basketd.numeric.arrays import offsets_of
from basketd.numeric.budget import Budget
from basketd.numeric.threads import CORES, run_all
from basketd.queries import asking
from basketd.sales.baskets import Amendments, Baskets, Delivery
from basketd.sales.batching import cut
from basketd.settings.mining import Mining
from basketd.stream.stream import Stream


def warm_up() -> None:
    """Mine a small stream that takes every path: a search, slides, pairs, larger sets, merges and a refund."""
    mining = Mining.parse({"min_support": 2, "top_k": 5, "window": 60})
    chance = np.random.default_rng(0)
    stream = Stream(mining)
    for first_seq, size in ((1, 60), (61, 1), (62, 1), (63, 1)):
        chosen = chance.random((size, 30)) < np.r_[1, 0.5, 0.5, 0.5, np.full(26, 0.03)]
        items = np.nonzero(chosen)[1].astype(np.int32)
        baskets = Baskets([str(n) for n in range(30)], offsets_of(chosen.sum(axis=1)), items, items + np.int64(1))
        one_each = Mining(batch_size=1)
        batches = cut(Delivery(baskets, "money"), one_each, first_seq=first_seq, number=first_seq, arrival=0)
        refund = Amendments.removing([(first_seq, 30, 0)]) if first_seq == 63 else None
        stream.add(replace(batches, amendments=refund))
        snapshot = stream.mine(Budget(seconds=3600))
    asking.warm_up(snapshot)
    all_started = threading.Barrier(CORES)
    run_all(lambda _: all_started.wait(), CORES)
