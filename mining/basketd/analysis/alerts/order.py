"""Which baskets are news: those that are not older than the latest from their store, or from their till."""

from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.numeric.jit import kernel
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY

JUMP = 2 * DAY  # a longer step ahead may be a wrong date
FAR_JUMP = 35 * DAY
BELIEVED_AFTER = 100  # baskets, for a jump that is not far

LATEST = np.dtype([("time", "<i8"), ("before_jump", "<i8"), ("jumped_to", "<i8"), ("baskets_since_jump", "<i8")])


class Sales(NamedTuple):
    """Baskets in the detector's own codes. Basket `b` has lines `offsets[b]:offsets[b + 1]`."""

    offsets: Int64s
    items: Int32s
    utilities: Int64s
    times: Int64s
    stores: Int32s
    tills: Int32s  # of the store and till together


def no_latest(count: int) -> Array:
    latest = np.zeros(count, LATEST)
    latest["time"] = NO_TIME
    latest["before_jump"] = NO_TIME
    return latest


@kernel
def mark_news(latest: Array, sources: Int32s, times: Int64s, order: Int64s) -> Bools:
    """For each basket of `order`, whether it is news from its source.

    One wrong date must not make all later sales old. So a jump ahead is undone if sales go on from where they were.
    """
    is_news = np.zeros(len(order), np.bool_)
    for position, basket in enumerate(order):
        source = latest[sources[basket]]
        time = times[basket]
        if time < source.time:
            if not source.before_jump <= time < min(source.before_jump + FAR_JUMP, source.jumped_to - DAY):
                continue
            if source.baskets_since_jump >= BELIEVED_AFTER and source.jumped_to < source.before_jump + FAR_JUMP:
                continue
            source.before_jump = NO_TIME
        elif time > source.time + JUMP and source.time != NO_TIME:
            source.before_jump = source.time
            source.jumped_to = time
            source.baskets_since_jump = 0
        source.time = time
        source.baskets_since_jump += 1
        is_news[position] = True
    return is_news
