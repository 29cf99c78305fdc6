"""Tables that are read across: a column for each item, as mlxtend takes it, or for each place in the basket."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, offsets_of, offsets_of_each
from basketd.reading.columns.basket_fields import about_baskets, receipt_codes
from basketd.reading.columns.baskets.gathering import Gathered
from basketd.reading.columns.choosing.identifying import identify
from basketd.reading.columns.choosing.options import options_for
from basketd.reading.columns.headers import FALSE, FLAG, TRUE, describing_columns, item_columns
from basketd.reading.columns.lines import (
    check_unrolled,
    count_rows,
    settle,
    spread,
)
from basketd.reading.columns.roles import as_columns
from basketd.reading.columns.rows.row_kinds import RowKinds
from basketd.reading.columns.rows.statuses import Evidence
from basketd.reading.columns.rows.totals import TOTALS, pass_over
from basketd.reading.columns.values.ids import id_column
from basketd.reading.columns.values.numbers import read_numbers
from basketd.reading.context import ReadContext, listed
from basketd.reading.formats.cells import Column, flags, rewritten
from basketd.reading.formats.missing import MISSING_WORDS
from basketd.reading.formats.tables import LazyTable
from basketd.reading.questions import Ambiguity
from basketd.sales import money


def stacked(context: ReadContext, columns: Sequence[Column]) -> tuple[Array, Array, Column]:
    """The cells that are not blank, row by row: the row of each, its column, and the cells themselves."""
    counts = [int(np.count_nonzero(column.filled_rows())) for column in columns]
    check_unrolled(context, sum(counts))
    starts = offsets_of_each([column.values for column in columns])[:-1]
    owners = np.empty(sum(counts), np.int32)
    codes = np.empty(sum(counts), np.int32)
    for column, start, (first, last) in zip(columns, starts, pairwise(offsets_of(np.array(counts))), strict=True):
        rows = column.rows_with(column.sizes() > 0)
        owners[first:last] = rows
        codes[first:last] = column.codes[rows] + start
    order = np.argsort(owners, kind="stable")
    values = pa.concat_arrays([column.values for column in columns])
    cells = rewritten(Column("a cell", values, codes[order], any(column.typed for column in columns)), values)
    return owners[order], np.repeat(np.arange(len(columns), dtype=np.int32), counts)[order], cells


def read_item_table(context: ReadContext, table: LazyTable) -> Gathered:
    options = options_for(
        context, table, ("basket", "time", "clock", "store", "till", "customer"), rows_are_baskets=True
    )
    goods = set(table.header).difference(describing_columns(table.header, table.sample))
    for role in ("customer",) if options["basket"] else ("customer", "store", "till"):  # a shop may sell a `device`
        if role not in options.settled:
            options.choices[role] = [choice for choice in options[role] if choice[0] not in goods]
    row_kinds = RowKinds(context, table.header, options, goods)
    taken = [*options.headers(), *row_kinds.headers]
    names = [name for name in item_columns(table.header) if name not in taken and not re.match(TOTALS, name.lower())]
    if describing := [name for name in describing_columns(table.header, table.sample) if name in names]:
        context.note(f"Left out, as they describe the basket and are not items: {listed(describing)}.")
        names = [name for name in names if name not in describing]
    if not names:
        raise context.error("no column is left for items", "Check --layout and --columns.")
    rows = table.read(context, [*table.header[:1], *taken, *names])
    numbers = options.filled("basket", rows)
    first = rows.columns[(numbers[0] if numbers else table.header)[0]]
    if numbers and "basket" not in context.reading.named:
        _check_is_id(context, first)
    if first.header in names:  # a blank there is an item that was not bought
        rows.keep[first.rows_with(first.matching(TOTALS) | flags(pc.equal(first.values, first.header)))] = False
    else:
        pass_over(rows, [first])
    roles = identify(rows, options, rows_are_baskets=True)
    kinds = row_kinds.sort(rows, Evidence(receipt_codes(rows, roles), item=None))
    owners, places, cells = stacked(context, [_as_quantities(rows.columns[name]) for name in names])
    flat = replace(rows, lines=rows.lines[owners], keep=rows.keep[owners])
    (quantity,) = read_numbers(flat, [cells])
    only_flags = np.all(quantity.in_units(money.PLACES)[cells.used(flat.keep)] == money.UNIT)
    kind = "flags" if only_flags and context.remembered.get("cells") != "quantities" else "quantities"
    context.layout |= {"layout": "table", "columns": str(as_columns(roles)), "cells": kind}
    item = id_column(flat, [Column("item", pa.array(names), places)])
    lines = spread(about_baskets(rows, roles, item, kinds), owners, item, None if kind == "flags" else quantity)
    return settle(context, lines, flat.keep, count_rows(rows), table.text_of or rows.texts_at)


def _check_is_id(context: ReadContext, column: Column) -> None:
    """A shop may sell something called `ticket`."""
    if len(column.values) <= 2 < len(column.codes) and all(map(FLAG.fullmatch, column.values.to_pylist())):
        remedy = f"If it is an item, set --columns basket=none; if not, --columns basket={column.header}."
        cause = f"{column.header} could be the basket's id or an item"
        raise Ambiguity(context, cause, remedy, columns={"basket": "none"})


def _as_quantities(column: Column) -> Column:
    """With yes as 1, and with no and zero as blanks."""
    missing = "|".join(map(re.escape, MISSING_WORDS))
    values = pc.replace_substring_regex(column.values, f"^(?:(?i:{FALSE})|{missing})$", "")
    return replace(column, values=pc.replace_substring_regex(values, f"(?i)^(?:{TRUE})$", "1"))
