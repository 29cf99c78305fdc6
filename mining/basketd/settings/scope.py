"""Which baskets a question is about, and at which level it sees their products."""

import re
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from basketd.errors import BadSetting
from basketd.settings.fields import Group, flag_of, setting
from basketd.settings.mining import DAY, HOUR

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_RANGES = {"weekdays": "mon-fri", "weekend": "sat-sun", "weekends": "sat-sun"}


def seconds_of(text: str) -> int:
    """A date or a time on the shop's clock, as seconds since 1970."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", text, re.ASCII):
        with suppress(ValueError):
            return (datetime.fromisoformat(text) - datetime.fromisoformat("1970-01-01")) // timedelta(seconds=1)
    raise ValueError("write it like 2024-03-31 or 2024-03-31T14:00")


@lru_cache
def weekdays_of(text: str) -> frozenset[int]:
    """Monday is 0. A range may wrap round, as in fri-mon."""

    def number(name: str) -> int:
        for day, whole_name in enumerate(WEEKDAYS):
            if len(name) >= 2 and whole_name.startswith(name):
                return day
        raise ValueError("write it like sat,sun or mon-fri")

    days: set[int] = set()
    for part in text.lower().replace(" ", "").split(","):
        first, dash, last = _DAY_RANGES.get(part, part).partition("-")
        length = (number(last if dash else first) - number(first)) % 7 + 1
        days.update((number(first) + step) % 7 for step in range(length))
    return frozenset(days)


def hours_of(text: str) -> list[tuple[int, int]]:
    """Each range as its start and its length, in seconds. 9-12 ends at noon, 22-2 wraps round, and 9 is 9-10."""

    def seconds(time: str) -> int:
        match = re.fullmatch(r"(\d\d?)(?::([0-5]\d))?", time, re.ASCII)
        if not match or (value := int(match[1]) * HOUR + int(match[2] or 0) * 60) > DAY:
            raise ValueError("write it like 9-12, 11:30-14 or 7-9,17-19")
        return value

    ranges = []
    for part in text.replace(" ", "").split(","):
        first, dash, last = part.partition("-")
        if dash and seconds(first) == seconds(last):
            raise ValueError(f"{part} ends where it begins; for one hour, give only its start")
        length = (seconds(last) - seconds(first)) % DAY or DAY if dash else HOUR
        ranges.append((seconds(first), length))
    return ranges


def _scope(metavar: str, help: str, check: Any = str, *, many: bool = False) -> Any:
    """A field that keeps its text, once `check` has taken it."""

    def parse(text: str) -> str:
        if not text:
            raise ValueError("it is empty")
        check(text)
        return text

    return setting(() if many else None, parse, metavar, help, many=many, heading="Level and slice")


@dataclass(frozen=True)
class Slice(Group):
    """The baskets that meet all of these."""

    store: tuple[str, ...] = _scope("NAME", "Only baskets of this store. May be repeated.", many=True)
    till: tuple[str, ...] = _scope("NAME", "Only baskets of this till. May be repeated.", many=True)
    from_: str | None = _scope("DATE", "Only baskets from this day or time on, also before the window.", seconds_of)
    to: str | None = _scope("DATE", "Only baskets up to the end of this day, or before this time.", seconds_of)
    weekdays: str | None = _scope("DAYS", "Only baskets of these days: sat,sun or mon-fri.", weekdays_of)
    hours: str | None = _scope("HOURS", "Only baskets of these hours: 9-12 ends at noon.", hours_of)

    def __post_init__(self) -> None:
        if self.start_time is not None and self.end_time is not None and self.end_time <= self.start_time:
            raise BadSetting(f"--from {self.from_} is not before --to {self.to}. Change one of them.")

    @property
    def start_time(self) -> int | None:
        return seconds_of(self.from_) if self.from_ else None

    @property
    def end_time(self) -> int | None:
        """The first second that is left out."""
        return seconds_of(self.to) + (0 if ":" in self.to else DAY) if self.to else None

    @property
    def slice(self) -> "Slice":
        """These fields alone, where they are part of a question."""
        return Slice(**{each.name: getattr(self, each.name) for each in fields(Slice)})

    @property
    def is_dated(self) -> bool:
        return bool(self.from_ or self.to)

    @property
    def is_whole(self) -> bool:
        return not (self.store or self.till or self.is_dated or self.weekdays or self.hours)

    def as_flags(self) -> str:
        given = {name: getattr(self, name) or () for name in Slice.names()}
        values = {name: [value] if isinstance(value, str) else value for name, value in given.items()}
        return " ".join(f"{flag_of(name)} {value}" for name in values for value in values[name])


@dataclass(frozen=True)
class Scope(Slice):
    """A slice, and a level."""

    level: str | None = _scope("NAME", "Count groups in place of products: a column of --products, or of the exports.")
