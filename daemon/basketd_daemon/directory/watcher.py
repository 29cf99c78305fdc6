"""The thread that scans the directory. Events only wake it: they get lost, and a network mount raises none."""

import logging
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

from basketd.errors import BasketdError
from basketd.settings.service import Service
from basketd_daemon.directory.folder import DONE, Folder
from basketd_daemon.directory.scanner import Scanner
from basketd_daemon.directory.taken import TakenFiles
from basketd_daemon.engine import Engine
from basketd_daemon.spool import Spools

TAKEN_FILES_NAME = "watched.jsonl"
SCAN_SECONDS = 1.0
EVENTS_HELD_SECONDS = 0.6  # watchdog holds back every event for half a second after a file is moved out
WAKING: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileMovedEvent,
    events.FileClosedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
]

log = logging.getLogger(__name__)


class Watcher(events.FileSystemEventHandler):
    """Runs a `Scanner` on each event and once a second, prunes done/, and says in `problem` what is in its way."""

    def __init__(self, path: Path, state: Path, service: Service, engine: Engine, spools: Spools) -> None:
        self.path = path
        self._service = service
        self.problem: str | None = None
        self._wake = threading.Event()
        self._stopping = threading.Event()
        taken_files = TakenFiles(state / TAKEN_FILES_NAME, engine.health().accepted_seq)
        self._scanner = Scanner(engine, service, spools, taken_files, self._stopping)
        self._observer = Observer()
        self._watched: tuple[int, int] | None = None  # the directory's device and inode
        self._root = ""  # its real path
        self._next_follow_up = 0.0
        self._next_pruning = 0.0
        self._thread = threading.Thread(target=self._run, name="directory", daemon=True)

    @property
    def waiting(self) -> int:
        return self._scanner.waiting

    def start(self) -> None:
        self._observer.start()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def join(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.DirDeletedEvent) and event.src_path == self._root:
            # a new directory may get the deleted one's inode
            self._watched = None
        self._wake.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            began = time.thread_time()
            last_move = self._scanner.last_move
            if not self._look():
                self._stopping.wait(SCAN_SECONDS)
                continue
            # A directory full of files that stay must not keep a core busy.
            effort = 0 if self._scanner.last_move > last_move else time.thread_time() - began
            self._stopping.wait(min(4 * effort, SCAN_SECONDS))
            events_are_held = time.monotonic() - self._scanner.last_move < EVENTS_HELD_SECONDS
            self._wake.wait(0.01 if events_are_held else max(SCAN_SECONDS, 50 * effort))
        self._observer.stop()
        self._scanner.follower.close()

    def _look(self) -> bool:
        try:
            if not self._service.leave_files:
                with suppress(FileExistsError):
                    self.path.mkdir()
            with Folder.at(self.path) as inbox:
                self._keep_watching(inbox)
                went_on = self._scanner.scan(inbox)
                self._tidy(inbox)
            self._report(next(iter(self._scanner.troubles), None))
        except OSError as error:
            self._report(f"The watched directory {self.path} cannot be used: {error.strerror}. Put it right.")
        except Exception as error:
            self._report(f"Scanning {self.path} failed: {error!r}. Please report this.", with_traceback=True)
        else:
            return went_on
        return False

    def _keep_watching(self, inbox: Folder) -> None:
        """A watch stays with its directory when that is renamed, replaced or mounted over."""
        status = os.fstat(inbox.descriptor)
        if self._watched == (status.st_dev, status.st_ino):
            return
        self._watched = status.st_dev, status.st_ino
        self._observer.unschedule_all()
        self._root = str(self.path.resolve())
        try:
            self._observer.schedule(self, self._root, recursive=True, event_filter=WAKING)
        except OSError as error:
            log.warning("%s raises no events (%s), so it is scanned once a second.", self.path, error)

    def _tidy(self, inbox: Folder) -> None:
        now = time.monotonic()
        keep = self._service.keep_done
        if now >= self._next_follow_up:
            self._next_follow_up = now + SCAN_SECONDS
            with suppress(BasketdError):  # the engine's own trouble, which it reports
                self._scanner.follow_up(inbox)
        if keep and now >= self._next_pruning and inbox.holds(DONE):
            self._next_pruning = now + min(keep / 10, 3600)
            with inbox.archive(DONE) as done:
                if deleted := done.delete_older_than(keep):
                    log.info("Deleted from %s/: %d older than %s.", DONE, deleted, keep)

    def _report(self, problem: str | None, with_traceback: bool = False) -> None:
        if problem and problem != self.problem:
            log.error("%s", problem, exc_info=with_traceback)
        self.problem = problem
