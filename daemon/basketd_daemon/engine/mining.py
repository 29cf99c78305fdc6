"""The thread that owns the stream. All batches that wait when a search begins share that search."""

from __future__ import annotations

import logging
import math
import threading
import time
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass, replace

from basketd import limits
from basketd.errors import Cancelled
from basketd.numeric.budget import Budget
from basketd.output.status import SearchUnderWay
from basketd.queries.asking import get_ready
from basketd.reading.products import current_products
from basketd.sales.baskets import Batches
from basketd.sales.products import ProductFile
from basketd.stream.sources import Sources
from basketd.stream.stream import Stream
from basketd_daemon.engine.errors import Stopped
from basketd_daemon.engine.shared.context import Backlog, Context
from basketd_daemon.engine.shared.crash_guard import HELD_SECONDS, Step, held_off
from basketd_daemon.engine.shared.head_start import HeadStart
from basketd_daemon.engine.shared.publisher import PublishedView, Stale
from basketd_daemon.engine.storage.checkpointer import Checkpointer, CheckpointReport
from basketd_daemon.engine.storage.loading import Loader, Progress, StoredLog

logger = logging.getLogger("basketd.engine")

STOP_GRACE = 0.5  # seconds that a search may go on after `stop`, so that the next start has nothing to mine
LONGEST_REST = 0.5
RETRY_FACTOR = 4  # a miner that is over budget gets at most a fifth of the time
LONGEST_BACKOFF = 600
LOADING_SECONDS = 1800
NEVER = math.inf
REBUILDING = "Rebuilding from stored data."


@dataclass
class SearchFigures:
    searches: int = 0  # since the start
    search_seconds: float = 0
    last_search_seconds: float = 0
    search: SearchUnderWay | None = None


class MiningLoop:
    """The mining thread. It alone touches the `Stream`, and other threads leave it requests.

    Each turn, it loads the stream again if the store has a newer generation, adds the batches that wait, searches once
    for all of them, publishes the snapshot, and starts a checkpoint if one is due.
    """

    def __init__(self, context: Context, checkpointer: Checkpointer) -> None:
        self.has_searched = threading.Event()  # set once the first search has ended, one way or another
        self._context = context
        self._checkpointer = checkpointer
        self._publisher = context.publisher
        self._wake = threading.Condition()

        # Guarded by `_wake`
        self.is_paused = False
        self._pending: list[Batches] = []
        self._pending_lines = 0
        self._head_start = HeadStart()
        self._wanted_generation = 0
        self._requests: list[Future[CheckpointReport]] = []  # for a checkpoint
        self._budget = Budget()
        self._stopping = False
        self._is_turning = False
        self._held_until = 0.0  # after a failure, nothing is tried before this

        # The thread's own
        self._figures = SearchFigures()
        self.repairs: tuple[str, ...] = ()  # a sentence for each damage that a load made good
        self._stream: Stream | None = None
        self._generation = 0
        self._seq = 0
        self._failures = 0  # in a row
        self._unmined = False
        self._search_began: float | None = None  # None between searches
        self._rest_until = 0.0
        self._retry_at = NEVER  # when a search that was over budget may run again
        self._retry_is_news = False  # whether anything has changed that could make it fit

    def load(self, progress: Progress) -> None:
        """Take the stream from the store. At a start, this is called before the thread runs."""
        self._stream = None
        self._checkpointer.finish()
        with self._context.crash_guard.watching(Step.LOAD), self._context.database.reading() as connection:
            loader = Loader(connection, progress, self._context.state)
            loaded = loader.load()
        for damage in loader.damage:
            self.repairs += (f"Damage was found and made good from other stored data: {damage}.",)
            logger.warning("%s", self.repairs[-1])
        self._checkpointer.build_on(loaded.basis)
        loaded.stream.draw_on(StoredLog(self._context.database.for_questions), self._products)
        self._stream = loaded.stream
        self._mining = loader.mining
        self._seq = loader.seq
        self._generation = loader.facts.generation
        self._unmined = True
        self._retry_at = NEVER
        tail = loader.seq - (loaded.basis.seq if loaded.basis else 0)
        if tail or loaded.is_rebuilt or loader.damage:
            self._checkpointer.note(tail, urgent=loaded.is_rebuilt or bool(loader.damage))

    def _products(self) -> ProductFile:
        return current_products(self._context.settings.reading, self._context.state)

    def publish_first(self, stored_generation: int, superseded: PublishedView | None) -> None:
        """Where nothing was loaded and there are no `superseded` answers, they are empty and of generation 0."""
        self._wanted_generation = stored_generation
        if superseded:
            self._publisher.publish(
                replace(superseded.snapshot, sources=Sources(products=self._products)), superseded.generation
            )
            self._publisher.hold(Stale.REBUILDING, REBUILDING)
        else:
            self._publisher.publish((self._stream or Stream(self._context.settings.mining)).snapshot, self._generation)
            self._publisher.hold(Stale.BEHIND, "Catching up with the stored batches.")

    def hold_off_if_deadly(self) -> None:
        """At a start. A rebuild is tried regardless: with no old answers to show, it comes of new settings."""
        deadly = next(filter(self._context.crash_guard.is_deadly, (Step.LOAD, Step.SEARCH)), None)
        if deadly and Stale.REBUILDING not in self._publisher.view.reasons:
            logger.error("%s", held_off(deadly))
            self._hold_off(HELD_SECONDS, held_off(deadly))

    def start(self) -> None:
        self._context.watchdog.spawn("mining", self._run)

    def stop(self) -> None:
        """Ends with a checkpoint, unless the last one has everything."""
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self._context.watchdog.join("mining", STOP_GRACE if self._retry_at == NEVER else 0)
        with self._wake:
            self._held_until = NEVER
            self._budget.cancel()
        self._context.watchdog.join("mining")

    @property
    def is_full(self) -> bool:
        return self._pending_lines > limits.BACKLOG_LINES

    @property
    def is_busy(self) -> bool:
        """Whether it is at work or about to be, or a checkpoint is being written."""
        with self._wake:
            is_wanted = bool(self._pending) or self._next_turn() <= time.monotonic()
            return self._is_turning or is_wanted or self._checkpointer.is_writing

    @property
    def figures(self) -> SearchFigures:
        began = self._search_began
        progress = self._budget.progress
        if began is None or progress is None:
            return self._figures
        seconds = round(time.monotonic() - began, 3)
        search = SearchUnderWay(step=progress.step, done=progress.done, total=progress.total, seconds=seconds)
        return replace(self._figures, search=search)

    def begin_on(self, batches: Batches) -> None:
        """They are about to be committed, and somebody waits for them. `add` or `roll_back` must follow."""
        with self._wake:
            if not self._publisher.view.stale:
                self._head_start.offer(batches)
                self._wake.notify()

    def add(self, batches: Batches) -> None:
        """They are on disk."""
        with self._wake:
            self._pending.append(batches)
            self._pending_lines += len(batches.baskets.items)
            self._context.backlog = _grown(self._context.backlog, [batches])
            self._head_start.settle(committed=True)
            self._wake.notify()

    def roll_back(self) -> None:
        """A transaction has failed."""
        with self._wake:
            self._head_start.settle(committed=False)

    def expect(self, generation: int) -> None:
        """The store is at this generation. If the stream is not, it is rebuilt."""
        if generation == self._wanted_generation:
            return
        with self._wake:
            self._wanted_generation = generation
            self._held_until = 0
            self._budget.cancel()
            self._publisher.hold(Stale.REBUILDING, REBUILDING)
            self._wake.notify()

    def hurry(self) -> None:
        """Look again at what is to be done, as when somebody starts to wait for an answer."""
        with self._wake:
            self._wake.notify()

    def _hold_off(self, seconds: float, reason: str) -> None:
        with self._wake:
            self._held_until = time.monotonic() + seconds
            self._publisher.hold(Stale.FAILED, reason)

    def pause(self) -> None:
        with self._wake:
            self.is_paused = True
            self._budget.cancel()
            self._publisher.hold(Stale.PAUSED, "Mining is paused. `basketd resume` takes it up again.")

    def resume(self) -> None:
        with self._wake:
            self.is_paused = False
            if self._context.backlog.batches and Stale.PAUSED in self._publisher.view.reasons:
                self._publisher.hold(Stale.BEHIND, "Catching up with the batches that came during the pause.")
            self._publisher.release(Stale.PAUSED)
            self.try_again()

    def try_again(self) -> None:
        """End any wait after a search that failed or was over budget."""
        with self._wake:
            self._held_until = 0
            if self._retry_at != NEVER:
                self._retry_at = 0
                self._retry_is_news = True
            self._wake.notify()

    def checkpoint(self) -> Future[CheckpointReport]:
        request: Future[CheckpointReport] = Future()
        with self._wake:
            if self._stopping:
                raise Stopped("The daemon is stopping, and writes a checkpoint as it does.")
            self._requests.append(request)
            self._wake.notify()
        return request

    def _run(self) -> None:
        stopping = False
        while not stopping:
            with self._wake:
                self._is_turning = False
                while (delay := self._next_turn() - time.monotonic()) > 0:
                    self._wake.wait(min(delay, threading.TIMEOUT_MAX))
                self._is_turning = True
                stopping = self._stopping
                requests = self._requests
                self._requests = []
                budget = self._budget = self._context.settings.options.budget()
                may_work = time.monotonic() >= self._held_until
            try:
                self._turn(budget, requests, may_work=may_work, stopping=stopping)
            except Exception as error:
                self._fail(error, requests)
        self._checkpointer.finish()
        self.has_searched.set()

    @property
    def _must_load(self) -> bool:
        return self._stream is None or self._generation != self._wanted_generation

    def _next_turn(self) -> float:
        """When there is next something to do, on the monotonic clock."""
        if self._stopping or self._requests:
            return 0
        if self._must_load:
            return 0 if self._pending else self._held_until
        turns = [self._checkpointer.due if self._head_start.offered is None else 0]
        if self._pending:  # while nobody waits, mining takes at most half the time and leaves the rest to the intake
            turns.append(0 if self._publisher.is_awaited or self.is_full else self._rest_until)
        if not self.is_paused:
            wish = 0 if self._unmined else self._retry_at if self._retry_is_news else NEVER
            turns.append(max(wish, self._held_until))
        return min(turns)

    def _turn(
        self, budget: Budget, requests: list[Future[CheckpointReport]], *, may_work: bool, stopping: bool
    ) -> None:
        try:
            if self._must_load:
                self._stream = None
                self._take_pending()  # loading finds them in the store
                if may_work and not stopping:
                    self._rebuild(budget)
            self._add_pending()
            if self._stream is not None and may_work and not self.is_paused:
                is_over_budget = self._retry_at != NEVER
                if self._unmined:  # a miner that can answer does not wait for one that probably cannot
                    self._search(self._stream, budget, retry=not is_over_budget)
                if is_over_budget and self._retry_is_news and time.monotonic() >= self._retry_at:
                    self._search(self._stream, budget, retry=True)
        except Cancelled:
            if not stopping:
                with self._wake:
                    self._requests += requests
                return
        finally:
            self._drop_stream_unless_committed()
        self._save_if_due(requests, stopping)

    def _drop_stream_unless_committed(self) -> None:
        """A stream cannot give batches back, so after a rollback it is loaded again."""
        if not self._head_start.wait_for_commit():
            self._stream = None

    def _rebuild(self, budget: Budget) -> None:
        shown = time.monotonic()

        def progress(done: int, total: int) -> None:
            nonlocal shown
            budget.check()
            if time.monotonic() > shown + 0.2:
                shown = time.monotonic()
                self._publisher.hold(
                    Stale.REBUILDING, f"Rebuilding from stored data: {done:,} of {total:,} baskets read."
                )

        with self._context.watchdog.within(LOADING_SECONDS, "rebuilding"):
            self.load(progress)
        self._publisher.hold(Stale.REBUILDING, "Rebuilding from stored data: all baskets are read, and being mined.")

    def _take_pending(self) -> list[Batches]:
        with self._wake:
            pending = self._pending
            self._pending = []
            self._pending_lines = 0
        return pending

    def _new_among(self, waiting: list[Batches]) -> list[Batches]:
        """The stream has the others, from a load or a head start."""
        return [batches for batches in waiting if batches.table["seq"][0] > self._seq]

    def _add_pending(self) -> None:
        if self._stream is None:
            return
        with self._wake:
            if self._generation != self._wanted_generation:  # they may follow a replacement that this stream lacks
                return
            pending = self._new_among(self._take_pending() + self._head_start.take())
        for batches in pending:
            with self._context.watchdog.within(LOADING_SECONDS, "adding a batch"):
                self._stream.add(batches)
            self._seq = int(batches.table["seq"][-1])
            self._unmined = True
            self._retry_is_news = True
            self._checkpointer.note(len(batches.table), len(batches.baskets))

    def _search(self, stream: Stream, budget: Budget, *, retry: bool) -> None:
        began = time.monotonic()
        searches = stream.searches
        guarded = nullcontext() if self.has_searched.is_set() else self._context.crash_guard.watching(Step.SEARCH)
        with (
            guarded,
            self._context.watchdog.within(3 * self._context.settings.options.search_time + 120, "the search"),
        ):
            self._search_began = began
            try:
                snapshot = stream.mine(budget, retry=retry)
            finally:
                self._search_began = None
        ended = time.monotonic()
        self._drop_stream_unless_committed()
        if self._stream is not stream:
            raise Cancelled("The batches were not stored.")
        self._failures = 0
        self._rest_until = ended + min(ended - began, LONGEST_REST)
        if retry:
            self._retry_at = ended + RETRY_FACTOR * (ended - began) if snapshot.stale else NEVER
            self._retry_is_news = False
            for reason in snapshot.stale.values():
                logger.warning("%s", reason)
        if stream.searches != searches:
            self._checkpointer.note()
            self._figures.searches += stream.searches - searches
            self._figures.last_search_seconds = ended - began
            self._figures.search_seconds += ended - began
        try:
            get_ready(snapshot)
        except Exception:  # the question will meet the same error, and say so. Mining must go on.
            logger.exception("Suggestions could not be prepared.")
        with self._wake:
            self._pending = self._new_among(self._pending)
            self._pending_lines = sum(len(batches.baskets.items) for batches in self._pending)
            self._context.backlog = _grown(Backlog(), self._pending)
            self._unmined = self._must_load  # a load can see a generation early
            if not self._unmined:
                self._publisher.publish(
                    snapshot, self._generation, release=(Stale.BEHIND, Stale.FAILED, Stale.REBUILDING)
                )
        self.has_searched.set()

    def _save_if_due(self, requests: list[Future[CheckpointReport]], stopping: bool) -> None:
        if self._stream is None:
            for request in requests:
                request.set_exception(
                    Stopped("No checkpoint can be written until the stream is rebuilt. See `basketd status`.")
                )
            return
        if stopping:
            self._checkpointer.finish()
            if not requests and self._publisher.view.generation < self._generation:
                return  # a rebuild has no answers yet, and the next start can serve the last checkpoint's
        if requests or self._checkpointer.due < (NEVER if stopping else time.monotonic()):
            job = self._checkpointer.save(self._stream.export, self._seq, self._generation, self._mining)
            job.add_done_callback(lambda job: self._saved(job, requests))

    def _saved(self, job: Future[CheckpointReport], requests: list[Future[CheckpointReport]]) -> None:
        self.hurry()  # the next one may be due already
        for request in requests:
            if error := job.exception():
                request.set_exception(error)
            else:
                request.set_result(job.result())

    def _fail(self, error: Exception, requests: list[Future[CheckpointReport]]) -> None:
        """The stream may be half changed, so it is dropped. The store has all that it had."""
        self._stream = None
        self._failures += 1
        delay = min(2**self._failures / 2, LONGEST_BACKOFF)
        logger.error("Mining failed, and is tried again in %g s.", delay, exc_info=error)
        self._hold_off(delay, f"Mining failed ({type(error).__name__}: {error}), and is tried again in {delay:g} s.")
        self._publisher.release(Stale.REBUILDING)
        self.has_searched.set()
        for request in requests:
            request.set_exception(error)


def _grown(backlog: Backlog, added: list[Batches]) -> Backlog:
    return Backlog(
        batches=backlog.batches + sum(len(each.table) for each in added),
        baskets=backlog.baskets + sum(len(each.baskets) for each in added),
    )
