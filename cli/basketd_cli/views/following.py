"""Keeps a live view's panels up to date, at a pace that leaves the daemon its time for ingestion.

Nothing is asked unless somebody polls. After gathering its panels, a lane rests for a multiple of the time that they
took: a long one while batches pour in, and a short one once they pause.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import NamedTuple

from basketd.api.client import Client, Document, NoDaemon
from basketd.errors import BasketdError
from basketd.limits import QUERY_SECONDS
from basketd_cli.views.panels import Panel, asking, or_refusal

BUSY_REST = 100  # so a lane takes 1% of a busy daemon's time
QUIET_REST = 3
QUIET_SECONDS = 1.5  # without a new batch
LAG_SECONDS = 3
STATUS_SECONDS = 0.4  # for which viewers share one status
SILENCE_SECONDS = 5  # after which a daemon counts as not answering


class Pulse(NamedTuple):
    status: Document | None  # the last that was heard
    trouble: str | None  # why the daemon does not answer now


class Follower:
    """Each lane has its own thread, so quick panels in the first never wait for searches in a later one."""

    def __init__(self, state: str | None, lanes: Sequence[Mapping[str, Panel]]) -> None:
        self.ask = asking(Client(state, patience=0, timeout=6 * QUERY_SECONDS))
        self.panels: dict[str, Document] = {}  # a document is replaced, never changed
        self.pulse = Pulse(None, None)
        self._client = Client(state, patience=0, timeout=SILENCE_SECONDS)
        self._lanes = [_Lane(self, panels) for panels in lanes]
        self._wanted = sum(map(len, lanes))
        self._turn = threading.Lock()
        self._heard = self._delivered = -inf

    @property
    def is_gathering(self) -> bool:
        """Whether some panel is still to be shown for the first time."""
        return len(self.panels) < self._wanted and not self.pulse.trouble

    def lagging(self) -> list[str]:
        """The panels that have been behind the daemon for a while."""
        since = time.monotonic() - LAG_SECONDS
        return [name for lane in self._lanes if lane.outdated_at < since for name in lane.panels]

    def poll(self, wait: float = 0) -> Pulse:
        """Hear the status, start on the panels that are due, and give the first lane `wait` seconds for them."""
        with self._turn:
            if time.monotonic() > self._heard + STATUS_SECONDS:
                self._hear()
            status, trouble = pulse = self.pulse
            if status and not trouble:
                self._start_next(status)
        self._lanes[0].idle.wait(wait)
        return pulse

    def _hear(self) -> None:
        last = self.pulse.status
        try:
            status = self._client.status()
        except BasketdError as error:
            self.pulse = Pulse(last, str(error))
        else:
            self.pulse = Pulse(status, None)
            is_mining = status["backlog"]["batches"] and not status["stale"]
            if is_mining or (last and status["accepted_seq"] != last["accepted_seq"]):
                self._delivered = time.monotonic()
        self._heard = time.monotonic()

    def _start_next(self, status: Document) -> None:
        rest = BUSY_REST if time.monotonic() < self._delivered + QUIET_SECONDS else QUIET_REST
        for lane in self._lanes:
            if lane.covers != _state(status):
                lane.outdated_at = min(lane.outdated_at, time.monotonic())
        for lane in self._lanes:
            if lane.is_due(status, rest):
                lane.start(status)
            if lane.is_running:
                return


class _Lane:
    def __init__(self, follower: Follower, panels: Mapping[str, Panel]) -> None:
        self.covers: object = None  # the state of the daemon that its panels show
        self.outdated_at = inf
        self.idle = threading.Event()
        self.idle.set()
        self._follower, self.panels = follower, panels
        self._took = self._ended = 0.0

    @property
    def is_running(self) -> bool:
        return not self.idle.is_set()

    def is_due(self, status: Document, rest: float) -> bool:
        is_rested = time.monotonic() >= self._ended + rest * self._took
        return not self.is_running and self.covers != _state(status) and is_rested

    def start(self, status: Document) -> None:
        self.idle.clear()
        threading.Thread(target=self._gather, args=(status,), daemon=True).start()

    def _gather(self, status: Document) -> None:
        started, shown = time.monotonic(), self._follower.panels
        try:
            with suppress(NoDaemon):
                for name, panel in self.panels.items():
                    shown[name] = or_refusal(partial(panel, self._follower.ask, status))
                if not any(shown[name].get("behind") for name in self.panels):
                    self.covers = _state(status)
                self.outdated_at = inf
        finally:
            self._ended = time.monotonic()
            self._took = self._ended - started
            self.idle.set()


def _state(status: Document) -> object:
    rejected = status["since_start"]["rejected"]
    return rejected, *(status[key] for key in ("pid", "started", "generation", "seq", "stale", "rejections"))
