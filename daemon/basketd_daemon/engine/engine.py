"""The engine's public surface. Every method may be called from any thread."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from basketd.errors import BadInput, BasketdError
from basketd.numeric.budget import Budget
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.stream.stream import BEHIND
from basketd_daemon.engine import startup
from basketd_daemon.engine.alerts.monitor import Monitor
from basketd_daemon.engine.chain import ShopRoll, SyncKeeper
from basketd_daemon.engine.errors import Stopped
from basketd_daemon.engine.health import Health
from basketd_daemon.engine.intake import Intake
from basketd_daemon.engine.ledger import odd_times
from basketd_daemon.engine.ledger.submission import Accepted, QueuedSubmission
from basketd_daemon.engine.ledger.transactions import Transactions
from basketd_daemon.engine.mining import MiningLoop
from basketd_daemon.engine.options import EngineOptions
from basketd_daemon.engine.recorder import Recorder
from basketd_daemon.engine.shared.context import Context, Settings
from basketd_daemon.engine.shared.publisher import PublishedView, Stale
from basketd_daemon.engine.storage import verification
from basketd_daemon.engine.storage.checkpointer import Checkpointer, CheckpointReport
from basketd_daemon.engine.storage.retuning import Retuning
from basketd_store import changes, checkpoints, facts, journals, ledger
from basketd_store.database import FILE_NAME
from basketd_store.errors import Damaged, StorageFailed
from basketd_store.formats import open_current
from basketd_store.integrity import problems_in
from basketd_store.lock import lock_state

logger = logging.getLogger("basketd.engine")

CATCH_UP_SECONDS = 10  # how long a start waits for fresh answers before it serves stale ones
SHORT_WAIT_SECONDS = 1  # where they are not likely to come soon
DISK_RETRY_SECONDS = 2


class Engine:
    """Makes deliveries durable, mines them, and publishes the answers. It owns one state directory while it runs.

    `start` it, `submit` deliveries, read `view`, and `stop` it. The work is done by its parts, each on threads of its
    own: `Intake`, `MiningLoop`, `Checkpointer`, `Recorder`, and the `Monitor` of `alerts`.
    """

    def __init__(
        self, state: Path, mining: Mining, reading: Reading, options: EngineOptions | None = None, *, yes: bool = False
    ) -> None:
        """`yes`: start even if these settings discard stored data."""
        self._context = context = Context(state, Settings(mining, reading, options or EngineOptions()))
        self._yes = yes
        self._transactions = Transactions(context)
        self._checkpointer = Checkpointer(context, self._transactions)
        self._mining = MiningLoop(context, self._checkpointer)
        self._intake = Intake(context, self._transactions, self._mining)
        self.recorder = Recorder(context)
        self.alerts = Monitor(context)
        self.syncing = SyncKeeper(context, self._transactions)
        self.shops = ShopRoll(context, self._transactions)
        self._state_lock: BinaryIO | None = None
        self._lifecycle = threading.RLock()  # keeps `stop` out of a step of `start`
        self._stopping = threading.Event()
        self._verifying: list[Budget] = []
        self._opened = ExitStack()
        self._notes: tuple[str, ...] = ()  # on the last change of settings

    def lock(self) -> None:
        if self._state_lock is None:
            self._state_lock = lock_state(self._context.state)
            self._context.crash_guard.open()

    def start(self, progress: Callable[[str], None] = lambda _: None) -> None:
        """Returns once every stored batch is reflected, or the view says why not. It waits for a full disk."""
        self.lock()
        try:
            while not self._try_to_open(progress):
                self._stopping.wait(DISK_RETRY_SECONDS)
            self._start_threads(progress)
        except Damaged as error:
            self.stop()
            raise Damaged(_beyond_repair(self._context.state, error)) from None
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Finish the commit under way, interrupt a long search, and write a checkpoint."""
        self._stopping.set()
        for budget in self._verifying:
            budget.cancel()
        with self._lifecycle:
            self._context.watchdog.retire()
            self._intake.stop()
            self._mining.stop()
            self._context.publisher.close()
            self.recorder.stop()
            self.alerts.stop()
            self._checkpointer.close()
            self._opened.close()
            if self._state_lock is not None:
                self._context.crash_guard.close()
                self._state_lock.close()
                self._state_lock = None

    def _check_not_stopping(self) -> None:
        if self._stopping.is_set():
            raise Stopped("The daemon was stopped while it started.")

    def _try_to_open(self, progress: Callable[[str], None]) -> bool:
        try:
            with self._lifecycle:
                self._check_not_stopping()
                progress("Opening the state")
                self._context.database = open_current(self._context.state / FILE_NAME)
                self._opened.callback(self._context.database.close)
            progress("Loading the kernels. After an install they are compiled first, which takes under a minute")
            startup.load_kernels(self._context.crash_guard)
            with self._lifecycle:
                self._check_not_stopping()
                self._load(progress)
        except StorageFailed as error:
            self._opened.close()
            self._context.disk.failed(error)
            progress(f"Waiting for the disk. {error}")
            return False
        self._context.disk.works()
        return True

    def _load(self, progress: Callable[[str], None]) -> None:
        def show(done: int, total: int) -> None:
            self._check_not_stopping()
            if done == 0:
                progress(f"Loading {total:,} baskets from the log")

        progress("Loading the checkpoint")
        startup.load_stream(self._context, self._mining, show)
        self.retune(self.settings.mining, self.settings.reading, self.settings.options, yes=self._yes)

    def _start_threads(self, progress: Callable[[str], None]) -> None:
        with self._lifecycle:
            self._check_not_stopping()
            is_rebuilding = Stale.REBUILDING in self.view.reasons
            is_over_budget = any(reason != BEHIND for reason in self.view.snapshot.stale.values())
            self._mining.hold_off_if_deadly()
            self._checkpointer.hold_off_if_deadly()
            self.recorder.start()
            self.alerts.start()
            self._intake.start()
            self._mining.start()
        progress("Catching up")
        is_slow = is_rebuilding or is_over_budget or Stale.FAILED in self.view.reasons
        self._mining.has_searched.wait(SHORT_WAIT_SECONDS if is_slow else CATCH_UP_SECONDS)
        self._check_not_stopping()

    def submit(self, source: bytes | Path, name: str, *, origin: str, **terms: Any) -> Future[Accepted]:
        """The future is done once the delivery is on disk, or refused. `terms` are fields of `QueuedSubmission`."""
        submission = QueuedSubmission(source, name, origin, **terms)
        self._intake.submit(submission)
        return submission.future

    def reject(self, name: str, reason: str, origin: str) -> None:
        """Put in the ledger a file that could not even be handed in."""
        with suppress(BadInput):
            self.submit(b"", name, origin=origin, as_file=True, refusal=reason).result()

    @property
    def view(self) -> PublishedView:
        return self._context.publisher.view

    def answering(self) -> AbstractContextManager[None]:
        """Around the work on a question, so that background work gives way to it."""
        return self._context.foreground.answering()

    def reflected(self, seq: int) -> Future[PublishedView]:
        """Done once queries reflect that batch, or at once while answers are stale."""
        future = self._context.publisher.reflected(seq)
        self._mining.hurry()
        return future

    @property
    def settings(self) -> Settings:
        return self._context.settings

    def health(self) -> Health:
        backlog = self._context.backlog
        return Health(
            **vars(self._intake.tallies),
            **vars(self._mining.figures),
            **vars(self._checkpointer.figures),
            accepted_seq=self._transactions.accepted_seq,
            backlog_batches=backlog.batches,
            backlog_baskets=backlog.baskets,
            paused=self._mining.is_paused,
            storage_error=self._context.disk.error,
            rejections=self._transactions.rejections,
            notes=self._mining.repairs + self._notes,
        )

    def bookmarks(self) -> list[journals.Bookmark]:
        with self._context.database.reading() as connection:
            return journals.bookmarks(connection)

    def odd_times(self) -> list[str]:
        """A sentence for each recent delivery whose times somebody should look at."""
        return odd_times.open_remarks(self._context)

    def hung(self) -> str | None:
        return self._context.watchdog.hung()

    def stored_bytes(self) -> int:
        size = 0
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                size += (self._context.state / (FILE_NAME + suffix)).stat().st_size
        return size

    def pause(self) -> None:
        """Deliveries are still stored. A restart resumes."""
        self._mining.pause()

    def resume(self) -> None:
        self._mining.resume()

    def checkpoint(self) -> CheckpointReport:
        self._checkpointer.try_again()
        with self._context.foreground.hurrying():
            return self._mining.checkpoint().result()

    def describe_checkpoint(self) -> checkpoints.CheckpointContents | None:
        with self._context.database.reading() as connection:
            numbers = checkpoints.numbers(connection)
            return checkpoints.describe(connection, numbers[0]) if numbers else None

    def retune(self, mining: Mining, reading: Reading, options: EngineOptions, *, yes: bool = False) -> list[str]:
        """Returns notes for the operator once the settings are stored. The rebuild goes on in the background."""
        with self._transactions.ledger_lock:  # no delivery comes between storing the settings and going by them
            with self._transactions.exclusive() as connection:
                notes = Retuning(connection, mining, options, self.view).apply(yes=yes)
                if facts.read(connection).reading != reading.written():
                    facts.write(connection, reading=reading.written())
            if mining != self._context.settings.mining:
                self._notes = ()
            self._notes += tuple(notes)
            self._context.settings = Settings(mining, reading, options)
            self._mining.expect(self._transactions.generation)
        for note in notes:
            logger.warning("%s", note)
        self._mining.try_again()
        return notes

    def retract(self, delivery: str) -> ledger.Entry:
        """By number or name. Returns once that is on disk. The rebuild goes on in the background."""
        with self._transactions.ledger_lock:
            with self._transactions.for_deliveries(replacing=True) as writer:
                entry = writer.retract(delivery)
            self._mining.expect(self._transactions.generation)
        logger.info("Delivery %d, %s, is retracted.", entry.number, entry.name.decode(errors="replace"))
        return replace(entry, state="retracted")

    def ledger(
        self, limit: int, *, before: int | None = None, states: Sequence[ledger.State] = ()
    ) -> list[ledger.Entry]:
        """Newest first."""
        with self._context.database.reading() as connection:
            return ledger.page(connection, limit, before=before, states=states)

    def dismiss(self) -> int:
        """Mark all rejections and odd times as dealt with, and say how many rejections there were."""
        with self._transactions.exclusive() as connection:
            odd_times.dismiss(connection)
            return ledger.dismiss(connection)

    def changes(self, after: int | None, limit: int) -> changes.Changes:
        with self._context.database.reading() as connection:
            return changes.read(connection, after, limit)

    def verify(self) -> verification.Verdict:
        """Damage to a checkpoint is mended on the way, while all that it held is still in memory."""
        database = self._context.database
        budget = self.settings.options.budget()
        if damage := problems_in(database):
            self._checkpointer.distrust_stored()
            with suppress(BasketdError):
                self.checkpoint()
        left = problems_in(database) if damage else []
        self._verifying.append(budget)
        try:
            report = verification.verify(database, left, budget, lambda: self.view)
        finally:
            self._verifying.remove(budget)
        report["notes"] += [f"Mended from memory: {each}." for each in damage if each not in left]
        return report


def _beyond_repair(state: Path, error: Damaged) -> str:
    return (
        f"The state in {state} cannot be loaded, and was left as it is. Damaged: {error}\n"
        f"Put a backup in its place, which keeps the damaged state: basketd restore FILE --state {state}\n"
        "Without a backup, move the directory away, start again, and deliver the files in done/ once more."
    )
