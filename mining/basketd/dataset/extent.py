"""Which batches a window or a horizon holds."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from basketd.dataset.timeline import Stamp, Timeline, stamps_by_delivery
from basketd.numeric.arrays import Array, Record
from basketd.settings.mining import Mining, Span

BATCHES_TO_FIND_THE_PRESENT = 10_000
UNDECIDED = -(2**62)  # the period of a batch that came before any time was believed


class Held(NamedTuple):
    """A batch in an extent. A period is a day or an hour, counted from 1970, and 0 if the span is no duration."""

    period: int  # by which it expires
    turn: int
    seq: int
    baskets: int
    own_period: int  # what its own time says


class Extent:
    """Whole batches leave, oldest first: by their time under a duration, else in the order that they came.

    A duration counts back from the timeline's present, not from a clock, so a late file never pushes newer days out.
    The newest batch always stays.
    """

    def __init__(self, span: Span, timeline: Timeline) -> None:
        self._span = span
        self._timeline = timeline
        self._is_endless = span == Span()
        self.full = self._is_endless
        self._oldest_first: list[Held] = []  # a heap
        self._turn = 0
        self._baskets = 0
        self._recoverable: dict[int, int] = {}  # for each period that a recent step expired, its lowest seq

    @property
    def recoverable_from(self) -> int | None:
        """The lowest seq that would come back if a recent step in time were retracted."""
        return min(self._recoverable.values(), default=None)

    def admit(self, stamps: Sequence[Stamp]) -> list[int]:
        """Take in a delivery that the timeline has seen. Returns the seqs that leave, which may be among its own."""
        leaving: list[int] = []
        if self._is_endless:
            return leaving
        for stamp in stamps:
            self._hold(stamp, self._period_of(self._timeline.time_of(stamp)))
            while (excess := self._excess()) > 0 and len(self._oldest_first) > 1:
                leaving.append(self._expire_oldest())
            self.full |= excess >= 0 or bool(leaving)
        if leaving:
            self._recoverable = {period: seq for period, seq in self._recoverable.items() if self._may_return(period)}
        return leaving

    def _period_of(self, time: int | None) -> int:
        if not (grain := self._span.grain):
            return 0
        return UNDECIDED if time is None else time // grain

    def _hold(self, stamp: Stamp, period: int) -> None:
        self._turn += 1
        self._baskets += stamp.baskets
        held = Held(period, self._turn, stamp.seq, stamp.baskets, self._period_of(stamp.last_time))
        heapq.heappush(self._oldest_first, held)

    def _excess(self) -> int:
        """Positive when some limit is passed, and zero when one is just reached."""
        span = self._span
        excesses = [self._overdue(self._oldest().period, self._timeline.present)]
        if span.batches:
            excesses.append(len(self._oldest_first) - span.batches)
        if span.baskets:
            excesses.append(self._baskets - span.baskets)
        return max(excesses)

    def _oldest(self) -> Held:
        """A batch whose time was doubted gets it back here, if the present has reached it since."""
        present = self._period_of(self._timeline.present)
        while (held := self._oldest_first[0]).period < min(held.own_period, present):
            if held.own_period > present and held.period != UNDECIDED:
                break
            heapq.heapreplace(self._oldest_first, held._replace(period=min(held.own_period, present)))
        return held

    def _overdue(self, period: int, present: int | None) -> int:
        """By how many periods this one lies before the duration: 0 for the first within it."""
        span = self._span
        if present is None or not (span.seconds and span.grain):
            return -1
        return present // span.grain - period + 1 - span.seconds // span.grain

    def _expire_oldest(self) -> int:
        held = heapq.heappop(self._oldest_first)
        self._baskets -= held.baskets
        if self._overdue(held.period, self._timeline.present) > 0 and self._may_return(held.period):
            self._recoverable[held.period] = min(held.seq, self._recoverable.get(held.period, held.seq))
        return held.seq

    def _may_return(self, period: int) -> bool:
        return self._overdue(period, self._timeline.settled) <= 0

    def export(self, name: str) -> Record:
        """What the rows of its batches do not tell."""
        moved = [(held.seq, held.period) for held in self._oldest_first if held.period != held.own_period]
        return {f"{name}.moved": _as_array(moved), f"{name}.recoverable": _as_array(self._recoverable.items())}

    def restore(self, name: str, saved: Record, table: Array) -> None:
        """`table` has the BATCH rows of the batches that it held."""
        if self._is_endless:
            return
        self._recoverable = _as_dict(saved.get(f"{name}.recoverable"))
        moved = _as_dict(saved.get(f"{name}.moved"))
        for stamp in chain.from_iterable(stamps_by_delivery(table)):
            self._hold(stamp, moved.get(stamp.seq, self._period_of(stamp.last_time)))


def _as_array(pairs: Iterable[tuple[int, int]]) -> Array:
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)


def _as_dict(pairs: Array | None) -> dict[int, int]:
    return {} if pairs is None else dict(pairs.tolist())


class Leaving(NamedTuple):
    """The seqs of the batches that must go."""

    window: list[int]
    horizon: list[int]


class Extents:
    """The window's extent and the horizon's, on one timeline."""

    def __init__(self, mining: Mining) -> None:
        self.timeline = Timeline(mining)
        self.window = Extent(mining.window, self.timeline)
        self.horizon = Extent(mining.horizon, self.timeline)
        self._mining = mining

    def admit(self, table: Array) -> Leaving:
        """Take in the BATCH rows of whole deliveries. Giving them together or one by one makes no difference."""
        leaving = Leaving(window=[], horizon=[])
        for stamps in stamps_by_delivery(table):
            self.timeline.advance(stamps)
            leaving.window.extend(self.window.admit(stamps))
            leaving.horizon.extend(self.horizon.admit(stamps))
        return leaving

    def admit_old_history(self, table: Array) -> list[int]:
        """Before a rebuild reads the log: the batches that it no longer has. Returns those beyond the horizon."""
        if self._mining.horizon == Span():
            table = table[-BATCHES_TO_FIND_THE_PRESENT:]
        elif self._mining.horizon.seconds:  # what had expired is no longer in its place
            table = table[np.argsort(table["seq"], kind="stable")]
        leaving = []
        for stamps in stamps_by_delivery(table):
            self.timeline.advance(stamps)
            leaving += self.horizon.admit(stamps)
        return leaving

    def export(self) -> Record:
        state: Record = {"timeline": self.timeline.export(), "full": int(self.window.full)}
        return state | self.window.export("window") | self.horizon.export("horizon")

    def restore(self, saved: Record, window: Array, history: Array) -> None:
        """`window` and `history` are the BATCH rows that each holds."""
        if "timeline" in saved:
            self.timeline.restore(saved["timeline"])
        elif len(history) and (self._mining.window.seconds or self._mining.horizon.seconds):
            self.timeline.present = int(history["last_time"].max())  # format 1 believed every time
        self.window.full = bool(saved["full"])
        self.window.restore("window", saved, window)
        self.horizon.restore("horizon", saved, history)
