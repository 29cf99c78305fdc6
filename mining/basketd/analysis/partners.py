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
from basketd.numeric.jit import at, kernel, step, take_ticket
from basketd.numeric.threads import run_all, threads_for

FEWEST_CUSTOMERS = 3  # who bought both; fewer are an accident, or one household's habit
FALSE_PARTNERS = 0.25  # the most that luck may give a product, on average
LARGEST_BASKET = 2000  # items; the pairs in a larger one would take too long, and say nothing
NO_PARTNER = -1
UNKNOWN = 0  # customer
STEPS_A_BASKET = 20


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
    purchases = purchases.take(purchases.sizes <= LARGEST_BASKET)
    common = np.flatnonzero(purchases.support >= FEWEST_CUSTOMERS)
    holders = purchases.holders(common)
    candidates = Candidates(
        slots=purchases.slots_for(common),
        codes=common,
        by_band=purchases.by_band(holders),
        room=purchases.room_for_pairs,
    )
    asked = candidates.slots[codes]
    customers = _customers(purchases)
    shape = (len(codes), most)
    found = Partners(np.full(shape, NO_PARTNER, np.int32), np.zeros(shape, np.int64), np.zeros(shape))
    tickets = np.zeros(1, np.int64)
    budget.follow("Looking for partners", tickets, len(codes))

    def work(_: int) -> None:
        count_partners(purchases.contents, customers, holders, candidates, asked, found, tickets, budget.halt)

    run_all(work, threads_for(STEPS_A_BASKET * int(purchases.support[codes].sum()), budget.threads))
    budget.check()
    return found


def _customers(purchases: Purchases) -> Int64s:
    """Each basket's, or UNKNOWN. So is one who has a large share of all baskets, and must stand for walk-ins."""
    if purchases.view.customers is None:
        return np.full(len(purchases), UNKNOWN)
    customers = purchases.view.customers[purchases.tids]
    who, visits = np.unique(customers, return_counts=True)
    return np.where(np.isin(customers, who[visits > WALK_IN_SHARE * len(purchases)]), UNKNOWN, customers)


@kernel
def count_partners(
    contents: Contents,
    customers: Int64s,
    holders: Holders,
    candidates: Candidates,
    asked: Int32s,
    found: Partners,
    tickets: Int64s,
    halt: Int64s,
) -> None:
    """Count what else is in the baskets of each slot that is `asked` about, and offer it as a partner."""
    offsets, items, tids = contents
    slots = len(candidates.codes)
    together = np.zeros(slots, np.int64)
    buyers = np.zeros(slots, np.int64)
    first_buyers = np.empty((slots, FEWEST_CUSTOMERS), np.int64)
    met = np.empty(slots, np.int32)
    for _ in range(len(asked)):
        row = take_ticket(tickets)
        if row >= len(asked) or halt[0]:
            break
        slot = asked[row]
        if slot == NO_SLOT:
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
                if buyers[at(other)] < FEWEST_CUSTOMERS:
                    add_buyer(customer, other, buyers, first_buyers)
        for other in met[:count]:
            if other != slot and buyers[other] >= FEWEST_CUSTOMERS:
                offer(candidates, slot, other, together[other], found, row)
            together[other] = 0
            buyers[other] = 0


@step
def add_buyer(customer: int, slot: int, buyers: Int64s, first_buyers: Int64s) -> None:
    """Count a customer who is not among the slot's first few yet. An unknown customer is a new one."""
    count = buyers[at(slot)]
    is_new = True
    for place in range(count):
        is_new &= first_buyers[at(slot), place] != customer
    first_buyers[at(slot), at(count)] = customer
    buyers[at(slot)] += is_new or customer == UNKNOWN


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
