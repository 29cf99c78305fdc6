"""The items of a span that sell often enough to be in a bundle."""

import numpy as np

from basketd.analysis.charges import Charge, charges_by_figures, fewest_judged, is_named_as_charge
from basketd.analysis.purchases import Holders, Purchases
from basketd.dataset.catalog import Catalog
from basketd.dataset.spread import basket_pass
from basketd.numeric.arrays import Array, Int64s, joined_ranges
from basketd.numeric.jit import at, kernel, prefetch, scramble, step
from basketd.sales.baskets import ONE

LINES_PRICED = 50  # the latest of an item
LINES_AHEAD = 64  # how early a line's value is asked for


class Assortment:
    """`codes` lists them, best sellers first and then by id. `prices` are median line values, by code."""

    def __init__(self, span: Purchases, catalog: Catalog, fewest: int, threads: int | None) -> None:
        self.fewest = fewest  # baskets
        self.span = span
        self.catalog = catalog
        span.sort_during(self._list_items, threads)

    def _list_items(self) -> None:
        span = self.span
        codes = np.flatnonzero(span.support >= self.fewest)
        self.codes = codes[np.lexsort((self.catalog.order_among(codes), -span.support[codes]))]
        self.slots = span.slots_for(self.codes)
        self.holders = span.holders(self.codes)
        self.prices = np.zeros(span.codes + 1)  # the last is NO_ITEM's
        self.prices[self.codes] = median_values(span, self.holders)

    def charges_among(self, codes: Array) -> dict[int, Charge]:
        judged = codes[(self.span.support[codes] >= fewest_judged(self.span)) | (self.prices[codes] <= 0)]
        verdicts = charges_by_figures(self.span, self.holders.take(self.slots[judged]))
        charges = {code: charge for code, charge in zip(judged.tolist(), verdicts, strict=True) if charge}
        named = (code for code in codes.tolist() if is_named_as_charge(self.catalog.plain_name(code)))
        return charges | dict.fromkeys(named, Charge.NAMED)

    def unit_prices(self, codes: Array) -> Array:
        """What one of each usually costs."""
        return median_prices(self.span, self.holders.take(self.slots[codes]))


@basket_pass
def median_values(span: Purchases, holders: Holders) -> Array:
    """Of each item's lines."""
    return _medians(span.view.utilities, holders)


@basket_pass
def median_prices(span: Purchases, holders: Holders) -> Array:
    """Of one of each item, in its latest lines."""
    sizes = (holders.ends - holders.starts).clip(max=LINES_PRICED)
    offsets, entries = joined_ranges(holders.ends - sizes, sizes)
    lines = holders.lines[entries]
    values = span.view.utilities[lines]
    if (quantities := span.view.quantities) is not None:
        values = (values / quantities[lines].clip(1) * ONE).astype(np.int64)
    return _medians(values, holders._replace(starts=offsets[:-1], ends=offsets[1:], lines=np.arange(len(values))))


def _medians(values: Int64s, holders: Holders) -> Array:
    """Of the values of each slot's lines. Each has some."""
    medians = np.zeros(len(holders.starts))
    room = np.empty((holders.ends - holders.starts).max(initial=0), np.int64)
    find_medians(values, holders, room, medians)
    return medians


@kernel
def find_medians(values: Int64s, holders: Holders, room: Int64s, medians: Array) -> None:
    last = len(holders.lines) - 1
    for slot in range(len(medians)):
        start = holders.starts[slot]
        count = holders.ends[slot] - start
        for place in range(count):
            prefetch(values, holders.lines[at(min(start + place + LINES_AHEAD, last))])
            room[at(place)] = values[at(holders.lines[at(start + place)])]
        lower = select(room, 0, count, (count - 1) // 2)
        upper = lower if count % 2 else select(room, 0, count, count // 2)
        medians[slot] = lower / 2 + upper / 2


@step
def select(values: Int64s, start: int, end: int, place: int) -> int:
    """The value that sorting would put at `place`. Most lines of an item have one price, so equal values go at once."""
    while True:
        pivot = values[start + np.int64(scramble(end - start) % np.uint64(end - start))]
        below = move_to_front(values, start, end, pivot)
        if place < below:
            end = below
            continue
        start = move_to_front(values, below, end, pivot + 1)
        if place < start:
            return int(pivot)


@step
def move_to_front(values: Int64s, start: int, end: int, bound: int) -> int:
    """Move the values that are below `bound`, and return where they end."""
    for position in range(start, end):
        value = values[at(position)]
        values[at(position)] = values[at(start)]
        values[at(start)] = value
        start += value < bound
    return start
