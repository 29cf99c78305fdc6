"""Listing alerts, following their events, and choosing which are raised."""

from typing import TypedDict

from basketd.errors import BadSetting
from basketd.limits import WATCHED_SET_ITEMS
from basketd.output.alerts import Alert, AlertsAnswer
from basketd.output.documents import Named
from basketd.queries.daemon_options import Alerts, ChosenAlert, MutedSpan, WatchedSet
from basketd.queries.parts.item_lookup import code_if_known, counted_codes
from basketd.stream.scopes import with_product_file
from basketd_daemon.http.endpoint import Call, endpoint

LEARNING = "No product can raise an alert yet. Each needs a week of sales, and 20 baskets, to learn what is usual."


class Watched(TypedDict):
    """All the sets that the operator has chosen to watch."""

    watched: list[Named]


@endpoint("GET", "/v1/alerts", Alerts)
def alerts(call: Call) -> AlertsAnswer:
    """What is wrong or was lately: products that stop selling or surge, silent stores and tills, and problems."""
    page = call.options(Alerts)
    contents = call.engine.alerts.fresh_contents()
    entries = [] if page.after is not None else contents.calling if page.open else contents.entries
    ordered = sorted(entries, key=lambda entry: (entry.closed is not None, -entry.id))
    events = [] if page.after is None else contents.events_after(page.after)
    total = len(ordered) + len(events)
    has_more = page.end is not None and page.end < total
    last = contents.last_event
    if page.after is not None and has_more:
        last = events[page.end - 1]["id"] if page.end else page.after
    after = page.after or 0
    return AlertsAnswer(
        query="alerts",
        seq=contents.seq,
        open=len(contents.calling),
        total=total,
        offset=page.offset,
        more=has_more,
        last=last,
        missed=0 < after < contents.last_dropped_event or after > contents.last_event,
        watched=_watched(call),
        notes=[] if call.engine.alerts.judged else [LEARNING],
        events=events[page.offset : page.end],
        alerts=[entry.document() for entry in ordered[page.offset : page.end]],
    )


@endpoint("POST", "/v1/alerts/mute", ChosenAlert, MutedSpan, local_only=True)
def mute(call: Call) -> Alert:
    """Keep an alert out of the pages, the metrics and the events."""
    with call.engine.alerts.changing() as book:
        return book.mute(_chosen(call), call.options(MutedSpan).for_ or 0).document()


@endpoint("POST", "/v1/alerts/unmute", ChosenAlert, local_only=True)
def unmute(call: Call) -> Alert:
    """Let an alert be shown again, and later ones about the same thing."""
    with call.engine.alerts.changing() as book:
        return book.unmute(_chosen(call)).document()


@endpoint("POST", "/v1/alerts/watch", WatchedSet, local_only=True)
def watch_set(call: Call) -> Watched:
    """Watch a product or a set for falls and surges, however little it sells."""
    catalog = with_product_file(call.engine.view.snapshot).catalog
    codes = counted_codes(catalog, call.options(WatchedSet).item, "alerts --watch bread,butter")
    if len(codes) > WATCHED_SET_ITEMS:
        raise BadSetting(f"A watched set holds at most {WATCHED_SET_ITEMS} items, and this has {len(codes)}.")
    with call.engine.alerts.changing() as book:
        book.watch(tuple(catalog.ids[code] for code in codes))
    return {"watched": _watched(call)}


@endpoint("POST", "/v1/alerts/unwatch", WatchedSet, local_only=True)
def unwatch_set(call: Call) -> Watched:
    """Take a set off the operator's list. It is still watched if it is a best seller."""
    catalog = with_product_file(call.engine.view.snapshot).catalog
    typed = call.options(WatchedSet).item
    items = {text if (code := code_if_known(catalog, text)) is None else catalog.ids[code] for text in typed}
    with call.engine.alerts.changing() as book:
        book.unwatch(tuple(sorted(items)))
    return {"watched": _watched(call)}


def _chosen(call: Call) -> int:
    if (number := call.options(ChosenAlert).alert) is None:
        raise BadSetting(f"Say which alert: {call.request.url.path}?alert=12. GET /v1/alerts lists them.")
    return number


def _watched(call: Call) -> list[Named]:
    sets = call.engine.alerts.contents.watched
    catalog = with_product_file(call.engine.view.snapshot).catalog
    return [Named(items=list(items), names=[catalog.name_of_id(item) for item in items]) for items in sets]


routes = [alerts, mute, unmute, watch_set, unwatch_set]
