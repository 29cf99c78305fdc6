"""The receipts that have been counted, by day: the stored side of `basketd.ledger.receipts`."""

from collections import OrderedDict

import numpy as np
import sqlalchemy as sa

from basketd.ledger.continuation import Tail
from basketd.ledger.receipts import SEEN, Counted, MemoryReceipts
from basketd.numeric.arrays import Array, Int64s, Record
from basketd.sales.baskets import NO_TIME
from basketd_store import facts, records
from basketd_store.schema import deliveries, open_receipt, receipts

CACHED_RECEIPTS = 1_000_000
_ROW_RECEIPTS = 65_536
_DAY_OVERHEAD = 100  # what a cached day costs, counted in receipts

_INSERT = receipts.insert()
_OF_DAY = sa.select(receipts.c.seen).where(receipts.c.day == sa.bindparam("day")).order_by(receipts.c.id)
_SET_TAIL = open_receipt.insert().prefix_with("OR REPLACE")
# The ids in open_receipt. -N holds the receipt that delivery N completed, and _LATEST + N one of N's that was reopened.
_LATEST = 1


class StoredReceipts:
    """It works inside the writer's transactions and caches what it reads. After a rollback, make a new one."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._days: OrderedDict[int, MemoryReceipts] = OrderedDict()  # the least recently used first
        self._sizes: dict[int, int] = {}
        self._tails = _stored_tails(connection, open_receipt.c.id >= _LATEST)
        self._forgotten = facts.read(connection).forgotten_days

    def find(self, day: int, keys: Int64s) -> Array:
        if day not in self._days:
            while sum(self._sizes.values()) > CACHED_RECEIPTS:
                del self._sizes[self._days.popitem(last=False)[0]]
            rows = b"".join(_decode(day, seen).tobytes() for seen in self._connection.scalars(_OF_DAY, {"day": day}))
            self._days[day], self._sizes[day] = MemoryReceipts(), _DAY_OVERHEAD
            self._cache(day, np.frombuffer(rows, SEEN))
        self._days.move_to_end(day)
        return self._days[day].find(day, keys)

    def tails(self) -> list[Record]:
        return [tail for tail in self._tails.values() if tail]

    def forgotten(self) -> tuple[int, int] | None:
        return None if self._forgotten is None else (self._forgotten[0], self._forgotten[1])

    def add(self, delivery: int, counted: Counted) -> None:
        if counted.tail is not None and (counted.tail or self._tails.get(_LATEST)):
            self._tails[_LATEST] = counted.tail
            _set_tail(self._connection, _LATEST, counted.tail)
        if counted.completed:
            _set_tail(self._connection, -delivery, counted.completed.record())
            if self._tails.pop(reopened := _LATEST + counted.completed.delivery, None):
                self._connection.execute(open_receipt.delete().where(open_receipt.c.id == reopened))
        if not len(counted.seen):
            return
        seen = counted.seen[np.argsort(counted.seen["day"], kind="stable")]
        for rows in np.split(seen, np.flatnonzero(np.diff(seen["day"])) + 1):
            day = int(rows["day"][0])
            for at in range(0, len(rows), _ROW_RECEIPTS):
                piece = rows[at : at + _ROW_RECEIPTS]
                sealed = records.encode({"key": piece["key"], "lines": piece["lines"]})
                self._connection.execute(_INSERT, {"delivery": delivery, "day": day, "seen": sealed})
            if day in self._days:
                self._cache(day, rows)

    def _cache(self, day: int, rows: Array) -> None:
        self._days[day].remember(rows)
        self._sizes[day] += len(rows)


def _decode(day: int, sealed: bytes) -> Array:
    record = records.decode(sealed)
    rows = np.zeros(np.size(record["key"]), SEEN)
    rows["day"], rows["key"], rows["lines"] = day, record["key"], record["lines"]
    return rows


def _stored_tails(connection: sa.Connection, *which: sa.ColumnElement[bool]) -> dict[int, Record]:
    rows = connection.execute(sa.select(open_receipt).where(*which).order_by(open_receipt.c.id))
    return {row.id: records.decode(row.data) for row in rows}


def _set_tail(connection: sa.Connection, id: int, tail: Record) -> None:
    connection.execute(_SET_TAIL, {"id": id, "data": records.encode(tail)})


def remove(connection: sa.Connection, delivery: int) -> None:
    """As if that delivery's receipts had never come.

    A receipt that it completed is open again. So that a replacement does not close the latest, that is kept open too.
    """
    connection.execute(receipts.delete().where(receipts.c.delivery == delivery))
    for id, record in _stored_tails(connection).items():
        if not record:
            continue
        tail = Tail.of_record(record)
        if delivery in (tail.delivery, -id):
            connection.execute(open_receipt.delete().where(open_receipt.c.id == id))
        if tail.delivery != delivery and id in (-delivery, _LATEST) and tail.time != NO_TIME:
            _set_tail(connection, _LATEST + tail.delivery, record)


def forget(connection: sa.Connection, up_to: int) -> None:
    """Drop the receipts of deliveries that the ledger has dropped, and note their days."""
    owner = sa.case((open_receipt.c.id < 0, -open_receipt.c.id), else_=open_receipt.c.id - _LATEST)
    connection.execute(open_receipt.delete().where(owner.between(1, up_to)))
    old = sa.and_(receipts.c.delivery <= up_to, ~sa.exists().where(deliveries.c.number == receipts.c.delivery))
    first, last = connection.execute(
        sa.select(sa.func.min(receipts.c.day), sa.func.max(receipts.c.day)).where(old)
    ).one()
    if first is None:
        return
    days = [first, last, *(facts.read(connection).forgotten_days or ())]
    facts.write(connection, forgotten_days=[min(days), max(days)])
    connection.execute(receipts.delete().where(old))
