"""The baskets that bundles are drawn from, and the periods of the same length before them."""

from __future__ import annotations

import math
from functools import cached_property, reduce

import numpy as np

from basketd.analysis.purchases import Purchases
from basketd.dataset.spread import basket_pass
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Array, Bools
from basketd.settings.mining import DAY

EARLIER_PERIODS = 3
ENOUGH_EVIDENCE = 200_000  # baskets; with so many, one earlier period will do
QUARTERS = 4
LONGEST_SPAN = 366 * DAY
LARGEST_BASKET = 2000  # items; the pairs in a larger one would take too long, and say nothing
FADINGS = np.array([0.4, 0.6, 0.7, 0.8, 0.9, 1.0])  # of a quarter's weight, against that of the next
BEST_SELLERS_FOLLOWED = 300


class Span:
    """The baskets asked about, and the `older` ones that came before.

    Periods are as many whole days as the span. Where its baskets have less than two days between them, as undated
    ones do, a period is as many baskets instead.
    """

    def __init__(self, baskets: Purchases, older: Purchases, too_large: int = 0) -> None:
        self.baskets = baskets
        self.older = older
        self.too_large = too_large  # baskets that were asked about, and are left out

    @cached_property
    def _start(self) -> int:
        return self.baskets.first_time // DAY * DAY

    @cached_property
    def is_dated(self) -> bool:
        return bool(len(self.baskets) and self.baskets.last_time - self.baskets.first_time >= 2 * DAY)

    @cached_property
    def seconds(self) -> int:
        return (self.baskets.last_time // DAY + 1) * DAY - self._start

    def quarters(self, first: int, end: int) -> Purchases:
        """The baskets that lie so many quarters of a period before the span's end: all its own, or all older ones."""
        is_own = first < QUARTERS
        source = self.baskets if is_own else self.older
        if self.is_dated:
            return source.between(self._time_back(end), None if first in (0, QUARTERS) else self._time_back(first))
        count = len(self.baskets)
        up_to_end = len(source) + (0 if is_own else count)
        start, stop = (max(0, up_to_end - math.ceil(quarter * count / QUARTERS)) for quarter in (end, first))
        return source.take(slice(start, stop))

    def _time_back(self, quarters: int) -> int:
        return self._start + self.seconds - quarters * self.seconds // QUARTERS

    @cached_property
    def earlier(self) -> list[Purchases]:
        """The periods before the span, the latest first, as far as each has baskets."""
        periods: list[Purchases] = []
        baskets = len(self.baskets)
        for number in range(1, EARLIER_PERIODS + 1 if len(self.older) else 0):
            period = self.quarters(number * QUARTERS, (number + 1) * QUARTERS)
            if not len(period) or (periods and baskets >= ENOUGH_EVIDENCE):
                break
            periods.append(period)
            baskets += len(period)
        return periods

    @cached_property
    def with_earlier(self) -> Purchases:
        return reduce(lambda later, period: period.joined(later), self.earlier, self.baskets)

    @cached_property
    def has_period_before(self) -> bool:
        """A few days' baskets are too few to say that a bundle did not hold."""
        return bool(self.earlier) and 4 * len(self.earlier[0]) >= len(self.baskets)

    def first_half(self) -> Purchases:
        return self.quarters(QUARTERS // 2, QUARTERS)

    def lengthened(self, times: int) -> Span | None:
        """A span so many times as long, up to a year. None if that adds no baskets."""
        if self.is_dated:
            start = max(self._time_back(times * QUARTERS), self._time_back(0) - LONGEST_SPAN)
            joining = self.older.between(start, None)
            rest = self.older.between(None, start)
        else:
            joining = self.quarters(QUARTERS, times * QUARTERS)
            rest = self.older.take(slice(len(self.older) - len(joining)))
        return Span(joining.joined(self.baskets), rest) if len(joining) else None

    def fading(self) -> float:
        """What a period counts for beside the next one: the weight that best foretold this shop's best sellers.

        It is high for a grocer, whose offers come round again, and low for a gift shop, whose range moves on.
        """
        if not self.earlier:
            return 1.0
        followed = np.flatnonzero(self.baskets.support >= np.sort(self.baskets.support)[-BEST_SELLERS_FOLLOWED:][0])
        sold = []
        lines = []
        for quarter in range(QUARTERS * (1 + len(self.earlier))):
            support = self.quarters(quarter, quarter + 1).support
            sold.append(support[followed])
            lines.append(support.sum())
        errors = [_forecast_error(np.array(sold), np.array(lines), fading) for fading in FADINGS]
        return float(FADINGS[np.argmin(errors)] ** QUARTERS)


@basket_pass
def span_since(kept: Purchases, start: int) -> Span:
    return _span_among(kept, kept.times >= start)


@basket_pass
def span_of_window(kept: Purchases, window: WindowView) -> Span:
    """The window's baskets are looked up among all that are kept, so that both have the same tids."""
    if window.baskets in (0, len(kept)):
        return _span_among(kept, np.full(len(kept), bool(window.baskets)))
    in_its_batches = np.isin(kept.view.seq_of(kept.tids), window.table["seq"])
    return _span_among(kept, in_its_batches & (kept.times >= window.times[window.tids()].min()))


def _span_among(kept: Purchases, is_asked: Bools) -> Span:
    is_usable = kept.sizes <= LARGEST_BASKET
    baskets = kept.take(is_asked & is_usable)
    is_older = kept.times <= baskets.first_time if len(baskets) else False
    return Span(baskets, kept.take(is_older & ~is_asked & is_usable), int(is_asked.sum()) - len(baskets))


def _forecast_error(sold: Array, lines: Array, fading: float) -> float:
    """From the end of each quarter, foretell each item's share of the next period's lines. Rows run back in time."""
    error = 0.0
    for now in range(1, np.flatnonzero(lines)[-1]):
        weights = fading ** np.arange(len(lines) - now)
        shares = weights @ sold[now:] / (weights @ lines[now:])
        ahead = slice(max(0, now - QUARTERS), now)
        error += np.abs(shares * lines[ahead].sum() - sold[ahead].sum(axis=0)).sum()
    return error
