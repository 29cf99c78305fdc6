"""How strongly what is in a basket points to each other product."""

from typing import NamedTuple

import numpy as np

from basketd.analysis.purchases import Contents, Holders
from basketd.numeric.arrays import Array, Int32s
from basketd.numeric.jit import at, kernel

FEWEST_TOGETHER = 3  # baskets; fewer are an accident
MOST_VOTERS = 1500  # the latest baskets of an item; more would only take longer
DOUBT = 20  # an item in so many baskets is believed by half
SIZE_POWER = 0.625
LARGEST_BASKET = 250  # items; a larger one costs much and weighs next to nothing
WEIGHTS = np.arange(-1.0, LARGEST_BASKET).clip(1) ** -SIZE_POWER
"""By size. Two items in a small basket have more to do with each other than two in a full trolley."""


class Votes(NamedTuple):
    """By code, but for `voted`, which lists the codes that have any."""

    voted: Int32s
    total: Array
    strongest: Array
    strongest_slot: Int32s

    @classmethod
    def none(cls, codes: int) -> "Votes":
        return cls(
            voted=np.empty(codes, np.int32),
            total=np.zeros(codes, np.float32),
            strongest=np.zeros(codes, np.float32),
            strongest_slot=np.empty(codes, np.int32),
        )


@kernel
def cast_votes(contents: Contents, holders: Holders, weights: Array, votes: Votes) -> int:
    """Each slot gives each product the square of the weighted share of its baskets that hold it.

    Squaring lets one close partner outweigh many loose ones. Returns how many products got a vote.
    """
    offsets, items, tids = contents
    together = np.zeros(len(votes.total), np.int32)
    weighted = np.zeros(len(votes.total), np.float32)
    met = np.empty(len(votes.total) + 1, np.int32)
    voted = 0
    for slot in range(len(holders.starts)):
        found = baskets = 0
        whole = 0.0
        for basket in holders.baskets[max(holders.starts[slot], holders.ends[slot] - MOST_VOTERS) : holders.ends[slot]]:
            start, end = offsets[at(tids[at(basket)])], offsets[at(tids[at(basket)] + 1)]
            if end - start < len(weights):
                weight = weights[end - start]
                baskets += 1
                whole += weight
                for line in range(start, end):
                    code = at(items[at(line)])
                    met[at(found)] = code
                    found += together[code] == 0
                    together[code] += 1
                    weighted[code] += weight
        for code in met[:found]:
            if together[code] >= FEWEST_TOGETHER:
                vote = (weighted[code] / whole * baskets / (baskets + DOUBT)) ** 2
                if not votes.total[code]:
                    votes.voted[voted] = code
                    voted += 1
                votes.total[code] += vote
                if vote > votes.strongest[code]:
                    votes.strongest[code] = vote
                    votes.strongest_slot[code] = slot
            together[code] = 0
            weighted[code] = 0
    return voted
