"""The baskets in which a shop may differ from its chain's archive."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import sqlalchemy as sa

from basketd.archive.rows import ENTRY, SOLD, Sales
from basketd.numeric.arrays import Array, Bools, Int64s, offsets_of
from basketd.output.chain import Unsynced
from basketd.sales.baskets import NO_TIME, Baskets, Batches
from basketd.sales.joining import compacted, joined_baskets
from basketd_store import facts, ledger, log
from basketd_store.schema import deliveries
from basketd_store.sync_cursor import first_in_doubt

Place = TypeVar("Place", int, Int64s)


class UnsyncedSales:
    """What stands now of all that came or changed after the cursor. It reads the log from the oldest of those on.

    A delivery is known by its rank here, which a replacement inherits.
    """

    def __init__(self, connection: sa.Connection) -> None:
        known = facts.read(connection)
        first = first_in_doubt(known.sync) if known.sync else 1
        self._connection = connection
        self._ranks = dict(connection.execute(_REPLACEMENTS).tuples().all())
        self._deliveries = np.array(connection.scalars(_ranks_since(first, known.logged_from)).all(), np.int64)
        targets = self._amended(log.index(connection, after=first - 1))
        self._entries = log.index(connection, after=min([first, *(seq for seq, _ in targets)]) - 1)
        self._targets = np.array([_key(*target) for target in targets], np.int64)
        self._amendments = self._amended(self._entries) if any(seq < first for seq, _ in targets) else targets
        self._moments: set[tuple[int, int]] = set()
        self._known = known

    def parts(self) -> Iterator[tuple[Sales, Bools]]:
        """Each comes with which of its baskets have a time of their own."""
        amended = np.array([_key(*target) for target in self._amendments], np.int64)
        for batches in log.read_all(self._connection, self._entries):
            table, baskets = batches.table, batches.baskets
            owners = np.repeat(np.arange(len(table)), table["baskets"])
            seqs = table["seq"][owners]
            positions = np.arange(len(baskets)) - offsets_of(table["baskets"])[owners]
            own_times = np.full(len(baskets), NO_TIME) if baskets.times is None else baskets.times
            times = np.where(own_times == NO_TIME, table["arrival"][owners], own_times)
            ranks = np.array([self._ranks.get(number, number) for number in table["delivery"].tolist()])[owners]
            rows = self._chosen(ranks, times, np.isin(_key(seqs, positions), self._targets))
            chosen = replace(baskets, times=times).take(rows)
            changed = np.flatnonzero(np.isin(_key(seqs, positions)[rows], amended))
            targets = zip(seqs[rows[changed]].tolist(), positions[rows[changed]].tolist(), strict=True)
            chosen = _with_lines(chosen, changed, [self._amendments[target] for target in targets])
            entries = np.zeros(len(rows), ENTRY)
            entries["sign"] = SOLD
            entries["delivery"] = ranks[rows]
            stands = np.diff(chosen.offsets) > 0
            if stands.any():
                sales = Sales(chosen, entries, _names_in(batches), _categories_in(batches))
                yield sales.where(stands), (own_times != NO_TIME)[rows[stands]]

    def document(self) -> Unsynced:
        """Once `parts` has ended."""
        last = ledger.last(self._connection)
        return Unsynced(
            covered={"seq": ledger.last_seq(self._connection), "generation": self._known.generation},
            basis=self._known.basis,
            last_delivery=last.number if last else 0,
            deliveries=self._deliveries.tolist(),
            moments=[list(moment) for moment in sorted(self._moments)],
            is_complete=self._known.logged_from == 1,
        )

    def _amended(self, entries: Array) -> dict[tuple[int, int], Baskets]:
        """The latest lines that these entries give each basket, by its seq and position."""
        lines = {}
        for batches in log.read_all(self._connection, entries):
            for target, row in batches.amendments.latest().items() if batches.amendments else ():
                assert batches.amendments is not None
                lines[target] = compacted(batches.amendments.lines.take(np.array([row])))
        return lines

    def _chosen(self, ranks: Int64s, times: Int64s, is_target: Bools) -> Int64s:
        """An amended basket comes with all that its delivery has of that time, as nothing else tells them apart."""
        is_chosen = np.isin(ranks, self._deliveries)
        is_target &= ~is_chosen
        moments = set(zip(ranks[is_target].tolist(), times[is_target].tolist(), strict=True))
        self._moments |= moments
        for row in np.flatnonzero(np.isin(times, times[is_target])).tolist():
            is_chosen[row] |= (ranks[row], times[row]) in moments
        return np.flatnonzero(is_chosen)


_REPLACEMENTS = sa.select(deliveries.c.number, deliveries.c.rank).where(deliveries.c.replaces.is_not(None))


def _ranks_since(seq: int, logged_from: int) -> sa.Select[tuple[int]]:
    """Of a delivery that counts and has left the log, the archive knows more than the shop."""
    column = deliveries.c
    is_logged = sa.and_(column.state == "counted", column.first_seq >= logged_from)
    is_recent = column.first_seq + sa.func.max(column.batches, 1) > seq
    return sa.select(column.rank).where(is_recent, sa.or_(is_logged, column.state == "retracted"))


def _key(seq: Place, position: Place) -> Place:
    return seq << 32 | position


def _with_lines(baskets: Baskets, rows: Int64s, lines: list[Baskets]) -> Baskets:
    """Each of these rows gets the lines of the one basket that stands at its place in `lines`."""
    if not len(rows):
        return baskets
    sources = np.arange(len(baskets))
    sources[rows] = len(baskets) + np.arange(len(rows))
    new = joined_baskets([baskets, *lines]).take(sources)
    return replace(
        baskets, ids=new.ids, offsets=new.offsets, items=new.items, utilities=new.utilities, quantities=new.quantities
    )


def _names_in(batches: Batches) -> dict[str, str]:
    """For each item, the name with the largest vote."""
    votes = batches.names.votes
    order = np.argsort(votes["lines"], kind="stable")
    pairs = zip(order.tolist(), votes["item"][order].tolist(), strict=True)
    return {batches.baskets.ids[item]: batches.names.texts[vote] for vote, item in pairs}


def _categories_in(batches: Batches) -> dict[str, dict[str, str]]:
    categories: dict[str, dict[str, str]] = {}
    for header, labels in batches.categories.items():
        for position, item in enumerate(batches.baskets.ids):
            if group := labels.text(position):
                categories.setdefault(item, {})[header] = group
    return categories
