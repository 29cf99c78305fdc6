"""Count every pair of items, and keep the most valuable few of each item. No table of all pairs is ever held."""

from typing import NamedTuple

import numpy as np

from basketd.analysis.bundles.counting import LEAST_TIMES_CHANCE
from basketd.analysis.purchases import BASKETS_AHEAD, Holders
from basketd.dataset.catalog import NO_GROUP
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.numeric.jit import at, kernel, prefetch, step

LEAST_DEVIATIONS = 2.0  # above chance: a pair with fewer is not worth a test
START, END = 0, 1


class Items(NamedTuple):
    """The items that may be paired, by slot."""

    holders: Holders
    by_band: Array
    prices: Array
    groups: Int32s  # two items of one group are not paired
    fewest: int  # baskets that a pair needs


class Nominees(NamedTuple):
    """Row `r` has the best partners of slot `first + r` among the slots before it. An unused place is worth 0."""

    first: int
    partners: Int32s
    worths: Array

    def part(self, start: int, end: int) -> "Nominees":
        return Nominees(self.first + start, self.partners[start:end], self.worths[start:end])


@kernel
def nominate_pairs(items: Items, offsets: Int64s, factors: Array, nominees: Nominees, halt: Int64s) -> None:
    """Each item in turn meets those that were put into its baskets before it, and is then put in itself.

    `offsets` give each basket room for its items.
    """
    holders = items.holders
    slots = nominees.first + len(nominees.worths)
    contents = np.empty(offsets[-1], np.int32)
    places = np.empty((len(offsets) - 1, 2), np.int64)  # each basket's start and end, in one line of the cache
    for basket in range(len(places)):
        places[basket, START] = offsets[basket]
        places[basket, END] = offsets[basket]
    together = np.zeros(slots, np.int64)  # counts from `zero`, which rises with each item, so none is ever cleared
    often = np.empty(slots, np.int32)
    last = len(holders.baskets) - 1
    for slot in range(slots):
        if halt[0]:
            return
        zero = slot << 32
        found = 0
        for entry in range(holders.starts[slot], holders.ends[slot]):
            prefetch(places, 2 * holders.baskets[at(min(entry + 2 * BASKETS_AHEAD, last))])
            prefetch(contents, places[at(holders.baskets[at(min(entry + BASKETS_AHEAD, last))]), START])
            basket = at(holders.baskets[at(entry)])
            end = places[basket, END]
            for place in range(places[basket, START] if slot >= nominees.first else end, end):
                other = contents[at(place)]
                count = max(together[at(other)], zero) + 1
                together[at(other)] = count
                if count == zero + items.fewest:
                    often[found] = other
                    found += 1
            contents[at(end)] = slot
            places[basket, END] = end + 1
        for other in often[:found]:
            offer(items, slot, other, together[other] - zero, factors, nominees)


@step
def offer(items: Items, slot: int, other: int, support: int, factors: Array, nominees: Nominees) -> None:
    """If the pair beats chance, it takes the place of the slot's least valuable nominee.

    Of equal worths the lower slot stays, so the order in which pairs are offered does not matter.
    """
    if items.groups[slot] != NO_GROUP and items.groups[slot] == items.groups[other]:
        return
    chance = 0.0
    for band in range(len(factors)):
        chance += items.by_band[slot, band] * items.by_band[other, band] * factors[band]
    if support < LEAST_TIMES_CHANCE * chance or support < chance + LEAST_DEVIATIONS * np.sqrt(chance):
        return
    worth = (support - chance) * (items.prices[slot] + items.prices[other])
    row = slot - nominees.first
    least = 0
    for place in range(nominees.worths.shape[1]):
        if _is_worse(nominees, row, place, nominees.worths[row, least], nominees.partners[row, least]):
            least = place
    if _is_worse(nominees, row, least, worth, other):
        nominees.worths[row, least] = worth
        nominees.partners[row, least] = other


@step
def _is_worse(nominees: Nominees, row: int, place: int, worth: float, partner: int) -> bool:
    own = nominees.worths[row, place]
    return bool(own < worth or (own == worth and nominees.partners[row, place] > partner))
