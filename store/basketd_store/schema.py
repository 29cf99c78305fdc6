"""The tables as they are today. The migrations make them, and docs/storage.md explains them."""

import sqlalchemy as sa
from sqlalchemy import JSON, Boolean, Column, Integer, LargeBinary, Table, Text

metadata = sa.MetaData()


def _integers(*names: str) -> list[Column[int]]:
    return [Column(name, Integer, nullable=False) for name in names]


def _blobs(name: str) -> Table:
    return Table(name, metadata, Column("id", Integer, primary_key=True), Column("data", LargeBinary, nullable=False))


facts = Table("facts", metadata, Column("name", Text, primary_key=True), Column("value", JSON, nullable=False))

deliveries = Table(
    "deliveries",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("state", Text, nullable=False),
    Column("name", LargeBinary, nullable=False),
    Column("origin", Text, nullable=False),
    Column("identity", LargeBinary),
    Column("digest", LargeBinary, nullable=False),
    Column("is_file", Boolean, nullable=False),
    *_integers("arrival", "size", "first_seq", "batches", "position"),
    *_integers("baskets", "utility", "returns", "returned", "emptied", "repeats", "bad_rows"),
    Column("first_time", Integer),
    Column("last_time", Integer),
    Column("replaces", Integer),
    Column("grew_from", Integer),
    Column("notes", Text, nullable=False),
    *(Column(name, Integer, nullable=False, server_default="0") for name in ("rank", "amended", "unmatched")),
    Column("header", Text, nullable=False, server_default=""),
    Column("inode", Integer, nullable=False, server_default="0"),
    sa.Index("deliveries_by_identity", "identity", sqlite_where=sa.text("identity IS NOT NULL")),
    sa.Index("files_by_digest", "digest", "identity", sqlite_where=sa.text("is_file = 1")),
    sa.Index("deliveries_not_counted", "state", sqlite_where=sa.text("state != 'counted'")),
)

rejections = Table(
    "rejections",
    metadata,
    Column("delivery", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("marks", LargeBinary, nullable=False),
)

receipts = Table(
    "receipts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("delivery", Integer, nullable=False, index=True),
    Column("day", Integer, nullable=False, index=True),
    Column("seen", LargeBinary, nullable=False),
)

statements = Table(
    "statements",
    metadata,
    Column("delivery", Integer, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("amends_from", Integer),
    Column("data", LargeBinary, nullable=False),
)

pages = Table(
    "pages",
    metadata,
    Column("address", Integer, primary_key=True),
    *_integers("statements", "delivery", "seq"),
    Column("has_refunds", Boolean, nullable=False),
    Column("accounts", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

tails = Table(
    "tails",
    metadata,
    Column("till", Integer, primary_key=True),
    Column("rank", Integer, primary_key=True),
    *_integers("seq", "number"),
    Column("is_alone", Boolean, nullable=False),
    Column("receipt", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

links = Table(
    "links",
    metadata,
    Column("rank", Integer, primary_key=True),
    Column("rests_on", Integer, primary_key=True, index=True),
    sqlite_with_rowid=False,
)

journals = Table(
    "journals",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    *_integers("inode", "offset"),
    Column("opening", LargeBinary, nullable=False),
    *_integers("ending"),
)

log = Table(
    "log",
    metadata,
    Column("first_seq", Integer, primary_key=True),
    *_integers("last_seq", "position", "stands_for"),
    *_integers("batches", "baskets", "weight", "first_time", "last_time", "blob", "pieces"),
)
log_blobs = _blobs("log_blobs")

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("manifest", LargeBinary, nullable=False),
)
checkpoint_blobs = _blobs("checkpoint_blobs")

changes = Table(
    "changes",
    metadata,
    Column("id", Integer, primary_key=True),
    *_integers("since_seq", "seq", "generation", "time"),
    Column("document", LargeBinary),
)

alerts = Table("alerts", metadata, Column("id", Integer, primary_key=True), Column("record", JSON, nullable=False))
alert_state = Table(
    "alert_state",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
