"""Tables whose columns have types: Parquet, Arrow and parsed JSON. A basket's items may be a nested list."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd import limits
from basketd.numeric.arrays import Array
from basketd.reading.columns.headers import SAMPLE_ROWS
from basketd.reading.columns.roles import ITEM_LISTS, is_known, key_of, unique_headers
from basketd.reading.formats.cells import encode
from basketd.reading.formats.grids import Grid, Part
from basketd.reading.formats.text import Source
from basketd.reading.parallel import in_parallel
from basketd.reading.report import Report, listed, quoted

if TYPE_CHECKING:
    import pyarrow.parquet as pq

BLOCK_ROWS = 1 << 17
DECODING_LINES, DECODING_MEMORY = 4_000_000, 80  # Arrow keeps the memory of so many lines of Parquet, in bytes a line


def table_grid(report: Report, table: pa.Table) -> Grid:
    table = table.rename_columns(unique_headers(table.column_names))
    blocks = [table.slice(start, BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS)]
    header, nested = shape_of(report, table.schema)
    return Grid(header, partial(_parts, report, blocks, nested), _sample(report, table, header, nested), nested)


def parquet_grid(source: Source) -> Grid:
    import pyarrow.parquet as pq

    report, content = source.report, source.content
    report.unit = "row"

    def blocks(wanted: list[str], size: int) -> Iterator[pa.Table]:
        roots = [name for name in schema.names if any(each == name or each.startswith(name + ".") for each in wanted)]
        try:
            for batch in file.iter_batches(size, columns=[*dict.fromkeys(roots + lists)]):
                batch.validate(full=True)
                yield pa.table(batch)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise damaged(error) from None

    def damaged(error: Exception) -> Exception:
        return report.error(f"it is not a whole Parquet file ({quoted(error)})", "Deliver a whole copy.")

    try:
        open_file = partial(
            pq.ParquetFile, pa.BufferReader(content) if isinstance(content, bytes) else content, pre_buffer=False
        )
        schema = open_file().schema_arrow
        file = open_file(read_dictionary=[field.name for field in schema if not pa.types.is_nested(field.type)])
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise damaged(error) from None
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    source.check_size(sum(group.total_byte_size for group in groups), limits.DELIVERY_BYTES)
    if len(set(schema.names)) < len(schema):
        raise report.error("two of its columns have the same name", "Rename one.")
    header, nested = shape_of(report, schema)
    lists = [field.name for field in schema if nested and _is_list(field.type)]
    try:
        lines = max(file.metadata.num_rows, _values_in(file, nested) if nested else 0)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(error) from None
    report.check_lines(lines, reserve=DECODING_MEMORY * min(lines, DECODING_LINES))
    rows = max(1, BLOCK_ROWS * file.metadata.num_rows // max(1, lines))
    sample = [] if nested else _sample(report, next(blocks(header, SAMPLE_ROWS), schema.empty_table()), header, nested)
    return Grid(header, lambda wanted: _parts(report, blocks(wanted, rows), nested, wanted), sample, nested)


def _values_in(file: "pq.ParquetFile", nested: str) -> int:
    """How many items a column of lists holds, by the metadata. An empty list counts as one."""
    paths = [file.schema.column(leaf).path for leaf in range(file.metadata.num_columns)]
    leaves = [leaf for leaf, path in enumerate(paths) if f"{path}.".startswith(f"{nested}.")][:1]
    count = 0
    for group, leaf in product(range(file.num_row_groups), leaves):
        # Where the metadata is damaged, `column` aborts the process. A read of no rows raises an error instead.
        next(file.reader.iter_batches(0, [group], [leaf]), None)
        count += file.metadata.row_group(group).column(leaf).num_values
    return count


def _parts(report: Report, blocks: Iterable[pa.Table], nested: str | None, wanted: list[str]) -> Iterator[Part]:
    def numbered() -> Iterator[tuple[pa.Table, Array]]:
        row = 1
        for block in blocks:
            yield block, np.arange(row, row + len(block))
            row += len(block)

    return in_parallel(lambda each: part_of(report, *each, nested, wanted), numbered())


def _sample(report: Report, table: pa.Table, header: list[str], nested: str | None) -> list[list[str]]:
    return (
        []
        if nested
        else sample_of(part_of(report, table[:SAMPLE_ROWS], np.arange(0), None, header, lenient=True), header)
    )


def sample_of(part: Part, header: list[str]) -> list[list[str]]:
    columns = [part.columns.get(name) for name in header]
    cells: list[list[str]] = [
        column.values.take(column.codes[:SAMPLE_ROWS]).to_pylist() if column else [] for column in columns
    ]
    return [["".join(column[row : row + 1]) for column in cells] for row in range(max(map(len, cells), default=0))]


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and hasattr(kind, "value_type")) or bool(pa.types.is_map(kind))


def _flat(table: pa.Table) -> pa.Table:
    """With each field of a structure as a column, `product.id`."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def items_list(report: Report, names: list[str]) -> str | None:
    """Of the fields that hold lists, the one that holds a basket's items."""
    given = report.reading.named
    chosen = [name for name in names if name in (given.get("items"), given.get("item", "").partition(".")[0])]
    chosen = chosen or [name for name in names if key_of(name.rpartition(".")[2]) in ITEM_LISTS]
    if len(chosen) > 1:
        raise report.error(f"{listed(chosen)} could each be the items", f"Say which, like --columns items={chosen[0]}.")
    return chosen[0] if chosen else None


def shape_of(report: Report, schema: pa.Schema) -> tuple[list[str], str | None]:
    """The header that a table has once it is unrolled, and the list that is unrolled."""
    table = _flat(schema.empty_table())
    nested = items_list(report, [field.name for field in table.schema if _is_list(field.type)])
    return list(_unrolled(table, nested)[0]), nested


def _unrolled(table: pa.Table, nested: str | None) -> tuple[dict[str, pa.Array], Array | None, Array]:
    """The plain columns; the row of the table that each item is on; and the rows whose lists differ in length."""
    columns = {name: table[name] for name in table.column_names if not pa.types.is_nested(table[name].type)}
    uneven = np.zeros(len(table), bool)
    if nested is None or nested not in table.column_names or not _is_list(table[nested].type):
        return columns, None if nested is None else np.zeros(0, np.intp), uneven
    lists = {name: table[name].combine_chunks() for name in table.column_names if _is_list(table[name].type)}
    items = lists.pop(nested)
    if pa.types.is_map(items.type):
        items = items.cast(pa.list_(pa.struct({"item": items.type.key_type, "quantity": items.type.item_type})))
    beside = {name: each for name, each in lists.items() if is_known(name)}  # like `quantities`
    sizes = pc.list_value_length(items).fill_null(0).to_numpy()
    for each in beside.values():
        uneven |= pc.list_value_length(each).fill_null(0).to_numpy() != sizes
    even = pa.array(~uneven)
    cells = (items.filter(even) if uneven.any() else items).flatten()
    inner = _flat(pa.table({nested if pa.types.is_struct(cells.type) else f"{nested}.item": cells}))
    columns |= {name: inner[name] for name in inner.column_names if not pa.types.is_nested(inner[name].type)}
    columns |= {f"{nested}.{name}": each.filter(even).flatten() for name, each in beside.items()}
    return columns, np.repeat(np.arange(len(table)), sizes * ~uneven), uneven


def part_of(
    report: Report, table: pa.Table, lines: Array, nested: str | None, wanted: list[str] | None, lenient: bool = False
) -> Part:
    """A table's rows, with a row for each item of a nested list. With `lenient`, columns of odd types are left out."""
    cells, owners, uneven = _unrolled(_flat(table), nested)
    columns = {}
    for name in cells if wanted is None else (name for name in wanted if name in cells):
        try:
            column = encode(name, cells[name])
        except pa.ArrowException:
            if lenient:
                continue
            cause = f"{quoted(name)} holds {cells[name].type} values, which are not text, numbers or times"
            raise report.error(cause, "Convert it, or name another column with --columns.") from None
        columns[name] = column if owners is None or name.startswith(f"{nested}.") else column.take(owners)
    faults = [(line, "its lists differ in length") for line in lines[np.flatnonzero(uneven)].tolist()]
    return Part(columns, lines if owners is None else lines[owners], faults)
