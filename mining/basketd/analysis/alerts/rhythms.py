"""Stores that are silent while other stores sell, and tills that are silent while their store's other tills do.

Either is a *source* in a *group*. Silence is measured in the baskets that the source would have had, going by those of
the rest of its group at that hour of the week. So a day on which all are closed is no silence.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from basketd.analysis.alerts.findings import MOST_WEEKS_BEHIND, WEEK, WEEKS_UNTIL_USUAL, Finding, News, Outcome, Subject
from basketd.analysis.alerts.order import Sales
from basketd.numeric.arrays import Array, Cells, Int32s, Int64s, Record
from basketd.numeric.jit import kernel, step
from basketd.settings.mining import HOUR

HOURS_OF_A_WEEK = WEEK // HOUR
STEP_BASKETS = 32
FEWEST_MISSED = 20  # baskets
SHORTEST_SILENCE = 2 * HOUR
MARGIN = 1.5  # over its longest silence, which includes waiting for its next file
WEEKLY_MEMORY = 0.9
PRIOR_BASKETS = 5  # of the others, for which an hour of the week is taken to be like any other
REMEMBERED_VALUES = 256

NO_NEWS, FELL_SILENT, RETURNED, GAVE_UP = range(4)

SOURCE = np.dtype(
    [
        ("next", "<i4"),  # one more than the code of the group's next source, or 0
        ("is_listed", "<i4"),
        ("is_silent", "<i4"),
        ("weeks_silent", "<i4"),
        ("news", "<i4"),
        ("step_baskets", "<i4"),
        ("baskets", "<i8"),
        ("first_time", "<i8"),
        ("last_time", "<i8"),
        ("value", "<f8"),  # of a basket
        ("own", "<f8"),
        ("others", "<f8"),
        ("missed", "<f8"),
        ("longest", "<f8"),
        ("heard_time", "<i8"),  # the group's latest, when `missed` last grew
    ]
)
GROUP = np.dtype([("first", "<i4"), ("step_baskets", "<i4"), ("time", "<i8"), ("week", "<i8")])


class Rhythms(NamedTuple):
    """By code. There are never more groups than sources."""

    sources: Array
    groups: Array
    own: Array  # the source's baskets in each hour of the week
    others: Array  # those of the rest of its group


class SilenceWatch:
    """Watches all stores, or all tills. `subject_of` names a source by its code."""

    def __init__(self, subject_of: Callable[[int], Subject | None]) -> None:
        self._subject_of = subject_of
        hours = np.zeros((0, HOURS_OF_A_WEEK), np.float32)
        self._rhythms = Rhythms(np.zeros(0, SOURCE), np.zeros(0, GROUP), hours, hours)

    def make_room(self, count: int) -> None:
        if (missing := count - len(self._rhythms.sources)) > 0:
            grown = (np.concatenate([old, np.zeros((missing, *old.shape[1:]), old.dtype)]) for old in self._rhythms)
            self._rhythms = Rhythms(*grown)

    def add(self, sales: Sales, sources: Int32s, groups: Int32s, baskets: Int64s, positions: Int64s) -> Iterator[News]:
        """`sources` and `groups` are by basket."""
        reached = 0
        records = self._rhythms.sources
        while (reached := _listen(self._rhythms, sales, sources, groups, baskets, reached)) < len(baskets):
            findings: list[Finding] = []
            for code in np.flatnonzero(records["news"]).tolist():
                findings += self._findings(code)
                self._settle(code)
            for finding in sorted(findings, key=lambda each: (each.subject.store or "", each.subject.till or "")):
                yield News(int(positions[reached]), finding)

    def open_findings(self) -> Iterator[Finding]:
        for code in np.flatnonzero(self._rhythms.sources["is_silent"]).tolist():
            yield from self._findings(code)

    def export(self) -> Record:
        return self._rhythms._asdict()

    def restore(self, record: Record) -> None:
        self._rhythms = Rhythms(**record)

    def _findings(self, code: int) -> Iterator[Finding]:
        """One, unless the source has no name."""
        source = self._rhythms.sources[code]
        if subject := self._subject_of(code):
            yield Finding(
                subject=subject,
                since=int(source["last_time"]),
                until=int(source["heard_time"]),
                expected=float(source["missed"]),
                seen=0,
                value=float(source["value"]),
                outcome={RETURNED: Outcome.RECOVERED, GAVE_UP: Outcome.BECAME_USUAL}.get(int(source["news"])),
            )

    def _settle(self, code: int) -> None:
        source = self._rhythms.sources[code]
        if source["news"] == RETURNED:  # a long outage must not make it deaf to the next
            source["missed"] = max(FEWEST_MISSED, MARGIN * source["longest"])
        if source["news"] == GAVE_UP:
            self._rhythms.own[code] = 0
            self._rhythms.others[code] = 0
            for name in ("baskets", "own", "others", "missed", "longest"):
                source[name] = 0
        source["is_silent"] = source["news"] == FELL_SILENT
        source["weeks_silent"] = 0
        source["news"] = NO_NEWS


@kernel
def _listen(rhythms: Rhythms, sales: Sales, sources: Int32s, groups: Int32s, baskets: Int64s, start: int) -> int:
    """Take `baskets` from `start` on, and stop before one if a source has news. Returns how far it got."""
    for position in range(start, len(baskets)):
        basket = baskets[position]
        source = rhythms.sources[sources[basket]]
        group = rhythms.groups[groups[basket]]
        time = sales.times[basket]
        is_other_hour = group.step_baskets > 0 and time // HOUR != group.time // HOUR
        if (is_other_hour or group.step_baskets == STEP_BASKETS) and _end_step(rhythms, group):
            return position
        if source.is_silent:
            source.news = RETURNED
            return position
        if not source.is_listed:
            source.is_listed = True
            source.next = group.first
            group.first = sources[basket] + 1
        group.step_baskets += 1
        group.time = time
        _hear(source, sales, basket)
    return len(baskets)


@step
def _hear(source: Cells, sales: Sales, basket: int) -> None:
    utility = 0
    for line in range(sales.offsets[basket], sales.offsets[basket + 1]):
        utility += sales.utilities[line]
    if source.baskets == 0:
        source.first_time = sales.times[basket]
    source.baskets += 1
    source.step_baskets += 1
    source.last_time = sales.times[basket]
    source.value += (utility - source.value) / min(source.baskets, REMEMBERED_VALUES)
    source.longest = max(source.longest, source.missed)
    source.missed = 0


@step
def _end_step(rhythms: Rhythms, group: Cells) -> bool:
    """Learn from the group's last few baskets, and hold them against each source that had none of them."""
    hour = group.time // HOUR % HOURS_OF_A_WEEK
    week = group.time // WEEK
    is_new_week = not group.week - MOST_WEEKS_BEHIND <= week <= group.week
    if is_new_week:
        group.week = week
    has_news = False
    code = group.first - 1
    while code >= 0:
        source = rhythms.sources[code]
        if is_new_week:
            _begin_week(rhythms, code)
        if source.baskets > 0 and source.step_baskets == 0 and group.time > source.last_time:
            prior = PRIOR_BASKETS * source.own / (source.others + PRIOR_BASKETS)
            odds = (rhythms.own[code, hour] + prior) / (rhythms.others[code, hour] + PRIOR_BASKETS)
            source.missed += group.step_baskets * odds
            source.heard_time = group.time
            if not source.is_silent and _is_overdue(source, group.time):
                source.news = FELL_SILENT
        if source.baskets > 0 and not source.is_silent and group.time >= source.first_time:
            rhythms.own[code, hour] += source.step_baskets
            rhythms.others[code, hour] += group.step_baskets - source.step_baskets
            source.own += source.step_baskets
            source.others += group.step_baskets - source.step_baskets
        source.step_baskets = 0
        has_news |= source.news != NO_NEWS
        code = source.next - 1
    group.step_baskets = 0
    return has_news


@step
def _is_overdue(source: Cells, time: int) -> bool:
    is_known = source.last_time >= source.first_time + WEEK
    is_long = source.missed >= max(FEWEST_MISSED, MARGIN * source.longest)
    return bool(is_known & is_long & (time >= source.last_time + SHORTEST_SILENCE))


@step
def _begin_week(rhythms: Rhythms, code: int) -> None:
    source = rhythms.sources[code]
    if source.is_silent:
        source.weeks_silent += 1
        if source.weeks_silent > WEEKS_UNTIL_USUAL:
            source.news = GAVE_UP
        return
    source.own *= WEEKLY_MEMORY
    source.others *= WEEKLY_MEMORY
    source.longest *= WEEKLY_MEMORY
    for hour in range(HOURS_OF_A_WEEK):
        rhythms.own[code, hour] *= WEEKLY_MEMORY
        rhythms.others[code, hour] *= WEEKLY_MEMORY
