"""What each file looked like when it was taken, so that a later change is noticed without reading it again.

Only the ledger decides what counts. Without this list, files left in place are read once more and found to be
duplicates, and those already in done/ are no longer watched. So it is not synced, and a failed write is no error.
"""

import json
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from basketd_daemon.directory.folder import DONE, Stamp

FOLLOWED_SECONDS = 7 * 86_400
FOLLOWED_FILES = 20_000


class Taken(NamedTuple):
    name: str  # in the watched directory
    stamp: Stamp
    checksum: int  # CRC-32 of the bytes that were counted
    seq: int
    time: float
    reason: str | None = None  # why it was rejected; such a file gets another try after a restart or a reload


class TakenFiles:
    """`left` holds the files still in the watched directory, and `done` the latest in done/, by their names there."""

    def __init__(self, path: Path, accepted_seq: int) -> None:
        self.left: dict[str, Taken] = {}
        self.done: dict[str, Taken] = {}
        self._path = path
        self._lines = 0
        with suppress(OSError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):  # cut short by a crash
                    place, key, name, stamp, *rest = json.loads(line)
                    taken = Taken(name, Stamp(*stamp), *rest)
                    if taken.seq <= accepted_seq:  # a restored backup may not have it
                        (self.done if place == DONE else self.left)[key] = taken
        self._rewrite()

    def note_left(self, taken: Taken) -> None:
        self.left[taken.name] = taken
        if taken.reason is None:
            self._append(_line("", taken.name, taken))

    def note_done(self, name: str, taken: Taken) -> None:
        self.done[name] = taken
        self._append(_line(DONE, name, taken))

    def is_latest(self, taken: Taken) -> bool:
        """Whether no other file has been taken under its name since."""
        return not any(other.name == taken.name and other.time > taken.time for other in self.done.values())

    def next_to_follow(self, count: int) -> list[tuple[str, Taken]]:
        """Some of `done`, in rotation."""
        chosen = [(name, self.done.pop(name)) for name in list(islice(self.done, count))]
        recent = [(name, taken) for name, taken in chosen if time.time() - taken.time < FOLLOWED_SECONDS]
        self.done.update(recent)
        return recent

    def _append(self, line: str) -> None:
        self._lines += 1
        with suppress(OSError), self._path.open("a") as file:
            file.write(line)
        if self._lines > 2 * (len(self.left) + min(len(self.done), FOLLOWED_FILES)) + 1000:
            self._rewrite()

    def _rewrite(self) -> None:
        self.done = dict(sorted(self.done.items(), key=lambda each: each[1].time)[-FOLLOWED_FILES:])
        lines = [_line(DONE, name, taken) for name, taken in self.done.items()]
        lines += [_line("", name, taken) for name, taken in self.left.items() if taken.reason is None]
        self._lines = len(lines)
        with suppress(OSError):
            fresh = self._path.with_suffix(".new")
            fresh.write_text("".join(lines))
            fresh.replace(self._path)


def _line(place: str, key: str, taken: Taken) -> str:
    return json.dumps([place, key, *taken]) + "\n"
