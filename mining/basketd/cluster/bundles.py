"""The counterparts of the passes that bundles make. The workers count in whole numbers, and the driver judges."""

from __future__ import annotations

from functools import partial, reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa

from basketd.analysis.bundles.assortment import LINES_PRICED, median_prices, median_values
from basketd.analysis.bundles.candidates import nominate
from basketd.analysis.bundles.comparing import Sides, counts_by_store, sides_of
from basketd.analysis.bundles.counting import (
    WALK_IN_SHARE,
    Block,
    Counts,
    Repeats,
    Sets,
    count_by_customer,
    count_repeats,
    tally_sets,
)
from basketd.analysis.bundles.pairs import Items, Nominees, offer
from basketd.analysis.bundles.spans import LARGEST_BASKET, Span, span_of_window, span_since
from basketd.analysis.charges import LATEST_JUDGED, Charge, Sold, charges_by_figures, judge_by_sample
from basketd.analysis.ndi.pair_rows import Pairs
from basketd.analysis.ndi.pairs import PairTable
from basketd.analysis.purchases import BANDS, Holders, Purchases
from basketd.cluster.purchases import STEP, SpreadHolders, SpreadPurchases
from basketd.cluster.samples import latest_with, regrouped
from basketd.cluster.sums import count_pairs
from basketd.cluster.views import SEGMENTED_SHARDS_A_TASK, SpreadWindow, segments_in
from basketd.dataset.history import Segment
from basketd.dataset.slicing import matches
from basketd.dataset.spread import counterpart_of
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of, owners_of
from basketd.numeric.budget import Budget
from basketd.numeric.jit import kernel
from basketd.settings.scope import Slice

PAIRS_AT_ONCE = 1 << 24


@counterpart_of(span_since)
def _span_since(kept: SpreadPurchases, start: int) -> Span:
    return _span_among(kept, kept.between(start, None))


@counterpart_of(span_of_window)
def _span_of_window(kept: SpreadPurchases, window: SpreadWindow) -> Span:
    return _span_among(
        kept, kept if window.baskets == len(kept) else kept.take(slice(len(kept) - window.baskets, None))
    )


def _span_among(kept: SpreadPurchases, asked: SpreadPurchases) -> Span:
    """The baskets asked about are the latest."""
    before = SpreadPurchases(kept.sequence, kept.starts, asked.starts)
    baskets, older = kept.filtered(_is_usable, asked, before)
    return Span(baskets, older if len(baskets) else baskets, too_large=len(asked) - len(baskets))


def _is_usable(purchases: Purchases) -> Bools:
    return purchases.sizes <= LARGEST_BASKET


@counterpart_of(sides_of)
def _sides_of(kept: SpreadPurchases, span: Span, store: Slice) -> Sides:
    assert isinstance(span.baskets, SpreadPurchases)
    [kept_here] = kept.filtered(partial(_is_at, store, True), kept)
    [here] = span.baskets.filtered(partial(_is_at, store, True), span.baskets)
    others, older = span.baskets.filtered(partial(_is_at, store, False), span.baskets, span.older)
    return Sides(kept_here, here, Span(others, older))


def _is_at(store: Slice, wanted: bool, purchases: Purchases) -> Bools:
    is_at: Bools = matches(purchases.view, store)[purchases.tids] == wanted
    return is_at


@counterpart_of(tally_sets)
def _tally_sets(whole: SpreadPurchases, sets: Sets, threads: int | None) -> Int32s:
    return reduce(np.add, whole.stream(tally_sets, sets=sets, threads=1), np.zeros((BANDS, len(sets)), np.int32))


@counterpart_of(median_values)
def _median_values(whole: SpreadPurchases, holders: SpreadHolders) -> Array:
    """From how many lines of each item have each value."""
    if not len(holders.codes):
        return np.zeros(0)
    parts = whole.stream(_value_counts, codes=holders.codes)
    slots, values, lines = reduce(lambda *both: _summed(*np.concatenate(both, axis=1)), parts)
    order = np.lexsort((values, slots))
    ends = lines[order].cumsum()
    offsets = offsets_of(whole.support[holders.codes])
    middles = offsets[:-1] + offsets[1:]
    lower, upper = (values[order][ends.searchsorted(place // 2, "right")] for place in (middles - 1, middles))
    medians: Array = lower / 2 + upper / 2
    return medians


def _value_counts(purchases: Purchases, *, codes: Array) -> Array:
    holders = purchases.holders(codes)
    slots = owners_of(offsets_of(holders.ends - holders.starts))
    return _summed(slots, purchases.view.utilities[holders.lines], np.ones_like(slots))


def _summed(slots: Int64s, values: Int64s, lines: Int64s) -> Array:
    """The same three rows, with each slot and value once."""
    table = pa.table({"slot": slots, "value": values, "lines": lines})
    sums = table.group_by(["slot", "value"], use_threads=False).aggregate([("lines", "sum")])
    return np.array([sums[name].to_numpy() for name in ("slot", "value", "lines_sum")])


@counterpart_of(median_prices)
def _median_prices(whole: SpreadPurchases, holders: SpreadHolders) -> Array:
    if not len(holders.codes):
        return np.zeros(0)
    sample = latest_with(whole, holders.codes, LINES_PRICED)
    return median_prices(sample, sample.holders(holders.codes))


@counterpart_of(charges_by_figures)
def _charges_by_figures(whole: SpreadPurchases, holders: SpreadHolders) -> list[Charge | None]:
    codes = holders.codes
    if not len(codes):
        return []
    sold = reduce(np.add, whole.stream(_sold, codes=codes), np.zeros((len(codes), len(Sold._fields)), np.int64))
    sample = latest_with(whole, codes, LATEST_JUDGED)
    found = sample.holders(codes)
    return [
        judge_by_sample(whole, Sold(*figures), sample, found.baskets[found.of(slot)], found.lines[found.of(slot)])
        for slot, figures in enumerate(sold.tolist())
    ]


def _sold(purchases: Purchases, *, codes: Array) -> Array:
    holders = purchases.holders(codes)
    entries = map(holders.of, range(len(codes)))
    return np.array([Sold.of(purchases, holders.baskets[own], holders.lines[own]) for own in entries])


@counterpart_of(nominate)
def _nominate(items: Items, whole: SpreadPurchases, nominees: Nominees, budget: Budget) -> None:
    """The pairs of a few items at a time are counted in a `PairTable`, so no table of all pairs is ever held."""
    if not len(nominees.worths):
        return
    assert isinstance(items.holders, SpreadHolders)
    codes = items.holders.codes
    items = items._replace(holders=Holders(*(np.zeros(0, kind) for kind in ("i8", "i8", "i4", "i8"))))
    parts = whole.workers.neighbours(STEP, whole.start(_segments_of), SEGMENTED_SHARDS_A_TASK)
    slots = np.arange(nominees.first, len(codes))
    pairs = np.minimum(slots, 2 * whole.support[codes[slots]] * whole.lines // len(whole))  # roughly, and at most
    edges = slots[np.unique(offsets_of(pairs)[:-1] // PAIRS_AT_ONCE, return_index=True)[1]].tolist()
    for first, end in pairwise([*edges, len(codes)]):
        table = PairTable()
        table.admit(codes[:end], (), budget)
        counted = {"known": codes[:first], "new_codes": codes[first:end], "memory": budget.memory}
        for part in whole.workers.stream("Counting pairs", count_pairs, parts, **counted):
            table.add(part, budget)
        _offer_all(items, table.reaching(np.arange(first, end), items.fewest), whole.chance_factors(2), nominees)


def _segments_of(purchases: Purchases) -> tuple[Segment, ...]:
    return segments_in(purchases.view)


@kernel
def _offer_all(items: Items, pairs: Pairs, factors: Array, nominees: Nominees) -> None:
    for number in range(len(pairs.support)):
        offer(items, pairs.larger[number], pairs.smaller[number], pairs.support[number], factors, nominees)


@counterpart_of(count_repeats)
def _count_repeats(whole: SpreadPurchases, sets: Sets, threads: int | None = 1) -> Repeats:
    none = Repeats(np.zeros(len(sets), np.int64), np.zeros(len(sets), np.int64))
    if not (len(sets) and whole.sequence.window.chain.has_customers):
        return none
    return reduce(Repeats.joined, regrouped(whole, partial(_customers, _walk_in(whole)), _repeats, sets=sets), none)


def _walk_in(whole: SpreadPurchases) -> int:
    """The till's account for everybody, or 0. A customer with most of the baskets has most of some shard's."""
    suspects = np.array(sorted(set(whole.stream(_with_most_baskets)) - {0}), np.int64)
    if not len(suspects):
        return 0
    visits = reduce(np.add, whole.stream(_visits, customers=suspects))
    if visits.max() <= WALK_IN_SHARE * len(whole):
        return 0
    customer = int(suspects[visits.argmax()])
    bought = reduce(np.add, whole.stream(_bought_by, customer=customer))
    return customer if np.count_nonzero(bought) > WALK_IN_SHARE * np.count_nonzero(whole.support) else 0


def _customers(left_out: int, purchases: Purchases) -> Int64s:
    known = purchases.view.customers
    customers = np.zeros(len(purchases), np.int64) if known is None else known[purchases.tids]
    return np.where(customers == left_out, 0, customers)


def _with_most_baskets(purchases: Purchases) -> int:
    who, visits = np.unique(_customers(0, purchases), return_counts=True)
    return int(who[visits.argmax()]) if visits.max() > WALK_IN_SHARE * len(purchases) else 0


def _visits(purchases: Purchases, *, customers: Int64s) -> Int64s:
    own = np.sort(_customers(0, purchases))
    return own.searchsorted(customers, "right") - own.searchsorted(customers)


def _bought_by(purchases: Purchases, *, customer: int) -> Int64s:
    return purchases.take(_customers(0, purchases) == customer).support


def _repeats(purchases: Purchases, *, sets: Sets) -> Repeats:
    customers = _customers(0, purchases)
    order = np.argsort(customers)
    repeats = Repeats(np.zeros(len(sets), np.int64), np.zeros(len(sets), np.int64))
    count_by_customer(purchases.take(order).contents, customers[order], Block.of(purchases, sets), repeats)
    return repeats


@counterpart_of(counts_by_store)
def _counts_by_store(whole: SpreadPurchases, sets: Sets, budget: Budget) -> list[Counts]:
    """In the order of the stores, as on one machine, since sums of fractions depend on it."""
    found = {store: counts for part in regrouped(whole, _stores, _of_each_store, sets=sets) for store, counts in part}
    return [found[store] for store in sorted(found)]


def _stores(purchases: Purchases) -> Int32s:
    assert purchases.view.stores is not None
    return purchases.view.stores.codes[purchases.tids] + 1


def _of_each_store(purchases: Purchases, *, sets: Sets) -> list[tuple[int, Counts]]:
    if not len(purchases):
        return []
    counts = counts_by_store(purchases, sets, Budget(threads=1))
    return list(zip(np.unique(_stores(purchases)).tolist(), counts, strict=True))
