"""Loading a workbook's sheets with calamine. Run as a program, this tries that within a limit on memory.

calamine fills in the whole rectangle between a sheet's outermost cells, and copies a shared text into each cell that
uses it. So a kilobyte can ask for gigabytes, and when they are not there it aborts the process. Only a trial in
another process can find that out for every kind of workbook. To start quickly, this imports nothing of basketd.
"""

import io
import resource
import sys

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def load_sheets(content: bytes, wanted: str | None) -> tuple[dict[str, CalamineSheet], list[str]]:
    """The wanted sheet, or all visible ones; and the names of all."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if (sheet.name == wanted if wanted else (sheet.typ, sheet.visible) == shown)
    ]
    return {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}, book.sheet_names


def _try_within(memory: int, wanted: str) -> None:
    """Of the calls that set limits, systemd's filter `@resources` leaves only prlimit."""
    inherited, _ = resource.getrlimit(resource.RLIMIT_DATA)
    if inherited != resource.RLIM_INFINITY:
        memory = min(memory, inherited)
    resource.prlimit(0, resource.RLIMIT_CORE, (0, 0))
    resource.prlimit(0, resource.RLIMIT_DATA, (memory, memory))
    try:
        load_sheets(sys.stdin.buffer.read(), wanted)
    except CalamineError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _try_within(memory=int(sys.argv[1]), wanted=sys.argv[2])
