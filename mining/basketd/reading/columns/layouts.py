"""How a table lays out its baskets: an item a line, a basket's items in one cell, or a column for each item."""

import ast
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd import limits
from basketd.numeric.arrays import Array, Bools, offsets_of, owners_of, take_rows
from basketd.reading.columns.basket_fields import about_baskets, receipt_codes
from basketd.reading.columns.baskets.gathering import Gathered
from basketd.reading.columns.baskets.tally import tally
from basketd.reading.columns.choosing.guessing import check_recognised
from basketd.reading.columns.choosing.identifying import identify
from basketd.reading.columns.choosing.options import BASKET_ROLES, LINE_ROLES, Options, options_for
from basketd.reading.columns.headers import layout_of, numbered_items
from basketd.reading.columns.item_lines import item_lines
from basketd.reading.columns.lines import (
    check_unrolled,
    count_rows,
    settle,
    spread,
)
from basketd.reading.columns.roles import ITEM_LISTS, Roles, as_columns, key_of
from basketd.reading.columns.rows.row_kinds import RowKinds
from basketd.reading.columns.rows.statuses import Evidence
from basketd.reading.columns.rows.totals import pass_over
from basketd.reading.columns.sale_lines import Lines
from basketd.reading.columns.values.ids import id_column
from basketd.reading.columns.values.numbers import Decimals, read_numbers
from basketd.reading.columns.values.padding import without_padding
from basketd.reading.columns.wide import read_item_table, stacked
from basketd.reading.context import ReadContext
from basketd.reading.formats.cells import INVISIBLE, Column, distinct, flags, joined, rewritten
from basketd.reading.formats.tables import LazyTable, LoadedTable
from basketd.reading.questions import Ambiguity
from basketd.sales.baskets import Delivery
from basketd.settings.reading import SEPARATORS


def read_sales(context: ReadContext, table: LazyTable) -> Delivery:
    delivery = tally(context, _gathered(context, table))
    return replace(delivery, has_whole_baskets=table.nested is not None or context.layout["layout"] != "lines")


def _gathered(context: ReadContext, table: LazyTable) -> Gathered:
    """Columns that the result does not hold are freed when this returns."""
    layout = "lines" if table.nested else layout_of(context, table.header, table.sample) or "lines"
    if layout == "table":
        return read_item_table(context, table)
    rows_are_baskets = layout != "lines" or table.nested is not None
    wanted = (*BASKET_ROLES, *(LINE_ROLES if layout == "lines" else ("item",)))
    options = options_for(context, table, wanted, rows_are_baskets=rows_are_baskets)
    if layout == "baskets":
        options.choices["item"] = [numbered_items(table.header)] if numbered_items(table.header) else []
    check_recognised(context, table, options, needed=("item",) if rows_are_baskets else ("basket", "item"))
    row_kinds = RowKinds(context, table.header, options)
    rows = table.read(context, [*options.headers(), *row_kinds.headers])
    filled_items = options.filled("item", rows) or options.filled("name", rows)
    if not rows_are_baskets and "basket" not in options.settled and len(rows.keep) > 1 and filled_items:
        options.choices["basket"] = options.filled("basket", rows)
        check_recognised(context, table, options, needed=("basket",))
    items = (filled_items or options["item"])[0]
    for basket in (options.filled("basket", rows) or options["basket"] * (not rows_are_baskets))[:1]:
        pass_over(rows, [rows.columns[basket[0]], rows.columns[items[0]]])
    roles = identify(rows, options, rows_are_baskets=rows_are_baskets)
    if not rows_are_baskets and _holds_lists(rows, options, roles | {"item": items}):
        layout = "cell"
    context.layout["layout"] = layout
    if table.nested and [name for name in table.header if name.startswith(f"{table.nested}.")] == [items[0]]:
        rows.columns[items[0]] = without_padding(rows, rows.columns[items[0]])  # a list of nothing but items
    if layout == "lines":
        lines = item_lines(table, rows, options, roles, row_kinds)
        keep = rows.keep
    else:
        lines, keep = _basket_rows(rows, roles | {"item": items}, row_kinds, in_one_cell=layout == "cell")
    return settle(context, lines, keep, count_rows(rows), table.text_of or rows.texts_at)


def _basket_rows(rows: LoadedTable, roles: Roles, row_kinds: RowKinds, *, in_one_cell: bool) -> tuple[Lines, Bools]:
    """Rows that are whole baskets, as a line for each item; and which of those lines are kept."""
    rows.context.layout["columns"] = str(as_columns(roles))
    kinds = row_kinds.sort(rows, Evidence(receipt_codes(rows, roles), item=None))
    columns = [rows.columns[header] for header in roles["item"]]
    owners, item = _split(rows, columns[0]) if in_one_cell else stacked(rows.context, columns)[::2]
    flat = replace(rows, lines=rows.lines[owners], keep=rows.keep[owners])
    item, quantity = _without_counts(flat, without_padding(flat, item))
    item = id_column(flat, [item])
    return spread(about_baskets(rows, roles, item, kinds), owners, item, quantity), flat.keep


def _holds_lists(rows: LoadedTable, options: Options, roles: Roles) -> bool:
    """Whether a column that could hold one item holds them all: its header is plural, and no basket has two rows."""
    context = rows.context
    item = rows.columns[roles["item"][0]]
    if context.reading.layout or "item" in context.reading.named or options.system:
        return False
    same_header = options.earlier.get("item") == item.header
    if same_header and context.earlier("layout") in ("lines", "cell"):
        return context.earlier("layout") == "cell"
    baskets = joined([rows.columns[header] for header in roles["basket"]], "+")
    kept = np.count_nonzero(rows.keep)
    if len(baskets.values) < kept or np.count_nonzero(baskets.used(rows.keep)) < kept:
        return False
    several = item.matching(r"[,;|\n]|^\[.*\]$|^\d+( \d+)+$")[item.codes[rows.keep]]
    if key_of(item.header) in ITEM_LISTS:
        return bool(several.any())
    of_one_item = options["quantity"] or options["price"] or set(options["name"]) - {roles["item"]}
    if 2 * np.count_nonzero(several) > len(several) > 1 and not of_one_item:
        cause = f"no basket has a second row, and most cells of {item.header} look like lists"
        remedy = "Set --layout cell if they are, or --layout lines if each is one item."
        raise Ambiguity(context, cause, remedy, settings={"layout": "cell"})
    return False


def _split(rows: LoadedTable, column: Column) -> tuple[Array, Column]:
    """Each item in the cells, and the row that it is on."""
    rows.context.check_lines(len(rows.lines), reserve=limits.TEXT_MEMORY * column.values.nbytes)  # they are copied
    used = column.used(rows.keep) & (column.sizes() > 0)
    if used.any() and column.matching(r"(?s)^\[\s*(['\"\d].*)?\]$")[used].all():
        literals = [_literal(text) for text in column.values.to_pylist()]
        rows.reject(column, used & np.array([each is None for each in literals]), "is not a list of items")
        lists = pa.array([each or [] for each in literals], pa.list_(pa.string()))
    else:
        bare = pc.replace_substring_regex(column.values, r"(?s)^\{(.*)\}$|^\[(.*)\]$", r"\1\2")
        lists = pc.split_pattern(bare, SEPARATORS[_separator(rows, replace(column, values=bare), used)])
    values, codes = distinct(pc.utf8_trim(lists.flatten(), INVISIBLE))
    sizes = pc.list_value_length(lists).to_numpy()
    check_unrolled(rows.context, int(sizes[column.codes].sum()))
    offsets, cells = take_rows(offsets_of(sizes), column.codes.astype(np.intp))
    item = Column(column.header, values, codes[cells])
    filled = item.filled_rows()
    return owners_of(offsets, np.int32)[filled], item.take(filled)


def _without_counts(rows: LoadedTable, item: Column) -> tuple[Column, Decimals | None]:
    """Web shops write an order as `2 x tea, 1 x jam`."""
    counted = r"(?s)^(\d+) ?[x×] (\D.*)$"
    used = item.used(rows.keep)
    if not used.any() or not item.matching(counted)[used].all():
        return item, None
    counts, names = (pc.replace_substring_regex(item.values, "(?i)" + counted, part) for part in (r"\1", r"\2"))
    return rewritten(item, names), read_numbers(rows, [replace(item, values=counts)])[0]


def _literal(text: str) -> list[str] | None:
    try:
        items = ast.literal_eval(re.sub(r"(?:,\s*(?:nan|None))+\s*\]$", "]", text))  # without its padding
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    sound = isinstance(items, list) and all(isinstance(item, str | int) for item in items)
    return [str(item).encode(errors="replace").decode() for item in items] if sound else None


def _separator(rows: LoadedTable, column: Column, used: Array) -> str:
    context = rows.context
    if context.reading.item_separator:
        return context.reading.item_separator
    found = [name for name, mark in SEPARATORS.items() if flags(pc.match_substring(column.values, mark))[used].any()]
    if found != ["space"] or not column.matching(r"^[\d ]*$")[used].all():
        found = [name for name in found if name != "space"]
    remembered = context.remembered.get("item_separator")
    if remembered and (remembered in found or not found):
        return remembered
    if len(found) > 1 or (found and remembered):
        marks = " or ".join(dict.fromkeys([*found, remembered or found[0]]))
        cause = f"the items in {column.header} could be parted by {marks}"
        raise Ambiguity(context, cause, "Set --item-separator.", settings={"item_separator": found[-1]})
    if found:
        context.layout["item_separator"] = found[0]
    elif column.matching(" ")[used].any():
        context.note(f"Each cell of {column.header} was read as one item. If spaces part items, set --item-separator.")
    return found[0] if found else "comma"
