"""Tables that people save, CSV files and workbooks, which may have titles above their header or no header at all."""

import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from basketd.reading.columns.baskets.tally import tally
from basketd.reading.columns.headers import NUMBER, layout_of, looks_like_baskets
from basketd.reading.columns.layouts import read_sales
from basketd.reading.columns.lines import count_rows, settle
from basketd.reading.columns.roles import is_known
from basketd.reading.columns.sale_lines import Lines
from basketd.reading.columns.values.ids import id_column
from basketd.reading.columns.values.padding import without_padding
from basketd.reading.context import Part, ReadContext, quoted
from basketd.reading.formats.cells import Column
from basketd.reading.formats.delimited import DelimitedText
from basketd.reading.formats.files import InputFile
from basketd.reading.formats.header_row import SavedTable, find_header, unique_headers
from basketd.reading.formats.tables import LazyTable, LoadedTable
from basketd.reading.questions import Ambiguity
from basketd.sales.baskets import Delivery
from basketd.settings.reading import UNUSED

TITLE_LINES = 5


def read_saved(context: ReadContext, saved: SavedTable) -> Delivery | None:
    """None if the table is blank."""
    if table := saved.find_table(partial(layout_of, context)):
        return read_sales(context, table)
    rows = saved.first_rows()
    layout = context.reading.layout
    if not any(cell.strip() for row in rows for cell in row):
        return None
    named = [name for name in context.reading.named.values() if name != UNUSED]
    if layout == "baskets" and named == ["1"] and "basket" in context.reading.named:
        return _read_baskets(context, saved.cell_by_cell(), with_ids=True)
    if named and all(part.isdecimal() for name in named for part in name.split("+")):
        return read_sales(context, saved.table_from(0, [str(n + 1) for n in range(len(rows[0]))]))
    if layout == "baskets" or (layout is None and not named and _are_baskets(context, rows)):
        if layout is None and context.earlier("layout") is None and _are_numbered(rows):
            remedy = "If that is the basket's id, set --layout baskets --columns basket=1; if not, --layout baskets."
            cause = "its rows are numbered in their first cells"
            raise Ambiguity(context, cause, remedy, settings={"layout": "baskets"}, columns={"basket": "1"})
        return _read_baskets(context, saved.cell_by_cell())
    widest = max(sum(map(bool, row)) for row in rows)
    at = find_header(rows, lambda header, _: sum(map(is_known, header)) > 1)
    at = at or find_header(rows, lambda header, _: 2 * sum(map(bool, header)) > widest) or 0
    return read_sales(context, saved.table_from(at + 1, unique_headers(rows[at])))  # it says which column is missing


def read_headless(file: InputFile) -> Delivery | None:
    """Rows that were appended after their file had been taken away. None if it is a table of its own."""
    context = file.context

    def fits(header: list[str], rows: list[list[str]]) -> bool:
        if context.part is Part.LATER or not rows:
            return bool(rows)
        first = rows[0]
        is_full = len(header) > 1 and abs(len(first) - len(header)) <= (not first[-1] or not header[-1])
        is_no_title = 2 * sum(map(bool, first)) > len(first)
        return is_full and is_no_title and _holds_values(first) and not layout_of(context, first, rows[1:])

    table = DelimitedText(file).below_earlier_header(fits)
    if table is None:
        return None
    context.layout["format"] = "csv"
    return replace(read_sales(context, table), is_headless=True)


def _holds_values(row: list[str]) -> bool:
    """A number or a time, which no header has."""
    return any(re.match(r"\s*[-+]?\d", cell) for cell in row)


def _are_baskets(context: ReadContext, rows: list[list[str]]) -> bool:
    remembered = context.earlier("layout")
    if remembered == "baskets":
        return not any(sum(map(is_known, row)) > 1 for row in rows)
    if remembered is None and looks_like_baskets(rows):
        context.note("It has no header, and was read as a basket a line.")
        return True
    return False


def _are_numbered(rows: list[list[str]]) -> bool:
    """Whether the first cells count up, as in `T100,tea,jam`. Among items that are numbers, it may be chance."""
    rows = [row for row in rows if any(row)]
    firsts = [re.fullmatch(r"\D{0,10}(\d{1,18})", row[0].strip()) for row in rows]
    numbers = [int(first[1]) for first in firsts if first]
    among_words = any(cell.strip() and not NUMBER.fullmatch(cell.strip()) for row in rows for cell in row[1:])
    return len(numbers) == len(rows) >= (3 if among_words else 20) and all(a < b for a, b in pairwise(numbers))


def _read_baskets(context: ReadContext, table: LazyTable, with_ids: bool = False) -> Delivery:
    rows = table.read(context, ["item"])
    item = rows.columns["item"]
    rows.keep &= item.filled_rows()
    _pass_over_titles(rows, item)
    context.layout |= {"layout": "baskets", "columns": ""}
    basket = _take_ids(rows, item) if with_ids else rows.lines
    lines = Lines(rows.lines, basket, id_column(rows, [without_padding(rows, item)]))
    return tally(context, settle(context, lines, rows.keep, count_rows(rows), table.text_of or rows.texts_at))


def _take_ids(rows: LoadedTable, cells: Column) -> Column:
    """Each row's first cell is its id, and no item. A header like `TID,Items` is neither."""
    _, firsts, owners = np.unique(rows.lines, return_index=True, return_inverse=True)
    ids = replace(cells, header="the first cell").take(firsts[owners])
    rows.keep[firsts] = False
    top = int(np.argmax(rows.keep)) if rows.keep.any() else None
    if top is not None and is_known(ids.text(top)):
        rows.keep &= rows.lines > rows.lines[top]
    return id_column(rows, [ids], receipts=True)


def _pass_over_titles(rows: LoadedTable, item: Column) -> None:
    """Without a header, a title is known by a leading # or sep=, or as lone, unique texts above the only blank line."""
    lines, firsts, sizes = np.unique(rows.lines[rows.keep], return_index=True, return_counts=True)
    leading = item.codes[rows.keep][firsts[:TITLE_LINES]]
    count = int(np.cumprod(item.matching("^# |^sep=")[leading]).sum())
    gaps = np.flatnonzero(np.diff(lines) > 1) + 1
    if len(gaps) == 1 and gaps[0] <= min(TITLE_LINES, len(lines) // 3):
        above_gap = int(gaps[0])
        is_unique = np.bincount(item.codes)[leading[:above_gap]] == 1
        is_alone = sizes[:above_gap] == 1
        if above_gap > count and (is_unique & is_alone)[count:].all():
            count = above_gap
    if count:
        rows.keep &= rows.lines > lines[count - 1]
        rows.context.note(f"{quoted(item.values[int(leading[0])])} was taken for a title, and left out.")
