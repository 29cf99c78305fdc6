"""Which format a delivery is in, and the table that it holds."""

import re
from enum import StrEnum
from pathlib import PurePath
from typing import TYPE_CHECKING

from basketd.reading.formats.files import ZIP_SIGNATURE, InputFile

if TYPE_CHECKING:
    from basketd.reading.formats.field_names import FieldNames
    from basketd.reading.formats.header_row import IsHeader, SavedTable
    from basketd.reading.formats.tables import LazyTable


class Format(StrEnum):
    SPMF = "spmf"  # and FIMI
    CSV = "csv"
    JSON = "json"  # and JSON Lines
    WORKBOOK = "workbook"
    PARQUET = "parquet"

    @property
    def is_text(self) -> bool:
        return self not in (Format.WORKBOOK, Format.PARQUET)


SIGNATURES = {ZIP_SIGNATURE: Format.WORKBOOK, b"\xd0\xcf\x11\xe0": Format.WORKBOOK, b"PAR1\x15": Format.PARQUET}
EXTENSIONS = {
    **dict.fromkeys((".dat", ".txt", ".spmf", ".fimi"), Format.SPMF),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), Format.CSV),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), Format.JSON),
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), Format.WORKBOOK),
    ".xls": Format.CSV,  # a real one has a signature, and many programs give this name to tab-separated text
    **dict.fromkeys((".parquet", ".pq"), Format.PARQUET),
}
WORDS_IN_CONTENT_TYPES = {
    "csv": Format.CSV,
    "tab-separated": Format.CSV,
    "json": Format.JSON,
    "parquet": Format.PARQUET,
    "spreadsheet": Format.WORKBOOK,
}
MARKUP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|head|meta|table)\b")
TELLING_BYTES = 4096


def format_of(source: InputFile, content_type: str | None) -> Format:
    """By signature, extension or content type, in that order. A nameless text is judged by its first lines."""
    context = source.context
    start = source.start(TELLING_BYTES)
    if not start:
        return Format.SPMF  # whatever its name, it holds no baskets
    for signature, format in SIGNATURES.items():
        if start.startswith(signature):
            return format
    if MARKUP.match(start):
        raise context.error("it is HTML or XML", "Open it in a spreadsheet, and save it as CSV or xlsx.")
    extension = PurePath(re.sub(r"\.(gz|gzip|xz|zst|zstd)$", "", source.name.lower())).suffix
    if extension in EXTENSIONS:
        return EXTENSIONS[extension]
    for word, format in WORDS_IN_CONTENT_TYPES.items():
        if word in (content_type or "").lower():
            return format
    if extension[1:].isalpha() and not context.reading.layout:
        remedy = f"Rename it to end in one of {', '.join(EXTENSIONS)}, or set --layout."
        raise context.error(f"{extension} is not a format that is read", remedy)
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if text.startswith((b"[", b"{")):
        return Format.JSON
    return Format.CSV if re.search(rb"(?m)^(?![#%@]).*[,;|]", text) else Format.SPMF


def saved_table(source: InputFile, format: Format) -> "SavedTable":
    """A workbook, or any text as CSV."""
    if format == Format.WORKBOOK:
        from basketd.reading.formats.workbook import Workbook

        return Workbook(source)
    from basketd.reading.formats.delimited import DelimitedText

    return DelimitedText(source)


def table_in(source: InputFile, format: Format, is_header: "IsHeader", names: "FieldNames") -> "LazyTable | None":
    """The table in a file, or None if it has no row that `is_header` accepts. Any text but JSON is taken for CSV."""
    if format == Format.JSON:
        from basketd.reading.formats.json_text import json_table

        return json_table(source, names)
    if format == Format.PARQUET:
        from basketd.reading.formats.parquet import parquet_table

        return parquet_table(source, names)
    return saved_table(source, format).find_table(is_header)
