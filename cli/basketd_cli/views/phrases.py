"""Figures and states in a shop manager's words."""

import time
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from basketd.api.client import Document
from basketd.output.text import counted
from basketd.settings.amounts import roughly
from basketd_cli.wording import ratio

MEASURES = {"money": "Revenue", "quantity": "Units sold", "count": "Items sold", None: "Revenue"}
CATCHING_UP = 2  # batches; one is simply being mined


class Verdict(NamedTuple):
    tone: str  # good, wait or bad
    words: str


def verdict(status: Document | None, trouble: str | None) -> Verdict:
    if trouble or not status:
        return Verdict("bad", "Not answering") if trouble else Verdict("wait", "Connecting")
    if status["paused"]:
        return Verdict("wait", "Paused: answers are stale")
    if status["stale"]:
        return Verdict("bad", "Answers are stale")
    if status["problems"]:
        return Verdict("bad", "Needs attention")
    if status["backlog"]["batches"] >= CATCHING_UP:
        return Verdict("wait", "Catching up")
    return Verdict("good", "Up to date") if status["baskets"] else Verdict("wait", "Waiting for sales")


def backlog(status: Document) -> str:
    waiting = status["backlog"]
    if not waiting["batches"]:
        return "nothing waits to be mined"
    return f"{counted(waiting['baskets'], 'basket')} waiting in {counted(waiting['batches'], 'batch', 'batches')}"


def worth(value: Decimal | float, basis: str | None, currency: str = "", *, rounded: bool = False) -> str:
    """A utility. Money has pence, unless it is `rounded` and large."""
    is_whole = (rounded and abs(float(value)) >= 1000) or (basis != "money" and value == int(value))
    sign = currency + "\u00a0" * currency[-1:].isalpha() if basis == "money" else ""
    return f"{'−' * (value < 0)}{sign}{abs(Decimal(value)):,.{0 if is_whole else 2}f}"


def short(value: float) -> str:
    """For an axis: 12.5k."""
    for size, letter in ((1e12, "tn"), (1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{letter}"
    return f"{value:.4g}"


def shift(trend: Document) -> str:
    """Against what the time before would lead one to expect."""
    if not (trend["before_support"] and trend["window_support"]):
        return "new" if trend["window_support"] else "gone"
    times = float(trend["ratio"])
    return f"×{ratio(Decimal(times))}" if times >= 2 else f"{times - 1:+.0%}".replace("-", "−")


def move(places: int | None) -> str:
    return "new" if places is None else f"▲{places}" if places > 0 else f"▼{-places}" if places else "="


def day(moment: str, *, year: bool = True) -> str:
    when = datetime.fromisoformat(moment)
    return f"{when.day} {when:%b}" + f" {when.year}" * year


def days(span: Document) -> str:
    first, last = span["from"], span["to"]
    return day(last) if first[:10] == last[:10] else f"{day(first, year=first[:4] != last[:4])} to {day(last)}"


def age(instant: str) -> str:
    seconds = time.time() - datetime.fromisoformat(instant).timestamp()
    return "just now" if seconds < 60 else f"{roughly(seconds)} ago"
