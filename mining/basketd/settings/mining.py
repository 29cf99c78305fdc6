"""The settings that decide what is mined."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from basketd.limits import MONEY_PLACES
from basketd.settings.fields import Group, one_of, setting, whole_number

MINUTE = 60
HOUR = 3600
DAY = 86_400
PERIODS = {"day": DAY, "hour": HOUR, "minute": MINUTE}
_UNITS = {DAY: "d", HOUR: "h", MINUTE: "min"}  # a bare m might be meant for months
NUMBER = r"(\d{1,18}\.?\d{0,18}|\.\d{1,18})([eE]-\d{1,2})?"


@dataclass(frozen=True)
class Threshold:
    """A fixed figure, in baskets or money units, or an exact share of a total."""

    text: str
    value: Fraction
    is_share: bool

    def __str__(self) -> str:
        return self.text

    def resolve(self, total: int) -> int:
        return min(max(1, math.ceil(self.value * total if self.is_share else self.value)), 2**62)


def _threshold(text: str, examples: str, unit: int) -> Threshold:
    if not re.fullmatch(NUMBER + " ?%?", text, re.ASCII):
        raise ValueError(f"write it like {examples}")
    value = Fraction(Decimal(text.rstrip("% ")))
    if not text.endswith("%"):
        return Threshold(text, value * unit, is_share=False)
    if value > 100:
        raise ValueError("a share is at most 100%")
    return Threshold(text, value / 100, is_share=True)


def _baskets(text: str, examples: str) -> Threshold:
    threshold = _threshold(text, examples, unit=1)
    if threshold.is_share or text.isdigit():
        return threshold
    if threshold.value >= 1:
        raise ValueError(f"a count is a whole number and a share is below 1; write it like {examples}")
    return Threshold(text, threshold.value, is_share=True)


def parse_min_support(text: str) -> Threshold | str:
    return text if text in ("auto", "off") else _baskets(text, "200, 0.5%, 0.005, auto or off")


def parse_min_baskets(text: str) -> Threshold | str:
    return text if text == "auto" else _baskets(text, "5, 2% or auto")


def parse_min_utility(text: str) -> Threshold | str:
    return text if text == "off" else _threshold(text, "5000, 1% or off", unit=10**MONEY_PLACES)


@dataclass(frozen=True)
class Span:
    """How far back a window or a horizon reaches. Every limit that is set applies."""

    batches: int | None = None
    baskets: int | None = None
    seconds: int | None = None

    def __str__(self) -> str:
        seconds = self.seconds or 0
        duration = self.grain and f"{seconds // self.grain}{_UNITS[self.grain]}"
        parts = (self.batches and str(self.batches), duration, self.baskets and f"{self.baskets}baskets")
        return ",".join(part for part in parts if part) or "all"

    @property
    def grain(self) -> int | None:
        """A duration counts whole days, hours or minutes: the longest of these that it is a whole number of."""
        return self.seconds and max(unit for unit in _UNITS if self.seconds % unit == 0)


def parse_span(text: str) -> Span:
    units = {"": ("batches", 1), "batches": ("batches", 1), "baskets": ("baskets", 1)}
    units |= {name: ("seconds", unit) for unit, name in _UNITS.items()} | {"w": ("seconds", 7 * DAY)}
    limits: dict[str, int] = {}
    for part in [] if text == "all" else text.split(","):
        match = re.fullmatch(r"0*([1-9]\d{0,11}) ?([a-z]*)", part.strip(), re.ASCII)
        if not match or match[2] not in units or units[match[2]][0] in limits:
            raise ValueError("write it like 30 (batches), 28d, 12h, 15min, 50000baskets or all")
        name, factor = units[match[2]]
        limits[name] = int(match[1]) * factor
    return Span(**limits)


DAEMON_WINDOW = Span(seconds=28 * DAY, baskets=500_000)
DEFAULT_TOP_K = 1000


@dataclass(frozen=True)
class Mining(Group):
    min_support: Threshold | Literal["auto", "off"] = setting(
        "auto",
        parse_min_support,
        "N|P%",
        "Baskets that an itemset needs to be frequent: 200, 0.5% or off. Default: auto, which gives up to 1,000 "
        "combinations.",
    )
    theta: int = setting(
        0, whole_number(0), "N", "Call an itemset derivable when its bounds are at most this far apart. Default: 0."
    )
    horizon: Span = setting(
        Span(), parse_span, "SPAN", "The history that is kept and mined, written like --window. Default: all."
    )
    min_utility: Threshold | Literal["off"] | None = setting(
        None,
        parse_min_utility,
        "X|P%",
        "What a combination must earn in the window: 5000, 1% of the total, or off. Default: use --top-k.",
    )
    top_k: int | None = setting(
        None, whole_number(1), "K", "Keep the K combinations that earn most. Default: 1000 without --min-utility."
    )
    min_baskets: Threshold | Literal["auto"] | None = setting(
        None,
        parse_min_baskets,
        "N|P%",
        "Baskets of the window that a combination must be in: 5, 2% or auto. Default: auto, or 1 with --min-utility.",
    )
    window: Span = setting(
        Span(),
        parse_span,
        "SPAN",
        "The sliding window: 30 (batches), 28d, 12h, 15min, 50000baskets or all. "
        "Default: 28d,500000baskets for run, all for mine.",
    )
    batch_size: int | None = setting(None, whole_number(1), "N", "Cut each delivery into batches of N baskets.")
    batch_by: Literal["day", "hour", "minute"] | None = setting(
        None, one_of(*PERIODS), "|".join(PERIODS), "Cut each delivery into a batch for each day, hour or minute."
    )
    exclude: tuple[str, ...] = setting(
        (), str, "ITEM", "Items to leave out, by id or pattern: POST,DOT or 'gift_*'. May be repeated.", many=True
    )

    @property
    def has_automatic_floor(self) -> bool:
        """Whether --min-baskets is auto, as given or by default."""
        return self.min_baskets == "auto" or (self.min_baskets is None and self.min_utility is None)

    @property
    def kept_chuis(self) -> int | None:
        return self.top_k or (DEFAULT_TOP_K if self.min_utility is None else None)

    def support_needed(self, baskets: int) -> int:
        """--min-support as a number, for a history of this many baskets. For `auto`, the least that it can be.

        A larger history holds more coincidences, so there a set must be seen more often to mean anything.
        """
        if isinstance(self.min_support, Threshold):
            return self.min_support.resolve(baskets)
        return max(5, math.isqrt(baskets) // 6)
