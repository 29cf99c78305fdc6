"""Whether a delivery has come before: by its key, or by a file's name and content."""

from typing import NamedTuple

import sqlalchemy as sa

from basketd.errors import Conflict
from basketd.ledger.file_identity import Taken
from basketd.sales.baskets import Baskets
from basketd_daemon.engine.ledger.submission import Submission, name_bytes
from basketd_store import ledger
from basketd_store.ledger import Entry


class Known(NamedTuple):
    twin: Entry | None = None  # of which it is a duplicate
    start: Entry | None = None  # with all of which it begins

    @property
    def skip(self) -> int:
        return self.start.size if self.start else 0


def look_up(connection: sa.Connection, submission: Submission, forgotten_until: int | None) -> Known:
    if submission.identity is None:
        return Known()
    if latest := ledger.last_under(connection, submission.identity):
        recognised = submission.recognise(_taken(latest))
        if recognised.duplicate:
            return Known(latest)
        if not submission.is_file:
            raise _key_is_taken(submission, latest)
        return Known(
            ledger.same_file(connection, submission.identity, submission.digest), latest if recognised.skip else None
        )
    if submission.modified is not None and forgotten_until is not None and int(submission.modified) <= forgotten_until:
        raise Conflict(
            f"{submission.name} is older than the deliveries that are still remembered, and may have been counted "
            "before. Nothing from it was counted. If it is new, send it with `basketd push`."
        )
    return Known()


def replaced_before(connection: sa.Connection, submission: Submission, wanted: str) -> Entry | None:
    """This very replacement, if it is being sent again."""
    if submission.identity is None or (latest := ledger.last_under(connection, submission.identity)) is None:
        return None
    if not submission.recognise(_taken(latest)).duplicate or latest.replaces is None:
        return None
    old = ledger.numbered(connection, latest.replaces)
    name = name_bytes(wanted)
    is_named = old and old.name == name and not ledger.page(connection, 1, states=["counted"], name=name)
    return latest if is_named or wanted == str(latest.replaces) or not submission.is_file else None


def look_up_replacement(connection: sa.Connection, submission: Submission, old: Entry) -> Known:
    """Where `old` was the rest of a grown file, so is its replacement. Call this once `old` is taken back."""
    if submission.identity is None:
        return Known()
    start = _start_of(connection, old)
    begins_alike = submission.recognise(_taken(start)).skip
    if not submission.is_file:
        latest = ledger.last_under(connection, submission.identity)
        if latest and latest.state == "counted":
            raise _key_is_taken(submission, latest)
    elif (twin := ledger.same_file(connection, submission.identity, submission.digest)) and twin.state == "counted":
        raise Conflict(
            f"{submission.name} is already counted, as delivery {twin.number}. Nothing was changed. To take delivery "
            f"{old.number} back: basketd retract {old.number}"
        )
    return Known(start=start if begins_alike else None)


def refuse_overlap(
    connection: sa.Connection, submission: Submission, old: Entry, known: Known, baskets: Baskets
) -> None:
    """A corrected file in the place of one part of a grown one would count the other parts again."""
    if submission.identity != old.identity or (baskets.receipts is not None and baskets.times is not None):
        return
    others, start = ledger.grown_from(connection, old), old
    while known.start is None and (earlier := _start_of(connection, start)):
        others.append(start := earlier)
    if numbers := ", ".join(map(str, sorted(each.number for each in others if each.state == "counted"))):
        raise Conflict(
            f"{submission.name} grew, and delivery {old.number} is only one part of it. The others ({numbers}) would "
            f"be counted twice, so nothing was changed. Retract them first, or replace delivery {old.number} with a "
            "file of another name that holds only its part."
        )


def growth_note(name: str, start: Entry, number: int) -> str:
    note = f"{name} has grown. Its first {start.size:,} bytes were taken before."
    if start.state != "retracted":
        return note
    return (
        f"{note} What delivery {start.number} had of them is retracted, and stays so. To count that after all: "
        f"basketd push FILE --replace {number}"
    )


def _start_of(connection: sa.Connection, entry: Entry) -> Entry | None:
    """The longest beginning of a grown file that was not retracted."""
    while entry.grew_from and (start := ledger.numbered(connection, entry.grew_from)):
        if start.state != "retracted":
            return start
        entry = start
    return None


def _taken(entry: Entry | None) -> Taken | None:
    return Taken(entry.size, entry.digest) if entry else None


def _key_is_taken(submission: Submission, entry: Entry) -> Conflict:
    return Conflict(
        f"{submission.name}: the key {submission.key!r} was used for delivery {entry.number}, which had other content. "
        f"Nothing was counted. Use a new key and, if this is a correction, --replace {entry.number}."
    )
