"""The thread behind `basketd alerts`. It works between deliveries, so that no push waits for it."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from basketd.output.status import Problems
from basketd.reading.clock import wall_clock
from basketd_daemon.engine.alerts.book import Book, Contents
from basketd_daemon.engine.alerts.problems import ProblemWatch
from basketd_daemon.engine.shared.context import Context
from basketd_store.errors import StorageFailed

logger = logging.getLogger("basketd.engine")

ROUND_SECONDS = 5  # between rounds, unless somebody asks for the alerts
LONGEST_WAIT = 5  # for a round that was asked for


class Monitor:
    """Each round, it judges the batches that have come, looks at the daemon's problems, and commits the book."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._find_problems: Callable[[], Problems] | None = None
        self._thread: threading.Thread | None = None
        self._wake = threading.Condition()

        # Guarded by `_wake`
        self._stopping = False
        self._begun = 0  # rounds
        self._ended = 0
        self._wanted = 0

    def start(self) -> None:
        self._book = Book(self._context.database)
        self._problems = ProblemWatch(self._book)
        self._thread = self._context.watchdog.spawn("alerts", self._run)

    def stop(self) -> None:
        with self._wake:
            self._stopping = True
            self._wake.notify_all()
        if self._thread is not None:
            self._thread.join()

    def follow(self, find_problems: Callable[[], Problems]) -> None:
        """From now on, what this function returns is raised as alerts too."""
        self._find_problems = find_problems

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
        with self._wake:
            self._wake.wait_for(lambda: self._wanted > self._begun or self._stopping, ROUND_SECONDS)
            self._begun += 1
            return not self._stopping

    def _round(self) -> None:
        if self._find_problems:
            problems = self._find_problems()
            with self.changing():
                self._problems.update(problems, wall_clock(time.time(), self._context.settings.reading))
