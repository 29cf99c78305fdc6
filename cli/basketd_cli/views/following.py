"""Keeps a live view's answers up to date, at a pace that leaves the daemon its time for ingestion.

Nothing is asked unless somebody is looking. Before answers are gathered again, they rest for a multiple of the time
that they took: a long one while batches pour in, and a short one once they pause.
"""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from basketd.api.client import Client
from basketd.errors import BasketdError
from basketd.limits import QUERY_SECONDS
from basketd.output.status import Status
from basketd_cli.views.shop import DaemonShop, is_outage

BUSY_REST = 100  # so they take 1% of a busy daemon's time
QUIET_REST = 3
QUIET_SECONDS = 1.5  # without a new batch
LAG_SECONDS = 3
STATUS_SECONDS = 0.4  # for which viewers share one status
SILENCE_SECONDS = 5  # after which a daemon counts as not answering
REFRESH_SECONDS = 60  # even without a new batch, as the product file may have changed
REMEMBERED = 64  # pages' answers

Value = TypeVar("Value")


class Heard(NamedTuple):
    status: Status | None  # the last that was heard
    trouble: str | None  # why the daemon does not answer now


@dataclass
class Followed(Generic[Value]):
    """The latest that one function has gathered. It has neither a `value` nor an `error` until its first run ends."""

    value: Value | None = None
    error: str | None = None  # why the daemon refuses it
    covers: object = None  # the state of the daemon that it shows
    outdated_at: float = inf
    took: float = 0
    ended: float = 0
    thread: threading.Thread = field(default_factory=threading.Thread)

    @property
    def is_awaited(self) -> bool:
        return self.value is None and self.error is None

    @property
    def is_lagging(self) -> bool:
        """Whether it has been behind the daemon for a while."""
        return time.monotonic() > self.outdated_at + LAG_SECONDS


class Follower:
    """Any thread may call it. All who look at the same thing share one gathering."""

    def __init__(self, state: str | None) -> None:
        self.heard = Heard(None, None)
        self._shop = DaemonShop(Client(state, patience=0, timeout=6 * QUERY_SECONDS))
        self._client = Client(state, patience=0, timeout=SILENCE_SECONDS)
        self._followed: Callable[..., Followed[Any]] = lru_cache(REMEMBERED)(lambda *_: Followed())
        self._listening = threading.Lock()
        self._starting = threading.Lock()
        self._heard_at = -inf
        self._delivered_at = -inf

    def listen(self) -> Heard:
        """Ask for the status, unless that was done a moment ago."""
        with self._listening:
            if time.monotonic() > self._heard_at + STATUS_SECONDS:
                self.heard = self._hear(self.heard.status)
                self._heard_at = time.monotonic()
            return self.heard

    def follow(self, gather: Callable[..., Value], *arguments: Hashable, wait: float = 0) -> Followed[Value]:
        """The latest `gather(shop, *arguments)`. If that is due, it is begun on another thread.

        This waits for the first value, for at most `wait` seconds, and never for a later one.
        """
        with self._starting:
            followed = self._followed(gather, arguments)
            status, trouble = self.heard
            if status and not trouble and self._is_due(followed, _state_of(status)):
                followed.thread = threading.Thread(
                    target=_gather,
                    args=(followed, lambda: gather(self._shop, *arguments), _state_of(status)),
                    daemon=True,
                )
                followed.thread.start()
        if followed.is_awaited and followed.thread.is_alive():
            followed.thread.join(wait)
        return followed

    def _hear(self, last: Status | None) -> Heard:
        try:
            status = self._client.status()
        except BasketdError as error:
            return Heard(last, str(error))
        is_mining = status["backlog"]["batches"] and not status["stale"]
        if is_mining or (last and status["accepted_seq"] != last["accepted_seq"]):
            self._delivered_at = time.monotonic()
        return Heard(status, None)

    def _is_due(self, followed: Followed[Any], state: object) -> bool:
        now = time.monotonic()
        if followed.covers == state:
            return not followed.thread.is_alive() and now > followed.ended + REFRESH_SECONDS + BUSY_REST * followed.took
        if not followed.is_awaited:
            followed.outdated_at = min(followed.outdated_at, now)
        rest = BUSY_REST if now < self._delivered_at + QUIET_SECONDS else QUIET_REST
        return not followed.thread.is_alive() and now >= followed.ended + rest * followed.took


def _gather(followed: Followed[Value], gather: Callable[[], Value], state: object) -> None:
    """After an outage it keeps what it had, and is tried again as soon as the daemon answers."""
    started = time.monotonic()
    try:
        followed.value = gather()
        followed.error = None
    except BasketdError as error:
        if is_outage(error):
            return
        followed.error = str(error)
        followed.value = None
    followed.covers = state
    followed.outdated_at = inf
    followed.ended = time.monotonic()
    followed.took = followed.ended - started


def _state_of(status: Status) -> object:
    """What differs whenever an answer or a notice may."""
    figures = map(status.get, ("pid", "started", "generation", "seq", "stale", "rejections", "open_alerts"))
    return *figures, status["since_start"]["rejected"], status["problems"]
