"""Arrow parses CSV, a block at a time. This cuts the blocks between rows, and keeps each row's line for messages."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from basketd import limits
from basketd.errors import BadInput
from basketd.numeric.arrays import Array
from basketd.reading.context import ReadContext
from basketd.reading.formats.cells import Column, encode, scattered
from basketd.reading.formats.scanning import NEWLINE, QUOTE, SPACE, find_quoted
from basketd.reading.formats.tables import TableBlock
from basketd.reading.formats.text import TextBlock

NO_DELIMITER = "\x1f"  # for a table of one column
ROW_END = "\x1e"
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


class CsvBlock(NamedTuple):
    """Whole rows, and the line on which each starts."""

    data: bytes
    lines: Array


def whole_rows(
    context: ReadContext, blocks: Iterable[TextBlock], delimiter: str, lines_above: int
) -> Iterator[CsvBlock]:
    """Blocks that end between rows, although a quoted cell may hold line ends. The first lines are passed over."""
    unfinished = TextBlock(b"", first_line=lines_above + 1, lines=0)
    for block in blocks:
        passed = max(0, lines_above + 1 - block.first_line)
        if passed >= block.lines:
            continue
        data = unfinished.data + block.data.split(b"\n", passed)[-1]
        if not data.endswith(b"\n"):
            data += b"\n"
        block = TextBlock(data, unfinished.first_line, unfinished.lines + block.lines - passed)
        starts, end = _row_starts(context, block, ord(delimiter))
        finished_lines = int(starts[-1])
        unfinished = TextBlock(data[end:], block.first_line + finished_lines, block.lines - finished_lines)
        if end:
            yield CsvBlock(data[:end], (starts[:-1] + block.first_line).astype(np.int32))
        if len(unfinished.data) > limits.LINE_BYTES:
            break
    if unfinished.data:
        raise _unclosed_quote(context, unfinished.first_line)


def _row_starts(context: ReadContext, block: TextBlock, delimiter: int) -> tuple[Array, int]:
    """The lines, from 0, on which a row starts, and then the one after the last whole row; and that one's byte."""
    if b'"' not in block.data:
        return np.arange(block.lines + 1), len(block.data)
    text = np.frombuffer(block.data, np.uint8)
    quotes = np.flatnonzero(text == QUOTE)
    line_ends = np.flatnonzero(text == NEWLINE)
    edges = np.empty_like(quotes)  # the quotes that open or close a cell
    edges = edges[: find_quoted(text, quotes, delimiter, edges)]
    edges_before = np.searchsorted(edges, line_ends)
    in_a_cell = edges_before % 2 == 1
    closed_later = np.flatnonzero(in_a_cell & (edges_before < len(edges)))
    after_closing = text[edges[edges_before[closed_later]] + 1]
    # A stray quote would swallow the rows up to the next one, which is then followed by the rest of its cell.
    stray = closed_later[~np.isin(after_closing, [delimiter, NEWLINE, QUOTE, SPACE])]
    if len(stray):
        raise _unclosed_quote(context, block.first_line + stray[0])
    row_ends = np.flatnonzero(~in_a_cell)
    end = int(line_ends[row_ends[-1]]) + 1 if len(row_ends) else 0
    return np.append(0, row_ends + 1), end


def _unclosed_quote(context: ReadContext, line: int) -> BadInput:
    return context.error("a quote is never closed", "Close it, or remove it.", line)


def parse_columns(
    context: ReadContext, header: list[str], wanted: list[str], delimiter: str, block: CsvBlock
) -> TableBlock:
    """Rows with too few or too many cells may be totals or padding, so they are made even here and judged later."""
    context.check_cells(rows=len(block.lines), columns=len(wanted), cell_memory=4)  # a blank line has every cell too
    uneven: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = next(csv.reader([row.text], delimiter=delimiter), [])
        return "skip"

    table = _arrow_table(block.data, header, wanted, delimiter=delimiter, invalid_row_handler=set_aside)
    columns = {name: encode(name, table[name]) for name in wanted}
    if uneven:
        is_even = np.ones(len(block.lines), bool)
        is_even[list(uneven)] = False
        columns = _with_uneven_rows(columns, header, uneven, is_even)
    faults = [
        (int(block.lines[position]), f"the header has {len(header)} cells, and this row {len(row)}")
        for position, row in uneven.items()
        if any(map(str.strip, row if len(row) < len(header) else row[len(header) :]))
    ]
    return TableBlock(columns, block.lines, faults)


def _with_uneven_rows(
    columns: dict[str, Column], header: list[str], uneven: dict[int, list[str]], is_even: Array
) -> dict[str, Column]:
    completed = {}
    longer_rows = uneven
    for place, name in enumerate(header):
        if name in columns:
            longer_rows = {position: row for position, row in longer_rows.items() if place < len(row)}
            added = encode(name, pa.array([row[place] for row in longer_rows.values()], pa.string()))
            completed[name] = scattered(len(is_even), (is_even, columns[name]), (list(longer_rows), added))
    return completed


def parse_cells(delimiter: str, block: CsvBlock) -> TableBlock:
    """Arrow reads only even rows, so each cell is given a line of its own, and each row's end a marker."""
    marker = f"\n{ROW_END}\n"
    data = block.data.translate(None, delete=(ROW_END + NO_DELIMITER).encode())
    data = data.replace(b"\n", marker.encode()).replace(delimiter.encode(), b"\n")
    cells = encode("item", _arrow_table(data, ["item"], ["item"], delimiter=NO_DELIMITER)["item"])
    texts = cells.values.to_pylist()
    ends_a_row = cells.codes == texts.index(ROW_END)
    # Within quotes, the delimiters and line ends were part of the cell.
    restored = [text.replace(marker, ROW_END).replace("\n", delimiter).replace(ROW_END, "\n") for text in texts]
    item = Column("item", pa.array(restored, pa.string()), cells.codes[~ends_a_row])
    return TableBlock({"item": item}, block.lines[np.cumsum(ends_a_row)[~ends_a_row]])


def _arrow_table(data: bytes, header: list[str], wanted: list[str], **parsing: Any) -> pa.Table:
    types = dict.fromkeys(wanted, CODED_TEXT)
    return pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(column_names=header, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False, **parsing),
        pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=types, check_utf8=False),
    )
