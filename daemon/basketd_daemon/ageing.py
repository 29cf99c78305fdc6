"""How old something is, for the purpose of deleting it, when the clock cannot be trusted."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from basketd.settings.mining import DAY

LONGEST_GAP = 35 * DAY
UNSET_CLOCK = 50 * 365 * DAY  # a clock that says 2019 or earlier has lost its time


def ages_of(times: Sequence[float], now: float) -> list[float]:
    """The age in seconds of each of these readings of the clock, which are given newest first.

    A gap of over five weeks between two readings may be a jump of the clock, in either direction, and counts as
    nothing. So a clock that is a year ahead, or was at 1970, makes nothing old.
    """
    gaps = (later - earlier for later, earlier in pairwise([now, *times]))
    return list(accumulate(gap if abs(gap) <= LONGEST_GAP else 0 for gap in gaps))
