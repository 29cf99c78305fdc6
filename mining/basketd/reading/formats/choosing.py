"""Which format a delivery is in, and the table that it holds."""

import re
from pathlib import PurePath
from typing import TYPE_CHECKING

from basketd.reading.formats.text import Source

if TYPE_CHECKING:
    from basketd.reading.columns.headers import IsHeader
    from basketd.reading.formats.grids import Grid

SIGNATURES = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"PAR1\x15": "parquet"}
EXTENSIONS = {
    **dict.fromkeys((".dat", ".txt", ".spmf", ".fimi"), "spmf"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
MARKUP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|head|meta|table)\b")
CONTENT_TYPES = {"csv": "csv", "tab-separated": "csv", "json": "json", "parquet": "parquet", "spreadsheet": "workbook"}


def format_of(source: Source, content_type: str | None) -> str:
    """By signature, extension or content type, in that order. A nameless text is judged by its first line."""
    report, start = source.report, source.start(5)
    if signed := next((kind for signature, kind in SIGNATURES.items() if start.startswith(signature)), None):
        return signed
    extension = PurePath(re.sub(r"\.(gz|gzip|xz|zst|zstd)$", "", report.name.lower())).suffix
    if MARKUP.match(source.start(200)):
        raise report.error("it is HTML or XML", "Open it in a spreadsheet, and save it as CSV or xlsx.")
    kind = EXTENSIONS.get(extension)
    kind = kind or next((kind for word, kind in CONTENT_TYPES.items() if word in (content_type or "").lower()), None)
    if kind:
        return "csv" if extension == ".xls" else kind  # many programs call a tab-separated text a workbook
    if extension[1:].isalpha() and not report.reading.layout:
        remedy = f"Rename it to end in one of {', '.join(EXTENSIONS)}, or set --layout."
        raise report.error(f"{extension} is not a format that is read", remedy)
    text = next(source.chunks(), b"")[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if text.startswith((b"[", b"{")):
        return "json"
    return "csv" if re.search(rb"(?m)^(?![#%@]).*[,;|]", text) else "spmf"


def grid_of(source: Source, kind: str, is_header: "IsHeader") -> "Grid | None":
    """The table in a file, or None if it has no row that `is_header` accepts."""
    if kind == "csv":
        from basketd.reading.formats.delimited import Delimited

        return Delimited(source).grid(is_header)
    if kind == "workbook":
        from basketd.reading.formats.workbook import Workbook

        return Workbook(source).grid(is_header)
    if kind == "json":
        from basketd.reading.formats.documents import json_grid

        return json_grid(source)
    from basketd.reading.formats.arrow import parquet_grid

    return parquet_grid(source)
