"""Check a state or a backup: SQLite's own structure, then the checksum of every stored record."""

import sqlalchemy as sa

from basketd_store import checkpoints, log, records
from basketd_store.database import Reader
from basketd_store.errors import naming_damage, noting_damage
from basketd_store.schema import pages, receipts, statements

SEALED = (
    (receipts.c.seen, "receipts"),
    (statements.c.data, "statements"),
    (pages.c.data, "statements"),
    (pages.c.accounts, "statements"),
)


def problems_in(reader: Reader) -> list[str]:
    """A line for each thing that is damaged."""
    problems: list[str] = []

    with noting_damage(problems), reader.reading() as connection:
        structure = connection.exec_driver_sql("PRAGMA integrity_check(10)").scalars()
        problems += [f"SQLite reports: {line}" for line in structure if line != "ok"]
        for entry in log.index(connection):
            with noting_damage(problems):
                log.read(connection, entry)
        for number in checkpoints.numbers(connection):
            with noting_damage(problems):
                _read_checkpoint(connection, number)
        for column, what in SEALED:
            for delivery, sealed in connection.execute(sa.select(column.table.c.delivery, column)):
                with noting_damage(problems), naming_damage(f"the {what} of delivery {delivery}"):
                    records.unseal(sealed)
    return problems


def _read_checkpoint(connection: sa.Connection, number: int) -> None:
    manifest = checkpoints.read_manifest(connection, number)
    for name in manifest.chains:
        checkpoints.read_chain(connection, manifest, name)
    for _ in checkpoints.Segments(connection, manifest).values():
        pass
