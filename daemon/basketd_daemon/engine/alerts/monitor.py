"""The thread behind `basketd alerts`. It works between deliveries and questions, so that neither waits for it."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from basketd.output.status import Problem, Problems
from basketd.reading.clock import wall_clock
from basketd_daemon.engine.alerts.book import Book, Contents
from basketd_daemon.engine.alerts.problems import ProblemWatch
from basketd_daemon.engine.alerts.sales import SalesWatch
from basketd_daemon.engine.shared.context import Context
from basketd_store.errors import StorageFailed

logger = logging.getLogger("basketd.engine")

ROUND_SECONDS = 5  # between rounds, unless somebody asks for the alerts
QUIET_SECONDS = 0.2
LONGEST_DELAY = 30  # of a round by deliveries, and again by questions
LONGEST_WAIT = 5  # for a round that was asked for
EXPLAINING_SILENCE = {Problem.HUNG, Problem.STORAGE, Problem.SILENCE, Problem.DIRECTORY}  # one cause, one alert


class Monitor:
    """Each round, it judges the batches that have come, looks at the daemon's problems, and commits the book."""

    def __init__(self, context: Context) -> None:
        self.judged = 0  # products and bundles that are known well enough to raise an alert
        self.find_problems: Callable[[], Problems] | None = None  # once it is set, they are raised as alerts too
        self._context = context
        self._wake = threading.Condition()

        # Guarded by `_judging`
        self._judging = threading.Lock()
        self._sales: SalesWatch | None = None
        self._checkpoint_seq: int | None = None

        # Guarded by `_wake`
        self._stopping = False
        self._begun = 0  # rounds
        self._ended = 0
        self._wanted = 0

    def start(self) -> None:
        self._book = Book(self._context.database)
        self._problems = ProblemWatch(self._book)
        self._context.before_tidying.add(self._keep_up_with_checkpoint)
        self._context.watchdog.spawn("alerts", self._run)

    def stop(self) -> None:
        with self._wake:
            self._stopping = True
            self._wake.notify_all()
        self._context.watchdog.join("alerts")

    @property
    def contents(self) -> Contents:
        return self._book.contents

    def fresh_contents(self) -> Contents:
        """As of now, unless that takes more than a few seconds."""
        with self._wake:
            wanted = self._wanted = self._begun + 1
            self._wake.notify_all()
            self._wake.wait_for(lambda: self._ended >= wanted or self._stopping, LONGEST_WAIT)
        return self.contents

    @contextmanager
    def changing(self) -> Iterator[Book]:
        """The book, for the operator's choices. They are on disk when the block ends."""
        with self._book.lock:
            yield self._book
            self._book.commit()

    def _run(self) -> None:
        while self._await_round():
            try:
                self._round()
            except StorageFailed as error:
                self._context.disk.failed(error)
            except Exception:
                logger.exception("Alerts could not be brought up to date.")
            with self._wake:
                self._ended = self._begun
                self._wake.notify_all()

    def _await_round(self) -> bool:
        """A round that nobody has asked for also waits for a pause in the deliveries, for a while."""
        with self._wake:
            deadline = time.monotonic() + LONGEST_DELAY
            is_due = self._wake.wait_for(self._is_called, ROUND_SECONDS)
            while not is_due and time.monotonic() < deadline:
                view = self._context.publisher.view
                is_due = self._wake.wait_for(self._is_called, QUIET_SECONDS)
                is_due |= view is self._context.publisher.view and not self._context.backlog.batches
            self._begun += 1
            return not self._stopping

    def _is_called(self) -> bool:
        return self._wanted > self._begun or self._stopping

    def _round(self) -> None:
        with self._judging:
            sales = self._caught_up()
            self.judged = sales.detector.judged
            problems = self.find_problems() if self.find_problems else None
            with self.changing():
                if problems is not None:
                    now = wall_clock(time.time(), self._context.settings.reading)
                    self._problems.update(problems, now)
                    may_open = self._problems.has_settled and EXPLAINING_SILENCE.isdisjoint(problems)
                    sales.listen_for_deliveries(now, may_open=may_open and not self._context.backlog.batches)

    def _caught_up(self) -> SalesWatch:
        """It is loaded here, so that the start does not wait for it. Call it with `_judging`.

        It gives way to questions for a while, unless somebody waits for the alerts.
        """
        deadline = time.monotonic() + LONGEST_DELAY

        def is_urgent() -> bool:
            return self._wanted > self._ended or self._stopping or time.monotonic() > deadline

        self._sales = self._sales or SalesWatch(self._context, self._book)
        try:
            self._sales.catch_up(lambda: self._stopping, lambda: self._context.foreground.give_way(is_urgent))
        except StorageFailed as error:  # the round goes on, to say so
            self._context.disk.failed(error)
        return self._sales

    def _keep_up_with_checkpoint(self, seq: int) -> None:
        """Runs on the checkpoint thread, which may then drop from the log what the checkpoint before this one holds."""
        with self._judging:
            droppable = seq if self._checkpoint_seq is None else self._checkpoint_seq
            self._checkpoint_seq = seq
            if not self._sales or self._sales.saved_seq < droppable:
                self._caught_up().save()
