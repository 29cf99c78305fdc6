"""What a sync must withdraw and add, so that the archive has the baskets that the shop has."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from basketd.archive.current import files_of, read_part
from basketd.archive.files import Footer, Part, within
from basketd.archive.folders import Place, ShopFolder
from basketd.archive.refunds import Refund, added_up
from basketd.archive.rows import Sales
from basketd.archive.transfer import Received
from basketd.ledger.records import fingerprints
from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.sales.joining import quantities_of
from basketd.settings.mining import DAY

NO_PARTNER = -1


class Changes(NamedTuple):
    """A basket that has changed is withdrawn, and sold again under its number. `sold` has the refunds."""

    sold: Sales
    withdrawn: Sales


def changes(shop: ShopFolder, footer: Footer, received: Received, *, is_taking_over: bool) -> Changes:
    """What the next sync holds. `footer` is that sync's, but still has the `last_basket` of the one before.

    An inherited basket is never withdrawn for being absent from the shop: it only gives way to the shop's own copy of
    that sale.
    """
    archived = _counterparts(shop, footer, received, is_taking_over)
    is_inherited = _are_inherited(footer, archived.entries["sync"], archived.entries["delivery"])
    old, new = _Marks(archived), _Marks(received.sales)
    pairing = _Pairing(old, new)
    unchanged = pairing.pair(("delivery", "time", "site", "till", "receipt", "customer", "lines"), ~is_inherited)
    pairing.pair(("time", "till", "receipt_or_customer"), ~is_inherited)
    if is_inherited.any():
        _pair_inherited(pairing, is_inherited, received, is_taking_over=is_taking_over)

    is_withdrawn = ~is_inherited | pairing.is_taken
    is_withdrawn[pairing.partners[unchanged]] = False

    numbers = np.zeros(len(received.sales), np.int64)
    paired = np.flatnonzero(pairing.partners != NO_PARTNER)
    partners = pairing.partners[paired]
    keeps_number = (old.time[partners] == new.time[paired]) & (old.till[partners] == new.till[paired])
    numbers[paired[keeps_number]] = archived.entries["number"][partners[keeps_number]]
    numbers[numbers == 0] = footer.last_basket + 1 + np.arange(np.count_nonzero(numbers == 0))
    received.sales.entries["number"] = numbers
    received.sales.entries["sync"] = footer.sync
    refunds = _changed_refunds(footer, archived.refunds, received)
    return Changes(replace(received.sales.where(~unchanged), refunds=refunds), archived.where(is_withdrawn))


def _pair_inherited(pairing: _Pairing, is_inherited: Bools, received: Received, *, is_taking_over: bool) -> None:
    """The surest signs of one sale come first. A wrong pair would lose a sale, and a missed one would double it."""
    old, new = pairing.old, pairing.new
    has_receipt = is_inherited & (old.receipt != 0)
    has_time_of_day = is_inherited & (old.time % DAY != 0)
    is_repeat = pairing.pair_at_one_till(("time", "receipt", "lines"), is_inherited)
    pairing.pair(("time", "receipt", "lines"), has_receipt & has_time_of_day)  # the till has a new name
    pairing.pair_at_one_till(("time", "receipt_or_customer"), has_time_of_day & (old.receipt_or_customer != 0))
    if received.document["numbers_are_shared"] or old.has_a_number_twice() or new.has_a_number_twice():
        pairing.pair_at_one_till(("time", "receipt"), has_receipt, _holds_for_most(is_repeat, new.delivery))
    else:
        pairing.pair_at_one_till(("day", "receipt"), has_receipt, received.is_dated)
    if is_taking_over:  # sales without dates that were delivered again have a new time of arrival
        pairing.pair_at_one_till(("receipt", "lines"), is_inherited, ~received.is_dated)


def _holds_for_most(holds: Bools, deliveries: Int64s) -> Bools:
    """For each basket: whether it holds for most of its delivery's."""
    groups = np.unique(deliveries, return_inverse=True)[1]
    for_most: Bools = (2 * np.bincount(groups, holds) > np.bincount(groups))[groups]
    return for_most


def _are_inherited(footer: Footer, syncs: Int64s, deliveries: Int64s) -> Bools:
    are_inherited = np.zeros(len(syncs), np.bool_)
    for run in footer.inherited:
        are_inherited |= within(syncs, (run.first, run.last)) & (deliveries > run.shared)
    return are_inherited


def _changed_refunds(footer: Footer, archived: tuple[Refund, ...], received: Received) -> tuple[Refund, ...]:
    """The same for the tally. An inherited row gives way to one of the same time, till and item."""
    new = dict.fromkeys(added_up(received.sales.refunds))
    occasions = {(refund.time, refund.till, refund.item) for refund in new}
    in_question = set(received.document["deliveries"])
    old = added_up(archived)
    origins = np.array([(refund.sync, refund.delivery) for refund in old], np.int64).reshape(-1, 2)
    withdrawn = []
    for refund, is_inherited in zip(old, _are_inherited(footer, *origins.T), strict=True):
        if not is_inherited and refund._replace(sync=0) in new:
            del new[refund._replace(sync=0)]
        elif (refund.time, refund.till, refund.item) in occasions if is_inherited else refund.delivery in in_question:
            withdrawn.append(refund.opposite)
    return (*withdrawn, *(refund._replace(sync=footer.sync) for refund in new))


def _counterparts(shop: ShopFolder, footer: Footer, received: Received, is_taking_over: bool) -> Sales:
    """The archive's baskets that the received ones stand for or may repeat, with the refunds of those syncs and more.

    Only the records since the oldest delivery in question are opened, and only the parts that may hold one are read.
    """
    deliveries = np.unique(np.array(received.document["deliveries"], np.int64))
    moments = np.array(received.document["moments"], np.int64).reshape(-1, 2)
    refund_times = np.array([refund.time for refund in received.sales.refunds], np.int64)
    days = np.union1d(received.sales.times // DAY, refund_times // DAY)
    days = days[:0] if footer.inherited_until is None else days[days <= footer.inherited_until // DAY]
    needs_all = is_taking_over and not received.is_dated.all()
    may_repeat = needs_all or len(days) > 0
    oldest = min([*deliveries[:1].tolist(), *moments[:, 0].tolist()], default=footer.last_delivery + 1)

    def newest_first() -> Iterator[Footer]:
        for sync in range(footer.sync - 1, 0, -1):
            inherited_from = next((run.first for run in footer.inherited if run.first <= sync <= run.last), None)
            if inherited_from == 1 and not may_repeat:
                return
            record = shop.open(Place(sync)).footer
            has_inherited_before = may_repeat and footer.inherited[0].first < sync
            if inherited_from is None and record.last_delivery < oldest and not has_inherited_before:
                return
            yield record

    def is_wanted(part: Part) -> bool:
        has_day = within(days, (part.times[0] // DAY, part.times[1] // DAY)).any()
        asked = np.concatenate([deliveries, moments[within(moments[:, 1], part.times), 0]])
        return needs_all or bool(has_day) or any(within(asked, run).any() for run in part.deliveries)

    def chosen_from(sales: Sales) -> Sales:
        own = sales.entries["delivery"]
        is_in_question = np.isin(own, deliveries)
        is_in_question |= np.isin(fingerprints.combine(own, sales.times), fingerprints.combine(*moments.T))
        is_inherited = _are_inherited(footer, sales.entries["sync"], own)
        return sales.where(np.where(is_inherited, needs_all | np.isin(sales.times // DAY, days), is_in_question))

    records = list(newest_first())[::-1]
    files = [file for record in records for file in files_of(record, as_of=footer.sync) if is_wanted(file.contents)]
    sales = Sales.joined([chosen_from(read_part(shop, file)) for file in files])
    return replace(sales, refunds=tuple(refund for record in records for refund in record.refunds))


class _Marks:
    """What baskets are recognised by: for each mark, a 64-bit number for each basket."""

    def __init__(self, sales: Sales) -> None:
        baskets = replace(sales.baskets, quantities=quantities_of(sales.baskets))
        nothing = np.zeros(len(baskets), np.int64)
        self.delivery = sales.entries["delivery"]
        self.time = sales.times
        self.day = sales.times // DAY
        self.site = nothing if baskets.stores is None else baskets.stores.hashes()
        self.till = nothing if baskets.tills is None else baskets.tills.hashes()
        self.receipt = fingerprints.of_numbers(baskets.receipts, len(baskets))
        self.customer = nothing if baskets.customers is None else baskets.customers
        self.receipt_or_customer = np.where(self.receipt, self.receipt, self.customer)
        self.lines = fingerprints.combine(*fingerprints.of_lines(baskets, fingerprints.of_ids(baskets.ids), nothing))

    def keys(self, marks: tuple[str, ...], rows: Int64s) -> Int64s:
        """Distinct for these rows: the nth with the same marks has the same key on either side."""
        keys: Array = reduce(fingerprints.combine, (getattr(self, mark)[rows] for mark in marks))
        order = np.argsort(keys, kind="stable")
        turns = np.empty(len(keys), np.int64)
        turns[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
        return fingerprints.combine(keys, turns)

    def has_a_number_twice(self) -> bool:
        """On one day at one till."""
        keys = reduce(fingerprints.combine, (self.day, self.site, self.till, self.receipt))[self.receipt != 0]
        return len(np.unique(keys)) < len(keys)


class _Pairing:
    """Gives each of the shop's baskets at most one partner in the archive."""

    def __init__(self, old: _Marks, new: _Marks) -> None:
        self.old = old
        self.new = new
        self.partners = np.full(len(new.time), NO_PARTNER)
        self.is_taken = np.zeros(len(old.time), np.bool_)

    def pair(self, marks: tuple[str, ...], among_old: Bools, among_new: Bools | bool = True) -> Bools:
        """Pair those that are still single and agree in these marks. Returns which of the new ones were paired."""
        is_paired = np.zeros(len(self.partners), np.bool_)
        if len(old := np.flatnonzero(among_old & ~self.is_taken)):
            new = np.flatnonzero(among_new & (self.partners == NO_PARTNER))
            _, theirs, ours = np.intersect1d(self.old.keys(marks, old), self.new.keys(marks, new), return_indices=True)
            self.partners[new[ours]] = old[theirs]
            self.is_taken[old[theirs]] = True
            is_paired[new[ours]] = True
        return is_paired

    def pair_at_one_till(self, marks: tuple[str, ...], among_old: Bools, among_new: Bools | bool = True) -> Bools:
        """The same, but site and till must also agree, as far as both baskets have them."""
        is_paired = np.zeros(len(self.partners), np.bool_)
        for site, till in product(self._ways_to_agree("site"), self._ways_to_agree("till")):
            olds = among_old & site.among_old & till.among_old
            news = among_new & site.among_new & till.among_new
            is_paired |= self.pair((*marks, *site.marks, *till.marks), olds, news)
        return is_paired

    def _ways_to_agree(self, mark: str) -> list[_Agreement]:
        return [
            _Agreement(marks=(mark,)),
            _Agreement(among_old=getattr(self.old, mark) == 0),
            _Agreement(among_new=getattr(self.new, mark) == 0),
        ]


class _Agreement(NamedTuple):
    """These baskets of either side agree if they have the same `marks`."""

    marks: tuple[str, ...] = ()
    among_old: Bools | bool = True
    among_new: Bools | bool = True
