"""Bar charts, as the figures that a template draws. The bars are HTML, so their labels keep the page's size of text."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from basketd.api.client import Document
from basketd_cli.views.choice import Days
from basketd_cli.views.overview import Overview, is_charted, sold_on
from basketd_cli.views.phrases import Figure, day

CONTEXT_DAYS = 91  # a shorter period is shown after the days that led up to it
MOST_DAYS = 732
TICKS = 5  # at most, along the axis


class Bar(NamedTuple):
    label: str
    value: Figure
    tick: str = ""  # what stands under it
    is_pale: bool = False


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]

    @property
    def best(self) -> Bar:
        """The highest that is not pale."""
        return max(self.bars, key=lambda bar: (not bar.is_pale, bar.value))

    @property
    def top(self) -> float:
        """A round figure that no bar exceeds."""
        highest = max(1.0, *(float(bar.value) for bar in self.bars))
        step = 2 * 10.0 ** max(0, math.floor(math.log10(highest / 4)))
        return math.ceil(highest / step) * step


def daily(days: Days, values: Mapping[date, Figure], emphasis: Days | None = None) -> Chart:
    """A bar for each day, also where nothing was sold. Those outside the `emphasis` are pale."""
    length = min(days.length, MOST_DAYS)
    step = math.ceil(length / TICKS)
    step = step if length <= 14 else math.ceil(step / 7) * 7
    bars = []
    for back in reversed(range(length)):
        when = days.last - timedelta(back)
        bar = Bar(
            label=f"{when:%a} {day(when)}",
            value=values.get(when, 0),
            tick=day(when, year=length > 366) if back % step == 0 else "",
            is_pale=not (emphasis or days).holds(when),
        )
        bars.append(bar)
    return Chart(bars)


def sales_chart(overview: Overview) -> Chart | None:
    """Sales that have no dates are charted by the day of their arrival, if that was not always the same."""
    if overview.days is None:
        arrived = {sold_on(row): row["utility"] for row in overview.by_day if row["utility"] is not None}
        return daily(Days(min(arrived), max(arrived)), arrived) if len(arrived) > 1 else None
    values = {sold_on(row): row["utility"] for row in overview.by_day if is_charted(row)}
    first = max(Days.up_to(overview.days.last, CONTEXT_DAYS).first, min(values, default=overview.days.first))
    return daily(Days(min(first, overview.days.first), overview.days.last), values, overview.days)


def bundle_chart(overview: Overview, history: list[Document]) -> Chart | None:
    """Its baskets on each day that the bundles were drawn from."""
    span = Days.of(overview.bundles["span"])
    baskets = {sold_on(row): row["support"] for row in history if is_charted(row)}
    if not (overview.days and span and baskets) or span.first > overview.days.last:
        return None
    return daily(Days(span.first, overview.days.last), baskets)


def empty_chart(profiles: Document) -> Chart | None:
    """The days of an answer of `profiles`. The page's script gives the bars a product's heights."""
    if not profiles["first_day"]:
        return None
    first = date.fromisoformat(profiles["first_day"])
    return daily(Days(first, first + timedelta(profiles["day_count"] - 1)), {})


def border_chart(sizes: list[Document], border: str) -> Chart:
    """From the standings: its size after each search."""
    return Chart([Bar(f"Batch {each['seq']:,}", each[border]) for each in sizes])
