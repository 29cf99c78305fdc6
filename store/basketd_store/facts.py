"""The few named values that describe the stream as a whole."""

from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from basketd.output.chain import SyncCursor
from basketd.sales.baskets import Basis
from basketd_store.prepared import Prepared
from basketd_store.schema import facts

_SMALL = facts.select().where(facts.c.name.not_in(("standings", "chain")))
_FIRST_SLICED = Prepared(sa.select(facts.c.value).where(facts.c.name.in_([sa.bindparam("one"), sa.bindparam("other")])))


@dataclass(frozen=True)
class Facts:
    stream: str | None = None  # tells this stream's backups from another's
    mining: dict[str, Any] | None = None  # the settings in force, as `Mining.written` gives them
    reading: dict[str, Any] = field(default_factory=dict)  # as last given, for a replay after a restore
    keep_baskets: int | None = None  # as last given, since a lower one discards data
    retention: dict[str, Any] | None = None  # likewise `remember`, `keep_changes` and `keep_done`
    generation: int = 1
    basis: Basis | None = None
    layout: dict[str, str] = field(default_factory=dict)
    logged_from: int = 1  # the log holds every counted batch from this seq on
    amendable_from: int = 1  # the receipts that came from this seq on can still be changed and refunded
    sliced_from: int = 1  # at head office, which logs more than it needs for slices: the first seq that those read
    recounted_until: int = 0  # the last seq that was given out when deliveries were counted again
    next_address: int = 1  # of a statement, as of the last time that any were dropped
    format_1_until: int | None = None  # the last day that has receipts from format 1
    customer_key: str = field(default="", repr=False)  # the secret under which customers are hashed, in hex
    forgotten_until: int | None = None  # the arrival of the last file that the ledger no longer holds
    forgotten_days: list[int] | None = None  # the first and last day of which receipts were forgotten
    times_dismissed: int = 0  # the last delivery whose odd times are no longer a problem
    changes_until: list[int] | None = None  # the generation and seq up to which changes are recorded
    sync: SyncCursor | None = None  # how far the sales are in a chain's archive


def read(connection: sa.Connection) -> Facts:
    return Facts(**{name: value for name, value in connection.execute(_SMALL)})  # noqa: C416, rows are not pairs


def first_sliced_seq(connection: sa.Connection) -> int:
    """The log's first batch that slices read. A question asks for this alone, which is much quicker than `read`."""
    rows = _FIRST_SLICED.run(connection, {"one": "logged_from", "other": "sliced_from"})
    return max((int(value) for (value,) in rows), default=1)


def large(connection: sa.Connection, name: Literal["standings", "chain"]) -> Any:
    """A value that is too large to be read with the others on a delivery's way in. None if it was never written."""
    return connection.scalar(sa.select(facts.c.value).where(facts.c.name == name))


def write(connection: sa.Connection, **values: object) -> None:
    upsert = insert(facts)
    upsert = upsert.on_conflict_do_update(index_elements=[facts.c.name], set_={"value": upsert.excluded.value})
    connection.execute(upsert, [{"name": name, "value": value} for name, value in values.items()])
