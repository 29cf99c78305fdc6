"""Baskets as the rows of an archive, one for each line, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from basketd.archive.refunds import Refund, added_up
from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.sales import money
from basketd.sales.baskets import (
    NAME_VOTE,
    NO_LABEL,
    QUANTITY_PLACES,
    RETURN,
    Basis,
    Baskets,
    Delivery,
    Labels,
    Names,
    Quantities,
    label_hash,
)
from basketd.sales.joining import compacted, distinct, joined_baskets, quantities_of

MILLISECONDS = 1000  # Parquet has no coarser unit of time

_TEXT = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    [
        pa.field("store", _TEXT, nullable=False),
        pa.field("basket", _TEXT, nullable=False),
        pa.field("time", pa.timestamp("ms"), nullable=False),
        pa.field("site", _TEXT),
        pa.field("till", _TEXT),
        pa.field("receipt", pa.string()),
        pa.field("customer", pa.int64()),
        pa.field("item", _TEXT, nullable=False),
        pa.field("quantity", pa.decimal128(18, QUANTITY_PLACES), nullable=False),
        pa.field("amount", pa.decimal128(18, money.PLACES), nullable=False),
        pa.field("name", _TEXT),
        pa.field("categories", pa.map_(pa.string(), pa.string())),
        pa.field("number", pa.int64(), nullable=False),
        pa.field("delivery", pa.int64(), nullable=False),
        pa.field("sync", pa.int64(), nullable=False),
    ]
)
TEXT_COLUMNS = [column.name for column in SCHEMA if column.type == _TEXT]

NEEDED_COLUMNS = ("number", "time", "item", "amount", "name", "categories")
DETAILS = ("site", "till", "receipt", "customer", "quantity", "delivery", "sync")  # which a reader may do without

ENTRY = np.dtype([("number", "<i8"), ("delivery", "<i8"), ("sync", "<i8")])
"""What an archive knows of a basket beside its contents. Each field is the column of that name."""


@dataclass(frozen=True)
class Sales:
    """Some of one shop's baskets, each with its ENTRY.

    All have times and at least one line. `baskets.stores` are the stores that the shop's own exports name.
    """

    baskets: Baskets
    entries: Array
    names: dict[str, str] = field(default_factory=dict)  # by item
    categories: dict[str, dict[str, str]] = field(default_factory=dict)  # by item and header
    refunds: tuple[Refund, ...] = ()  # they stay, whichever baskets are taken

    def __len__(self) -> int:
        return len(self.baskets)

    @property
    def times(self) -> Int64s:
        return np.zeros(0, np.int64) if self.baskets.times is None else self.baskets.times

    def take(self, rows: Array) -> Sales:
        return replace(self, baskets=self.baskets.take(rows), entries=self.entries[rows])

    def where(self, is_chosen: Bools) -> Sales:
        return self if is_chosen.all() else self.take(np.flatnonzero(is_chosen))

    @classmethod
    def joined(cls, parts: Sequence[Sales]) -> Sales:
        """An item has the last name and categories that a part gives it."""
        parts = parts or [NO_SALES]
        return cls(
            baskets=joined_baskets([part.baskets for part in parts]),
            entries=np.concatenate([part.entries for part in parts]),
            names={item: name for part in parts for item, name in part.names.items()},
            categories={item: groups for part in parts for item, groups in part.categories.items()},
            refunds=tuple(refund for part in parts for refund in part.refunds),
        )

    def by_number(self) -> Sales:
        return self.take(np.argsort(self.entries["number"], kind="stable"))

    def at_store(self, store: str) -> Sales:
        """As the chain knows them: all from the shop of this name."""
        stores = Labels([store], np.zeros(len(self), np.int32))
        refunds = tuple(refund._replace(store=store) for refund in self.refunds)
        return replace(self, baskets=replace(self.baskets, stores=stores), refunds=refunds)

    def as_delivery(self, basis: Basis) -> Delivery:
        """Each name has a vote for every line of its item."""
        baskets = compacted(self.baskets)
        ids, returns = _returns_of(self.refunds, baskets.ids)
        baskets = replace(baskets, ids=ids)
        named = [position for position, item in enumerate(baskets.ids) if item in self.names]
        votes = np.zeros(len(named), NAME_VOTE)
        votes["item"] = named
        votes["lines"] = np.bincount(baskets.items, minlength=len(baskets.ids))[named]
        groups = [self.categories.get(item, {}) for item in baskets.ids]
        headers = dict.fromkeys(header for each in groups for header in each)
        return Delivery(
            baskets,
            basis,
            Names([self.names[baskets.ids[position]] for position in named], votes),
            returns=returns,
            is_settled=True,
            categories={header: _labels_of([each.get(header, "") for each in groups]) for header in headers},
        )


NO_SALES = Sales(Baskets([], np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64)), np.zeros(0, ENTRY))


def _labels_of(texts: list[str]) -> Labels:
    known, codes = distinct(["", *texts])
    return Labels(known[1:], codes[1:] - 1)


def _returns_of(refunds: Sequence[Refund], ids: list[str]) -> tuple[list[str], Array]:
    """The ids with those that were only refunded, and the RETURN rows."""
    net = added_up(refund._replace(sync=0, delivery=0) for refund in refunds)
    all_ids, positions = distinct([*ids, *(refund.item for refund in net)])
    returns = np.zeros(len(net), RETURN)
    returns["item"] = positions[len(ids) :]
    returns["store"] = [label_hash(refund.store) for refund in net]
    returns["utility"] = [refund.amount for refund in net]
    for name in ("time", "till", "unmatched", "lines"):
        returns[name] = [getattr(refund, name) for refund in net]
    return all_ids, returns


def table_of(sales: Sales, store: str) -> pa.Table:
    baskets = compacted(sales.baskets)
    owners = np.repeat(np.arange(len(baskets), dtype=np.int32), np.diff(baskets.offsets))
    numbers, places = np.unique(sales.entries["number"], return_inverse=True)
    customers = np.zeros(len(owners), np.int64) if baskets.customers is None else baskets.customers[owners]
    names = _labels_of([sales.names.get(item, "") for item in baskets.ids])
    categories = pa.array([sales.categories.get(item) for item in baskets.ids], SCHEMA.field("categories").type)

    def labelled(labels: Labels | None) -> pa.Array:
        return pa.nulls(len(owners), _TEXT) if labels is None else _text_column(labels.texts, labels.codes[owners])

    columns = {
        **{name: sales.entries[name][owners] for name in ENTRY.names or ()},
        "store": _text_column([store], np.zeros(len(owners), np.int32)),
        "basket": _text_column([basket_id(store, number) for number in numbers.tolist()], places[owners]),
        "time": sales.times[owners] * MILLISECONDS,
        "site": labelled(baskets.stores),
        "till": labelled(baskets.tills),
        "receipt": pa.nulls(len(owners)) if baskets.receipts is None else baskets.receipts.take(owners),
        "customer": pa.array(customers, mask=customers == 0),
        "item": _text_column(baskets.ids, baskets.items),
        "quantity": _decimals(quantities_of(baskets)[:], "quantity"),
        "amount": _decimals(baskets.utilities, "amount"),
        "name": _text_column(names.texts, names.codes[baskets.items]),
        "categories": categories.take(baskets.items),
    }
    return pa.table(columns).select(SCHEMA.names).cast(SCHEMA)


def basket_id(store: str, number: int) -> str:
    """No other basket of the chain has it."""
    return f"{store}/{number}"


def _text_column(texts: list[str], codes: Array) -> pa.Array:
    indices = pa.array(codes, pa.int32(), mask=codes == NO_LABEL)
    return pa.DictionaryArray.from_arrays(indices, pa.array(texts, pa.string()))


def _decimals(units: Int64s, column: str) -> pa.Array:
    words = np.column_stack([units, units >> 63])  # each as two's complement in 128 bits
    return pa.Array.from_buffers(SCHEMA.field(column).type, len(units), [None, pa.py_buffer(words)])


def sales_in(table: pa.Table) -> Sales:
    """The reverse of `table_of`. The table may lack any of the DETAILS."""
    if not len(table):
        return NO_SALES
    columns = {name: column.combine_chunks() for name, column in zip(table.column_names, table.columns, strict=True)}
    for name in columns.keys() & TEXT_COLUMNS:
        columns[name].validate(full=True)  # a dictionary's length is in its page's header, which has no checksum
    entry_columns = {name: columns[name].to_numpy() for name in ENTRY.names or () if name in columns}
    is_first = np.zeros(len(table), np.bool_)
    is_first[0] = True
    for values in entry_columns.values():
        is_first[1:] |= values[1:] != values[:-1]
    starts = np.flatnonzero(is_first)
    entries = np.zeros(len(starts), ENTRY)
    for name, values in entry_columns.items():
        entries[name] = values[starts]

    def of_baskets(name: str) -> pa.Array | None:
        is_known = name in columns and columns[name].null_count < len(table)
        return columns[name].take(starts) if is_known else None

    items = columns["item"]
    customers = of_baskets("customer")
    baskets = Baskets(
        ids=_texts(items.dictionary),
        offsets=np.append(starts, len(table)),
        items=items.indices.to_numpy().copy(),
        utilities=_units(columns["amount"]),
        times=columns["time"].view(pa.int64()).to_numpy()[starts] // MILLISECONDS,
        receipts=of_baskets("receipt"),
        quantities=Quantities.of(_units(columns["quantity"])) if "quantity" in columns else None,
        stores=_labels_in(of_baskets("site")),
        tills=_labels_in(of_baskets("till")),
        customers=None if customers is None else customers.fill_null(0).to_numpy().copy(),
    )
    categories = {item: dict(groups) for item, groups in _by_item(items, columns["categories"]).items()}
    return Sales(baskets, entries, names=_by_item(items, columns["name"]), categories=categories)


def _by_item(items: pa.Array, column: pa.Array) -> dict[str, Any]:
    """What this column has for each item, where it is not null. All rows of an item have the same."""
    if column.null_count == len(column):
        return {}
    rows = np.full(len(items.dictionary), -1)
    rows[items.indices.to_numpy()] = np.arange(len(items))
    rows = rows[rows >= 0]
    values = column.take(rows)
    described = _texts(items.take(rows).filter(values.is_valid()))
    values = values.drop_null()
    return dict(zip(described, _texts(values) if values.type == _TEXT else values.to_pylist(), strict=True))


def _texts(column: pa.Array) -> list[str]:
    """By way of NumPy, which is many times quicker than `to_pylist`."""
    texts: list[str] = column.cast(pa.string()).to_numpy(zero_copy_only=False).tolist()
    return texts


def _units(decimals: pa.Array) -> Int64s:
    return np.frombuffer(decimals.buffers()[1], np.int64, 2 * len(decimals), 16 * decimals.offset)[::2].copy()


def _labels_in(column: pa.Array | None) -> Labels | None:
    if column is None:
        return None
    return Labels(_texts(column.dictionary), column.indices.fill_null(NO_LABEL).to_numpy().copy())
