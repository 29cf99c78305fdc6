"""Take a delivery back in the store. The miners then rebuild from what is left."""

import sqlalchemy as sa

from basketd.ledger.entries import Entry, State, name_bytes
from basketd_daemon.engine.errors import NoSuchDelivery
from basketd_store import facts, ledger, log, receipts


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


def take_back(connection: sa.Connection, entry: Entry, state: State) -> None:
    """History in checkpoints still holds its batches, so the ledger's row stays for good: rebuilds go by it."""
    known = facts.read(connection)
    ledger.mark(connection, entry.number, state)
    log.remove(connection, entry.first_seq, entry.batches)
    log.remove(connection, entry.position, 0)  # leaves room for a replacement, even of a heartbeat
    receipts.remove(connection, entry.number)
    facts.write(connection, generation=known.generation + 1)
    if known.logged_from == 1 and not len(log.index(connection)):
        facts.write(connection, basis=None, layout={})  # a wrong first delivery must not bind the stream
