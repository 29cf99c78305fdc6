"""Which batches a window or a horizon holds."""

import heapq

from basketd.numeric.arrays import Array
from basketd.settings.mining import Span


class Extent:
    """Whole batches leave, oldest first: by their own time under a duration, else in the order that they came.

    A duration counts back from the latest batch, not from a clock, so a late file never pushes newer days out.
    The newest batch always stays.
    """

    def __init__(self, span: Span, *, full: bool = False) -> None:
        self.span = span
        self.full = full or span == Span()
        self._oldest_first: list[tuple[int, int, int, int]] = []  # a heap of (day or hour, turn, seq, baskets)
        self._turn = self._baskets = 0
        self._latest: int | None = None

    def admit(self, table: Array) -> list[int]:
        """Take in these batches, and return the seqs of those that leave, which may be among them."""
        leaving: list[int] = []
        if self.span == Span():
            return leaving
        grain = self.span.grain
        for seq, baskets, time in zip(*(table[name].tolist() for name in ("seq", "baskets", "last_time")), strict=True):
            period = time // grain if grain else 0
            self._latest = period if self._latest is None else max(self._latest, period)
            self._turn += 1
            self._baskets += baskets
            heapq.heappush(self._oldest_first, (period, self._turn, seq, baskets))
            while (excess := self._excess(self._latest)) > 0 and len(self._oldest_first) > 1:
                _, _, left, size = heapq.heappop(self._oldest_first)
                self._baskets -= size
                leaving.append(left)
            self.full |= excess >= 0 or bool(leaving)
        return leaving

    def _excess(self, latest: int) -> int:
        """Positive when some limit is passed, and zero when one is just reached."""
        span, excesses = self.span, []
        if span.batches:
            excesses.append(len(self._oldest_first) - span.batches)
        if span.baskets:
            excesses.append(self._baskets - span.baskets)
        if span.seconds and span.grain:
            excesses.append(latest - self._oldest_first[0][0] + 1 - span.seconds // span.grain)
        return max(excesses)
