"""The transactions that change the ledger and the log, one at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import sqlalchemy as sa

from basketd_daemon.engine.ledger.writer import LedgerWriter
from basketd_daemon.engine.shared.context import Context


class Transactions:
    """Owns the `LedgerWriter`, and keeps it in step with the store: after a rollback, it is made anew.

    Hold `ledger_lock` around a transaction if what follows the commit must be done before the next one begins.
    """

    def __init__(self, context: Context) -> None:
        self.ledger_lock = threading.RLock()
        self.log_lock = threading.Lock()  # held to remove or repack entries of the log, but not to append one
        self._context = context
        self._writer: LedgerWriter | None = None

        # As of the last commit
        self.accepted_seq = 0
        self.rejections = 0
        self.generation = 0

    @contextmanager
    def exclusive(self) -> Iterator[sa.Connection]:
        """A transaction between two deliveries, which may change anything in the ledger, the log and the facts."""
        with self.for_deliveries(replacing=True) as writer:
            yield writer.storage.connection
            writer.refresh()

    @contextmanager
    def for_deliveries(self, *, replacing: bool) -> Iterator[LedgerWriter]:
        """Only one that is `replacing` may remove entries of the log."""
        with self.ledger_lock, self.log_lock if replacing else nullcontext():
            writer = self._writer
            self._writer = None  # unless this commits
            with self._context.database.writing() as connection:
                writer = writer or LedgerWriter(self._context, connection)
                yield writer
            self._writer = writer
            self.accepted_seq = writer.storage.next_seq - 1
            self.rejections = writer.rejections.count
            self.generation = writer.storage.facts.generation
