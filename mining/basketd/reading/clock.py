"""The shop's wall clock. All times are kept on it, so a day is the shop's own day, of 23, 24 or 25 hours."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from basketd.numeric.arrays import Bools, Int64s
from basketd.settings.mining import DAY
from basketd.settings.reading import Reading

EARLIEST, LATEST = -DAY, 253_402_000_000  # the years 1970 to 9999, in any zone
YEAR_2200 = 7_258_118_400
QUARTER_HOUR = 900  # every zone changes its offset on one


def wall_clock(epoch_seconds: float, reading: Reading) -> int:
    """What the shop's clock showed at that instant, in seconds since it showed 1970-01-01 00:00."""
    local = datetime.fromtimestamp(int(epoch_seconds), UTC).astimezone(
        ZoneInfo(reading.time_zone) if reading.time_zone else None
    )
    return int(local.replace(tzinfo=UTC).timestamp())


def wall_clocks(instants: Int64s, reading: Reading) -> Int64s:
    """The same for many. The zone is asked about each day, and about quarter hours only where its offset changes."""

    def offsets(moments: Int64s, step: int) -> tuple[Int64s, Int64s]:
        starts, places = np.unique(moments // step * step, return_inverse=True)
        found = [[wall_clock(at, reading) - at for at in (start, start + step - 1)] for start in starts.tolist()]
        first, last = np.array(found, np.int64).reshape(-1, 2).T
        return first[places], last[places]

    moments = instants.clip(EARLIEST, LATEST)
    offset, at_midnight = offsets(moments, DAY)
    changing = offset != at_midnight
    offset[changing] = offsets(moments[changing], QUARTER_HOUR)[0]
    return instants + offset


def implausible(times: Int64s) -> Bools:
    """This machine's clock has no say, since it may be the one that is wrong."""
    return (times < EARLIEST) | (times >= YEAR_2200)
