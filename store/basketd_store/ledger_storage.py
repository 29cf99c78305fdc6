"""The ledger's storage in SQLite: the other side of `basketd.ledger.records.storage`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import sqlalchemy as sa

from basketd.ledger.records.entries import Entry
from basketd.ledger.records.storage import Counted
from basketd.sales.baskets import Batches
from basketd.sales.batching import pack
from basketd_store import facts, ledger, log
from basketd_store.receipts import StoredReceipts


class LedgerStorage(ledger.StoredEntries):
    """A `Storage` on the writing connection. It mirrors the open transaction, so drop it when one is rolled back."""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self.customer_key = bytes.fromhex(self.facts.customer_key)
        self._unlogged: list[Batches] = []
        self.receipts = StoredReceipts(connection, self.facts)
        self.refresh()

    def refresh(self) -> None:
        """Catch up with what others have written."""
        self.facts = facts.read(self.connection)
        last = ledger.last(self.connection)
        self.next_number = last.number + 1 if last else 1
        self.next_seq = ledger.last_seq(self.connection) + 1
        self.weight = log.weight(self.connection)  # the sum of absolute utilities in the log
        self.receipts.catch_up(self.facts)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """An error undoes all that was done within. The log must have been written before."""
        try:
            with self.connection.begin_nested():
                yield
        except Exception:
            self._unlogged = []
            self.receipts = StoredReceipts(self.connection, self.facts)
            self.refresh()
            raise

    def add(self, entry: Entry, counted: Counted, layout: dict[str, str]) -> None:
        self.remember(layout=layout)
        if entry.baskets:
            self.remember(basis=counted.batches.basis)
        if entry.batches:
            self._unlogged.append(counted.batches)
            self.weight += counted.batches.weight
        if counted.kept:
            self.receipts.add(entry, counted)
        self.add_entry(entry)

    def add_entry(self, entry: Entry) -> None:
        ledger.add(self.connection, entry)
        self.next_number = max(self.next_number, entry.number + 1)
        self.next_seq = entry.last_seq + 1

    def unlogged(self) -> Batches | None:
        """What `write_log` would log now."""
        if not self._unlogged:
            return None
        self._unlogged = [pack(self._unlogged)]
        return self._unlogged[0]

    def write_log(self, place: log.Place | None = None) -> None:
        """Log the batches that were added since the last call, as one entry."""
        if (batches := self.unlogged()) is not None:
            self._unlogged = []
            log.append(self.connection, log.Encoded.of(batches, place))

    def remember(self, **values: object) -> None:
        """Set facts."""
        if changed := {name: value for name, value in values.items() if getattr(self.facts, name) != value}:
            facts.write(self.connection, **changed)
            self.facts = replace(self.facts, **changed)  # type: ignore[arg-type]
