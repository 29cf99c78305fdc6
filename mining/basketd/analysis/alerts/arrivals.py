"""When all stores are silent at once, no basket can show it. This alone goes by the clock: when deliveries come."""

import numpy as np

from basketd.analysis.alerts.findings import WEEK, Finding, Subject
from basketd.numeric.arrays import Record
from basketd.output.alerts import SalesAlert
from basketd.settings.mining import HOUR

QUARTER = HOUR // 4
WEEKS_COMPARED = 4
FEWEST_WEEKS = 2
NEARBY = 2 * HOUR  # a pause that began this much earlier or later in another week counts as the same
LEAST_MARGIN = HOUR
MOST_MARGIN = 6 * HOUR


class Arrivals:
    """The baskets that were delivered in each quarter of an hour of the last weeks, with their utility."""

    def __init__(self) -> None:
        self._quarters: dict[int, tuple[float, float]] = {}
        self._last = 0

    def add(self, arrival: int, baskets: int, utility: float) -> None:
        quarter = arrival // QUARTER
        if quarter not in self._quarters:
            reach = (WEEKS_COMPARED + 1) * WEEK // QUARTER
            if self._quarters and abs(quarter - next(iter(self._quarters))) > reach + WEEK // QUARTER:
                self._quarters = {old: sums for old, sums in self._quarters.items() if abs(quarter - old) <= reach}
        baskets_before, utility_before = self._quarters.get(quarter, (0, 0))
        self._quarters[quarter] = (baskets_before + baskets, utility_before + utility)
        self._last = arrival

    def silence(self, now: int) -> Finding | None:
        """A finding, if the present pause is clearly longer than any at this time of the last weeks."""
        if now - self._last < LEAST_MARGIN or not self._quarters:
            return None
        record = self.export()
        times = record["quarters"] * QUARTER
        pauses = np.diff(times)
        earlier = [self._last - weeks * WEEK for weeks in range(1, WEEKS_COMPARED + 1)]
        earlier = [time for time in earlier if times[0] <= time + NEARBY]
        if len(earlier) < FEWEST_WEEKS:
            return None
        longest = max(pauses[(times[:-1] <= time + NEARBY) & (times[1:] >= time - NEARBY)].max() for time in earlier)
        if now - self._last <= longest + np.clip(longest // 2, LEAST_MARGIN, MOST_MARGIN):
            return None
        weeks, rest = divmod(now - self._last, WEEK)

        def delivered(start: int, length: int) -> float:
            return float(record["sums"][(times > start) & (times <= start + length), 0].sum())

        expected = np.median([weeks * delivered(time, WEEK) + delivered(time, rest) for time in earlier])
        baskets, utility = record["sums"].sum(axis=0)
        return Finding(
            subject=Subject(SalesAlert.SILENT_STORE),
            since=self._last,
            until=now,
            expected=float(expected),
            seen=0,
            value=float(utility / max(baskets, 1)),
        )

    def export(self) -> Record:
        quarters = sorted(self._quarters)
        sums = np.array([self._quarters[quarter] for quarter in quarters], np.float64).reshape(-1, 2)
        return {"quarters": np.array(quarters, np.int64), "sums": sums, "last": self._last}

    def restore(self, record: Record) -> None:
        self._quarters = dict(zip(record["quarters"].tolist(), map(tuple, record["sums"].tolist()), strict=True))
        self._last = record["last"]
