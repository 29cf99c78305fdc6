"""Following the journals that tills append to: each new stretch of whole lines is a delivery."""

import os
import tempfile
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from basketd.errors import BadInput, BasketdError
from basketd.limits import MIB
from basketd.output.text import counted
from basketd.reading.context import ReadContext
from basketd.reading.formats.files import InputFile
from basketd.settings.reading import Reading
from basketd.settings.service import Service
from basketd_daemon.directory.bookmarks import Bookmarks, is_packed
from basketd_daemon.directory.fetching import LONG_WAIT, Fetcher
from basketd_daemon.directory.folder import REJECTED, Folder, Stamp
from basketd_daemon.directory.journal_file import PIECE_BYTES, JournalFile, Likeness, Unread
from basketd_daemon.directory.names import as_text, original_name, stamped
from basketd_daemon.engine import FROM_DIRECTORY, Accepted, Engine
from basketd_store.journals import Bookmark

HELD_FILES = 200


@dataclass
class Followed:
    """What is known of one file between scans."""

    name: str  # of its journal
    path: str | None = None  # None once it has left the directory
    stamp: Stamp | None = None
    changed: float = 0  # when it got that stamp, by our own clock
    is_caught_up: bool = False
    held: int | None = None  # a descriptor, by which its last lines can be read wherever it goes
    open_quote: tuple[int, float] = (-1, 0)  # where a quoted cell has stayed open, and since when
    paused_until: float = 0
    content_type: str | None = None
    refusal: str = ""  # why its first lines cannot be read
    refused: tuple[bytes, int] = (b"", 0)  # its opening and its size at the time

    @property
    def is_rotated(self) -> bool:
        return self.path is None or as_text(self.path) != self.name

    def let_go(self) -> None:
        if self.held is not None:
            os.close(self.held)
            self.held = None


class Follower:
    """Counts what is new in each journal. Journals stay where they are, and their bookmarks are in the store."""

    def __init__(self, engine: Engine, service: Service, state: Path, fetcher: Fetcher, stopping: Event) -> None:
        self.troubles: list[str] = []
        self._engine = engine
        self._service = service
        self._state = state
        self._fetcher = fetcher
        self._stopping = stopping
        self._bookmarks = Bookmarks(service.follow, engine.bookmarks())
        self._files: dict[int, Followed] = {}  # by inode, the least recently changed first
        self._present: set[int] = set()  # the inodes of all files in the directory

    def follow(self, inbox: Folder, stamps: Mapping[str, Stamp | None]) -> set[str]:
        """Returns the paths that are journals. A rotated one is finished before its successor is begun."""
        self.troubles = []
        if not self._bookmarks:
            return set()
        files = sorted((stamp.modified_ns, path, stamp) for path, stamp in stamps.items() if stamp)
        self._present = {stamp.storable_inode for _, _, stamp in files}
        try:
            for inode in self._files.keys() - self._present:
                self._finish(inode)
            return {path for _, path, stamp in files if self._visit(inbox, path, stamp)}
        except BasketdError:  # a commit that failed may have reached the disk all the same
            self._bookmarks = Bookmarks(self._service.follow, self._engine.bookmarks())
            raise

    def close(self) -> None:
        for followed in self._files.values():
            followed.let_go()

    def _visit(self, inbox: Folder, path: str, stamp: Stamp) -> bool:
        """False if it is an ordinary file."""
        inode = stamp.storable_inode
        followed = self._files.get(inode)
        if followed and followed.is_caught_up and (followed.path, followed.stamp) == (path, stamp):
            return True
        name = self._bookmarks.name_of(as_text(path))
        if name is None and not self._bookmarks.has_inode(inode):
            self._forget(inode)
            return False
        try:
            with inbox.reading(path) as descriptor:
                if os.fstat(descriptor).st_ino != stamp.inode:
                    return True  # it was replaced just now
                same = self._bookmarks.of_same_file(JournalFile(descriptor), inode, as_text(path))
                if (name := same.name if same else name) is None:
                    self._forget(inode)
                    return False
                followed = self._files.setdefault(inode, Followed(name))
                followed.name = name
                followed.path = path
                self._hold(inode, descriptor)
                self._catch_up(inbox, followed, descriptor)
        except (FileNotFoundError, BlockingIOError):  # gone, or held by Samba's lease
            pass
        except OSError as error:
            self.troubles.append(f"{as_text(path)} cannot be followed: {error.strerror}. It will be tried again.")
        return True

    def _hold(self, inode: int, descriptor: int) -> None:
        followed = self._files[inode] = self._files.pop(inode)
        followed.let_go()
        followed.held = os.dup(descriptor)
        for oldest in [each for each in self._files.values() if each.held is not None][:-HELD_FILES]:
            oldest.let_go()

    def _forget(self, inode: int) -> None:
        if followed := self._files.pop(inode, None):
            followed.let_go()

    def _finish(self, inode: int) -> None:
        """A file that was moved away or deleted is read for as long as the till may still write to it."""
        followed = self._files[inode]
        if followed.held is not None and not is_packed(followed.path or ""):
            followed.path = None
            with suppress(OSError), Folder.at(self._service.watch or self._state) as inbox:
                had_ended = self._catch_up(inbox, followed, followed.held)
                if os.fstat(followed.held).st_nlink or self._fetcher.has_writer(followed.held):
                    self._present.add(inode)
                if not had_ended or time.monotonic() < followed.paused_until:
                    return
        self._forget(inode)

    def _catch_up(self, inbox: Folder, followed: Followed, descriptor: int) -> bool:
        """Returns whether it had ended before it was read. If it ends only afterwards, some lines may be unread."""
        stamp = Stamp.of(os.fstat(descriptor))
        assert stamp is not None
        if stamp != followed.stamp:
            followed.stamp = stamp
            followed.changed = time.monotonic()
        followed.is_caught_up = False
        if time.monotonic() < followed.paused_until:
            return False
        if not is_packed(followed.path or ""):
            has_ended = self._has_ended(followed, descriptor)
            self._count(inbox, followed, JournalFile(descriptor), has_ended)
            return has_ended
        if has_ended := stamp.size > 0 and not self._fetcher.has_writer(descriptor):
            self._count_packed(inbox, followed, descriptor)
        return has_ended

    def _has_ended(self, followed: Followed, descriptor: int) -> bool:
        """Whether a last line without a line end is all that there will be of it."""
        unchanged = time.monotonic() - followed.changed
        if followed.is_rotated:
            return unchanged >= self._service.settle and not self._fetcher.has_writer(descriptor)
        return unchanged >= LONG_WAIT * self._service.settle and self._fetcher.has_writer(descriptor) is False

    def _count_packed(self, inbox: Folder, followed: Followed, descriptor: int) -> None:
        packed = InputFile(Path(f"/proc/self/fd/{descriptor}"), ReadContext(as_text(followed.path or ""), Reading()))
        with tempfile.TemporaryFile(dir=self._state) as copy:
            try:
                copy.writelines(packed.chunks(MIB))
                copy.flush()
            except BadInput as error:
                if time.monotonic() - followed.changed >= self._service.settle:  # else it may be unfinished
                    self._engine.reject(packed.context.name, str(error), FROM_DIRECTORY)
                    followed.is_caught_up = True
            else:
                self._count(inbox, followed, JournalFile(copy.fileno()), has_ended=True)

    def _count(self, inbox: Folder, followed: Followed, file: JournalFile, has_ended: bool) -> None:
        bookmark = self._bookmark_in(followed, file)
        followed.content_type = _content_type(followed.name, file)
        while bookmark and not self._stopping.is_set() and (unread := file.unread(bookmark)):
            if not unread.data:
                followed.is_caught_up = True
                return
            if not (size := self._ready_bytes(followed, unread, has_ended)):
                return
            with suppress(OSError):  # a power cut must not take lines from the journal that are counted
                os.fsync(file.descriptor)
            content, moved = file.piece(bookmark, unread, size)
            if moved.id:
                bookmark = self._count_more(inbox, followed, content, moved)
            else:
                bookmark = self._count_first(followed, file, content, moved)

    def _bookmark_in(self, followed: Followed, file: JournalFile) -> Bookmark | None:
        """Where to go on, which for a new journal is its start. None while the file only repeats a beginning."""
        assert followed.stamp is not None
        inode = followed.stamp.storable_inode
        if same := self._bookmarks.of_same_file(file, inode, followed.path and as_text(followed.path)):
            return same
        is_rotated = followed.is_rotated
        fresh = Bookmark(id=0, name=followed.name, inode=0 if is_rotated else inode, offset=0, opening=b"", ending=0)
        found = self._bookmarks.of_same_content(
            file, followed.name, is_rotated=is_rotated, elsewhere=self._present - {inode}
        )
        if found is None:
            return fresh
        bookmark, likeness = found
        if likeness is Likeness.HOLDS_IT:
            return bookmark._replace(inode=fresh.inode or bookmark.inode)
        followed.is_caught_up = is_rotated
        is_no_copy_under_way = not is_rotated and time.monotonic() - followed.changed >= self._service.settle
        return fresh if is_no_copy_under_way else None

    def _ready_bytes(self, followed: Followed, unread: Unread, has_ended: bool) -> int:
        """A quote that stays open was no start of a cell with several lines, and is left to the reader."""
        if unread.rows:
            return unread.rows
        if has_ended or len(unread.data) == PIECE_BYTES:
            return unread.line or len(unread.data)
        if followed.open_quote[0] != unread.start or not unread.line:
            followed.open_quote = (unread.start if unread.line else -1, time.monotonic())
        return unread.line if time.monotonic() - followed.open_quote[1] >= self._service.settle else 0

    def _count_first(self, followed: Followed, file: JournalFile, content: bytes, moved: Bookmark) -> Bookmark | None:
        """Nothing can be read without the first lines. They are tried again once they change or the file doubles."""
        opening, size = followed.refused
        if not followed.refusal or opening != file.opening() or file.size >= 2 * size:
            try:
                followed.refusal = ""
                return self._deliver(followed, content, moved)
            except BadInput as error:
                followed.refusal = str(error)
                followed.refused = (file.opening(), file.size)
        self.troubles.append(f"A journal is not being followed. {followed.refusal} Then run `basketd reload`.")
        return None

    def _count_more(self, inbox: Folder, followed: Followed, content: bytes, moved: Bookmark) -> Bookmark | None:
        """Lines that are refused are copied to rejected/, so that the journal can go on. It does so after a pause."""
        try:
            return self._deliver(followed, content, moved)
        except BadInput as error:
            followed.paused_until = time.monotonic() + self._service.settle
            folder, slash, name = moved.name.rpartition("/")
            advice = f"These are lines of {moved.name}. Move this file next to it, under the name that it has here."
            with (
                Folder.at(self._state) if self._service.leave_files else nullcontext(inbox) as home,
                home.archive(REJECTED) as rejected,
            ):
                rejected.add(folder + slash + stamped(name), content, reason=f"{error}\n{advice}")
        self._deliver(followed, b"", moved)
        return None

    def _deliver(self, followed: Followed, content: bytes, bookmark: Bookmark) -> Bookmark:
        name = bookmark.name
        accepted: Accepted = self._engine.submit(
            content,
            name,
            origin=FROM_DIRECTORY,
            as_file=True,
            content_type=followed.content_type,
            subfolder=name.rpartition("/")[0],
            usual_name=original_name(name),
            journal=bookmark.id,
            bookmark=bookmark,
        ).result()
        bookmark = bookmark._replace(id=bookmark.id or accepted.delivery)
        self._bookmarks.note(bookmark)
        if accepted.bad_rows and self._engine.settings.reading.bad_rows is None:
            lines = counted(accepted.bad_rows, "line")
            self._engine.reject(name, f"{name}: {lines} cannot be read. {accepted.notes[-1]}", FROM_DIRECTORY)
        return bookmark


def _content_type(name: str, file: JournalFile) -> str | None:
    """A journal is text, also under an extension such as .log. One that names a format goes before this."""
    if not Path(name).suffix:
        return None
    return "application/json" if file.is_json() else "text/csv"
