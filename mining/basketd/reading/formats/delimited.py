"""CSV and its kin. Arrow parses it, a block of whole rows at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from basketd import limits
from basketd.numeric.arrays import Array
from basketd.reading.columns.headers import SAMPLE_ROWS, IsHeader, find_header
from basketd.reading.columns.roles import unique_headers
from basketd.reading.formats import scanning
from basketd.reading.formats.cells import Column, encode
from basketd.reading.formats.grids import Grid, Part
from basketd.reading.formats.text import Block, Source
from basketd.reading.parallel import in_parallel
from basketd.settings.reading import DELIMITERS

SAMPLE_BYTES = 1 << 16
NO_DELIMITER, ROW_END = "\x1f", "\x1e"
TEXTS = pa.dictionary(pa.int32(), pa.string())

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))


class Records(NamedTuple):
    """Whole rows, and the line on which each starts."""

    data: bytes
    lines: Array


class Delimited:
    """A delimited text, of which the first rows have been looked at."""

    def __init__(self, source: Source) -> None:
        self.source, self.report = source, source.report
        blocks, first, data = source.blocks(), [], b""
        while len(data) < SAMPLE_BYTES and (block := next(blocks, None)):
            first.append(block)
            data += block.data
        self._blocks = chain(first, blocks)
        self.head = data[: data.find(b"\n", max(SAMPLE_BYTES, 20 * data.find(b"\n"))) + 1 or None].decode()

    def _rows(self, delimiter: str) -> tuple[list[list[str]], list[int]]:
        """The first rows, and the line on which each ends."""
        reader = csv.reader(io.StringIO(self.head), delimiter=delimiter, skipinitialspace=True)
        found = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
        return [row for row, _ in found], [line for _, line in found]

    def delimiters(self) -> list[str]:
        """Those that may be in use, in the order of their first use."""
        if self.report.reading.delimiter:
            return [DELIMITERS[self.report.reading.delimiter]]
        return sorted((mark for mark in DELIMITERS.values() if mark in self.head), key=self.head.index) or [","]

    @cached_property
    def _sniffed(self) -> str:
        """The delimiter of a file that has no header to tell it by."""
        marks, remembered = self.delimiters(), DELIMITERS.get(self.report.remembered.get("delimiter", ""))
        if remembered and not self.report.reading.delimiter and (remembered in marks or marks == [","]):
            return remembered
        if len(marks) == 1:
            return marks[0]
        import clevercsv

        dialect = clevercsv.Detector().detect(self.head[: self.head.find("\n", 4000) + 1 or 8000], delimiters=marks)
        if dialect is None or dialect.delimiter not in marks:
            raise self.report.error("it is not clear what parts its cells", "Set --delimiter.")
        return str(dialect.delimiter)

    def grid(self, is_header: IsHeader) -> Grid | None:
        """The table below the header, under the delimiter that makes one."""
        for delimiter in self.delimiters():
            rows, ends = self._rows(delimiter)
            if (at := find_header(rows, is_header)) is not None:
                return self._table(unique_headers(rows[at]), rows[at + 1 :], ends[at], delimiter)
        return None

    def first_rows(self) -> list[list[str]]:
        return self._rows(self._sniffed)[0]

    def below(self, header: list[str], position: int) -> Grid:
        rows, ends = self._rows(self._sniffed)
        return self._table(header, rows[position:], [0, *ends][position], self._sniffed)

    def _table(self, header: list[str], sample: list[list[str]], line: int, delimiter: str) -> Grid:
        """The table that starts after a line."""
        self._remember(delimiter)
        if len(header) == 1:
            delimiter = NO_DELIMITER
        elif sample and not any(sample[0][len(header) :]):  # every row may end in a delimiter, or only the header
            header = unique_headers(header + sample[0][len(header) :])
            header = header[:-1] if len(header) == len(sample[0]) + 1 and not header[-1] else header

        def parts(wanted: list[str]) -> Iterable[Part]:
            return in_parallel(partial(_parse, header, wanted, delimiter), self._records(delimiter, line))

        return Grid(header, parts, sample, text_of=self.source.lines_at)

    def unrolled(self) -> Grid:
        self._remember(delimiter := self._sniffed)
        parts = in_parallel(partial(_unroll, delimiter), self._records(delimiter, 0))
        return Grid(["item"], lambda _: parts, text_of=self.source.lines_at)

    def _remember(self, delimiter: str) -> None:
        self.report.layout["delimiter"] = next(name for name, mark in DELIMITERS.items() if mark == delimiter)

    def _records(self, delimiter: str, after: int) -> Iterator[Records]:
        """Blocks that end between rows, although a quoted cell may hold line ends."""
        spaced, rest = f'{delimiter} "'.encode(), Block(b"", 0, 0)
        cells = chain.from_iterable(csv.reader(io.StringIO(self.head), delimiter=delimiter))
        is_spaced = spaced.decode() in self.head and any(cell.startswith(' "') for cell in cells)  # as in `a, "b"`
        for data, line, count in self._blocks:
            if line + count <= after + 1:
                continue
            if (above := after + 1 - line) > 0:
                data, line, count = data.split(b"\n", above)[-1], line + above, count - above
            if rest.data:
                data, line, count = rest.data + data, rest.first_line, rest.lines + count
            data = (data.replace(spaced, spaced[:1] + b'"') if is_spaced else data) + b"\n" * (data[-1:] != b"\n")
            starts, end = self._row_starts(data, ord(delimiter), line, count)
            rest = Block(data[end:], line + int(starts[-1]), count - int(starts[-1]))
            if end:
                yield Records(data[:end], (starts[:-1] + line).astype(np.int32))
            if len(rest.data) > limits.LINE_BYTES:
                break
        if rest.data:
            raise self.report.error("a quote is never closed", "Close it, or remove it.", rest.first_line)

    def _row_starts(self, data: bytes, delimiter: int, line: int, count: int) -> tuple[Array, int]:
        """The lines, from 0, on which a row starts, and then the one after the last whole row; and that one's byte."""
        if b'"' not in data:
            return np.arange(count + 1), len(data)
        text = np.frombuffer(data, np.uint8)
        quotes, feeds = np.flatnonzero(text == scanning.QUOTE), np.flatnonzero(text == scanning.NEWLINE)
        edges = np.empty_like(quotes)
        edges = edges[: scanning.find_quoted(text, quotes, delimiter, edges)]
        passed = np.searchsorted(edges, feeds)
        inside = passed % 2 == 1
        spanning = np.flatnonzero(inside & (passed < len(edges)))
        stray = ~np.isin(
            text[edges[passed[spanning]] + 1], [delimiter, scanning.NEWLINE, scanning.QUOTE, scanning.SPACE]
        )
        for feed in spanning[stray][:1]:  # left alone, it would swallow the rows up to the next quote
            raise self.report.error("a quote is never closed", "Close it, or remove it.", line + feed)
        ends = np.flatnonzero(~inside)
        return np.append(0, ends + 1), int(feeds[ends[-1]]) + 1 if len(ends) else 0


def _arrow_rows(data: bytes, header: list[str], wanted: list[str], **parsing: Any) -> pa.Table:
    return pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(column_names=header, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False, **parsing),
        pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, TEXTS), check_utf8=False),
    )


def _parse(header: list[str], wanted: list[str], delimiter: str, records: Records) -> Part:
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    table = _arrow_rows(records.data, header, wanted, delimiter=delimiter, invalid_row_handler=set_aside)
    faults = []
    if uneven:  # they may be totals or padding, so they are made even and judged later
        rows = [next(csv.reader([text], delimiter=delimiter), []) for text in uneven.values()]
        for at, row in zip(uneven, rows, strict=True):
            if any(map(str.strip, row if len(row) < len(header) else row[len(header) :])):
                faults.append((int(records.lines[at]), f"the header has {len(header)} cells, and this row {len(row)}"))
        cells = {name: ["".join(row[at : at + 1]) for row in rows] for name in wanted for at in [header.index(name)]}
        even = np.delete(np.arange(len(records.lines)), list(uneven))
        table = pa.concat_tables([table, pa.table(cells, table.schema)]).take(np.argsort(np.append(even, list(uneven))))
    return Part({name: encode(name, table[name]) for name in wanted}, records.lines, faults)


def _unroll(delimiter: str, records: Records) -> Part:
    """Arrow reads only even rows, so each cell is given a line of its own, and each row's end a marker."""
    marker = f"\n{ROW_END}\n"
    data = (
        records.data.replace(ROW_END.encode(), b"").replace(b"\n", marker.encode()).replace(delimiter.encode(), b"\n")
    )
    cells = encode(
        "item",
        _arrow_rows(data.replace(NO_DELIMITER.encode(), b""), ["item"], ["item"], delimiter=NO_DELIMITER)["item"],
    )
    texts = cells.values.to_pylist()
    ends = cells.codes == texts.index(ROW_END)
    restored = [text.replace(marker, ROW_END).replace("\n", delimiter).replace(ROW_END, "\n") for text in texts]
    item = Column("item", pa.array(restored, pa.string()), cells.codes[~ends])
    return Part({"item": item}, records.lines[np.cumsum(ends)[~ends]])
