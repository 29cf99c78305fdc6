"""Count each receipt once, however often and by whatever route it comes. docs/counting.md states the rules.

A receipt is known by its id and its date. The logic here only reads a ledger; the caller stores what it returns.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from basketd.errors import Conflict
from basketd.ledger import continuation, fingerprints
from basketd.ledger.continuation import Tail
from basketd.numeric.arrays import Array, Bits, Bools, Int64s, Record
from basketd.sales.baskets import NO_TIME, Amendments, Baskets, Batches, Delivery
from basketd.sales.batching import cut
from basketd.settings.mining import DAY, Mining

SEEN = np.dtype([("day", "<i8"), ("key", "<i8"), ("lines", "<i8")])
"""A receipt's date, a hash of its id and date, and a fingerprint of its lines.

Returns, and the parts of a receipt that came in several files, have rows too, under keys of their own.
"""


class Receipts(Protocol):
    def find(self, day: int, keys: Int64s) -> Array:
        """At least that day's SEEN rows with these keys, those of older deliveries first."""

    def tails(self) -> list[Record]:
        """Receipts that may go on: the latest `Counted.tail` that was not None, and any that a retraction reopened."""

    def forgotten(self) -> tuple[int, int] | None:
        """The first and the last day of which rows were dropped for their age."""


@dataclass(frozen=True)
class Counted:
    """What is new in a delivery, and what the ledger must remember once those batches are accepted."""

    batches: Batches
    seen: Array = field(default_factory=lambda: np.zeros(0, SEEN))
    tail: Record | None = None
    repeats: int = 0
    notes: list[str] = field(default_factory=list)
    completed: Tail | None = None


class MemoryReceipts:
    """A ledger that forgets nothing. Each day is a few sorted runs, so adding a row costs O(log rows)."""

    def __init__(self) -> None:
        self._runs: dict[int, list[tuple[Int64s, Array]]] = {}
        self._tail: Record = {}

    def find(self, day: int, keys: Int64s) -> Array:
        runs = self._runs.get(day, [])
        nearest = [rows[np.searchsorted(known, keys, side="right") - 1] for known, rows in runs]
        return np.frombuffer(b"".join([rows[rows["key"] == keys].tobytes() for rows in nearest]), SEEN)

    def tails(self) -> list[Record]:
        return [self._tail] if self._tail else []

    def forgotten(self) -> tuple[int, int] | None:
        return None

    def remember(self, seen: Array) -> None:
        for day, places in _by_day(seen["day"]):
            runs, rows = self._runs.setdefault(day, []), seen[places]
            while runs and len(runs[-1][0]) <= 2 * len(rows):
                rows = np.concatenate([runs.pop()[1], rows])
            rows = rows[np.argsort(rows["key"], kind="stable")]
            runs.append((rows["key"].copy(), rows))

    def add(self, counted: Counted) -> None:
        self.remember(counted.seen)
        if counted.tail is not None:
            self._tail = counted.tail


def count_once(
    delivery: Delivery,
    name: str,
    ledger: Receipts,
    mining: Mining,
    *,
    first_seq: int,
    number: int,
    arrival: int,
    repriced: bool = False,
    backfill: bool = False,
) -> Counted:
    """Cut a delivery as `cut` does, without the receipts that were counted before. Raises Conflict.

    `repriced`: utilities come from a price list that may have changed, so only a receipt's items are compared.
    `backfill`: the sender vouches that receipts of forgotten days are new.
    """
    if delivery.baskets.receipts is None or not len(delivery.baskets):
        return Counted(cut(delivery, mining, first_seq=first_seq, number=number, arrival=arrival))
    sifting = _Sifting(delivery, name, ledger, fingerprints.ITEMS_HALF if repriced else -1)
    sifting.skip_repeats()
    continued = next(filter(None, map(sifting.complete, ledger.tails())), None)
    sifting.refuse_corrections()
    if not backfill:
        sifting.skip_forgotten()
    rest, seen = sifting.rest()
    batches = cut(rest, mining, first_seq=first_seq, number=number, arrival=arrival)
    if continued:
        seq, _ = continuation.place_of(batches, _row_at(batches.baskets, continued.receipt, continued.time))
        batches = replace(batches, amendments=Amendments.removing([(seq, continued.seq, continued.position)]))
    if not len(batches.table):
        return Counted(batches, repeats=sifting.repeats, notes=sifting.notes)
    return Counted(batches, seen, _tail_of(delivery, batches, number), sifting.repeats, sifting.notes, continued)


class _Sifting:
    """The steps by which one delivery's baskets are told apart. `new` marks those that will be counted."""

    def __init__(self, delivery: Delivery, name: str, ledger: Receipts, compared: int) -> None:
        self.delivery, self.name, self.ledger, self.compared = delivery, name, ledger, compared
        self.id_hashes = fingerprints.of_ids(delivery.baskets.ids)
        self.rows, self.dated = _identify(delivery.baskets, self.id_hashes)
        self.new = np.ones(len(self.rows), np.bool_)
        self.known = np.zeros(len(self.rows), np.bool_)
        self.counted_as = np.zeros(len(self.rows), np.int64)  # the fingerprint that a known receipt had
        self.parts = np.zeros(0, SEEN)
        self.repeats, self.hint = 0, ""
        self.notes: list[str] = []

    def skip_repeats(self) -> None:
        dated = np.flatnonzero(self.dated)
        rows = self.rows if len(dated) == len(self.rows) else self.rows[dated]
        known, counted_as = _look_up(self.ledger, rows)
        if not np.diff(np.sort(rows["key"])).all():  # a receipt comes twice in this delivery
            _, firsts, groups = np.unique(rows["key"], return_index=True, return_inverse=True)
            again = (firsts[groups] != np.arange(len(rows))) & ~known
            known[again], counted_as[again] = True, rows["lines"][firsts[groups[again]]]
        if not known.any():
            return
        self.known[dated], self.counted_as[dated] = known, counted_as
        self.new[self.known & ((self.rows["lines"] ^ self.counted_as) & self.compared == 0)] = False
        changed = np.flatnonzero(self.known & self.new)
        self.new[changed[_look_up(self.ledger, _as_parts(self.rows[changed]))[0]]] = False
        self.repeats = int(np.count_nonzero(~self.new))

    def complete(self, record: Record) -> Tail | None:
        """If this delivery completes an earlier one's final receipt, give that basket all its lines."""
        baskets = self.delivery.baskets
        if not (record["receipt"] == self.delivery.first_receipt or (self.known & self.new).any()):
            return None
        tail = Tail.of_record(record)
        row = _row_at(baskets, tail.receipt, tail.time)
        if row < 0 or not self.new[row]:
            return None
        if (lines := continuation.completed(tail, self.delivery, row, overlaps=self.repeats > 0)) is None:
            if self.known[row] and tail.receipt == self.delivery.first_receipt:
                self.hint = (
                    f" If it is the rest of delivery {tail.delivery}, join the two files and replace that one. Retract"
                    " any later parts first, and send them again afterwards under new names."
                )
            return None
        if self.known[row]:  # so that a copy of either file is still a repeat
            parts = self.rows[[row, row]]
            parts["lines"][0] = self.counted_as[row]
            self.parts = _as_parts(parts)
        whole = continuation.with_lines(baskets, row, lines, tail.time)
        self.delivery = replace(self.delivery, baskets=whole)
        self.id_hashes = fingerprints.of_ids(whole.ids)
        self.rows["lines"][row] = fingerprints.of_lines(whole.take(np.array([row])), self.id_hashes)[0]
        self.known[row] = False
        self.notes.append(f"{self.name} completes receipt {tail.receipt!r} of delivery {tail.delivery}: one basket.")
        return tail

    def refuse_corrections(self) -> None:
        changed = np.flatnonzero(self.known & self.new)
        if len(changed):
            others = f", and so do {len(changed) - 1:,} more" if len(changed) > 1 else ""
            raise Conflict(
                f"{self.name}: {self._describe(changed[0])} comes again with different lines{others}. Nothing from "
                "this delivery was counted. If it is a correction, send it in place of the earlier delivery: "
                "basketd push FILE --replace DELIVERY (with mine, leave the earlier one out). If another till uses "
                f"the same numbers, make the till part of the id: --columns basket=TILL+RECEIPT.{self.hint}"
            )

    def skip_forgotten(self) -> None:
        """Old receipts that cannot be checked are skipped in a cumulative export, and refused in any other."""
        if (span := self.ledger.forgotten()) is None:
            return
        days = self.rows["day"]
        old = np.flatnonzero(self.new & self.dated & (span[0] <= days) & (days <= span[1]))
        if not len(old):
            return
        cause = (
            f"{self.name}: {len(old):,} of its baskets, such as {self._describe(old[0])}, are older than the "
            "receipts that are still remembered, and may have been counted before."
        )
        remedy = "If they are new, send them with basketd push FILE --backfill."
        if not self.repeats:
            raise Conflict(f"{cause} Nothing from this delivery was counted. {remedy}")
        self.new[old] = False
        self.repeats += len(old)
        self.notes.append(f"{cause} They were skipped, as the delivery repeats other receipts too. {remedy}")

    def rest(self) -> tuple[Delivery, Array]:
        """The delivery without its repeats, and its rows for the ledger."""
        delivery, seen = self.delivery, [self.rows[self.new & self.dated], self.parts]
        if len(delivery.returns) and self.dated.any():
            rows = _identify_returns(delivery.returns, self.id_hashes)
            fresh = (delivery.returns["time"] != NO_TIME) & ~_look_up(self.ledger, rows)[0]
            seen.append(rows[fresh][np.unique(rows["key"][fresh], return_index=True)[1]])
            if self.repeats:  # a return has no id, so only repeated receipts around it show that it is a repeat
                forgotten = self.ledger.forgotten() or (1, 0)
                fresh &= (rows["day"] < forgotten[0]) | (rows["day"] > forgotten[1])
                delivery = replace(delivery, returns=delivery.returns[fresh])
        if self.repeats:
            delivery = replace(delivery, baskets=delivery.baskets.take(np.flatnonzero(self.new)))
        return delivery, np.frombuffer(bytearray().join([rows.data for rows in seen]), SEEN)

    def _describe(self, row: int) -> str:
        assert self.delivery.baskets.receipts is not None
        date = np.datetime64(int(self.rows["day"][row]), "D")
        return f"receipt {self.delivery.baskets.receipts[int(row)].as_py()!r} of {date}"


def _identify(baskets: Baskets, id_hashes: Bits) -> tuple[Array, Bools]:
    """A SEEN row for each basket, and which of them have both an id and a date."""
    rows = np.zeros(len(baskets), SEEN)
    if baskets.times is None or baskets.receipts is None:
        return rows, np.zeros(len(baskets), np.bool_)
    dated = baskets.times != NO_TIME
    if baskets.receipts.null_count:
        dated &= baskets.receipts.is_valid().to_numpy(zero_copy_only=False)
    rows["day"] = baskets.times // DAY
    rows["key"] = fingerprints.combine(rows["day"], fingerprints.of_receipts(baskets.receipts))
    rows["lines"] = fingerprints.of_lines(baskets, id_hashes)
    return rows, dated


def _identify_returns(returns: Array, id_hashes: Bits) -> Array:
    rows = np.zeros(len(returns), SEEN)
    rows["day"] = returns["time"] // DAY
    what = fingerprints.combine(id_hashes[returns["item"]], returns["utility"])
    rows["key"] = fingerprints.combine(what, returns["time"])
    return rows


def _as_parts(rows: Array) -> Array:
    parts = rows.copy()
    parts["key"] = fingerprints.combine(rows["key"], rows["lines"])
    return parts


def _by_day(days: Int64s) -> list[tuple[int, Int64s]]:
    """Each day, with the places at which it occurs."""
    order = np.argsort(days, kind="stable")
    ordered = days[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(days)]
    return [(int(ordered[start]), order[start:stop]) for start, stop in pairwise(edges) if stop]


def _look_up(ledger: Receipts, rows: Array) -> tuple[Bools, Int64s]:
    """Which rows' keys the ledger has, and the latest fingerprint for each of those."""
    known, lines = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.int64)
    for day, places in _by_day(rows["day"]):
        keys = rows["key"][places]
        if day != NO_TIME // DAY and len(found := ledger.find(day, keys)):
            found = found[np.argsort(found["key"], kind="stable")]
            nearest = found[np.searchsorted(found["key"], keys, side="right") - 1]
            known[places], lines[places] = nearest["key"] == keys, nearest["lines"]
    return known, lines


def _row_at(baskets: Baskets, receipt: str, time: int) -> int:
    """The basket with this id on the day of `time`, or -1."""
    rows = continuation.rows_of(baskets, receipt).tolist()
    return next((row for row in rows if continuation.time_of(baskets, row) // DAY == time // DAY), -1)


def _tail_of(delivery: Delivery, batches: Batches, number: int) -> Record:
    baskets, receipt = batches.baskets, delivery.last_receipt
    rows = continuation.rows_of(baskets, receipt)
    if receipt is None or not len(rows):
        return {}
    row, alone = int(rows[-1]), delivery.first_receipt == receipt
    time, lines = continuation.time_of(baskets, row), continuation.lines_of(baskets, row)
    return Tail(receipt, time, lines, alone, number, *continuation.place_of(batches, row)).record()
