"""How the engine is doing: figures for status and metrics, and whether a thread is stuck."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Health:
    accepted_seq: int = 0  # the last batch that is on disk
    backlog_batches: int = 0  # on disk, and not yet in the answers
    backlog_baskets: int = 0
    paused: bool = False
    storage_error: str | None = None
    rejections: int = 0  # that nobody has dealt with
    last_delivery: float | None = None  # seconds since 1970; heartbeats count, and other duplicates do not
    checkpoint_seq: int | None = None
    checkpoint_time: float | None = None
    checkpoint_error: str | None = None  # why the last one failed, if not for the disk
    notes: tuple[str, ...] = ()  # on the last change of settings, and on damage that was repaired

    # Since the start
    deliveries: int = 0
    duplicates: int = 0
    rejected: int = 0
    commits: int = 0  # of deliveries: fewer than those, when they share one
    baskets: int = 0
    repeats: int = 0
    returns: int = 0
    emptied: int = 0
    searches: int = 0
    search_seconds: float = 0
    last_search_seconds: float = 0
    checkpoints: int = 0
    checkpoint_bytes: int = 0


class Watchdog:
    """Each thread says how long a piece of work may take. One that overstays, or has died, is hung."""

    def __init__(self) -> None:
        self._threads: list[threading.Thread] = []
        self._deadlines: dict[str, float] = {}

    def spawn(self, name: str, run: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread

    @contextmanager
    def within(self, seconds: float, work: str) -> Iterator[None]:
        self._deadlines[work] = time.monotonic() + seconds
        try:
            yield
        finally:
            del self._deadlines[work]

    def hung(self) -> str | None:
        now = time.monotonic()
        late = [f"{work} is {now - end:.0f} s overdue" for work, end in self._deadlines.copy().items() if now > end]
        dead = [f"the {thread.name} thread has ended" for thread in self._threads if not thread.is_alive()]
        return next(iter(dead + late), None)

    def retire(self) -> None:
        """From now on, threads are meant to end."""
        self._threads = []
