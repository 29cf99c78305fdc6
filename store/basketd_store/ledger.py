"""The ledger: a row for each delivery, counted or not. It is also how a delivery is known when it comes again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing

import sqlalchemy as sa

from basketd.ledger.records.entries import Entry as Entry
from basketd.ledger.records.entries import State as State
from basketd_store import facts, prepared
from basketd_store.prepared import Prepared
from basketd_store.schema import deliveries, statements

_C = deliveries.c
_INSERT = Prepared(deliveries.insert().prefix_with("OR REPLACE"))
_NEWEST = deliveries.select().order_by(_C.number.desc())
# SQLite uses a partial index only where the query repeats its condition to the letter.
_NOT_COUNTED = sa.text("state != 'counted'")
_WAS_TAKEN = sa.text("+state NOT IN ('rejected', 'dismissed')")
_REJECTED = sa.and_(_NOT_COUNTED, _C.state == "rejected")
_BY_IDENTITY = Prepared(_NEWEST.where(_WAS_TAKEN, _C.identity == sa.bindparam("identity")))
_BY_DIGEST = deliveries.select().where(_WAS_TAKEN, sa.text("is_file = 1"), _C.digest == sa.bindparam("digest"))
_SAME_FILE = _BY_DIGEST.where(_C.identity == sa.bindparam("identity")).order_by(_C.number.desc())
_COUNTED_COPY = _BY_DIGEST.where(_C.state == "counted")


class StoredEntries:
    """The look-ups by which a delivery is known again: the ledger's `Entries`, on any connection."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.facts = facts.read(connection)

    @property
    def layout(self) -> dict[str, str]:
        return self.facts.layout

    @property
    def forgotten_until(self) -> int | None:
        return self.facts.forgotten_until

    def versions(self, identity: bytes, limit: int) -> list[Entry]:
        """The latest deliveries that were taken under a key or a file's name, newest first."""
        with closing(_BY_IDENTITY.run(self.connection, {"identity": identity})) as rows:
            return [Entry(*row) for row in rows.fetchmany(limit)]

    def numbered(self, number: int) -> Entry | None:
        return numbered(self.connection, number)

    def same_file(self, identity: bytes, digest: bytes) -> Entry | None:
        return _first(self.connection, _SAME_FILE, identity=identity, digest=digest)

    def counted_copy(self, digest: bytes) -> Entry | None:
        """A file with this content, under any name."""
        return _first(self.connection, _COUNTED_COPY, digest=digest)


def _first(connection: sa.Connection, query: sa.Executable, **values: object) -> Entry | None:
    row = connection.execute(query, values).first()
    return None if row is None else Entry(*row)


def add(connection: sa.Connection, entry: Entry) -> None:
    _INSERT.run(connection, vars(entry))


def last(connection: sa.Connection) -> Entry | None:
    """It is never forgotten, so numbering goes on from it."""
    return _first(connection, _NEWEST)


def last_seq(connection: sa.Connection) -> int:
    """The highest that was ever given out."""
    entry = last(connection)
    return max(entry.last_seq if entry else 0, facts.read(connection).recounted_until)


def last_taken(connection: sa.Connection) -> Entry | None:
    return _first(connection, _NEWEST.where(_WAS_TAKEN))


def last_with_news(connection: sa.Connection) -> Entry | None:
    """The last delivery that was taken and did not merely repeat receipts: it had sales, or was a heartbeat."""
    return _first(connection, _NEWEST.where(_WAS_TAKEN, sa.or_(_C.batches > 0, _C.repeats == 0)))


def grown_from(connection: sa.Connection, entry: Entry) -> list[Entry]:
    """The deliveries by which that file went on growing, oldest first."""
    query = deliveries.select().where(_C.identity == entry.identity, _C.grew_from >= entry.number).order_by(_C.number)
    line = {entry.number: entry}
    for later in (Entry(*row) for row in connection.execute(query)):
        if later.grew_from in line:
            line[later.number] = later
    return list(line.values())[1:]


def numbered(connection: sa.Connection, number: int) -> Entry | None:
    return _first(connection, _NEWEST.where(_C.number == number))


def standing_after(connection: sa.Connection, rank: int, among: Iterable[int]) -> list[Entry]:
    """The counted deliveries with those of these ranks that come after `rank`, in the stream's order."""
    query = deliveries.select().where(_C.number > rank, _C.rank > rank, _C.rank.in_(prepared.among(among)))
    return [Entry(*row) for row in connection.execute(query.where(_C.state == "counted").order_by(_C.rank))]


def rank_of_batch(connection: sa.Connection, seq: int) -> int:
    """0 if its delivery is forgotten."""
    return connection.scalar(sa.select(_C.rank).where(_C.first_seq <= seq, _C.first_seq + _C.batches > seq)) or 0


def page(
    connection: sa.Connection,
    limit: int,
    *,
    before: int | None = None,
    states: Sequence[State] = (),
    name: bytes | None = None,
) -> list[Entry]:
    """Newest first."""
    query = _NEWEST.limit(limit)
    if before is not None:
        query = query.where(_C.number < before)
    if states:
        query = query.where(_C.state.in_(states), sa.true() if "counted" in states else _NOT_COUNTED)
    if name is not None:
        query = query.where(_C.name == name)
    return [Entry(*row) for row in connection.execute(query)]


def mark(connection: sa.Connection, number: int, state: State) -> None:
    connection.execute(deliveries.update().where(_C.number == number).values(state=state))


def taken_back(connection: sa.Connection) -> set[int]:
    """The seqs of all batches that were retracted or replaced."""
    rows = connection.execute(sa.select(_C.first_seq, _C.batches).where(_NOT_COUNTED, _C.batches > 0))
    return {seq for first, count in rows for seq in range(first, first + count)}


def open_rejections(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(deliveries).where(_REJECTED)).scalar_one()


def dismiss(connection: sa.Connection) -> int:
    """Mark all rejections as dealt with."""
    return connection.execute(deliveries.update().where(_REJECTED).values(state="dismissed")).rowcount


def _may_go(up_to: int, logged_from: int) -> sa.ColumnElement[bool]:
    is_logged = sa.and_(_C.batches > 0, _C.first_seq + _C.batches > logged_from)
    is_logged |= sa.exists().where(statements.c.delivery == _C.number, statements.c.seq >= logged_from)
    return sa.and_(_C.number <= up_to, _C.state.not_in(("retracted", "replaced")), ~is_logged)


def forgettable(connection: sa.Connection, up_to: int, logged_from: int) -> int:
    """How many rows `forget` would drop."""
    return connection.execute(sa.select(sa.func.count()).where(_may_go(up_to, logged_from))).scalar_one()


def forget(connection: sa.Connection, up_to: int, logged_from: int) -> int | None:
    """Drop rows up to this number, but none that is taken back or whose batches the log still holds.

    Returns the arrival of the last file among them.
    """
    old = _may_go(up_to, logged_from)
    arrival: int | None = connection.scalar(sa.select(sa.func.max(_C.arrival)).where(old, _C.is_file, _WAS_TAKEN))
    connection.execute(deliveries.delete().where(old))
    return arrival


def arrivals(connection: sa.Connection, numbers: Sequence[int]) -> dict[int, int]:
    """By number, newest first, for those of these deliveries that are remembered."""
    query = sa.select(_C.number, _C.arrival).where(_C.number.in_(numbers)).order_by(_C.number.desc())
    return {row.number: row.arrival for row in connection.execute(query)}


def last_beyond(connection: sa.Connection, baskets: int) -> int:
    """The last delivery after which at least this many baskets came, or 0."""
    later = sa.func.sum(_C.baskets).over(order_by=_C.number.desc()) - _C.baskets
    rows = sa.select(_C.number, later.label("later")).subquery()
    return connection.scalar(sa.select(sa.func.max(rows.c.number)).where(rows.c.later >= baskets)) or 0
