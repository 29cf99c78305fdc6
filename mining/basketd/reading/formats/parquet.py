"""Parquet. A small file may decode to any size, so its metadata is checked against the limits first."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from basketd import limits
from basketd.reading.context import ReadContext
from basketd.reading.formats import arrow
from basketd.reading.formats.field_names import FieldNames
from basketd.reading.formats.files import InputFile
from basketd.reading.formats.header_row import sample_size
from basketd.reading.formats.tables import LazyTable, TableBlock

BLOCK_CELLS = 1 << 22
DECODING_LINES = 4_000_000  # Arrow keeps the memory of so many lines,
DECODING_MEMORY = 80  # at so many bytes each
# Spark, Hive and Impala write instants in UTC as INT96, which names no zone. No other Parquet time is read in seconds.
INT96_UNIT = "s"


def parquet_table(source: InputFile, names: FieldNames) -> LazyTable:
    context = source.context
    context.unit = "row"
    with _reporting_damage(context):
        file = _opened(source)
        schema = file.schema_arrow
        if len(set(schema.names)) < len(schema):
            raise context.error("two of its columns have the same name", "Rename one.")
        unroller = arrow.Unroller.of(context, schema, names)
        lines = max(file.metadata.num_rows, _items_in(file, unroller.nested))
    context.check_lines(lines, reserve=DECODING_MEMORY * min(lines, DECODING_LINES))
    lists = [field.name for field in schema if unroller.nested and arrow.is_list(field.type)]

    def tables(wanted: list[str], most_lines: int) -> Iterator[pa.Table]:
        rows = max(1, most_lines * file.metadata.num_rows // max(1, lines))
        needed = {name[:end] for name in wanted for end, letter in enumerate(name + ".") if letter == "."}
        needed.update(lists, (unroller.nested or "").split(".")[:1])
        columns = [name for name in schema.names if name in needed]
        with _reporting_damage(context):
            for group in range(file.num_row_groups):  # Arrow cannot join two groups' dictionaries within a list
                for batch in file.iter_batches(rows, row_groups=[group], columns=columns):
                    batch.validate(full=True)
                    yield _with_zones(pa.table(batch))

    def blocks(wanted: list[str]) -> Iterator[TableBlock]:
        context.check_cells(rows=lines, columns=len(wanted))
        return unroller.blocks(tables(wanted, min(arrow.BLOCK_ROWS, BLOCK_CELLS // len(wanted))), wanted)

    sample: list[list[str]] = []
    size = sample_size(len(unroller.header))
    for table in () if unroller.nested else tables(unroller.header, size):
        sample += unroller.sample(table)
        if len(sample) >= size:
            break
    return LazyTable(unroller.header, blocks, sample, unroller.nested)


def _opened(source: InputFile) -> pq.ParquetFile:
    """With texts as dictionaries, so that a long one takes its memory once, however many rows hold it."""
    content = source.whole()
    open_file = partial(pq.ParquetFile, pa.BufferReader(content) if isinstance(content, bytes) else content)
    metadata = open_file().metadata
    source.context.check_cells(rows=0, columns=metadata.num_columns)
    sizes = [metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups)]
    source.check_size(sum(sizes), limits.DELIVERY_BYTES)
    return open_file(
        metadata=metadata,
        read_dictionary=[column.path for column in metadata.schema],
        coerce_int96_timestamp_unit=INT96_UNIT,
        pre_buffer=False,
    )


def _items_in(file: pq.ParquetFile, nested: str | None) -> int:
    """How many items a column of lists holds, by the metadata. An empty list counts as one."""
    leaves = (leaf for leaf, column in enumerate(file.schema) if f"{column.path}.".startswith(f"{nested}."))
    leaf = next(leaves, None) if nested else None
    if leaf is None:
        return 0
    count = 0
    for group in range(file.num_row_groups):
        # Where the metadata is damaged, `column` aborts the process. A read of no rows raises an error instead.
        next(file.reader.iter_batches(0, [group], [leaf]), None)
        count += file.metadata.row_group(group).column(leaf).num_values
    return count


def _with_zones(table: pa.Table) -> pa.Table:
    schema = pa.schema(arrow.retyped(field, field.name, _zoned) for field in table.schema)
    return table if schema == table.schema else table.cast(schema)


def _zoned(_name: str, kind: pa.DataType) -> pa.DataType:
    return pa.timestamp(INT96_UNIT, "UTC") if kind == pa.timestamp(INT96_UNIT) else kind


def _reporting_damage(context: ReadContext) -> AbstractContextManager[None]:
    return context.refusing(
        (pa.ArrowException, OSError, ValueError, KeyError), "it is not a whole Parquet file", "Deliver a whole copy."
    )
