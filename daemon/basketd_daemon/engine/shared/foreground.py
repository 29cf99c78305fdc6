"""Questions go before background work, with which they would otherwise share the interpreter."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOOK_SECONDS = 0.05  # between two looks at whether the waiting work has become urgent


class Foreground:
    """Counts the questions that are being answered, and those who wait for background work."""

    def __init__(self) -> None:
        self._ended = threading.Condition()
        self._questions = 0
        self._waiting = 0

    @contextmanager
    def answering(self) -> Iterator[None]:
        with self._ended:
            self._questions += 1
        try:
            yield
        finally:
            with self._ended:
                self._questions -= 1
                self._ended.notify_all()

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        """Around a wait for background work, which meanwhile gives way to nothing."""
        with self._ended:
            self._waiting += 1
        try:
            yield
        finally:
            with self._ended:
                self._waiting -= 1

    def give_way(self, is_urgent: Callable[[], bool]) -> None:
        """Wait until no question is being answered, or the caller's work is urgent."""
        with self._ended:
            while self._questions and not self._waiting and not is_urgent():
                self._ended.wait(LOOK_SECONDS)
