"""JSON, JSON Lines and Python's own lists.

Arrow parses a block of JSON Lines whose fields keep their types. Anything else goes through Python's parser, which can
say what is wrong and where, and is given one shape before it goes on to Arrow.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from basketd import limits
from basketd.reading.columns.roles import ITEM_LISTS, VALUES, candidates, is_known, key_of
from basketd.reading.formats.arrow import items_list, part_of, sample_of, shape_of
from basketd.reading.formats.cells import spelled
from basketd.reading.formats.grids import Grid, Part
from basketd.reading.formats.text import Block, Source
from basketd.reading.parallel import in_parallel
from basketd.reading.report import Report, quoted

SAMPLE_LINES = 100
FLAGS = ("0", "1", "true", "false", "True", "False")
MOST_FIELDS = 5000
BLOCK_RECORDS = 5000
DOCUMENT_MEMORY = 16  # bytes for each of a document's, once it is Python's objects
Shapes = dict[tuple[str, ...], str | None]  # for the lists that a record has, the one that holds its items
Piece = tuple[Part, str | None]  # rows, and the list that was unrolled to make them


class Written(str):
    """A number with a fraction, as the JSON text has it: a float would not be exact."""


_decode = json.JSONDecoder(parse_float=Written, parse_constant=lambda _: None).decode


def json_grid(source: Source) -> Grid | None:
    report = source.report
    blocks = (block for block in source.blocks(limits.DOCUMENT_BYTES) if block.data.strip())
    first = list(islice(blocks, 2))
    if not first:
        return None
    opening, _, rest = first[0].data.lstrip().partition(b"\n")
    named_so = re.search(r"\.(jsonl|ndjson)(\.\w+)?$", report.name.lower())
    if (rest.strip() or first[1:] or named_so or report.taken_lines) and (
        _is_record(opening) or (named_so and _is_record(rest.lstrip().partition(b"\n")[0]))
    ):
        pieces = in_parallel(partial(_parse_lines, report, _schema_of(first[0])), chain(first, blocks))
        return _grid(report, pieces, text_of=source.lines_at)
    records = _records_in(_document(source, chain(first, blocks)))
    report.unit = "record"
    shapes: Shapes = {}
    starts = range(0, len(records), BLOCK_RECORDS)
    return _grid(
        report, (_shaped(report, enumerate(records[at : at + BLOCK_RECORDS], at + 1), [], shapes) for at in starts)
    )


def lists_grid(report: Report, baskets: Iterable[object]) -> Grid:
    """Each basket is a collection of items, or a mapping from items to utilities."""
    items: list[object] = []
    utilities: list[object] = []
    sizes = []
    for number, basket in enumerate(baskets, 1):
        if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
            raise report.error(f"{quoted(basket)} is not a collection of items", "Give a list for each basket.", number)
        before = len(items)
        if (
            isinstance(basket, Mapping)
            and number == 1
            and candidates("basket", map(str, basket))
            and candidates("item", map(str, basket))
        ):
            raise report.error("it is a record, not items with their utilities", "Give pandas.DataFrame(records).", 1)
        items.extend(basket)
        utilities.extend(basket.values() if isinstance(basket, Mapping) else ())
        if utilities and len(utilities) != len(items):
            raise report.error("only some baskets have utilities", "Give all as lists, or all as mappings.", number)
        sizes.append(len(items) - before)
    cells = {"items.item": items} | ({"items.amount": utilities} if utilities else {})
    if (
        not utilities
        and len(set(sizes)) == 1 < len(sizes)
        and sizes[0] > 2
        and all(spelled(item) in FLAGS for item in items)
    ):
        raise report.error("its rows are flags, not items", "Give a table with a column named for each item.")
    table = pa.table({name: _strings(values) for name, values in cells.items()})
    part = part_of(report, table, np.repeat(np.arange(1, len(sizes) + 1), np.array(sizes, int)), None, None)
    return Grid(list(cells), lambda _: [_typed(part)], nested="items")


def _strings(values: list[Any]) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if not pa.types.is_nested((array := pa.array(values)).type) and not pa.types.is_floating(array.type):
            return array
    return pa.array(map(spelled, values), pa.string(), size=len(values))


def _typed(part: Part) -> Part:
    return part._replace(columns={name: replace(column, typed=True) for name, column in part.columns.items()})


def _grid(report: Report, pieces: Iterable[Piece], text_of: Any = None) -> Grid | None:
    """Any line may bring a new field, so the header is known only at the end."""
    parts, lists, total = [], set(), 0
    for part, nested in pieces:
        parts.append(part)
        lists.update([nested] if len(part.lines) else [])
        held = sum(column.values.nbytes + column.codes.nbytes for column in part.columns.values())
        report.check_lines(total := total + len(part.lines) + len(part.faults), reserve=held)
    if len(lists) > 1:
        raise report.error("its records hold their items in different ways", "Give them all one shape.")
    if not lists:
        faults = [fault for part in parts for fault in part.faults]
        report.reject(np.array([line for line, _ in faults]), lambda n: faults[n][1])
        report.settle(len(faults), text_of)
        return None
    header = list(dict.fromkeys(name for part in parts for name in part.columns))
    nested = lists.pop()
    return Grid(header, lambda _: parts, [] if nested else sample_of(parts[0], header), nested, text_of)


def _is_record(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(_decode(line.decode()), dict | list)
    return False


def _document(source: Source, blocks: Iterable[Block]) -> Any:
    data = bytearray()
    for block in blocks:
        data += block.data
        source.check_size(len(data), limits.DOCUMENT_BYTES, "Write it as JSON Lines, which is read in blocks.")
        source.report.check_lines(0, reserve=DOCUMENT_MEMORY * len(block.data))
    try:
        return _decode(data.decode())
    except (ValueError, RecursionError) as error:
        raise source.report.error(
            _not_json(error), "Fix it and deliver it again.", getattr(error, "lineno", None)
        ) from None


def _not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else "a number in it is too long"


def _records_in(document: Any) -> list[Any]:
    """A list of records, the one list in a wrapper like {"baskets": […]}, or a single record."""
    if isinstance(document, list):
        return document if any(isinstance(each, dict | list) for each in document) else [document]
    if not isinstance(document, dict):
        return [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    for key, value in lists.items():
        first = value[0] if value else []
        holds_baskets = isinstance(first, list) or (
            isinstance(first, dict)
            and (
                candidates("basket", first)
                or any(key_of(k) in ITEM_LISTS and isinstance(first[k], list) for k in first)
            )
        )
        if len(lists) == 1 and (holds_baskets or key_of(key) not in ITEM_LISTS):
            return value
    if document and len(lists) == len(document) and not any(key_of(key) in ITEM_LISTS for key in lists):
        return [{"basket": key, "items": value} for key, value in lists.items()]
    return [document]


def _schema_of(block: Block) -> pa.Schema | None:
    """The fields of the first lines. Left to itself, Arrow would turn times into UTC and forget that it had."""
    lines = [line for line in block.data.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    with suppress(ValueError, RecursionError, TypeError, OverflowError, pa.ArrowException):
        records = [json.loads(line) for line in lines]
        fields = pa.array([each if isinstance(each, dict) else {"items": each} for each in records]).type
        if not any(key_of(field.name) in ITEM_LISTS and pa.types.is_struct(field.type) for field in fields):
            return pa.schema(map(_widened, fields))
    return None


def _widened(field: pa.Field) -> pa.Field:
    """Leave room for what later lines may hold: a fraction in a figure, a text where there was only null."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_widened, kind)))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_widened(kind.value_field.with_name(field.name))))
    if pa.types.is_integer(kind) and any(candidates(role, [field.name]) for role in VALUES):
        return field.with_type(pa.float64())
    return field.with_type(pa.string()) if pa.types.is_null(kind) else field


def _parse_lines(report: Report, schema: pa.Schema | None, block: Block) -> Piece:
    data = block.data
    if data.startswith(b"["):
        data = b'{"items":' + data.removesuffix(b"\n").replace(b"\n", b'}\n{"items":') + b"}"
    if schema is not None and data.startswith(b"{"):
        with suppress(pa.ArrowInvalid):
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error"),
            )
            nested = shape_of(report, schema)[1]
            if len(table) == block.lines and not (nested in table.column_names and table[nested].null_count):
                return part_of(report, table, np.arange(block.lines) + block.first_line, nested, None), nested
    records, faults = [], []
    for number, line in enumerate(block.data.decode().split("\n"), block.first_line):
        try:
            records += [(number, _decode(line))] if line.strip() else []
        except (ValueError, RecursionError) as error:
            faults.append((number, _not_json(error)))
    return _shaped(report, records, faults, {})


def _fields(record: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """A record's values under dotted names. A mapping of items to figures is a list in disguise, and stays whole."""
    for key, value in record.items():
        if not isinstance(value, dict) or key_of(key) in ITEM_LISTS - {"basket", "cart"}:
            yield prefix + key, value
        elif depth < 4:
            yield from _fields(value, f"{prefix}{key}.", depth + 1)


def _shaped(report: Report, records: Iterable[tuple[int, Any]], faults: list[tuple[int, str]], shapes: Shapes) -> Piece:
    """Records of any shape as rows of text, a row for each item."""
    rows: list[dict[str, Any]] = []
    lines = []
    for number, record in records:
        if not isinstance(record, dict | list):
            faults.append((number, "it is neither an object nor a list of items"))
            continue
        fields = dict(_fields(record)) if isinstance(record, dict) else {"items": record}
        lists = tuple(name for name, value in fields.items() if isinstance(value, list | dict))
        if lists not in shapes:
            shapes[lists] = items_list(report, list(lists))
        nested = next(filter(None, shapes.values()), None)
        try:
            found = _item_rows(fields, nested) if nested else [fields]
        except ValueError as error:
            faults.append((number, str(error)))
            continue
        rows += found
        lines += [number] * len(found)
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) > MOST_FIELDS:
        raise report.error(f"its records have more than {MOST_FIELDS:,} different fields", "List the items in `items`.")
    cells = {name: [row.get(name) for row in rows] for name in names}
    table = pa.table({spelled(name): pa.array(map(spelled, values), pa.string()) for name, values in cells.items()})
    part = part_of(report, table, np.array(lines, np.int32), None, None)
    for name, values in cells.items():
        if name in part.columns and Written in map(type, values):
            part.columns[name] = replace(part.columns[name], typed=True)
    return part._replace(faults=faults), next(filter(None, shapes.values()), None)


def _item_rows(fields: dict[str, Any], nested: str) -> list[dict[str, Any]]:
    items = fields.pop(nested, None)
    if isinstance(items, dict):
        items = [
            {"item": key} | (value if isinstance(value, dict) else {"quantity": value}) for key, value in items.items()
        ]
    if not isinstance(items, list):
        raise ValueError(f"it has no list of {nested}")
    rows = [dict(_fields(item if isinstance(item, dict) else {"item": item}, nested + ".")) for item in items]
    for name in [name for name, value in fields.items() if isinstance(value, list)]:
        values = fields.pop(name)
        if is_known(name) and len(values) != len(rows):
            raise ValueError("its lists differ in length")
        for row, value in zip(rows, values if is_known(name) else (), strict=False):
            row[f"{nested}.{name}"] = value
    return [fields | row for row in rows]
