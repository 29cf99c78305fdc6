"""Finding the header among a table's first rows, and telling the layout from it."""

import re
from collections import Counter
from collections.abc import Sequence

from basketd.reading.columns.choosing.options import system_of
from basketd.reading.columns.roles import (
    ITEM_LISTS,
    PEOPLE,
    candidates,
    is_known,
    is_unnamed,
    key_of,
    locate,
    rank_of,
)
from basketd.reading.context import ReadContext
from basketd.reading.formats.header_row import TITLE_ROWS, unique_headers
from basketd.reading.formats.missing import MISSING_WORDS
from basketd.settings.reading import UNUSED

POSITION_NAMES = [("", 0), ("V", 1), ("X", 1), ("column_", 0), ("column_", 1), ("Column", 1), ("_c", 0)]
MOSTLY = 0.75
TRUE = r"true|t|yes|y|x|wahr|vrai"
FALSE = r"false|f|no|n|falsch|faux|nan|\?|-|0+(?:[.,]0*)?"
FLAG = re.compile(rf"(?i)(?:{TRUE}|{FALSE}|1(?:[.,]0*)?)?")
ABSENT = re.compile(rf"(?i)(?:{FALSE})?")
NUMBER = re.compile(r"[-−(]?\d[\d.,\s]*(?:[eE][-+]?\d+)?[-)]?")
FIGURE = re.compile(rf"(?i)(?:{TRUE}|{FALSE}|{NUMBER.pattern}(?:kg|lbs?|l|m|pcs?)?)?")
LONG_ID = re.compile(r"\d{5,}(?:\.0)?")
DATE_OR_PRICE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b.*|\d\d?:\d\d.*|\W{0,2}\d+[.,]\d\d?\W{0,2}")


def layout_of(context: ReadContext, header: list[str], below: list[list[str]]) -> str | None:
    """The layout of a table with this header. None if it is not a header, or not one that is understood."""
    given = {role: name for role, name in context.reading.named.items() if name != UNUSED}
    if any(locate(name, header) is None for name in given.values()):
        return None
    layout = context.reading.layout
    if layout in (None, "lines") and system_of(context, header):
        return "lines"
    lists = [name for name in header if key_of(name) in ITEM_LISTS]
    item = "item" in given or candidates("item", header) or candidates("name", header)
    basket = "basket" in given or candidates("basket", header)
    if layout in (None, "baskets") and _has_a_column_for_each_place(context, header, below):
        return "baskets"
    if layout == "cell" or (layout is None and "items" in given):
        return "cell" if item or lists or "items" in given else None
    if layout in (None, "lines") and item and basket:
        return "lines"
    if layout in (None, "table") and _is_item_table(context, header, below, set(given.values())):
        return "table"
    if layout is None and lists and (len(lists) > 1 or lists != basket or _holds_texts(header, below, lists[0])):
        return "cell"
    return "lines" if layout is None and _has_quantity_and_money(header) else None


def _has_quantity_and_money(header: list[str]) -> bool:
    """Then these are lines of sales, also if their item or basket is not recognised."""
    return bool(candidates("quantity", header)) and _has_money(header)


def _has_money(header: list[str]) -> bool:
    return bool(candidates("price", header) or candidates("amount", header))


def _holds_texts(header: list[str], below: list[list[str]], name: str) -> bool:
    """A column called `basket` holds either ids or whole baskets."""
    at = header.index(name)
    return any(re.search("[,;|]", cell) for row in below for cell in row[at : at + 1])


def numbered_items(header: list[str]) -> tuple[str, ...]:
    """The columns for a basket's first item, its second and so on."""
    return _called_item_n(header) or _positions(header)


def _called_item_n(header: list[str]) -> tuple[str, ...]:
    return tuple(name for name in header if re.fullmatch(r"(item|product|article)\d+", key_of(name)))


def _positions(header: list[str]) -> tuple[str, ...]:
    """The names that a frame gives columns that have none: 0, 1, 2 in pandas, V1 in R, column_0 in Polars."""
    names = [name for name in header if not is_unnamed(name)]
    for stem, first in POSITION_NAMES:
        if all(name == f"{stem}{number}" for number, name in enumerate(names, first)):
            return tuple(names)
    return ()


def _has_a_column_for_each_place(context: ReadContext, header: list[str], below: list[list[str]]) -> bool:
    """Under `0,1,2` there may also be a column for each item, or other baskets of numbers."""
    if len(_called_item_n(header)) > 1:
        return True
    names = set(_positions(header))
    rows = _data_rows(header, below) if len(names) > 1 else []
    if not rows or any(len(row) != len(header) for row in rows):
        return False
    baskets = [[cell.strip() for name, cell in zip(header, row, strict=True) if name in names] for row in rows]
    cells = {cell for basket in baskets for cell in basket}
    if all(map(FLAG.fullmatch, cells)) or (header[0] == "0" and all(map(str.isdecimal, cells))):
        return False
    if "baskets" in (context.reading.layout, context.earlier("layout")):
        return True
    baskets = _unpadded(baskets)
    padded_at_the_end = all(basket[0] and basket == sorted(basket, key=lambda cell: not cell) for basket in baskets)
    only_numbers = all(cell.isdecimal() for basket in baskets for cell in basket if cell)
    is_padded = not all(map(all, baskets))
    return padded_at_the_end and (looks_like_baskets(baskets) or (only_numbers and is_padded))


def _unpadded(rows: Sequence[list[str]]) -> list[list[str]]:
    """With blanks for `nan`, and without the .0 that padding gives to whole numbers."""
    return [["" if cell.strip() in MISSING_WORDS else cell.strip().removesuffix(".0") for cell in row] for row in rows]


def item_columns(header: list[str]) -> list[str]:
    """In a table with a column for each item, all but the index."""
    return [name for name in header if not is_unnamed(name) and key_of(name) not in ("id", "index")]


def describing_columns(header: list[str], below: list[list[str]]) -> list[str]:
    """In such a table, those that hold a text or a long number on most rows, or are called like somebody's id."""
    rows = _data_rows(header, below)

    def describes(at: int) -> bool:
        cells = Counter(row[at].strip() for row in rows if at < len(row))
        labels = (cell for cell in cells if LONG_ID.fullmatch(cell) or not FIGURE.fullmatch(cell))
        return 2 * sum(cells[cell] for cell in labels) > len(rows)

    return [name for at, name in enumerate(header) if key_of(name) in PEOPLE or describes(at)]


def _data_rows(header: list[str], below: list[list[str]]) -> list[list[str]]:
    return [row for row in below if any(row) and not (row[0].strip() == header[0] and unique_headers(row) == header)]


def _is_item_table(context: ReadContext, header: list[str], below: list[list[str]], given: set[str]) -> bool:
    """Below the items' names stand only flags, or quantities of which a fair share are nothing."""
    others = given.union(*(candidates(role, header) for role in ("basket", "time", "clock", "till")))
    names = set(item_columns(header)) - others
    rows = _data_rows(header, below)
    if any(any(row[len(header) :]) for row in rows) or len(names) < len(header) // 2:
        return False
    if context.reading.layout == "table":
        return bool(names)
    if _has_quantity_and_money(header):
        return False
    if names and [name for name in header if name in names][-1].partition(" (")[0] in MISSING_WORDS:
        return False  # a padded basket
    if describing := names.intersection(describing_columns(header, rows)):
        names -= describing
        if _has_money(header) and any(
            rank_of("item", name) is not None or rank_of("name", name) == 0 for name in describing
        ):
            return False  # each row names its product, so the other columns are its figures
        if len(names) <= len(describing) or not _rows_are_baskets(header, rows, names):
            return False
    if len(names) < 2 or 2 * sum(map(is_known, names)) >= len(names) or all(map(FLAG.fullmatch, names)):
        return False
    return _cells_are_quantities(context, header, rows, names)


def _cells_are_quantities(context: ReadContext, header: list[str], rows: list[list[str]], names: set[str]) -> bool:
    columns = [[row[at].strip() for row in rows if at < len(row)] for at, name in enumerate(header) if name in names]
    cells = Counter("" if cell in MISSING_WORDS else cell for column in columns for cell in column)

    def share(pattern: str) -> float:
        matches = re.compile(pattern).fullmatch
        return sum(count for cell, count in cells.items() if matches(cell)) / cells.total()

    was_a_table = context.earlier("layout") == "table"
    if not cells:
        return was_a_table
    words = 1 - share(f"{FLAG.pattern}|{NUMBER.pattern}")
    filled = 1 - share("")
    if words > 1 - MOSTLY:  # a few would be bad rows
        return False
    if was_a_table or share(FLAG.pattern) == 1:
        return filled > 0
    first = columns[0]
    first_is_id = (
        header[0] in names and not any(map(ABSENT.fullmatch, first)) and len(set(first)) > min(3, len(rows) - 1)
    )
    has_names = not all(map(NUMBER.fullmatch, names)) or len(names) < len(header)
    header_is_a_basket = any(name in cells for name in names if not NUMBER.fullmatch(name))
    if first_is_id or header_is_a_basket or not has_names:
        return False
    return share(ABSENT.pattern) >= 1 / 6 and words < filled / 3


def _rows_are_baskets(header: list[str], rows: list[list[str]], names: set[str]) -> bool:
    """Beside a text, flags may also be lines whose item column is not recognised, or whose header is further up."""
    for at in map(header.index, candidates("basket", header)):
        return len({"".join(row[at : at + 1]) for row in rows}) >= MOSTLY * len(rows)
    return not any(FIGURE.fullmatch(name.partition(" (")[0]) for name in names)


def looks_like_baskets(rows: Sequence[list[str]]) -> bool:
    """Whether rows with no known header are baskets, and not a table with names that are not recognised.

    A table keeps each kind of value to its column, fills its rows evenly, and mostly has dates or prices.
    """
    has_fractions = any(cell.strip().endswith(".0") for row in rows for cell in row)
    rows = [row for row in _unpadded(rows) if any(row)]
    if has_fractions and all(map(all, rows)):  # prices, then, since nothing is padded
        return False
    if any(DATE_OR_PRICE.fullmatch(cell) for row in rows for cell in row):
        return False
    if any(sum(map(is_known, row)) >= min(2, len(row)) for row in rows[:TITLE_ROWS] if len(row) > 1):
        return False
    filled = [cell for row in rows for cell in row if cell]
    if 2 * sum(cell.lower() in ("0", "1", "true", "false", "yes", "no") for cell in filled) > len(filled):
        return False
    places = {(cell, at) for row in rows for at, cell in enumerate(row) if cell and not NUMBER.fullmatch(cell)}
    widths = {len(row) for row in rows}
    sizes = {sum(map(bool, row)) for row in rows}
    an_item_changes_column = len({cell for cell, _ in places}) < len(places)
    return an_item_changes_column or len(sizes) > 2 or (len(widths) > 1 and len(rows) < 4)
