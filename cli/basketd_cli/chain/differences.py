"""What a sync must withdraw and add, so that the archive has the baskets that the shop has."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from basketd.archive.files import Footer, Group
from basketd.archive.folders import ShopFolder
from basketd.archive.rows import SOLD, WITHDRAWN, Sales
from basketd.archive.transfer import Received
from basketd.ledger.records import fingerprints
from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.sales.joining import quantities_of
from basketd.settings.mining import DAY

NO_PARTNER = -1


def changes(shop: ShopFolder, footer: Footer, received: Received, *, is_taking_over: bool) -> Sales:
    """The entries of the next file. `footer` is that file's, but still has the `last_basket` of the one before.

    A basket that has changed is withdrawn, and sold again under its number. An inherited one is never withdrawn for
    being absent from the shop: it only gives way to the shop's own copy of that sale.
    """
    archived, is_inherited = _counterparts(shop, footer, received, is_taking_over)
    old, new = _Marks(archived), _Marks(received.sales)
    pairing = _Pairing(old, new)
    unchanged = pairing.pair(("delivery", "time", "site", "till", "receipt", "customer", "lines"), ~is_inherited)
    pairing.pair(("time", "till", "receipt_or_customer"), ~is_inherited)
    has_receipt = is_inherited & (old.receipt != 0)
    pairing.pair(("time", "receipt", "lines"), is_inherited)
    pairing.pair(("time", "till", "receipt"), has_receipt)
    pairing.pair(("day", "till", "receipt"), has_receipt, received.is_dated)
    if is_taking_over:  # sales without dates that were delivered again have a new time of arrival
        pairing.pair(("receipt", "lines"), is_inherited, ~received.is_dated)

    is_withdrawn = ~is_inherited | pairing.is_taken
    is_withdrawn[pairing.partners[unchanged]] = False
    withdrawn = archived.take(np.flatnonzero(is_withdrawn))
    withdrawn.entries["sign"] = WITHDRAWN

    numbers = np.zeros(len(received.sales), np.int64)
    paired = np.flatnonzero(pairing.partners != NO_PARTNER)
    partners = pairing.partners[paired]
    keeps_number = (old.time[partners] == new.time[paired]) & (old.till[partners] == new.till[paired])
    numbers[paired[keeps_number]] = archived.entries["basket"][partners[keeps_number]]
    numbers[numbers == 0] = footer.last_basket + 1 + np.arange(np.count_nonzero(numbers == 0))
    received.sales.entries["basket"] = numbers
    entries = Sales.joined([withdrawn, received.sales.where(~unchanged)])
    entries.entries["sync"] = footer.sync
    return entries


def _counterparts(shop: ShopFolder, footer: Footer, received: Received, is_taking_over: bool) -> tuple[Sales, Bools]:
    """The archive's baskets that the received ones stand for or may repeat, and which of those are inherited.

    Only the files since the oldest delivery in question are opened, and only the row groups that may hold one are read.
    """
    deliveries = np.unique(np.array(received.document["deliveries"], np.int64))
    moments = np.array(received.document["moments"], np.int64).reshape(-1, 2)
    days = np.unique(received.sales.times // DAY)
    days = days[:0] if footer.inherited_until is None else days[days <= footer.inherited_until // DAY]
    needs_all = is_taking_over and not received.is_dated.all()
    may_repeat = needs_all or len(days) > 0
    oldest = min([*deliveries[:1].tolist(), *moments[:, 0].tolist()], default=footer.last_delivery + 1)

    def is_wanted(group: Group) -> bool:
        has_moment = _within(moments[:, 0], group.deliveries) & _within(moments[:, 1], group.times)
        has_day = _within(days, (group.times[0] // DAY, group.times[1] // DAY))
        return needs_all or bool(_within(deliveries, group.deliveries).any() or has_moment.any() or has_day.any())

    def newest_first() -> Iterator[Sales]:
        for sync in range(footer.sync - 1, 0, -1):
            inherited_from = next((first for first, last in footer.inherited if first <= sync <= last), None)
            if inherited_from == 1 and not may_repeat:
                return
            file = shop.open(sync)
            has_inherited_before = may_repeat and footer.inherited[0][0] < sync
            if inherited_from is None and file.footer.last_delivery < oldest and not has_inherited_before:
                return
            yield file.read(is_wanted)

    sales = Sales.joined(list(newest_first())[::-1]).latest()
    entries = sales.entries
    is_inherited = np.zeros(len(sales), np.bool_)
    for syncs in footer.inherited:
        is_inherited |= _within(entries["sync"], syncs)
    is_in_question = np.isin(entries["delivery"], deliveries)
    is_in_question |= np.isin(fingerprints.combine(entries["delivery"], sales.times), fingerprints.combine(*moments.T))
    is_chosen = np.where(is_inherited, needs_all | np.isin(sales.times // DAY, days), is_in_question)
    is_chosen &= entries["sign"] == SOLD
    return sales.where(is_chosen), is_inherited[is_chosen]


def _within(values: Int64s, bounds: tuple[int, int]) -> Bools:
    return (bounds[0] <= values) & (values <= bounds[1])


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


class _Pairing:
    """Gives each of the shop's baskets at most one partner in the archive."""

    def __init__(self, old: _Marks, new: _Marks) -> None:
        self._old = old
        self._new = new
        self.partners = np.full(len(new.time), NO_PARTNER)
        self.is_taken = np.zeros(len(old.time), np.bool_)

    def pair(self, marks: tuple[str, ...], among_old: Bools, among_new: Bools | bool = True) -> Bools:
        """Pair those that are still single and agree in these marks. Returns which of the new ones were paired."""
        is_paired = np.zeros(len(self.partners), np.bool_)
        if len(old := np.flatnonzero(among_old & ~self.is_taken)):
            new = np.flatnonzero(among_new & (self.partners == NO_PARTNER))
            _, theirs, ours = np.intersect1d(
                self._old.keys(marks, old), self._new.keys(marks, new), return_indices=True
            )
            self.partners[new[ours]] = old[theirs]
            self.is_taken[old[theirs]] = True
            is_paired[new[ours]] = True
        return is_paired
