"""One sync's file: its rows, and a footer that ties it to the file before."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from basketd.archive.rows import MILLISECONDS, SCHEMA, TEXT_COLUMNS, WITHDRAWN, Sales, sales_in, table_of
from basketd.errors import BadArchive
from basketd.numeric.arrays import Int64s
from basketd.sales.baskets import Basis

FORMAT = 1
FOOTER_KEY = b"basketd.archive"
GROUP_LINES = 1 << 18  # about the most that is fetched to get at one basket
_COMPRESSION_LEVEL = 9
_RISING_COLUMNS = ("basket",)


@dataclass(frozen=True)
class Footer:
    """What a file says about itself. docs/chain.md describes the fields."""

    store: str
    sync: int
    token: str
    parent: str | None
    basis: Basis | None
    last_basket: int
    last_delivery: int
    last_sale: int | None
    inherited: tuple[tuple[int, int], ...] = ()
    inherited_until: int | None = None
    format: int = FORMAT


class Group(NamedTuple):
    """What one row group holds, by its statistics. Each pair is the lowest and the highest."""

    deliveries: tuple[int, int]
    times: tuple[int, int]
    is_withdrawn: bool


def pieces_of(sales: Sales) -> Iterator[Int64s]:
    """The baskets of each row group. Withdrawn ones come first, and no group mixes them with sold ones."""
    offsets = sales.baskets.offsets
    cuts = offsets.searchsorted(np.arange(0, offsets[-1], GROUP_LINES)).tolist()
    withdrawn = int(np.count_nonzero(sales.entries["sign"] == WITHDRAWN))
    return (np.arange(start, stop) for start, stop in pairwise(sorted({*cuts, withdrawn, len(sales)})))


def encode(sales: Sales, footer: Footer) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        SCHEMA,
        compression="zstd",
        compression_level=_COMPRESSION_LEVEL,
        use_dictionary=[*TEXT_COLUMNS, "sign", "quantity", "amount", "delivery", "sync"],
        column_encoding=dict.fromkeys(_RISING_COLUMNS, "DELTA_BINARY_PACKED"),
        write_statistics=["store", "basket", "sign", "time", "delivery", "sync"],
        store_decimal_as_integer=True,
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        for rows in pieces_of(sales):
            table = table_of(sales.take(rows), footer.store)
            writer.write_table(table, row_group_size=len(table))
        writer.add_key_value_metadata({FOOTER_KEY: msgspec.json.encode(footer)})
    return sink.getvalue()


class SyncFile:
    """An open file of an archive. Only its footer has been read. Whatever is wrong with it raises BadArchive."""

    def __init__(self, source: pa.NativeFile | str, name: str) -> None:
        self.name = name
        with self._reporting_damage():
            metadata = pq.read_metadata(source)
            self.footer = self._footer(metadata)
            self._file = pq.ParquetFile(
                source, metadata=metadata, read_dictionary=TEXT_COLUMNS, page_checksum_verification=True
            )
            if not self._file.schema_arrow.equals(SCHEMA):
                raise ValueError("its columns are not those of an archive")
            self.groups = [self._group(number) for number in range(self._file.num_row_groups)]

    def read(self, is_wanted: Callable[[Group], bool] = lambda _: True) -> Sales:
        """The entries of the wanted row groups, in order."""
        wanted = [number for number, group in enumerate(self.groups) if is_wanted(group)]
        with self._reporting_damage():
            return Sales.joined([sales_in(self._file.read_row_group(number)) for number in wanted])

    def _footer(self, metadata: pq.FileMetaData) -> Footer:
        text = (metadata.metadata or {}).get(FOOTER_KEY)
        if text is None:
            raise BadArchive(f"{self.name} was not written by `basketd sync`. Move it out of the archive.")
        if (format := json.loads(text)["format"]) > FORMAT:
            raise BadArchive(f"{self.name} has archive format {format}, and this basketd reads {FORMAT}. Upgrade it.")
        return msgspec.json.decode(text, type=Footer)

    def _group(self, number: int) -> Group:
        group = self._file.metadata.row_group(number)
        figures = {column.path_in_schema: column.statistics for column in map(group.column, range(group.num_columns))}
        return Group(
            deliveries=(figures["delivery"].min, figures["delivery"].max),
            times=(figures["time"].min_raw // MILLISECONDS, figures["time"].max_raw // MILLISECONDS),
            is_withdrawn=figures["sign"].min == WITHDRAWN,
        )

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
