"""How the results have moved: the borders' sizes over time, and the ranks that the best combinations had before.

Neither can be had from one snapshot, so whoever mines notes them as it goes, in a small JSON document.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from basketd.limits import STANDING_DAYS, STANDING_RANKS, STANDING_SEARCHES
from basketd.output.answer import Head
from basketd.output.text import date_of

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

LOOKED_AT = 1000  # leading CHUIs, among which the combinations are found without a search
UNSEEN: Head = {"generation": None, "sizes": [], "now": None, "before": None}


def advanced(standings: Head, snapshot: Snapshot, generation: int = 1) -> Head:
    """The standings with this snapshot as their latest. A new generation starts them afresh.

    `before` is the last ranking of an earlier day, or on the first day simply the previous one. So a stream of small
    batches shows how the day is going, not that one basket changed nothing.
    """
    if generation != standings["generation"]:
        standings = UNSEEN | {"generation": generation}
    last, before, time = standings["now"], standings["before"], snapshot.history.last_time
    if snapshot.stale or time is None or (last and last["seq"] >= snapshot.seq):
        return standings
    moment: Head = {"seq": snapshot.seq, "to": date_of(time)}
    if not before or _day(last) != _day(moment) or _day(before) == _day(moment):
        before = last
    sizes = _thinned([*standings["sizes"], moment | snapshot.borders.counts]) if snapshot.borders else []
    return standings | {"sizes": sizes, "now": moment | {"combinations": _combinations(snapshot)}, "before": before}


def _day(moment: Head) -> str:
    return str(moment["to"][:10])


def _thinned(sizes: list[Head]) -> list[Head]:
    """The latest searches, and before them the last of each day."""
    older, latest = sizes[:-STANDING_SEARCHES], sizes[-STANDING_SEARCHES:]
    return [*list({_day(each): each for each in older}.values())[-STANDING_DAYS:], *latest]


def _combinations(snapshot: Snapshot) -> list[list[str]]:
    if snapshot.chuis is None:
        return []
    ranked, ids = snapshot.chuis.ranked(LOOKED_AT), snapshot.catalog.ids
    rows = (ranked.sizes > 1).nonzero()[0][:STANDING_RANKS]
    return [sorted(ids[code] for code in ranked.items[ranked.offsets[row] : ranked.offsets[row + 1]]) for row in rows]
