"""Excel and OpenDocument workbooks, through calamine."""

import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from basketd import limits
from basketd.reading.columns.headers import SAMPLE_ROWS, IsHeader, find_header
from basketd.reading.columns.roles import unique_headers
from basketd.reading.formats.cells import Column, encode, spelled
from basketd.reading.formats.grids import Grid, Part
from basketd.reading.formats.text import Source
from basketd.reading.report import listed, quoted

BLOCK_ROWS = 20_000
WORKBOOK_MEMORY = 3  # bytes for each of its XML, since a sheet is parsed whole


class Workbook:
    def __init__(self, source: Source) -> None:
        self.report = report = source.report
        report.unit = "row"
        try:
            with source.open() as file:
                if zipfile.is_zipfile(file):
                    size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
                    source.check_size(size, 2 * limits.DOCUMENT_BYTES, "Save it as CSV, which is read in blocks.")
                    report.check_lines(0, reserve=WORKBOOK_MEMORY * size)
                file.seek(0)
                book = CalamineWorkbook.from_filelike(file)
            self.sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in self._names(book)}
        except (CalamineError, zipfile.BadZipFile, UnicodeError, NotImplementedError) as error:
            cause = f"it is not a workbook that can be read ({quoted(error)})"
            raise report.error(cause, "Save it again, without a password.") from None
        self.sheets = {name: sheet for name, sheet in self.sheets.items() if sheet.start is not None}
        self.chosen = next(iter(self.sheets), None)

    def _names(self, book: CalamineWorkbook) -> list[str]:
        wanted = self.report.reading.sheet
        if wanted and wanted not in book.sheet_names:
            raise self.report.error(
                f"it has no sheet {quoted(wanted)}, only {listed(book.sheet_names)}", "Correct --sheet."
            )
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [wanted] if wanted else [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]

    def grid(self, is_header: IsHeader) -> Grid | None:
        samples = {name: self._sample(name) for name in self.sheets}
        found = {name: at for name, rows in samples.items() if (at := find_header(rows, is_header)) is not None}
        if len(found or self.sheets) > 1:
            raise self.report.error(f"the baskets could be on {listed(found or self.sheets)}", "Choose with --sheet.")
        for name, at in found.items():
            self.chosen = name
            if len(self.sheets) > 1:
                self.report.note(f"Only the sheet {quoted(self.chosen)} was read.")
            return self.below(unique_headers(samples[self.chosen][at]), at + 1)
        return None

    def first_rows(self) -> list[list[str]]:
        return self._sample(self.chosen) if self.chosen else []

    def below(self, header: list[str], position: int) -> Grid:
        def parts(wanted: list[str]) -> Iterator[Part]:
            for first, rows in self._blocks(position):
                cells = {name: [row[at] for row in rows] for name in wanted for at in [header.index(name)]}
                yield Part({name: _column(name, each) for name, each in cells.items()}, np.arange(len(rows)) + first)

        return Grid(header, parts, self.first_rows()[position:])

    def unrolled(self) -> Grid:
        def parts(_: list[str]) -> Iterator[Part]:
            for first, rows in self._blocks(0):
                item = _column("item", [cell for row in rows for cell in row])
                yield Part({"item": item}, np.repeat(np.arange(len(rows)) + first, len(rows[0])))

        return Grid(["item"], parts)

    def _rows(self, name: str) -> Iterable[list[Any]]:
        return self.sheets[name].iter_rows(preserve_errors=True)

    def _sample(self, name: str) -> list[list[str]]:
        return [[spelled(cell) for cell in row] for row in islice(self._rows(name), SAMPLE_ROWS)]

    def _blocks(self, position: int) -> Iterator[tuple[int, list[list[Any]]]]:
        assert self.chosen is not None
        rows = islice(self._rows(self.chosen), position, None)
        while block := list(islice(rows, BLOCK_ROWS)):
            yield position + 1, block
            position += len(block)


def _column(header: str, cells: list[Any]) -> Column:
    typed = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    return encode(header, pa.array(map(spelled, cells), pa.string()), typed)
