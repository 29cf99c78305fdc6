"""Some baskets of a view, and the counts that bundles and suggestions both start from."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basketd.dataset.spread import basket_pass
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Array, Int32s, Int64s, offsets_of
from basketd.numeric.jit import at, kernel, prefetch, step
from basketd.numeric.threads import run_both
from basketd.settings.mining import DAY

NO_SLOT = -1
STRAY_BASKETS = 100
STEPS_OF_A_LINE = 4  # in a pass that reads the baskets out of order
BASKETS_AHEAD = 8  # how early a basket's lines are asked for, where baskets are read out of order
BAND_STARTS = np.array([1, 2, 3, 4, 5, 6, *(round(7 * 1.35**n) for n in range(22))])
"""Baskets are of like size when their numbers of items lie in the same band."""
BANDS = len(BAND_STARTS)
_BAND_OF_SIZE = (BAND_STARTS.searchsorted(np.arange(BAND_STARTS[-1] + 1), "right") - 1).astype(np.int8)


def bands_of(sizes: Int64s) -> Array:
    return _BAND_OF_SIZE.take(sizes, mode="clip")


class Contents(NamedTuple):
    """What a kernel needs to walk the baskets. Basket `b` holds the lines from `offsets[tids[b]]` to the next tid's."""

    offsets: Int64s
    items: Int32s
    tids: Int64s


class Holders(NamedTuple):
    """The baskets that hold each of some items: slot `s` has the entries `starts[s]:ends[s]`, in ascending order."""

    starts: Int64s
    ends: Int64s
    baskets: Int32s  # positions among the purchases
    lines: Int64s  # the item's line in that basket

    def of(self, slot: int) -> slice:
        return slice(self.starts[slot], self.ends[slot])

    def take(self, slots: Array) -> Holders:
        return self._replace(starts=self.starts[slots], ends=self.ends[slots])


class Room(NamedTuple):
    """By band: what it takes to reckon the chance of a pair."""

    baskets: Int64s
    factors: Array  # see `Purchases.chance_factors`
    spreads: Array


class Purchases:
    """The baskets `tids` of a view, such as those of one period. Items have codes below `codes`."""

    def __init__(self, view: WindowView, tids: Int64s) -> None:
        self.view = view
        self.tids = tids
        self.codes = len(view.item_support)
        self.contents = Contents(view.offsets, view.items, tids)

    @staticmethod
    @basket_pass
    def of(view: WindowView) -> Purchases:
        return Purchases(view, view.tids())

    def __len__(self) -> int:
        return len(self.tids)

    def take(self, baskets: Array | slice) -> Purchases:
        return Purchases(self.view, self.tids[baskets])

    def between(self, start: int | None, end: int | None) -> Purchases:
        """Those from one time on, and before another. None sets no bound."""
        is_late_enough = np.ones(len(self), np.bool_) if start is None else self.times >= start
        return self.take(is_late_enough if end is None else is_late_enough & (self.times < end))

    def joined(self, later: Purchases) -> Purchases:
        """With the baskets that directly follow these."""
        return Purchases(self.view, np.concatenate([self.tids, later.tids]))

    @cached_property
    def times(self) -> Int64s:
        return self.view.times[self.tids]

    @cached_property
    def first_time(self) -> int:
        return int(self.times.min())

    @cached_property
    def newest_time(self) -> int:
        return int(self.times.max())

    def time_at(self, place: int) -> int:
        """In the order of the times. A negative place counts from the end."""
        return int(np.partition(self.times, place)[place])

    @cached_property
    def latest_time(self) -> int:
        """But for the last few baskets, since a till's clock may have strayed."""
        return self.time_at(-1 - min(len(self) // 10, STRAY_BASKETS))

    @cached_property
    def last_time(self) -> int:
        """That of the very last basket, unless it lies further past the others than they reach back."""
        believable = 2 * self.latest_time - self.first_time + DAY
        return (self if self.newest_time <= believable else self.between(None, believable + 1)).newest_time

    @cached_property
    def sizes(self) -> Int64s:
        return self.view.offsets[1:][self.tids] - self.view.offsets[self.tids]

    @cached_property
    def lines(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def support(self) -> Int64s:
        """By code."""
        support = np.zeros(self.codes, np.int64)
        count_items(self.contents, support)
        return support

    @cached_property
    def bands(self) -> Array:
        """Each basket's band."""
        return bands_of(self.sizes)

    @cached_property
    def by_size(self) -> Purchases:
        """The same baskets, band after band."""
        return self.take(np.argsort(self.bands, kind="stable"))

    @cached_property
    def by_customer(self) -> tuple[Purchases, Int64s]:
        """The same baskets, customer after customer, and each one's customer. No baskets if none is known."""
        known = self.view.customers
        customers = np.zeros(0, np.int64) if known is None else known[self.tids]
        order = np.argsort(customers)
        return self.take(order), customers[order]

    def sort_during(self, work: Callable[[], object], threads: int | None) -> None:
        """Do other work, while a second thread sorts the baskets as counting sets will need them."""
        run_both(work, lambda: (self.spreads, self.by_customer), STEPS_OF_A_LINE * self.lines, threads)

    @cached_property
    def baskets_by_band(self) -> Int64s:
        return np.bincount(self.bands, minlength=BANDS)

    @cached_property
    def band_offsets(self) -> Int64s:
        """Where each band starts in `by_size`."""
        return offsets_of(self.baskets_by_band)

    @cached_property
    def baskets_by_size(self) -> Int64s:
        return np.bincount(self.sizes, minlength=3)

    def chance_factors(self, set_size: int) -> Array:
        """By band: times the baskets that hold an item and those that hold the rest of a set, it gives chance.

        The rest takes up places in a basket, which leaves fewer for the item.
        """
        sizes = np.arange(1, len(self.baskets_by_size))
        band = bands_of(sizes)
        baskets = np.bincount(band, self.baskets_by_size[1:], BANDS).clip(1)
        mean_size = (np.bincount(band, self.baskets_by_size[1:] * sizes, BANDS) / baskets).clip(1)
        factors: Array = (mean_size - set_size + 1).clip(0) / mean_size / baskets
        return factors

    @cached_property
    def spreads(self) -> Array:
        """By band: the sum of p(1 - p) over each item's share p of its baskets. A band of like baskets has little."""
        spreads = np.zeros(BANDS)
        find_spreads(self.by_size.contents, self.band_offsets, self.codes, spreads)
        return spreads

    @cached_property
    def room_for_pairs(self) -> Room:
        return Room(self.baskets_by_band, self.chance_factors(2), self.spreads)

    def slots_for(self, codes: Array) -> Int32s:
        """By code: the position among these distinct codes, or NO_SLOT."""
        slots = np.full(self.codes, NO_SLOT, np.int32)
        slots[codes] = np.arange(len(codes))
        return slots

    def holders(self, codes: Array) -> Holders:
        return self._holders(self.slots_for(codes), self.support[codes])

    def holders_of_any(self, slots: Int32s, count: int) -> Holders:
        """Where several codes share one of `count` slots. A basket is listed once, with its first such line."""
        wanted = np.flatnonzero(slots != NO_SLOT)
        return self._holders(slots, np.bincount(slots[wanted], self.support[wanted], count).astype(np.int64))

    def _holders(self, slots: Int32s, room: Int64s) -> Holders:
        starts = offsets_of(room)
        holders = Holders(
            starts=starts[:-1],
            ends=starts[:-1].copy(),
            baskets=np.empty(starts[-1], np.int32),
            lines=np.empty(starts[-1], np.int64),
        )
        list_holders(self.contents, slots, holders)
        return holders

    def by_band(self, holders: Holders) -> Array:
        """How many of each slot's baskets lie in each band."""
        counts = np.zeros((len(holders.starts), BANDS))
        count_by_band(holders, self.bands, counts)
        return counts


@step
def room_beside(absent: float, others_absent: float, spread: float) -> float:
    """Hájek's formula for samples of a fixed size: how far an item and some others crowd each other out.

    It takes the share of a band's baskets that lack the item, and the sum of those shares for the others.
    """
    return 1 - absent * others_absent / max(spread, 1e-9)


@kernel
def chance_of_pair(one: Array, other: Array, room: Room) -> float:
    """The baskets that would hold two items by chance, given each one's baskets by band."""
    chance = 0.0
    for band, baskets in enumerate(room.baskets):
        if room.factors[band]:
            free = room_beside(1 - one[band] / baskets, 1 - other[band] / baskets, room.spreads[band])
            chance += one[band] * other[band] * max(room.factors[band], free / baskets)
    return chance


@step
def fetch_ahead(contents: Contents, basket: int) -> None:
    """Begin to bring later baskets into the cache: the lines of a near one, and the offset of a further one."""
    offsets, items, tids = contents
    prefetch(offsets, tids[at(min(basket + 2 * BASKETS_AHEAD, len(tids) - 1))])
    prefetch(items, offsets[at(tids[at(min(basket + BASKETS_AHEAD, len(tids) - 1))])])


@step
def end_of_run(tids: Int64s, first: int) -> int:
    """Consecutive tids have consecutive lines, and one loop over those is several times as fast as one a basket."""
    end = first + 1
    while end < len(tids) and tids[at(end)] == tids[at(end - 1)] + 1:
        end += 1
    return end


@kernel
def count_items(contents: Contents, support: Int64s) -> None:
    offsets, items, tids = contents
    first = 0
    while first < len(tids):
        end = end_of_run(tids, first)
        for line in range(offsets[tids[first]], offsets[tids[end - 1] + 1]):
            support[at(items[at(line)])] += 1
        first = end


@kernel
def list_holders(contents: Contents, slots: Int32s, holders: Holders) -> None:
    offsets, items, tids = contents
    starts, ends, baskets, lines = holders
    first = 0
    while first < len(tids):
        basket, end = first, end_of_run(tids, first)
        for line in range(offsets[tids[first]], offsets[tids[end - 1] + 1]):
            slot = slots[at(items[at(line)])]
            if slot != NO_SLOT:
                while offsets[at(tids[at(basket)] + 1)] <= line:
                    basket += 1
                entry = ends[at(slot)]
                if entry == starts[at(slot)] or baskets[at(entry - 1)] != basket:
                    baskets[at(entry)] = basket
                    lines[at(entry)] = line
                    ends[at(slot)] = entry + 1
        first = end


@kernel
def find_spreads(contents: Contents, band_offsets: Int64s, codes: int, spreads: Array) -> None:
    """The baskets come band after band."""
    offsets, items, tids = contents
    for band in range(len(spreads)):
        baskets = band_offsets[band + 1] - band_offsets[band]
        if not baskets:
            continue
        support = np.zeros(codes, np.int32)
        lines = squares = 0
        for basket in range(band_offsets[band], band_offsets[band + 1]):
            fetch_ahead(contents, basket)
            for line in range(offsets[at(tids[at(basket)])], offsets[at(tids[at(basket)] + 1)]):
                code = at(items[at(line)])
                squares += 2 * support[code] + 1
                support[code] += 1
                lines += 1
        spreads[band] = (lines - squares / baskets) / baskets


@kernel
def count_by_band(holders: Holders, bands: Array, counts: Array) -> None:
    for slot in range(len(holders.starts)):
        for basket in holders.baskets[holders.starts[slot] : holders.ends[slot]]:
            counts[slot, bands[at(basket)]] += 1
