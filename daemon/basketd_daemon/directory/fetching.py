"""Reading a file once its writer has finished with it."""

import logging
import os
import time
import zlib
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from threading import Event

from basketd.errors import BadInput
from basketd.limits import MIB
from basketd.settings.amounts import roughly
from basketd_daemon.directory.folder import Folder, Stamp
from basketd_daemon.directory.names import as_text
from basketd_daemon.directory.writers import has_writer, is_shared
from basketd_daemon.spool import Spool, Spools, check_size

LONG_WAIT = 10  # times --settle

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Copy:
    """A private copy, which cannot change while the engine reads it."""

    spool: Spool
    checksum: int


class Fetcher:
    """Tells whether a file is finished, by a lease or else by waiting, and copies it."""

    def __init__(self, spools: Spools, settle: float, stopping: Event) -> None:
        self._spools = spools
        self._settle = settle
        self._stopping = stopping
        self._is_shared: dict[int, bool] = {}  # by device, since a subfolder may be a mount of its own
        self._unchanged_since: dict[Stamp, float] = {}
        self._waiting_since: dict[int, float] = {}  # by inode
        self._has_warned = False

    def fetch(self, folder: Folder, name: str, stamp: Stamp, copies: ExitStack) -> Copy | None:
        """None while the file is unfinished, or is no longer as stamped. Raises BadInput if it can never be read.

        The copy lasts until `copies` is closed.
        """
        try:
            with folder.reading(name) as file:
                if not self._is_finished(file, name, stamp):
                    return None
                check_size(as_text(name), stamp.size)
                return self._copy(file, stamp, copies.enter_context(closing(Spool(self._spools, as_text(name)))))
        except PermissionError:
            if not self._has_settled(stamp):  # some programs open the file to others only when it is complete
                return None
            advice = "Let the daemon's user or group read it, and drop it in again."
            raise BadInput(f"{as_text(name)} cannot be opened: permission denied. {advice}") from None
        except (FileNotFoundError, BlockingIOError):  # gone, or held by Samba's lease
            return None

    def complaint_about(self, name: str, stamp: Stamp) -> str | None:
        """For a file that is unfinished: what to tell the operator, once it has been so for long."""
        long = LONG_WAIT * self._settle
        if time.monotonic() - self._waiting_since.setdefault(stamp.inode, time.monotonic()) < long:
            return None
        return (
            f"{as_text(name)} has been waiting for its writer for over {roughly(long)}. If it is a journal that a "
            "till appends to, name it with --follow, and its lines are counted as they come."
        )

    def forget_all_but(self, stamps: Collection[Stamp]) -> None:
        inodes = {stamp.inode for stamp in stamps}
        self._waiting_since = {inode: since for inode, since in self._waiting_since.items() if inode in inodes}
        self._is_shared.clear()  # a device's number may be used again
        self._unchanged_since = {stamp: since for stamp, since in self._unchanged_since.items() if stamp in stamps}

    def _is_finished(self, file: int, name: str, stamp: Stamp) -> bool:
        if Stamp.of(os.fstat(file)) != stamp:
            return False
        writer = self.has_writer(file)
        if writer is None and not self._has_warned:
            self._has_warned = True
            log.warning(
                "It cannot be known whether %s is still open: it is on a network mount, or is another user's and the "
                "daemon lacks CAP_LEASE. Such files are taken once unchanged for %g s (--settle).",
                *(name, self._settle),
            )
        if writer is None or not (writer or stamp.size):  # an empty file may be about to be opened again and filled
            return self._has_settled(stamp)
        return not writer

    def has_writer(self, file: int) -> bool | None:
        device = os.fstat(file).st_dev
        if device not in self._is_shared:
            self._is_shared[device] = is_shared(file)
        return None if self._is_shared[device] else has_writer(file)

    def _has_settled(self, stamp: Stamp) -> bool:
        """By our own clock: the file's time is its sender's."""
        now = time.monotonic()
        return now - self._unchanged_since.setdefault(stamp, now) >= self._settle

    def _copy(self, file: int, stamp: Stamp, spool: Spool) -> Copy | None:
        checksum = 0
        while not self._stopping.is_set() and (chunk := os.read(file, min(4 * MIB, stamp.size - spool.size))):
            checksum = zlib.crc32(chunk, checksum)
            if not spool.hold(chunk):
                spool.write(chunk)
        if spool.size != stamp.size or self.has_writer(file) or Stamp.of(os.fstat(file)) != stamp:
            return None
        return Copy(spool, checksum)


def checksum_of_start(folder: Folder, name: str, size: int) -> int:
    checksum = 0
    with folder.reading(name) as file:
        while chunk := os.read(file, min(4 * MIB, size)):
            checksum = zlib.crc32(chunk, checksum)
            size -= len(chunk)
    return checksum
