"""The daily digest. It comes on quiet days too, so its absence shows that the machine or its line is down."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from basketd.output.alerts import Alert
from basketd.output.status import Status
from basketd.output.text import counted

LISTED_ALERTS = 10


def headline(alerts: list[Alert]) -> str:
    open_alerts = _open(alerts)
    return f"{counted(len(open_alerts), 'alert')} open" if open_alerts else "all is well"


def lines(status: Status, alerts: list[Alert], baskets_before: int | None) -> Iterator[str]:
    """`baskets_before` is the daemon's count at the last digest."""
    baskets = status["baskets"]
    if baskets_before is None or baskets_before > baskets:
        yield f"{counted(baskets, 'basket')} counted so far."
    else:
        yield f"{counted(baskets - baskets_before, 'basket')} counted since the last digest."
    if last := status["last_delivery"]:
        yield f"The last delivery came on {datetime.fromisoformat(last).astimezone():%d %B at %H:%M}."
    yesterday = datetime.now(UTC) - timedelta(days=1)
    ended = [each for each in alerts if each["closed"] and datetime.fromisoformat(each["closed"]) > yesterday]
    yield from _section("Open:", [f"{each['title']}. {each['text']}" for each in _open(alerts)])
    yield from _section("Ended in the last day:", [each["title"] for each in ended if not each["muted"]])


def _open(alerts: list[Alert]) -> list[Alert]:
    return [each for each in alerts if each["state"] == "open" and not each["muted"]]


def _section(heading: str, entries: list[str]) -> Iterator[str]:
    if entries:
        yield from ("", heading)
    yield from (f"- {entry}" for entry in entries[:LISTED_ALERTS])
    if len(entries) > LISTED_ALERTS:
        yield f"- and {len(entries) - LISTED_ALERTS:,} more: see `basketd alerts`."
