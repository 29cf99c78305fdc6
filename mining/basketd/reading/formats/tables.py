"""A table as its format hands it over, block by block, and as the next step takes it, in whole columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd import limits
from basketd.numeric.arrays import Array, Bools, Int32s
from basketd.reading.context import ReadContext, quoted
from basketd.reading.formats.cells import Column, release_memory, texts_of, unified
from basketd.reading.parallel import in_parallel
from basketd.settings.reading import ROLES

BLOCKS_AT_ONCE = 16  # merged as they come, so that a text which is in every block is not held for each
COLUMNS_AT_ONCE = 20_000  # of all those blocks together: each has buffers of its own
ROWS_WORTH_THREADS = 50_000  # with more, several columns are merged at once
COLUMN_MEMORY = 1000  # bytes for a piece of a wide table's column, beside its cells


class TableBlock(NamedTuple):
    """Some rows of a table, as one block of its file holds them."""

    columns: dict[str, Column]
    lines: Array  # for each row, where in the file it is
    faults: Sequence[tuple[int, str]] = ()  # lines that are malformed, each with the reason

    def column(self, header: str) -> Column:
        """A column that the block lacks is blank."""
        return self.columns.get(header) or _blank_column(header, len(self.lines))

    def first_rows(self, header: list[str], count: int) -> list[list[str]]:
        columns = map(self.column, header)
        cells = [texts_of(column.values.take(column.codes[:count])).to_pylist() for column in columns]
        return [list(row) for row in zip(*cells, strict=True)]


@dataclass
class LoadedTable:
    """The wanted columns of a table, whole and in memory. Later steps strike rows from `keep`, or reject them."""

    context: ReadContext
    columns: dict[str, Column]
    lines: Int32s  # for each row, where in the file it is
    faults: list[tuple[int, str]]
    keep: Bools  # False for blank rows, totals and repeated headers

    def reject(self, column: Column, unsound: Bools, reason: str | Callable[[int], str]) -> None:
        """Mark the rows that hold an unsound value. `reason` follows the value, and may depend on its code."""
        rows = column.rows_with(unsound)
        rows = rows[self.keep[rows]]

        def explain(n: int) -> str:
            text = column.text(rows[n])
            if not text:
                return f"{column.header} is blank"
            why = reason if isinstance(reason, str) else reason(column.codes[rows[n]])
            return f"{column.header} {quoted(text)} {why}"

        self.context.reject(self.lines[rows], explain)

    def first_with(self, column: Column, codes: Array) -> tuple[str, int]:
        """The first of the values with these codes in the file, for a message, and its line."""
        row = int(np.argmax(np.isin(column.codes, codes) & self.keep))
        return f"{column.header} {quoted(column.text(row))}", int(self.lines[row])

    def texts_at(self, lines: list[int]) -> list[str]:
        """The cells of these lines, for a format that has no text to show."""
        texts = []
        for line, row in zip(lines, np.searchsorted(self.lines, lines).tolist(), strict=True):
            is_there = row < len(self.lines) and self.lines[row] == line
            cells = (f"{header}={column.text(row)}" for header, column in self.columns.items())
            texts.append(", ".join(cells) if is_there else "")
        return texts


@dataclass(frozen=True)
class LazyTable:
    """A table of which only the header and the first rows are known. Those decide which columns are worth reading."""

    header: list[str]
    blocks: Callable[[list[str]], Iterable[TableBlock]]  # given the wanted headers
    sample: list[list[str]] = field(default_factory=list)  # the first rows
    nested: str | None = None  # the list that was unrolled: rows of the same line are one basket's items
    text_of: Callable[[list[int]], list[str]] | None = None  # the lines as they were written

    def read(self, context: ReadContext, headers: Iterable[str]) -> LoadedTable:
        """Read these columns, and stop as soon as they are past a limit."""
        builders = {header: _ColumnBuilder(header) for header in headers}
        item_columns = max(0, len(builders) - len(ROLES))  # the others are in the memory reckoned for a line
        line_numbers = bytearray()
        faults: list[tuple[int, str]] = []
        rows = 0
        for blocks in _grouped(self.blocks(list(builders)), columns=len(builders)):
            for block in blocks:
                line_numbers += block.lines.astype(np.int32).data
                faults += block.faults
            added_rows = sum(len(block.lines) for block in blocks)
            rows += added_rows
            context.check_cells(rows=rows, columns=len(builders), cell_memory=0)
            context.reserve(item_columns * (added_rows + COLUMN_MEMORY))
            for_each = in_parallel if added_rows > ROWS_WORTH_THREADS else map
            text_bytes = sum(for_each(partial(_ColumnBuilder.add, blocks=blocks), builders.values()))
            context.check_lines(rows + len(faults), reserve=limits.TEXT_MEMORY * text_bytes)
        columns = {header: builders.pop(header).whole() for header in list(builders)}
        return LoadedTable(context, columns, np.frombuffer(line_numbers, np.int32), faults, keep=np.ones(rows, bool))


def _grouped(blocks: Iterable[TableBlock], columns: int) -> Iterator[list[TableBlock]]:
    blocks = iter(blocks)
    size = max(1, min(BLOCKS_AT_ONCE, COLUMNS_AT_ONCE // max(1, columns)))
    while group := list(islice(blocks, size)):
        yield group


class _Piece(NamedTuple):
    column: Column  # without its codes
    rows: int
    first_byte: int  # of its codes


class _ColumnBuilder:
    """A column so far. Its codes lie in one growing buffer, which goes back to the system whole when it is freed."""

    def __init__(self, header: str) -> None:
        self._header = header
        self._codes = bytearray()
        self._pieces: list[_Piece] = []

    def add(self, blocks: list[TableBlock]) -> int:
        """Returns the bytes of text that are now held as well."""
        column = unified([block.column(self._header) for block in blocks], trim=True)
        self._pieces.append(_Piece(column.take(np.arange(0)), rows=len(column.codes), first_byte=len(self._codes)))
        self._codes += column.codes.data
        return int(column.values.nbytes)

    def whole(self) -> Column:
        columns = [
            replace(column, codes=np.frombuffer(self._codes, column.codes.dtype, rows, first_byte))
            for column, rows, first_byte in self._pieces
        ]
        if len(columns) < 2:
            return columns[0] if columns else _blank_column(self._header, 0)
        release_memory(sum(piece.rows for piece in self._pieces))
        return unified(columns)


def _blank_column(header: str, rows: int) -> Column:
    return Column(header, pa.array([""]), np.zeros(rows, np.uint8))
