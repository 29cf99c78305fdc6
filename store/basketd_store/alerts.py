"""The alerts that are kept, and what is needed to go on raising them."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from basketd_store.prepared import among
from basketd_store.schema import alert_state, alerts


class Part(StrEnum):
    """The rows of `alert_state`."""

    BOOK = "book"  # the counters and the watched sets. Its seq is the last batch whose alerts are stored
    DETECTOR = "detector"  # what has been learned of the usual sales, up to its seq


@dataclass(frozen=True)
class Saved:
    seq: int
    data: bytes


def read(connection: sa.Connection) -> list[dict[str, Any]]:
    """Oldest first."""
    return list(connection.scalars(sa.select(alerts.c.record).order_by(alerts.c.id)))


def write(connection: sa.Connection, records: dict[int, dict[str, Any]], dropped: Collection[int]) -> None:
    if records:
        rows = [{"id": number, "record": record} for number, record in records.items()]
        connection.execute(alerts.insert().prefix_with("OR REPLACE"), rows)
    connection.execute(alerts.delete().where(alerts.c.id.in_(among(dropped))))


def load(connection: sa.Connection, part: Part) -> Saved | None:
    row = connection.execute(alert_state.select().where(alert_state.c.name == part)).first()
    return None if row is None else Saved(row.seq, row.data)


def save(connection: sa.Connection, part: Part, saved: Saved) -> None:
    connection.execute(alert_state.insert().prefix_with("OR REPLACE"), {"name": part, **vars(saved)})
