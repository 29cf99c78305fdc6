"""What the watchers report, and the calendar that they share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Int64s
from basketd.output.alerts import SalesAlert
from basketd.settings.mining import DAY

WEEK = 7 * DAY
WEEKS_UNTIL_USUAL = 4  # whatever has lasted for this many whole weeks is the new normal
MOST_WEEKS_BEHIND = 5
EARLIEST_REAL_TIME = -DAY
UNDATED_START = -(2**30) * WEEK  # baskets without times get made-up ones from here on, long before any real time
FIRST_UNDATED_WEEKS = 10
FIRST_UNDATED_WEEK = 4000  # baskets
LATER_UNDATED_WEEK = 20_000


def made_up_times(numbers: Int64s) -> Int64s:
    """For the undated baskets with these numbers. The first weeks are short, so that learning soon ends."""
    early = np.minimum(numbers, FIRST_UNDATED_WEEKS * FIRST_UNDATED_WEEK)
    times: Int64s = UNDATED_START + early * WEEK // FIRST_UNDATED_WEEK + (numbers - early) * WEEK // LATER_UNDATED_WEEK
    return times


def is_another_week(week: int, known: int) -> bool:
    """Weeks only go forward, as a store may lag behind. But one that is far ahead of the sales was a wrong date."""
    return not known - MOST_WEEKS_BEHIND <= week <= known


class Outcome(StrEnum):
    RECOVERED = "recovered"
    BECAME_USUAL = "became_usual"


class Subject(NamedTuple):
    """What a finding is about. Without a store, a product's finding is about all stores together."""

    kind: SalesAlert
    items: tuple[str, ...] = ()
    store: str | None = None
    till: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`seen` baskets came from `since` to `until`, where `expected` were due. With an `outcome`, it is over."""

    subject: Subject
    since: int
    until: int
    expected: float
    seen: int
    value: float  # the usual utility of each
    outcome: Outcome | None = None
    partners: tuple[str, ...] = ()  # products that are often bought with its items

    @property
    def money(self) -> float:
        difference = self.seen - self.expected if self.subject.kind == SalesAlert.SURGE else self.expected - self.seen
        return max(difference * self.value, 0)


class News(NamedTuple):
    """A finding that began or ended as the basket at this position came."""

    position: int
    finding: Finding
