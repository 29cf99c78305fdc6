"""Finding the header among a table's first rows, and telling the layout from it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from basketd.reading.columns.options import system_of
from basketd.reading.columns.roles import (
    ITEM_LISTS,
    PEOPLE,
    candidates,
    is_known,
    is_unnamed,
    key_of,
    locate,
    unique_headers,
)
from basketd.reading.report import Report
from basketd.settings.reading import UNUSED

SAMPLE_ROWS, TITLE_ROWS = 200, 40
MOSTLY = 0.75
TRUE, FALSE = r"true|t|yes|y|x|wahr|vrai", r"false|f|no|n|falsch|faux|nan|\?|-|0+(?:[.,]0*)?"
FLAG = re.compile(rf"(?i)(?:{TRUE}|{FALSE}|1(?:[.,]0*)?)?")
ABSENT = re.compile(rf"(?i)(?:{FALSE})?")
NUMBER = re.compile(r"[-−(]?\d[\d.,\s]*(?:[eE][-+]?\d+)?[-)]?")
FIGURE = re.compile(rf"(?i)(?:{TRUE}|{FALSE}|{NUMBER.pattern}(?:kg|lbs?|l|m|pcs?)?)?")
LONG_ID = re.compile(r"\d{5,}(?:\.0)?")
DATE_OR_PRICE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b.*|\d\d?:\d\d.*|\W{0,2}\d+[.,]\d\d?\W{0,2}")

IsHeader = Callable[[list[str], list[list[str]]], object]
"""Judges a row, given the rows below it."""


def find_header(rows: Sequence[list[str]], is_header: IsHeader) -> int | None:
    """The position of the header, below any titles."""
    for position, row in enumerate(rows[:TITLE_ROWS]):
        if any(map(str.strip, row)) and is_header(unique_headers(row), list(rows[position + 1 :])):
            return position
    return None


def layout_of(report: Report, header: list[str], below: list[list[str]]) -> str | None:
    """The layout of a table with this header. None if it is not a header, or not one that is understood."""
    given = {role: name for role, name in report.reading.named.items() if name != UNUSED}
    if any(locate(name, header) is None for name in given.values()):
        return None
    layout = report.reading.layout
    if layout in (None, "lines") and system_of(report, header):
        return "lines"
    lists = [name for name in header if key_of(name) in ITEM_LISTS]
    item = "item" in given or candidates("item", header) or candidates("name", header)
    basket = "basket" in given or candidates("basket", header)
    if layout in (None, "baskets") and len(numbered_items(header)) > 1:
        return "baskets"
    if layout == "cell" or (layout is None and "items" in given):
        return "cell" if item or lists or "items" in given else None
    if layout in (None, "lines") and item and basket:
        return "lines"
    if layout in (None, "table") and _is_item_table(report, header, below, set(given.values())):
        return "table"
    return (
        "cell"
        if layout is None and lists and (len(lists) > 1 or lists != basket or _holds_texts(header, below, lists[0]))
        else None
    )


def _holds_texts(header: list[str], below: list[list[str]], name: str) -> bool:
    """A column called `basket` holds either ids or whole baskets."""
    at = header.index(name)
    return any(re.search("[,;|]", cell) for row in below for cell in row[at : at + 1])


def numbered_items(header: list[str]) -> tuple[str, ...]:
    return tuple(name for name in header if re.fullmatch(r"(item|product|article)\d+", key_of(name)))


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
    return [row for row in below if any(row) and unique_headers(row) != header]


def _is_item_table(report: Report, header: list[str], below: list[list[str]], given: set[str]) -> bool:
    """Below the items' names stand only flags, or quantities of which a fair share are nothing."""
    others = given.union(*(candidates(role, header) for role in ("basket", "time", "clock", "till")))
    names = set(item_columns(header)) - others
    rows = _data_rows(header, below)
    if any(any(row[len(header) :]) for row in rows) or len(names) < len(header) // 2:
        return False
    if report.reading.layout == "table":
        return bool(names)
    if describing := names.intersection(describing_columns(header, rows)):
        names -= describing
        if len(names) <= len(describing) or not _rows_are_baskets(header, rows, names):
            return False
    columns = [[row[at].strip() for row in rows if at < len(row)] for at, name in enumerate(header) if name in names]
    cells = Counter(cell for column in columns for cell in column)
    if len(names) < 2 or 2 * sum(map(is_known, names)) >= len(names) or all(map(FLAG.fullmatch, names)):
        return False

    def share(pattern: str) -> float:
        return sum(count for cell, count in cells.items() if re.fullmatch(pattern, cell)) / max(1, cells.total())

    if not cells or share(f"{FLAG.pattern}|{NUMBER.pattern}") < MOSTLY:  # the rest are bad rows
        return not cells and report.earlier("layout") == "table"
    if share(FLAG.pattern) == 1 or report.earlier("layout") == "table":
        return share("") < 1
    first_is_id = not any(map(ABSENT.fullmatch, columns[0])) and len(set(columns[0])) > min(3, len(rows) - 1)
    first_is_id &= header[0] in names
    named = not all(map(NUMBER.fullmatch, names)) or len(names) < len(header)
    recurring = any(name in cells for name in names if not NUMBER.fullmatch(name))  # padded baskets, not a header
    words = 1 - share(f"{FLAG.pattern}|{NUMBER.pattern}")
    return named and share(ABSENT.pattern) >= 1 / 6 and words < (1 - share("")) / 3 and not (first_is_id or recurring)


def _rows_are_baskets(header: list[str], rows: list[list[str]], names: set[str]) -> bool:
    """Beside a text, flags may also be lines whose item column is not recognised, or whose header is further up."""
    for at in map(header.index, candidates("basket", header)):
        return len({"".join(row[at : at + 1]) for row in rows}) >= MOSTLY * len(rows)
    return not any(FIGURE.fullmatch(name.partition(" (")[0]) for name in names)


def looks_like_baskets(rows: Sequence[list[str]]) -> bool:
    """Whether rows with no known header are baskets, and not a table with names that are not recognised.

    A table keeps each kind of value to its column, fills its rows evenly, and mostly has dates or prices.
    """
    rows = [cells for row in rows if any(cells := [cell.strip() for cell in row])]
    if any(DATE_OR_PRICE.fullmatch(cell) for row in rows for cell in row):
        return False
    if any(sum(map(is_known, row)) >= min(2, len(row)) for row in rows[:TITLE_ROWS] if len(row) > 1):
        return False
    filled = [cell for row in rows for cell in row if cell]
    if 2 * sum(cell.lower() in ("0", "1", "true", "false", "yes", "no") for cell in filled) > len(filled):
        return False
    places = {(cell, at) for row in rows for at, cell in enumerate(row) if cell and not NUMBER.fullmatch(cell)}
    widths = Counter(len(row) for row in rows)
    sizes = {sum(map(bool, row)) for row in rows}
    return len({cell for cell, _ in places}) < len(places) or len(sizes) > 2 or (len(widths) > 1 and len(rows) < 4)
