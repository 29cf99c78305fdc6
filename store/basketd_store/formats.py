"""Open a state in the current format: make it, migrate it after a backup, or refuse it untouched."""

import logging
from pathlib import Path

import sqlalchemy as sa

from basketd import durable
from basketd_store import format_1_log
from basketd_store.database import Database, Reader, explained
from basketd_store.errors import Damaged, UnknownFormat

MIGRATIONS = Path(__file__).with_name("migrations")

log = logging.getLogger(__name__)


def known_formats() -> list[str]:
    """Newest first. They are read from the revisions' file names, as importing Alembic would slow every start."""
    return sorted((path.stem[len("format_") :] for path in MIGRATIONS.glob("versions/format_*.py")), key=int)[::-1]


def format_of(reader: Reader) -> str | None:
    """None for a file that holds nothing yet."""
    with reader.reading() as connection:
        tables = sa.inspect(connection).get_table_names()
        if not tables:
            return None
        query = sa.text("SELECT version_num FROM alembic_version")
        found: str | None = connection.scalar(query) if {"alembic_version", "facts"} <= set(tables) else None
    if found is None:
        raise UnknownFormat(f"{reader.path} is not a basketd state. It was left untouched.")
    if found not in (known := known_formats()):
        raise UnknownFormat(
            f"{reader.path} is in format {found}, and this basketd reads up to format {known[0]}. It was left "
            "untouched. Upgrade basketd, or restore a backup that this version made."
        )
    return found


def open_current(path: Path) -> Database:
    """The caller holds the state's lock."""
    with explained(path):
        if durable.draft_of(path).exists():
            raise Damaged(f"A restore into {path.parent} was interrupted. Run `basketd restore` again.")
        if not path.exists():
            path.touch(0o640)
        if path.with_name(f"{path.name}-journal").exists():  # a cut-off switch to WAL, which only a writer can undo
            Database(path).close()
        found = format_of(Reader(path))
        outdated = found != known_formats()[0]
        if found is not None and outdated:
            backup = path.with_name(f"{path.name}.before-format-{int(found) + 1}")
            log.info("The state is in format %s. It is copied to %s, and then converted.", found, backup)
            with durable.replacing(backup) as draft:
                Reader(path).copy_to(draft)
        if found is None:
            durable.sync(path.parent)
            durable.sync(path.absolute().parent.parent)
    database = Database(path)
    try:
        if outdated:
            _migrate(database, found)
    except BaseException:
        database.close()
        raise
    return database


def _migrate(database: Database, found: str | None) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with database.writing() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        if found == "1":
            format_1_log.adopt(connection)
