"""Take a delivery back in the store. The miners then rebuild from what is left.

The later deliveries that are tied to it, by a receipt or a refund that they share with it or with each other, are
counted again from what they said, by the same code as when they came. They keep their places in the stream, under new
seqs. No other delivery is touched.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import sqlalchemy as sa

from basketd.errors import Conflict
from basketd.ledger.ledger import Ledger
from basketd.ledger.records.entries import Entry, State, name_bytes
from basketd.settings.mining import Mining
from basketd_daemon.engine.errors import NoSuchDelivery
from basketd_store import ledger, links, log, statements, sync_cursor
from basketd_store.ledger_storage import LedgerStorage

Result = TypeVar("Result")


class _TiesInMore(Exception):
    """Counting again has met deliveries that were left standing, so it must start over with those too."""


def find_counted(connection: sa.Connection, wanted: str) -> Entry:
    """By its number, or by a name that only one counted delivery has."""
    if wanted.isascii() and wanted.isdigit() and len(wanted) < 19:
        entry = ledger.numbered(connection, int(wanted))
        if entry is None:
            raise NoSuchDelivery(f"The ledger has no delivery {wanted}. `basketd batches` lists those that it has.")
        if entry.state != "counted":
            state = "rejected" if entry.state == "dismissed" else entry.state
            raise NoSuchDelivery(f"Delivery {wanted} was {state}, so nothing of it is counted.")
        return entry
    named = ledger.page(connection, 10, states=["counted"], name=name_bytes(wanted))
    if not named:
        raise NoSuchDelivery(f"No counted delivery is called {wanted!r}. `basketd batches` lists them.")
    if len(named) > 1:
        numbers = ", ".join(str(entry.number) for entry in named)
        raise NoSuchDelivery(f"Several deliveries are called {wanted!r}, the latest being {numbers}. Give a number.")
    return named[0]


def take_back(
    storage: LedgerStorage, entry: Entry, state: State, mining: Mining, count_replacement: Callable[[], Result]
) -> Result:
    """Returns what `count_replacement` does, which is called in the delivery's place. An error changes nothing."""
    connection = storage.connection
    is_logged = entry.first_seq >= storage.facts.logged_from
    tied = links.tied_to(connection, {entry.rank}, entry.rank)
    while True:
        with suppress(_TiesInMore), storage.savepoint():
            later = ledger.standing_after(connection, entry.rank, among=tied)
            _undo(storage, entry, state, later, is_tied=len(tied) > 1)
            storage.receipts.tails_before = entry.rank
            try:
                result = count_replacement()
            except Conflict:  # its question may be about a receipt that comes after it
                rest = set(statements.ranks_after(connection, entry.rank)) - tied
                if not (is_logged and rest):
                    raise
                tied |= rest
                raise _TiesInMore from None
            storage.write_log(log.Place(entry.position, entry.rank))
            _count_again(storage, later, mining)
            tied = links.tied_to(connection, tied, entry.rank)
            if len(tied) > 1 and not is_logged:
                raise _too_old(entry)
            if len(ledger.standing_after(connection, entry.rank, among=tied)) > len(later):
                raise _TiesInMore
            return result


def _undo(storage: LedgerStorage, entry: Entry, state: State, later: list[Entry], *, is_tied: bool) -> None:
    """History in checkpoints still holds its batches, so the ledger's row stays for good: rebuilds go by it."""
    connection = storage.connection
    undone = [entry, *later]
    first_changed = statements.first_changed_by(connection, undone)
    if is_tied and first_changed < storage.facts.logged_from:
        raise _too_old(entry)
    sync_cursor.mark_changed(connection, first_changed)
    ledger.mark(connection, entry.number, state)
    links.remove(connection, entry, later)
    log.remove(connection, undone)
    statements.drop_delivery(connection, entry.number)
    storage.receipts.set_aside(undone)
    storage.remember(generation=storage.facts.generation + 1)
    if storage.facts.logged_from == 1 and not (statements.ranks_after(connection, 0, 1) or len(log.index(connection))):
        storage.remember(basis=None, layout={})  # a wrong first delivery must not bind the stream
    storage.refresh()
    storage.receipts.kept_from = statements.first_address(connection)


def _count_again(storage: LedgerStorage, later: list[Entry], mining: Mining) -> None:
    for entry in later:
        storage.receipts.tails_before = entry.rank
        Ledger(storage).count_again(entry, statements.kept_delivery(storage.connection, entry.number), mining)
        storage.write_log(log.Place(entry.position, entry.rank))
    storage.receipts.tails_before = None
    storage.remember(recounted_until=storage.next_seq - 1)
    statements.drop_set_aside(storage.connection)
    storage.refresh()


def _too_old(entry: Entry) -> Conflict:
    return Conflict(
        f"Delivery {entry.number} cannot be taken back: that may change receipts or refunds of other deliveries whose "
        "baskets are no longer kept in full. Nothing was changed. A higher --keep-baskets lets corrections reach "
        "further back from now on."
    )
