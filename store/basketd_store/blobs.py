"""Byte strings of any size, as consecutive rows: SQLite's own blobs end at 10⁹ bytes."""

from typing import cast

import sqlalchemy as sa

from basketd.limits import MIB
from basketd_store.prepared import Prepared

PIECE_BYTES = MIB

Place = tuple[int, int]  # the first row's id, and the number of rows


def pieces_of(data: bytes) -> list[memoryview]:
    return [memoryview(data)[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES)]


class Blobs:
    """The byte strings of one table. Whoever writes one keeps its `Place`, by which it is read and deleted."""

    def __init__(self, table: sa.Table) -> None:
        self.table = table
        self._insert = Prepared(table.insert())
        self._between = table.c.id.between(sa.bindparam("first"), sa.bindparam("last"))
        self._select = Prepared(sa.select(table.c.data).where(self._between).order_by(table.c.id))

    def add(self, connection: sa.Connection, piece: memoryview) -> int:
        """Its id is one more than the highest so far."""
        return cast(int, self._insert.run(connection, {"id": None, "data": piece}).lastrowid)

    def write(self, connection: sa.Connection, data: bytes) -> Place:
        ids = [self.add(connection, piece) for piece in pieces_of(data)]
        return ids[0], len(ids)

    def read(self, connection: sa.Connection, place: Place) -> bytes:
        return b"".join(piece for (piece,) in self._select.run(connection, _bounds(place)))

    def delete(self, connection: sa.Connection, places: list[Place]) -> None:
        if places:
            connection.execute(self.table.delete().where(self._between), [_bounds(place) for place in places])


def _bounds(place: Place) -> dict[str, int]:
    return {"first": place[0], "last": place[0] + place[1] - 1}
