"""The ways in: a file or a request's body, an Arrow table, and Python lists."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from basketd import limits
from basketd.errors import BadInput, Conflict
from basketd.reading.columns import spmf_baskets
from basketd.reading.columns.field_names import FIELD_NAMES
from basketd.reading.context import Part, ReadContext
from basketd.reading.formats import spmf
from basketd.reading.formats.choosing import Format, format_of, saved_table, table_in
from basketd.reading.formats.content_types import charset_of, guarding_line_ends
from basketd.reading.formats.files import InputFile, size_of
from basketd.reading.formats.text import lines_at, text_blocks
from basketd.reading.questions import asking_at_once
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
    header: str = "",
    part: Part = Part.WHOLE,
) -> Delivery:
    """Read a delivery whole, or raise BadInput.

    `layout` is the previous delivery's, and settles what this one leaves open.
    The first `skip` bytes were counted when the file was shorter. One that would take over `room` bytes is refused.
    Rows without a header are read by `header`, an earlier one, if they fit it or are a later `part` of a journal.
    """
    path = str(source) if isinstance(source, Path) and source.name == name and room is None else name

    def read_with(settings: Reading) -> Delivery:
        context = ReadContext(name, settings, remembered=layout or {}, room=room, header=header, part=part)
        return _read_file(source, context, content_type, skip)

    return asking_at_once(read_with, reading, name, path)


def _read_file(source: bytes | Path, context: ReadContext, content_type: str | None, skip: int) -> Delivery:
    file = InputFile(source, context, charset=charset_of(context, content_type))
    try:
        file.check_size(size_of(source), limits.DELIVERY_BYTES)
        with guarding_line_ends(file, content_type) as may_lack_line_ends:
            format = format_of(file, content_type)
            # The other formats either mean the same without their line ends, or cannot be read.
            if may_lack_line_ends and format in (Format.SPMF, Format.CSV) and not file.is_packed:
                cause = "it came as a form, with no line end, so that its lines may have run together"
                raise context.error(cause, "If it is one line, end it with a line feed.")
            if skip:
                context.taken_lines = _taken_lines(file, format, skip)
            return context.finish(_read(file, format) or spmf_baskets.read_spmf(file, []))
    except OSError as error:
        raise BadInput(f"{context.name} cannot be read: {error.strerror or error}.") from error


def _read(file: InputFile, format: Format) -> Delivery | None:
    """None if it is blank."""
    context = file.context
    layout = context.reading.layout
    if layout and format in (Format.SPMF, Format.CSV):
        format = Format.SPMF if layout == "spmf" else Format.CSV
    if context.header and format in (Format.SPMF, Format.CSV):
        from basketd.reading.columns.saved_tables import read_headless

        if delivery := read_headless(file):
            return delivery
    context.header = ""
    context.layout["format"] = format.value
    if format == Format.SPMF:
        blocks = text_blocks(file, spmf.BLOCK_BYTES)
        first_blocks = list(islice(blocks, 1))
        if layout or not any(spmf_baskets.is_really_a_table(context, block) for block in first_blocks):
            return spmf_baskets.read_spmf(file, chain(first_blocks, blocks))
        format = Format.CSV
        context.layout["format"] = format.value
    from basketd.reading.columns.layouts import read_sales
    from basketd.reading.columns.saved_tables import read_saved

    if format in (Format.CSV, Format.WORKBOOK):
        return read_saved(context, saved_table(file, format))
    if format == Format.PARQUET:
        from basketd.reading.columns.synced_sales import read_synced

        if synced := read_synced(file):
            return synced
    table = table_in(file, format, lambda *_: True, FIELD_NAMES)
    return read_sales(context, table) if table else None


def _taken_lines(file: InputFile, format: Format, skip: int) -> int:
    """How many lines the first bytes held. The last of them must not have grown since."""
    context = file.context
    if not format.is_text or file.zipped_file:
        raise context.error("bytes were added to it, which its format does not allow", "Save it again.", kind=Conflict)
    earlier_file = replace(file, context=ReadContext(context.name, context.reading, context.remembered), size=skip)
    count = 0
    unended_line = b""
    for block in text_blocks(earlier_file):
        count += block.lines
        unended_line = block.data.rpartition(b"\n")[2]
    if unended_line and lines_at(file, [count])[0].rstrip() != unended_line.decode().rstrip():
        remedy = "Retract the earlier delivery and deliver the file again, or start each addition on a new line."
        raise context.error("it was counted before it was written to its end", remedy, count, Conflict)
    return count


def read_table(
    table: "pa.Table",
    name: str = "table",
    reading: Reading = DEFAULTS,
    *,
    layout: Mapping[str, str] | None = None,
) -> Delivery:
    """Read an Arrow table in any layout that a file may have. The keywords are those of `read`."""
    from basketd.reading.columns.layouts import read_sales
    from basketd.reading.formats.arrow import arrow_table

    def read_with(settings: Reading) -> Delivery:
        context = ReadContext(name, settings, remembered=layout or {}, unit="row", layout={"format": "table"})
        return context.finish(read_sales(context, arrow_table(context, table, FIELD_NAMES)))

    return asking_at_once(read_with, reading, name, path=None)


def read_lists(
    baskets: Iterable[Iterable[object] | Mapping[object, object]], name: str = "baskets", reading: Reading = DEFAULTS
) -> Delivery:
    """Read baskets that are each a collection of items, or a mapping from items to their utilities."""
    from basketd.reading.columns.layouts import read_sales
    from basketd.reading.formats.records import lists_table

    context = ReadContext(name, replace(reading, columns=None, layout=None), unit="basket")
    return context.finish(read_sales(context, lists_table(context, baskets, FIELD_NAMES)))


def warm_up() -> None:
    """Compile the kernels and import the libraries, so that the first delivery is as quick as any."""
    read(b"a b:3:1 2\n", "warm.txt")
    read(b'basket;item;name;quantity;price;time\n1;a;"A";1;2,5;13/1/2024 9:00\n', "warm.csv")
    read(b'{"basket": 1, "item": "a", "time": "2024-01-13"}\n', "warm.jsonl")
