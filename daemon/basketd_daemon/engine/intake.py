"""From handing a delivery in to acknowledging it."""

from __future__ import annotations

import logging
import threading
import time
import zlib
from collections import deque
from contextlib import AbstractContextManager, nullcontext, suppress
from queue import SimpleQueue

from basketd import limits
from basketd.errors import BadInput, BasketdError
from basketd.reading.formats.cells import release_memory
from basketd.reading.formats.files import size_of
from basketd.sales.baskets import Batches
from basketd_daemon.engine.errors import Busy, Stopped
from basketd_daemon.engine.ledger.submission import Accepted, QueuedSubmission
from basketd_daemon.engine.ledger.tallies import Tallies
from basketd_daemon.engine.ledger.transactions import Transactions
from basketd_daemon.engine.ledger.writer import LedgerWriter, read_ahead, rehearse
from basketd_daemon.engine.mining import MiningLoop
from basketd_daemon.engine.shared.context import Context
from basketd_daemon.engine.shared.crash_guard import DEATHS_ALLOWED
from basketd_daemon.memory import recent_room_under, room_under
from basketd_store import ledger
from basketd_store.database import explained
from basketd_store.errors import Damaged, StorageFailed
from basketd_store.ledger_storage import LedgerStorage

logger = logging.getLogger("basketd.engine")

FROM_DIRECTORY = "directory"  # the origin of files that must be counted in the order in which they were handed in
SMALL_BYTES = limits.MIB  # what is read inside the transaction, and the most that shares one
SMALL_FILE_BYTES = 64 * 1024
MANY_LINES = 50_000  # logging so many is mostly compression, which leaves the interpreter free
MOST_GROWTH = 1000  # bytes of memory for each byte of a well compressed delivery
ROOM_SECONDS = 300  # that one waits for memory at most
TIDY_DELIVERIES = 5000  # heartbeats and rejections fill the ledger too, and only a checkpoint trims it
GROUP_DELIVERIES = 256
PROBE_SECONDS = 1.0  # how often a failing disk is tried again


class Intake:
    """Two threads that make deliveries durable, and pass their batches on to be mined.

    The intake thread writes them. Those that wait together share one transaction, and so one fsync. Files and large
    bodies first pass the reading thread, in order. It reads the large ones, so that they hold no small push up.

    A death counts against every delivery that was under way. So a delivery's last try has both threads to itself, and
    waits for the miners: only one that kills the process then is rejected.
    """

    def __init__(self, context: Context, transactions: Transactions, mining: MiningLoop) -> None:
        self.tallies = Tallies()
        self._context = context
        self._transactions = transactions
        self._mining = mining
        self._to_read: SimpleQueue[QueuedSubmission | None] = SimpleQueue()
        self._failures = 0  # of the disk
        self._wake = threading.Condition()

        # Guarded by `_wake`
        self._to_write: deque[QueuedSubmission] = deque()
        self._waiting = 0
        self._waiting_bytes = 0
        self._open = False

    def start(self) -> None:
        with self._context.database.reading() as connection:
            taken = ledger.last_with_news(connection)
        self.tallies.last_delivery = taken.arrival if taken else None
        self._context.database.reserve_wal()
        rehearse(self._context)
        self._open = True
        self._context.watchdog.spawn("reading", self._keep_reading)
        self._context.watchdog.spawn("intake", self._keep_writing)

    def stop(self) -> None:
        """The transaction under way ends. What has not begun is refused, and can be sent again."""
        with self._wake:
            self._open = False
            self._wake.notify()
        self._to_read.put(None)
        self._context.watchdog.join("intake")

    def submit(self, submission: QueuedSubmission) -> None:
        submission.future.set_running_or_notify_cancel()
        source = submission.source
        try:
            with explained(self._context.state):
                submission.size = size_of(source)
            submission.room = recent_room_under(self._context.settings.options.memory)
            submission.is_last_try = self._context.crash_guard.deaths(_work_on(submission)) == DEATHS_ALLOWED - 1
            with self._wake:
                self._check_backlog(submission)
                self._waiting += 1
                self._waiting_bytes += submission.size
                submission.failures_before = self._failures
                if submission.as_file or submission.is_last_try or _is_large(submission):
                    self._to_read.put(submission)
                else:
                    self._enqueue(submission)
        except BasketdError as error:
            submission.future.set_exception(error)

    def _check_backlog(self, submission: QueuedSubmission) -> None:
        if not self._open:
            raise Stopped("The daemon is not taking deliveries: it is starting or stopping. Send it again.")
        if submission.origin == FROM_DIRECTORY:  # it bounds itself, and waits its turn so that files stay in order
            return
        is_full = self._waiting >= limits.BACKLOG_DELIVERIES or self._waiting_bytes > limits.BACKLOG_BYTES
        if is_full or self._mining.is_full:
            raise Busy(f"{submission.name} was not counted, because the backlog is full. Send it again in a moment.")

    def _enqueue(self, submission: QueuedSubmission) -> None:
        with self._wake:
            if self._open:
                self._to_write.append(submission)
                self._wake.notify()
                return
        self._answer(submission, Stopped("The daemon is stopping. Nothing was counted; send it again."))

    def _answer(self, submission: QueuedSubmission, outcome: Accepted | Exception) -> None:
        with self._wake:
            self._waiting -= 1
            self._waiting_bytes -= submission.size
        if isinstance(outcome, Accepted):
            submission.future.set_result(outcome)
        else:
            submission.future.set_exception(outcome)

    def _guarded(self, submission: QueuedSubmission) -> AbstractContextManager[None]:
        """Around the work on one delivery. One that keeps getting the process killed is marked to be rejected."""
        guard = self._context.crash_guard
        work = _work_on(submission)
        if guard.is_deadly(work):
            guard.give_up(work)
            submission.refusal = (
                f"{submission.name}: the daemon was killed {DEATHS_ALLOWED} times while it took this in, perhaps "
                "for want of memory. Nothing from it was counted. Deliver it in parts, or give the daemon more memory."
            )
        return guard.watching(work) if submission.refusal is None else nullcontext()

    def _make_room(self, submission: QueuedSubmission) -> None:
        """It is not to be refused for memory that a search, a rebuild or a checkpoint is about to give back.

        Nor is it to be rejected for a death that one of those causes.
        """
        limit = self._context.settings.options.memory
        if submission.is_last_try or submission.size * MOST_GROWTH > room_under(limit):
            deadline = time.monotonic() + ROOM_SECONDS
            while self._open and self._mining.is_busy and time.monotonic() < deadline:
                time.sleep(0.01)
            release_memory()
        submission.room = room_under(limit)

    # The reading thread

    def _keep_reading(self) -> None:
        while submission := self._to_read.get():
            while self._open and self._mining.is_full:
                time.sleep(0.05)
            if submission.is_last_try:
                self._pass_on_and_wait(submission)
            elif self._open and _is_large(submission):
                self._take_large(submission)
            else:
                self._enqueue(submission)
            del submission  # or its memory would be held until the next one comes

    def _take_large(self, submission: QueuedSubmission) -> None:
        """Returns once it is answered, so that only one large delivery is in memory at a time."""
        self._make_room(submission)
        with self._guarded(submission):
            if submission.refusal is None:
                with self._context.watchdog.within(_allowance(submission.size), "reading a delivery"):
                    read_ahead(self._context, submission)
            self._pass_on_and_wait(submission)

    def _pass_on_and_wait(self, submission: QueuedSubmission) -> None:
        self._enqueue(submission)
        submission.future.exception()

    # The intake thread

    def _keep_writing(self) -> None:
        while self._open:
            if group := self._next_group():
                if group[0].is_last_try:
                    self._store_last_try(group[0])
                else:
                    self._store(group)
                del group
            elif self._context.disk.error:
                with suppress(StorageFailed, Damaged):
                    self._context.database.probe()
                    self._context.disk.works()
        while self._to_write:
            self._enqueue(self._to_write.popleft())  # which refuses it now

    def _next_group(self) -> list[QueuedSubmission]:
        """The deliveries for one transaction. A replacement, a last try or a large delivery goes alone."""
        with self._wake:
            if self._open and not self._to_write:
                self._wake.wait(PROBE_SECONDS)
            group: list[QueuedSubmission] = []
            size = 0
            while self._open and self._to_write and len(group) < GROUP_DELIVERIES:
                following = self._to_write[0]
                size += following.size
                if group and (size > SMALL_BYTES or _goes_alone(group[0]) or _goes_alone(following)):
                    break
                group.append(self._to_write.popleft())
            return group

    def _store_last_try(self, submission: QueuedSubmission) -> None:
        self._make_room(submission)
        if self._open:
            with self._guarded(submission):
                self._store([submission])
        else:
            self._enqueue(submission)  # which refuses it now

    def _store(self, group: list[QueuedSubmission]) -> None:
        """Commit the deliveries, and answer each."""
        in_turn = []
        for submission in group:
            if submission.origin == FROM_DIRECTORY and submission.failures_before != self._failures:
                reason = f"{submission.name} waits for the files before it to be stored."
                self._answer(submission, StorageFailed(reason))
            else:
                in_turn.append(submission)
        if not in_turn:
            return
        with self._context.watchdog.within(_allowance(in_turn[0].size), "storing a delivery"):
            outcomes = self._commit(in_turn)
        if isinstance(outcomes, Exception):
            self._recover(in_turn, outcomes)
            return
        for submission, outcome in zip(in_turn, outcomes, strict=True):
            if isinstance(outcome, Accepted):
                self.tallies.note_outcome(submission, outcome)
            self._answer(submission, outcome)

    def _commit(self, group: list[QueuedSubmission]) -> list[Accepted | BadInput] | Exception:
        """Each delivery's outcome, or the error that rolled all of them back."""
        with self._transactions.ledger_lock:  # until the batches are passed on, so that no retraction overtakes them
            try:
                with self._transactions.for_deliveries(replacing=group[0].replace is not None) as writer:
                    outcomes = [self._enter(writer, submission) for submission in group]
                    batches = self._write_log(writer.storage, is_awaited=any(map(_may_be_mined_early, group)))
            except Exception as error:
                self._mining.roll_back()
                return error
            self._mining.expect(self._transactions.generation)
            if batches is not None:
                self._mining.add(batches)
            self._note(writer.entries)
            writer.entries = []
        return outcomes

    def _write_log(self, storage: LedgerStorage, *, is_awaited: bool) -> Batches | None:
        """Mining gets its head start once this thread needs little of the interpreter."""
        batches = storage.unlogged()
        if batches is None or not is_awaited:
            storage.write_log()
        elif len(batches.baskets.items) >= MANY_LINES:
            self._mining.begin_on(batches)
            storage.write_log()
        else:
            storage.write_log()
            self._mining.begin_on(batches)
        return batches

    def _enter(self, writer: LedgerWriter, submission: QueuedSubmission) -> Accepted | BadInput:
        with self._guarded(submission):
            return writer.enter(submission)

    def _note(self, entries: list[ledger.Entry]) -> None:
        if entries:
            self._context.disk.works()
            self.tallies.commits += 1
        for entry in entries:
            self.tallies.note_entry(entry)
            if entry.number % TIDY_DELIVERIES == 0:
                self._mining.checkpoint()

    def _recover(self, group: list[QueuedSubmission], error: Exception) -> None:
        """The transaction was rolled back.

        A bug would strike again at every try, and hold up the files behind. So each delivery is then tried alone, and
        the one that meets it is rejected.
        """
        if isinstance(error, Damaged):
            error = StorageFailed(f"The state is damaged ({error}). Run `basketd verify`.")
        if isinstance(error, StorageFailed):
            self._failures += 1
            self._context.disk.failed(error)
        elif not isinstance(error, BasketdError):
            logger.error("Storing a delivery failed.", exc_info=error)
        for submission in group:
            if isinstance(error, BasketdError) or (len(group) == 1 and submission.refusal):
                self._answer(submission, error)
                continue
            if len(group) == 1:
                submission.refusal = (
                    f"{submission.name} could not be stored ({error!r}), and was not counted. Report this bug."
                )
            self._store([submission])


def _work_on(submission: QueuedSubmission) -> str:
    """What the crash guard knows a delivery by, from one run to the next."""
    label = f"{submission.name} {submission.key}".encode(errors="replace")
    return f"{zlib.crc32(label):08x}-{submission.size}"


def _goes_alone(submission: QueuedSubmission) -> bool:
    return submission.replace is not None or submission.is_last_try


def _may_be_mined_early(submission: QueuedSubmission) -> bool:
    """Mining while it is written raises the peak of memory, so there must be plenty."""
    return submission.is_awaited and not _goes_alone(submission) and not _may_fill_memory(submission)


def _may_fill_memory(submission: QueuedSubmission) -> bool:
    return submission.size * MOST_GROWTH > submission.room


def _is_large(submission: QueuedSubmission) -> bool:
    if submission.size <= SMALL_FILE_BYTES:
        return False
    return submission.as_file or submission.size > SMALL_BYTES or _may_fill_memory(submission)


def _allowance(size: int) -> float:
    """Seconds after which work on this many bytes counts as hung."""
    return 120 + size / limits.MIB
