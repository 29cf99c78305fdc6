"""Fisher's exact test, and a false discovery rate that holds however the tests depend on each other."""

import math

import numpy as np

from basketd.numeric.arrays import Array, Int64s
from basketd.numeric.jit import kernel, step

NEGLIGIBLE = 1e-15
VAST = 1e200


@step
def log_choices(total: float, chosen: float) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


@kernel
def fisher_tests(recent: Int64s, earlier: Int64s, recent_baskets: int, earlier_baskets: int, log_p: Array) -> None:
    """Twice the chance that the set's baskets would fall at least so far to one side, were all dealt at random."""
    for row in range(len(recent)):
        more, fewer = float(recent[row]), float(earlier[row])
        here, there = float(recent_baskets), float(earlier_baskets)
        if more * there < fewer * here:
            more, fewer, here, there = fewer, more, there, here
        first = log_choices(here, more) + log_choices(there, fewer) - log_choices(here + there, more + fewer)
        tail = term = 1.0
        while term > 1e-12 * tail:
            term *= (here - more) * fewer / ((more + 1) * (there - fewer + 1))
            tail, more, fewer = tail + term, more + 1, fewer - 1
        log_p[row] = min(0.0, first + math.log(2 * tail))


@step
def _one_more(together: float, first: float, second: float, baskets: float) -> float:
    """How much likelier it is that two things meet in one basket more, if each lies in so many at random."""
    ways_in = (first - together) * (second - together)
    return ways_in / ((together + 1) * (baskets - first - second + together + 1))


@kernel
def zelen_tests(here: Int64s, there: Int64s, log_p: Array) -> None:
    """Zelen's exact test of whether two things go together more strongly here than there.

    A row of each side has the baskets with both, with the first, with the second, and in all. With the last three
    fixed on both sides, and the sum of the first, it gives twice the chance of at least so many with both here.
    """
    for row in range(len(here)):
        seen, first, second, baskets = here[row, 0], here[row, 1], here[row, 2], here[row, 3]
        other_first, other_second, other_baskets = there[row, 1], there[row, 2], there[row, 3]
        total = seen + there[row, 0]
        lowest = max(0, first + second - baskets, total - min(other_first, other_second))
        highest = min(first, second, total - max(0, other_first + other_second - other_baskets))
        # Each table's weight is relative to that of the one seen. They rise to one peak, and fall away on both sides.
        tail = weight = 1.0
        for together in range(seen, highest):
            weight *= _one_more(together, first, second, baskets)
            weight /= _one_more(total - together - 1, other_first, other_second, other_baskets)
            tail += weight
            if weight < NEGLIGIBLE * tail or tail > VAST:
                break
        rest = log_scale = 0.0
        weight = 1.0
        for together in range(seen - 1, lowest - 1, -1):
            weight /= _one_more(together, first, second, baskets)
            weight *= _one_more(total - together - 1, other_first, other_second, other_baskets)
            rest += weight
            if weight < NEGLIGIBLE * rest:
                break
            if rest > VAST:
                rest /= VAST
                weight /= VAST
                log_scale += math.log(VAST)
        log_p[row] = min(0.0, math.log(2 * tail / (tail * math.exp(-log_scale) + rest)) - log_scale)


def log_q_values(log_p: Array, log_weights: Array, most: int) -> Array:
    """The lowest false discovery rate at which each test is a discovery.

    It is Benjamini and Yekutieli's step-up rule with weights. These must add up to at most 1 over all tests that
    could have been made, and neither they nor `most`, the count of discoveries beyond which the bar stops
    falling, may depend on the outcomes.
    """
    order = np.argsort(log_p - log_weights)
    harmonic = (1 / np.arange(1, most + 1)).sum()
    levels = (log_p - log_weights)[order] + np.log(harmonic / np.minimum(np.arange(1, len(order) + 1), most))
    log_q = np.empty(len(order))
    log_q[order] = np.minimum.accumulate(levels[::-1])[::-1].clip(max=0)
    return log_q
