"""A table as its format hands it over, block by block, and as the layouts take it, in whole columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd import limits
from basketd.numeric.arrays import Array, Bools, Int32s
from basketd.reading.formats.cells import Column, release_memory, unified
from basketd.reading.report import Report, quoted
from basketd.settings.reading import ROLES

PARTS_AT_ONCE = 16  # merged as they come, so that a text which is in every block is not held for each


class Part(NamedTuple):
    """One block's rows."""

    columns: dict[str, Column]
    lines: Array
    faults: Sequence[tuple[int, str]] = ()  # lines that are malformed, each with the reason


@dataclass
class Rows:
    report: Report
    columns: dict[str, Column]
    lines: Int32s
    faults: list[tuple[int, str]]
    keep: Bools  # False for blank rows, totals and repeated headers

    def reject(self, column: Column, unsound: Bools, reason: str | Callable[[int], str]) -> None:
        """Mark the rows that hold an unsound value. `reason` follows the value, and may depend on its code."""
        rows = column.rows_with(unsound)
        rows = rows[self.keep[rows]]

        def explain(n: int) -> str:
            if not (text := column.text(rows[n])):
                return f"{column.header} is blank"
            return (
                f"{column.header} {quoted(text)} {reason if isinstance(reason, str) else reason(column.codes[rows[n]])}"
            )

        self.report.reject(self.lines[rows], explain)

    def first_with(self, column: Column, chosen: Bools) -> tuple[str, int]:
        """The first of the chosen values in the file, for a message, and its line."""
        row = int(np.argmax(chosen[column.codes] & self.keep))
        return f"{column.header} {quoted(column.text(row))}", int(self.lines[row])

    def texts_at(self, lines: list[int]) -> list[str]:
        rows = np.searchsorted(self.lines, lines).tolist()
        found = [row < len(self.lines) and self.lines[row] == line for row, line in zip(rows, lines, strict=True)]
        return [
            ", ".join(f"{header}={column.text(row)}" for header, column in self.columns.items() if present)
            for row, present in zip(rows, found, strict=True)
        ]


@dataclass(frozen=True)
class Grid:
    """A table whose header is known, and whose columns can be read on demand."""

    header: list[str]
    parts: Callable[[list[str]], Iterable[Part]]
    sample: list[list[str]] = field(default_factory=list)  # the first rows
    nested: str | None = None  # the list that was unrolled: rows of the same line are one basket's items
    text_of: Callable[[list[int]], list[str]] | None = None  # the lines as they were written

    def read(self, report: Report, headers: Iterable[str]) -> Rows:
        piles = {header: _Pile(header) for header in headers}
        parts, numbers = iter(self.parts(list(piles))), bytearray()
        faults: list[tuple[int, str]] = []
        while some := list(islice(parts, PARTS_AT_ONCE)):
            for part in some:
                numbers += part.lines.astype(np.int32).data
                faults += part.faults
            texts = sum(pile.add(some) for pile in piles.values())
            cells = sum(len(part.lines) for part in some) * max(0, len(piles) - len(ROLES))  # those of a wide table
            report.check_lines(len(numbers) // 4 + len(faults), reserve=limits.TEXT_MEMORY * texts + cells)
        lines = np.frombuffer(numbers, np.int32)
        columns = {header: piles.pop(header).whole() for header in list(piles)}
        return Rows(report, columns, lines, faults, np.ones(len(lines), bool))


class _Pile:
    """A column so far. Its codes lie in one growing buffer, which goes back to the system whole when it is freed."""

    def __init__(self, header: str) -> None:
        self.header, self.codes = header, bytearray()
        self.pieces: list[tuple[Column, int, int]] = []  # each without its codes, with their count and first byte

    def add(self, parts: list[Part]) -> int:
        """Returns the bytes of text that are now held as well. A part that lacks the column is blank."""
        columns = [part.columns.get(self.header) or self._blank(len(part.lines)) for part in parts]
        column = unified(columns, trim=True)
        self.pieces.append((column.take(np.arange(0)), len(column.codes), len(self.codes)))
        self.codes += column.codes.data
        return int(column.values.nbytes)

    def whole(self) -> Column:
        columns = [
            replace(column, codes=np.frombuffer(self.codes, column.codes.dtype, count, start))
            for column, count, start in self.pieces
        ]
        if len(columns) < 2:
            return columns[0] if columns else self._blank(0)
        release_memory(sum(len(column.codes) for column in columns))
        return unified(columns)

    def _blank(self, rows: int) -> Column:
        return Column(self.header, pa.array([""]), np.zeros(rows, np.uint8))
