"""Which candidates are more than luck, and what each is worth."""

import math

import numpy as np

from basketd.analysis.bundles.counting import (
    LARGEST_SET,
    LEAST_LEAD,
    Counts,
    Repeats,
    Sets,
    count_repeats,
    count_sets,
    sizes_of,
)
from basketd.analysis.bundles.spans import Span
from basketd.numeric.arrays import Array, Bools, Int64s

FEWEST_TESTED = 10  # baskets, in the span or with the periods before it
FEWEST_BASKETS = 5  # in the span itself, and as many customers
DOUBT = 10  # a set with so many customers is credited with half of what they showed
CREDIT_OF_A_FURTHER_ITEM = 0.85  # larger sets are picked from far more, so more of their lead is luck


class Evidence:
    """The counts of some sets in a span, and in the periods before it."""

    def __init__(self, span: Span, sets: Sets, threads: int | None) -> None:
        self.span = span
        self.sizes = sizes_of(sets)
        self.periods = [count_sets(period, sets, threads) for period in (span.baskets, *span.earlier)]
        self.counts = self.periods[0]
        self._pooled = Counts._make(np.sum(column, axis=0) for column in zip(*self.periods, strict=True))
        self.repeats = count_repeats(span.baskets, sets, threads)
        self._pooled_repeats = count_repeats(span.with_earlier, sets, threads) if span.earlier else self.repeats

    @property
    def customers(self) -> Int64s:
        return self.counts.support - self.repeats.of_all

    def discoveries(self, items: int, required: int, rate: float) -> Bools:
        """Benjamini and Hochberg's rule, over every set of the `items` that could have been picked.

        A set may prove itself in the span, or in the span and the periods before it together. It must beat chance in
        the span either way.
        """
        log_p = _log_p(self.counts, self.repeats)
        if self.span.earlier:
            log_p = np.minimum(log_p, _log_p(self._pooled, self._pooled_repeats)) + math.log(2)
        log_p += _log_rivals(items, required)[self.sizes]
        stands = _without_keenest(self.counts, self.repeats).beat_chance(FEWEST_BASKETS)
        log_p[~stands | (self.customers < FEWEST_BASKETS)] = np.inf
        ranked = np.sort(log_p)
        passing = ranked[ranked <= np.log(rate * np.arange(1, len(ranked) + 1))]
        is_discovery: Bools = log_p <= passing.max(initial=-np.inf)
        return is_discovery

    def extra_baskets(self) -> Array:
        """The baskets above chance to expect in a span like this one.

        The best of many sets owe some of their lead to luck. So earlier periods count too, as far as this shop's past
        is a guide, and a set that rests on few customers is marked down.
        """
        weights = self.span.fading() ** np.arange(len(self.periods))
        extra = weights @ np.array([counts.support - counts.chance for counts in self.periods])
        baskets = weights @ np.array([len(period) for period in (self.span.baskets, *self.span.earlier)])
        support = self._pooled.support.clip(1)
        customers = support - self._pooled_repeats.of_all
        credit = (1 - self._pooled_repeats.of_keenest / support) * customers / (customers + DOUBT)
        credit *= CREDIT_OF_A_FURTHER_ITEM ** (self.sizes - 2)
        expected: Array = extra * len(self.span.baskets) / baskets * credit
        return expected


def _without_keenest(counts: Counts, repeats: Repeats) -> Counts:
    return counts._replace(support=counts.support - repeats.of_keenest)


def _log_p(counts: Counts, repeats: Repeats) -> Array:
    """An upper bound on the Poisson chance of so many. A customer counts once, and chance is scaled down alike."""
    counts_fairly = _without_keenest(counts, repeats)
    is_clear = counts_fairly.support >= LEAST_LEAD * counts.chance
    rows = np.flatnonzero(counts_fairly.beat_chance(FEWEST_TESTED) & is_clear)
    seen = (counts.support - repeats.of_all)[rows]
    mean = (counts.chance[rows] * seen / counts_fairly.support[rows]).clip(1e-9)
    log_factorials = np.array([math.lgamma(count + 1) for count in seen.tolist()])
    log_p = np.full(len(counts.support), np.inf)
    log_p[rows] = seen * np.log(mean) - mean - log_factorials - np.log1p(-mean / (seen + 1))
    return log_p


def _log_rivals(items: int, required: int) -> Array:
    """By size: the sets that share in the error allowed. The smallest size has half of it, the next a quarter..."""
    smallest = max(2, required)
    log_rivals = np.zeros(LARGEST_SET + 1)
    for size in range(smallest, LARGEST_SET + 1):
        sets = math.comb(max(items - required, 0), size - required)
        log_rivals[size] = math.log(max(sets, 1) * 2 ** (size - smallest + 1))
    return log_rivals
