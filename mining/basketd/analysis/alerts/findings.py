"""What the watchers report, and the calendar that they share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from basketd.output.alerts import SalesAlert
from basketd.settings.mining import DAY

WEEK = 7 * DAY
WEEKS_UNTIL_USUAL = 4  # whatever has lasted for this many whole weeks is the new normal
UNDATED_START = -(2**20) * WEEK  # baskets without times get made-up ones from here on, long before any real time
UNDATED_WEEK = 4000  # baskets


def is_real_time(seconds: int) -> bool:
    return seconds >= -DAY


def is_another_week(week: int, known: int) -> bool:
    """Weeks only go forward, as a store may lag behind. But one that is far ahead of the sales was a wrong date."""
    return not known - 5 <= week <= known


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
