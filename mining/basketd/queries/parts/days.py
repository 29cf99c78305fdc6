"""The days on which baskets were sold. An undated basket has only the time of its arrival, which is no such day."""

import numpy as np

from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Bools, Int64s, offsets_of
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY
from basketd.stream.snapshot import Snapshot


def are_undated(baskets: WindowView, tids: Int64s) -> Bools:
    table = baskets.table
    if not table["undated"].any():
        return np.zeros(len(tids), np.bool_)
    in_undated_batch: Bools = (table["undated"] >= table["baskets"])[baskets.batches_of(tids)]
    return in_undated_batch if baskets.own_times is None else in_undated_batch | (baskets.own_times[tids] == NO_TIME)


def dated_tids(snapshot: Snapshot, baskets: WindowView) -> Int64s:
    """The baskets that have a date which is believed."""
    tids = baskets.tids()
    tids = tids[~are_undated(baskets, tids)]
    present = snapshot.timeline.present
    return tids if present is None else tids[baskets.times[tids] // DAY <= present // DAY]


def utilities_of(baskets: WindowView, tids: Int64s) -> Int64s:
    """What each basket brought in."""
    ends = baskets.offsets[tids + 1]
    running = offsets_of(baskets.utilities[: ends.max(initial=0)])
    return running[ends] - running[baskets.offsets[tids]]
