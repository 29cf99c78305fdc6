"""Python's own values as tables: records as the JSON parser gives them, and lists of baskets."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from basketd.reading.context import ReadContext, quoted
from basketd.reading.formats.cells import Column, encode, is_missing, scattered, spelled
from basketd.reading.formats.field_names import FieldNames
from basketd.reading.formats.side_lists import with_side_lists
from basketd.reading.formats.tables import LazyTable, TableBlock

DEEPEST_FIELD = 4
BASKET_WRAPPERS = ("basket", "cart")  # an object of this name describes the basket; it does not map items to figures
FLAGS = ("0", "1", "true", "false", "True", "False")

Fields = dict[str, Any]


class ExactNumber(str):
    """A number with a fraction, as the JSON text has it: a float would not be exact."""

    @classmethod
    def of(cls, text: str) -> "ExactNumber":
        """7.0 is the id 7, as it is in every other typed format."""
        return cls(re.sub(r"\.0+$", "", text) if text.endswith("0") else text)


class RecordBlock(NamedTuple):
    block: TableBlock
    nested: str | None  # the list that was unrolled to make its rows


class RecordUnroller:
    """Turns records of any shape into blocks of text columns, with a row for each item of a nested list."""

    def __init__(self, context: ReadContext, names: FieldNames) -> None:
        self._context = context
        self._names = names
        self._nested: str | None = None

    def block(self, records: Iterable[tuple[int, Any]], faults: Sequence[tuple[int, str]] = ()) -> RecordBlock:
        """`records` come with their lines. `faults` are the lines between them that could not be parsed."""
        faults = list(faults)
        lines = []
        record_fields = []
        item_fields: list[Fields] = []
        sizes = []
        for line, record in records:
            try:
                fields, items = self._taken_apart(record)
            except _Malformed as error:
                faults.append((line, str(error)))
                continue
            lines.append(line)
            record_fields.append(fields)
            item_fields += items
            sizes.append(len(items))
        owners = np.repeat(np.arange(len(lines)), np.array(sizes, np.intp))
        record_columns = self._columns(record_fields, unrolled_rows=len(owners))
        columns = {name: column.take(owners) for name, column in record_columns.items()}
        columns |= self._columns(item_fields, unrolled_rows=len(owners))
        return RecordBlock(TableBlock(columns, np.array(lines, np.int32)[owners], faults), self._nested)

    def _taken_apart(self, record: Any) -> tuple[Fields, list[Fields]]:
        """A record's own fields, and those of each of its items. A flat record is one item with no more fields."""
        if not isinstance(record, dict | list):
            raise _Malformed("it is neither an object nor a list of items")
        fields = dict(self._dotted(with_side_lists(record))) if isinstance(record, dict) else {"items": record}
        lists = {name: value for name, value in fields.items() if isinstance(value, list | dict)}
        if lists and not self._nested:
            self._nested = self._names.list_of_items(self._context, lists)
        if not self._nested:
            return fields, [{}]
        items = self._items(lists.pop(self._nested, None))
        for name, values in lists.items():
            if isinstance(values, list) and self._names.has_role(name):  # like `quantities`
                if len(values) != len(items):
                    raise _Malformed("its lists differ in length")
                for item, value in zip(items, values, strict=True):
                    item[f"{self._nested}.{name}"] = value
        plain = {name: value for name, value in fields.items() if not isinstance(value, list | dict)}
        return plain, [item for item in items if not self._is_padding(item)]

    def _items(self, items: Any) -> list[Fields]:
        if isinstance(items, dict) and not any(isinstance(value, list) for value in items.values()):
            items = [
                {"item": key} | (value if isinstance(value, dict) else {"quantity": value})
                for key, value in items.items()
            ]
        if not isinstance(items, list):
            raise _Malformed(f"it has no list of {self._nested}")
        prefix = f"{self._nested}."
        return [dict(self._dotted(item if isinstance(item, dict) else {"item": item}, prefix)) for item in items]

    def _is_padding(self, item: Fields) -> bool:
        """A null or NaN in the list, with nothing in the lists beside it."""
        return item.get(f"{self._nested}.item", "") is None and all(value is None for value in item.values())

    def _dotted(self, record: Fields, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
        """The values under names like `product.id`. A mapping of items to figures is a list, and stays whole."""
        for key, value in record.items():
            if not isinstance(value, dict) or (self._names.is_item_list(key) and key.lower() not in BASKET_WRAPPERS):
                yield prefix + key, value
            elif depth < DEEPEST_FIELD:
                yield from self._dotted(value, f"{prefix}{key}.", depth + 1)

    def _columns(self, rows: list[Fields], unrolled_rows: int) -> dict[str, Column]:
        """Only the cells that are there are visited, since each row may have fields of its own."""
        cells: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        for position, row in enumerate(rows):
            for name, value in row.items():
                cells[name][position] = value
        self._context.check_cells(rows=max(len(rows), unrolled_rows), columns=len(cells))
        columns = {}
        for name, values in cells.items():
            texts = pa.array(map(spelled, values.values()), pa.string())
            column = encode(spelled(name), texts, typed=ExactNumber in map(type, values.values()))
            columns[column.header] = scattered(len(rows), (list(values), column))
        return columns


class _Malformed(Exception):
    """Why a record is a bad row."""


def lists_table(context: ReadContext, baskets: Iterable[object], names: FieldNames) -> LazyTable:
    """Each basket is a collection of items, which None or NaN may pad, or a mapping from items to utilities."""
    items: list[object] = []
    utilities: list[object] = []
    sizes = []
    for number, basket in enumerate(baskets, 1):
        if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
            raise context.error(
                f"{quoted(basket)} is not a collection of items", "Give a list for each basket.", number
            )
        before = len(items)
        items.extend(basket)
        sizes.append(len(items) - before)
        if isinstance(basket, Mapping):
            if number == 1 and names.name_a_basket(map(str, basket)) and names.name_an_item(map(str, basket)):
                cause = "it is a record, not items with their utilities"
                raise context.error(cause, "Give pandas.DataFrame(records).", number)
            utilities.extend(basket.values())
        if utilities and len(utilities) != len(items):
            raise context.error("only some baskets have utilities", "Give all as lists, or all as mappings.", number)
    lines = np.repeat(np.arange(1, len(sizes) + 1), np.array(sizes, np.intp))
    item = _column("items.item", items)
    if utilities:
        block = TableBlock({item.header: item, "items.utility": _column("items.utility", utilities)}, lines)
    elif len(sizes) > 1 and min(sizes) == max(sizes) > 2 and set(item.values.to_pylist()).issubset(FLAGS):
        raise context.error("its rows are flags, not items", "Give a table with a column named for each item.")
    else:
        padding = [row for row in item.rows_with(item.sizes() == 0).tolist() if is_missing(items[row])]
        block = TableBlock(
            {item.header: replace(item, codes=np.delete(item.codes, padding))}, np.delete(lines, padding)
        )
    return LazyTable(list(block.columns), lambda _: [block], nested="items")


def _column(header: str, values: list[Any]) -> Column:
    """Arrow converts values of one type far faster, but would round a long id that stands beside a float."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        array = pa.array(values)
        if not pa.types.is_nested(array.type) and not pa.types.is_floating(array.type):
            return encode(header, array, typed=True)
    return encode(header, pa.array(map(spelled, values), pa.string(), size=len(values)), typed=True)
