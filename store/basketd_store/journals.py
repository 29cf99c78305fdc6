"""How far each followed journal has been counted. It moves in the transaction that counts the lines."""

from typing import NamedTuple

import sqlalchemy as sa

from basketd.limits import JOURNALS
from basketd_store.prepared import Prepared
from basketd_store.schema import journals

_KEEP = Prepared(journals.insert().prefix_with("OR REPLACE"))


class Bookmark(NamedTuple):
    """A place in one journal, from its start or truncation to its rotation, and checksums by which it is known."""

    id: int  # the delivery of its first lines, or 0 until they are counted
    name: str  # under which the till writes it
    inode: int  # of the file that last had this name
    offset: int  # the bytes before this are counted
    opening: bytes  # a CRC-32 up to each of its first line ends
    ending: int  # a CRC-32 of the last bytes before the offset


def keep(connection: sa.Connection, bookmark: Bookmark, delivery: int) -> None:
    _KEEP.run(connection, bookmark._replace(id=bookmark.id or delivery)._asdict())
    if not bookmark.id:
        oldest = sa.select(journals.c.id).order_by(journals.c.id.desc()).offset(JOURNALS)
        connection.execute(journals.delete().where(journals.c.id.in_(oldest)))


def bookmarks(connection: sa.Connection) -> list[Bookmark]:
    """Oldest first."""
    return [Bookmark(*row) for row in connection.execute(journals.select().order_by(journals.c.id))]
