"""Whether one of the engine's threads is stuck or has died."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Watchdog:
    """Starts the engine's threads, and is told by each how long its present work may take.

    A thread that overstays or has ended counts as hung. The daemon then stops reassuring systemd, which restarts it.
    """

    def __init__(self) -> None:
        self._threads: dict[str, threading.Thread] = {}
        self._is_retired = False
        self._deadlines: dict[str, float] = {}

    def spawn(self, name: str, run: Callable[[], None]) -> None:
        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        self._threads[name] = thread

    def join(self, name: str, seconds: float | None = None) -> None:
        """Wait for a thread to end, if it was ever started."""
        if name in self._threads:
            self._threads[name].join(seconds)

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
        dead = [
            f"the {name} thread has ended" for name, thread in self._threads.copy().items() if not thread.is_alive()
        ]
        return next(iter(late if self._is_retired else dead + late), None)

    def retire(self) -> None:
        """From now on, threads are meant to end."""
        self._is_retired = True
