"""Pricing lines from --prices or --products. The papers call an item's price or margin its external utility."""

import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd.errors import BadInput
from basketd.numeric.arrays import Bools, Int64s
from basketd.reading.clock import wall_clock
from basketd.reading.columns.product_file import watched
from basketd.reading.columns.product_table import Prices
from basketd.reading.columns.sale_lines import Lines
from basketd.reading.context import ReadContext, listed, quoted
from basketd.reading.formats.cells import Column
from basketd.sales.baskets import NO_TIME
from basketd.sales.products import ById, ProductFile

TIME_BITS = 34  # hold any second up to 2199


class PriceList(NamedTuple):
    path: Path
    prices: Prices
    products: ProductFile


def price_list_for(context: ReadContext, *, has_own_money: bool) -> PriceList | None:
    """--prices and a product file's margins always apply. Its prices apply only to sales that give none themselves."""
    reading = context.reading
    if (path := reading.price_source) is None:
        return None
    table, problem = watched(path, reading, as_price_list=reading.prices is not None).current()
    if table is None or (reading.prices and problem):
        raise BadInput(f"{context.name} cannot be priced. {problem}")
    if table.prices is None or (has_own_money and not (reading.prices or table.prices.is_margin)):
        return None
    if table.products.warning:
        context.note(table.products.warning)
    return PriceList(path, table.prices, table.products)


def with_prices(context: ReadContext, lines: Lines, keep: Bools, known: PriceList) -> Lines:
    """The lines at the prices that applied when they were sold. One that has none is a bad row."""
    item = lines.item
    ids = item.values.to_pylist()
    rows = _price_rows(context, lines, ids, known)
    if len(unpriced := np.flatnonzero((rows < 0) & keep & item.filled_rows())):
        items = [ids[code] for code in np.unique(item.codes[unpriced]).tolist()]
        others = f" (of {len(items):,} such items: {listed(items, 5)})" if len(items) > 1 else ""
        place = known.path.name + (" for that day" if known.prices.starts.max() != NO_TIME else "")
        context.reject(
            lines.numbers[unpriced], lambda n: f"{quoted(item.text(int(unpriced[n])))} has no price in {place}{others}"
        )
        context.note(f"Items with no price in {place}: {listed(items)}.")
    context.repriced = True
    values = known.prices.values
    lines = replace(lines, price=values._replace(codes=values.codes[rows.clip(0)]), amount=None)
    return _with_names(lines, ids, known.products) if context.reading.prices else lines


def _price_rows(context: ReadContext, lines: Lines, ids: list[str], known: PriceList) -> Int64s:
    """For each line, the row of its price, or -1. An old code without a price of its own has its product's."""
    prices = known.prices
    priced = {prices.ids[owner]: owner for owner in prices.owners.tolist()}
    place_of = ById(priced, may_have_lost_zeros=known.products.may_have_lost_zeros)
    places = np.array([place_of.get(item, place_of.get(known.products.old_codes.get(item, ""), -1)) for item in ids])
    if prices.starts.max() == NO_TIME:
        first_rows: Int64s = np.where(places < 0, -1, prices.owners.searchsorted(places)).astype(np.int32)
        return first_rows[lines.item.codes]
    owners = places[lines.item.codes].astype(np.int64)
    keys = prices.owners << TIME_BITS | prices.starts.clip(0)
    rows = keys.searchsorted(owners << TIME_BITS | _times_of(context, lines), "right") - 1
    return np.where((rows >= 0) & (prices.owners[rows] == owners), rows, -1)


def _times_of(context: ReadContext, lines: Lines) -> Int64s:
    """A line without a time has that of the last line before it that has one, or else of the first. Else it is now."""
    times = np.full(len(lines.numbers), NO_TIME)
    if lines.time is not None and lines.seconds is not None:
        times = lines.seconds[lines.time.codes]
    if not len(dated := np.flatnonzero(times >= 0)):
        return np.full(len(times), wall_clock(int(time.time()), context.reading))
    nearest: Int64s = dated[(dated.searchsorted(np.arange(len(times)), "right") - 1).clip(0)]
    return times[nearest]


def _with_names(lines: Lines, ids: list[str], products: ProductFile) -> Lines:
    """A price list's names go with the delivery. The till's own serve for items that it leaves unnamed."""
    name = Column("name", pa.array([products.names.get(item, "") for item in ids], pa.string()), lines.item.codes)
    if lines.name:
        codes = np.where(name.filled_rows(), name.codes, lines.name.codes.astype(np.int32) + len(ids))
        name = Column("name", pa.concat_arrays([name.values, lines.name.values]), codes)
    return replace(lines, name=name)
