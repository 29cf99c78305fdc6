"""The daemon's use of the ledger: in SQLite transactions, and with rejections and replacements."""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from basketd.dataset.admission import Admission
from basketd.errors import BadInput, TooLarge
from basketd.ledger import ledger as counting
from basketd.ledger.counting import makes_statements
from basketd.ledger.ledger import Entered, Ledger, StreamPolicy
from basketd.ledger.records.entries import Entry
from basketd.limits import LEAST_ROOM, TOTAL_UTILITY
from basketd.sales.baskets import Batches, Delivery
from basketd_daemon.engine.ledger import bad_rows, replacement
from basketd_daemon.engine.ledger.rejections import OpenRejections, marks_of
from basketd_daemon.engine.ledger.retraction import find_counted, take_back
from basketd_daemon.engine.ledger.submission import Accepted, QueuedSubmission
from basketd_daemon.engine.shared.context import Context
from basketd_store import facts, journals, ledger
from basketd_store.errors import Damaged, StorageFailed
from basketd_store.ledger import StoredEntries
from basketd_store.ledger_storage import LedgerStorage


class LedgerWriter:
    """Writes deliveries into the open transaction. It mirrors the store, so it must be dropped after a rollback."""

    def __init__(self, context: Context, connection: sa.Connection) -> None:
        self.entries: list[Entry] = []  # written in this transaction
        self.storage = LedgerStorage(connection)
        self.rejections = OpenRejections(connection)
        self._context = context
        self._connection = connection
        self._ledger = Ledger(self.storage)

    def refresh(self) -> None:
        """Catch up with what others have written."""
        self.storage.refresh()
        self.rejections = OpenRejections(self._connection)

    def enter(self, submission: QueuedSubmission) -> Accepted | BadInput:
        """Count a delivery, or know it for a duplicate, or record why it is rejected."""
        try:
            if submission.refusal is not None:
                raise BadInput(submission.refusal)
            if submission.replace is None:
                entered = self._ledger.enter(submission, self._policy())
            else:
                entered = self._replace(submission, submission.replace)
        except BadInput as error:
            self._reject(submission, error)
            return error
        if entered.delivery is not None:
            self.entries.append(entered.entry)
            if submission.bookmark:
                journals.keep(self._connection, submission.bookmark, entered.entry.number)
            if submission.backfill:
                self.storage.remember(times_dismissed=entered.entry.number)
            self.rejections.close_mended(entered.entry, submission, entered.delivery)
        return Accepted.of(entered)

    def retract(self, wanted: str) -> Entry:
        """Returns its entry as it was."""
        entry = find_counted(self._connection, wanted)
        take_back(self.storage, entry, "retracted", self._context.settings.mining, count_replacement=lambda: None)
        return entry

    def _policy(self) -> StreamPolicy:
        settings = self._context.settings
        return StreamPolicy(
            mining=settings.mining,
            reading=settings.reading,
            threads=settings.options.threads,
            timeline=self._context.publisher.view.snapshot.timeline,
            admit=self._admit,
            remarks=self._keep_bad_rows,
        )

    def _replace(self, submission: QueuedSubmission, wanted: str) -> Entered:
        """The miners get the new batches by rebuilding."""
        connection = self._connection
        if earlier := replacement.sent_before(self.storage, submission, wanted):
            return Entered(earlier)
        old = find_counted(connection, wanted)
        known = replacement.look_up(self.storage, submission, old)
        policy = self._policy()

        def count() -> Entered:
            delivery = submission.read(policy.reading, self.storage.layout, known.skip, policy.threads)
            replacement.check(connection, submission, old, known, delivery)
            return self._ledger.count(submission, known, policy, replacing=old)

        entered = take_back(self.storage, old, "replaced", policy.mining, count)
        delivery = entered.delivery
        assert delivery is not None
        if makes_statements(delivery) and (
            note := replacement.note_if_overruled(entered.entry, delivery, self.storage.receipts)
        ):
            entered = replace(entered, entry=replace(entered.entry, notes=f"{entered.entry.notes}\n{note}".strip()))
            ledger.add(connection, entered.entry)
        return entered

    def _admit(self, batches: Batches) -> None:
        """Every window that the settings could ask for lies within the log, so none of its sums can overflow."""
        context = self._context
        admission = Admission(context.settings.mining, self.storage.facts.basis)
        admission.baskets = context.publisher.view.snapshot.history.baskets + context.backlog.baskets
        admission.check(batches)
        if self.storage.weight + batches.weight > TOTAL_UTILITY:
            raise TooLarge(
                "its amounts would overflow the stream's totals. Look for an absurd amount in it, or in an earlier "
                "delivery (`basketd batches`), and retract that one."
            )

    def _keep_bad_rows(self, number: int, delivery: Delivery) -> list[str]:
        if not delivery.bad_rows:
            return []
        path = bad_rows.keep(self._context.state, number, delivery.bad_rows)
        return [f"Bad rows left out: {len(delivery.bad_rows):,}. They are in {path}"]

    def _reject(self, submission: QueuedSubmission, error: BadInput) -> None:
        may_read_again = submission.refusal is None and not isinstance(error, TooLarge)
        marks = marks_of(submission, self._context.settings.reading if may_read_again else None, self.storage.layout)
        submission.beginning_among([])  # for its digest
        entry = self._ledger.entry_for(submission, "rejected", str(error))
        self.storage.add_entry(entry)
        self.rejections.add(entry, marks)
        self.entries.append(entry)


def read_ahead(context: Context, submission: QueuedSubmission) -> None:
    """Hash and read a large delivery before its transaction, which then finds that done."""
    reading = context.settings.reading
    threads = context.settings.options.threads
    # The transaction meets the same error, and answers it.
    with suppress(Exception), context.database.reading() as connection:
        entries = StoredEntries(connection)
        if submission.replace is None:
            counting.read_ahead(entries, submission, reading, threads)
        else:
            submission.read(reading, entries.layout, 0, threads)


def rehearse(context: Context) -> None:
    """Take a delivery and roll it back, so that the first real one does not wait for its SQL to be compiled."""
    content = b"a b:3:1 2\n" * 200
    with suppress(_Rehearsed, StorageFailed, Damaged), context.database.writing() as connection:
        facts.write(connection, basis=None, layout={})
        writer = LedgerWriter(context, connection)
        writer.enter(QueuedSubmission(content, "rehearsal.txt", "rehearsal", key=secrets.token_hex(), room=LEAST_ROOM))
        writer.storage.write_log()
        raise _Rehearsed


class _Rehearsed(Exception):
    pass
