"""The engine's public surface. Every method may be called from any thread."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from basketd.errors import BadInput, BasketdError
from basketd.numeric.budget import Budget
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.stream.snapshot import Snapshot
from basketd.stream.stream import BEHIND
from basketd_daemon.engine import kernels
from basketd_daemon.engine.errors import Stopped
from basketd_daemon.engine.intake import Intake
from basketd_daemon.engine.ledger import retraction
from basketd_daemon.engine.ledger.submission import Receipt, Submission
from basketd_daemon.engine.mining import MiningLoop
from basketd_daemon.engine.options import EngineOptions
from basketd_daemon.engine.recorder import Recorder
from basketd_daemon.engine.shared.attempts import (
    HELD_SECONDS,
    KILLED_LOADING,
    KILLED_SEARCHING,
    Attempt,
    forget_attempts,
)
from basketd_daemon.engine.shared.context import Context
from basketd_daemon.engine.shared.health import Health
from basketd_daemon.engine.shared.view import View
from basketd_daemon.engine.storage import retuning, verification
from basketd_daemon.engine.storage.checkpointer import Checkpointer
from basketd_daemon.engine.storage.loading import Loader, Progress
from basketd_store import changes, checkpoints, facts, ledger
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
    def __init__(
        self, state: Path, mining: Mining, reading: Reading, options: EngineOptions | None = None, *, yes: bool = False
    ) -> None:
        """`yes`: start even if these settings discard stored data."""
        self._context = context = Context(state, mining, reading, options or EngineOptions())
        self._yes = yes
        self._checkpointer = Checkpointer(context)
        self._miner = MiningLoop(context, self._checkpointer)
        self._intake = Intake(context, self._miner)
        self._checkpointer.interlude = self._intake.interlude
        self._recorder = Recorder(context)
        self._lock: BinaryIO | None = None
        self._lifecycle = threading.RLock()
        self._stopping = threading.Event()
        self._verifying: list[Budget] = []
        self._opened = ExitStack()
        self._loading, self._may_load = Attempt(state, "load"), True
        self._searching = Attempt(state, "search")
        self._is_retuned = False  # by this start

    def lock(self) -> None:
        if self._lock is None:
            self._lock = lock_state(self._context.state)

    def start(self, progress: Callable[[str], None] = lambda _: None) -> None:
        """Returns once every stored batch is reflected, or the view says why not. It waits for a full disk."""
        self.lock()
        try:
            while not self._try_to_open(progress):
                if self._stopping.wait(DISK_RETRY_SECONDS):
                    self._check_not_stopping()
            self._first_search(progress)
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
            self._miner.stop()
            self._context.publisher.close()
            self._recorder.stop()
            self._checkpointer.close()
            self._opened.close()
            if self._lock is not None:
                forget_attempts(self._context.state)
                self._lock.close()
                self._lock = None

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
            kernels.warm_up(Attempt(self._context.state, "kernels"))
            with self._lifecycle:
                self._check_not_stopping()
                self._load(progress)
        except StorageFailed as error:
            self._opened.close()
            self._context.storage_failed(error)
            progress(f"Waiting for the disk. {error}")
            return False
        self._context.storage_works()
        return True

    def _load(self, progress: Callable[[str], None]) -> None:
        """The stream is loaded under its stored settings, so that there are answers while new ones are applied."""
        context = self._context

        def show(done: int, total: int) -> None:
            self._check_not_stopping()
            if done == 0:
                progress(f"Loading {total:,} baskets from the log")

        with context.database.reading() as connection:
            is_new = facts.read(connection).mining is None
        if is_new:
            with context.database.writing() as connection:
                facts.write(connection, mining=context.mining.written())
        progress("Loading the checkpoint")
        # Old answers take memory beside the new ones, and that may be what ended the last start.
        may_show_old, old = not (self._loading.deaths or self._searching.deaths), None
        self._may_load = self._loading.begin()
        if self._may_load:
            try:
                old = self._superseded(show) if may_show_old else None
                if old is None:
                    self._miner.load(show)
            except BasketdError:
                raise
            except Exception:  # the mining thread tries again, and meanwhile the cause can be retracted or retuned
                logger.exception("The stream could not be loaded.")
            finally:
                self._loading.end()
        self._miner.show_loaded()
        if old is not None:  # the mining thread has no stream, and so begins with the rebuild
            context.publisher.publish(*old)
        self.retune(context.mining, context.reading, context.options, yes=self._yes)
        self._is_retuned = "rebuilding" in self.view.reasons
        if old is not None:
            context.publisher.hold("rebuilding", "Rebuilding from stored data.")
            context.publisher.release("behind")

    def _superseded(self, progress: Progress) -> tuple[Snapshot, int] | None:
        """None if anything is damaged: only a load can tell whether that must stop the start."""
        with self._context.database.reading() as connection:
            old = Loader(connection, progress, self._context.state).superseded()
        return None if old is None or problems_in(self._context.database) else old

    def _first_search(self, progress: Callable[[str], None]) -> None:
        searching = self._searching
        with self._lifecycle:
            self._check_not_stopping()
            is_rebuilding = "rebuilding" in self.view.reasons
            is_over_budget = any(reason != BEHIND for reason in self.view.snapshot.stale.values())
            if self._is_retuned:
                searching.end()
            may_search = (self._may_load or self._is_retuned) and searching.begin()
            if not may_search:
                reason = KILLED_SEARCHING if self._may_load else KILLED_LOADING
                logger.error("%s", reason)
                self._miner.hold_off(HELD_SECONDS, reason)
            self._miner.first_search.add_done_callback(lambda _: searching.end())
            self._miner.first_search.add_done_callback(lambda _: self._loading.end())
            self._checkpointer.hold_off_if_deadly()
            self._recorder.start()
            self._intake.start()
            self._miner.start()
        if may_search:
            progress("Catching up")
            with suppress(TimeoutError):
                self._miner.first_search.result(
                    SHORT_WAIT_SECONDS if is_rebuilding or is_over_budget else CATCH_UP_SECONDS
                )
        self._check_not_stopping()

    def submit(self, source: bytes | Path, name: str, *, origin: str, **terms: Any) -> Future[Receipt]:
        """The future is done once the delivery is on disk, or refused. `terms` are fields of `Submission`."""
        submission = Submission(source, name, origin, **terms)
        self._intake.submit(submission)
        return submission.future

    def reject(self, name: str, reason: str, origin: str) -> None:
        """Put in the ledger a file that could not even be handed in."""
        with suppress(BadInput):
            self.submit(b"", name, origin=origin, as_file=True, refusal=reason).result()

    @property
    def view(self) -> View:
        return self._context.publisher.view

    def reflected(self, seq: int) -> Future[View]:
        """Done once queries reflect that batch, or at once while answers are stale."""
        future = self._context.publisher.reflected(seq)
        self._miner.hurry()
        return future

    def subscribe(self, callback: Callable[[View], None]) -> Callable[[], object]:
        """The callback gets each new view, on the engine's threads. Returns the function that unsubscribes."""
        return self._context.publisher.subscribers.add(callback)

    @property
    def options(self) -> EngineOptions:
        return self._context.options

    def health(self) -> Health:
        return copy(self._context.health)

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
        self._miner.pause()

    def resume(self) -> None:
        self._miner.resume()

    def checkpoint(self) -> dict[str, Any]:
        self._checkpointer.try_again()
        return self._miner.checkpoint().result()

    def describe_checkpoint(self) -> dict[str, Any] | None:
        with self._context.database.reading() as connection:
            numbers = checkpoints.numbers(connection)
            return checkpoints.describe(connection, numbers[0]) if numbers else None

    def retune(self, mining: Mining, reading: Reading, options: EngineOptions, *, yes: bool = False) -> list[str]:
        """Returns notes for the operator once the settings are stored. The rebuild goes on in the background."""
        context, view = self._context, self.view
        history = view.snapshot.history.table if view.generation else None
        with self._intake.interlude() as connection:
            notes = retuning.retune(connection, mining, options, history, yes=yes)
            if facts.read(connection).reading != reading.written():
                facts.write(connection, reading=reading.written())
        if mining != context.mining:
            context.health.notes = ()
        context.mining, context.reading, context.options = mining, reading, options
        for note in notes:
            logger.warning("%s", note)
        context.health.notes += tuple(notes)
        self._miner.try_again()
        return notes

    def retract(self, delivery: str) -> ledger.Entry:
        """By number or name. Returns once that is on disk. The rebuild goes on in the background."""
        with self._intake.interlude() as connection:
            entry = retraction.find_counted(connection, delivery)
            retraction.take_back(connection, entry, "retracted")
        logger.info("Delivery %d, %s, is retracted.", entry.number, entry.name.decode(errors="replace"))
        return replace(entry, state="retracted")

    def ledger(
        self, limit: int, *, before: int | None = None, states: Sequence[ledger.State] = ()
    ) -> list[ledger.Entry]:
        """Newest first."""
        with self._context.database.reading() as connection:
            return ledger.page(connection, limit, before=before, states=states)

    def dismiss(self) -> int:
        """Mark all rejections as dealt with, and say how many there were."""
        with self._intake.interlude() as connection:
            return ledger.dismiss(connection)

    @property
    def last_change(self) -> int:
        return self._recorder.last_id

    @property
    def standings(self) -> dict[str, Any]:
        return self._recorder.standings

    def changes(self, after: int | None, limit: int) -> changes.Changes:
        with self._context.database.reading() as connection:
            return changes.read(connection, after, limit)

    def subscribe_changes(self, callback: Callable[[], None]) -> Callable[[], object]:
        return self._recorder.subscribers.add(callback)

    def verify(self) -> dict[str, Any]:
        """Damage to a checkpoint is mended on the way, while all that it held is still in memory."""
        database, budget = self._context.database, self._context.options.budget()
        if damage := problems_in(database):
            self._checkpointer.afresh = True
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
