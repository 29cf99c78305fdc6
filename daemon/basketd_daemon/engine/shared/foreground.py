"""Questions go before background work, with which they would otherwise share the interpreter."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOOK_SECONDS = 0.05  # between two looks at whether the waiting work has become urgent


class Foreground:
    """Counts the questions that are being answered."""

    def __init__(self) -> None:
        self._ended = threading.Condition()
        self._questions = 0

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

    def give_way(self, is_urgent: Callable[[], bool]) -> None:
        """Wait until no question is being answered, or the caller's work is urgent."""
        with self._ended:
            while self._questions and not is_urgent():
                self._ended.wait(LOOK_SECONDS)
