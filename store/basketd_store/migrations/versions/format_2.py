"""Format 2. docs/storage.md says what it adds. Each part of the change is a function that `upgrade` calls."""

import hashlib
import json
import secrets

import sqlalchemy as sa
from alembic import op
from sqlalchemy import Column, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """Every table and record of format 1 is valid in format 2."""
    _name_the_stream()
    _create_rejections()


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
