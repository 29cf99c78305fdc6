"""What a search may spend, the flag by which another thread stops it, and how far it has come."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from basketd.errors import Cancelled, OverBudget
from basketd.limits import MIB
from basketd.numeric.arrays import Int64s

RUNNING, CANCELLED, TIMED_OUT = 0, 1, 2
POLL_SECONDS = 0.05

Task = TypeVar("Task")


class Progress(NamedTuple):
    """The step that a search is at, and how many of that step's tasks are done. Tasks differ in cost."""

    step: str
    done: int
    total: int


class Budget:
    """`memory` bytes and `seconds` for each miner's search, on at most `threads` threads.

    Kernels poll `halt[0]` and return early; their callers then `check()`. A cancelled budget stays cancelled.
    """

    def __init__(self, memory: int = 2048 * MIB, seconds: float | None = None, threads: int | None = None) -> None:
        self.memory = memory
        self.seconds = seconds
        self.threads = threads
        self.halt = np.zeros(1, np.int64)
        self._lock = threading.Lock()
        self._step: tuple[str, Int64s, int] | None = None  # as given to `follow`

    def follow(self, step: str, tickets: Int64s, total: int) -> None:
        """Begin a step of `total` tasks. `tickets[0]` counts those that have been taken up."""
        self._step = step, tickets, total

    def through(self, step: str, tasks: Sequence[Task]) -> Iterator[Task]:
        """A step whose tasks are done one by one, with a `check` before each."""
        tickets = np.zeros(1, np.int64)
        self.follow(step, tickets, len(tasks))
        for task in tasks:
            self.check()
            tickets += 1
            yield task

    @property
    def progress(self) -> Progress | None:
        """Any thread may ask. The task that was last taken up counts as not done."""
        if self._step is None:
            return None
        step, tickets, total = self._step
        return Progress(step, done=max(0, min(int(tickets[0]), total) - 1), total=total)

    def cancel(self) -> None:
        with self._lock:
            self.halt[0] = CANCELLED

    def check(self) -> None:
        if self.halt[0] == CANCELLED:
            raise Cancelled("The search was stopped.")
        if self.halt[0] == TIMED_OUT:
            raise OverBudget(f"the search takes more than {self.seconds or 0:g} s")

    @contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        """Wait for a lock that another search may hold for long, but only for as long as this one may run."""
        while not lock.acquire(timeout=POLL_SECONDS):
            self.check()
        try:
            yield
        finally:
            lock.release()

    def afford(self, size: int) -> None:
        """Call with all that the search would hold, before allocating it."""
        if size > self.memory:
            raise self.out_of_memory()

    def out_of_memory(self) -> OverBudget:
        return OverBudget(f"the search needs more than {self.memory // MIB} MiB")

    @contextmanager
    def timed(self, seconds: float | None = None) -> Iterator[None]:
        """One search: the time limit, or a shorter one, counts from here. An outer limit stands for inner ones."""
        seconds = min(filter(None, (seconds, self.seconds)), default=None)
        if seconds is None or self in _alarms.due:
            yield
            return
        _alarms.set(self, time.monotonic() + seconds)
        try:
            yield
        finally:
            _alarms.clear(self)
            self._switch(TIMED_OUT, RUNNING)

    def _switch(self, old: int, new: int) -> None:
        with self._lock:
            if self.halt[0] == old:
                self.halt[0] = new


class _Alarms:
    """One thread watches all time limits, because starting a timer would cost more than a small search."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)  # a child has none of its parent's threads

    def reset(self) -> None:
        self.due: dict[Budget, float] = {}
        self._changed = threading.Condition()
        self._wakes_at: float | None = None  # None until the thread runs

    def set(self, budget: Budget, deadline: float) -> None:
        with self._changed:
            self.due[budget] = deadline
            if self._wakes_at is None:
                self._wakes_at = deadline
                threading.Thread(target=self._watch, name="time limits", daemon=True).start()
            elif deadline < self._wakes_at:
                self._changed.notify()

    def clear(self, budget: Budget) -> None:
        with self._changed:
            del self.due[budget]

    def _watch(self) -> None:
        with self._changed:
            while True:
                now = time.monotonic()
                for budget in [budget for budget, deadline in self.due.items() if deadline <= now]:
                    budget._switch(RUNNING, TIMED_OUT)
                self._wakes_at = min((each for each in self.due.values() if each > now), default=now + 3600)
                self._changed.wait(self._wakes_at - now)


_alarms = _Alarms()
