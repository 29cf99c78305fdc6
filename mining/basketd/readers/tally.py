"""From lines of items to baskets: lines of one item add up, and returns are set aside."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd import limits, money
from basketd.arrays import Array, Bools, Int32s, Int64s, offsets_of
from basketd.baskets import NAME_VOTE, NO_TIME, RETURN, Basis, Baskets, Delivery, Names
from basketd.errors import TooLarge
from basketd.readers import grouping, scanning
from basketd.readers.cells import Column
from basketd.readers.numbers import Decimals, product
from basketd.readers.parallel import in_parallel
from basketd.readers.report import Report, quoted
from basketd.readers.roles import columns_flag
from basketd.settings.mining import HOUR

STRETCH_LINES = 100_000  # worked on at a time, so that only the result is ever held in full width
QUANTITY_PLACES = 6
LONGEST_VISIT = 12 * HOUR  # a receipt may run past midnight, but not for longer than this


@dataclass(frozen=True)
class Lines:
    """Every layout comes down to this. All arrays and codes have a row for each line of an item."""

    numbers: Array  # where in the file
    basket: Column | Int32s  # a receipt's id, or any small number that tells the baskets apart
    item: Column
    quantity: Decimals | None = None
    price: Decimals | None = None
    amount: Decimals | None = None
    name: Column | None = None
    time: Column | None = None
    seconds: Int64s | None = None  # what each value of `time` stands for
    till: Column | None = None

    @property
    def basis(self) -> Basis:
        return "money" if self.amount or self.price else "quantity" if self.quantity else "count"


class Stretch(NamedTuple):
    """The baskets of a run of lines."""

    items: Int32s
    utilities: Int64s
    sizes: Array  # 0 for a basket of nothing but returns
    times: Int64s
    returns: Array
    votes: Array  # rows of (item × names + name, lines)


def tally(report: Report, lines: Lines, keep: Bools) -> Delivery:
    if len(keep) > STRETCH_LINES:
        pa.default_memory_pool().release_unused()
    offsets, order = _grouped(lines, keep)
    firsts, last = order[offsets[:-1]], order.max(initial=0)
    items, utilities, filled = order, np.empty(len(order), np.int64), 0  # a stretch is copied before it is overwritten
    sold = None if lines.quantity is None else lines.quantity.in_units(QUANTITY_PLACES)
    rest, votes = [], np.zeros((0, 2), np.int64)
    for stretch in in_parallel(partial(_add_up, report, lines, sold), _stretches(offsets, order)):
        end = filled + len(stretch.items)
        items[filled:end], utilities[filled:end], filled = stretch.items, stretch.utilities, end
        rest.append((stretch.sizes.astype(np.int32), stretch.times, stretch.returns))
        votes = np.concatenate([_summed(votes) if len(rest) % 8 == 0 else votes, stretch.votes])
    sizes, times, returns = (np.concatenate(each) for each in zip(*rest, strict=True))
    del rest
    report.check_total(utilities[:filled])
    if sizes.max(initial=0) > limits.BASKET_ITEMS:
        cause = f"the basket that starts here holds more than {limits.BASKET_ITEMS:,} items"
        raise report.error(cause, "Check --columns basket=….", lines.numbers[firsts[sizes.argmax()]], TooLarge)
    held, receipts, first_receipt, last_receipt = sizes > 0, None, None, None
    if isinstance(lines.basket, Column) and len(order):
        receipts = lines.basket.values.take(lines.basket.codes[firsts[held]])
        first_receipt, last_receipt = lines.basket.text(firsts[0]), lines.basket.text(last)
    if lines.time and (undated := np.count_nonzero(times[held] == NO_TIME)):
        report.note(f"Baskets with a blank {lines.time.header}: {undated:,}. They go by their arrival.")
    ids, times_held = lines.item.values.to_pylist(), times[held] if lines.time else None
    baskets = Baskets(ids, offsets_of(sizes[held]), items[:filled], utilities[:filled], times_held, receipts)
    emptied = len(sizes) - len(baskets)
    return Delivery(baskets, lines.basis, _names(lines, votes), returns, emptied, first_receipt, last_receipt)


def _grouped(lines: Lines, keep: Bools) -> tuple[Int64s, Int32s]:
    keys = (lines.basket.codes if isinstance(lines.basket, Column) else lines.basket).astype(np.int32)
    keys[~keep] = -1
    most = int(keys.max(initial=0)) + 1
    offsets, order = np.zeros(most + 2, np.int64), np.empty(np.count_nonzero(keep), np.int32)
    count = grouping.order_lines(keys, np.zeros(most, np.int32), offsets, order)
    return offsets[: count + 1], order


def _stretches(offsets: Int64s, order: Int32s) -> Iterator[tuple[Int64s, Array]]:
    cuts = np.unique(np.searchsorted(offsets, np.arange(STRETCH_LINES, len(order), STRETCH_LINES))).tolist()
    for first, last in pairwise([0, *cuts, len(offsets) - 1]):
        yield offsets[first : last + 1] - offsets[first], order[offsets[first] : offsets[last]].astype(np.intp)


def _add_up(report: Report, lines: Lines, quantities: Int64s | None, stretch: tuple[Int64s, Array]) -> Stretch:
    offsets, rows = stretch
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
    times = _times(report, lines, offsets, rows)
    _check_tills(report, lines, offsets, rows)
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
    return Stretch(items[bought], utilities[bought], sizes, times, returns, votes)


def _utilities(lines: Lines, rows: Array) -> Int64s:
    factors = [lines.amount] if lines.amount else [each for each in (lines.quantity, lines.price) if each]
    one = np.ones(len(rows), np.int64), np.zeros(len(rows), np.int64)
    left, right, *_ = *(each.at(rows) for each in factors), one, one
    return product(left, right, money.PLACES)


def _times(report: Report, lines: Lines, offsets: Int64s, rows: Array) -> Int64s:
    """Each basket's earliest time. An id that recurs on another day is a customer's, or a till's that starts over."""
    if lines.time is None or lines.seconds is None or not len(rows):
        return np.full(len(offsets) - 1, NO_TIME)
    seconds = lines.seconds[lines.time.codes[rows]]
    last = np.maximum.reduceat(seconds, offsets[:-1])
    first = np.minimum(last, np.minimum.reduceat(np.where(seconds == NO_TIME, last.max(), seconds), offsets[:-1]))
    days = 24 * HOUR
    for basket in np.flatnonzero((last - first > LONGEST_VISIT) & (last // days != first // days))[:1]:
        own = slice(offsets[basket], offsets[basket + 1])
        early, late = (rows[own][np.argmax(seconds[own] == moment[basket])] for moment in (first, last))
        assert isinstance(lines.basket, Column)
        header, date = lines.basket.header, lines.time.header.split("+")[0]
        cause = (
            f"{header} {quoted(lines.basket.text(late))} is dated {quoted(lines.time.text(late))} here and "
            f"{quoted(lines.time.text(early))} on {report.unit} {lines.numbers[early]}, so it is not one basket"
        )
        daily = columns_flag("basket", f"{header}+{date}")
        remedy = f"For a basket each day, set {daily}; to join the days, --columns time=none."
        raise report.error(cause, remedy, lines.numbers[late])
    return np.asarray(first)


def _check_tills(report: Report, lines: Lines, offsets: Int64s, rows: Array) -> None:
    if lines.till is None or not isinstance(lines.basket, Column):
        return
    tills = lines.till.codes[rows]
    for row in rows[tills != np.repeat(tills[offsets[:-1]], np.diff(offsets))][:1]:
        header = lines.basket.header
        cause = f"{header} {quoted(lines.basket.text(row))} also occurs with another {lines.till.header}"
        apart, together = (columns_flag("basket", each) for each in (f"{lines.till.header}+{header}", header))
        remedy = f"To keep them apart, set {apart}; to join them, {together}."
        raise report.error(cause, remedy, lines.numbers[row])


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
