"""Baskets and batches as the records that the store keeps. What is empty is left out, since most are one small push."""

from typing import Any

import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import Array, Record
from basketd.numeric.packing import packed_list, unpacked_list
from basketd.sales.baskets import (
    BATCH,
    RETURN,
    Amendments,
    Baskets,
    Batches,
    Labels,
    Names,
    Quantities,
    batch_table,
)
from basketd.sales.money import UNIT
from basketd_store import records

_TEXTS = pa.schema([("receipt", pa.string())])
_AMENDED = "amended."  # begins the fields of the amendments' lines
_CATEGORY = "category."
_BATCH_FIELDS = BATCH.descr


def encode(batches: Batches) -> bytes:
    record: Record = {"basis": batches.basis, "table": as_matrix(batches.table)}
    record |= baskets_record(batches.baskets, may_be_counts=batches.basis == "count")
    record |= names_record(batches.names, batches.categories)
    if len(batches.returns):
        record["returns"] = batches.returns
    if batches.amendments:
        record["amendments"] = batches.amendments.table
        record |= {_AMENDED + name: value for name, value in baskets_record(batches.amendments.lines).items()}
    return records.encode(record)


def decode(sealed: bytes) -> Batches:
    record = records.decode(sealed)
    table = _table(record["table"])
    amendments = None
    if "amendments" in record:
        amendments = Amendments(record["amendments"], baskets_in(_fields_under(_AMENDED, record)))
    elif "withdrawn" in record:  # format 1 took a receipt out and added it anew when it went on in the next file
        amendments = Amendments.removing(record["withdrawn"].tolist())
    return Batches(
        table=table,
        baskets=baskets_in(record),
        basis=record["basis"],
        names=names_in(record),
        returns=_returns(record.get("returns", np.zeros(0, RETURN)), table),
        amendments=amendments,
        categories=categories_in(record),
    )


def baskets_record(baskets: Baskets, *, may_be_counts: bool = False) -> Record:
    record: Record = {"ids": packed_list(baskets.ids), "offsets": baskets.offsets, "items": baskets.items}
    if not may_be_counts or (baskets.utilities != UNIT).any():
        record["utilities"] = baskets.utilities
    if baskets.times is not None:
        record["times"] = baskets.times
    if baskets.receipts is not None:
        record["receipts"] = encode_texts(baskets.receipts)
    if baskets.quantities is not None:
        record |= {"quantities": baskets.quantities.steps, "quantity_step": baskets.quantities.step}
    if baskets.customers is not None:
        record["customers"] = baskets.customers
    return record | _labels_record("stores", baskets.stores) | _labels_record("tills", baskets.tills)


def baskets_in(record: Record) -> Baskets:
    return Baskets(
        ids=unpacked_list(record["ids"]),
        offsets=record["offsets"],
        items=record["items"],
        utilities=record["utilities"] if "utilities" in record else np.full(len(record["items"]), UNIT, np.int64),
        times=record.get("times"),
        receipts=decode_texts(record.get("receipts")),
        quantities=Quantities(record["quantities"], record["quantity_step"]) if "quantities" in record else None,
        stores=_labels_in("stores", record),
        tills=_labels_in("tills", record),
        customers=record.get("customers"),
    )


def names_record(names: Names, categories: dict[str, Labels]) -> Record:
    record: Record = {"names": packed_list(names.texts), "votes": names.votes} if names.texts else {}
    if names.texts and names.deliveries is not None:
        record["voters"] = names.deliveries
    if categories:
        record["categories"] = packed_list(list(categories))
    for number, labels in enumerate(categories.values()):
        record |= _labels_record(f"{_CATEGORY}{number}", labels)
    return record


def names_in(record: Record) -> Names:
    if "names" not in record:
        return Names()
    return Names(unpacked_list(record["names"]), record["votes"], record.get("voters"))


def categories_in(record: Record) -> dict[str, Labels]:
    headers = unpacked_list(record["categories"]) if "categories" in record else []
    found = {header: _labels_in(f"{_CATEGORY}{number}", record) for number, header in enumerate(headers)}
    return {header: labels for header, labels in found.items() if labels}


def encode_texts(texts: pa.Array) -> Array:
    return np.frombuffer(pa.record_batch([texts.cast(pa.string())], schema=_TEXTS).serialize(), np.uint8)


def decode_texts(message: Array | None) -> pa.Array | None:
    return None if message is None else pa.ipc.read_record_batch(pa.py_buffer(message), _TEXTS).column(0)


def _labels_record(name: str, labels: Labels | None) -> Record:
    return {name: labels.codes, f"{name}.texts": packed_list(labels.texts)} if labels else {}


def _labels_in(name: str, record: Record) -> Labels | None:
    return Labels(unpacked_list(record[f"{name}.texts"]), record[name]) if name in record else None


def _fields_under(prefix: str, record: Record) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in record.items() if name.startswith(prefix)}


def as_matrix(table: Array) -> Array:
    """A row for each field, which spares every entry the fields' names."""
    return table.view(np.int64).reshape(len(table), table.itemsize // 8).T


def _table(matrix: Array) -> Array:
    fields = BATCH if len(matrix) == len(_BATCH_FIELDS) else np.dtype(_BATCH_FIELDS[: len(matrix)])
    return batch_table(np.ascontiguousarray(matrix.T).view(fields).ravel())


def _returns(stored: Array, table: Array) -> Array:
    """Those of format 1 have an item, a utility and a time. None of them was taken off a sale."""
    if stored.dtype == RETURN:
        return stored
    returns = np.zeros(len(stored), RETURN)
    returns[["item", "utility", "time"]] = stored
    returns["unmatched"] = stored["utility"]
    returns["lines"] = 1
    returns["home"] = np.repeat(table["seq"], table["returns"])
    return returns
