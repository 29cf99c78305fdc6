"""An open directory. Other users write here, so everything goes through its descriptor and no link is followed."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from basketd_daemon.ageing import UNSET_CLOCK, ages_of
from basketd_daemon.directory.names import KEEP_OUT, LONGEST_NAME, REASON_SUFFIX, is_ignored, is_ignored_folder, stamped
from basketd_store.lock import LOCK_NAME

DONE = "done"
REJECTED = "rejected"
DEEPEST = 16  # folders within folders
_DRAFT = ".draft"

Complaint = Callable[[str, str], None]  # told the path of a folder that cannot be listed, and why


def _ignore(path: str, cause: str) -> None:
    pass


class Stamp(NamedTuple):
    """It changes whenever the file does."""

    inode: int
    size: int
    modified_ns: int

    @property
    def storable_inode(self) -> int:
        """Network file systems use all 64 bits, and SQLite has 63."""
        return self.inode % 2**63

    @classmethod
    def of(cls, status: os.stat_result) -> Stamp | None:
        return cls(status.st_ino, status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


class Folder:
    """A directory and all below it. Its methods take relative paths, such as "till3/sales.csv"."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    @contextmanager
    def at(cls, path: Path | str, flags: int = 0, parent: int | None = None) -> Iterator[Folder]:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | flags, dir_fd=parent)
        try:
            yield cls(descriptor)
        finally:
            os.close(descriptor)

    @contextmanager
    def archive(self, name: str) -> Iterator[Folder]:
        """done/ or rejected/, which is made if need be. It holds every till's files, so the tills are kept out."""
        with suppress(FileExistsError):
            os.mkdir(name, 0o770, dir_fd=self.descriptor)
        with self._child(name) as folder:
            with suppress(OSError):  # it is somebody else's, or the file system has no modes
                folder._close_to_other_groups()
            yield folder

    def _close_to_other_groups(self) -> None:
        """It may have inherited the tills' group. With an access list, that list says who gets in."""
        status = os.fstat(self.descriptor)
        is_for_group = status.st_gid == os.getegid() or "system.posix_acl_access" in os.listxattr(self.descriptor)
        allowed = 0o770 if is_for_group else 0o700
        if status.st_mode & 0o777 & ~allowed:
            os.fchmod(self.descriptor, status.st_mode & allowed)

    def walk(self, complain: Complaint, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
        """The path and entry of all that is not a folder, in no order. Folders that are kept out are passed over."""
        with os.scandir(self.descriptor) as listing:
            entries = list(listing)
        if prefix and any(entry.name in (KEEP_OUT, LOCK_NAME) for entry in entries):
            return
        for entry in entries:
            path = prefix + entry.name
            if not entry.is_dir(follow_symlinks=False):
                yield path, entry
            elif path in (DONE, REJECTED) or is_ignored_folder(entry.name):
                continue
            elif path.count("/") >= DEEPEST:
                complain(path, f"it is more than {DEEPEST} folders deep")
            else:
                try:
                    with self._child(entry.name) as child:
                        yield from child.walk(complain, path + "/")
                except FileNotFoundError:
                    continue
                except OSError as error:
                    complain(path, str(error.strerror))

    def arrivals(self, complain: Complaint) -> dict[str, Stamp | None]:
        """The paths to look at, in order. Anything but a regular file has no stamp.

        A listing can show a file that arrives meanwhile, yet miss one that came just before it. A second one has both.
        """
        last = max((path for path, entry in self.walk(complain) if not is_ignored(entry.name)), default=None)
        if last is None:
            return {}
        found = {}
        for path, entry in self.walk(complain):
            if path <= last and not is_ignored(entry.name):
                try:
                    found[path] = Stamp.of(entry.stat(follow_symlinks=False))
                except FileNotFoundError:
                    continue
                except OSError as error:
                    complain(path, str(error.strerror))
        return dict(sorted(found.items()))

    def stamp(self, path: str) -> Stamp | None:
        """None for anything but a regular file."""
        status = self._status(path)
        return None if status is None else Stamp.of(status)

    def holds(self, path: str) -> bool:
        return self._status(path) is not None

    @contextmanager
    def reading(self, path: str) -> Iterator[int]:
        with self._folder_of(path) as (folder, name):
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder.descriptor)
        try:
            yield file
        finally:
            os.close(file)

    def move_in(self, origin: Folder, path: str, wanted_path: str, reason: str | None = None) -> str:
        """Move a file here, with the reason in a file beside it. Nothing is overwritten. Returns its new path."""
        with origin._folder_of(path) as (source, name), self._folder_of(wanted_path, make=True) as (target, wanted):
            new_name = target._unused_name(wanted, "" if reason is None else REASON_SUFFIX)
            try:
                if reason is not None:
                    target._write(new_name + REASON_SUFFIX, f"{reason}\n".encode(errors="backslashreplace"))
                os.rename(name, new_name, src_dir_fd=source.descriptor, dst_dir_fd=target.descriptor)
            except OSError:
                if reason is not None:
                    with suppress(OSError):
                        os.unlink(new_name + REASON_SUFFIX, dir_fd=target.descriptor)
                raise
        return wanted_path.removesuffix(wanted) + new_name

    def add(self, path: str, content: bytes, reason: str | None = None) -> None:
        """Write a file that is whole or not there. Nothing is overwritten."""
        with suppress(FileNotFoundError):
            os.unlink(_DRAFT, dir_fd=self.descriptor)
        self._write(_DRAFT, content)
        self.move_in(self, _DRAFT, path, reason)

    def moved_at(self, complain: Complaint = _ignore) -> Iterator[tuple[str, float]]:
        """When each file was moved here or last changed, by its inode: an old export is not old at once."""
        for path, entry in self.walk(complain):
            with suppress(FileNotFoundError):
                if entry.is_file(follow_symlinks=False):
                    yield path, entry.stat(follow_symlinks=False).st_ctime

    def ages(self) -> dict[str, float]:
        """Seconds since each file was moved here. One that came while the clock was not set has no age."""
        files = sorted(((moment, path) for path, moment in self.moved_at() if moment > UNSET_CLOCK), reverse=True)
        ages = ages_of([moment for moment, _ in files], time.time())
        return {path: age for (_, path), age in zip(files, ages, strict=True)}

    def delete_older_than(self, seconds: float) -> int:
        """Folders that this leaves empty go too."""
        old = [path for path, age in self.ages().items() if age > seconds]
        for path in old:
            with suppress(FileNotFoundError), self._folder_of(path) as (folder, name):
                os.unlink(name, dir_fd=folder.descriptor)
            with suppress(OSError):  # at the first that is not empty
                for parent in Path(path).parents[:-1]:
                    with self._folder_of(str(parent)) as (folder, name):
                        os.rmdir(name, dir_fd=folder.descriptor)
        return len(old)

    def _child(self, name: str) -> AbstractContextManager[Folder]:
        return Folder.at(name, os.O_NOFOLLOW, self.descriptor)

    @contextmanager
    def _folder_of(self, path: str, *, make: bool = False) -> Iterator[tuple[Folder, str]]:
        """The folder that a path lies in, and its name there. Each step is opened by itself, so none can be a link."""
        *steps, name = path.split("/")
        folder = self
        with ExitStack() as opened:
            for step in steps:
                if make:
                    folder._make_folder(step)
                folder = opened.enter_context(folder._child(step))
            yield folder, name

    def _make_folder(self, name: str) -> None:
        if self.stamp(name):  # an earlier file had the name that a folder has now
            os.rename(name, self._unused_name(name), src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=self.descriptor)

    def _status(self, path: str) -> os.stat_result | None:
        with suppress(FileNotFoundError, NotADirectoryError), self._folder_of(path) as (folder, name):
            return os.stat(name, dir_fd=folder.descriptor, follow_symlinks=False)
        return None

    def _unused_name(self, name: str, suffix: str = "") -> str:
        """`name` or a stamped form of it that is free, with and without `suffix`."""
        room = LONGEST_NAME - len(suffix)
        chosen = name
        while len(os.fsencode(chosen)) > room or self.holds(chosen) or self.holds(chosen + suffix):
            chosen = stamped(name, room)
        return chosen

    def _write(self, name: str, content: bytes) -> None:
        opener = partial(os.open, mode=0o666, dir_fd=self.descriptor)
        with open(name, "xb", opener=opener) as file:
            file.write(content)


def ages_in_done(watched: Path) -> list[float]:
    with suppress(OSError), Folder.at(watched / DONE, os.O_NOFOLLOW) as done:
        return list(done.ages().values())
    return []


def would_take(watched: Path, file: Path) -> bool:
    """Whether a scan of the watched directory would take this file for sales."""
    watched = watched.resolve()
    file = file.parent.resolve() / file.name
    if not file.is_relative_to(watched):
        return False
    with suppress(OSError), Folder.at(watched) as inbox:
        return inbox.arrivals(_ignore).get(str(file.relative_to(watched))) is not None
    return False
