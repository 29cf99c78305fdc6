"""The cursor of `basketd sync`, and how much of the log it holds back."""

import numpy as np
import sqlalchemy as sa

from basketd.limits import UNSYNCED_BASKETS
from basketd.numeric.arrays import Array
from basketd.output.chain import SyncCursor
from basketd_store import facts, statements
from basketd_store.schema import log


def mark_changed(connection: sa.Connection, seq: int) -> None:
    """A delivery is taken back, which may change any batch from this seq on."""
    if cursor := facts.read(connection).sync:
        facts.write(connection, sync=cursor | {"changed_from": min(seq, cursor["changed_from"] or seq)})


def waiting_baskets(connection: sa.Connection, cursor: SyncCursor) -> int:
    query = sa.select(sa.func.sum(log.c.baskets)).where(log.c.last_seq > cursor["seq"])
    return connection.scalar(query) or 0


def needed_from(connection: sa.Connection, entries: Array, known: facts.Facts) -> int:
    """The first seq that the next sync needs of these log entries, within the bound on what waits for it."""
    assert known.sync is not None
    newest_first = np.sort(entries, order="first_seq")[::-1]
    within_bound = newest_first[np.cumsum(newest_first["baskets"]) - newest_first["baskets"] < UNSYNCED_BASKETS]
    first = max(first_in_doubt(known.sync), int(within_bound["first_seq"][-1]) if len(entries) else 1)
    return statements.oldest_amended(connection, first, known.logged_from)


def note_dropping(connection: sa.Connection, entries: Array, cursor: SyncCursor, before: int) -> None:
    is_lost = (entries["last_seq"] > cursor["seq"]) & (entries["last_seq"] < before)
    if is_lost.any():
        facts.write(connection, sync=cursor | {"lost": cursor["lost"] + int(entries["baskets"][is_lost].sum())})


def first_in_doubt(cursor: SyncCursor) -> int:
    return min(cursor["seq"] + 1, cursor["changed_from"] or cursor["seq"] + 1)
