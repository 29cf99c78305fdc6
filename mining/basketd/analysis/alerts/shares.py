"""Falls and surges of products and bundles, in one store or in all together."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from basketd.analysis.alerts import choosing, usual
from basketd.analysis.alerts.choosing import Members
from basketd.analysis.alerts.findings import WEEK, WEEKS_UNTIL_USUAL, Finding, News, Outcome, Subject
from basketd.analysis.alerts.judging import PROGRESS, Tallies, judge
from basketd.analysis.alerts.order import Sales
from basketd.analysis.alerts.popularity import Popularity
from basketd.analysis.alerts.subjects import NONE, SIZES, State, Subjects, new_subjects
from basketd.numeric.arrays import Int64s, Record
from basketd.output.alerts import SalesAlert

FEWEST_IN_A_WEEK = 100  # baskets. With fewer, the week goes on
FEWEST_BETWEEN_FITS = 100
FEWEST_BETWEEN_FITS_OF_A_STORE = 1000
MOST_BETWEEN_FITS = 20_000
LATECOMER_WEEKS = 4  # of learning, in place of one
SALES_AT_ONE_TILL = 20  # in a row, after which a product is taken to be sold only there

TillSeen = Callable[[int, int], int]
"""The time of this till's last basket before the one at this position."""


def baskets_between_fits(baskets: int) -> int:
    """Fits are frequent while there is much to learn."""
    return min(max(baskets // 8, FEWEST_BETWEEN_FITS), MOST_BETWEEN_FITS)


class ShareWatch:
    """Judges the baskets of one store, or of all. The kernel stops where a subject crosses a threshold."""

    def __init__(self, popularity: Popularity, store: str | None) -> None:
        self.subjects = new_subjects([], 0)
        self._popularity = popularity
        self._store = store
        self._tallies = Tallies(
            progress=np.zeros(1, PROGRESS),
            step_sizes=np.zeros(SIZES, np.int64),
            new_sizes=np.zeros(SIZES, np.int64),
            pairs=np.zeros((0, 0), np.int32),
        )
        self._began = 0
        self._week_began_at = 0  # baskets

    @property
    def judged(self) -> int:
        """How many products and bundles can raise an alert."""
        return int(np.count_nonzero(np.isfinite(self.subjects.rows["evidence_needed"])))

    @property
    def is_due(self) -> bool:
        """Whether a store is worth a review before the week ends. There may be hundreds, so each waits longer."""
        new = int(self._tallies.new_sizes.sum())
        return not self._baskets or new >= max(baskets_between_fits(self._baskets), FEWEST_BETWEEN_FITS_OF_A_STORE)

    @property
    def _baskets(self) -> int:
        return int(self._tallies.progress["baskets"][0])

    @property
    def _time(self) -> int:
        return int(self._tallies.progress["time"][0])

    def add(self, sales: Sales, baskets: Int64s, positions: Int64s, till_seen: TillSeen) -> Iterator[News]:
        reached = 0
        while True:
            reached = judge(self.subjects, self._tallies, self._popularity.scratch, sales, baskets, reached)
            if reached == len(baskets):
                return
            position = int(positions[reached])
            rows = self.subjects.rows
            crossed = (self.subjects.gap >= self.subjects.longest_gap) | (rows["score"] >= rows["threshold"])
            for row in sorted(np.flatnonzero(crossed).tolist(), key=self._products_first):
                for finding in self._cross(row, till_seen(int(rows["till"][row]), position)):
                    yield News(position, finding)

    def review(self, now: int, is_new_week: bool, chosen: set[Members], room: int) -> list[Finding]:
        """Choose what to watch, and fit what is usual. Returns the findings that have lasted too long to be news."""
        ended = list(self._end_lasting()) if is_new_week else []
        begins_week = is_new_week and self._baskets >= self._week_began_at + FEWEST_IN_A_WEEK
        pairs = choosing.paired_sales(self.subjects, self._tallies) if begins_week else {}
        new_sizes = self._tallies.new_sizes
        usual.count_sizes(self.subjects, new_sizes)
        self.subjects = choosing.choose(self.subjects, self._popularity, pairs, chosen, room, now)
        if begins_week:
            usual.begin_week(self.subjects, now)
            self._week_began_at = self._baskets
        if begins_week or not len(self._tallies.pairs):
            self._tallies = choosing.begin_pairs(self.subjects, self._popularity, self._tallies, room)
        self._mark_ready(now)
        usual.fit(self.subjects, new_sizes)
        new_sizes[:] = 0
        return ended

    def open_findings(self) -> Iterator[Finding]:
        return map(self._finding, np.flatnonzero(self.subjects.rows["state"] != State.USUAL).tolist())

    def copy_for(self, store: str | None) -> ShareWatch:
        """All that was learned while this was the only store."""
        watch = ShareWatch(self._popularity, store)
        watch.restore({name: np.copy(value) for name, value in self.export().items()})
        return watch

    def export(self) -> Record:
        counters = {"began": self._began, "week_began_at": self._week_began_at}
        return {**self.subjects._asdict(), **self._tallies._asdict(), **counters}

    def restore(self, record: Record) -> None:
        self.subjects = Subjects(*(record[name] for name in Subjects._fields))
        self._tallies = Tallies(*(record[name] for name in Tallies._fields))
        self._began = int(record["began"])
        self._week_began_at = int(record["week_began_at"])

    def _mark_ready(self, now: int) -> None:
        """A latecomer got on the list by selling better than before, which may be a promotion or a season's peak."""
        rows = self.subjects.rows
        if not self._baskets:
            self._began = now
        is_latecomer = (rows["watched_since"] > self._began + 2 * WEEK) & (rows["is_chosen"] == 0)
        rows["is_ready"] |= np.abs(now - rows["watched_since"]) >= np.where(is_latecomer, LATECOMER_WEEKS, 1) * WEEK

    def _products_first(self, row: int) -> tuple[int, tuple[str, ...]]:
        items = self._popularity.ids_of(choosing.members_of(self.subjects, row))
        return len(items), items

    def _cross(self, row: int, till_seen: int) -> Iterator[Finding]:
        subjects = self.subjects
        subject = subjects.rows[row]
        if subject["state"] != State.USUAL:
            yield self._end(row, Outcome.RECOVERED)
        if subjects.gap[row] >= subjects.longest_gap[row]:
            if self._follows_its_till(row, till_seen) or self._follows_an_item(row, int(subject["last_sale"])):
                subjects.gap[row] = 0
                subject["last_sale"] = self._time
                return
            subject["run_since"] = subject["last_sale"]
            subject["run_sales"] = 0
            subject["run_exposure"] = 0
            usual.enter(subjects, row, State.FALLEN)
            yield self._finding(row)
        elif subject["score"] >= subject["threshold"]:
            if self._follows_an_item(row, int(subject["run_since"])):
                subject["score"] = 0
                return
            usual.enter(subjects, row, State.SURGING)
            yield self._finding(row)

    def _follows_its_till(self, row: int, till_seen: int) -> bool:
        """Whether it is sold at only one till, as fuel is, and that has been quiet for most of the gap."""
        subject = self.subjects.rows[row]
        middle = (int(subject["last_sale"]) + self._time) // 2
        return bool(subject["sales_at_till"] >= SALES_AT_ONE_TILL and till_seen < middle)

    def _follows_an_item(self, row: int, since: int) -> bool:
        """Whether it is a set, and one of its items has had a fall or surge meanwhile, or is well on its way to one."""
        subjects = self.subjects
        if subjects.members[1, row] == NONE:
            return False
        is_item = np.isin(subjects.members[0], choosing.members_of(subjects, row)) & (subjects.members[1] == NONE)
        items = subjects.rows[is_item]
        is_troubled = (items["state"] != State.USUAL) | (items["calm_since"] > since)
        is_troubled |= items["score"] >= items["threshold"] / 2
        is_troubled |= subjects.gap[is_item] >= np.minimum(subjects.longest_gap[is_item], subjects.gap[row]) / 2
        return bool(is_troubled.any())

    def _end_lasting(self) -> Iterator[Finding]:
        rows = self.subjects.rows
        rows["weeks_in_state"] += rows["state"] != State.USUAL
        lasting = np.flatnonzero(rows["weeks_in_state"] > WEEKS_UNTIL_USUAL).tolist()
        for row in sorted(lasting, key=self._products_first):
            yield self._end(row, Outcome.BECAME_USUAL)
            usual.forget_levels(self.subjects, row)

    def _end(self, row: int, outcome: Outcome) -> Finding:
        finding = self._finding(row, outcome)
        self.subjects.rows["calm_since"][row] = self._time
        usual.enter(self.subjects, row, State.USUAL)
        return finding

    def _finding(self, row: int, outcome: Outcome | None = None) -> Finding:
        subjects = self.subjects
        subject = subjects.rows[row]
        members = choosing.members_of(subjects, row)
        kind = SalesAlert.FALL if subject["state"] == State.FALLEN else SalesAlert.SURGE
        bundles = subjects.members[:2, (subjects.members[:2] == members[0]).any(axis=0)]
        return Finding(
            subject=Subject(kind, self._popularity.ids_of(members), self._store),
            since=min(int(subject["run_since"]), self._time),  # a store that lags may have sent the last basket
            until=max(int(subject["run_since"]), self._time),
            expected=float((subject["run_exposure"] + subjects.gap[row]) * subject["usual_level"]),
            seen=int(subject["run_sales"]),
            value=float(subject["value"]),
            outcome=outcome,
            partners=self._popularity.ids_of(set(bundles.ravel().tolist()) - {NONE, *members}),
        )
