"""CSV and its kin: which delimiter a file has, and where its table starts."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

from basketd import limits
from basketd.reading.formats.csv_blocks import NO_DELIMITER, CsvBlock, parse_cells, parse_columns, whole_rows
from basketd.reading.formats.files import InputFile
from basketd.reading.formats.header_row import IsHeader, find_header, take_sample, unique_headers
from basketd.reading.formats.tables import LazyTable, TableBlock
from basketd.reading.formats.text import TextBlock, lines_at, text_blocks
from basketd.reading.parallel import in_parallel
from basketd.reading.questions import Ambiguity
from basketd.settings.reading import DELIMITERS

SAMPLE_BYTES = 1 << 16
SAMPLE_LINES = 20  # of a wide table, which has fewer in so many bytes
DETECTED_CHARACTERS = 8000

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))


class Sample(NamedTuple):
    """The first rows, as one delimiter parts them."""

    delimiter: str
    rows: list[list[str]]
    lines_above: list[int]  # for each row, and for the one after the last


class DelimitedText:
    """A CSV file as a `SavedTable`. Its delimiter is the one that makes a header; without a header, CleverCSV's.

    The header goes first because a sniffer prefers the semicolons in `1,tea;jam;bun`, where they only part the items.
    """

    def __init__(self, source: InputFile) -> None:
        self._context = source.context
        self._text_of = partial(lines_at, source)
        blocks = text_blocks(source)
        first_blocks = []
        data = b""
        while len(data) < SAMPLE_BYTES and (block := next(blocks, None)):
            first_blocks.append(block)
            data += block.data
        self._blocks = chain(first_blocks, blocks)
        end = data.find(b"\n", max(SAMPLE_BYTES, SAMPLE_LINES * data.find(b"\n"))) + 1
        self._start = data[: end or None].decode()

    def find_table(self, is_header: IsHeader) -> LazyTable | None:
        for sample in map(self._sample, self._possible_delimiters()):
            position = find_header(sample.rows, is_header)
            if position is not None:
                header = unique_headers(sample.rows[position])
                self._context.header = json.dumps([sample.delimiter, *header])
                return self._table(sample, position + 1, header)
        return None

    def below_earlier_header(self, fits: Callable[[list[str], list[list[str]]], bool]) -> LazyTable | None:
        """All its rows under the context's header, if `fits` accepts that header for the first of them."""
        delimiter, *header = json.loads(self._context.header)
        sample = self._sample(delimiter)
        return self._table(sample, 0, header) if fits(header, [row for row in sample.rows if row]) else None

    def first_rows(self) -> list[list[str]]:
        return self._headerless_sample.rows

    def table_from(self, position: int, header: list[str]) -> LazyTable:
        return self._table(self._headerless_sample, position, header)

    def cell_by_cell(self) -> LazyTable:
        delimiter = self._headerless_sample.delimiter
        self._remember(delimiter)
        blocks = in_parallel(partial(parse_cells, delimiter), self._row_blocks(delimiter, lines_above=0))
        return LazyTable(["item"], lambda _: blocks, text_of=self._text_of)

    def _possible_delimiters(self) -> list[str]:
        """In the order of their first use."""
        if self._context.reading.delimiter:
            return [DELIMITERS[self._context.reading.delimiter]]
        return sorted((mark for mark in DELIMITERS.values() if mark in self._start), key=self._start.index) or [","]

    @cached_property
    def _headerless_sample(self) -> Sample:
        possible = self._possible_delimiters()
        decided = DELIMITERS.get(self._context.decided("delimiter") or "")
        if decided and (decided in possible or possible == [","]):
            return self._sample(decided)
        if len(possible) == 1:
            return self._sample(possible[0])
        import clevercsv

        start = self._start[:DETECTED_CHARACTERS]
        dialect = clevercsv.Detector().detect(start[: start.rfind("\n") + 1 or None], delimiters=possible)
        if dialect is None or dialect.delimiter not in possible:
            commonest = {"delimiter": max(possible, key=start.count)}
            raise Ambiguity(
                self._context, "it is not clear what parts its cells", "Set --delimiter.", settings=commonest
            )
        return self._sample(dialect.delimiter)

    def _sample(self, delimiter: str) -> Sample:
        reader = csv.reader(io.StringIO(self._start), delimiter=delimiter, skipinitialspace=True)
        lines_above = [0]

        def rows() -> Iterator[list[str]]:
            for row in reader:
                lines_above.append(reader.line_num)
                yield row

        return Sample(delimiter, take_sample(self._context, rows()), lines_above)

    def _table(self, sample: Sample, position: int, header: list[str]) -> LazyTable:
        self._remember(sample.delimiter)
        rows = sample.rows[position:]
        delimiter = sample.delimiter if len(header) > 1 else NO_DELIMITER
        if rows and len(header) > 1:
            header = _as_wide_as(rows[0], header)

        def blocks(wanted: list[str]) -> Iterable[TableBlock]:
            parse = partial(parse_columns, self._context, header, wanted, delimiter)
            return in_parallel(parse, self._row_blocks(delimiter, sample.lines_above[position]))

        return LazyTable(header, blocks, rows, text_of=self._text_of)

    def _remember(self, delimiter: str) -> None:
        self._context.layout["delimiter"] = next(name for name, mark in DELIMITERS.items() if mark == delimiter)

    def _row_blocks(self, delimiter: str, lines_above: int) -> Iterator[CsvBlock]:
        """Arrow takes the quotes in `a, "b"` for letters, so a file that is written so loses those spaces."""
        blocks: Iterable[TextBlock] = self._blocks
        spaced = f'{delimiter} "'
        cells = chain.from_iterable(csv.reader(io.StringIO(self._start), delimiter=delimiter))
        if spaced in self._start and any(cell.startswith(' "') for cell in cells):
            tight = f'{delimiter}"'.encode()
            blocks = (block._replace(data=block.data.replace(spaced.encode(), tight)) for block in blocks)
        return whole_rows(self._context, blocks, delimiter, lines_above)


def _as_wide_as(row: list[str], header: list[str]) -> list[str]:
    """Every row but the header may end in a delimiter, or only the header."""
    if len(header) == len(row) + 1 and not header[-1]:
        return header[:-1]
    surplus = row[len(header) :]
    return header if any(surplus) else unique_headers(header + surplus)
