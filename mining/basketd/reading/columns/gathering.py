"""From lines in the file's order to lines by basket, with each basket's id and time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.numeric.stretches import stretches
from basketd.reading.columns import grouping
from basketd.reading.columns.numbers import Decimals
from basketd.reading.columns.roles import columns_flag
from basketd.reading.formats.cells import Column, release_memory
from basketd.reading.parallel import in_parallel
from basketd.reading.report import Report, quoted
from basketd.sales.baskets import NO_TIME, Basis
from basketd.settings.mining import HOUR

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


class Gathered(NamedTuple):
    """Basket `b` is the rows `order[offsets[b]:offsets[b + 1]]` of the lines."""

    lines: Lines  # without the columns that describe whole baskets, so that those can be freed before the tally
    offsets: Int64s
    order: Int32s
    times: Int64s
    time_header: str | None
    receipts: pa.Array | None = None
    last_receipt: str | None = None


def gather(report: Report, lines: Lines, keep: Bools) -> Gathered:
    release_memory(len(keep))
    offsets, order = _grouped(lines, keep)
    times = np.concatenate(list(in_parallel(partial(_check, report, lines), stretches_of(offsets, order))))
    rest = replace(lines, basket=np.zeros(0, np.int32), time=None, seconds=None, till=None)
    gathered = Gathered(rest, offsets, order, times, lines.time.header if lines.time else None)
    if not isinstance(lines.basket, Column) or not len(order):
        return gathered
    receipts = lines.basket.values.take(lines.basket.codes[order[offsets[:-1]]])
    return gathered._replace(receipts=receipts, last_receipt=lines.basket.text(order.max()))


def _grouped(lines: Lines, keep: Bools) -> tuple[Int64s, Int32s]:
    keys = np.require(lines.basket.codes if isinstance(lines.basket, Column) else lines.basket, np.int32, ["C", "W"])
    most = int(keys.max(initial=0)) + 1
    offsets, order = np.zeros(most + 2, np.int64), np.empty(np.count_nonzero(keep), np.int32)
    count = grouping.order_lines(keys, keep, np.zeros(most, np.int32), offsets, order)
    return offsets[: count + 1], order


def stretches_of(offsets: Int64s, order: Int32s) -> Iterator[tuple[slice, Int64s, Array]]:
    """Some baskets at a time, with their offsets and a copy of their rows."""
    for baskets, lines, own in stretches(offsets):
        yield baskets, own, order[lines].astype(np.intp)


def _check(report: Report, lines: Lines, stretch: tuple[slice, Int64s, Array]) -> Int64s:
    _, offsets, rows = stretch
    times = _times(report, lines, offsets, rows)
    _check_tills(report, lines, offsets, rows)
    return times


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
