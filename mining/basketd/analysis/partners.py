"""Each product's partners: what its buyers also take, more often than baskets of the same size would by chance.

One pass over a product's baskets finds them, so those of every product cost about as much as counting all pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from basketd.analysis.bundles.counting import LEAST_LEAD, LEAST_TIMES_CHANCE, WALK_IN_SHARE
from basketd.analysis.purchases import NO_SLOT, Contents, Holders, Purchases, Room, chance_of_pair
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, kernel, step

FEWEST_CUSTOMERS = 3  # who bought both; fewer are an accident, or one household's habit
FALSE_PARTNERS = 0.25  # the most that luck may give a product, on average
LARGEST_BASKET = 2000  # items; the pairs in a larger one would take too long, and say nothing
NO_PARTNER = -1


class Partners(NamedTuple):
    """A row for each product, with its partners in no order. An unused place has NO_PARTNER."""

    codes: Int32s
    together: Int64s
    chance: Array  # the baskets that would hold both by chance


class Candidates(NamedTuple):
    """The products that sell often enough to have or to be a partner, by slot."""

    slots: Int32s  # by code
    codes: Int64s
    by_band: Array  # their baskets in each band of size
    room: Room


def find_partners(purchases: Purchases, codes: Array, most: int, budget: Budget) -> Partners:
    """For each of these products, the `most` partners that share the most baskets with it beyond chance."""
    purchases, customers = _by_customer(purchases.take(purchases.sizes <= LARGEST_BASKET))
    common = np.flatnonzero(purchases.support >= FEWEST_CUSTOMERS)
    holders = purchases.holders(common)
    candidates = Candidates(
        slots=purchases.slots_for(common),
        codes=common,
        by_band=purchases.by_band(holders),
        room=purchases.room_for_pairs,
    )
    shape = (len(codes), most)
    found = Partners(np.full(shape, NO_PARTNER, np.int32), np.zeros(shape, np.int64), np.zeros(shape))
    count_partners(purchases.contents, customers, holders, candidates, candidates.slots[codes], found, budget.halt)
    budget.check()
    return found


def _by_customer(purchases: Purchases) -> tuple[Purchases, Int64s]:
    """The baskets customer by customer, and each one's customer as a number. An unknown customer is a new one."""
    numbers = np.arange(len(purchases))
    if purchases.view.customers is None:
        return purchases, numbers
    customers = purchases.view.customers[purchases.tids]
    who, first, which, visits = np.unique(customers, return_index=True, return_inverse=True, return_counts=True)
    is_known = (who != 0) & (visits <= WALK_IN_SHARE * len(purchases))
    numbers = np.where(is_known[which], first[which], numbers)
    order = np.argsort(numbers, kind="stable")
    return purchases.take(order), numbers[order]


@kernel
def count_partners(
    contents: Contents,
    customers: Int64s,
    holders: Holders,
    candidates: Candidates,
    asked: Int32s,
    found: Partners,
    halt: Int64s,
) -> None:
    """Count what else is in the baskets of each slot that is `asked` about, and offer it as a partner."""
    offsets, items, tids = contents
    slots = len(candidates.codes)
    together = np.zeros(slots, np.int64)
    buyers = np.zeros(slots, np.int64)
    last_buyer = np.full(slots, -1)
    met = np.empty(slots, np.int32)
    for row, slot in enumerate(asked):
        if slot == NO_SLOT or halt[0]:
            continue
        count = 0
        for basket in holders.baskets[holders.starts[slot] : holders.ends[slot]]:
            customer = customers[at(basket)]
            for line in range(offsets[at(tids[at(basket)])], offsets[at(tids[at(basket)] + 1)]):
                other = candidates.slots[at(items[at(line)])]
                if other == NO_SLOT:
                    continue
                if not together[at(other)]:
                    met[at(count)] = other
                    count += 1
                together[at(other)] += 1
                buyers[at(other)] += last_buyer[at(other)] != customer
                last_buyer[at(other)] = customer
        for other in met[:count]:
            if other != slot and buyers[other] >= FEWEST_CUSTOMERS:
                offer(candidates, slot, other, together[other], found, row)
            together[other] = 0
            buyers[other] = 0
            last_buyer[other] = -1


@step
def offer(candidates: Candidates, slot: int, other: int, together: int, found: Partners, row: int) -> None:
    """If the pair beats chance, it takes the place of the row's weakest partner."""
    weakest = 0
    lowest = np.inf
    for place in range(found.codes.shape[1]):
        extra = found.together[row, place] - found.chance[row, place]
        if extra < lowest:
            weakest = place
            lowest = extra
    if together <= lowest:
        return
    rough_chance = 0.0
    for band, factor in enumerate(candidates.room.factors):
        rough_chance += candidates.by_band[slot, band] * candidates.by_band[other, band] * factor
    if together < LEAST_TIMES_CHANCE * rough_chance:
        return
    chance = chance_of_pair(candidates.by_band[slot], candidates.by_band[other], candidates.room)
    if together < LEAST_LEAD * chance or together - chance <= lowest:
        return
    # An upper bound on the Poisson probability of so many. Each candidate had that chance to be a false partner.
    log_p = together * math.log(chance) - chance - math.lgamma(together + 1) - math.log1p(-chance / (together + 1))
    if log_p <= math.log(FALSE_PARTNERS / len(candidates.codes)):
        found.codes[row, weakest] = candidates.codes[other]
        found.together[row, weakest] = together
        found.chance[row, weakest] = chance
