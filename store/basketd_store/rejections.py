"""The marks by which the sales of a rejected delivery are known when they come after all."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from basketd.ledger.records.entries import Entry
from basketd.numeric.arrays import Int64s
from basketd_store import ledger
from basketd_store.schema import deliveries, rejections


class MarksOf(StrEnum):
    RECEIPTS = "receipts"  # lines of dated receipts
    BASKETS = "baskets"  # lines of other baskets
    TEXT = "text"  # lines of a file of which nothing could be read


class Marks(NamedTuple):
    kind: MarksOf
    hashes: Int64s


def keep(connection: sa.Connection, delivery: int, marks: Marks) -> None:
    row = {"delivery": delivery, "kind": marks.kind.value, "marks": marks.hashes.astype("<i8").tobytes()}
    connection.execute(rejections.insert().prefix_with("OR REPLACE"), row)


def latest(connection: sa.Connection, limit: int) -> list[tuple[Entry, Marks]]:
    """Open rejections, newest first. One from format 1 has no marks."""
    entries = ledger.page(connection, limit, states=["rejected"])
    rows = connection.execute(rejections.select().where(rejections.c.delivery.in_([each.number for each in entries])))
    marks = {row.delivery: Marks(MarksOf(row.kind), np.frombuffer(row.marks, "<i8")) for row in rows}
    return [(entry, marks.get(entry.number, Marks(MarksOf.TEXT, np.zeros(0, np.int64)))) for entry in entries]


def forget_closed(connection: sa.Connection) -> None:
    is_open = sa.exists().where(deliveries.c.number == rejections.c.delivery, deliveries.c.state == "rejected")
    connection.execute(rejections.delete().where(~is_open))
