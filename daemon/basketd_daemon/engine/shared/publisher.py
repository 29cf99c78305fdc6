"""What queries see of the engine, and how they learn that it has moved on."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import ParamSpec

from basketd.stream.snapshot import Snapshot
from basketd_daemon.engine.errors import Stopped

logger = logging.getLogger("basketd.engine")
News = ParamSpec("News")


class Stale(StrEnum):
    """The engine's own reasons for stale answers. A snapshot adds one for each analysis that is not up to date."""

    BEHIND = "behind"
    REBUILDING = "rebuilding"
    PAUSED = "paused"
    FAILED = "failed"


@dataclass(frozen=True)
class PublishedView:
    """What a query answers from: one snapshot, and whether it is the latest word."""

    snapshot: Snapshot
    generation: int  # rises with each change of settings, retraction and replacement that the snapshot reflects
    reasons: dict[str, str] = field(default_factory=dict)  # why answers are stale: a sentence for each cause

    @property
    def seq(self) -> int:
        return self.snapshot.seq

    @property
    def stale(self) -> bool:
        return bool(self.reasons)


class Subscribers(set[Callable[News, object]]):
    """Callbacks that are told of news, on the thread that has it."""

    def tell(self, /, *news: News.args, **named: News.kwargs) -> None:
        for callback in self.copy():
            try:
                callback(*news, **named)
            except Exception:
                logger.exception("A subscriber failed.")


class Publisher:
    """Holds the current view. Reading it takes no lock.

    Subscribers, and callbacks on the futures of `reflected`, run under this lock and those above it, so that they see
    views in order. They may only take note and wake another thread: they must not block or call the engine.
    """

    view: PublishedView

    def __init__(self) -> None:
        self.subscribers: Subscribers[[PublishedView]] = Subscribers()
        self._lock = threading.RLock()
        self._holds: dict[str, str] = {}  # a sentence for each `Stale` that applies
        self._waiting: list[tuple[int, Future[PublishedView]]] = []
        self._closed = False

    @property
    def is_awaited(self) -> bool:
        return bool(self._waiting)

    def reflected(self, seq: int) -> Future[PublishedView]:
        future: Future[PublishedView] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            self._answer_or_keep(seq, future)
        return future

    def publish(self, snapshot: Snapshot, generation: int, release: Iterable[Stale] = ()) -> None:
        with self._lock:
            for cause in release:
                self._holds.pop(cause, None)
            self._show(PublishedView(snapshot, generation))

    def hold(self, cause: Stale, reason: str) -> None:
        """Mark the answers stale until this cause is released."""
        with self._lock:
            self._holds[cause] = reason
            self._show(self.view)

    def release(self, cause: Stale) -> None:
        with self._lock:
            if self._holds.pop(cause, None):
                self._show(self.view)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._answer_waiting()

    def _show(self, view: PublishedView) -> None:
        self.view = replace(view, reasons=self._holds | view.snapshot.stale)
        self._answer_waiting()
        self.subscribers.tell(self.view)

    def _answer_waiting(self) -> None:
        waiting = self._waiting
        self._waiting = []
        for seq, future in waiting:
            self._answer_or_keep(seq, future)

    def _answer_or_keep(self, seq: int, future: Future[PublishedView]) -> None:
        if self.view.stale or self.view.seq >= seq:
            future.set_result(self.view)
        elif self._closed:
            future.set_exception(Stopped("The daemon is stopping. The delivery is on disk."))
        else:
            self._waiting.append((seq, future))
