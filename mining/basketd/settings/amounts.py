"""Durations and sizes, as people write them."""

import re
from typing import ClassVar, Self


class _Amount(int):
    """A number that prints with the largest unit that divides it."""

    units: ClassVar[dict[str, int]]
    examples: ClassVar[str]

    def __str__(self) -> str:
        unit, factor = max((each for each in self.units.items() if self % each[1] == 0), key=lambda each: each[1])
        return f"{self // factor}{unit}"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"0*([1-9]\d{0,8}) ?([a-zA-Z]*)", text, re.ASCII)
        if not match or match[2] not in cls.units:
            raise ValueError(f"write it like {cls.examples}")
        return cls(int(match[1]) * cls.units[match[2]])


class Duration(_Amount):
    """In seconds."""

    units: ClassVar = {"s": 1, "": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
    examples = "30s, 15m, 2h or 7d"


class Size(_Amount):
    """In bytes."""

    units: ClassVar = {"MiB": 1 << 20, "M": 1 << 20, "MB": 1 << 20, "GiB": 1 << 30, "G": 1 << 30, "GB": 1 << 30}
    examples = "512MiB or 2GiB"


def roughly(seconds: float) -> str:
    """A time span for a sentence: 90 minutes."""
    for unit, factor in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * factor:
            return f"{seconds // factor:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
