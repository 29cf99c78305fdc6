"""Which time the stream believes it has reached. The "Time" section of docs/counting.md states the rule."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from copy import copy
from enum import StrEnum
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from basketd.numeric.arrays import Array
from basketd.output.text import counted, date_of
from basketd.settings.mining import DAY, Mining, Span

CLOCK_SLACK = 2 * DAY  # how far a till's clock and this machine's may differ without remark
FEWEST_WITNESSES = 5  # baskets that a long step needs, and a tenth of its delivery's,
MOST_WITNESSES = 100  # up to this many
RECOVERY_DAYS = 7  # of sales, for which what a step expired can still be brought back
YEAR = 366 * DAY


class Stamp(NamedTuple):
    """What time a batch has, and what that rests on. The fields are columns of BATCH."""

    last_time: int
    baskets: int
    undated: int
    arrival: int
    seq: int
    delivery: int


def stamps_by_delivery(table: Array) -> Iterator[list[Stamp]]:
    """BATCH rows, a delivery at a time. A batch without baskets says nothing about time, and is left out."""
    stamps = [Stamp._make(row) for row in zip(*(table[name].tolist() for name in Stamp._fields), strict=True)]
    for _, delivered in groupby(filter(attrgetter("baskets"), stamps), attrgetter("delivery")):
        yield list(delivered)


class Oddity(StrEnum):
    BEHIND = "behind"  # baskets are too old for the window
    AHEAD = "ahead"  # baskets make a step that is not believed
    CLOCK = "clock"  # sales are later than this machine's clock


class Remark(NamedTuple):
    """Something odd about a delivery's times, for its notes and for `status`."""

    delivery: int
    arrival: int
    text: str


class ClockStep(NamedTuple):
    """A step of the present that rests on this machine's clock alone, and so may be no time at all."""

    start: int  # where the present stood before it
    days_left: int  # of sales, until what it expired would have expired without it


class Timeline:
    """The stream's present: the time from which a window or a horizon counts back.

    The present follows the baskets' times by short steps. A step is long if it is longer than the window or the
    horizon, or leads past this machine's clock. The baskets that make one are counted, but the present waits until
    enough of them have come. They must be dated and agree with the clock, or else still be coming on a later day.

    It depends only on the batches' stamps and their order, so every route, restart and rebuild finds the same.
    Its attributes are replaced and never changed, so `copy` gives a timeline that stays as it is.
    """

    def __init__(self, mining: Mining) -> None:
        timed = [span for span in (mining.window, mining.horizon) if span.seconds]
        self._reach = min((span.seconds or 0 for span in timed), default=0)
        self._grain = min((span.grain or DAY for span in timed), default=DAY)
        self._longest = max((span.seconds or 0 for span in timed), default=0)
        self.present: int | None = None  # None until a time is believed, and where no span is a duration
        self.remarks: dict[Oddity, Remark] = {}  # the latest of each kind
        self._doubted: tuple[Stamp, ...] = ()  # what is ahead of the present, summed up for each day or hour
        self._earlier: tuple[int, ...] = ()  # where the present stood before each of its last steps to a new day
        self._slow_steps = 0  # after a long step, this many steps count only one to a day of the clock
        self._day_of_last_step = 0
        self._clock_steps: tuple[ClockStep, ...] = ()

    @property
    def settled(self) -> int | None:
        """What a span held when this was the present must stay recoverable."""
        return min([*self._earlier[:1], *(step.start for step in self._clock_steps)], default=self.present)

    def time_of(self, stamp: Stamp) -> int | None:
        """The time by which a batch expires, once its delivery has been seen.

        One that is not believed counts as sold at the present. So does one that only a slow clock made too old.
        """
        if self.present is None or stamp.last_time > self.present:
            return self.present
        is_clocks_fault = stamp.undated == stamp.baskets and self._is_expired(stamp, self.present)
        return self.present if is_clocks_fault else stamp.last_time

    def notes_on(self, table: Array) -> list[str]:
        """What would be odd about a delivery with these BATCH rows, if it came next."""
        trial = copy(self)
        trial.remarks = {}
        for stamps in stamps_by_delivery(table):
            trial.advance(stamps)
        return [remark.text for remark in trial.remarks.values()]

    def advance(self, stamps: Sequence[Stamp]) -> None:
        """Take in one delivery's batches."""
        stamps = sorted(stamps)
        before = self.present
        if self._reach:
            if any(map(self._is_short_step, stamps)):  # trade goes on at the present, so what was ahead was a slip
                self._doubt([])
            if later := [stamp for stamp in stamps if before is None or stamp.last_time > before]:
                self._follow(later, delivered=sum(stamp.baskets for stamp in stamps))
                self._count_step(before, stamps[0].arrival)
            self._remark_on_old_baskets(stamps, before)
        self._remark_on_clock(stamps[-1])

    def _follow(self, later: list[Stamp], delivered: int) -> None:
        """Move the present as far through these batches, and those that were doubted before, as can be believed."""
        needed = min(max(FEWEST_WITNESSES, delivered // 10), MOST_WITNESSES)
        steps = self._by_period([*self._doubted, *later]) if self._doubted or len(later) > 1 else later
        for taken, step in enumerate(steps):
            if not self._is_short_step(step):
                if not self._is_borne_out(steps[taken : taken + needed], needed, later[0].arrival):
                    self._doubt(steps[taken:])
                    self._remark_on_doubt(later[-1])
                    return
                self._slow_steps = 0 if self.present is None else RECOVERY_DAYS
            if self.present is not None and step.last_time // DAY > self.present // DAY:
                self._count_day(self.present, step)
            self.present = step.last_time
        self._doubt([])

    def _count_day(self, start: int, step: Stamp) -> None:
        """The present moves on to another day of sales."""
        going_on = [each._replace(days_left=each.days_left - 1) for each in self._clock_steps if each.days_left > 1]
        length = step.last_time - start
        if length > CLOCK_SLACK and step.undated == step.baskets:
            going_on.append(ClockStep(start, min(length, self._longest) // DAY + RECOVERY_DAYS))
        self._clock_steps = tuple(going_on)

    def _by_period(self, stamps: list[Stamp]) -> list[Stamp]:
        """One stamp for each day or hour, oldest first, with the latest time in it and the first arrival."""
        merged = []
        for _, group in groupby(sorted(stamps), lambda stamp: stamp.last_time // self._grain):
            same = list(group)
            baskets = sum(stamp.baskets for stamp in same)
            undated = sum(stamp.undated for stamp in same)
            arrival = min(stamp.arrival for stamp in same)
            merged.append(same[-1]._replace(baskets=baskets, undated=undated, arrival=arrival))
        return merged

    def _is_short_step(self, stamp: Stamp) -> bool:
        if self.present is None or not self._is_within_reach(stamp.last_time, self.present):
            return False
        return stamp.last_time <= stamp.arrival + CLOCK_SLACK or self._is_clock_behind(stamp.arrival)

    def _is_borne_out(self, steps: list[Stamp], needed: int, now: int) -> bool:
        """Whether the first of these steps, a long one, can be believed."""
        first = steps[0]
        if now // self._grain > first.arrival // self._grain and sum(step.baskets for step in steps) >= needed:
            return True
        if self.present is None:  # nothing can expire yet, so one witness will do, or a next day that follows on
            follows_on = len(steps) > 1 and self._is_within_reach(first.last_time, steps[1].last_time)
            return follows_on or (first.undated < first.baskets and first.last_time <= now + CLOCK_SLACK)
        if not self._is_clock_behind(now):
            steps = [step for step in steps if step.last_time <= max(now, self.present) + CLOCK_SLACK]
        return sum(step.baskets - step.undated for step in steps) >= needed

    def _is_within_reach(self, one: int, other: int) -> bool:
        return abs(one // self._grain - other // self._grain) <= self._reach // self._grain

    def _is_expired(self, stamp: Stamp, present: int) -> bool:
        return present // self._grain - stamp.last_time // self._grain >= self._reach // self._grain

    def _is_clock_behind(self, now: int) -> bool:
        """A clock that is earlier than sales which were believed has no say."""
        return self.present is not None and self.present > now + CLOCK_SLACK

    def _count_step(self, before: int | None, now: int) -> None:
        """After a long step, a heap of files with one wrong year must not use up the time for recovery at once."""
        if before is None or self.present is None or self.present // DAY == before // DAY:
            return
        if self._slow_steps and self._earlier and now // DAY == self._day_of_last_step:
            return
        self._earlier = (*self._earlier, before)[-RECOVERY_DAYS:]
        self._slow_steps = max(self._slow_steps - 1, 0)
        self._day_of_last_step = now // DAY

    def _doubt(self, steps: list[Stamp]) -> None:
        """These steps are all that is ahead of the present now."""
        if self._doubted and not steps and self._was_believed(self._doubted[-1]):
            self.remarks = {kind: remark for kind, remark in self.remarks.items() if kind != Oddity.AHEAD}
        self._doubted = tuple(steps)

    def _remark_on_doubt(self, last: Stamp) -> None:
        """A delivery whose own batches were all believed is not blamed for an earlier one's."""
        if self.present is None or self._was_believed(last):
            return
        first = self._doubted[0]
        baskets = counted(sum(step.baskets for step in self._doubted), "basket")
        source = "has no date, and came at" if first.undated == first.baskets else "is dated"
        text = (
            f"The sales had reached {_minute(self.present)}, and the next {source} {_minute(first.last_time)}. "
            f"That step rests on {baskets}, so nothing expires for it until more follow. Everything was counted."
        )
        self._remark(Oddity.AHEAD, last, text)

    def _was_believed(self, stamp: Stamp) -> bool:
        return self.present is not None and stamp.last_time <= self.present

    def _remark_on_old_baskets(self, stamps: list[Stamp], before: int | None) -> None:
        """The start of a long archive is no surprise, unless a year without sales parts it from the rest."""
        if self.present is None or not self._is_expired(stamps[0], self.present):
            return
        for earlier, later in pairwise(filter(self._was_believed, stamps)):
            if later.last_time - earlier.last_time > YEAR:
                before = later.last_time
        old = [stamp for stamp in stamps if before is not None and self._is_expired(stamp, before)]
        if old := [stamp for stamp in old if stamp.undated < stamp.baskets]:
            text = (
                f"Too old for the last {Span(seconds=self._reach)} before {_minute(self.present)}: "
                f"{counted(sum(stamp.baskets for stamp in old), 'basket')}, dated up to {_minute(old[-1].last_time)}. "
                "Unless this is a backfill, check the till's clock. If the later date is the wrong one, retract the "
                "delivery that brought it."
            )
            self._remark(Oddity.BEHIND, old[-1], text)

    def _remark_on_clock(self, last: Stamp) -> None:
        latest = max(last.last_time, self.present or 0)
        if latest > last.arrival + CLOCK_SLACK:
            text = (
                f"There are sales dated {_minute(latest)}, but this machine's clock said {_minute(last.arrival)}. "
                "They were counted. Set whichever clock is wrong, and retract a delivery whose dates are wrong."
            )
            self._remark(Oddity.CLOCK, last, text)

    def _remark(self, kind: Oddity, stamp: Stamp, text: str) -> None:
        self.remarks = self.remarks | {kind: Remark(stamp.delivery, stamp.arrival, text)}

    def export(self) -> str:
        state = {
            "present": self.present,
            "remarks": self.remarks,
            "doubted": self._doubted,
            "earlier": self._earlier,
            "slow_steps": self._slow_steps,
            "day_of_last_step": self._day_of_last_step,
            "clock_steps": self._clock_steps,
        }
        return json.dumps(state)

    def restore(self, exported: str) -> None:
        state = json.loads(exported)
        self.present = state["present"]
        self.remarks = {Oddity(kind): Remark(*remark) for kind, remark in state["remarks"].items()}
        self._doubted = tuple(map(Stamp._make, state["doubted"]))
        self._earlier = tuple(state["earlier"])
        self._slow_steps = state["slow_steps"]
        self._day_of_last_step = state["day_of_last_step"]
        self._clock_steps = tuple(map(ClockStep._make, state["clock_steps"]))


def _minute(time: int) -> str:
    return date_of(time)[:16].replace("T", " ")
