"""One look at the directory: hand in what is ready, and put away what the engine has dealt with."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from threading import Event
from typing import NamedTuple

from basketd.errors import BadInput, BasketdError
from basketd.limits import MIB
from basketd.settings.service import Service
from basketd_daemon.directory.fetching import Copy, Fetcher, checksum_of_start
from basketd_daemon.directory.folder import DONE, REJECTED, Folder, Stamp
from basketd_daemon.directory.following import Follower
from basketd_daemon.directory.names import KEEP_OUT, PRICE_LIST, as_text, original_name
from basketd_daemon.directory.taken import Taken, TakenFiles
from basketd_daemon.engine import FROM_DIRECTORY, Accepted, Engine
from basketd_daemon.engine.errors import Busy, Stopped
from basketd_daemon.spool import Spools

GROUP_FILES = 64  # handed in together, so that they share an fsync
GROUP_BYTES = 16 * MIB
FOLLOWED_AT_ONCE = 1000

log = logging.getLogger(__name__)


class Pending(NamedTuple):
    """A file that the engine has been handed."""

    name: str
    stamp: Stamp
    checksum: int
    accepted: Future[Accepted]


class Scanner:
    """Takes the files of the watched directory and its subfolders. A file's name is its path from that directory."""

    def __init__(
        self, engine: Engine, service: Service, spools: Spools, taken_files: TakenFiles, stopping: Event
    ) -> None:
        self._fetcher = Fetcher(spools, service.settle, stopping)
        self.follower = Follower(engine, service, spools.directory, self._fetcher, stopping)
        self.waiting = 0  # files that the last scan saw and has not yet taken
        self.troubles: list[str] = []  # what kept the last scan from taking or moving a file
        self.last_move = 0.0
        self._engine = engine
        self._service = service
        self._taken_files = taken_files
        self._stopping = stopping
        self._unfinished: set[Stamp] = set()
        self._copied_prices: tuple[int, int] | None = None  # the inode and change time of the list last put in done/
        self._growing: dict[str, Stamp] = {}  # in done/
        self._passed_over: set[str] = set()

    def scan(self, inbox: Folder) -> bool:
        """False if the engine turned a file away for now."""
        self._unfinished = set()
        self.troubles = []
        try:
            self._take_all(inbox, self._new_files(inbox))
        except (Busy, Stopped):
            return False
        except BasketdError as error:
            self.troubles.append(f"Files are waiting in {self._service.watch}. {error}")
            return False
        self._fetcher.forget_all_but(self._unfinished | set(self._growing.values()))
        return True

    def follow_up(self, inbox: Folder) -> None:
        """A writer may still reach a file after its move to done/. Count what it adds."""
        if not self._taken_files.done:
            return
        with inbox.archive(DONE) as done:
            for name, taken in self._taken_files.next_to_follow(FOLLOWED_AT_ONCE):
                self._growing.pop(name, None)
                stamp = done.stamp(name)
                if stamp is None or stamp.inode != taken.stamp.inode:
                    del self._taken_files.done[name]
                elif stamp.size != taken.stamp.size:
                    self._count_the_rest(inbox, done, name, stamp, taken)

    def _new_files(self, inbox: Folder) -> list[tuple[str, Stamp]]:
        stamps = inbox.arrivals(self._cannot_list)
        self._mention({name for name, stamp in stamps.items() if stamp is None})
        journals = self.follower.follow(inbox, stamps)
        self.troubles += self.follower.troubles
        stamps = {name: stamp for name, stamp in stamps.items() if name not in journals}
        taken_files = self._taken_files
        taken_files.left = {name: taken for name, taken in taken_files.left.items() if stamps.get(name) == taken.stamp}
        new = [(name, stamp) for name, stamp in stamps.items() if stamp and name not in taken_files.left]
        if not self._service.leave_files:
            for taken in list(taken_files.left.values()):
                self._put_away(inbox, taken)
        return new

    def _cannot_list(self, path: str, cause: str) -> None:
        advice = f"Let the daemon read it, or keep it out with a name that begins with a dot, or a {KEEP_OUT} in it."
        self.troubles.append(f"{as_text(path)} in {self._service.watch} cannot be read: {cause}. {advice}")

    def _mention(self, passed_over: set[str]) -> None:
        for name in sorted(passed_over - self._passed_over):
            log.warning("%s is a link, a pipe or a device, and is left alone. Drop in the file or folder itself.", name)
        self._passed_over = passed_over

    def _take_all(self, inbox: Folder, files: list[tuple[str, Stamp]]) -> None:
        self.waiting = len(files)
        for group in _groups(files):
            if self._stopping.is_set():
                return
            with ExitStack() as copies:
                fetched = [(name, stamp, self._fetch(inbox, name, stamp, copies)) for name, stamp in group]
                pending = [self._submit(name, stamp, copy) for name, stamp, copy in fetched if copy]
                wait([each.accepted for each in pending])
            for each in pending:
                self._dealt_with(inbox, _outcome(each))

    def _fetch(self, inbox: Folder, name: str, stamp: Stamp, copies: ExitStack) -> Copy | None:
        try:
            if copy := self._fetcher.fetch(inbox, name, stamp, copies):
                return copy
            self._unfinished.add(stamp)
            if complaint := self._fetcher.complaint_about(name, stamp):
                self.troubles.append(complaint)
        except BadInput as error:
            self._engine.reject(as_text(name), str(error), FROM_DIRECTORY)
            self._dealt_with(inbox, Taken(name, stamp, 0, 0, time.time(), str(error)))
        except OSError as error:
            self.troubles.append(f"{as_text(name)} cannot be read: {error.strerror}. It will be tried again.")
        return None

    def _submit(self, name: str, stamp: Stamp, copy: Copy) -> Pending:
        accepted = self._engine.submit(
            copy.spool.source,
            as_text(name),
            origin=FROM_DIRECTORY,
            as_file=True,
            modified=stamp.modified_ns / 1e9,
            subfolder=as_text(name).rpartition("/")[0],
            inode=stamp.storable_inode,
            usual_name=original_name(name),
        )
        return Pending(name, stamp, copy.checksum, accepted)

    def _dealt_with(self, inbox: Folder, taken: Taken) -> None:
        self.waiting -= 1
        if self._service.leave_files or not self._put_away(inbox, taken):
            self._taken_files.note_left(taken)

    def _put_away(self, inbox: Folder, taken: Taken) -> bool:
        """A file that has changed since it was read stays for the next scan. False if it cannot be moved."""
        place = DONE if taken.reason is None else REJECTED
        try:
            if inbox.stamp(taken.name) == taken.stamp:
                with inbox.archive(place) as folder:
                    if taken.reason is None:
                        self._move_to_done(inbox, folder, taken)
                    else:
                        folder.move_in(inbox, taken.name, taken.name, taken.reason)
                self.last_move = time.monotonic()
        except OSError as error:
            advice = "It will not count twice. Let the daemon write there, or use --leave-files."
            self.troubles.append(f"{as_text(taken.name)} cannot be moved to {place}/: {error.strerror}. {advice}")
            return False
        self._taken_files.left.pop(taken.name, None)
        return True

    def _move_to_done(self, inbox: Folder, done: Folder, taken: Taken) -> None:
        self._copy_price_list(done)
        name = done.move_in(inbox, taken.name, taken.name)
        moved = done.stamp(name)
        if moved and moved.inode != taken.stamp.inode:  # replaced at the last instant: all of it is yet to count
            taken = taken._replace(stamp=Stamp(moved.inode, 0, 0), checksum=0)
        self._taken_files.note_done(name, taken._replace(time=time.time()))

    def _copy_price_list(self, done: Folder) -> None:
        """Each new list goes into done/ ahead of the files that it priced, so that a replay prices them alike."""
        if (prices := self._engine.settings.reading.price_source) is None:
            return
        with suppress(FileNotFoundError):
            status = prices.stat()
            if self._copied_prices != (status.st_ino, status.st_ctime_ns):
                done.add(PRICE_LIST + prices.name, prices.read_bytes())
                self._copied_prices = (status.st_ino, status.st_ctime_ns)

    def _count_the_rest(self, inbox: Folder, done: Folder, name: str, stamp: Stamp, taken: Taken) -> None:
        has_grown = stamp.size > taken.stamp.size and checksum_of_start(done, name, taken.stamp.size) == taken.checksum
        if not (has_grown and self._taken_files.is_latest(taken)):  # the engine would take all of it for a new file
            advice = "The change was not counted. To count this version instead, use `basketd push --replace`."
            outcome = taken._replace(reason=f"{as_text(taken.name)} changed after it was counted. {advice}")
            self._engine.reject(as_text(taken.name), str(outcome.reason), FROM_DIRECTORY)
        else:
            with ExitStack() as copies:
                if not (copy := self._fetcher.fetch(done, name, stamp, copies)):
                    self._growing[name] = stamp
                    return
                outcome = _outcome(self._submit(taken.name, stamp, copy))
        if outcome.reason is None:
            self._taken_files.note_done(name, outcome)
            return
        del self._taken_files.done[name]
        with inbox.archive(REJECTED) as rejected:
            reason = f"{outcome.reason}\nIts first {taken.stamp.size} bytes were counted earlier, as they were then."
            rejected.move_in(done, name, taken.name, reason)


def _groups(files: list[tuple[str, Stamp]]) -> Iterator[list[tuple[str, Stamp]]]:
    group: list[tuple[str, Stamp]] = []
    size = 0
    for name, stamp in files:
        if group and (len(group) == GROUP_FILES or size + stamp.size > GROUP_BYTES):
            yield group
            group = []
            size = 0
        group.append((name, stamp))
        size += stamp.size
    yield group


def _outcome(pending: Pending) -> Taken:
    """Wait for the engine. Raises the errors that are no fault of the file."""
    try:
        return Taken(pending.name, pending.stamp, pending.checksum, pending.accepted.result().seq, time.time())
    except BadInput as error:
        return Taken(pending.name, pending.stamp, pending.checksum, 0, time.time(), reason=str(error))
