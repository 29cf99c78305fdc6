"""JSON and JSON Lines.

Arrow parses a block of JSON Lines whose fields keep their types. Anything else goes through Python's parser, which can
say what is wrong and where, and then through `records`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from basketd import limits
from basketd.reading.context import ReadContext
from basketd.reading.formats import side_lists
from basketd.reading.formats.arrow import Unroller, retyped
from basketd.reading.formats.field_names import FieldNames
from basketd.reading.formats.files import InputFile
from basketd.reading.formats.header_row import sample_size
from basketd.reading.formats.records import ExactNumber, RecordBlock, RecordUnroller
from basketd.reading.formats.tables import LazyTable
from basketd.reading.formats.text import TextBlock, lines_at, text_blocks
from basketd.reading.parallel import in_parallel

SAMPLE_LINES = 100
ARROW_FIELDS = 200  # Arrow gives every record room for every field, so records that may be sparse go through Python
BLOCK_RECORDS = 5000
PARSED_MEMORY = 16  # bytes for each byte of JSON, once it is Python's objects

_parse = json.JSONDecoder(parse_float=ExactNumber.of, parse_constant=lambda _: None).decode


def json_table(source: InputFile, names: FieldNames) -> LazyTable | None:
    """None if it holds no records."""
    context = source.context
    blocks = _filled_blocks(source)
    first_blocks = list(islice(blocks, 2))
    if not first_blocks:
        return None
    blocks = chain(first_blocks, blocks)
    if _is_json_lines(source, first_blocks):
        parse = partial(_parse_lines, context, names, _schema_of(first_blocks[0], names))
        return _table(context, in_parallel(parse, blocks), text_of=partial(lines_at, source))
    records = enumerate(_records_in(_document(source, blocks), names), 1)
    context.unit = "record"
    batches = iter(lambda: list(islice(records, BLOCK_RECORDS)), [])
    return _table(context, map(RecordUnroller(context, names).block, batches))


def _filled_blocks(source: InputFile) -> Iterator[TextBlock]:
    for block in text_blocks(source, longest_line=limits.DOCUMENT_BYTES):
        if len(block.data) > limits.LINE_BYTES:  # it has a long line, which is parsed whole
            source.context.check_room(PARSED_MEMORY * len(block.data))
        if block.data.strip():
            yield block


def _is_json_lines(source: InputFile, first_blocks: list[TextBlock]) -> bool:
    """Its first line is a whole record, and more may follow. In a file that is named so, the first may be a bad row."""
    first_line, _, rest = first_blocks[0].data.lstrip().partition(b"\n")
    if re.search(r"\.(jsonl|ndjson)(\.\w+)?$", source.name.lower()):
        return _is_record(first_line) or _is_record(rest.lstrip().partition(b"\n")[0])
    return bool(rest.strip() or first_blocks[1:] or source.context.taken_lines) and _is_record(first_line)


def _is_record(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(_parse(line.decode()), dict | list)
    return False


def _table(
    context: ReadContext, record_blocks: Iterable[RecordBlock], text_of: Callable[[list[int]], list[str]] | None = None
) -> LazyTable | None:
    """Any line may bring a new field, so the header is known only at the end."""
    blocks = []
    header: dict[str, None] = {}
    item_lists = set()
    lines = 0
    for block, nested in record_blocks:
        blocks.append(block)
        header |= dict.fromkeys(block.columns)
        if len(block.lines):
            item_lists.add(nested)
        lines += len(block.lines) + len(block.faults)
        held = sum(column.values.nbytes + column.codes.nbytes for column in block.columns.values())
        context.check_lines(lines, reserve=held)
        context.check_cells(rows=lines, columns=len(header), cell_memory=0)
    if len(item_lists) > 1:
        raise context.error("its records hold their items in different ways", "Give them all one shape.")
    if not item_lists:
        faults = [fault for block in blocks for fault in block.faults]
        context.reject_malformed(faults)
        context.settle(len(faults), text_of or (lambda lines: [""] * len(lines)))
        return None
    nested = item_lists.pop()
    sample = [] if nested else blocks[0].first_rows(list(header), sample_size(len(header)))
    return LazyTable(list(header), lambda _: blocks, sample, nested, text_of)


def _document(source: InputFile, blocks: Iterable[TextBlock]) -> Any:
    data = bytearray()
    for block in blocks:
        data += block.data
        source.check_size(len(data), limits.DOCUMENT_BYTES, "Write it as JSON Lines, which is read in blocks.")
        source.context.reserve(PARSED_MEMORY * len(block.data))
    try:
        return _parse(data.decode())
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        raise source.context.error(_not_json(error), "Fix it and deliver it again.", line) from None


def _not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else "a number in it is too long"


def _records_in(document: Any, names: FieldNames) -> list[Any]:
    """A list of records, those in a wrapper like {"orders": […]}, baskets by their ids, or a single record."""
    if isinstance(document, list):
        return document if any(isinstance(each, dict | list) for each in document) else [document]
    if not isinstance(document, dict):
        return [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    of_records = {key: value for key, value in lists.items() if value and isinstance(value[0], dict)}
    for wrapped in (lists, of_records):
        if len(wrapped) == 1:
            ((key, value),) = wrapped.items()
            if _holds_baskets(value, names) or (len(lists) == 1 and not names.is_item_list(key)):
                return value
    if document and len(lists) == len(document) and not any(map(names.is_item_list, lists)):
        return [{"basket": key, "items": value} for key, value in lists.items()]
    return [document]


def _holds_baskets(values: list[Any], names: FieldNames) -> bool:
    first = values[0] if values else []
    if not isinstance(first, dict):
        return isinstance(first, list)
    has_items = any(names.is_item_list(key) and isinstance(value, list) for key, value in first.items())
    return has_items or names.name_a_basket(first)


def _schema_of(block: TextBlock, names: FieldNames) -> pa.Schema | None:
    """The fields of the first lines. Left to itself, Arrow would turn times into UTC and forget that it had."""
    lines = [line for line in block.data.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    keys: set[str] = set()

    def noting_keys(fields: dict[str, Any]) -> dict[str, Any]:
        keys.update(fields)
        return fields

    with suppress(ValueError, RecursionError, TypeError, OverflowError, pa.ArrowException):
        parse = json.JSONDecoder(object_hook=noting_keys).decode
        records = [parse(line.decode()) for line in lines]
        has_side_lists = any(each.get(name) for each in records if isinstance(each, dict) for name in side_lists.NAMES)
        if len(keys) > ARROW_FIELDS or has_side_lists:
            return None
        fields = pa.array([each if isinstance(each, dict) else {"items": each} for each in records]).type
        if not any(names.is_item_list(field.name) and pa.types.is_struct(field.type) for field in fields):
            return pa.schema(retyped(field, field.name, partial(_widened, names)) for field in fields)
    return None


def _widened(names: FieldNames, name: str, kind: pa.DataType) -> pa.DataType:
    """Leave room for what later lines may hold: a fraction in a figure, a text where there was only null."""
    if pa.types.is_integer(kind) and names.is_figure(name):
        return pa.float64()
    return pa.string() if pa.types.is_null(kind) else kind


def _parse_lines(context: ReadContext, names: FieldNames, schema: pa.Schema | None, block: TextBlock) -> RecordBlock:
    if schema is not None and (parsed := _parse_with_arrow(Unroller.of(context, schema, names), schema, block)):
        return parsed
    records = []
    faults = []
    for number, line in enumerate(block.data.decode().split("\n"), block.first_line):
        try:
            if line.strip():
                records.append((number, _parse(line)))
        except (ValueError, RecursionError) as error:
            faults.append((number, _not_json(error)))
    return RecordUnroller(context, names).block(records, faults)


def _parse_with_arrow(unroller: Unroller, schema: pa.Schema, block: TextBlock) -> RecordBlock | None:
    """None unless every line is one record that fits the schema."""
    data = block.data
    if data.startswith(b"["):
        data = b'{"items":' + data.removesuffix(b"\n").replace(b"\n", b'}\n{"items":') + b"}"
    if not data.startswith(b"{"):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowInvalid:
        return None
    nested = unroller.nested
    if len(table) != block.lines or (nested in table.column_names and table[nested].null_count):
        return None
    return RecordBlock(unroller.block(table, np.arange(block.lines) + block.first_line, unroller.header), nested)
