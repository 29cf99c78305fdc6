"""Notice work that gets the process killed, so that a restart does not simply try it again for ever."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path

FILE_NAME = "under-way.json"
FILE_BYTES = 4096  # it is overwritten in place, which takes microseconds and needs no room on a full disk
MOST_REMEMBERED = 64  # pieces of work, so that they fit in the file
DEATHS_ALLOWED = 3
HELD_SECONDS = 900  # before a step that has killed the process too often is tried again


class Step(StrEnum):
    """The work that is guarded, besides the reading of each delivery."""

    KERNELS = "kernels"
    LOAD = "load"
    SEARCH = "search"
    CHECKPOINT = "checkpoint"


class CrashGuard:
    """Counts how many runs in a row died during a piece of work, which is known by a short name.

    Work is written down as one more death when it begins, and struck out when it ends. So whatever the next start
    finds in the file was under way when the process died. The file is not synced: a power cut is not the work's fault.
    """

    def __init__(self, state: Path) -> None:
        self._path = state / FILE_NAME
        self._lock = threading.Lock()
        self._file: int | None = None
        self._deaths: dict[str, int] = {}  # in earlier runs
        self._under_way: dict[str, int] = {}  # what the deaths would be if this run died now
        self._given_up: dict[str, int] = {}  # deaths that only the next run is to know of

    def open(self) -> None:
        """Call it once the state is locked. A file that cannot be read or written leaves the work unguarded."""
        with suppress(OSError, ValueError, TypeError):
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o640)
            self._deaths = dict(list(dict(json.loads(os.read(self._file, FILE_BYTES))).items())[-MOST_REMEMBERED:])

    def close(self) -> None:
        """At a clean stop: whatever was under way did not kill the process."""
        with self._lock, suppress(OSError):
            if self._file is not None:
                os.close(self._file)
                self._file = None
                self._path.unlink()

    def deaths(self, work: str) -> int:
        return self._deaths.get(work, 0)

    def is_deadly(self, work: str) -> bool:
        return self.deaths(work) >= DEATHS_ALLOWED

    def begin(self, work: str) -> None:
        with self._lock:
            self._under_way[work] = self.deaths(work) + 1
            self._write()

    def end(self, work: str) -> None:
        """The process has survived it, even if it failed. Its earlier deaths are forgotten."""
        with self._lock:
            self._under_way.pop(work, None)
            self._deaths.pop(work, None)
            self._given_up.pop(work, None)
            self._write()

    def give_up(self, work: str) -> None:
        """If this run is asked for it again, it starts anew. If this run dies, it is still deadly to the next one.

        For that one may find it waiting, as a rejected file does until it has been moved.
        """
        with self._lock:
            self._given_up[work] = self._deaths.pop(work, DEATHS_ALLOWED)

    @contextmanager
    def watching(self, work: str) -> Iterator[None]:
        """Inside another block that watches the same work, it leaves the ending to that one."""
        if work in self._under_way:
            yield
            return
        self.begin(work)
        try:
            yield
        finally:
            self.end(work)

    def _write(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                deaths = self._given_up | self._deaths | self._under_way
                os.pwrite(self._file, json.dumps(deaths).encode().ljust(FILE_BYTES), 0)


def held_off(step: Step) -> str:
    """What the operator is told of a step that is not tried for now."""
    when, command, advice = {
        Step.LOAD: ("while they loaded the stream", "resume", "Narrow --window, or retract a huge delivery."),
        Step.SEARCH: ("during their first search", "resume", "Raise the thresholds, or lower --search-memory."),
        Step.CHECKPOINT: (
            "while they wrote a checkpoint",
            "checkpoint",
            "No batch is lost. Raise the thresholds, or narrow --window.",
        ),
    }[step]
    return (
        f"The last starts were killed {when}, perhaps for want of memory. It is tried again in "
        f"{HELD_SECONDS // 60} minutes, or on `basketd {command}`. {advice}"
    )
