"""The baskets in which a shop may differ from its chain's archive."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import sqlalchemy as sa

from basketd.archive.refunds import Refund
from basketd.archive.rows import ENTRY, Sales
from basketd.ledger.ledger import numbers_are_shared
from basketd.numeric.arrays import Array, Bools, Int64s, offsets_of
from basketd.output.chain import Covered, Unsynced
from basketd.sales.baskets import NO_TIME, Baskets, Batches
from basketd.sales.batching import or_arrival
from basketd.sales.joining import compacted, joined_baskets
from basketd.settings.reading import Reading
from basketd_store import facts, ledger, log
from basketd_store.schema import deliveries
from basketd_store.sync_cursor import first_in_doubt

Place = TypeVar("Place", int, Int64s)


class UnsyncedSales:
    """What stands now of all that came or changed after the cursor. It reads the log from the oldest of those on.

    A delivery is known by its rank here, which a replacement inherits.
    """

    def __init__(self, connection: sa.Connection, reading: Reading) -> None:
        known = facts.read(connection)
        first = first_in_doubt(known.sync) if known.sync else 1
        self._connection = connection
        settled = known.sync["delivery"] if known.sync and known.sync["changed_from"] is None else 0
        in_question = _ranks_since(first, known.logged_from).where(deliveries.c.number > settled)
        self._deliveries = np.array(connection.scalars(in_question).all(), np.int64)
        targets = self._amended(log.index(connection, after=first - 1))
        seqs = np.unique(np.array([seq for seq, _ in targets], np.int64))
        entries = log.index(connection, after=int(seqs.min(initial=first)) - 1)
        holds_target = seqs.searchsorted(entries["first_seq"]) < seqs.searchsorted(entries["last_seq"], "right")
        self._entries = entries[holds_target | (entries["last_seq"] >= first)]
        self._targets = np.array([_key(*target) for target in targets], np.int64)
        self._amendments = self._amended(entries) if (seqs < first).any() else targets
        self._moments: set[tuple[int, int]] = set()
        self._known = known
        self._reading = reading

    def parts(self) -> Iterator[tuple[Sales, Bools]]:
        """Each comes with which of its baskets have a time of their own."""
        amended = np.array([_key(*target) for target in self._amendments], np.int64)
        for batches in log.read_all(self._connection, self._entries):
            table, baskets = batches.table, batches.baskets
            owners = np.repeat(np.arange(len(table)), table["baskets"])
            seqs = table["seq"][owners]
            positions = np.arange(len(baskets)) - offsets_of(table["baskets"])[owners]
            own_times = np.full(len(baskets), NO_TIME) if baskets.times is None else baskets.times
            times = or_arrival(own_times, table["arrival"][owners])
            batch_ranks = self._ranks_of(table["delivery"].tolist())
            ranks = batch_ranks[owners]
            rows = self._chosen(ranks, times, np.isin(_key(seqs, positions), self._targets))
            chosen = replace(baskets, times=times).take(rows)
            changed = np.flatnonzero(np.isin(_key(seqs, positions)[rows], amended))
            targets = zip(seqs[rows[changed]].tolist(), positions[rows[changed]].tolist(), strict=True)
            chosen = _with_lines(chosen, changed, [self._amendments[target] for target in targets])
            entries = np.zeros(len(rows), ENTRY)
            entries["delivery"] = ranks[rows]
            stands = np.diff(chosen.offsets) > 0
            refunds = self._refunds_in(batches, batch_ranks)
            if stands.any() or refunds:
                sales = Sales(chosen, entries, _names_in(batches), _categories_in(batches), refunds)
                yield sales.where(stands), (own_times != NO_TIME)[rows[stands]]

    def document(self) -> Unsynced:
        """Once `parts` has ended."""
        last = ledger.last(self._connection)
        covered = Covered(
            seq=ledger.last_seq(self._connection),
            delivery=last.number if last else 0,
            generation=self._known.generation,
        )
        return Unsynced(
            covered=covered,
            basis=self._known.basis,
            deliveries=self._deliveries.tolist(),
            moments=[list(moment) for moment in sorted(self._moments)],
            is_complete=self._known.logged_from == 1,
            numbers_are_shared=numbers_are_shared(self._known.layout, self._reading),
        )

    def _ranks_of(self, numbers: list[int]) -> Int64s:
        among = deliveries.c.number.between(min(numbers), max(numbers))
        replacements = dict(self._connection.execute(_REPLACEMENTS.where(among)).tuples().all())
        return np.array([replacements.get(number, number) for number in numbers], np.int64)

    def _refunds_in(self, batches: Batches, batch_ranks: Int64s) -> tuple[Refund, ...]:
        """What the deliveries in question have changed in the tally."""
        returns = batches.returns
        ranks = np.repeat(batch_ranks, batches.table["returns"])
        times = or_arrival(returns["time"], np.repeat(batches.table["arrival"], batches.table["returns"]))
        return tuple(
            Refund(
                sync=0,
                delivery=int(ranks[row]),
                time=int(times[row]),
                till=int(returns["till"][row]),
                item=batches.baskets.ids[returns["item"][row]],
                amount=int(returns["utility"][row]),
                unmatched=int(returns["unmatched"][row]),
                lines=int(returns["lines"][row]),
            )
            for row in np.flatnonzero(np.isin(ranks, self._deliveries))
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
