"""Tables whose columns have types: Arrow's, and what Parquet and JSON Lines become. Items may be in a nested list."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools
from basketd.reading.context import ReadContext, quoted
from basketd.reading.formats.cells import encode, encode_block, flags, without_views
from basketd.reading.formats.field_names import FieldNames
from basketd.reading.formats.header_row import sample_size, unique_headers
from basketd.reading.formats.tables import LazyTable, TableBlock
from basketd.reading.parallel import in_parallel

BLOCK_ROWS = 1 << 17


def arrow_table(context: ReadContext, table: pa.Table, names: FieldNames) -> LazyTable:
    context.check_cells(rows=0, columns=table.num_columns)
    table = table.rename_columns(unique_headers(table.column_names))
    unroller = Unroller.of(context, table.schema, names)
    tables = [table.slice(start, BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS)]
    return LazyTable(unroller.header, partial(unroller.blocks, tables), unroller.sample(table), unroller.nested)


class Unrolled(NamedTuple):
    """A table without structures or lists."""

    columns: dict[str, pa.Array]  # a row for each item if it is named like `items.sku`, else for each row of the table
    owners: Array | None  # for each item, its row of the table
    uneven: Bools  # the rows whose lists differ in length


@dataclass(frozen=True)
class Unroller:
    """Turns Arrow tables of one schema into blocks of text columns, with a row for each item of a nested list."""

    context: ReadContext
    names: FieldNames
    header: list[str]
    nested: str | None  # the list of items

    @classmethod
    def of(cls, context: ReadContext, schema: pa.Schema, names: FieldNames) -> "Unroller":
        table = _flat(pa.Table.from_arrays([pa.nulls(0, field.type) for field in schema], names=schema.names))
        nested = names.list_of_items(context, [field.name for field in table.schema if is_list(field.type)])
        return cls(context, names, list(_unrolled(table, nested, names).columns), nested)

    def blocks(self, tables: Iterable[pa.Table], wanted: list[str]) -> Iterator[TableBlock]:
        def numbered() -> Iterator[tuple[pa.Table, Array]]:
            row = 1
            for table in tables:
                yield table, np.arange(row, row + len(table))
                row += len(table)

        return in_parallel(lambda each: self.block(*each, wanted), numbered())

    def block(self, table: pa.Table, lines: Array, wanted: list[str]) -> TableBlock:
        cells, owners, uneven = _unrolled(_flat(table), self.nested, self.names)
        columns = {}
        for name in wanted:
            try:
                column = encode_block(name, cells[name])
            except pa.ArrowException:
                cause = f"{quoted(name)} holds {cells[name].type} values, which are not text, numbers or times"
                raise self.context.error(cause, "Convert it, or name another column with --columns.") from None
            columns[name] = column if owners is None or name.startswith(f"{self.nested}.") else column.take(owners)
        faults = [(line, "its lists differ in length") for line in lines[uneven].tolist()]
        return TableBlock(columns, lines if owners is None else lines[owners], faults)

    def sample(self, table: pa.Table) -> list[list[str]]:
        """The first rows. A column of an odd type is blank here: it matters only if it is wanted."""
        if self.nested:
            return []
        table = _flat(table[: sample_size(len(self.header))])
        columns = {}
        for name in self.header:
            with suppress(pa.ArrowException):
                columns[name] = encode(name, table[name])
        return TableBlock(columns, np.arange(len(table))).first_rows(self.header, len(table))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and hasattr(kind, "value_type")) or bool(pa.types.is_map(kind))


def retyped(field: pa.Field, name: str, new_type: Callable[[str, pa.DataType], pa.DataType]) -> pa.Field:
    """The field with a `new_type` for each plain value within it. The values of a list go by the list's `name`."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(retyped(each, each.name, new_type) for each in kind))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(retyped(kind.value_field, name, new_type)))
    return field.with_type(new_type(name, kind))


def _flat(table: pa.Table) -> pa.Table:
    """With each field of a structure as a column, like `product.id`."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _plain_columns(table: pa.Table) -> dict[str, pa.Array]:
    columns = zip(table.column_names, table.columns, strict=True)
    return {name: column for name, column in columns if not pa.types.is_nested(column.type)}


def _unrolled(table: pa.Table, nested: str | None, names: FieldNames) -> Unrolled:
    columns = _plain_columns(table)
    uneven = np.zeros(len(table), bool)
    if nested is None:
        return Unrolled(columns, None, uneven)
    lists = {field.name: table[field.name].combine_chunks() for field in table.schema if is_list(field.type)}
    items = lists.pop(nested)
    if pa.types.is_map(items.type):
        items = items.cast(pa.list_(pa.struct({"item": items.type.key_type, "quantity": items.type.item_type})))
    beside = {f"{nested}.{name}": each for name, each in lists.items() if names.has_role(name)}  # like `quantities`
    sizes = _lengths(items)
    for each in beside.values():
        uneven |= _lengths(each) != sizes
    owners = np.repeat(np.arange(len(table)), sizes * ~uneven)
    has_fields = pa.types.is_struct(items.type.value_type)
    item_lists = {nested if has_fields else f"{nested}.item": items, **beside}
    inner = pa.table({name: _values_of(each, ~uneven) for name, each in item_lists.items()})
    is_padding = np.all([flags(pc.is_null(column, nan_is_null=True)) for column in inner.columns], axis=0)
    item_columns = _plain_columns(_flat(inner))
    if is_padding.any():
        sold = pa.array(~is_padding)
        item_columns = {name: without_views(column).filter(sold) for name, column in item_columns.items()}
        owners = owners[~is_padding]
    return Unrolled(columns | item_columns, owners, uneven)


def _lengths(lists: pa.Array) -> Array:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def _values_of(lists: pa.Array, chosen: Bools) -> pa.Array:
    """What the chosen lists hold, end to end."""
    return (lists if chosen.all() else lists.filter(pa.array(chosen))).flatten()
