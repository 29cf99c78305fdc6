"""Record what entered and left the answers. It works in the gaps between searches, so that no push waits for it."""

from __future__ import annotations

import logging
import threading
import time

from basketd.queries.changes import Members, between, members_of
from basketd.queries.standings import UNSEEN, advanced
from basketd_daemon.engine.shared.context import Context
from basketd_daemon.engine.shared.publisher import PublishedView, Subscribers
from basketd_store import changes, facts
from basketd_store.changes import Change
from basketd_store.errors import StorageFailed

logger = logging.getLogger("basketd.engine")

HELD_VIEWS = 16  # beyond this, or once the time below is spent, several searches share a record
LARGE_WINDOW_LINES = 2_000_000  # each view may keep a copy of the window alive, so then only the latest is held
MANY_ITEMS = 25_000  # the same, as each has its own sums for every item
QUIET_SECONDS = 0.1
LONGEST_DELAY = 3.0
BUSY_SECONDS = 0.2  # what one round may spend while searches follow each other without a gap


class Recorder:
    """The thread behind `basketd changes`. It compares each published view with the one before, and stores the news."""

    def __init__(self, context: Context) -> None:
        self.subscribers: Subscribers[[]] = Subscribers()
        self.last_id = 0
        self.standings = UNSEEN
        self._context = context
        self._wake = threading.Event()
        self._lock = threading.Lock()
        self._views: list[PublishedView] = []
        self._stopping = threading.Event()
        self._base: Members | None = None  # what the next record compares with, if it is known
        self._until = (1, 0)  # the generation and seq of the last record

    def start(self) -> None:
        """Call it with the view that was loaded, before any search."""
        with self._context.database.reading() as connection:
            self.last_id = changes.last_id(connection)
            until = facts.read(connection).changes_until
            self.standings = facts.large(connection, "standings") or UNSEEN
        self._until = (until[0], until[1]) if until else self._until
        self._latest = view = self._context.publisher.view
        is_recorded = (view.generation, view.seq) == self._until
        self._loaded = view if is_recorded else None  # becomes the base on the thread, so that the start is not held up
        self._context.publisher.subscribers.add(self._note)
        self._context.watchdog.spawn("changes", self._run)

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        self._context.watchdog.join("changes")

    def _note(self, view: PublishedView) -> None:
        """Runs under the publisher's lock."""
        if view.snapshot is not self._latest.snapshot:
            with self._lock:
                self._latest = view
                window = view.snapshot.window
                is_large = len(window.items) > LARGE_WINDOW_LINES or len(window.item_support) > MANY_ITEMS
                self._views[0 if is_large else HELD_VIEWS - 1 :] = [view]
            self._wake.set()

    def _run(self) -> None:
        self._base = members_of(self._loaded.snapshot) if self._loaded else None
        self._loaded = None
        while not self._stopping.is_set():
            self._wake.wait()
            self._await_quiet()
            self._record_held()
        self._record_held()

    def _await_quiet(self) -> None:
        deadline = time.monotonic() + LONGEST_DELAY
        while time.monotonic() < deadline:
            latest = self._latest
            if self._stopping.wait(QUIET_SECONDS) or (latest is self._latest and not self._context.backlog.batches):
                return

    def _record_held(self) -> None:
        with self._lock:
            views = self._views
            self._views = []
            self._wake.clear()
        deadline = time.monotonic() + BUSY_SECONDS
        while views:
            is_pressed = bool(self._views) or self._stopping.is_set()
            if is_pressed and time.monotonic() > deadline:
                del views[:-1]
            try:
                self._record(views.pop(0))
            except StorageFailed as error:  # the next record will cover this one's batches too
                self._context.disk.failed(error)
            except Exception:
                logger.exception("What changed could not be recorded.")
                self._base = None

    def _record(self, view: PublishedView) -> None:
        reached = (view.generation, view.seq)
        members = members_of(view.snapshot)
        is_gap = self._base is None and self._until[1] > 0
        if is_gap and reached == self._until:
            self._base = members
            return
        document = None if is_gap else between(self._base, members)
        is_news = is_gap or document is not None
        self.standings = advanced(self.standings, view.snapshot, view.generation)
        if is_news or reached != self._until:
            with self._context.database.writing() as connection:
                facts.write(connection, changes_until=reached, standings=self.standings)
                if is_news:
                    change = Change(
                        self.last_id + 1, self._until[1], view.seq, view.generation, int(time.time()), document
                    )
                    changes.add(connection, change, self._context.settings.options.keep_changes)
        self._base = members
        self._until = reached
        if is_news:
            self.last_id += 1
            self.subscribers.tell()
