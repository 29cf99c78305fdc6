"""A table whose headers are not recognised is refused. The message offers the columns that its first rows suggest."""

import re
from itertools import pairwise

from basketd.reading.columns.choosing.options import Options
from basketd.reading.columns.roles import key_of
from basketd.reading.context import ReadContext, listed
from basketd.reading.formats.tables import LazyTable
from basketd.reading.questions import Ambiguity
from basketd.settings.reading import Columns

DATE = r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b.*"
MONEY = r"\W{0,3}\d+[.,]\d\d?\W{0,3}"
COUNT = r"-?\d\d?([.,]0+)?"


def check_recognised(context: ReadContext, table: LazyTable, options: Options, needed: tuple[str, ...]) -> None:
    missing = [role for role in needed if not options[role]]
    if not missing:
        return
    cause = f"no column is recognised as the {' or the '.join(missing)}; its columns are {listed(table.header, 20)}"
    likeliest = _likeliest(table, options)
    if not all(role in likeliest for role in missing):
        raise context.error(cause, "Name them, like --columns basket=Receipt,item=Product, or set --layout.")
    example = Columns(tuple((role, likeliest[role]) for role in missing))
    raise Ambiguity(context, cause, f"Name them, like --columns {example}, or set --layout.", columns=likeliest)


def _likeliest(table: LazyTable, options: Options) -> dict[str, str]:
    """A header for each role that has none, as far as some column's cells look the part."""
    sample = [row for row in table.sample if len(row) >= len(table.header)]
    cells = {header: [row[at].strip() for row in sample] for at, header in enumerate(table.header) if header}
    known = {header for role, choices in options.choices.items() for choice in choices for header in choice}
    known -= {header for (header, *_) in options["name"] if key_of(header) == "name"}  # it may be an order's name
    free = {header: texts for header, texts in cells.items() if header not in known and any(texts)}
    found: dict[str, str] = {}

    def give(role: str, headers: list[str]) -> None:
        if headers and not options[role] and role not in options.settled:
            found[role] = headers[0]
            free.pop(headers[0], None)

    def like(pattern: str) -> list[str]:
        return [header for header, texts in free.items() if all(re.fullmatch(pattern, text) for text in texts if text)]

    def changes(header: str) -> int:
        return sum(above != below for above, below in pairwise(cells[header]))

    def is_grouped(header: str) -> bool:
        """Each value stands on one run of lines."""
        return changes(header) + 1 == len(set(cells[header]))

    give("time", like(DATE))
    if not options["amount"]:
        give("price", like(MONEY))
    words = [header for header in free if any(re.search(r"[^\W\d]{2}", text) for text in free[header])]
    times = (
        [found["time"]]
        if "time" in found
        else [choice[0] for role in ("time", "clock") for choice in options[role][:1]]
    )
    ids = sorted((header for header in free if is_grouped(header)), key=changes, reverse=True)
    grouping = [header for header in ids if 0 < changes(header) < len(sample) - 1]
    customers = [choice[0] for choice in options["customer"][:1]]
    has_clock = any(":" in text for header in times for text in cells[header][:1])
    by_visit = ["+".join(times if has_clock else customers + times)] if has_clock or customers else []
    give("basket", grouping or by_visit or ids)
    give("item", sorted((header for header in words if header in free), key=changes, reverse=True) or list(free))
    if "price" in found or options["price"]:
        give("quantity", like(COUNT))
    return found
