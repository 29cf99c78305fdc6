"""What a search may spend, and the flag by which another thread stops it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from basketd.errors import Cancelled, OverBudget
from basketd.limits import MIB

RUNNING, CANCELLED, TIMED_OUT = 0, 1, 2


class Budget:
    """`memory` bytes and `seconds` for each miner's search, on at most `threads` threads.

    Kernels poll `halt[0]` and return early; their callers then `check()`. A cancelled budget stays cancelled.
    """

    def __init__(self, memory: int = 2048 * MIB, seconds: float | None = None, threads: int | None = None) -> None:
        self.memory, self.seconds, self.threads = memory, seconds, threads
        self.halt = np.zeros(1, np.int64)
        self._lock = threading.Lock()

    def cancel(self) -> None:
        with self._lock:
            self.halt[0] = CANCELLED

    def check(self) -> None:
        if self.halt[0] == CANCELLED:
            raise Cancelled("The search was stopped.")
        if self.halt[0] == TIMED_OUT:
            raise OverBudget(f"the search takes more than {self.seconds:g} s")

    def afford(self, size: int) -> None:
        """Call with all that the search would hold, before allocating it."""
        if size > self.memory:
            raise OverBudget(f"the search needs more than {self.memory // MIB} MiB")

    @contextmanager
    def timed(self) -> Iterator[None]:
        """One search: the time limit counts from here."""
        if self.seconds is None:
            yield
            return
        timer = threading.Timer(self.seconds, self._switch, (RUNNING, TIMED_OUT))
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self._switch(TIMED_OUT, RUNNING)

    def _switch(self, old: int, new: int) -> None:
        with self._lock:
            if self.halt[0] == old:
                self.halt[0] = new
