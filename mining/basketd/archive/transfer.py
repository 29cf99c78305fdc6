"""A shop's unsynced baskets on their way from its daemon to `basketd sync`, as an Arrow stream."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from basketd.archive.files import pieces_of
from basketd.archive.refunds import Refund
from basketd.archive.rows import SCHEMA, Sales, sales_in, table_of
from basketd.numeric.arrays import Bools
from basketd.output.chain import Unsynced

_KEY = b"basketd"
_REFUNDS_KEY = b"refunds"
_SCHEMA = SCHEMA.append(pa.field("is_dated", pa.bool_()))


class Received(NamedTuple):
    document: Unsynced
    sales: Sales
    is_dated: Bools  # for each basket: its time is its own, and not that of its arrival


def packed(parts: Iterable[tuple[Sales, Bools]], document: Callable[[], Unsynced]) -> bytes:
    """The document and the refunds go with a last batch, which has no rows."""
    refunds: list[Refund] = []
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, _SCHEMA, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        for sales, is_dated in parts:
            refunds += sales.refunds
            for rows in filter(len, pieces_of(sales)):
                piece = sales.take(rows)
                piece.entries["number"] = rows
                flags = np.repeat(is_dated[rows], np.diff(piece.baskets.offsets))
                writer.write_table(table_of(piece, "").append_column("is_dated", pa.array(flags)))
        metadata = {_KEY: json.dumps(document()), _REFUNDS_KEY: json.dumps(refunds)}
        writer.write_batch(pa.RecordBatch.from_pylist([], _SCHEMA), custom_metadata=metadata)
    content: bytes = sink.getvalue().to_pybytes()
    return content


def unpacked(content: bytes) -> Received:
    parts = []
    flags = []
    for batch, metadata in pa.ipc.open_stream(content).iter_batches_with_custom_metadata():
        parts.append(sales_in(pa.table(batch)))
        flags.append(batch["is_dated"].to_numpy(zero_copy_only=False)[parts[-1].baskets.offsets[:-1]])
        if metadata:
            document = json.loads(metadata[_KEY])
            refunds = tuple(Refund(*row) for row in json.loads(metadata[_REFUNDS_KEY]))
    return Received(document, replace(Sales.joined(parts), refunds=refunds), np.concatenate(flags))
