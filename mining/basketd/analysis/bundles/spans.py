"""The baskets that bundles are drawn from, and the periods of the same length before them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from basketd.analysis.purchases import Purchases
from basketd.numeric.arrays import Array, Int64s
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

    @classmethod
    def of(cls, kept: Purchases, is_asked: Array) -> Span:
        is_usable = kept.sizes <= LARGEST_BASKET
        baskets = kept.take(is_asked & is_usable)
        is_older = kept.times <= baskets.times.min() if len(baskets) else False
        return cls(baskets, kept.take(is_older & ~is_asked & is_usable), int(is_asked.sum()) - len(baskets))

    @cached_property
    def _start(self) -> int:
        return int(self.baskets.times.min()) // DAY * DAY

    @cached_property
    def is_dated(self) -> bool:
        return bool(len(self.baskets) and self.baskets.last_time - self.baskets.times.min() >= 2 * DAY)

    @cached_property
    def seconds(self) -> int:
        return (self.baskets.last_time // DAY + 1) * DAY - self._start

    @cached_property
    def _quarters(self) -> tuple[Int64s, Int64s]:
        """For the span's baskets and for the older ones: how many quarters of a period they lie before its end."""
        count = len(self.baskets)
        if not self.is_dated:
            back = np.arange(count + len(self.older))[::-1] * QUARTERS // max(count, 1)
            return back[len(self.older) :], back[: len(self.older)]
        last = self._start + self.seconds - 1
        of_older = ((last - self.older.times) * QUARTERS // self.seconds).clip(QUARTERS)
        return (last - self.baskets.times).clip(0) * QUARTERS // self.seconds, of_older

    @cached_property
    def earlier(self) -> list[Purchases]:
        """The periods before the span, the latest first, as far as each has baskets."""
        periods: list[Purchases] = []
        baskets = len(self.baskets)
        for number in range(1, EARLIER_PERIODS + 1):
            period = self.older.take(self._quarters[1] // QUARTERS == number)
            if not len(period) or (periods and baskets >= ENOUGH_EVIDENCE):
                break
            periods.append(period)
            baskets += len(period)
        return periods

    @cached_property
    def with_earlier(self) -> Purchases:
        tids = np.concatenate([period.tids for period in (self.baskets, *self.earlier)])
        return Purchases(self.baskets.view, tids)

    @cached_property
    def has_period_before(self) -> bool:
        """A few days' baskets are too few to say that a bundle did not hold."""
        return bool(self.earlier) and 4 * len(self.earlier[0]) >= len(self.baskets)

    def first_half(self) -> Purchases:
        return self.baskets.take(self._quarters[0] >= QUARTERS // 2)

    def lengthened(self, times: int) -> Span | None:
        """A span so many times as long, up to a year. None if that adds no baskets."""
        joins = self._quarters[1] < times * QUARTERS
        if self.is_dated:
            joins &= self.older.times >= self._start + self.seconds - LONGEST_SPAN
        if not joins.any():
            return None
        baskets = Purchases(self.baskets.view, np.concatenate([self.older.tids[joins], self.baskets.tids]))
        return Span(baskets, self.older.take(~joins))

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
            source, quarters = (
                (self.baskets, self._quarters[0]) if quarter < QUARTERS else (self.older, self._quarters[1])
            )
            support = source.take(quarters == quarter).support
            sold.append(support[followed])
            lines.append(support.sum())
        errors = [_forecast_error(np.array(sold), np.array(lines), fading) for fading in FADINGS]
        return float(FADINGS[np.argmin(errors)] ** QUARTERS)


def _forecast_error(sold: Array, lines: Array, fading: float) -> float:
    """From the end of each quarter, foretell each item's share of the next period's lines. Rows run back in time."""
    error = 0.0
    for now in range(1, np.flatnonzero(lines)[-1]):
        weights = fading ** np.arange(len(lines) - now)
        shares = weights @ sold[now:] / (weights @ lines[now:])
        ahead = slice(max(0, now - QUARTERS), now)
        error += np.abs(shares * lines[ahead].sum() - sold[ahead].sum(axis=0)).sum()
    return error
