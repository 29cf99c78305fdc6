"""What a stream's snapshots draw on when a question needs more than they hold."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

from basketd.dataset.kept import KeptBaskets
from basketd.limits import CACHED_SCOPES, FOLLOWED_SCOPES
from basketd.numeric.budget import Budget
from basketd.sales.products import NO_PRODUCT_FILE, ProductFile

Value = TypeVar("Value")


@dataclass
class _Slot:
    making: threading.Lock = field(default_factory=threading.Lock)
    made: list[Any] = field(default_factory=list)
    asked_at: float = 0


class Recent:
    """The values that were last asked for. Threads that want the same one wait while the first makes it."""

    def __init__(self, most: int = CACHED_SCOPES) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._slots: dict[Hashable, _Slot] = {}

    def get(self, key: Hashable, make: Callable[[], Value], budget: Budget | None = None) -> Value:
        """The wait ends with the `budget`."""
        with self._lock:
            slot = self._slots.pop(key, None) or _Slot()
            slot.asked_at = time.monotonic()
            self._slots[key] = slot
            if len(self._slots) > self._most:
                del self._slots[next(iter(self._slots))]
        with budget.holding(slot.making) if budget else slot.making:
            if not slot.made:
                slot.made.append(make())
            return cast(Value, slot.made[0])

    def forget_idle(self, seconds: float) -> None:
        """Let go of what has not been asked for in so long."""
        with self._lock:
            self._slots = {key: slot for key, slot in self._slots.items() if time.monotonic() - slot.asked_at < seconds}


@dataclass(frozen=True)
class Sources:
    kept: KeptBaskets = field(default_factory=KeptBaskets)
    products: Callable[[], ProductFile] = lambda: NO_PRODUCT_FILE  # as the file is now
    followed: Recent = field(default_factory=lambda: Recent(FOLLOWED_SCOPES))  # a `FollowedScope` for each
    demand: Counter[str] = field(default_factory=Counter)  # by question: for how many more snapshots to prepare it


def once(make: Callable[[], Value]) -> Callable[[], Value]:
    """A value that is made when it is first called for. Other threads wait for it, and a failure is not kept."""
    return partial(Recent().get, None, make)
