"""From gathered lines to baskets: lines of one item add up, and returns are set aside."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd import limits
from basketd.errors import TooLarge
from basketd.numeric.arrays import Array, Int32s, Int64s, offsets_of
from basketd.reading.columns import grouping
from basketd.reading.columns.gathering import Gathered, Lines, stretches_of
from basketd.reading.columns.numbers import product
from basketd.reading.formats import scanning
from basketd.reading.formats.cells import release_memory
from basketd.reading.parallel import in_parallel
from basketd.reading.report import Report
from basketd.sales import money
from basketd.sales.baskets import NAME_VOTE, NO_TIME, RETURN, Baskets, Delivery, Names

QUANTITY_PLACES = 6


class Stretch(NamedTuple):
    """The baskets of a run of lines."""

    items: Int32s
    utilities: Int64s
    sizes: Array  # 0 for a basket of nothing but returns
    returns: Array
    votes: Array  # rows of (item × names + name, lines)


def tally(report: Report, gathered: Gathered) -> Delivery:
    """It uses `gathered` up."""
    lines, offsets, order, times, time_header, receipts, last_receipt = gathered
    release_memory(len(order))
    items, utilities, filled = order, np.empty(len(order), np.int64), 0  # a stretch is copied before it is overwritten
    sold = None if lines.quantity is None else lines.quantity.in_units(QUANTITY_PLACES)
    rest, votes = [], np.zeros((0, 2), np.int64)
    for stretch in in_parallel(partial(_add_up, report, gathered, sold), stretches_of(offsets, order)):
        end = filled + len(stretch.items)
        items[filled:end], utilities[filled:end], filled = stretch.items, stretch.utilities, end
        rest.append((stretch.sizes.astype(np.int32), stretch.returns))
        votes = np.concatenate([_summed(votes) if len(rest) % 8 == 0 else votes, stretch.votes])
    sizes, returns = (np.concatenate(each) for each in zip(*rest, strict=True))
    del rest
    report.check_total(utilities[:filled])
    first_receipt, emptied = None if receipts is None else str(receipts[0]), int(np.count_nonzero(sizes == 0))
    if emptied:
        held = sizes > 0
        sizes, times, receipts = sizes[held], times[held], None if receipts is None else receipts.filter(pa.array(held))
    if time_header is not None and (undated := np.count_nonzero(times == NO_TIME)):
        report.note(f"Baskets with a blank {time_header}: {undated:,}. They go by their arrival.")
    ids, own_times = lines.item.values.to_pylist(), None if time_header is None else times
    baskets = Baskets(ids, offsets_of(sizes), items[:filled], utilities[:filled], own_times, receipts)
    return Delivery(baskets, lines.basis, _names(lines, votes), returns, emptied, first_receipt, last_receipt)


def _add_up(
    report: Report, gathered: Gathered, quantities: Int64s | None, stretch: tuple[slice, Int64s, Array]
) -> Stretch:
    baskets, offsets, rows = stretch
    lines, times = gathered.lines, gathered.times[baskets]
    items, utilities = lines.item.codes[rows].astype(np.int32), _utilities(lines, rows)
    sold = (
        np.ones(len(rows), np.int64)
        if quantities is None or not lines.quantity
        else quantities[lines.quantity.codes[rows]]
    )
    for values in (utilities, sold):
        if len(huge := rows[np.abs(values) >= scanning.LARGEST_MANTISSA]):
            remedy = "Check for a barcode typed in as a price or a quantity."
            raise report.error("its value is too large to add up exactly", remedy, lines.numbers[huge[0]])
        report.check_total(values)
    votes = np.zeros((0, 2), np.int64)
    if lines.name:
        pairs = items.astype(np.int64) * len(lines.name.values) + lines.name.codes[rows]
        votes = np.stack([each.to_numpy() for each in pa.array(pairs[sold > 0]).value_counts().flatten()], axis=1)
    ends = np.zeros(len(offsets), np.int64)
    count = grouping.merge_lines(offsets, items, utilities, sold, np.zeros(len(lines.item.values), np.int64), ends)
    items, utilities, bought = items[:count], utilities[:count], sold[:count] > 0
    returned = np.flatnonzero(~bought)
    owners = np.searchsorted(ends, returned, "right") - 1
    returns = np.zeros(len(returned), RETURN)
    returns["item"], returns["utility"], returns["time"] = items[returned], utilities[returned], times[owners]
    sizes = np.diff(ends) - np.bincount(owners, minlength=len(times))
    for giant in np.flatnonzero(sizes > limits.BASKET_ITEMS)[:1]:
        cause = f"the basket that starts here holds more than {limits.BASKET_ITEMS:,} items"
        raise report.error(cause, "Check --columns basket=….", lines.numbers[rows[offsets[giant]]], TooLarge)
    return Stretch(items[bought], utilities[bought], sizes, returns, votes)


def _utilities(lines: Lines, rows: Array) -> Int64s:
    factors = [lines.amount] if lines.amount else [each for each in (lines.quantity, lines.price) if each]
    one = np.ones(len(rows), np.int64), np.zeros(len(rows), np.int64)
    left, right, *_ = *(each.at(rows) for each in factors), one, one
    return product(left, right, money.PLACES)


def _summed(votes: Array) -> Array:
    pairs, places = np.unique(votes[:, 0], return_inverse=True)
    return np.stack([pairs, np.bincount(places, votes[:, 1]).astype(np.int64)], axis=1)


def _names(lines: Lines, votes: Array) -> Names:
    if lines.name is None or not len(votes):
        return Names()
    votes = _summed(votes)
    counted = np.zeros(len(votes), NAME_VOTE)
    counted["item"], names = np.divmod(votes[:, 0], len(lines.name.values))
    counted["lines"] = votes[:, 1]
    named = lines.name.sizes()[names] > 0
    texts = lines.name.values.take(names[named]).to_pylist()
    return Names([text[: limits.NAME_CHARACTERS] for text in texts], counted[named])
