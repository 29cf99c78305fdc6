"""From lines in the file's order to lines by basket, with each basket's number, time, store, till and customer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd import limits
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.numeric.stretches import stretches
from basketd.reading.columns.baskets import grouping, receipts
from basketd.reading.columns.baskets.rounds import LONGEST_SHOP, RECURRING_SHARE, check_one_round_a_day
from basketd.reading.columns.baskets.sessions import in_sessions
from basketd.reading.columns.roles import columns_flag
from basketd.reading.columns.sale_lines import Lines
from basketd.reading.context import ReadContext
from basketd.reading.formats.cells import Column, joined, normalised, release_memory
from basketd.reading.parallel import in_parallel
from basketd.reading.questions import Ambiguity
from basketd.sales.baskets import NO_LABEL, NO_TIME, Baskets, Delivery, Labels


@dataclass(frozen=True)
class Gathered:
    """Basket `b` is the rows `order[offsets[b]:offsets[b + 1]]` of the lines."""

    lines: Lines  # without the columns that describe whole baskets, so that those can be freed before the tally
    offsets: Int64s
    order: Int32s
    about: Delivery  # all that describes the baskets, which have no lines yet
    recurring: Bools | None  # its number was used on an earlier day at the same till


class Stretch(NamedTuple):
    """Some baskets: which they are, their rows, and where each starts among those."""

    baskets: slice
    offsets: Int64s
    rows: Array


class _Times(NamedTuple):
    first: Int64s  # of each basket's dated lines; NO_TIME if it has none
    spans: Int32s  # the seconds from there to its last line
    may_be_several: bool  # some number may stand for several receipts


def gather(context: ReadContext, lines: Lines, keep: Bools) -> Gathered:
    release_memory(len(keep))
    session = context.reading.session
    if session:
        lines = in_sessions(context, lines, keep, session)
    numbered = lines.basket if isinstance(lines.basket, Column) else None
    offsets, order = _grouped(lines.basket.codes if isinstance(lines.basket, Column) else lines.basket, keep)
    times = _times(lines, offsets, order)
    recurring = None
    if numbered and times.may_be_several and not session:
        keys, is_later = _receipt_keys(lines, offsets, order)
        del offsets, order
        offsets, order = _grouped(keys, keep)
        recurring = is_later[keys[order[offsets[:-1]]]]
        del keys
        times = _times(lines, offsets, order)
    first_rows = order[offsets[:-1]]
    if numbered or lines.customer:
        context.check_room(len(order) * limits.COUNTED_LINE_MEMORY + len(first_rows) * limits.RECEIPT_MEMORY)
    guessed = _guess_blank_times(context, lines, times.first, first_rows)
    customer = lines.customer
    if numbered and recurring is not None and _numbers_are_customers(context, lines, times, first_rows, recurring):
        customer = customer or numbered
    if numbered and not session and "basket" not in context.reading.named:
        check_one_round_a_day(context, lines, times.first, times.spans, first_rows, order[offsets[1:] - 1])
    baskets = Baskets(
        ids=lines.item.values.to_pylist(),
        offsets=offsets,
        items=order[:0],
        utilities=offsets[:0],
        times=times.first if lines.time else None,
        receipts=numbered.values.take(numbered.codes[first_rows]) if numbered and len(order) else None,
        stores=_labels(lines.store, offsets, order),
        tills=_labels(lines.till, offsets, order),
    )
    named = _labels(lines.refunded_receipt, offsets, order)
    about = Delivery(
        baskets,
        lines.basis,
        customers=_labels(customer, offsets, order),
        refunded_receipts=named
        and pa.array(named.texts, pa.string()).take(pa.array(named.codes, mask=named.codes == NO_LABEL)),
        joined_ids=_joined_ids(lines, first_rows),
        time_is_in_id=lines.each_time_is_a_basket,
        guessed_times=guessed,
        spans=times.spans if session or times.spans.any() else None,
    )
    return Gathered(
        lines=replace(
            lines,
            basket=np.zeros(0, np.int32),
            named_parts=(),
            time=None,
            seconds=None,
            store=None,
            till=None,
            customer=None,
            refunded_receipt=None,
        ),
        offsets=offsets,
        order=order,
        about=about,
        recurring=recurring,
    )


def _grouped(keys: Array, keep: Bools) -> tuple[Int64s, Int32s]:
    keys = np.require(keys, np.int32, ["C", "W"])
    most = int(keys.max(initial=0)) + 1
    offsets = np.zeros(most + 2, np.int64)
    order = np.empty(np.count_nonzero(keep), np.int32)
    count = grouping.order_lines(keys, keep, np.zeros(most, np.int32), offsets, order)
    return offsets[: count + 1], order


def stretches_of(offsets: Int64s, order: Int32s) -> Iterator[Stretch]:
    """Some baskets at a time, with a copy of their rows."""
    for baskets, lines, own_offsets in stretches(offsets):
        yield Stretch(baskets, own_offsets, order[lines].astype(np.intp))


def _times(lines: Lines, offsets: Int64s, order: Int32s) -> _Times:
    parts = list(in_parallel(partial(_times_of_stretch, lines), stretches_of(offsets, order)))
    return _Times(
        first=np.concatenate([part.first for part in parts]),
        spans=np.concatenate([part.spans for part in parts]),
        may_be_several=any(part.may_be_several for part in parts),
    )


def _times_of_stretch(lines: Lines, stretch: Stretch) -> _Times:
    _, offsets, rows = stretch
    first = last = np.full(len(offsets) - 1, NO_TIME)
    if lines.time is not None and lines.seconds is not None and len(rows):
        seconds = lines.seconds[lines.time.codes[rows]]
        last = np.maximum.reduceat(seconds, offsets[:-1])
        seconds[seconds == NO_TIME] = last.max()
        first = np.minimum(last, np.minimum.reduceat(seconds, offsets[:-1]))
    spans = np.minimum(last - first, np.iinfo(np.int32).max).astype(np.int32)
    return _Times(first, spans, receipts.may_be_several(lines, offsets, rows, first, last))


def _receipt_keys(lines: Lines, offsets: Int64s, order: Int32s) -> tuple[Int32s, Bools]:
    """For each row a key that only its receipt has, and for each key whether its number was used on an earlier day."""
    times = receipts.neighbours_times(lines)
    keys = np.zeros(len(lines.numbers), np.int32)
    is_later, count = [], 0
    for rows, opens, later in in_parallel(
        lambda stretch: receipts.split(lines, times, stretch.offsets, stretch.rows), stretches_of(offsets, order)
    ):
        keys[rows] = np.cumsum(opens) + (count - 1)
        is_later.append(later[opens])
        count += len(is_later[-1])
    return keys, np.concatenate(is_later)


def _guess_blank_times(context: ReadContext, lines: Lines, times: Int64s, first_rows: Array) -> Bools | None:
    """Give each undated basket its neighbour's time, in place. Returns which those are."""
    undated: Bools = times == NO_TIME
    if lines.seconds is None or not undated.any() or (neighbours := receipts.neighbours_times(lines)) is None:
        return None
    times[undated] = lines.seconds[neighbours.codes[first_rows[undated]]]
    blank = f"Baskets with a blank {neighbours.header}: {np.count_nonzero(undated):,}."
    if times[undated][0] == NO_TIME:
        context.note(f"{blank} The file has no dates, so they go by their arrival.")
        return None
    context.note(f"{blank} Each takes the time of the lines next to it.")
    return undated


def _numbers_are_customers(
    context: ReadContext, lines: Lines, times: _Times, first_rows: Array, recurring: Bools
) -> bool:
    """Numbers that recur from day to day are a till's that starts again, or else customers' under another name."""
    if not isinstance(lines.basket, Column) or lines.time is None or lines.each_time_is_a_basket or not recurring.any():
        return False
    header = lines.basket.header
    in_order = (
        receipts.share_counted_up(lines, first_rows, times.first) if recurring.mean() >= RECURRING_SHARE else None
    )
    if in_order is None or in_order > 2 / 3:
        count = np.count_nonzero(recurring)
        context.note(f"Baskets with the {header} of an earlier day's: {count:,}. Each is a basket of its own.")
        return False
    cause = f"{header} recurs from day to day in no order, as a customer's number would"
    if times.spans.max() > LONGEST_SHOP and "basket" not in context.reading.named:
        each_visit = f"{header}+{lines.time.header}"
        daily = columns_flag("basket", header)
        remedy = f"For a basket each day, set {daily}; for one each time, {columns_flag('basket', each_visit)}."
        cause += ", and also at different times of one day"
        raise Ambiguity(context, cause, remedy, columns={"basket": each_visit, "customer": header})
    context.note(f"{cause}. It was taken for the customer, with a basket for each day.")
    return True


def _joined_ids(lines: Lines, first_rows: Array) -> pa.Array | None:
    if not lines.named_parts or not len(first_rows):
        return None
    ids = joined([normalised(part.take(first_rows)) for part in lines.named_parts], "+")
    return ids.values.take(ids.codes)


def _labels(column: Column | None, offsets: Int64s, order: Int32s) -> Labels | None:
    """Each basket's value, from any of its lines that has one."""
    if column is None or not len(order):
        return None
    filled = column.sizes() > 0
    if not filled.any():
        return None
    positions = np.where(filled, np.cumsum(filled) - 1, NO_LABEL).astype(np.int32)
    codes = positions[column.codes[order[offsets[:-1]]]]
    if (codes == NO_LABEL).any():
        for baskets, own_offsets, rows in stretches_of(offsets, order):
            codes[baskets] = np.maximum.reduceat(positions[column.codes[rows]], own_offsets[:-1])
    return Labels(column.values.filter(pa.array(filled)).to_pylist(), codes)
