"""Which baskets are news: those that are not older than the latest from their store, or from their till.

One wrong date must not make all later sales old. So a jump ahead is undone if sales go on from where they were.
"""

from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools, Cells, Int32s, Int64s
from basketd.numeric.jit import kernel, step
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY

JUMP = 2 * DAY  # a longer step ahead is doubted until this many baskets have followed it:
BELIEVED_AFTER = 100
LEAP = 35 * DAY  # a longer one still is doubted until sales have gone on for as long again

LATEST = np.dtype(
    [
        ("time", "<i8"),
        ("before_jump", "<i8"),
        ("baskets_since_jump", "<i8"),
        ("before_leap", "<i8"),
        ("leapt_to", "<i8"),
    ]
)


class Sales(NamedTuple):
    """Baskets in the detector's own codes. Basket `b` has lines `offsets[b]:offsets[b + 1]`."""

    offsets: Int64s
    items: Int32s
    utilities: Int64s
    times: Int64s
    arrivals: Int64s
    stores: Int32s
    tills: Int32s  # of the store and till together


def no_latest(count: int) -> Array:
    latest = np.zeros(count, LATEST)
    for name in ("time", "before_jump", "before_leap"):
        latest[name] = NO_TIME
    return latest


@kernel
def mark_news(latest: Array, sources: Int32s, sales: Sales, order: Int64s) -> Bools:
    """For each basket of `order`, whether it is news from its source."""
    is_news = np.zeros(len(order), np.bool_)
    for position, basket in enumerate(order):
        source = latest[sources[basket]]
        time = sales.times[basket]
        if time >= source.time:
            _go_ahead(source, time)
        elif _undoes_jump(source, time, sales.arrivals[basket]):
            source.before_jump = NO_TIME
            source.before_leap = NO_TIME
        else:
            continue
        source.time = time
        is_news[position] = True
    return is_news


@step
def _go_ahead(source: Cells, time: int) -> None:
    if source.time == NO_TIME:
        return
    if source.before_leap != NO_TIME and source.time > source.leapt_to + LEAP:
        source.before_leap = NO_TIME
    if source.baskets_since_jump >= BELIEVED_AFTER:
        source.before_jump = NO_TIME
    if time > source.time + LEAP:
        source.leapt_to = time
        if source.before_leap == NO_TIME:
            source.before_leap = source.time
    elif time > source.time + JUMP:
        source.before_jump = source.time
        source.baskets_since_jump = 0
    source.baskets_since_jump += 1


@step
def _undoes_jump(source: Cells, time: int, arrival: int) -> bool:
    """A source whose very first dates were far ahead has made no jump. There, the clock may settle the matter."""
    if source.before_jump <= time < source.before_jump + JUMP or source.before_leap <= time < source.before_leap + LEAP:
        return True
    return bool(time <= arrival + DAY and source.time > arrival + LEAP)
