"""From handing in to acknowledging. Deliveries that wait together share one transaction, and so one fsync.

Files and large bodies are first read on a thread of their own, in order, so that they hold no small push up.
"""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from queue import SimpleQueue

import sqlalchemy as sa

from basketd import limits
from basketd.errors import BadInput, BasketdError
from basketd.reading.formats.cells import release_memory
from basketd.sales import money
from basketd.sales.baskets import Batches
from basketd_daemon.engine.errors import Busy, Stopped
from basketd_daemon.engine.ledger import identity
from basketd_daemon.engine.ledger.submission import Receipt, Submission
from basketd_daemon.engine.ledger.writer import LedgerWriter, rehearse
from basketd_daemon.engine.mining import MiningLoop
from basketd_daemon.engine.shared.attempts import DEATHS_ALLOWED, Attempt
from basketd_daemon.engine.shared.context import Context
from basketd_daemon.memory import room_under
from basketd_store import facts, ledger
from basketd_store.database import explained
from basketd_store.errors import Damaged, StorageFailed
from basketd_store.ledger import Entry

logger = logging.getLogger("basketd.engine")

SMALL_BYTES = limits.MIB  # what is read inside the transaction, and the most that shares one
SMALL_FILE_BYTES = 64 * 1024
MOST_GROWTH = 1000  # bytes of memory for each byte of a well compressed delivery
ROOM_SECONDS = 300  # that one waits for memory at most
TIDY_DELIVERIES = 5000  # heartbeats and rejections fill the ledger too, and only a checkpoint trims it
GROUP_DELIVERIES = 256
PROBE_SECONDS = 1.0  # how often a failing disk is tried again


class Intake:
    def __init__(self, context: Context, miner: MiningLoop) -> None:
        self._context, self._miner = context, miner
        self._ahead: SimpleQueue[Submission | None] = SimpleQueue()
        self._ready: deque[Submission] = deque()
        self._wake = threading.Condition()
        self._turn = threading.Lock()  # held for each transaction that touches the books
        self._books: LedgerWriter | None = None
        self._waiting = self._waiting_bytes = self._failures = 0
        self._open = False

    def start(self) -> None:
        health = self._context.health
        with self._context.database.reading() as connection:
            last, taken = ledger.last(connection), ledger.last_taken(connection)
            health.rejections = ledger.open_rejections(connection)
        health.accepted_seq, health.last_delivery = last.last_seq if last else 0, taken.arrival if taken else None
        self._context.database.reserve_wal()
        rehearse(self._context)
        self._open = True
        self._context.watchdog.spawn("reading", self._read_ahead)
        self._writer = self._context.watchdog.spawn("intake", self._write)

    def stop(self) -> None:
        """The transaction under way ends. What has not begun is refused, and can be sent again."""
        with self._wake:
            was_open, self._open = self._open, False
            self._wake.notify()
        if was_open:
            self._ahead.put(None)
            self._writer.join()

    def submit(self, submission: Submission) -> None:
        submission.future.set_running_or_notify_cancel()
        try:
            with explained(self._context.state):
                submission.size = (
                    len(submission.source) if isinstance(submission.source, bytes) else submission.source.stat().st_size
                )
            is_large = self._is_large(submission)
            with self._wake:
                self._check_room(submission)
                self._waiting, self._waiting_bytes = self._waiting + 1, self._waiting_bytes + submission.size
                submission.failures_before = self._failures
                if submission.as_file or is_large:
                    self._ahead.put(submission)
                else:
                    self._enqueue(submission)
        except BasketdError as error:
            submission.future.set_exception(error)

    @contextmanager
    def interlude(self) -> Iterator[sa.Connection]:
        """A transaction between two of the intake's own, which may change anything that the books rest on."""
        with self._turn, self._context.reshaping:
            books, self._books = self._books, None
            with self._context.database.writing() as connection:
                yield connection
                books = books or LedgerWriter(self._context, connection)
                books.refresh()
            self._books, self._context.health.rejections = books, books.rejections
            self._miner.expect(books.facts.generation)

    def _check_room(self, submission: Submission) -> None:
        if not self._open:
            raise Stopped("The daemon is not taking deliveries: it is starting or stopping. Send it again.")
        if submission.origin == "directory":  # it bounds itself, and waits its turn so that files stay in order
            return
        is_full = self._waiting >= limits.BACKLOG_DELIVERIES or self._waiting_bytes > limits.BACKLOG_BYTES
        if is_full or self._miner.is_full:
            raise Busy(f"{submission.name} was not counted, because the backlog is full. Send it again in a moment.")

    def _enqueue(self, submission: Submission) -> None:
        with self._wake:
            if self._open:
                self._ready.append(submission)
                self._wake.notify()
                return
        self._answer(submission, Stopped("The daemon is stopping. Nothing was counted; send it again."))

    def _answer(self, submission: Submission, outcome: Receipt | Exception) -> None:
        with self._wake:
            self._waiting, self._waiting_bytes = self._waiting - 1, self._waiting_bytes - submission.size
        if isinstance(outcome, Receipt):
            submission.future.set_result(outcome)
        else:
            submission.future.set_exception(outcome)

    def _read_ahead(self) -> None:
        while (submission := self._ahead.get()) is not None:
            while self._open and self._miner.is_full:
                time.sleep(0.05)
            if self._open and self._is_large(submission):
                self._see_through(submission)
            else:
                self._enqueue(submission)
            del submission

    def _see_through(self, submission: Submission) -> None:
        """One at a time, so that only one is in memory. One that keeps getting the process killed is rejected."""
        attempt = Attempt(self._context.state, f"{(submission.identity or b'').hex()}-{submission.size}")
        self._make_room(submission)
        if attempt.begin():
            with self._context.watchdog.within(_allowance(submission.size), "reading a delivery"):
                self._prepare(submission)
        else:
            submission.refusal = (
                f"{submission.name}: the daemon was killed {DEATHS_ALLOWED} times while it took this in, perhaps "
                "for want of memory. Nothing from it was counted. Deliver it in parts, or give the daemon more memory."
            )
        self._enqueue(submission)
        submission.future.exception()
        attempt.end()

    def _prepare(self, submission: Submission) -> None:
        with suppress(BasketdError, OSError):  # the transaction meets the same error, and answers it
            with self._context.database.reading() as connection:
                stored, known = facts.read(connection), identity.Known()
                if submission.replace is None:
                    known = identity.look_up(connection, submission, stored.forgotten_until)
            if known.twin is None:
                submission.read(self._context.reading, stored.layout, known.skip, self._context.options)

    def _is_large(self, submission: Submission) -> bool:
        if submission.size <= SMALL_FILE_BYTES:
            return False
        return submission.as_file or submission.size > SMALL_BYTES or self._might_not_fit(submission)

    def _might_not_fit(self, submission: Submission) -> bool:
        return submission.size * MOST_GROWTH > room_under(self._context.options.memory)

    def _make_room(self, submission: Submission) -> None:
        """It is not to be refused for memory that a search, a rebuild or a checkpoint is about to give back."""
        if self._might_not_fit(submission):
            deadline = time.monotonic() + ROOM_SECONDS
            while self._open and self._miner.is_busy and time.monotonic() < deadline:
                time.sleep(0.01)
            release_memory()

    def _write(self) -> None:
        while self._open:
            if group := self._next_group():
                with self._context.watchdog.within(_allowance(group[0].size), "storing a delivery"):
                    self._settle(group)
                del group
            elif self._context.health.storage_error:
                self._probe()
        while self._ready:
            self._enqueue(self._ready.popleft())

    def _next_group(self) -> list[Submission]:
        """A replacement or a large delivery goes alone."""
        with self._wake:
            if self._open and not self._ready:
                self._wake.wait(PROBE_SECONDS)
            group: list[Submission] = []
            size = 0
            while self._open and self._ready and len(group) < GROUP_DELIVERIES:
                size += self._ready[0].size
                if group and (size > SMALL_BYTES or group[0].replace is not None or self._ready[0].replace is not None):
                    break
                group.append(self._ready.popleft())
            return group

    def _settle(self, group: list[Submission]) -> None:
        in_turn = []
        for submission in group:
            if submission.origin == "directory" and submission.failures_before != self._failures:
                self._answer(
                    submission, StorageFailed(f"{submission.name} waits for the files before it to be stored.")
                )
            else:
                in_turn.append(submission)
        if not in_turn:
            return
        outcomes = self._commit(in_turn)
        if isinstance(outcomes, list):
            for submission, outcome in zip(in_turn, outcomes, strict=True):
                self._answer(submission, outcome)
        else:
            self._recover(in_turn, outcomes)

    def _recover(self, group: list[Submission], error: Exception) -> None:
        """A fault of our own would come again at every try, and hold up the files behind. So its cause is rejected."""
        for submission in group:
            if isinstance(error, BasketdError) or (len(group) == 1 and submission.refusal):
                self._answer(submission, error)
                continue
            if len(group) == 1:
                submission.refusal = (
                    f"{submission.name} could not be stored ({error!r}), and was not counted. Report this bug."
                )
            self._settle([submission])

    def _commit(self, group: list[Submission]) -> list[Receipt | BadInput] | Exception:
        """Each delivery's outcome, or the error that rolled all of them back."""
        with self._turn, nullcontext() if group[0].replace is None else self._context.reshaping:
            try:
                with self._context.database.writing() as connection:
                    books = self._books = self._books or LedgerWriter(self._context, connection)
                    outcomes = [books.enter(submission) for submission in group]
                    batches = books.close()
            except Exception as error:
                self._books = None
                return self._explain(error)
            self._hand_on(books, batches)
            self._tally(group, outcomes)
            return outcomes

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, Damaged):
            error = StorageFailed(f"The state is damaged ({error}). Run `basketd verify`.")
        if isinstance(error, StorageFailed):
            self._failures += 1
            self._context.storage_failed(error)
        elif not isinstance(error, BasketdError):
            logger.exception("Storing a delivery failed.")
        return error

    def _hand_on(self, books: LedgerWriter, batches: Batches | None) -> None:
        entries, books.entries = books.entries, []
        health = self._context.health
        health.accepted_seq, health.rejections = books.next_seq - 1, books.rejections
        self._miner.expect(books.facts.generation)
        if batches is not None:
            self._miner.add(batches)
        if entries:
            self._context.storage_works()
            health.commits += 1
        for entry in entries:
            self._report(entry)
            if entry.number % TIDY_DELIVERIES == 0:
                self._miner.checkpoint()

    def _tally(self, group: list[Submission], outcomes: list[Receipt | BadInput]) -> None:
        health = self._context.health
        for submission, outcome in zip(group, outcomes, strict=True):
            if isinstance(outcome, BadInput):
                continue
            if not (outcome.duplicate and (outcome.baskets or outcome.repeats)):  # a dead till's last export, again
                health.last_delivery = submission.arrival
            if outcome.duplicate:
                health.duplicates += 1
                logger.info("%s is a duplicate of delivery %d.", submission.name, outcome.delivery)

    def _report(self, entry: Entry) -> None:
        health, name = self._context.health, entry.name.decode(errors="replace")
        if entry.state == "rejected":
            health.rejected += 1
            logger.warning("Delivery %d from %s is rejected. %s", entry.number, entry.origin, entry.notes)
            return
        health.deliveries += 1
        health.baskets += entry.baskets
        health.repeats += entry.repeats
        health.returns += entry.returns
        health.emptied += entry.emptied
        seqs = {0: "none", 1: str(entry.first_seq)}.get(entry.batches, f"{entry.first_seq}-{entry.last_seq}")
        logger.info(
            "Delivery %d, %s from %s: batch=%s baskets=%d utility=%s returns=%d repeats=%d",
            *(entry.number, name, entry.origin, seqs, entry.baskets),
            *(money.to_decimal(entry.utility), entry.returns, entry.repeats),
        )
        for note in entry.notes.splitlines():
            logger.warning("%s", note)

    def _probe(self) -> None:
        with suppress(StorageFailed, Damaged):
            self._context.database.probe()
            self._context.storage_works()


def _allowance(size: int) -> float:
    """Seconds after which work on this many bytes counts as hung."""
    return 120 + size / limits.MIB
