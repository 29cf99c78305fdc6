"""Decide what each delivery counts for, and write that into one transaction."""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from basketd import reading as readers
from basketd.dataset.admission import Admission
from basketd.errors import BadInput, BasketdError, TooLarge
from basketd.ledger.file_identity import copy_note
from basketd.ledger.receipts import Counted, count_once
from basketd.limits import LEAST_ROOM, TOTAL_UTILITY
from basketd.sales.baskets import Batches, Delivery
from basketd.sales.batching import pack
from basketd_daemon.engine.ledger import bad_rows, identity
from basketd_daemon.engine.ledger.retraction import find_counted, take_back
from basketd_daemon.engine.ledger.submission import Receipt, Submission, name_bytes
from basketd_daemon.engine.shared.context import Context
from basketd_store import facts, ledger, log
from basketd_store.errors import Damaged, StorageFailed
from basketd_store.ledger import Entry
from basketd_store.receipts import StoredLedger


class LedgerWriter:
    """It mirrors the store as of the open transaction, so it must be dropped when one is rolled back."""

    def __init__(self, context: Context, connection: sa.Connection) -> None:
        self._context, self._connection = context, connection
        last = ledger.last(connection)
        self.next_number, self.next_seq = (last.number + 1, last.last_seq + 1) if last else (1, 1)
        self.entries: list[Entry] = []  # written in this transaction
        self._unlogged: list[Batches] = []
        self.facts, self._receipts = facts.read(connection), StoredLedger(connection)
        self.refresh()

    def refresh(self) -> None:
        """Catch up with what others have written."""
        old, self.facts = self.facts, facts.read(self._connection)
        self.rejections = ledger.open_rejections(self._connection)
        self._weight = log.weight(self._connection)
        if (old.generation, old.forgotten_days) != (self.facts.generation, self.facts.forgotten_days):
            self._receipts = StoredLedger(self._connection)

    def enter(self, submission: Submission) -> Receipt | BadInput:
        """Count a delivery, or know it for a duplicate, or record why it is rejected."""
        try:
            if submission.refusal is not None:
                raise BadInput(submission.refusal)
            if submission.replace is not None:
                return self._replace(submission, submission.replace)
            known = identity.look_up(self._connection, submission, self.facts.forgotten_until)
            if known.twin:
                return _receipt(known.twin, duplicate=True)
            return _receipt(self._count(submission, known))
        except BadInput as error:
            self._reject(submission, str(error))
            return error

    def close(self, place: log.Place | None = None) -> Batches | None:
        """Log the transaction's batches, as one entry, and return them for the miners."""
        unlogged, self._unlogged = self._unlogged, []
        if not unlogged:
            return None
        batches = pack(unlogged)
        log.append(self._connection, log.Encoded.of(batches, place))
        return batches

    def _replace(self, submission: Submission, wanted: str) -> Receipt:
        if (earlier := identity.replaced_before(self._connection, submission, wanted)) is not None:
            return _receipt(earlier, duplicate=True)
        old = find_counted(self._connection, wanted)
        try:
            with self._connection.begin_nested():
                take_back(self._connection, old, "replaced")
                self.refresh()
                entry = self._count(submission, identity.look_up_replacement(self._connection, submission, old), old)
        except BadInput:
            self.refresh()
            raise
        self.close(
            log.Place(old.position, ledger.original_of(self._connection, old))
        )  # the miners get it by rebuilding
        return _receipt(entry)

    def _count(self, submission: Submission, known: identity.Known, old: Entry | None = None) -> Entry:
        """Nothing is written until nothing can be refused."""
        mining, reading = self._context.settings.mining, self._context.settings.reading
        delivery = submission.read(reading, self.facts.layout, known.skip, self._context.settings.options)
        if old:
            identity.refuse_overlap(self._connection, submission, old, known, delivery.baskets)
        counted = count_once(
            delivery,
            submission.name,
            self._receipts,
            mining,
            first_seq=self.next_seq,
            number=self.next_number,
            arrival=readers.wall_clock(old.arrival if old else submission.arrival, reading),
            repriced=reading.prices is not None,
            backfill=submission.backfill,
        )
        if len(counted.batches.table):
            self._admit(submission.name, counted.batches)
        notes = [*delivery.notes, *counted.notes, *self._remarks(submission, delivery, known.start)]
        self._remember(layout=self.facts.layout | delivery.layout)
        self._receipts.add(self.next_number, counted)
        if self.rejections and submission.identity:
            self.rejections -= ledger.dismiss(self._connection, submission.identity)
        entry = _with_figures(self._entry(submission, "counted", "\n".join(notes)), delivery, counted)
        if known.start:
            entry = replace(entry, grew_from=known.start.number)
        return self._write(replace(entry, position=old.position, replaces=old.number) if old else entry)

    def _admit(self, name: str, batches: Batches) -> None:
        """Every window that the settings could ask for lies within the log, so none of its sums can overflow."""
        admission, publisher = Admission(self._context.settings.mining, self.facts.basis), self._context.publisher
        admission.baskets = publisher.view.snapshot.history.baskets + self._context.backlog.baskets
        try:
            admission.check(batches)
        except BadInput as error:
            raise type(error)(f"{name} was not counted: {error}") from None
        weight = self._weight + batches.baskets.weight
        if weight > TOTAL_UTILITY:
            raise TooLarge(
                f"{name}: its amounts would overflow the stream's totals. Nothing from it was counted. Look for an "
                "absurd amount in it, or in an earlier delivery (`basketd batches`), and retract that one."
            )
        self._weight = weight
        self._remember(basis=batches.basis)
        self._unlogged.append(batches)

    def _remarks(self, submission: Submission, delivery: Delivery, start: Entry | None) -> list[str]:
        remarks = []
        if start:
            remarks.append(identity.growth_note(submission.name, start, self.next_number))
        elif submission.is_file and (twin := ledger.counted_copy(self._connection, submission.digest)):
            note = copy_note(submission.name, twin.name.decode(errors="replace"), delivery)
            remarks += [f"{note[:-1]}: basketd retract {self.next_number}"] if note else []
        if delivery.bad_rows:
            path = bad_rows.keep(self._context.state, self.next_number, delivery.bad_rows)
            remarks.append(f"Bad rows left out: {len(delivery.bad_rows):,}. They are in {path}")
        return remarks

    def _remember(self, **values: object) -> None:
        if changed := {name: value for name, value in values.items() if getattr(self.facts, name) != value}:
            facts.write(self._connection, **changed)
            self.facts = replace(self.facts, **changed)  # type: ignore[arg-type]

    def _reject(self, submission: Submission, reason: str) -> None:
        """A sender that tries again leaves one open rejection, not one a try."""
        if self.rejections and submission.identity:
            self.rejections -= ledger.dismiss(self._connection, submission.identity)
        self._write(self._entry(submission, "rejected", reason))
        self.rejections += 1

    def _entry(self, submission: Submission, state: ledger.State, notes: str) -> Entry:
        return Entry(
            number=self.next_number,
            state=state,
            name=name_bytes(submission.name),
            origin=submission.origin,
            identity=submission.identity,
            digest=submission.digest,
            is_file=submission.is_file,
            arrival=int(submission.arrival),
            size=submission.size,
            first_seq=self.next_seq,
            batches=0,
            position=self.next_seq,
            notes=name_bytes(notes).decode(errors="replace"),
        )

    def _write(self, entry: Entry) -> Entry:
        ledger.add(self._connection, entry)
        self.entries.append(entry)
        self.next_number, self.next_seq = entry.number + 1, entry.last_seq + 1
        return entry


def read_ahead(context: Context, submission: Submission) -> None:
    """Hash and read a large delivery before its transaction, which then finds that done."""
    with suppress(BasketdError, OSError):  # the transaction meets the same error, and answers it
        with context.database.reading() as connection:
            stored = facts.read(connection)
            known = identity.Known()
            if submission.replace is None:
                known = identity.look_up(connection, submission, stored.forgotten_until)
        if known.twin is None:
            submission.read(context.settings.reading, stored.layout, known.skip, context.settings.options)


def rehearse(context: Context) -> None:
    """Take a delivery and roll it back, so that the first real one does not wait for its SQL to be compiled."""
    with suppress(_Rehearsed, StorageFailed, Damaged), context.database.writing() as connection:
        facts.write(connection, basis=None, layout={})
        books = LedgerWriter(context, connection)
        books.enter(
            Submission(b"a b:3:1 2\n" * 200, "rehearsal.txt", "rehearsal", key=secrets.token_hex(), room=LEAST_ROOM)
        )
        books.close()
        raise _Rehearsed


class _Rehearsed(Exception):
    pass


def _with_figures(entry: Entry, delivery: Delivery, counted: Counted) -> Entry:
    batches = counted.batches
    table = batches.table
    returns = batches.returns if len(table) or counted.repeats else delivery.returns
    return replace(
        entry,
        batches=len(table),
        baskets=len(batches.baskets) - len(batches.withdrawn),
        utility=int(batches.baskets.utilities.sum()),
        returns=len(returns),
        returned=int(returns["utility"].sum()),
        emptied=delivery.emptied,
        repeats=counted.repeats,
        bad_rows=len(delivery.bad_rows),
        first_time=int(table["first_time"].min()) if len(table) else None,
        last_time=int(table["last_time"].max()) if len(table) else None,
    )


def _receipt(entry: Entry, *, duplicate: bool = False) -> Receipt:
    notes = tuple(entry.notes.splitlines())
    if entry.state != "counted":
        notes = (
            f"It was {entry.state} as delivery {entry.number}, and stays so. To count it, give it a new name or key.",
        )
    return Receipt(
        entry.last_seq, duplicate, entry.number, entry.batches, entry.baskets, entry.size, entry.repeats, notes
    )
