"""From gathered lines to a Delivery: each line gets its worth, and a basket's lines of one item add up."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd import limits
from basketd.errors import TooLarge
from basketd.numeric.arrays import Array, Int32s, Int64s, offsets_of
from basketd.numeric.stretches import slices
from basketd.reading.columns.baskets import grouping
from basketd.reading.columns.baskets.gathering import Gathered, Stretch, stretches_of
from basketd.reading.columns.sale_lines import LineKind, Lines
from basketd.reading.columns.values.numbers import Decimals, product
from basketd.reading.context import ReadContext
from basketd.reading.formats import scanning
from basketd.reading.formats.cells import Column, release_memory
from basketd.reading.parallel import in_parallel
from basketd.sales import money
from basketd.sales.baskets import (
    NAME_VOTE,
    NO_LABEL,
    ONE,
    QUANTITY_PLACES,
    Baskets,
    Delivery,
    Labels,
    Names,
    Quantities,
)

STRETCHES_BETWEEN_SUMS = 8  # so that the votes for names stay few


class _Tallied(NamedTuple):
    """The baskets of one stretch."""

    items: Int32s
    utilities: Int64s
    quantities: Quantities
    given_back: Int64s | None
    sizes: Int32s
    votes: Array  # rows of (item × names + name, lines)


def tally(context: ReadContext, gathered: Gathered) -> Delivery:
    """It uses `gathered` up: the items are written over its order, each stretch of which is copied first."""
    lines = gathered.lines
    release_memory(len(gathered.order))
    items = gathered.order
    utilities = np.empty(len(items), np.int64)
    given_back = np.empty(len(items), np.int64) if _tells_of_refunds(lines) else None
    distinct_quantities = Quantities.of(lines.quantity.in_units(QUANTITY_PLACES)) if lines.quantity else None
    quantities, sizes = [], []
    votes = np.zeros((0, 2), np.int64)
    filled = 0
    add_up = partial(_add_up, context, lines, distinct_quantities)
    for part in in_parallel(add_up, stretches_of(gathered.offsets, gathered.order)):
        span = slice(filled, filled + len(part.items))
        items[span] = part.items
        utilities[span] = part.utilities
        if given_back is not None and part.given_back is not None:
            given_back[span] = part.given_back
        filled = span.stop
        quantities.append(part.quantities)
        sizes.append(part.sizes)
        votes = np.concatenate([_summed(votes) if len(sizes) % STRETCHES_BETWEEN_SUMS == 0 else votes, part.votes])
    context.check_total(utilities[:filled])
    has_quantities = lines.quantity is not None or any((part.steps != 1).any() for part in quantities)
    baskets = replace(
        gathered.about.baskets,
        offsets=offsets_of(np.concatenate(sizes)),
        items=items[:filled],
        utilities=utilities[:filled],
        quantities=Quantities.joined(quantities) if has_quantities else None,
    )
    return replace(
        gathered.about,
        baskets=baskets,
        names=_names(lines, votes),
        refunded_receipts=_refunded_receipts(gathered, baskets),
        given_back=given_back[:filled] if given_back is not None and given_back[:filled].any() else None,
        categories={column.header: _groups_of_items(lines.item, column) for column in lines.categories},
    )


def _add_up(context: ReadContext, lines: Lines, distinct_quantities: Quantities | None, stretch: Stretch) -> _Tallied:
    _, offsets, rows = stretch
    money_off = None
    if lines.kinds is not None:
        money_off = _discount_rows(lines, offsets, rows)
        counts = (lines.kinds[rows] != LineKind.VOID) & (lines.kinds[rows] != LineKind.BASKET_DISCOUNT)
        offsets = offsets_of(counts)[offsets]
        rows = rows[counts]
    items = lines.item.codes[rows].astype(np.int32)
    utilities = _utilities(lines, rows)
    sold, step = np.full(len(rows), ONE), ONE
    if lines.quantity and distinct_quantities is not None:
        sold, step = distinct_quantities[lines.quantity.codes[rows]], distinct_quantities.step
    for values in (utilities, sold):
        if len(huge := rows[np.abs(values) >= scanning.LARGEST_MANTISSA]):
            remedy = "Check for a barcode typed in as a price or a quantity."
            raise context.error("its value is too large to add up exactly", remedy, lines.numbers[huge[0]])
        context.check_total(values)
    if lines.kinds is not None:
        kinds = lines.kinds[rows]
        sold = np.where(kinds == LineKind.SALE, sold, -np.abs(sold) * (kinds == LineKind.REFUND))
        utilities = np.where(kinds == LineKind.SALE, utilities, -np.abs(utilities))
    given_back = _worth_of_returned(lines, rows, utilities) if _tells_of_refunds(lines) else None
    if lines.order_discount or lines.subtotal or lines.order_refund or money_off is not None:
        worths = np.maximum(utilities, 0) * (sold > 0)
        shares = _shares_of_money_off(lines, offsets, rows, worths, money_off)
        utilities -= shares
        if lines.order_refund and given_back is not None:
            given_back += shares - _shares_of_money_off(
                replace(lines, order_refund=None), offsets, rows, worths, money_off
            )
    if lines.line_refund and given_back is not None:
        stated = np.abs(lines.line_refund.in_units(money.PLACES))[lines.line_refund.codes[rows]]
        refunded = np.minimum(stated, np.maximum(utilities, 0) * (sold > 0))
        given_back += refunded
        utilities -= refunded
        sold[(refunded > 0) & (utilities == 0)] = 0
    votes = np.zeros((0, 2), np.int64)
    if lines.name:
        pairs = items.astype(np.int64) * len(lines.name.values) + lines.name.codes[rows]
        votes = np.stack([each.to_numpy() for each in pa.array(pairs[sold > 0]).value_counts().flatten()], axis=1)
    ends = np.zeros(len(offsets), np.int64)
    places = np.zeros(len(lines.item.values), np.int64)
    if given_back is not None:
        count = grouping.merge_lines(offsets, items.copy(), given_back, sold.copy(), places.copy(), ends)
        given_back = given_back[:count]
    count = grouping.merge_lines(offsets, items, utilities, sold, places, ends)
    sizes = np.diff(ends).astype(np.int32)
    for giant in np.flatnonzero(sizes > limits.BASKET_ITEMS)[:1]:
        cause = f"the basket that starts here holds more than {limits.BASKET_ITEMS:,} items"
        raise context.error(cause, "Check --columns basket=….", lines.numbers[rows[offsets[giant]]], TooLarge)
    steps = sold[:count] // step
    narrowest = np.min_scalar_type(-int(np.abs(steps).max(initial=0)) - 1)
    return _Tallied(
        items[:count], utilities[:count], Quantities(steps.astype(narrowest), step), given_back, sizes, votes
    )


def _tells_of_refunds(lines: Lines) -> bool:
    """Whether a sale's own rows may say that some of it was refunded."""
    return bool(lines.as_sold or lines.line_refund or lines.order_refund)


def _worth_of_returned(lines: Lines, rows: Array, utilities: Int64s) -> Int64s:
    """For each line, the money of the quantity that came back. `utilities` are for what is left."""
    if lines.as_sold is None:
        return np.zeros(len(rows), np.int64)
    worths = np.maximum(_utilities(replace(lines, **lines.as_sold._asdict()), rows) - utilities, 0)
    return np.asarray(worths if lines.kinds is None else worths * (lines.kinds[rows] == LineKind.SALE))


def _utilities(lines: Lines, rows: Array) -> Int64s:
    """The amount, else quantity × price, else the quantity, else 1; less any discount."""
    factors = [lines.amount] if lines.amount else [each for each in (lines.quantity, lines.price) if each]
    one = np.broadcast_to(np.int64(1), len(rows)), np.broadcast_to(np.int64(0), len(rows))
    if len(factors) == 1 and len(factors[0].mantissas) < len(rows):  # each distinct value is converted once
        utilities = factors[0].in_units(money.PLACES).take(factors[0].codes[rows])
    else:
        left, right, *_ = *(each.at(rows) for each in factors), one, one
        utilities = product(left, right, money.PLACES)
    if lines.share_paid:
        utilities = product((utilities, np.full(len(rows), -money.PLACES)), lines.share_paid.at(rows), money.PLACES)
    if lines.discount:
        utilities -= np.sign(utilities) * np.abs(product(lines.discount.at(rows), one, money.PLACES))
    return utilities


def _discount_rows(lines: Lines, offsets: Int64s, rows: Array) -> Int64s | None:
    """For each basket, the money of its rows that are discounts on all of it. None if there are no such rows."""
    assert lines.kinds is not None
    places = np.flatnonzero(lines.kinds[rows] == LineKind.BASKET_DISCOUNT)
    if not len(places) or lines.basis != "money":
        return None
    sums = np.zeros(len(offsets) - 1, np.int64)
    np.add.at(sums, offsets.searchsorted(places, "right") - 1, _utilities(lines, rows[places]))
    return np.abs(sums)


def _shares_of_money_off(
    lines: Lines, offsets: Int64s, rows: Array, worths: Int64s, discount_rows: Int64s | None
) -> Int64s:
    """What comes off each basket as a whole, shared among its lines by their worth. The shares add up exactly."""
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    running = offsets_of(worths)
    before = running[offsets[:-1]]
    totals = running[offsets[1:]] - before

    def on_any_line(figure: Decimals, *, is_signed: bool = False) -> Int64s:
        """Negative where no line has it."""
        units = figure.in_units(money.PLACES)
        stated = np.full(len(totals), -1)
        np.maximum.at(stated, owners, (units if is_signed else np.abs(units))[figure.codes[rows]])
        return stated

    off = np.zeros(len(totals), np.int64) if discount_rows is None else discount_rows
    if lines.subtotal:
        subtotals = on_any_line(lines.subtotal, is_signed=True)
        off = np.where(subtotals < 0, off, totals - subtotals)
    elif lines.order_discount:
        off = np.maximum(off, on_any_line(lines.order_discount))  # a column and rows tell of the same discount
    off = off.clip(0, totals)
    if lines.order_refund:  # it gives back tax and shipping too, so the goods bear only their share of it
        left = totals - off
        paid = np.maximum(on_any_line(lines.order_total), left) if lines.order_total else left
        share = (on_any_line(lines.order_refund) / np.maximum(paid, 1)).clip(0, 1)
        off = off + np.rint(left * share).astype(np.int64)
    rates = (off / np.maximum(totals, 1))[owners]
    up_to, with_line = (np.rint((ends - before[owners]) * rates) for ends in (running[:-1], running[1:]))
    return np.asarray(with_line - up_to, np.int64)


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


def _refunded_receipts(gathered: Gathered, baskets: Baskets) -> pa.Array | None:
    """The receipts that a column names. Without one: if a number recurs only for refunds, it names their sale."""
    if gathered.about.refunded_receipts is not None:
        return gathered.about.refunded_receipts
    if gathered.recurring is None or not gathered.recurring.any() or baskets.quantities is None:
        return None
    if (baskets.quantities.steps[np.repeat(gathered.recurring, np.diff(baskets.offsets))] > 0).any():
        return None
    return pc.if_else(pa.array(gathered.recurring), baskets.receipts, None)


def _groups_of_items(item: Column, category: Column) -> Labels:
    """Each item's group, by the last of its lines that names one."""
    filled = category.sizes() > 0
    positions = (np.cumsum(filled) - 1).astype(np.int32)
    groups = np.full(len(item.values), NO_LABEL, np.int32)
    for some in slices(len(item.codes)):
        codes = category.codes[some]
        named = filled[codes]
        groups[item.codes[some][named]] = positions[codes[named]]
    texts = category.values.filter(pa.array(filled)).to_pylist()
    return Labels([text[: limits.NAME_CHARACTERS] for text in texts], groups)
