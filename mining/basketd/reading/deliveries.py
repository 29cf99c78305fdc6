"""The ways in: a file or a request's body, an Arrow table, and Python lists."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from basketd import limits
from basketd.errors import BadInput, Conflict
from basketd.reading.columns.roles import is_known
from basketd.reading.formats import spmf
from basketd.reading.formats.choosing import format_of, grid_of
from basketd.reading.formats.text import Source
from basketd.reading.questions import asking_at_once
from basketd.reading.report import Report
from basketd.sales.baskets import Delivery
from basketd.settings.reading import Reading

if TYPE_CHECKING:
    import pyarrow as pa

DEFAULTS = Reading()


def read(
    source: bytes | Path,
    name: str,
    reading: Reading = DEFAULTS,
    *,
    content_type: str | None = None,
    layout: Mapping[str, str] | None = None,
    skip: int = 0,
    room: int | None = None,
) -> Delivery:
    """Read a delivery whole, or raise BadInput.

    `layout` is the previous delivery's, and settles what this one leaves open.
    The first `skip` bytes were counted when the file was shorter. One that would take over `room` bytes is refused.
    """
    path = str(source) if isinstance(source, Path) and source.name == name and room is None else name

    def read_with(settings: Reading) -> Delivery:
        return _read_file(source, Report(name, settings, layout or {}, room), content_type, skip)

    return asking_at_once(read_with, reading, name, path)


def _read_file(source: bytes | Path, report: Report, content_type: str | None, skip: int) -> Delivery:
    content = Source(source, report)
    try:
        content.check_size(len(source) if isinstance(source, bytes) else source.stat().st_size, limits.DELIVERY_BYTES)
        kind = format_of(content, content_type) if content.start(1) else "spmf"
        if skip:
            report.taken_lines = _taken_lines(content, kind, skip)
        return report.finish(_read(content, kind) or spmf.read_spmf(content, []))
    except OSError as error:
        raise BadInput(f"{report.name} cannot be read: {error.strerror or error}.") from error


def _read(source: Source, kind: str) -> Delivery | None:
    report = source.report
    if kind in ("spmf", "csv") and report.reading.layout:
        kind = "spmf" if report.reading.layout == "spmf" else "csv"
    report.layout["format"] = kind
    if kind == "spmf":
        blocks = replace(source, block_bytes=spmf.BLOCK_BYTES).blocks()
        first = list(islice(blocks, 1))
        if report.reading.layout or not (first and _has_header(first[0].data, report.reading)):
            if first and not report.reading.layout:
                _check_tabs(report, first[0].data)
            return spmf.read_spmf(source, chain(first, blocks))
        kind = report.layout["format"] = "csv"
    from basketd.reading.columns.layouts import read_grid
    from basketd.reading.columns.tables import read_saved

    if kind == "csv":
        from basketd.reading.formats.delimited import Delimited

        return read_saved(report, Delimited(source))
    if kind == "workbook":
        from basketd.reading.formats.workbook import Workbook

        return read_saved(report, Workbook(source))
    grid = grid_of(source, kind, lambda *_: True)
    return read_grid(report, grid) if grid else None


def _has_header(data: bytes, reading: Reading) -> bool:
    """Whether a .txt is really a table: spreadsheets save tab-separated text under that name."""
    given = set(reading.named.values())
    rows = [line for line in data[:2000].split(b"\n", 10)[:10] if re.search(rb"[\t,;|]", line)]
    cells = ([cell.strip('" ') for cell in re.split("[\t,;|]", row.decode(errors="ignore"))] for row in rows)
    return any(sum(is_known(cell) or cell in given for cell in row) > 1 for row in cells)


def _check_tabs(report: Report, data: bytes) -> None:
    """Where a spreadsheet's tabs part the items, `whole milk` is one. A stray tab on one line is only a space."""
    rows = b"\n".join(re.findall(rb"(?m)^[^#%@\n].*", data[:2000])) if b"\t" in data[:2000] else b""
    tabbed = re.findall(rb"(?m)^.*[A-Za-z]\t+[A-Za-z]", rows)
    if len(tabbed) > 1 and re.search(rb"[A-Za-z] [A-Za-z]", rows):
        remedy = "Set --layout baskets if only tabs part the items, or --layout spmf if spaces do too."
        raise report.error("it has both tabs and spaces between words", remedy)


def _taken_lines(source: Source, kind: str, skip: int) -> int:
    """How many lines the first bytes held. The last of them must not have grown since."""
    report = source.report
    if kind in ("workbook", "parquet"):
        raise report.error("bytes were added to it, which its format does not allow", "Save it again.", kind=Conflict)
    last = None
    for last in replace(source, report=Report(report.name, report.reading, report.remembered), size=skip).blocks():  # noqa: B007
        pass
    if last is None:
        return 0
    count = last.first_line + last.lines - 1
    if (
        not last.data.endswith(b"\n")
        and source.lines_at([count])[0].rstrip() != last.data.rpartition(b"\n")[2].decode().rstrip()
    ):
        remedy = "Retract the earlier delivery and deliver the file again, or start each addition on a new line."
        raise report.error("it was counted before it was written to its end", remedy, count, Conflict)
    return count


def read_table(
    table: "pa.Table",
    name: str = "table",
    reading: Reading = DEFAULTS,
    *,
    layout: Mapping[str, str] | None = None,
) -> Delivery:
    """Read an Arrow table in any layout that a file may have. The keywords are those of `read`."""
    from basketd.reading.columns.layouts import read_grid
    from basketd.reading.formats.arrow import table_grid

    def read_with(settings: Reading) -> Delivery:
        report = Report(name, settings, layout or {}, unit="row", layout={"format": "table"})
        return report.finish(read_grid(report, table_grid(report, table)))

    return asking_at_once(read_with, reading, name, path=None)


def read_lists(
    baskets: Iterable[Iterable[object] | Mapping[object, object]], name: str = "baskets", reading: Reading = DEFAULTS
) -> Delivery:
    """Read baskets that are each a collection of items, or a mapping from items to their utilities."""
    from basketd.reading.columns.layouts import read_grid
    from basketd.reading.formats.documents import lists_grid

    report = Report(name, replace(reading, columns=None, layout=None), unit="basket")
    return report.finish(read_grid(report, lists_grid(report, baskets)))


def warm_up() -> None:
    """Compile the kernels and import the libraries, so that the first delivery is as quick as any."""
    read(b"a b:3:1 2\n", "warm.txt")
    read(b'basket;item;name;quantity;price;time\n1;a;"A";1;2,5;13/1/2024 9:00\n', "warm.csv")
    read(b'{"basket": 1, "item": "a", "time": "2024-01-13"}\n', "warm.jsonl")
