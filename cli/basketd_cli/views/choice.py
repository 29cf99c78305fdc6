"""What a manager has chosen to look at: a level, a store and a period."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from basketd.api.client import Document
from basketd.errors import BadSetting
from basketd.settings.scope import Slice

PERIODS = {"7d": 7, "28d": 28, "91d": 91}
ALL = "all"
WEEK = 7


class Days(NamedTuple):
    """Whole days, with both ends."""

    first: date
    last: date

    @classmethod
    def of(cls, span: Document) -> Days | None:
        """The days of an answer's span, if it has baskets."""
        if not span["from"]:
            return None
        return cls(date.fromisoformat(span["from"][:10]), date.fromisoformat(span["to"][:10]))

    @classmethod
    def up_to(cls, last: date, length: int) -> Days:
        return cls(last - timedelta(min(length, last.toordinal()) - 1), last)

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def weeks(self) -> int:
        """Rounded up, as a shop may have been closed on the first days."""
        return -(-self.length // WEEK)

    def holds(self, day: date) -> bool:
        return self.first <= day <= self.last


@dataclass(frozen=True)
class Choice:
    """An empty text is the default: products, all stores, and the window.

    A `period` is one of PERIODS, ALL, or two dates like 2024-03-01..2024-03-31.
    """

    level: str = ""
    store: str = ""
    period: str = ""
    within: Slice = field(default_factory=Slice)  # what a whole report is limited to

    def address(self, **page: str | list[str]) -> str:
        """A link to a page under this choice. `page` is its `item`, its `bundle` or what to `find`."""
        chosen = {"level": self.level, "store": self.store, "period": self.period}
        parts = {name: value for name, value in chosen.items() if value} | page
        return "#" + urlencode(parts, doseq=True, errors="surrogateescape")

    def days(self, outline: Document) -> Days | None:
        """None if no basket has a date."""
        if not self.period:
            return Days.of(outline["dated"])
        kept = Days.of(outline["kept"])
        if self.period == ALL or kept is None:
            return kept
        if self.period in PERIODS:
            return Days.up_to(kept.last, PERIODS[self.period])
        try:
            return Days(*sorted(map(date.fromisoformat, self.period.split("..", 1))))
        except (ValueError, TypeError):
            raise BadSetting("That is not a period. Choose one from the list.") from None

    def options(self, days: Days | None) -> dict[str, object]:
        """The options that put a question to this choice, whose `days` these are."""
        if self.period and days:
            return self.at_any_date() | {"from_": days.first, "to": days.last}
        return self.at_any_date() | {"from_": self.within.from_, "to": self.within.to}

    def at_any_date(self) -> dict[str, object]:
        return {
            "level": self.level or None,
            "store": self.store or self.within.store,
            "till": self.within.till,
            "weekdays": self.within.weekdays,
            "hours": self.within.hours,
        }


def periods_of(outline: Document) -> dict[str, Days]:
    """The periods that differ from each other, the shortest first. That of the window has an empty key."""
    window = Days.of(outline["dated"])
    kept = Days.of(outline["kept"])
    if not (window and kept):
        return {}
    periods = {window: ""}
    periods.setdefault(kept, ALL)
    for period, length in PERIODS.items():
        if length < kept.length and length != window.weeks * WEEK:
            periods.setdefault(Days.up_to(kept.last, length), period)
    return {periods[days]: days for days in sorted(periods, key=lambda days: days.length)}
