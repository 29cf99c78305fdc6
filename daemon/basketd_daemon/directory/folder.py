"""An open directory. Other users write here, so everything goes through its descriptor and no link is followed."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from basketd_daemon.directory.names import LONGEST_NAME, REASON_SUFFIX, is_ignored, stamped

DONE, REJECTED = "done", "rejected"


class Stamp(NamedTuple):
    """It changes whenever the file does."""

    inode: int
    size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> Stamp | None:
        return cls(status.st_ino, status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


class Folder:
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
    def child(self, name: str) -> Iterator[Folder]:
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=self.descriptor)
        with Folder.at(name, os.O_NOFOLLOW, self.descriptor) as folder:
            yield folder

    def arrivals(self) -> list[str]:
        """Names to look at, in order.

        A listing can show a file that arrives meanwhile, yet miss one that came just before it. A second one has both.
        """
        last = max(self._names(), default=None)
        return [] if last is None else sorted(name for name in self._names() if name <= last)

    def stamp(self, name: str) -> Stamp | None:
        """None for anything but a regular file."""
        try:
            return Stamp.of(os.stat(name, dir_fd=self.descriptor, follow_symlinks=False))
        except FileNotFoundError:
            return None

    @contextmanager
    def reading(self, name: str) -> Iterator[int]:
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=self.descriptor)
        try:
            yield file
        finally:
            os.close(file)

    def unused_name(self, name: str, suffix: str = "") -> str:
        """`name` or a stamped form of it that is free, with and without `suffix`."""
        room, chosen = LONGEST_NAME - len(suffix), name
        while len(os.fsencode(chosen)) > room or self.holds(chosen) or self.holds(chosen + suffix):
            chosen = stamped(name, room)
        return chosen

    def move_in(self, origin: Folder, name: str, new_name: str) -> None:
        os.rename(name, new_name, src_dir_fd=origin.descriptor, dst_dir_fd=self.descriptor)

    def move_in_with_reason(self, origin: Folder, name: str, wanted_name: str, reason: str) -> None:
        new_name = self.unused_name(wanted_name, REASON_SUFFIX)
        opener = partial(os.open, mode=0o666, dir_fd=self.descriptor)
        try:
            with open(
                new_name + REASON_SUFFIX, "x", encoding="utf-8", errors="backslashreplace", opener=opener
            ) as file:
                file.write(reason + "\n")
            self.move_in(origin, name, new_name)
        except OSError:
            with suppress(OSError):
                os.unlink(new_name + REASON_SUFFIX, dir_fd=self.descriptor)
            raise

    def ages(self) -> Iterator[tuple[str, float]]:
        """Each file's seconds since its move or a later change, by the inode: an old export is not old at once."""
        now = time.time()
        with os.scandir(self.descriptor) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_file(follow_symlinks=False):
                        yield entry.name, now - entry.stat(follow_symlinks=False).st_ctime

    def delete_older_than(self, seconds: float) -> int:
        deleted = 0
        for name, age in self.ages():
            if age > seconds:
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=self.descriptor)
                    deleted += 1
        return deleted

    def _names(self) -> list[str]:
        with os.scandir(self.descriptor) as entries:
            return [each.name for each in entries if not (each.is_dir(follow_symlinks=False) or is_ignored(each.name))]

    def holds(self, name: str) -> bool:
        try:
            os.stat(name, dir_fd=self.descriptor, follow_symlinks=False)
        except FileNotFoundError:
            return False
        return True


def ages_in_done(watched: Path) -> list[float]:
    with suppress(OSError), Folder.at(watched / DONE, os.O_NOFOLLOW) as done:
        return [age for _, age in done.ages()]
    return []
