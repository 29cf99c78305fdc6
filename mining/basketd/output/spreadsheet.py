"""An answer as an Excel workbook: a sheet of rows, and a sheet that says what they cover."""

import io
import math
from collections.abc import Iterator
from datetime import datetime
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from basketd import limits
from basketd.errors import BadSetting
from basketd.output.frames import as_one_text, head_of, is_list, readable_columns
from basketd.output.inert import inert

CELL_CHARACTERS = 32_767  # Excel's limit, in UTF-16 units
ROWS_AT_ONCE = 10_000
NARROWEST = 10  # characters in a column
WIDEST = 60
TIME_WIDTH = 18
TEXT = "@"  # as a number format: the cell stays text even when somebody edits it
MONEY = "#,##0.00##"
TIME = "yyyy-mm-dd hh:mm"


def check_rows(count: int) -> None:
    if count > limits.SPREADSHEET_ROWS:
        cause = f"A spreadsheet holds at most {limits.SPREADSHEET_ROWS:,} rows, and this list has more"
        raise BadSetting(f"{cause}. Give a --limit or a filter, or choose parquet or csv.")


def workbook_of(table: pa.Table) -> bytes:
    check_rows(len(table))
    head = head_of(table)
    about = pa.Table.from_pylist([{"field": field, "value": value} for field, value in _flattened(head)])
    file = io.BytesIO()
    # Rows go to a temporary file as they are written. As objects, a full sheet would take a gigabyte.
    with (
        TemporaryDirectory(prefix="basketd-") as folder,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book,
    ):
        _write_sheet(book, head.get("query", "rows"), table)
        if len(about):
            _write_sheet(book, "about", about)
    return file.getvalue()


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value of a document, under a name like `window.from`."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _flattened(each, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for each in value:
            yield from _flattened(each, path)
    elif value is not None:
        yield path, str(value)


def _write_sheet(book: xlsxwriter.Workbook, title: str, table: pa.Table) -> None:
    sheet = book.add_worksheet(title)
    bold = book.add_format({"bold": True})
    columns = {name: as_one_text(each) if is_list(each) else each for name, each in readable_columns(table).items()}
    for place, (name, column) in enumerate(columns.items()):
        number_format = MONEY if pa.types.is_decimal(table[name].type) else _number_format(column)
        sheet.set_column(place, place, _width(name, column), book.add_format({"num_format": number_format}))
        sheet.write_string(0, place, name, bold)
    sheet.freeze_panes(1, 0)
    if columns:
        sheet.autofilter(0, 0, len(table), len(columns) - 1)
    for start in range(0, len(table), ROWS_AT_ONCE):
        cells = [column[start : start + ROWS_AT_ONCE].to_pylist() for column in columns.values()]
        for row, values in enumerate(zip(*cells, strict=True), start + 1):
            for place, value in enumerate(values):
                _write_cell(sheet, row, place, value)


def _is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _number_format(column: pa.Array) -> str:
    return TEXT if _is_text(column) else TIME if pa.types.is_timestamp(column.type) else "General"


def _width(name: str, column: pa.Array) -> int:
    if pa.types.is_timestamp(column.type):
        return TIME_WIDTH
    longest = pc.max(pc.utf8_length(column)).as_py() if _is_text(column) else 0
    return min(WIDEST, max(NARROWEST, len(name), longest or 0) + 3)


def _write_cell(sheet: Any, row: int, place: int, value: object) -> None:
    """Given a text, XlsxWriter's own `write` would make a formula or a link of a product's name."""
    if isinstance(value, str):
        text = _fitting_a_cell(inert(value))
        if text.startswith("<r>"):  # XlsxWriter would pass this on as its own markup, unless it comes in pieces
            sheet.write_rich_string(row, place, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, place, text)
    elif isinstance(value, datetime) or (isinstance(value, int | float) and math.isfinite(value)):
        sheet.write(row, place, value)


def _fitting_a_cell(text: str) -> str:
    most = CELL_CHARACTERS if text.isascii() else CELL_CHARACTERS // 2  # a character may be two units
    return text if len(text) <= most else text[: most - 1] + "…"
