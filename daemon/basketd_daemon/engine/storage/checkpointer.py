"""Write checkpoints, and tidy the store after each, on a thread that neither pushes nor searches wait for."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from typing import Any

import sqlalchemy as sa

from basketd.numeric.heap import release_free_memory
from basketd.settings.mining import Mining
from basketd.stream.stream import SavedStream
from basketd_daemon.engine.errors import Busy
from basketd_daemon.engine.ledger import bad_rows
from basketd_daemon.engine.shared.attempts import DEATHS_ALLOWED, HELD_SECONDS, KILLED_SAVING, Attempt
from basketd_daemon.engine.shared.context import Context
from basketd_daemon.engine.storage import retention
from basketd_daemon.engine.storage.loading import chains_of
from basketd_store import checkpoints, ledger, log
from basketd_store.checkpoints import Draft, Manifest
from basketd_store.errors import Damaged, StorageFailed

logger = logging.getLogger("basketd.engine")

HUNG_SECONDS = 1800
RETRY_SECONDS = 30

Report = dict[str, Any]


class Checkpointer:
    """It knows when a checkpoint is due. Only the mining thread may ask for one."""

    interlude: Callable[[], AbstractContextManager[sa.Connection]]  # the intake's

    def __init__(self, context: Context) -> None:
        self._context = context
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._last: Future[Report] | None = None
        self._previous: Manifest | None = None
        self.afresh = False  # the next one shares nothing with the earlier ones
        self._batches = self._baskets = 0  # since the last checkpoint
        self._due = math.inf
        self._attempt = Attempt(context.state, "checkpoint")
        self._held_until = 0.0

    def hold_off_if_deadly(self) -> None:
        """At a start. The log has every batch, so going without checkpoints costs only disk, and time at the next."""
        if self._attempt.deaths >= DEATHS_ALLOWED:
            logger.error("%s", KILLED_SAVING)
            self._held_until, self._context.health.checkpoint_error = time.monotonic() + HELD_SECONDS, KILLED_SAVING
            self.note(urgent=True)  # only one that succeeds ends the problem

    def try_again(self) -> None:
        self._held_until = 0

    @property
    def is_writing(self) -> bool:
        return self._last is not None and not self._last.done()

    @property
    def due(self) -> float:
        """On the monotonic clock. Infinite while there is nothing to save, or one is being written."""
        if self._last is None:
            return max(self._due, self._held_until)
        if self.is_writing:
            return math.inf
        return self._retry_at if self._last.exception() else self._due

    def note(self, batches: int = 0, baskets: int = 0, *, urgent: bool = False) -> None:
        """The stream has moved on."""
        options = self._context.options
        self._batches, self._baskets = self._batches + batches, self._baskets + baskets
        urgent |= self._batches >= options.checkpoint_batches or self._baskets >= options.checkpoint_baskets
        self._due = min(self._due, time.monotonic() + (0 if urgent else options.checkpoint_seconds))

    def finish(self) -> None:
        if self._last is not None:
            wait([self._last])

    def close(self) -> None:
        self._thread.shutdown()

    def build_on(self, manifest: Manifest | None) -> None:
        """The next checkpoint shares with this one, and all others go: they are older, or damaged."""
        self._previous, health = manifest, self._context.health
        health.checkpoint_seq, health.checkpoint_time = (manifest.seq, manifest.time) if manifest else (None, None)

    def save(self, export: Callable[[], SavedStream], seq: int, generation: int, mining: Mining) -> Future[Report]:
        """`export` runs on the caller's thread."""
        if time.monotonic() < self._held_until:
            refused: Future[Report] = Future()
            refused.set_exception(Busy(KILLED_SAVING))
            return refused
        if not self.is_writing:  # two at a time must not make one death count twice
            self._attempt.begin()
        try:
            saved = export()
        except Exception:
            self._attempt.end()
            raise
        self._batches, self._baskets, self._due = 0, 0, math.inf
        self._retry_at = time.monotonic() + RETRY_SECONDS
        self._last = self._thread.submit(self._save, saved, seq, generation, mining)
        return self._last

    def _save(self, saved: SavedStream, seq: int, generation: int, mining: Mining) -> Report:
        context, began = self._context, time.monotonic()
        try:
            with context.watchdog.within(HUNG_SECONDS, "writing a checkpoint"):
                draft = self._write(saved, seq, generation, mining)
                self.build_on(draft.manifest)
                context.health.checkpoints += 1
                context.health.checkpoint_bytes += draft.written
                self._tidy(seq)
        except StorageFailed as error:
            context.storage_failed(error)
            raise
        except Exception as error:
            logger.exception("The checkpoint at batch %d failed.", seq)
            context.health.checkpoint_error = f"The last checkpoint failed ({error!r}). Run `basketd verify`."
            raise
        finally:
            self._attempt.end()
        context.health.checkpoint_error = None
        seconds = round(time.monotonic() - began, 3)
        logger.info("Checkpoint at batch %d: %d bytes in %.2f s.", seq, draft.written, seconds)
        return {"seq": seq, "generation": generation, "bytes": draft.written, "seconds": seconds}

    def _write(self, saved: SavedStream, seq: int, generation: int, mining: Mining) -> Draft:
        database = self._context.database
        with database.reading() as connection:
            number = max(checkpoints.numbers(connection), default=0) + 1
        needs_from = int(saved.window_seqs.min(initial=seq + 1))
        manifest = Manifest(number, seq, generation, mining.written(), int(time.time()), needs_from)
        draft = Draft(database, manifest, None if self.afresh else self._previous)
        try:
            for key, segment in saved.segments.items():
                draft.add_segment(key, segment)
            for name, record in chains_of(saved).items():
                draft.add_chain(name, record)
        except StorageFailed:
            draft.abandon()
            raise
        draft.commit()
        self.afresh &= draft.previous is not None
        return draft

    def _tidy(self, seq: int) -> None:
        context, database = self._context, self._context.database
        checkpoints.sweep(database)
        with self.interlude() as connection:
            retention.trim_log(connection, context.options)
            retention.trim_ledger(connection, context.options.remember)
            bad_rows.drop(context.state, lambda number: _has_none(connection, number))
        try:
            with context.reshaping:
                log.pack_small(database, seq)
        except Damaged as error:
            logger.error("The state is damaged (%s). Run `basketd verify`.", error)
        database.shrink()
        release_free_memory()


def _has_none(connection: sa.Connection, number: int) -> bool:
    entry = ledger.numbered(connection, number)
    return entry is None or not entry.bad_rows
