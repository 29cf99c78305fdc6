"""What must hold for a delivery to take the place of an earlier one."""

import numpy as np
import sqlalchemy as sa

from basketd.errors import BadInput, Conflict
from basketd.ledger.deliveries.identity import Known, has_dated_receipts, key_is_taken
from basketd.ledger.deliveries.submission import Submission
from basketd.ledger.receipts import matching
from basketd.ledger.records.entries import Entry, name_bytes
from basketd.ledger.records.receipts import describe
from basketd.ledger.records.statements import Statements
from basketd.ledger.records.storage import Receipts
from basketd.output.text import counted
from basketd.sales.baskets import Delivery
from basketd_store import ledger
from basketd_store.ledger import StoredEntries


def sent_before(entries: StoredEntries, submission: Submission, wanted: str) -> Entry | None:
    """This very replacement, if it is being sent again."""
    latest = _latest_version(entries, submission)
    if (
        latest is None
        or latest.replaces is None
        or not submission.beginning_among([latest])
        or submission.digest != latest.digest
    ):
        return None
    old = entries.numbered(latest.replaces)
    name = name_bytes(wanted)
    is_named = old and old.name == name and not ledger.page(entries.connection, 1, states=["counted"], name=name)
    return latest if is_named or wanted == str(latest.replaces) or not submission.is_file else None


def look_up(entries: StoredEntries, submission: Submission, old: Entry) -> Known:
    """Where `old` was the rest of a grown file, so is its replacement."""
    if submission.identity is None:
        return Known()
    start = _start_of(entries.connection, old)
    start = submission.beginning_among([start] if start else [])
    if submission.is_file:
        twin = entries.same_file(submission.identity, submission.digest)
    else:
        twin = _latest_version(entries, submission)
    if twin and twin.state == "counted" and twin.number != old.number:
        if not submission.is_file:
            raise key_is_taken(submission, twin)
        raise Conflict(
            f"{submission.name} is already counted, as delivery {twin.number}. Nothing was changed. To take delivery "
            f"{old.number} back: basketd retract {old.number}"
        )
    return Known(start=start)


def check(connection: sa.Connection, submission: Submission, old: Entry, known: Known, delivery: Delivery) -> None:
    """Refuse an empty replacement, and a whole file in the place of one of its parts, which would count twice."""
    if not len(delivery.baskets):
        raise BadInput(
            f"{submission.name} holds no baskets, so it cannot replace delivery {old.number}. Nothing was changed. To "
            f"take that delivery back: basketd retract {old.number}"
        )
    if submission.identity != old.identity or has_dated_receipts(delivery):
        return
    others = ledger.grown_from(connection, old)
    start = old
    while known.start is None and (earlier := _start_of(connection, start)):
        others.append(start := earlier)
    if numbers := ", ".join(map(str, sorted(each.number for each in others if each.state == "counted"))):
        raise Conflict(
            f"{submission.name} grew, and delivery {old.number} is only one part of it. The others ({numbers}) would "
            f"be counted twice, so nothing was changed. Retract them first, or replace delivery {old.number} with a "
            "file of another name that holds only its part."
        )


def note_if_overruled(entry: Entry, delivery: Delivery, receipts: Receipts) -> str | None:
    """Once later deliveries are counted again, some of them may have the last word on its receipts."""
    rows, _, is_dated = describe(Statements(delivery.baskets))
    history = matching.look_up(receipts, rows["day"][is_dated], rows["key"][is_dated])
    overruled = np.intersect1d(
        history["id"][history["rank"] == entry.rank], history["id"][history["rank"] > entry.rank]
    )
    if not len(overruled):
        return None
    return (
        f"Later deliveries change {counted(len(overruled), 'receipt')} of {entry.shown_name}, and the latest counts. "
        "To give it the last word, push it under a new name without --replace."
    )


def _latest_version(entries: StoredEntries, submission: Submission) -> Entry | None:
    versions = entries.versions(submission.identity, 1) if submission.identity else []
    return versions[0] if versions else None


def _start_of(connection: sa.Connection, entry: Entry) -> Entry | None:
    """The longest beginning of a grown file that was not retracted."""
    while entry.grew_from and (start := ledger.numbered(connection, entry.grew_from)):
        if start.state != "retracted":
            return start
        entry = start
    return None
