"""Format 1: the ledger, the batch log, checkpoints and changes."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def integers(*names: str) -> list[Column[int]]:
    return [Column(name, Integer, nullable=False) for name in names]


def key(name: str) -> Column[int]:
    return Column(name, Integer, primary_key=True)


def upgrade() -> None:
    op.create_table("facts", Column("name", Text, primary_key=True), Column("value", JSON, nullable=False))
    create_ledger()
    op.create_table(
        "log",
        key("first_seq"),
        *integers("last_seq", "position", "stands_for"),
        *integers("batches", "baskets", "weight", "first_time", "last_time", "blob", "pieces"),
    )
    op.create_table("checkpoints", key("number"), Column("manifest", LargeBinary, nullable=False))
    for name in ("log_blobs", "checkpoint_blobs", "open_receipt"):
        op.create_table(name, key("id"), Column("data", LargeBinary, nullable=False))
    op.create_table(
        "changes", key("id"), *integers("since_seq", "seq", "generation", "time"), Column("document", LargeBinary)
    )


def create_ledger() -> None:
    op.create_table(
        "deliveries",
        key("number"),
        Column("state", Text, nullable=False),
        Column("name", LargeBinary, nullable=False),
        Column("origin", Text, nullable=False),
        Column("identity", LargeBinary),
        Column("digest", LargeBinary, nullable=False),
        Column("is_file", Boolean, nullable=False),
        *integers("arrival", "size", "first_seq", "batches", "position"),
        *integers("baskets", "utility", "returns", "returned", "emptied", "repeats", "bad_rows"),
        Column("first_time", Integer),
        Column("last_time", Integer),
        Column("replaces", Integer),
        Column("grew_from", Integer),
        Column("notes", Text, nullable=False),
    )
    op.create_index("deliveries_by_identity", "deliveries", ["identity"], sqlite_where=sa.text("identity IS NOT NULL"))
    op.create_index("files_by_digest", "deliveries", ["digest", "identity"], sqlite_where=sa.text("is_file = 1"))
    op.create_index("deliveries_not_counted", "deliveries", ["state"], sqlite_where=sa.text("state != 'counted'"))
    op.create_table("receipts", key("id"), *integers("delivery", "day"), Column("seen", LargeBinary, nullable=False))
    for column in ("delivery", "day"):
        op.create_index(f"ix_receipts_{column}", "receipts", [column])
