"""An answer as a file for analysts. Clients import this too, so the libraries are imported when they are used."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

FILE_FORMATS = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
}
"""The binary formats, with their media types. Each is made whole before its first byte is sent."""


def file_of(table: pa.Table, format: str) -> bytes:
    """`table` is like those of `Answer.arrow`, with what the answer says about itself in its metadata."""
    if format == "xlsx":
        from basketd.output.spreadsheet import workbook_of

        return workbook_of(table)
    import pyarrow as pa
    import pyarrow.parquet

    from basketd.output.frames import with_times

    file = pa.BufferOutputStream()
    pyarrow.parquet.write_table(with_times(table), file)
    return bytes(file.getvalue())
