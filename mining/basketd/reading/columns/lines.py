"""The last steps that all tables share: rejecting bad rows, pricing the lines, and gathering them by basket."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import Array, Bools
from basketd.numeric.stretches import slices
from basketd.reading.columns.baskets.gathering import Gathered, gather
from basketd.reading.columns.baskets.tally import tally
from basketd.reading.columns.prices import price_list_for, with_prices
from basketd.reading.columns.sale_lines import LineKind, Lines
from basketd.reading.columns.values.numbers import Decimals
from basketd.reading.context import ReadContext
from basketd.reading.formats.cells import Column
from basketd.reading.formats.tables import LoadedTable
from basketd.sales import money
from basketd.sales.baskets import Delivery

UNROLLED_MEMORY = 24  # bytes a line


def check_unrolled(context: ReadContext, count: int) -> None:
    """Before rows that are whole baskets become so many lines, each of which is then held with its row."""
    context.check_lines(count, reserve=UNROLLED_MEMORY * count)


def spread(lines: Lines, rows: Array, item: Column, quantity: Decimals | None = None) -> Lines:
    """Rows that are whole baskets, each repeated for every one of its items."""

    def repeated(column: Column | None) -> Column | None:
        return column and column.take(rows)

    return replace(
        lines,
        numbers=lines.numbers[rows],
        basket=lines.basket.take(rows) if isinstance(lines.basket, Column) else lines.basket[rows],
        item=item,
        quantity=quantity,
        kinds=None if lines.kinds is None else lines.kinds[rows],
        named_parts=tuple(part.take(rows) for part in lines.named_parts),
        time=repeated(lines.time),
        store=repeated(lines.store),
        till=repeated(lines.till),
        customer=repeated(lines.customer),
        refunded_receipt=repeated(lines.refunded_receipt),
    )


def sales_in(rows: LoadedTable, kinds: Array | None) -> LoadedTable:
    """The same table with only those rows kept whose items and figures must be readable."""
    return rows if kinds is None else replace(rows, keep=rows.keep & _are_lines(kinds))


def _are_lines(kinds: Array) -> Bools:
    return np.asarray((kinds != LineKind.VOID) & (kinds != LineKind.BASKET_DISCOUNT))


def settle(
    context: ReadContext, lines: Lines, keep: Bools, rows: int, text_of: Callable[[list[int]], list[str]]
) -> Gathered:
    """Price the lines, leave out those that are bad or were taken before, and gather the rest by basket."""
    if context.taken_lines:
        keep = keep & (lines.numbers > context.taken_lines)
    if price_list := price_list_for(context, has_own_money=lines.basis == "money"):
        priced = keep
        if lines.kinds is not None:  # the file's own money is ignored, and so are its discounts on whole baskets
            priced = keep & _are_lines(lines.kinds)
            lines = replace(lines, kinds=np.where(_are_lines(lines.kinds), lines.kinds, np.uint8(LineKind.VOID)))
        lines = with_prices(context, lines, priced, price_list)
    if len(bad := context.settle(rows, text_of)):
        keep = keep & ~np.isin(lines.numbers, bad)
    return gather(context, lines, keep)


def count_rows(rows: LoadedTable) -> int:
    """How many lines of the file hold new sales, or were meant to."""
    taken, count, last = rows.context.taken_lines, 0, 0
    for some in slices(len(rows.lines)):
        lines = rows.lines[some][rows.keep[some] & (rows.lines[some] > taken)]
        count += int(np.count_nonzero(np.diff(lines, prepend=last)))
        last = int(lines.max(initial=last))
    faults = np.array([line for line, _ in rows.faults if line > taken], np.int32)
    return int(count + (np.count_nonzero(~np.isin(faults, rows.lines)) if len(faults) else 0))


def reprice(
    context: ReadContext, delivery: Delivery, numbers: Array, rows: int, text_of: Callable[[list[int]], list[str]]
) -> Delivery:
    """Apply a price list to baskets that were read whole, taking their utilities for quantities."""
    baskets = delivery.baskets
    check_unrolled(context, len(baskets.items))
    owners = np.repeat(np.arange(len(baskets), dtype=np.int32), np.diff(baskets.offsets))
    item = Column("item", pa.array(baskets.ids, pa.string()), baskets.items)
    units, codes = np.unique(baskets.utilities, return_inverse=True)
    names = np.full(len(baskets.ids), "", object)
    names[delivery.names.votes["item"]] = delivery.names.texts
    name = Column("name", pa.array(names, pa.string()), baskets.items)
    lines = Lines(numbers[owners], owners, item, Decimals.of_units(units, money.PLACES, codes), name=name)
    if baskets.times is not None:
        lines = replace(lines, time=Column("timestamp", pa.array([""]), owners), seconds=baskets.times)
    return tally(context, settle(context, lines, np.ones(len(owners), bool), rows, text_of))
