"""Take a delivery back in the store. The miners then rebuild from what is left.

If other deliveries repeat, change or refund its receipts, or it theirs, those after it are counted again from what
they said, by the same code as when they came. Their batches get new seqs.
"""

from collections.abc import Sequence
from itertools import dropwhile, groupby

import sqlalchemy as sa

from basketd.errors import Conflict
from basketd.ledger.ledger import Ledger
from basketd.ledger.records.entries import Entry, State, name_bytes
from basketd.settings.mining import Mining
from basketd_daemon.engine.errors import NoSuchDelivery
from basketd_store import facts, ledger, log, receipts, statements, sync_cursor
from basketd_store.ledger_storage import LedgerStorage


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


def retract(connection: sa.Connection, wanted: str, mining: Mining) -> Entry:
    """Returns its entry as it was. Raises Conflict if that cannot be done: roll the transaction back then."""
    entry = find_counted(connection, wanted)
    removal = Removal(LedgerStorage(connection), entry, "retracted")
    removal.rewind()
    removal.count_again(mining)
    return entry


class Removal:
    """The steps of taking a delivery back. A replacement is counted between `rewind` and `count_again`."""

    def __init__(self, storage: LedgerStorage, entry: Entry, state: State) -> None:
        """History in checkpoints still holds its batches, so the ledger's row stays for good: rebuilds go by it."""
        connection = storage.connection
        self._storage = storage
        self._entry = entry
        self._is_linked = statements.is_linked(connection, entry.rank)
        self._is_logged = entry.first_seq >= storage.facts.logged_from
        self._amends_from = statements.amends_from(connection)
        self._later: Sequence[Entry] = ()
        if self._is_linked and not self._is_logged:
            raise self._too_old()
        ledger.mark(connection, entry.number, state)
        self._mark_changed(entry)
        log.remove(connection, [entry], room_at=entry.position)
        receipts.remove(connection, [entry])
        statements.drop_delivery(connection, entry.number)
        facts.write(connection, generation=storage.facts.generation + 1)
        was_alone = self._amends_from.keys() <= {entry.number} and not len(log.index(connection))
        if storage.facts.logged_from == 1 and was_alone:
            facts.write(connection, basis=None, layout={})  # a wrong first delivery must not bind the stream
        storage.refresh()

    def rewind(self, *, for_replacement: bool = False) -> None:
        """Undo what followed from later deliveries, if they rest on this one or may rest on its replacement."""
        if not (self._is_logged and (self._is_linked or for_replacement)):
            return
        storage = self._storage
        later = ledger.standing_after(storage.connection, self._entry.rank, storage.facts.logged_from)
        self._later = list(dropwhile(lambda entry: entry.number not in self._amends_from, later))
        for entry in (self._entry, *self._later):
            if (self._amends_from.get(entry.number) or entry.first_seq) < storage.facts.logged_from:
                raise self._too_old()
        if self._later:
            self._mark_changed(*self._later)
            receipts.remove(storage.connection, self._later)
        storage.forget_receipts()
        storage.receipts.kept_from = statements.first_address(storage.connection)

    def count_again(self, mining: Mining) -> None:
        storage = self._storage
        connection = storage.connection
        if not self._is_logged and statements.is_linked(connection, self._entry.rank):  # by its replacement
            raise self._too_old()
        for has_statements, entries in groupby(self._later, lambda entry: entry.number in self._amends_from):
            if not has_statements:
                storage.move_to_end(list(entries))
                continue
            for entry in entries:
                Ledger(storage).count_again(entry, statements.kept_delivery(connection, entry.number), mining)
                storage.write_log(if_full=True)
        storage.write_log()
        if self._later:
            log.remove(connection, self._later)
            facts.write(connection, recounted_until=storage.next_seq - 1)
        statements.drop_set_aside(connection)
        storage.refresh()
        storage.forget_receipts()

    def _mark_changed(self, *undone: Entry) -> None:
        """The next sync must look again at their batches, and at those that they amended."""
        seqs = (min(entry.first_seq, self._amends_from.get(entry.number) or entry.first_seq) for entry in undone)
        sync_cursor.mark_changed(self._storage.connection, min(seqs))

    def _too_old(self) -> Conflict:
        return Conflict(
            f"Delivery {self._entry.number} cannot be taken back: that would change receipts or refunds of other "
            "deliveries whose baskets are no longer kept in full. Nothing was changed. A higher --keep-baskets lets "
            "corrections reach further back from now on."
        )
