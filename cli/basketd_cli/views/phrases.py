"""Figures, dates and names in a shop manager's words."""

import re
import time
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from basketd.api.client import Document
from basketd.output.inert import inert
from basketd.output.text import counted
from basketd.settings.amounts import roughly
from basketd.settings.scope import Slice
from basketd_cli.views.choice import WEEK, Days

Figure = Decimal | float

MEASURES = {"money": "Revenue", "quantity": "Units sold", "count": "Items sold", None: "Revenue"}
UNITS = {"quantity": "units", "count": "items"}
DIRECTION_CONTROLS = "[\u200b\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
"""Exports wrap names in these. A view sets each name apart by itself, and they could only undo that."""


class Label(NamedTuple):
    """A product's name, and its id unless that is the name. The id `is_needed` where the name alone is not enough."""

    name: str
    code: str
    is_needed: bool


def label(item: str, name: str) -> Label:
    """From an answer's id and display name, which ends in the id where products share a name."""
    bare = name.removesuffix(f" ({item})")
    return Label(bare, code="" if bare == item else item, is_needed=bare != name)


def readable(text: str) -> str:
    """Other people's text, as it can safely be shown."""
    return text if text.isprintable() else inert(re.sub(DIRECTION_CONTROLS, "", text))


def level_name(level: str) -> str:
    """From a column's header: product_type is Product type."""
    words = level.replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def currency_sign(currency: str, basis: str | None) -> str:
    return currency + "\u00a0" * currency[-1:].isalpha() if basis in ("money", None) else ""


def amount(value: Figure, basis: str | None, currency: str = "", *, whole_from: float = 1000) -> str:
    """A utility. Money has pence below `whole_from`."""
    is_whole = abs(float(value)) >= whole_from or (basis != "money" and value == int(value))
    return f"{'−' * (value < 0)}{currency_sign(currency, basis)}{abs(Decimal(value)):,.{0 if is_whole else 2}f}"


def worth(value: Figure, basis: str | None, currency: str = "") -> str:
    """A bundle's, which is an estimate."""
    if basis in UNITS:
        return f"{value:,.0f} {UNITS[basis]}"
    return amount(value, basis, currency, whole_from=10)


def about(value: Figure) -> str:
    """A number of baskets that is expected, or a ratio."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}".removesuffix(".0") if value >= 0.1 else f"{value:.1g}"


def usual(baskets: Figure) -> str:
    """What a product's earlier rate leads one to expect."""
    return f"{baskets:,.0f}" if baskets >= 2 else about(baskets)


def growth(share: float) -> str:
    return f"{share:+.0%}".replace("-", "−") if abs(share) >= 0.005 else "0%"


def shift(trend: Document) -> str:
    """A row of `trends`, against what the time before would lead one to expect."""
    if not trend["before_support"]:
        return "new"
    if not trend["window_support"]:
        return "stopped"
    times = float(trend["ratio"])
    return f"×{about(times)}" if times >= 2 else growth(max(times - 1, -0.99))


def track_record(bundle: Document) -> str:
    """For a bundle that did not beat chance in the period before."""
    return "growing" if bundle["before_support"] else "new"


def move(places: int | None) -> str:
    return "new" if places is None else f"▲{places}" if places > 0 else f"▼{-places}" if places else ""


def day(when: date, *, year: bool = True) -> str:
    return f"{when.day} {when:%b}" + f" {when.year}" * year


def days(span: Days | None) -> str:
    if span is None:
        return "no dates"
    first, last = span
    if first == last:
        return day(last)
    start = str(first.day) if first.replace(day=1) == last.replace(day=1) else day(first, year=first.year != last.year)
    return f"{start} to {day(last)}"


def duration(span: Days) -> str:
    return counted(span.weeks, "week") if span.length >= 2 * WEEK else counted(span.length, "day")


def conditions(within: Slice) -> list[str]:
    """What a report is limited to, but for its dates."""
    given = {"store": ", ".join(within.store), "till": ", ".join(within.till)}
    given |= {"days": within.weekdays or "", "hours": within.hours or ""}
    return [f"{name} {value}" for name, value in given.items() if value]


def age(instant: str) -> str:
    seconds = time.time() - datetime.fromisoformat(instant).timestamp()
    return "just now" if seconds < 60 else f"{roughly(seconds)} ago"
