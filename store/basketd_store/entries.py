"""Batches as the record that the log stores."""

from typing import Any

import msgpack
import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import Array, Record
from basketd.sales.baskets import BATCH, NAME_VOTE, RETURN, Baskets, Batches, Names, batch_table
from basketd.sales.money import UNIT
from basketd_store import records

_RECEIPTS = pa.schema([("receipt", pa.string())])


def encode(batches: Batches) -> bytes:
    """What is empty is left out, since most entries are one small push."""
    baskets = batches.baskets
    record: Record = {
        "basis": batches.basis,
        "table": _matrix(batches.table),
        "ids": _packed(baskets.ids),
        "offsets": baskets.offsets,
        "items": baskets.items,
    }
    if batches.basis != "count" or (baskets.utilities != UNIT).any():
        record["utilities"] = baskets.utilities
    if baskets.times is not None:
        record["times"] = baskets.times
    if baskets.receipts is not None:
        message = pa.record_batch([baskets.receipts.cast(pa.string())], schema=_RECEIPTS).serialize()
        record["receipts"] = np.frombuffer(message, np.uint8)
    if batches.names.texts:
        record |= {"names": _packed(batches.names.texts), "votes": batches.names.votes}
    if len(batches.returns):
        record["returns"] = batches.returns
    if len(batches.withdrawn):
        record["withdrawn"] = batches.withdrawn
    return records.encode(record)


def decode(sealed: bytes) -> Batches:
    record: dict[str, Any] = records.decode(sealed)
    receipts = record.get("receipts")
    baskets = Baskets(
        msgpack.unpackb(record["ids"]),
        record["offsets"],
        record["items"],
        record["utilities"] if "utilities" in record else np.full(len(record["items"]), UNIT, np.int64),
        record.get("times"),
        None if receipts is None else pa.ipc.read_record_batch(pa.py_buffer(receipts), _RECEIPTS).column(0),
    )
    return Batches(
        _table(record["table"]),
        baskets,
        record["basis"],
        Names(
            msgpack.unpackb(record["names"]) if "names" in record else [], record.get("votes", np.zeros(0, NAME_VOTE))
        ),
        record.get("returns", np.zeros(0, RETURN)),
        record.get("withdrawn", np.zeros((0, 3), np.int64)),
    )


def _matrix(table: Array) -> Array:
    """A row for each field, which spares every entry the fields' names."""
    return table.view(np.int64).reshape(len(table), -1).T


def _table(matrix: Array) -> Array:
    fields = BATCH if len(matrix) == len(BATCH) else np.dtype(BATCH.descr[: len(matrix)])
    return batch_table(np.ascontiguousarray(matrix.T).view(fields).ravel())


def _packed(texts: list[str]) -> Array:
    return np.frombuffer(msgpack.packb(texts), np.uint8)
