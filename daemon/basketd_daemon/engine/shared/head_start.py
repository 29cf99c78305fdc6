"""Mining a delivery while it is still being written, so that its sender waits for the longer of the two, not both."""

import time
from concurrent.futures import Future

from basketd.sales.baskets import Batches

WARY_SECONDS = 3600  # after a rollback. Each would cost a rebuild, and a failing disk brings many


class HeadStart:
    """The batches of the open transaction, which the intake offers and the mining thread may take.

    Once it has, that thread must show and save nothing before `wait_for_commit`. The caller's lock guards the rest.
    """

    def __init__(self) -> None:
        self.offered: Batches | None = None
        self._outcome: Future[bool] | None = None  # of the open transaction, if it made an offer
        self._awaited: Future[bool] | None = None  # of the one whose batches were taken
        self._wary_until = 0.0

    def offer(self, batches: Batches) -> None:
        if time.monotonic() >= self._wary_until:
            self.offered = batches
            self._outcome = Future()

    def settle(self, *, committed: bool) -> None:
        """At the end of a transaction. One that made no offer changes nothing."""
        if self._outcome is None:
            return
        if not committed:
            self._wary_until = time.monotonic() + WARY_SECONDS
        self._outcome.set_result(committed)
        self.offered = None
        self._outcome = None

    def take(self) -> list[Batches]:
        if self.offered is None:
            return []
        taken = [self.offered]
        self.offered = None
        self._awaited = self._outcome
        return taken

    def wait_for_commit(self) -> bool:
        """False if what was taken since the last call has been rolled back."""
        awaited = self._awaited
        self._awaited = None
        return awaited is None or awaited.result()
