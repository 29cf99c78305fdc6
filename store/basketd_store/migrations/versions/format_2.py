"""Format 2. docs/storage.md says what it adds. Each part of the change is a function that `upgrade` calls."""

import hashlib
import json
import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import Boolean, Column, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """No record is rewritten: those of format 1 are valid in format 2."""
    _name_the_stream()
    _create_alerts()
    _create_rejections()
    _extend_deliveries()
    _create_statements()
    _create_journals()


def _name_the_stream() -> None:
    """After its oldest delivery if it has one, so that a state and its earlier backups get the same name."""
    connection = op.get_bind()
    oldest = connection.execute(sa.text("SELECT number, arrival, name FROM deliveries ORDER BY number")).first()
    name = hashlib.sha256(repr(tuple(oldest)).encode()).hexdigest()[:32] if oldest else secrets.token_hex(16)
    connection.execute(sa.text("INSERT INTO facts VALUES ('stream', :name)"), {"name": json.dumps(name)})


def _create_rejections() -> None:
    op.create_table(
        "rejections",
        Column("delivery", Integer, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("marks", LargeBinary, nullable=False),
    )


def _extend_deliveries() -> None:
    for name in ("rank", "amended", "unmatched"):
        op.add_column("deliveries", Column(name, Integer, nullable=False, server_default="0"))
    op.execute("UPDATE deliveries SET rank = number, unmatched = returned")
    connection = op.get_bind()
    inherit = sa.text(
        "UPDATE deliveries SET rank = (SELECT rank FROM deliveries WHERE number = :old) WHERE number = :new"
    )
    replacements = sa.text("SELECT number, replaces FROM deliveries WHERE replaces IS NOT NULL ORDER BY number")
    for new, old in connection.execute(replacements).all():
        connection.execute(inherit, {"new": new, "old": old})


def _create_statements() -> None:
    """`format_1_log.adopt` fills them."""

    def required(kind: type[sa.types.TypeEngine[Any]], *names: str) -> list[Column[Any]]:
        return [Column(name, kind, nullable=False) for name in names]

    def key(name: str) -> Column[int]:
        return Column(name, Integer, primary_key=True)

    amends_from = Column("amends_from", Integer)
    op.create_table(
        "statements", key("delivery"), *required(Integer, "seq"), amends_from, *required(LargeBinary, "data")
    )
    op.create_table(
        "pages",
        key("address"),
        *required(Integer, "statements", "delivery", "seq"),
        *required(Boolean, "has_refunds"),
        *required(LargeBinary, "accounts", "data"),
    )
    op.create_table(
        "tails",
        key("till"),
        key("rank"),
        *required(Integer, "seq", "number"),
        *required(Boolean, "is_alone"),
        *required(LargeBinary, "receipt"),
        sqlite_with_rowid=False,
    )
    op.create_table("links", key("rank"), key("rests_on"), sqlite_with_rowid=False)
    op.create_index("ix_links_rests_on", "links", ["rests_on"])
    op.drop_table("open_receipt")
    connection = op.get_bind()
    last_day = connection.scalar(sa.text("SELECT max(day) FROM receipts"))
    for name, value in (("format_1_until", last_day), ("customer_key", secrets.token_hex(32))):
        connection.execute(
            sa.text("INSERT INTO facts VALUES (:name, :value)"), {"name": name, "value": json.dumps(value)}
        )


def _create_alerts() -> None:
    op.create_table("alerts", Column("id", Integer, primary_key=True), Column("record", sa.JSON, nullable=False))
    op.create_table(
        "alert_state",
        Column("name", Text, primary_key=True),
        Column("seq", Integer, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    # The stored sales are learned from, and only what is still wrong at their end is raised.
    op.execute("INSERT INTO alert_state SELECT 'book', coalesce(max(last_seq), 0), CAST('{}' AS BLOB) FROM log")


def _create_journals() -> None:
    op.add_column("deliveries", Column("header", Text, nullable=False, server_default=""))
    op.add_column("deliveries", Column("inode", Integer, nullable=False, server_default="0"))
    op.create_table(
        "journals",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False),
        Column("inode", Integer, nullable=False),
        Column("offset", Integer, nullable=False),
        Column("opening", LargeBinary, nullable=False),
        Column("ending", Integer, nullable=False),
    )
