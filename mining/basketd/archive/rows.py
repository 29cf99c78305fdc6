"""Baskets as the rows of an archive, one for each line, and back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.sales import money
from basketd.sales.baskets import (
    NAME_VOTE,
    NO_LABEL,
    QUANTITY_PLACES,
    Basis,
    Baskets,
    Delivery,
    Labels,
    Names,
    Quantities,
)
from basketd.sales.joining import compacted, distinct, joined_baskets, quantities_of

SOLD = 1
WITHDRAWN = -1
MILLISECONDS = 1000  # Parquet has no coarser unit of time

_TEXT = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    [
        pa.field("store", _TEXT, nullable=False),
        pa.field("basket", pa.int64(), nullable=False),
        pa.field("sign", pa.int8(), nullable=False),
        pa.field("time", pa.timestamp("ms"), nullable=False),
        pa.field("site", _TEXT),
        pa.field("till", _TEXT),
        pa.field("receipt", pa.string()),
        pa.field("customer", pa.int64()),
        pa.field("item", _TEXT, nullable=False),
        pa.field("quantity", pa.decimal128(18, QUANTITY_PLACES), nullable=False),
        pa.field("amount", pa.decimal128(18, money.PLACES), nullable=False),
        pa.field("name", pa.string()),
        pa.field("categories", pa.map_(pa.string(), pa.string())),
        pa.field("delivery", pa.int64(), nullable=False),
        pa.field("sync", pa.int64(), nullable=False),
    ]
)
TEXT_COLUMNS = [column.name for column in SCHEMA if column.type == _TEXT]

ENTRY = np.dtype([("basket", "<i8"), ("sign", "<i8"), ("delivery", "<i8"), ("sync", "<i8")])
"""What an archive knows of a basket beside its contents. Each field is the column of that name."""


@dataclass(frozen=True)
class Sales:
    """Some of one shop's baskets, each with its ENTRY. A withdrawn basket has its lines as they were sold.

    All have times and at least one line. `baskets.stores` are the stores that the shop's own exports name.
    """

    baskets: Baskets
    entries: Array
    names: dict[str, str] = field(default_factory=dict)  # by item
    categories: dict[str, dict[str, str]] = field(default_factory=dict)  # by item and header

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
        )

    def latest(self) -> Sales:
        """The last entry of each basket."""
        numbers = self.entries["basket"]
        is_last = np.zeros(len(self), np.bool_)
        is_last[len(self) - 1 - np.unique(numbers[::-1], return_index=True)[1]] = True
        return self.where(is_last)

    def at_store(self, store: str) -> Sales:
        """As the chain knows them: all from the shop of this name."""
        stores = Labels([store], np.zeros(len(self), np.int32))
        return replace(self, baskets=replace(self.baskets, stores=stores))

    def as_delivery(self, basis: Basis) -> Delivery:
        """Each name has a vote for every line of its item."""
        baskets = compacted(self.baskets)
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
            categories={header: _labels_of([each.get(header, "") for each in groups]) for header in headers},
        )


NO_SALES = Sales(Baskets([], np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64)), np.zeros(0, ENTRY))


def _labels_of(texts: list[str]) -> Labels:
    known, codes = distinct(["", *texts])
    return Labels(known[1:], codes[1:] - 1)


def table_of(sales: Sales, store: str) -> pa.Table:
    """A withdrawn basket's quantities and amounts are negated. An item is described on its first row only."""
    baskets = compacted(sales.baskets)
    owners = np.repeat(np.arange(len(baskets)), np.diff(baskets.offsets))
    entries = sales.entries[owners]
    customers = np.zeros(len(owners), np.int64) if baskets.customers is None else baskets.customers[owners]
    described = np.full(len(owners), NO_LABEL, np.int32)
    described[np.unique(baskets.items, return_index=True)[1]] = np.arange(len(baskets.ids))

    def describing(column: str, by_item: dict[str, str] | dict[str, dict[str, str]]) -> pa.Array:
        values = pa.array([by_item.get(item) for item in baskets.ids], SCHEMA.field(column).type)
        return values.take(_nullable(described))

    def labelled(labels: Labels | None) -> pa.Array:
        return pa.nulls(len(owners), _TEXT) if labels is None else _text_column(labels.texts, labels.codes[owners])

    columns = {
        **{name: entries[name] for name in ENTRY.names or ()},
        "store": _text_column([store], np.zeros(len(owners), np.int32)),
        "time": sales.times[owners] * MILLISECONDS,
        "site": labelled(baskets.stores),
        "till": labelled(baskets.tills),
        "receipt": pa.nulls(len(owners)) if baskets.receipts is None else baskets.receipts.take(owners),
        "customer": pa.array(customers, mask=customers == 0),
        "item": _text_column(baskets.ids, baskets.items),
        "quantity": _decimals(quantities_of(baskets)[:] * entries["sign"], "quantity"),
        "amount": _decimals(baskets.utilities * entries["sign"], "amount"),
        "name": describing("name", sales.names),
        "categories": describing("categories", sales.categories),
    }
    return pa.table(columns).select(SCHEMA.names).cast(SCHEMA)


def _nullable(codes: Int32s) -> pa.Array:
    return pa.array(codes, pa.int32(), mask=codes == NO_LABEL)


def _text_column(texts: list[str], codes: Int32s) -> pa.Array:
    return pa.DictionaryArray.from_arrays(_nullable(codes), pa.array(texts, pa.string()))


def _decimals(units: Int64s, column: str) -> pa.Array:
    words = np.column_stack([units, units >> 63])  # each as two's complement in 128 bits
    return pa.Array.from_buffers(SCHEMA.field(column).type, len(units), [None, pa.py_buffer(words)])


def sales_in(table: pa.Table) -> Sales:
    """The reverse of `table_of`. Raises ValueError if the rows are not those of baskets."""
    if not len(table):
        return NO_SALES
    table = table.unify_dictionaries()
    columns = {name: table[name].combine_chunks() for name in SCHEMA.names}
    signs = columns["sign"].to_numpy()
    numbers = columns["basket"].to_numpy()
    starts = np.flatnonzero(np.concatenate([[True], (numbers[1:] != numbers[:-1]) | (signs[1:] != signs[:-1])]))
    entries = np.zeros(len(starts), ENTRY)
    for name in ENTRY.names or ():
        entries[name] = columns[name].to_numpy()[starts]
    items = columns["item"]
    quantities = _units(columns["quantity"]) * signs
    if quantities.min() <= 0 or (np.abs(signs) != 1).any():
        raise ValueError("a quantity does not agree with its row's sign")

    def of_baskets(name: str) -> pa.Array | None:
        return None if columns[name].null_count == len(table) else columns[name].take(starts)

    customers = of_baskets("customer")
    baskets = Baskets(
        ids=items.dictionary.to_pylist(),
        offsets=np.append(starts, len(table)),
        items=items.indices.to_numpy().copy(),
        utilities=_units(columns["amount"]) * signs,
        times=columns["time"].view(pa.int64()).to_numpy()[starts] // MILLISECONDS,
        receipts=of_baskets("receipt"),
        quantities=Quantities.of(quantities),
        stores=_labels_in(of_baskets("site")),
        tills=_labels_in(of_baskets("till")),
        customers=None if customers is None else customers.fill_null(0).to_numpy().copy(),
    )
    return Sales(
        baskets,
        entries,
        names=dict(_described(items, columns["name"])),
        categories={item: dict(groups) for item, groups in _described(items, columns["categories"])},
    )


def _described(items: pa.Array, column: pa.Array) -> Iterator[tuple[str, Any]]:
    return zip(items.filter(column.is_valid()).to_pylist(), column.drop_null().to_pylist(), strict=True)


def _units(decimals: pa.Array) -> Int64s:
    return np.frombuffer(decimals.buffers()[1], np.int64, 2 * len(decimals), 16 * decimals.offset)[::2]


def _labels_in(column: pa.Array | None) -> Labels | None:
    if column is None:
        return None
    return Labels(column.dictionary.to_pylist(), column.indices.fill_null(NO_LABEL).to_numpy().copy())
