"""Whether a delivery has come before: by its key, or by a file's name and content."""

import sqlalchemy as sa

from basketd.counting.file_identity import Taken
from basketd.errors import Conflict
from basketd_daemon.engine.parcel import Parcel
from basketd_store import ledger
from basketd_store.ledger import Entry


def look_up(connection: sa.Connection, parcel: Parcel, forgotten_until: int | None) -> Entry | int:
    """The delivery of which this is a duplicate or else, for a grown file, how many of its bytes were taken before."""
    if parcel.identity is None:
        return 0
    latest = ledger.last_under(connection, parcel.identity)
    recognised = parcel.recognise(_taken(latest))
    if latest and recognised.duplicate:
        return latest
    if latest and not parcel.is_file:
        raise _key_is_taken(parcel, latest)
    if latest:
        return ledger.same_file(connection, parcel.identity, parcel.digest) or recognised.skip
    if parcel.modified is not None and forgotten_until is not None and int(parcel.modified) <= forgotten_until:
        raise Conflict(
            f"{parcel.name} is older than the deliveries that are still remembered, and may have been counted before. "
            "Nothing from it was counted. If it is new, send it with `basketd push`."
        )
    return 0


def replaced_before(connection: sa.Connection, parcel: Parcel, wanted: str) -> Entry | None:
    """This very replacement, if it is being sent again."""
    if parcel.identity is None or (latest := ledger.last_under(connection, parcel.identity)) is None:
        return None
    is_same = parcel.recognise(_taken(latest)).duplicate
    if is_same and latest.replaces is not None and (wanted == str(latest.replaces) or not parcel.is_file):
        return latest
    return None


def skip_for_replacement(connection: sa.Connection, parcel: Parcel, old: Entry) -> int:
    """Where `old` was the rest of a grown file, so is its replacement. Call this once `old` is taken back."""
    if parcel.identity is None:
        return 0
    before = ledger.last_under(connection, parcel.identity, old.number) if old.identity == parcel.identity else None
    skip = parcel.recognise(_taken(before)).skip
    if not parcel.is_file:
        latest = ledger.last_under(connection, parcel.identity)
        if latest and latest.state == "counted":
            raise _key_is_taken(parcel, latest)
        return 0
    twin = ledger.same_file(connection, parcel.identity, parcel.digest)
    if twin and twin.state == "counted":
        raise Conflict(
            f"{parcel.name} is already counted, as delivery {twin.number}. Nothing was changed. To take delivery "
            f"{old.number} back: basketd retract {old.number}"
        )
    return skip if before and before.state == "counted" else 0


def _taken(entry: Entry | None) -> Taken | None:
    return Taken(entry.size, entry.digest) if entry else None


def _key_is_taken(parcel: Parcel, entry: Entry) -> Conflict:
    return Conflict(
        f"{parcel.name}: the key {parcel.key!r} was used for delivery {entry.number}, which had other content. "
        f"Nothing was counted. Use a new key and, if this is a correction, --replace {entry.number}."
    )
