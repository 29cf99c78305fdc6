"""The ledger of deliveries, taking one back, and checking the state."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import TypedDict

from basketd.errors import BadSetting
from basketd.limits import LEDGER_PAGE
from basketd.output.text import date_of
from basketd.queries.daemon_options import Deliveries
from basketd.sales import money
from basketd.settings.fields import Group, setting
from basketd_daemon.engine.storage.verification import Verdict
from basketd_daemon.http.endpoint import Call, endpoint
from basketd_store.ledger import Entry


@dataclass(frozen=True)
class Chosen(Group):
    delivery: str | None = setting(None, str, "DELIVERY", "Its number in the ledger, or its name if no other has that.")


class LedgerRow(TypedDict):
    """A delivery's row of the ledger. A rejection has a `reason`."""

    delivery: int
    state: str
    name: str
    source: str
    arrived: str
    bytes: int
    batches: int
    first_seq: int | None
    last_seq: int | None
    first_time: str | None
    last_time: str | None
    baskets: int
    utility: Decimal
    returns: int
    returned: Decimal
    unmatched: Decimal
    amended: int
    emptied: int
    repeats: int
    bad_rows: int
    replaces: int | None
    reason: str | None
    notes: list[str]


class LedgerPage(TypedDict):
    """The deliveries, newest first. `next` is the `before` of the next page."""

    deliveries: list[LedgerRow]
    next: int | None


class Dismissed(TypedDict):
    """How many rejections were open."""

    dismissed: int


def describe(entry: Entry) -> LedgerRow:
    is_rejection = entry.state in ("rejected", "dismissed")
    return {
        "delivery": entry.number,
        "state": entry.state,
        "name": entry.name.decode(errors="backslashreplace"),
        "source": entry.origin,
        "arrived": datetime.fromtimestamp(entry.arrival, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "bytes": entry.size,
        "batches": entry.batches,
        "first_seq": entry.first_seq if entry.batches else None,
        "last_seq": entry.last_seq if entry.batches else None,
        "first_time": None if entry.first_time is None else date_of(entry.first_time),
        "last_time": None if entry.last_time is None else date_of(entry.last_time),
        "baskets": entry.baskets,
        "utility": money.to_decimal(entry.utility),
        "returns": entry.returns,
        "returned": money.to_decimal(entry.returned),
        "unmatched": money.to_decimal(entry.unmatched),
        "amended": entry.amended,
        "emptied": entry.emptied,
        "repeats": entry.repeats,
        "bad_rows": entry.bad_rows,
        "replaces": entry.replaces,
        "reason": entry.notes if is_rejection else None,
        "notes": [] if is_rejection else entry.notes.splitlines(),
    }


@endpoint("GET", "/v1/batches", Deliveries)
def batches(call: Call) -> LedgerPage:
    """The ledger: each delivery with its source, time, baskets, total and returns, or why it was rejected.

    A page holds at most 10,000, even with `all`.
    """
    page = call.options(Deliveries)
    furthest = page.offset + LEDGER_PAGE
    end = furthest if page.end is None else min(page.end, furthest)
    entries = call.engine.ledger(end + 1, before=page.before, states=("rejected", "dismissed") if page.rejected else ())
    shown = entries[page.offset : end]
    following = shown[-1].number if shown and len(entries) > end else None
    return {"deliveries": [describe(entry) for entry in shown], "next": following}


@endpoint(
    "POST",
    "/v1/retract",
    Chosen,
    errors={
        404: "No counted delivery has that number or name.",
        409: "That would change baskets that are no longer kept in full.",
        507: "The disk is full or failing.",
    },
    local_only=True,
)
def retract(call: Call) -> LedgerRow:
    """Take back a delivery with all its batches. Answers are stale until they are rebuilt."""
    if not (delivery := call.options(Chosen).delivery):
        raise BadSetting("Say which delivery: /v1/retract?delivery=12. GET /v1/batches lists them.")
    return describe(call.engine.retract(delivery))


@endpoint("POST", "/v1/dismiss", local_only=True)
def dismiss(call: Call) -> Dismissed:
    """Mark all rejections and odd times as dealt with."""
    return {"dismissed": call.engine.dismiss()}


@endpoint("POST", "/v1/verify", local_only=True)
def verify(call: Call) -> Verdict:
    """Check every checksum, and compare the live results with a fresh run over the stored baskets."""
    return call.engine.verify()


routes = [batches, retract, dismiss, verify]
