"""Check a state or a backup: SQLite's own structure, then the checksum of every stored record."""

from collections.abc import Callable, Iterator
from functools import partial

import sqlalchemy as sa

from basketd_store import checkpoints, log, records
from basketd_store.database import Reader
from basketd_store.errors import Damaged, naming_damage
from basketd_store.schema import pages, receipts, statements


def problems_in(reader: Reader) -> list[str]:
    """A line for each thing that is damaged."""
    problems: list[str] = []
    try:
        with reader.reading() as connection:
            structure = connection.exec_driver_sql("PRAGMA integrity_check(10)").scalars()
            problems += [f"SQLite reports: {line}" for line in structure if line != "ok"]
            for check in _checks(connection):
                try:
                    check()
                except Damaged as error:
                    problems.append(str(error))
    except Damaged as error:
        problems.append(str(error))
    return problems


def _checks(connection: sa.Connection) -> Iterator[Callable[[], object]]:
    for entry in log.index(connection):
        yield partial(log.read, connection, entry)
    for number in checkpoints.numbers(connection):
        yield partial(_check_checkpoint, connection, number)
    for delivery, sealed in connection.execute(sa.select(receipts.c.delivery, receipts.c.seen)):
        yield partial(_check_sealed, sealed, f"the receipts of delivery {delivery}")
    for table, column in ((statements, "data"), (pages, "data"), (pages, "accounts")):
        for delivery, sealed in connection.execute(sa.select(table.c.delivery, table.c[column])):
            yield partial(_check_sealed, sealed, f"the statements of delivery {delivery}")


def _check_checkpoint(connection: sa.Connection, number: int) -> None:
    manifest = checkpoints.read_manifest(connection, number)
    for name in manifest.chains:
        checkpoints.read_chain(connection, manifest, name)
    for _ in checkpoints.Segments(connection, manifest).items():
        pass


def _check_sealed(sealed: bytes, what: str) -> None:
    with naming_damage(what):
        records.unseal(sealed)
