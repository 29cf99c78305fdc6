"""The documents behind `basketd alerts`, which the daemon writes and its clients read."""

from decimal import Decimal
from enum import StrEnum
from typing import Literal, TypedDict

from basketd.output.documents import Named
from basketd.output.status import Problem


class SalesAlert(StrEnum):
    """The kinds of alert that the baskets give. Each kind of `Problem` is a kind of alert too."""

    FALL = "fall"
    SURGE = "surge"
    SILENT_STORE = "silent_store"
    SILENT_TILL = "silent_till"


ALERT_KINDS = tuple(kind.value for kind in (*SalesAlert, *Problem))


class Alert(Named):
    """One thing that is or was wrong. `title` and `text` say it in words, and the `outcome` says how it ended.

    Its `kind` is `fall`, `surge`, `silent_store`, `silent_till`, or a kind of Problem.
    `seen` baskets came where `expected` were due, from `since` to `until` on the shop's own clock, and `money` is what
    the difference is worth. A problem has no such figures. `opened` and `closed` are in UTC.
    """

    id: int
    kind: str
    state: Literal["open", "closed"]
    muted: bool
    title: str
    text: str
    store: str | None
    till: str | None
    since: str | None
    until: str | None
    expected: float | None
    seen: int | None
    money: Decimal | None
    opened: str
    closed: str | None
    outcome: str | None


class AlertEvent(TypedDict):
    """An alert, as it is now, opened or closed. `id` rises, with gaps. No other event of any shop has this `uid`."""

    id: int
    uid: str
    event: Literal["opened", "closed"]
    time: str
    alert: Alert


class AlertsAnswer(TypedDict):
    """`alerts` has the open ones first, then the newest. `open` counts those that are not muted.

    With `after`, the page is of `events` instead, oldest first and without those of muted alerts. `last` is the `after`
    of the next page. Events were `missed` if they are no longer kept, or a restore went back before the cursor.
    Sales are judged up to batch `seq`.
    """

    query: str
    seq: int
    open: int
    total: int
    offset: int
    more: bool
    last: int
    missed: bool
    watched: list[Named]
    notes: list[str]
    events: list[AlertEvent]
    alerts: list[Alert]


def money_at_stake(kind: str, amount: float, sign: str = "") -> str:
    """The last sentence of an alert's text. The daemon knows no currency, so a view says it again with its `sign`."""
    effect = "extra" if kind == SalesAlert.SURGE else "missed"
    return f"That is about {sign}{amount:,.{0 if amount >= 10 else 2}f} in {effect} sales."
