"""How a table lays out its baskets: an item a line, a basket's items in one cell, or a column for each item."""

import ast
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd import limits
from basketd.numeric.arrays import Array, offsets_of, take_rows
from basketd.reading.columns.amounts import check_amounts
from basketd.reading.columns.gathering import Gathered, Lines
from basketd.reading.columns.headers import layout_of, numbered_items
from basketd.reading.columns.lines import (
    about_baskets,
    check_unrolled,
    count_rows,
    id_column,
    pass_over,
    reject_faults,
    roles_in,
    settle,
    spread,
)
from basketd.reading.columns.numbers import Decimals, read_numbers
from basketd.reading.columns.roles import ITEM_LISTS, VALUES, Roles, as_columns, columns_flag, folded, key_of
from basketd.reading.columns.tally import tally
from basketd.reading.columns.wide import read_item_table, stacked
from basketd.reading.formats.cells import INVISIBLE, Column, distinct, flags, joined, normalised, rewritten
from basketd.reading.formats.grids import Grid, Rows
from basketd.reading.report import Report, listed, quoted
from basketd.sales.baskets import Delivery
from basketd.settings.reading import SEPARATORS

HINTS = {"price": "price|preis|prix|precio", "quantity": "qty|quantity|menge|weight", "time": "date|datum|fecha"}


def read_grid(report: Report, grid: Grid) -> Delivery:
    return tally(report, _gathered(report, grid))


def _gathered(report: Report, grid: Grid) -> Gathered:
    """Columns that the result does not hold are freed when this returns."""
    layout = "lines" if grid.nested else layout_of(report, grid.header, grid.sample) or "lines"
    if layout == "table":
        return read_item_table(report, grid)
    wanted = ["item", "basket", "time", *(("amount", "quantity", "price", "name") if layout == "lines" else ())]
    roles = roles_in(report, grid, wanted, rows_are_baskets=layout != "lines" or grid.nested is not None)
    if layout == "baskets":
        roles["item"] = numbered_items(grid.header)
    for role in ("item", "basket")[: 1 + (layout == "lines" and not grid.nested)]:
        if not roles.get(role):
            cause = f"no column is recognised as the {role}; its columns are {listed(grid.header, 20)}"
            raise report.error(cause, "Name them, like --columns basket=Receipt,item=Product, or set --layout.")
    rows = grid.read(report, (header for headers in roles.values() for header in headers))
    items = [rows.columns[header] for header in roles["item"]]
    if "basket" in roles:
        pass_over(rows, [rows.columns[roles["basket"][0]], items[0]])
    else:
        reject_faults(rows)
    if layout == "lines" and not grid.nested and _holds_lists(rows, roles):
        layout = "cell"
        roles = {role: headers for role, headers in roles.items() if role not in (*VALUES, "name")}
    report.layout |= {"layout": layout, "columns": str(as_columns(roles))}
    if layout == "lines":
        check_amounts(rows, roles, grid)
        _note_unused(report, grid, roles)
        lines, keep = _item_lines(rows, roles), rows.keep
    else:
        owners, item = _split(rows, items[0]) if layout == "cell" else stacked(report, items)[::2]
        flat = replace(rows, lines=rows.lines[owners], keep=rows.keep[owners])
        item, quantity = _without_counts(flat, item)
        item = id_column(flat, [item])
        lines, keep = spread(about_baskets(rows, roles, item), owners, item, quantity), rows.keep[owners]
    return settle(report, lines, keep, count_rows(rows), grid.text_of or rows.texts_at)


def _item_lines(rows: Rows, roles: Roles) -> Lines:
    lines = about_baskets(rows, roles, id_column(rows, [rows.columns[header] for header in roles["item"]]))
    figures = {role: rows.columns[roles[role][0]] for role in VALUES if role in roles}
    if rows.report.reading.prices:
        figures = {role: column for role, column in figures.items() if role == "quantity"}
    commas = rows.report.layout.get("delimiter") == "comma"
    numbers = dict(zip(figures, read_numbers(rows, list(figures.values()), commas_part_cells=commas), strict=True))
    name = normalised(joined([rows.columns[header] for header in roles["name"]], " ")) if "name" in roles else None
    return replace(
        lines, quantity=numbers.get("quantity"), price=numbers.get("price"), amount=numbers.get("amount"), name=name
    )


def _note_unused(report: Report, grid: Grid, roles: Roles) -> None:
    """Without a price, a quantity or a time the file still reads, so a header that was nearly understood is named."""
    used = {header for headers in roles.values() for header in headers}
    settled = {*roles, *report.reading.named, *(("price",) if report.reading.prices else ())}
    for role, hint in HINTS.items():
        if role not in settled and (role == "time" or "amount" not in roles):
            for header in [each for each in grid.header if each not in used and re.search(hint, folded(each))][:1]:
                report.note(f"{quoted(header)} was not used. If it is the {role}, set {columns_flag(role, header)}.")


def _holds_lists(rows: Rows, roles: Roles) -> bool:
    """Whether a column that could hold one item holds them all: its header is plural, and no basket has two rows."""
    report, item = rows.report, rows.columns[roles["item"][0]]
    if report.reading.layout or "item" in report.reading.named:
        return False
    same_header = f",item={item.header}," in f"{report.earlier('columns')},"
    if same_header and report.earlier("layout") in ("lines", "cell"):
        return report.earlier("layout") == "cell"
    baskets = joined([rows.columns[header] for header in roles["basket"]], "+")
    if np.count_nonzero(baskets.used(rows.keep)) < np.count_nonzero(rows.keep):
        return False
    several = item.matching(r"[,;|\n]|^\[.*\]$|^\d+( \d+)+$")[item.codes[rows.keep]]
    if key_of(item.header) in ITEM_LISTS:
        return bool(several.any())
    if 2 * np.count_nonzero(several) > len(several) > 1 and not roles.keys() & {"quantity", "price", "name"}:
        cause = f"no basket has a second row, and most cells of {item.header} look like lists"
        raise report.error(cause, "Set --layout cell if they are, or --layout lines if each is one item.")
    return False


def _split(rows: Rows, column: Column) -> tuple[Array, Column]:
    """Each item in the cells, and the row that it is on."""
    rows.report.check_lines(len(rows.lines), reserve=limits.TEXT_MEMORY * column.values.nbytes)  # they are copied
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
    check_unrolled(rows.report, int(sizes[column.codes].sum()))
    offsets, cells = take_rows(offsets_of(sizes), column.codes.astype(np.intp))
    item = Column(column.header, values, codes[cells])
    filled = (item.sizes() > 0)[item.codes]
    return np.repeat(np.arange(len(column.codes), dtype=np.int32), np.diff(offsets))[filled], item.take(filled)


def _without_counts(rows: Rows, item: Column) -> tuple[Column, Decimals | None]:
    """Web shops write an order as `2 x tea, 1 x jam`."""
    counted, used = r"(?s)^(\d+) ?[x×] (\D.*)$", item.used(rows.keep)
    if not used.any() or not item.matching(counted)[used].all():
        return item, None
    counts, names = (pc.replace_substring_regex(item.values, "(?i)" + counted, part) for part in (r"\1", r"\2"))
    return rewritten(item, names), read_numbers(rows, [replace(item, values=counts)], commas_part_cells=True)[0]


def _literal(text: str) -> list[str] | None:
    try:
        items = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    sound = isinstance(items, list) and all(isinstance(item, str | int) for item in items)
    return [str(item).encode(errors="replace").decode() for item in items] if sound else None


def _separator(rows: Rows, column: Column, used: Array) -> str:
    report = rows.report
    if report.reading.item_separator:
        return report.reading.item_separator
    found = [name for name, mark in SEPARATORS.items() if flags(pc.match_substring(column.values, mark))[used].any()]
    if found != ["space"] or not column.matching(r"^[\d ]*$")[used].all():
        found = [name for name in found if name != "space"]
    remembered = report.remembered.get("item_separator")
    if remembered and (remembered in found or not found):
        return remembered
    if len(found) > 1 or (found and remembered):
        marks = " or ".join(dict.fromkeys([*found, remembered or found[0]]))
        raise report.error(f"the items in {column.header} could be parted by {marks}", "Set --item-separator.")
    if found:
        report.layout["item_separator"] = found[0]
    elif column.matching(" ")[used].any():
        report.note(f"Each cell of {column.header} was read as one item. If spaces part items, set --item-separator.")
    return found[0] if found else "comma"
