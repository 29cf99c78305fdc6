"""The ledger's storage in SQLite: the other side of `basketd.ledger.records.storage`."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from basketd.ledger.records.entries import Entry
from basketd.ledger.records.storage import Counted
from basketd.sales.baskets import Batches
from basketd.sales.batching import pack, select
from basketd_store import facts, ledger, log
from basketd_store.receipts import StoredReceipts


class StoredEntries:
    """`Entries` on any connection."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.facts = facts.read(connection)

    @property
    def layout(self) -> dict[str, str]:
        return self.facts.layout

    @property
    def forgotten_until(self) -> int | None:
        return self.facts.forgotten_until

    def versions(self, identity: bytes, limit: int) -> list[Entry]:
        return ledger.versions(self.connection, identity, limit)

    def numbered(self, number: int) -> Entry | None:
        return ledger.numbered(self.connection, number)

    def same_file(self, identity: bytes, digest: bytes) -> Entry | None:
        return ledger.same_file(self.connection, identity, digest)

    def counted_copy(self, digest: bytes) -> Entry | None:
        return ledger.counted_copy(self.connection, digest)


class LedgerStorage(StoredEntries):
    """A `Storage` on the writing connection. It mirrors the open transaction, so drop it when one is rolled back."""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self.customer_key = bytes.fromhex(self.facts.customer_key)
        self._unlogged: list[Batches] = []
        self.forget_receipts()
        self.refresh()

    def refresh(self) -> None:
        """Catch up with what others have written."""
        old = self.facts
        self.facts = facts.read(self.connection)
        last = ledger.last(self.connection)
        self.next_number = last.number + 1 if last else 1
        self.next_seq = ledger.last_seq(self.connection) + 1
        self.weight = log.weight(self.connection)  # the sum of absolute utilities in the log
        if old.generation != self.facts.generation:
            self.forget_receipts()
        self.receipts.catch_up(self.facts)

    def forget_receipts(self) -> None:
        """Drop all that is cached of them."""
        self.receipts = StoredReceipts(self.connection, self.facts)

    def roll_back(self) -> None:
        """After a rollback to a savepoint before which the log was written."""
        self._unlogged = []
        self.refresh()
        self.forget_receipts()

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

    def move_to_end(self, moving: list[Entry]) -> None:
        """Log the batches of these deliveries again, under new seqs. They have no amendments."""
        self.write_log()
        seqs = log.seqs_of(moving)
        next_seq = self.next_seq
        for stored in log.holding(self.connection, seqs):
            batches = log.read(self.connection, stored)
            batches = select(batches, np.isin(batches.table["seq"], seqs))
            steps = next_seq + np.arange(len(batches.table)) - batches.table["seq"]
            batches.table["seq"] += steps
            batches.returns["home"] += np.repeat(steps, batches.table["returns"])
            log.append(self.connection, log.Encoded.of(batches))
            next_seq += len(batches.table)
        for entry in moving:
            self.add_entry(replace(entry, first_seq=self.next_seq, position=self.next_seq))

    def write_log(self, place: log.Place | None = None, *, if_full: bool = False) -> Batches | None:
        """Log the batches that were added since the last call, as one entry, and return them."""
        if not self._unlogged:
            return None
        baskets = sum(len(batches.baskets) for batches in self._unlogged)
        if if_full and len(self._unlogged) < log.PACKED_ENTRIES and baskets < log.PACKED_BASKETS:
            return None
        batches = pack(self._unlogged)
        self._unlogged = []
        log.append(self.connection, log.Encoded.of(batches, place))
        return batches

    def remember(self, **values: object) -> None:
        """Set facts."""
        if changed := {name: value for name, value in values.items() if getattr(self.facts, name) != value}:
            facts.write(self.connection, **changed)
            self.facts = replace(self.facts, **changed)  # type: ignore[arg-type]
