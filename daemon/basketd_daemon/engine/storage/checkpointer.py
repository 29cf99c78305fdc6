"""Write checkpoints, and tidy the store after each, on a thread that neither pushes nor searches wait for."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TypedDict

import sqlalchemy as sa

from basketd.numeric.heap import release_free_memory
from basketd.settings.mining import Mining
from basketd.stream.stream import SavedStream
from basketd_daemon.engine.errors import Busy
from basketd_daemon.engine.ledger import bad_rows
from basketd_daemon.engine.ledger.transactions import Transactions
from basketd_daemon.engine.shared.context import Context
from basketd_daemon.engine.shared.crash_guard import HELD_SECONDS, Step, held_off
from basketd_daemon.engine.storage import retention
from basketd_daemon.engine.storage.loading import chains_of
from basketd_store import checkpoints, ledger, log
from basketd_store.checkpoints import Draft, Manifest
from basketd_store.errors import Damaged, StorageFailed

logger = logging.getLogger("basketd.engine")

HUNG_SECONDS = 1800
RETRY_SECONDS = 30


class CheckpointReport(TypedDict):
    """The checkpoint, with the `bytes` and `seconds` that writing it took."""

    seq: int
    generation: int
    bytes: int
    seconds: float


@dataclass
class CheckpointFigures:
    checkpoint_seq: int | None = None
    checkpoint_time: float | None = None
    checkpoint_error: str | None = None  # why the last one failed, if not for the disk
    checkpoints: int = 0  # since the start


class Checkpointer:
    """Knows when a checkpoint is due, and writes it. Only the mining thread may `note`, `save` and `build_on`."""

    def __init__(self, context: Context, transactions: Transactions) -> None:
        self.figures = CheckpointFigures()
        self._context = context
        self._transactions = transactions
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._last: Future[CheckpointReport] | None = None
        self._previous: Manifest | None = None
        self._must_be_whole = False
        self._batches = 0  # since the last checkpoint
        self._baskets = 0
        self._due = math.inf
        self._held_until = 0.0

    def hold_off_if_deadly(self) -> None:
        """At a start. The log has every batch, so going without checkpoints costs only disk, and time at the next."""
        if self._context.crash_guard.is_deadly(Step.CHECKPOINT):
            self.figures.checkpoint_error = held_off(Step.CHECKPOINT)
            logger.error("%s", self.figures.checkpoint_error)
            self._held_until = time.monotonic() + HELD_SECONDS
            self.note(urgent=True)  # only one that succeeds ends the problem

    def try_again(self) -> None:
        self._held_until = 0

    def distrust_stored(self) -> None:
        """The next checkpoint is to share nothing with the earlier ones."""
        self._must_be_whole = True

    @property
    def is_writing(self) -> bool:
        return self._last is not None and not self._last.done()

    @property
    def due(self) -> float:
        """On the monotonic clock. Infinite while there is nothing to save, or one is being written."""
        if self.is_writing:
            return math.inf
        return self._retry_at if self._last and self._last.exception() else max(self._due, self._held_until)

    def note(self, batches: int = 0, baskets: int = 0, *, urgent: bool = False) -> None:
        """The stream has moved on."""
        options = self._context.settings.options
        self._batches += batches
        self._baskets += baskets
        urgent |= self._batches >= options.checkpoint_batches or self._baskets >= options.checkpoint_baskets
        self._due = min(self._due, time.monotonic() + (0 if urgent else options.checkpoint_every))

    def finish(self) -> None:
        if self._last is not None:
            with self._context.foreground.hurrying():
                wait([self._last])

    def close(self) -> None:
        self._thread.shutdown()

    def build_on(self, manifest: Manifest | None) -> None:
        """The next checkpoint shares with this one, and all others go: they are older, or damaged."""
        self._previous = manifest
        self.figures.checkpoint_seq = manifest.seq if manifest else None
        self.figures.checkpoint_time = manifest.time if manifest else None

    def save(
        self, export: Callable[[], SavedStream], seq: int, generation: int, mining: Mining
    ) -> Future[CheckpointReport]:
        """`export` runs on the caller's thread."""
        if time.monotonic() < self._held_until:
            refused: Future[CheckpointReport] = Future()
            refused.set_exception(Busy(held_off(Step.CHECKPOINT)))
            return refused
        self._context.crash_guard.begin(Step.CHECKPOINT)
        try:
            saved = export()
        except Exception:
            self._context.crash_guard.end(Step.CHECKPOINT)
            raise
        self._batches = 0
        self._baskets = 0
        self._due = math.inf
        self._retry_at = time.monotonic() + RETRY_SECONDS
        self._last = self._thread.submit(self._save, saved, seq, generation, mining)
        return self._last

    def _save(self, saved: SavedStream, seq: int, generation: int, mining: Mining) -> CheckpointReport:
        context = self._context
        began = time.monotonic()
        try:
            with context.watchdog.within(HUNG_SECONDS, "writing a checkpoint"):
                draft = self._write(saved, seq, generation, mining)
                saved.parts.clear()  # the miners' copies, so that tidying hands their memory back
                self.build_on(draft.manifest)
                self.figures.checkpoints += 1
                self._tidy(seq)
        except StorageFailed as error:
            context.disk.failed(error)
            raise
        except Exception as error:
            logger.exception("The checkpoint at batch %d failed.", seq)
            self.figures.checkpoint_error = f"The last checkpoint failed ({error!r}). Run `basketd verify`."
            raise
        finally:
            context.crash_guard.end(Step.CHECKPOINT)
        self.figures.checkpoint_error = None
        seconds = round(time.monotonic() - began, 3)
        logger.info("Checkpoint at batch %d: %d bytes in %.2f s.", seq, draft.written, seconds)
        return {"seq": seq, "generation": generation, "bytes": draft.written, "seconds": seconds}

    def _write(self, saved: SavedStream, seq: int, generation: int, mining: Mining) -> Draft:
        database = self._context.database
        with database.reading() as connection:
            number = max(checkpoints.numbers(connection), default=0) + 1
        manifest = Manifest(
            number=number,
            seq=seq,
            generation=generation,
            mining=mining.written(),
            time=int(time.time()),
            needs_from=saved.needs_from,
        )
        draft = Draft(database, manifest, None if self._must_be_whole else self._previous)
        try:
            for key, segment in saved.segments.items():
                draft.add_segment(key, segment)
            for name, record in chains_of(saved).items():
                draft.add_chain(name, record)
        except StorageFailed:
            draft.abandon()
            raise
        draft.commit()
        self._must_be_whole &= draft.previous is not None
        return draft

    def _tidy(self, seq: int) -> None:
        context = self._context
        database = context.database
        checkpoints.sweep(database)
        context.before_tidying.tell(seq)
        with self._transactions.exclusive() as connection:
            retention.trim_log(connection, context.settings.options, context.publisher.view.snapshot.timeline)
            retention.trim_ledger(connection, context.settings.options.remember)
            bad_rows.drop(context.state, lambda number: _has_none(connection, number))
        try:
            with self._transactions.log_lock:
                log.pack_small(database, seq)
        except Damaged as error:
            logger.error("The state is damaged (%s). Run `basketd verify`.", error)
        database.shrink()
        release_free_memory()


def _has_none(connection: sa.Connection, number: int) -> bool:
    entry = ledger.numbered(connection, number)
    return entry is None or not entry.bad_rows
