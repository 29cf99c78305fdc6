"""Excel and OpenDocument workbooks, through calamine."""

import io
import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet

from basketd import limits
from basketd.errors import TooLarge
from basketd.numeric.arrays import Array
from basketd.reading.context import ReadContext, listed, quoted
from basketd.reading.formats import sheet_loading
from basketd.reading.formats.cells import Column, encode, spelled
from basketd.reading.formats.files import DAMAGE, ZIP_SIGNATURE, InputFile, size_of
from basketd.reading.formats.header_row import IsHeader, find_header, take_sample, unique_headers
from basketd.reading.formats.tables import LazyTable, TableBlock
from basketd.reading.questions import Ambiguity

BLOCK_CELLS = 400_000
XML_MEMORY = 3  # bytes for each of a workbook's unzipped bytes, since a sheet is parsed whole
CELL_MEMORY = 32  # bytes for each cell between a sheet's outermost ones, filled or not
INTERPRETER_MEMORY = 32 * limits.MIB
# How xlsx, ods and xls say that their days count from 1904. calamine heeds it only in cells formatted as dates.
COUNTS_FROM_1904 = re.compile(rb"""date1904=["'](?:1|true)|null-date [^>]*["']1904-|\x22\0\x02\0\x01\0[\x0e\xb7]""")
SETTINGS_BYTES = limits.MIB  # that stands before the first sheet


class Workbook:
    """A workbook as a `SavedTable`. Its table is on the one visible sheet that has a header, or on --sheet."""

    def __init__(self, source: InputFile) -> None:
        self._context = source.context
        self._context.unit = "row"
        self._sheets = {name: sheet for name, sheet in _sheets_of(source).items() if sheet.start is not None}
        self._samples = {
            name: take_sample(self._context, ([spelled(cell) for cell in row] for row in _rows_of(sheet)))
            for name, sheet in self._sheets.items()
        }
        self._chosen = next(iter(self._sheets), "")

    def find_table(self, is_header: IsHeader) -> LazyTable | None:
        positions = {name: find_header(rows, is_header) for name, rows in self._samples.items()}
        headed = {name: position for name, position in positions.items() if position is not None}
        if len(headed or self._sheets) > 1:
            cause = f"the baskets could be on {listed(headed or self._sheets)}"
            largest = max(headed or self._sheets, key=lambda name: self._sheets[name].height)
            raise Ambiguity(self._context, cause, "Choose with --sheet.", settings={"sheet": largest})
        if not headed:
            return None
        self._chosen, position = headed.popitem()
        if len(self._sheets) > 1:
            self._context.note(f"Only the sheet {quoted(self._chosen)} was read.")
        return self.table_from(position + 1, unique_headers(self.first_rows()[position]))

    def first_rows(self) -> list[list[str]]:
        return self._samples.get(self._chosen, [])

    def table_from(self, position: int, header: list[str]) -> LazyTable:
        places = {name: place for place, name in enumerate(header)}

        def blocks(wanted: list[str]) -> Iterator[TableBlock]:
            for numbers, rows in self._filled_rows(position):
                yield TableBlock({name: _column(name, [row[places[name]] for row in rows]) for name in wanted}, numbers)

        return LazyTable(header, blocks, self.first_rows()[position:])

    def cell_by_cell(self) -> LazyTable:
        def blocks(_: list[str]) -> Iterator[TableBlock]:
            for numbers, rows in self._filled_rows(0):
                filled = [[cell for cell in row if cell != ""] for row in rows]
                item = _column("item", [cell for row in filled for cell in row])
                yield TableBlock({"item": item}, np.repeat(numbers, [len(row) for row in filled]))

        return LazyTable(["item"], blocks)

    def _filled_rows(self, position: int) -> Iterator[tuple[Array, list[list[Any]]]]:
        """The rows from a position on that are not blank, some at a time, with their numbers."""
        sheet = self._sheets[self._chosen]
        numbered = islice(enumerate(_rows_of(sheet), 1), position, None)
        filled = ((number, row) for number, row in numbered if row.count("") < len(row))
        while block := list(islice(filled, max(1, BLOCK_CELLS // sheet.width))):
            yield np.array([number for number, _ in block]), [row for _, row in block]


def _sheets_of(source: InputFile) -> dict[str, CalamineSheet]:
    context = source.context
    wanted = context.reading.sheet
    whole = source.whole()
    _check_size(source, size_of(whole))
    content = whole if isinstance(whole, bytes) else whole.read_bytes()
    with context.refusing(
        (CalamineError, *DAMAGE), "it is not a workbook that can be read", "Save it again, without a password."
    ):
        size, settings = _size_and_settings(content)
        _check_size(source, size)
        _try_loading(context, content, size)
        sheets, names = sheet_loading.load_sheets(content, wanted)
    if wanted and not sheets:
        raise context.error(f"it has no sheet {quoted(wanted)}, only {listed(names)}", "Correct --sheet.")
    context.reserve(max(XML_MEMORY * size, CELL_MEMORY * sum(sheet.height * sheet.width for sheet in sheets.values())))
    if COUNTS_FROM_1904.search(settings):
        context.day_zero = date(1904, 1, 1)
    return sheets


def _check_size(source: InputFile, size: int) -> None:
    source.check_size(size, 2 * limits.DOCUMENT_BYTES, "Save it as CSV, which is read in blocks.")
    source.context.check_room(XML_MEMORY * size)


def _size_and_settings(content: bytes) -> tuple[int, bytes]:
    """A workbook's size once unzipped, and the bytes that hold its settings."""
    if not content.startswith(ZIP_SIGNATURE):
        return len(content), content[:SETTINGS_BYTES]
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = {"xl/workbook.xml", "content.xml"}.intersection(archive.namelist())
    settings = b"".join(archive.open(part).read(SETTINGS_BYTES) for part in parts)
    return sum(member.file_size for member in archive.infolist()), settings


def _try_loading(context: ReadContext, content: bytes, size: int) -> None:
    """Refuse a workbook that takes far more memory than its size explains, or more than there is."""
    memory = XML_MEMORY * size + limits.BLANK_CELL_BYTES
    if context.room is not None:
        memory = min(memory, context.room)
    arguments = [str(memory + INTERPRETER_MEMORY), context.reading.sheet or ""]
    trial = subprocess.run(
        [sys.executable, "-P", sheet_loading.__file__, *arguments],
        input=content,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "RUST_BACKTRACE": "0"},
    )
    if re.search(rb"memory allocation|MemoryError|capacity overflow|Cell limit exceeded", trial.stderr):
        cause = f"its sheets need more than {memory // limits.MIB:,} MiB of memory, as when a stray cell lies far out"
        remedy = "Ctrl+End goes to a sheet's last cell: delete what lies outside the table, or save the table as CSV."
        raise context.error(cause, remedy, kind=TooLarge)
    if trial.returncode:
        last_words = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CalamineError(last_words or f"its reader ended with status {trial.returncode}")


def _rows_of(sheet: CalamineSheet) -> Iterator[list[Any]]:
    return sheet.iter_rows(preserve_errors=True)


def _column(header: str, cells: list[Any]) -> Column:
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    return encode(header, pa.array(map(spelled, cells), pa.string()), typed=has_fractions)
