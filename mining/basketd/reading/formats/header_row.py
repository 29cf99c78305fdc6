"""Where a table's header is among its first rows. What a header looks like is for the caller to say."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from basketd.reading.context import ReadContext
from basketd.reading.formats.tables import LazyTable

SAMPLE_ROWS = 200
SAMPLE_CELLS = 100_000  # a wide table has fewer rows in its sample,
LEAST_SAMPLE_ROWS = 10  # but no fewer than these
TITLE_ROWS = 40

IsHeader = Callable[[list[str], list[list[str]]], object]
"""Judges a row, given the rows below it."""


class SavedTable(Protocol):
    """A CSV file or a workbook: a table that people save, which may have titles above its header, or no header."""

    def find_table(self, is_header: IsHeader) -> LazyTable | None:
        """The table below the first row that `is_header` accepts."""

    def first_rows(self) -> list[list[str]]:
        """A sample from the top, titles included."""

    def table_from(self, position: int, header: list[str]) -> LazyTable:
        """The table from this position in `first_rows()` on, under the given header."""

    def cell_by_cell(self) -> LazyTable:
        """Every cell as a row of one column, `item`."""


def sample_size(columns: int) -> int:
    """How many rows of a table are looked at to tell its layout."""
    return min(SAMPLE_ROWS, max(LEAST_SAMPLE_ROWS, SAMPLE_CELLS // max(1, columns)))


def take_sample(context: ReadContext, rows: Iterable[list[str]]) -> list[list[str]]:
    """The first rows. A table that is too wide is refused here, before any work is spent on its columns."""
    sample = []
    widest = 0
    for row in rows:
        sample.append(row)
        widest = max(widest, len(row))
        if len(sample) >= sample_size(widest):
            break
    context.check_cells(rows=0, columns=widest)
    return sample


def find_header(rows: Sequence[list[str]], is_header: IsHeader) -> int | None:
    """The position of the header, below any titles."""
    for position, row in enumerate(rows[:TITLE_ROWS]):
        if any(map(str.strip, row)) and is_header(unique_headers(row), list(rows[position + 1 :])):
            return position
    return None


def unique_headers(cells: Sequence[str]) -> list[str]:
    """A header row with every column told apart: a second `Price` becomes `Price (2)`."""
    seen: Counter[str] = Counter()
    headers = []
    for cell in map(str.strip, cells):
        seen[cell] += 1
        headers.append(cell if seen[cell] == 1 else f"{cell} ({seen[cell]})".strip())
    return headers
