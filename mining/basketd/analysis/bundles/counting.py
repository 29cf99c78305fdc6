"""Exact counts for given sets: their baskets, the baskets that chance would give them, and their customers.

Baskets are taken a block at a time, with one bit for each in a row for each item, so memory does not grow with them.
"""

from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from basketd.analysis.purchases import BANDS, STEPS_OF_A_LINE, Contents, Purchases, fetch_ahead, room_beside
from basketd.dataset.spread import basket_pass
from basketd.numeric.arrays import Array, Bits, Bools, Int32s, Int64s
from basketd.numeric.jit import at, bit_of, kernel, lowest_bit, popcount, step, take_ticket
from basketd.numeric.threads import run_all, threads_for

LARGEST_SET = 6
LEAST_TIMES_CHANCE = 1.5  # the rough chance
LEAST_LEAD = 1.1  # times chance itself: its formula is not exact, and enough baskets would show any gap
WORDS = 72  # of an item's row. With a power of two, all rows would compete for the same few places in the cache
BLOCK = 64 * WORDS  # baskets
NO_ITEM = -1
WALK_IN_SHARE = 0.5  # a customer with more of the baskets, and of the products, is the till's account for everybody

Sets = Int32s
"""A row of LARGEST_SET codes for each set, filled up with NO_ITEM."""


class Counts(NamedTuple):
    """For each set. Chance is reckoned among baskets of like size, for the item that adds least to the others.

    The rest of a set takes up places in a basket, which `rough_chance` allows for. It only picks what to test: an item
    that is in most baskets is hardly crowded out, so by that figure coffee goes with everything in a café. `chance`
    allows for that too, and is never lower.
    """

    support: Int64s
    rough_chance: Array
    chance: Array

    def take(self, rows: Array) -> "Counts":
        return Counts._make(column[rows] for column in self)

    @property
    def times_chance(self) -> Array:
        """NaN where chance gives no basket."""
        times: Array = np.divide(
            self.support, self.chance, out=np.full(len(self.chance), np.nan), where=self.chance > 0
        )
        return times

    def beat_chance(self, fewest: int) -> Bools:
        return (self.support >= fewest) & (self.support >= LEAST_TIMES_CHANCE * self.rough_chance)


class Repeats(NamedTuple):
    """For each set, its baskets that were not their customer's first with it."""

    of_all: Int64s
    of_keenest: Int64s  # of the one customer who bought it most often

    def joined(self, other: "Repeats") -> "Repeats":
        """With those of other customers."""
        return Repeats(self.of_all + other.of_all, np.maximum(self.of_keenest, other.of_keenest))


class Subsets(NamedTuple):
    """All that must be counted to judge some sets: those sets first, then their items, then each without an item."""

    sets: Sets
    sizes: Int64s  # of the sets that are judged
    of_item: Int64s  # by set and place: the row of that item alone
    of_rest: Int64s  # and the row of the set without it

    @classmethod
    def of(cls, sets: Sets) -> "Subsets":
        sizes = sizes_of(sets)
        is_filled = sets != NO_ITEM
        codes, slots = np.unique(sets[is_filled], return_inverse=True)
        items = np.full((len(codes), LARGEST_SET), NO_ITEM, np.int32)
        items[:, 0] = codes
        of_item = np.zeros(sets.shape, np.int64)
        of_item[is_filled] = len(sets) + slots

        rows, places = np.nonzero(is_filled & (sizes > 2)[:, None])
        rests = sets[rows]
        rests[np.arange(len(rows)), places] = sets[rows, sizes[rows] - 1]
        rests[np.arange(len(rows)), sizes[rows] - 1] = NO_ITEM
        of_rest = np.zeros(sets.shape, np.int64)
        of_rest[:, :2] = of_item[:, [1, 0]]  # the rest of a pair is its other item
        of_rest[rows, places] = len(sets) + len(items) + np.arange(len(rows))
        return cls(sets=np.concatenate([sets, items, rests]), sizes=sizes, of_item=of_item, of_rest=of_rest)

    def counts(self, tally: Int32s, bands: "Bands") -> Counts:
        """From the `tally_sets` of `self.sets`."""
        counts = Counts(np.zeros(len(self.sizes), np.int64), np.zeros(len(self.sizes)), np.zeros(len(self.sizes)))
        find_chances(self, tally, bands, counts)
        return counts


class Bands(NamedTuple):
    """What chance depends on, apart from the sets' own baskets."""

    baskets: Int64s
    factors: Array  # by the size of a set, and band
    spreads: Array

    @classmethod
    def of(cls, purchases: Purchases) -> "Bands":
        factors = np.array([purchases.chance_factors(size) for size in range(LARGEST_SET + 1)])
        return cls(baskets=purchases.baskets_by_band, factors=factors, spreads=purchases.spreads)


class Block(NamedTuple):
    """One thread's room to count in."""

    slots: Int32s  # by code: its row of bits. Row 0 takes the items that are in no set, which spares a test a line
    members: Int32s  # the sets, as slots
    sizes: Int64s
    bits: Bits
    common: Bits  # room for the AND of some rows

    @classmethod
    def of(cls, purchases: Purchases, sets: Sets) -> "Block":
        is_member = np.zeros(purchases.codes + 1, np.bool_)  # the last is NO_ITEM's
        is_member[sets] = True
        codes = np.flatnonzero(is_member[:-1])
        slots = purchases.slots_for(codes) + 1
        bits = np.zeros((len(codes) + 1, WORDS), np.uint64)
        return cls(slots=slots, members=slots[sets], sizes=sizes_of(sets), bits=bits, common=np.zeros(WORDS, np.uint64))


def sizes_of(sets: Sets) -> Int64s:
    sizes: Int64s = np.count_nonzero(sets != NO_ITEM, axis=1)
    return sizes


def members_of(sets: Sets) -> list[list[int]]:
    return [row[:size] for row, size in zip(sets.tolist(), sizes_of(sets).tolist(), strict=True)]


def count_sets(purchases: Purchases, sets: Sets, threads: int | None = 1) -> Counts:
    subsets = Subsets.of(sets)
    return subsets.counts(tally_sets(purchases, subsets.sets, threads), Bands.of(purchases))


@basket_pass
def tally_sets(purchases: Purchases, sets: Sets, threads: int | None) -> Int32s:
    """By band and set, the baskets that hold it. The tallies of any parts of the baskets add up."""
    contents = purchases.by_size.contents
    runs = [
        (band, first, min(first + BLOCK, end))
        for band, (start, end) in enumerate(pairwise(purchases.band_offsets.tolist()))
        for first in range(start, end, BLOCK)
    ]
    largest_first = np.array(runs[::-1], np.int64).reshape(-1, 3)
    tickets = np.zeros(1, np.int64)

    def tally_some(_: int) -> Int32s:
        tally = np.zeros((BANDS, len(sets)), np.int32)
        tally_runs(contents, largest_first, tickets, Block.of(purchases, sets), tally)
        return tally

    return reduce(np.add, run_all(tally_some, threads_for(STEPS_OF_A_LINE * purchases.lines, threads)))


@basket_pass
def count_repeats(purchases: Purchases, sets: Sets, threads: int | None = 1) -> Repeats:
    """A basket without a customer is taken for a new customer's. Each thread takes some of the customers."""
    regulars, customers = _by_regular_customer(purchases)
    threads = threads_for(STEPS_OF_A_LINE * regulars.lines, threads)
    middles = customers[len(customers) * np.arange(1, threads) // threads]
    edges = [0, *customers.searchsorted(middles).tolist(), len(customers)]

    def count_some(number: int) -> Repeats:
        part = slice(edges[number], edges[number + 1])
        repeats = Repeats(np.zeros(len(sets), np.int64), np.zeros(len(sets), np.int64))
        count_by_customer(regulars.take(part).contents, customers[part], Block.of(purchases, sets), repeats)
        return repeats

    return reduce(Repeats.joined, run_all(count_some, threads))


def _by_regular_customer(purchases: Purchases) -> tuple[Purchases, Int64s]:
    """The baskets of those who came more than once, customer by customer, and each basket's customer."""
    in_order, customers = purchases.by_customer
    who, visits = np.unique(customers, return_counts=True)
    is_regular = (who != 0) & (visits > 1)
    for place in np.flatnonzero(is_regular & (visits > WALK_IN_SHARE * len(purchases))):
        bought = in_order.take(customers == who[place]).support
        is_regular[place] = np.count_nonzero(bought) <= WALK_IN_SHARE * np.count_nonzero(purchases.support)
    is_kept = np.repeat(is_regular, visits)
    return in_order.take(is_kept), customers[is_kept]


@step
def fill_block(contents: Contents, first: int, end: int, block: Block) -> int:
    """Set the bits of the baskets `first:end`, and return the number of words that they take."""
    offsets, items, tids = contents
    words = (end - first + 63) // 64
    for slot in range(len(block.bits)):
        for word in range(words):
            block.bits[at(slot), at(word)] = 0
    for position in range(end - first):
        fetch_ahead(contents, first + position)
        tid = tids[at(first + position)]
        for line in range(offsets[at(tid)], offsets[at(tid + 1)]):
            block.bits[at(block.slots[at(items[at(line)])]), at(position >> 6)] |= bit_of(position)
    return words


@step
def intersect(block: Block, row: int, words: int) -> int:
    """Find the baskets that hold a set, and return their number."""
    first = at(block.members[at(row), 0])
    last = at(block.members[at(row), at(block.sizes[at(row)] - 1)])
    for word in range(words):
        block.common[at(word)] = block.bits[first, at(word)] & block.bits[last, at(word)]
    for place in range(1, block.sizes[at(row)] - 1):
        slot = at(block.members[at(row), at(place)])
        for word in range(words):
            block.common[at(word)] &= block.bits[slot, at(word)]
    count = 0
    for word in range(words):
        count += popcount(block.common[at(word)])
    return count


@kernel
def tally_runs(contents: Contents, runs: Int64s, tickets: Int64s, block: Block, tally: Int32s) -> None:
    """A run is a band, and the first and the end of some of its baskets. Threads share them out."""
    run = take_ticket(tickets)
    while run < len(runs):
        band = runs[run, 0]
        words = fill_block(contents, runs[run, 1], runs[run, 2], block)
        for row in range(len(block.sizes)):
            tally[at(band), at(row)] += intersect(block, row, words)
        run = take_ticket(tickets)


@kernel
def find_chances(subsets: Subsets, tally: Int32s, bands: Bands, counts: Counts) -> None:
    """Each member in turn is taken to be independent of the rest of the set. The highest chance counts."""
    for row, size in enumerate(subsets.sizes):
        for band in range(len(tally)):
            counts.support[row] += tally[band, row]
        for place in range(size):
            rough_chance, chance = chances_beside(subsets, row, place, tally, bands)
            counts.rough_chance[row] = max(counts.rough_chance[row], rough_chance)
            counts.chance[row] = max(counts.chance[row], chance)


@step
def chances_beside(subsets: Subsets, row: int, place: int, tally: Int32s, bands: Bands) -> tuple[float, float]:
    """The rough chance, and the chance, that one item meets the rest of its set."""
    size = subsets.sizes[row]
    rough_chance = 0.0
    chance = 0.0
    for band, baskets in enumerate(bands.baskets):
        factor = bands.factors[size, band]
        if factor:
            all_held = 0
            for member in range(size):
                all_held += tally[at(band), at(subsets.of_item[row, member])]
            with_item = float(tally[at(band), at(subsets.of_item[row, place])])
            with_rest = tally[at(band), at(subsets.of_rest[row, place])]
            others_absent = size - 1 - (all_held - with_item) / baskets
            room = room_beside(1 - with_item / baskets, others_absent, bands.spreads[band])
            rough_chance += with_item * with_rest * factor
            chance += with_item * with_rest * max(factor, room / baskets)
    return rough_chance, chance


@kernel
def count_by_customer(contents: Contents, customers: Int64s, block: Block, repeats: Repeats) -> None:
    """The baskets come customer by customer."""
    latest = np.zeros(len(block.sizes), np.int64)  # for each set, the customer who last had it
    run = np.zeros(len(block.sizes), np.int64)  # and that customer's repeats so far
    filled = np.zeros(WORDS + 1, np.int64)
    for first in range(0, len(customers), BLOCK):
        words = fill_block(contents, first, min(first + BLOCK, len(customers)), block)
        for row in range(len(block.sizes)):
            intersect(block, row, words)
            for place in range(list_filled(block.common, words, filled)):
                word = filled[at(place)]
                bits = block.common[at(word)]
                while bits:
                    customer = customers[at(first + 64 * word + lowest_bit(bits))]
                    bits &= bits - np.uint64(1)
                    run[at(row)] = (run[at(row)] + 1) * (customer == latest[at(row)])
                    latest[at(row)] = customer
                    repeats.of_all[at(row)] += run[at(row)] > 0
                    repeats.of_keenest[at(row)] = max(repeats.of_keenest[at(row)], run[at(row)])


@step
def list_filled(bits: Bits, words: int, filled: Int64s) -> int:
    """List the words that are not zero, and return their number. They come too irregularly for a test to be quick."""
    count = 0
    for word in range(words):
        filled[at(count)] = word
        count += bits[at(word)] != 0
    return count
