"""Questions go before background work, with which they would otherwise share the interpreter."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Enum, auto

LOOK_SECONDS = 0.05  # between two looks at whether the waiting work has become urgent


class _Activity(Enum):
    ANSWERING = auto()
    HURRYING = auto()


class Foreground:
    """Counts the questions that are being answered, and those who wait for background work."""

    def __init__(self) -> None:
        self._ended = threading.Condition()
        self._counts: Counter[_Activity] = Counter()

    def answering(self) -> AbstractContextManager[None]:
        return self._counting(_Activity.ANSWERING)

    def hurrying(self) -> AbstractContextManager[None]:
        """Around a wait for background work, which meanwhile gives way to nothing."""
        return self._counting(_Activity.HURRYING)

    def give_way(self, is_urgent: Callable[[], bool]) -> None:
        """Wait until no question is being answered, or the caller's work is urgent."""
        with self._ended:
            while self._counts[_Activity.ANSWERING] and not self._counts[_Activity.HURRYING] and not is_urgent():
                self._ended.wait(LOOK_SECONDS)

    @contextmanager
    def _counting(self, activity: _Activity) -> Iterator[None]:
        with self._ended:
            self._counts[activity] += 1
        try:
            yield
        finally:
            with self._ended:
                self._counts[activity] -= 1
                self._ended.notify_all()
