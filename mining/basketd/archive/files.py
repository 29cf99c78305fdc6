"""One file of an archive: its rows, and a footer that says where it belongs."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from basketd.archive.refunds import Refund
from basketd.archive.rows import DETAILS, NEEDED_COLUMNS, SCHEMA, TEXT_COLUMNS, Sales, sales_in, table_of
from basketd.errors import BadArchive
from basketd.numeric.arrays import Bools, Int64s
from basketd.sales.baskets import Basis

FORMAT = 1
RECORD = 0  # as a file's `part`
FOOTER_KEY = b"basketd.archive"
CHECKSUM_KEY = b"basketd.checksum"
PART_LINES = 1 << 16  # about the most that is written again to erase one basket
_COMPRESSION_LEVEL = 6
_PLAIN_SCHEMA = pa.schema(field.with_type(pa.string()) if field.name in TEXT_COLUMNS else field for field in SCHEMA)
_REPEATING_COLUMNS = [
    *(name for name in TEXT_COLUMNS if name != "basket"),
    *("categories.key_value.key", "categories.key_value.value", "quantity", "amount", "delivery", "sync"),
]


class Part(NamedTuple):
    """What a part held when it was written. Each pair is the lowest and the highest."""

    lines: int
    numbers: tuple[int, int]
    deliveries: tuple[tuple[int, int], ...]  # in runs, since a corrected basket's may lie far back
    times: tuple[int, int]


class Inherited(NamedTuple):
    """Syncs that another box wrote. Its deliveries up to `shared` are also this box's, which is from a backup."""

    first: int
    last: int
    shared: int


@dataclass(frozen=True)
class Footer:
    """What a file says about itself and its sync. docs/chain.md describes the fields."""

    store: str
    sync: int
    token: str
    parent: str | None
    basis: Basis | None
    last_basket: int
    last_delivery: int
    last_sale: int | None
    inherited: tuple[Inherited, ...] = ()
    inherited_until: int | None = None
    part: int = RECORD
    parts: tuple[Part, ...] = ()  # only in a record, like the refunds
    refunds: tuple[Refund, ...] = ()
    erased_by: tuple[int, ...] = ()  # only in a part
    format: int = FORMAT


def within(values: Int64s, span: tuple[int, int]) -> Bools:
    return (span[0] <= values) & (values <= span[1])


def pieces_of(sales: Sales) -> list[Int64s]:
    """The baskets in runs of about PART_LINES lines. There is at least one run."""
    offsets = sales.baskets.offsets
    cuts = offsets.searchsorted(np.arange(0, offsets[-1], PART_LINES)).tolist()
    edges = [0, *sorted({*cuts, len(sales)} - {0} or {0})]
    return [np.arange(start, stop) for start, stop in pairwise(edges)]


def encode(sales: Sales, footer: Footer, *, repeatably: bool = False) -> pa.Buffer:
    """If `repeatably`, the bytes follow from the rows alone, and not from the order of the ids. That is slower."""
    schema = _PLAIN_SCHEMA if repeatably else SCHEMA
    text = msgspec.json.encode(footer)
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        compression_level=_COMPRESSION_LEVEL,
        use_dictionary=_REPEATING_COLUMNS,
        column_encoding={"basket": "DELTA_BYTE_ARRAY", "number": "DELTA_BINARY_PACKED"},
        write_statistics=["store", "time"],
        store_decimal_as_integer=True,
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        for rows in filter(len, pieces_of(sales)):
            writer.write_table(table_of(sales.take(rows), footer.store).cast(schema), row_group_size=1 << 30)
        writer.add_key_value_metadata({FOOTER_KEY: text, CHECKSUM_KEY: _checksum(text)})
    return sink.getvalue()


def _checksum(text: bytes) -> bytes:
    """Parquet has one for each page, but none for the footer."""
    return b"%08x" % zlib.crc32(text)


class SyncFile:
    """An open file of an archive. Only its footer has been read. Whatever is wrong with it raises BadArchive."""

    def __init__(self, source: pa.NativeFile | str, name: str) -> None:
        self.name = name
        with self._reporting_damage():
            metadata = pq.read_metadata(source)
            self.footer = self._footer(metadata.metadata or {})
            self._file = pq.ParquetFile(
                source, metadata=metadata, read_dictionary=TEXT_COLUMNS, page_checksum_verification=True
            )
            if not self._file.schema_arrow.equals(SCHEMA):
                raise ValueError("its columns are not those of an archive")

    def read(self, columns: Sequence[str] = DETAILS) -> Sales:
        """`columns` are the DETAILS that are wanted."""
        names = [*NEEDED_COLUMNS, *columns]
        with self._reporting_damage():
            groups = range(self._file.num_row_groups)
            parts = [sales_in(self._file.read_row_group(group, names, use_threads=False)) for group in groups]
            sales = parts[0] if len(parts) == 1 else Sales.joined(parts)
            if len(sales.baskets.items) != self._file.metadata.num_rows:
                raise ValueError("it has not as many rows as it says")
        return sales

    def _footer(self, metadata: dict[bytes, bytes]) -> Footer:
        text = metadata.get(FOOTER_KEY)
        if text is None:
            raise BadArchive(f"{self.name} was not written by `basketd sync`. Move it out of the archive.")
        if (format := json.loads(text)["format"]) > FORMAT:
            raise BadArchive(f"{self.name} has archive format {format}, and this basketd reads {FORMAT}. Upgrade it.")
        if metadata.get(CHECKSUM_KEY) != _checksum(text):
            raise ValueError("its footer does not match its checksum")
        return msgspec.json.decode(text, type=Footer)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except BadArchive:
            raise
        except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            cause = str(error).strip().rstrip(".")
            raise BadArchive(
                f"{self.name} is damaged or cannot be read: {cause}. If it stays so, put a good copy in its place."
            ) from None
