"""How strongly what is in a basket points to each other product."""

import math
from typing import NamedTuple

import numpy as np

from basketd.analysis.purchases import BASKETS_AHEAD, NO_SLOT, Contents, Holders
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.numeric.jit import at, kernel, prefetch, step

FEWEST_TOGETHER = 3  # baskets; fewer are an accident
MOST_VOTERS = 1500  # the latest baskets of an item; more would only take longer
DOUBT = 20  # an item in so many baskets is believed by half
POPULARITY_FLOOR = 10  # baskets added to a product's own, so that the rarest gain little by being rare
SURE = 5  # standard deviations
SIZE_POWER = 0.625
LARGEST_BASKET = 250  # items; a larger one costs much and weighs next to nothing
WEIGHTS = np.arange(-1.0, LARGEST_BASKET).clip(1) ** -SIZE_POWER
"""By size. Two items in a small basket have more to do with each other than two in a full trolley."""


class Sales(NamedTuple):
    """How well each product sells, whatever is in the basket."""

    support: Int64s  # by code
    lines: int  # the sum of those
    squares: float  # and of their squares
    lately: Int64s  # by code: its baskets of the last weeks
    rivals: Int64s  # the best sellers, which a partner has to beat


class Voters(NamedTuple):
    """The basket's items, or their groups."""

    holders: Holders
    slots: Int32s  # by code


class Votes(NamedTuple):
    """By code, but for `voted`, which lists the candidates, and their `scores`."""

    voted: Int32s
    scores: Array
    total: Array
    strongest: Array
    strongest_slot: Int32s  # NO_SLOT for a best seller that has no vote

    @classmethod
    def none(cls, codes: int) -> "Votes":
        return cls(
            voted=np.empty(codes, np.int32),
            scores=np.empty(codes),
            total=np.zeros(codes, np.float32),
            strongest=np.zeros(codes, np.float32),
            strongest_slot=np.empty(codes, np.int32),
        )


class Company(NamedTuple):
    """What is in one voter's baskets. By code, but for `met`, which lists the codes that are."""

    met: Int32s
    together: Int32s
    weighted: Array


class Looked(NamedTuple):
    """Sums over one voter's baskets."""

    met: int
    baskets: int
    weight: float
    places: float  # for other items, each with its basket's weight
    variance: float  # of the weighted counts of all products, were those places filled by chance


@kernel
def cast_votes(contents: Contents, voters: Voters, sales: Sales, weights: Array, votes: Votes) -> int:
    """Each voter gives each product the square of the weighted share of its baskets that hold it.

    Squaring lets one close partner outweigh many loose ones. As far as a voter is not trusted, the share is the one
    that the product's own sales would give. Returns the number of candidates.
    """
    codes = len(votes.total)
    company = Company(np.empty(codes + 1, np.int32), np.zeros(codes, np.int32), np.zeros(codes, np.float32))
    voted = 0
    for_selling = 0.0  # the votes that every product gets, for each unit of its squared support
    for slot in range(len(voters.holders.starts)):
        looked = look_at_baskets(contents, voters.holders, slot, weights, company)
        if not looked.baskets:
            continue
        trust, by_chance = trust_in(voters, slot, sales, company, looked)
        scale = looked.baskets / (looked.baskets + DOUBT) / looked.weight
        for_selling += ((1 - trust) * by_chance * scale) ** 2
        for place in range(looked.met):
            code = at(company.met[at(place)])
            if company.together[code] >= FEWEST_TOGETHER and sales.lately[code]:
                usual = (1 - trust) * by_chance * sales.support[code]
                vote = ((usual + trust * company.weighted[code]) ** 2 - usual**2) * scale**2
                if not votes.total[code]:
                    votes.voted[at(voted)] = code
                    voted += 1
                votes.total[code] += vote
                if vote > votes.strongest[code]:
                    votes.strongest[code] = vote
                    votes.strongest_slot[code] = slot
            company.together[code] = 0
            company.weighted[code] = 0
    return find_scores(votes, voted, for_selling, sales)


@step
def look_at_baskets(contents: Contents, holders: Holders, slot: int, weights: Array, company: Company) -> Looked:
    offsets, items, tids = contents
    met = 0
    baskets = 0
    whole = 0.0
    places = 0.0
    variance = 0.0
    last = holders.ends[slot] - 1
    for entry in range(max(holders.starts[slot], holders.ends[slot] - MOST_VOTERS), last + 1):
        prefetch(offsets, tids[at(holders.baskets[at(min(entry + BASKETS_AHEAD, last))])])
        prefetch(items, offsets[at(tids[at(holders.baskets[at(min(entry + BASKETS_AHEAD // 2, last))])])])
        tid = tids[at(holders.baskets[at(entry)])]
        start = offsets[at(tid)]
        size = offsets[at(tid + 1)] - start
        if size < len(weights):
            weight = weights[at(size)]
            baskets += 1
            whole += weight
            places += weight * (size - 1)
            variance += weight**2 * (size - 1)
            for line in range(start, start + size):
                code = at(items[at(line)])
                company.met[at(met)] = code
                met += company.together[code] == 0
                company.together[code] += 1
                company.weighted[code] += weight
    return Looked(met, baskets, whole, places, variance)


@step
def trust_in(voters: Voters, slot: int, sales: Sales, company: Company, looked: Looked) -> tuple[float, float]:
    """From 0, if its baskets differ from all others only as much as chance would have it, to 1 beyond all doubt.

    Few baskets cannot show that a voter is like all others, so they leave it some trust. Also returns the weighted
    count that chance would give a product, for each basket of its support.
    """
    other_lines = float(sales.lines)
    other_squares = sales.squares
    seen_squares = 0.0
    agreement = 0.0
    for place in range(looked.met):
        code = at(company.met[at(place)])
        support = float(sales.support[code])
        if voters.slots[code] == slot:
            other_lines -= support
            other_squares -= support**2
        else:
            seen_squares += float(company.weighted[code]) ** 2
            agreement += company.weighted[code] * support
    by_chance = looked.places / max(other_lines, 1)
    deviation = seen_squares - 2 * by_chance * agreement + by_chance**2 * other_squares
    luck = looked.variance * math.sqrt(2 * max(other_squares, 1)) / max(other_lines, 1)  # its standard deviation
    beyond_chance = (deviation - looked.variance) / max(SURE * luck, 1e-9)
    return min(1.0, max(beyond_chance, DOUBT / (DOUBT + looked.baskets))), by_chance


@step
def find_scores(votes: Votes, voted: int, for_selling: float, sales: Sales) -> int:
    """Score the products with votes, and add the best sellers that beat one of them. Returns how many there are."""
    weakest = np.inf
    for place in range(voted):
        code = at(votes.voted[at(place)])
        votes.scores[at(place)] = score_of(votes.total[code], sales.support[code], for_selling)
        weakest = min(weakest, votes.scores[at(place)])
    for rival in sales.rivals:
        score = score_of(0.0, sales.support[rival], for_selling)
        if not votes.total[rival] and score > weakest:
            votes.voted[voted] = rival
            votes.scores[voted] = score
            votes.strongest_slot[rival] = NO_SLOT
            voted += 1
    return voted


@step
def score_of(votes: float, support: int, for_selling: float) -> float:
    """Votes are divided by the root of a product's own sales, or bananas would go with everything."""
    return (votes + for_selling * float(support) ** 2) / math.sqrt(support + POPULARITY_FLOOR)
