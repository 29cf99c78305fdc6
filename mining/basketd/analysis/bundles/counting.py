"""Exact counts for given sets: their baskets, the baskets that chance would give them, and their customers.

Baskets are taken a block at a time, with one bit for each in a row for each item, so memory does not grow with them.
"""

from typing import NamedTuple

import numpy as np

from basketd.analysis.purchases import BANDS, NO_SLOT, Contents, Purchases, room_beside
from basketd.numeric.arrays import Array, Bits, Bools, Int32s, Int64s, offsets_of
from basketd.numeric.jit import at, bit_of, kernel, lowest_bit, popcount, step

LARGEST_SET = 6
LEAST_TIMES_CHANCE = 1.5  # the rough chance
LEAST_LEAD = 1.1  # times chance itself: its formula is not exact, and enough baskets would show any gap
BLOCK = 4096  # baskets
WORDS = BLOCK // 64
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


class Bands(NamedTuple):
    offsets: Int64s  # of each band's baskets
    factors: Array  # by the size of a set, and band
    spreads: Array


class Block(NamedTuple):
    slots: Int32s  # by code: its row of bits
    members: Int32s  # the sets, as slots
    sizes: Int64s
    bits: Bits
    common: Bits  # room for the AND of some rows


def sizes_of(sets: Sets) -> Int64s:
    sizes: Int64s = np.count_nonzero(sets != NO_ITEM, axis=1)
    return sizes


def members_of(sets: Sets) -> list[list[int]]:
    return [row[:size] for row, size in zip(sets.tolist(), sizes_of(sets).tolist(), strict=True)]


def count_sets(purchases: Purchases, sets: Sets) -> Counts:
    bands = Bands(
        offsets=offsets_of(np.bincount(purchases.bands, minlength=BANDS)),
        factors=np.array([purchases.chance_factors(size) for size in range(LARGEST_SET + 1)]),
        spreads=purchases.spreads,
    )
    by_member = Counts(np.zeros(len(sets), np.int64), np.zeros(sets.shape), np.zeros(sets.shape))
    count_in_bands(purchases.by_size.contents, bands, _block_for(purchases, sets), by_member)
    return Counts(by_member.support, by_member.rough_chance.max(axis=1), by_member.chance.max(axis=1))


def count_repeats(purchases: Purchases, sets: Sets) -> Repeats:
    """A basket without a customer is taken for a new customer's."""
    repeats = Repeats(np.zeros(len(sets), np.int64), np.zeros(len(sets), np.int64))
    known = purchases.view.customers
    customers = np.zeros(0, np.int64) if known is None else known[purchases.tids]
    order = np.argsort(customers)
    who, visits = np.unique(customers[order], return_counts=True)
    is_regular = (who != 0) & (visits > 1)
    for place in np.flatnonzero(is_regular & (visits > WALK_IN_SHARE * len(purchases))):
        bought = purchases.take(customers == who[place]).support
        is_regular[place] = np.count_nonzero(bought) <= WALK_IN_SHARE * np.count_nonzero(purchases.support)
    order = order[np.repeat(is_regular, visits)]
    count_by_customer(purchases.take(order).contents, customers[order], _block_for(purchases, sets), repeats)
    return repeats


def _block_for(purchases: Purchases, sets: Sets) -> Block:
    codes = np.unique(sets[sets != NO_ITEM])
    slots = purchases.slots_for(codes)
    bits = np.zeros((len(codes), WORDS), np.uint64)
    return Block(slots=slots, members=slots[sets], sizes=sizes_of(sets), bits=bits, common=np.zeros(WORDS, np.uint64))


@step
def fill_block(contents: Contents, first: int, end: int, block: Block) -> int:
    """Set the bits of the baskets `first:end`, and return the number of words that they take."""
    offsets, items, tids = contents
    words = (end - first + 63) // 64
    for slot in range(len(block.bits)):
        for word in range(words):
            block.bits[at(slot), at(word)] = 0
    for position in range(end - first):
        tid = tids[at(first + position)]
        for line in range(offsets[at(tid)], offsets[at(tid + 1)]):
            slot = block.slots[at(items[at(line)])]
            if slot != NO_SLOT:
                block.bits[at(slot), at(position >> 6)] |= bit_of(position)
    return words


@step
def intersect(block: Block, row: int, left_out: int, words: int) -> int:
    """Find the baskets that hold a set, but for its member `left_out`, and return their number."""
    for word in range(words):
        block.common[at(word)] = ~np.uint64(0)
    for place in range(block.sizes[row]):
        if place != left_out:
            slot = at(block.members[row, place])
            for word in range(words):
                block.common[at(word)] &= block.bits[slot, at(word)]
    count = 0
    for word in range(words):
        count += popcount(block.common[at(word)])
    return count


@kernel
def count_in_bands(contents: Contents, bands: Bands, block: Block, counts: Counts) -> None:
    """The chances have a column for each member: what they are if that one is independent of the rest of the set."""
    support = counts.support
    for band in range(len(bands.spreads)):
        band_start, band_end = bands.offsets[band], bands.offsets[band + 1]
        if band_start == band_end:
            continue
        with_item = np.zeros(len(block.bits), np.int64)
        with_rest = np.zeros(counts.rough_chance.shape, np.int64)
        for first in range(band_start, band_end, BLOCK):
            words = fill_block(contents, first, min(first + BLOCK, band_end), block)
            for slot in range(len(with_item)):
                for word in range(words):
                    with_item[slot] += popcount(block.bits[at(slot), at(word)])
            for row in range(len(support)):
                support[row] += intersect(block, row, NO_ITEM, words)
                for place in range(block.sizes[row]):
                    with_rest[row, place] += intersect(block, row, place, words)
        add_chances(bands, band, block, with_item, with_rest, counts)


@step
def add_chances(bands: Bands, band: int, block: Block, with_item: Int64s, with_rest: Int64s, counts: Counts) -> None:
    baskets = bands.offsets[band + 1] - bands.offsets[band]
    for row, size in enumerate(block.sizes):
        factor = bands.factors[size, band]
        all_absent = 0.0
        for place in range(size):
            all_absent += 1 - with_item[block.members[row, place]] / baskets
        for place in range(size if factor else 0):
            holding = with_item[block.members[row, place]]
            absent = 1 - holding / baskets
            room = room_beside(absent, all_absent - absent, bands.spreads[band])
            counts.rough_chance[row, place] += holding * with_rest[row, place] * factor
            counts.chance[row, place] += holding * with_rest[row, place] * max(factor, room / baskets)


@kernel
def count_by_customer(contents: Contents, customers: Int64s, block: Block, repeats: Repeats) -> None:
    """The baskets come customer by customer."""
    latest = np.zeros(len(block.sizes), np.int64)  # for each set, the customer who last had it
    run = np.zeros(len(block.sizes), np.int64)  # and that customer's repeats so far
    for first in range(0, len(customers), BLOCK):
        words = fill_block(contents, first, min(first + BLOCK, len(customers)), block)
        for row in range(len(block.sizes)):
            intersect(block, row, NO_ITEM, words)
            for word in range(words):
                bits = block.common[word]
                while bits:
                    customer = customers[first + 64 * word + lowest_bit(bits)]
                    bits &= bits - np.uint64(1)
                    run[row] = run[row] + 1 if customer == latest[row] else 0
                    latest[row] = customer
                    repeats.of_all[row] += run[row] > 0
                    repeats.of_keenest[row] = max(repeats.of_keenest[row], run[row])
