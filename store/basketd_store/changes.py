"""What entered and left the answers, as numbered records of which the newest are kept."""

import zlib
from dataclasses import dataclass

import sqlalchemy as sa

from basketd.limits import CHANGES_BYTES
from basketd_store.schema import changes


@dataclass(frozen=True)
class Change:
    id: int  # one more than the record before
    since_seq: int
    seq: int
    generation: int
    time: int
    document: bytes | None  # None: what changed between the two seqs was lost in a crash


@dataclass(frozen=True)
class Changes:
    records: list[Change]  # oldest first
    missed: bool  # some that came after the cursor are no longer kept, or a restore went back before it


def last_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(changes.c.id))) or 0


def count(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(changes)).scalar_one()


def add(connection: sa.Connection, change: Change, keep: int) -> None:
    packed = change.document and zlib.compress(change.document, 1)
    connection.execute(changes.insert(), vars(change) | {"document": packed})
    last_to_go = change.id - max(keep, 1)
    if packed and len(packed) * keep > CHANGES_BYTES:
        held = sa.func.sum(sa.func.length(changes.c.document)).over(order_by=changes.c.id.desc())
        sizes = sa.select(changes.c.id, held.label("held")).subquery()
        too_old = sa.select(sa.func.max(sizes.c.id)).where(sizes.c.held > CHANGES_BYTES, sizes.c.id < change.id)
        last_to_go = max(last_to_go, connection.scalar(too_old) or 0)
    connection.execute(changes.delete().where(changes.c.id <= last_to_go))


def read(connection: sa.Connection, after: int | None, limit: int) -> Changes:
    """Up to `limit` records after the cursor or, without one, the newest."""
    last = last_id(connection)
    start = last - limit if after is None else after
    rows = connection.execute(changes.select().where(changes.c.id > start).order_by(changes.c.id).limit(limit))
    records = [Change(*row[:-1], row.document and zlib.decompress(row.document)) for row in rows]  # type: ignore[call-arg]
    return Changes(records, after is not None and (records[0].id > after + 1 if records else after > last))
