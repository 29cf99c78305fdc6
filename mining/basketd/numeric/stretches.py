"""Work on a large delivery goes a stretch at a time, so that only its result is ever held in full width."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from basketd.numeric.arrays import Int64s

STRETCH_LINES = 100_000


def slices(count: int) -> list[slice]:
    """Stretches that cover so many rows. There is at least one."""
    return [slice(start, start + STRETCH_LINES) for start in range(0, max(count, 1), STRETCH_LINES)]


def stretches(offsets: Int64s) -> Iterator[tuple[slice, slice, Int64s]]:
    """Runs of whole baskets, at least one: which baskets, which lines, and the offsets among those lines."""
    cuts = np.unique(np.searchsorted(offsets, np.arange(STRETCH_LINES, offsets[-1], STRETCH_LINES))).tolist()
    for first, last in pairwise([0, *cuts, len(offsets) - 1]):
        yield slice(first, last), slice(offsets[first], offsets[last]), offsets[first : last + 1] - offsets[first]
