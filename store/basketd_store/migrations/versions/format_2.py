"""Format 2. docs/storage.md says what it adds. Each part of the change is a function that `upgrade` calls."""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    """Every table and record of format 1 is valid in format 2."""
