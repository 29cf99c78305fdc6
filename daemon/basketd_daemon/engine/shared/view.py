"""What queries see of the engine, and how they learn that it has moved on."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, ParamSpec

from basketd_daemon.engine.errors import Stopped

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

logger = logging.getLogger("basketd.engine")
News = ParamSpec("News")


@dataclass(frozen=True)
class View:
    snapshot: Snapshot
    generation: int  # rises with each change of settings, retraction and replacement that the snapshot reflects
    reasons: dict[str, str] = field(default_factory=dict)  # why answers are stale: a sentence for each cause

    @property
    def seq(self) -> int:
        return self.snapshot.seq

    @property
    def stale(self) -> bool:
        return bool(self.reasons)


class Subscribers(Generic[News]):
    def __init__(self) -> None:
        self._callbacks: dict[object, Callable[News, None]] = {}

    def add(self, callback: Callable[News, None]) -> Callable[[], object]:
        """Returns the function that ends the subscription."""
        token = object()
        self._callbacks[token] = callback
        return lambda: self._callbacks.pop(token, None)

    def tell(self, /, *news: News.args, **named: News.kwargs) -> None:
        for callback in list(self._callbacks.values()):
            try:
                callback(*news, **named)
            except Exception:
                logger.exception("A subscriber failed.")


class Publisher:
    """Holds the current view. Reading it takes no lock."""

    view: View

    def __init__(self) -> None:
        self.subscribers: Subscribers[[View]] = Subscribers()
        self._lock = threading.RLock()
        self._holds: dict[str, str] = {}  # the engine's own reasons for being stale; a snapshot brings the miners'
        self._waiting: list[tuple[int, Future[View]]] = []
        self._closed = False

    @property
    def is_awaited(self) -> bool:
        return bool(self._waiting)

    def reflected(self, seq: int) -> Future[View]:
        future: Future[View] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.view.stale or self.view.seq >= seq:
                future.set_result(self.view)
            elif self._closed:
                future.set_exception(Stopped("The daemon is stopping. The delivery is on disk."))
            else:
                self._waiting.append((seq, future))
        return future

    def publish(self, snapshot: Snapshot, generation: int, release: Iterable[str] = ()) -> None:
        with self._lock:
            for cause in release:
                self._holds.pop(cause, None)
            self._show(View(snapshot, generation))

    def hold(self, cause: str, reason: str) -> None:
        """Mark the answers stale until this cause is released."""
        with self._lock:
            self._holds[cause] = reason
            self._show(self.view)

    def release(self, cause: str) -> None:
        with self._lock:
            if self._holds.pop(cause, None):
                self._show(self.view)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            waiting, self._waiting = self._waiting, []
        for _, future in waiting:
            future.set_exception(Stopped("The daemon is stopping. The delivery is on disk."))

    def _show(self, view: View) -> None:
        self.view = view = replace(view, reasons=self._holds | view.snapshot.stale)
        waiting, self._waiting = self._waiting, []
        for seq, future in waiting:
            if view.stale or view.seq >= seq:
                future.set_result(view)
            else:
                self._waiting.append((seq, future))
        self.subscribers.tell(view)
