"""How the results have moved: the borders' sizes over time, and the ranks that the best combinations had before.

Neither can be had from one snapshot, so whoever mines notes them as it goes, in a small JSON document.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

from basketd.limits import STANDING_DAYS, STANDING_RANKS, STANDING_SEARCHES
from basketd.output.text import date_of

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

LOOKED_AT = 1000  # leading CHUIs, among which the combinations are found without a search


class Moment(TypedDict):
    """A batch, and the time of the last basket up to it."""

    seq: int
    to: str


class BorderSizes(Moment):
    ndis: int
    dis: int
    ifs: int


class Ranking(Moment):
    """The ids of the best combinations, in rank order."""

    combinations: list[list[str]]


class Standings(TypedDict):
    """The borders' `sizes`, oldest first, and the ranking `now` and `before`. Each `generation` starts afresh."""

    generation: int | None
    sizes: list[BorderSizes]
    now: Ranking | None
    before: Ranking | None


UNSEEN = Standings(generation=None, sizes=[], now=None, before=None)


def advanced(standings: Standings, snapshot: Snapshot, generation: int = 1) -> Standings:
    """The standings with this snapshot as their latest. A new generation starts them afresh.

    `before` is the last ranking of an earlier day, or on the first day simply the previous one. So a stream of small
    batches shows how the day is going, not that one basket changed nothing.
    """
    if generation != standings["generation"]:
        standings = UNSEEN | {"generation": generation}
    last = standings["now"]
    before = standings["before"]
    time = snapshot.history.last_time
    if snapshot.stale or time is None or (last and last["seq"] >= snapshot.seq):
        return standings
    moment = Moment(seq=snapshot.seq, to=date_of(time))
    if not (before and last) or _day(last) != _day(moment) or _day(before) == _day(moment):
        before = last
    sizes = []
    if snapshot.borders:
        counts = snapshot.borders.counts
        latest = BorderSizes(**moment, ndis=counts["ndis"], dis=counts["dis"], ifs=counts["ifs"])
        sizes = _thinned([*standings["sizes"], latest])
    now = Ranking(**moment, combinations=_combinations(snapshot))
    return Standings(generation=generation, sizes=sizes, now=now, before=before)


def _day(moment: Moment) -> str:
    return moment["to"][:10]


def _thinned(sizes: list[BorderSizes]) -> list[BorderSizes]:
    """The latest searches, and before them the last of each day."""
    older = sizes[:-STANDING_SEARCHES]
    latest = sizes[-STANDING_SEARCHES:]
    return [*list({_day(each): each for each in older}.values())[-STANDING_DAYS:], *latest]


def _combinations(snapshot: Snapshot) -> list[list[str]]:
    if snapshot.chuis is None:
        return []
    ranked = snapshot.chuis.ranked(LOOKED_AT)
    rows = (ranked.sizes > 1).nonzero()[0][:STANDING_RANKS]
    return [
        sorted(snapshot.catalog.ids_of(ranked.items[ranked.offsets[row] : ranked.offsets[row + 1]])) for row in rows
    ]
