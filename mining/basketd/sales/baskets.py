"""Baskets on their way in: a reader makes a Delivery, which is cut into Batches for the log and the miners.

All three carry their own item ids, so each can be stored and understood without anything else.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from basketd.numeric.arrays import Array, Int32s, Int64s, offsets_of, take_rows
from basketd.numeric.stretches import stretches

if TYPE_CHECKING:
    import pyarrow as pa

Basis = Literal["money", "quantity", "count"]
"""What utility measures: an amount or quantity × price; quantity alone; or 1 for each item."""

NO_TIME = np.iinfo(np.int64).min


def weight_of(utilities: Int64s) -> int:
    """Exact up to 2⁶². Past that, which is past every limit, it is only about right."""
    lowest, highest = int(utilities.min(initial=0)), int(utilities.max(initial=0))
    absolute = np.abs(utilities) if lowest < 0 else utilities
    if max(highest, -lowest) * len(utilities) >= 2**62 and (rough := absolute.sum(dtype=np.float64)) >= 2**62:
        return int(rough)
    return int(absolute.sum())


@dataclass(frozen=True)
class Baskets:
    """Basket `b` holds lines `offsets[b]:offsets[b + 1]`. None is empty, and none holds an item twice."""

    ids: list[str]  # distinct; some may be unused
    offsets: Int64s
    items: Int32s  # positions in `ids`, in any order
    utilities: Int64s  # in units of 0.0001
    times: Int64s | None = None  # seconds since 1970 on the shop's wall clock; NO_TIME where a basket has none
    receipts: pa.Array | None = None  # each basket's own id, as a string; null where it has none

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def weight(self) -> int:
        """The sum of absolute utilities, which bounds every sum that a miner can make of them."""
        return weight_of(self.utilities)

    def take(self, rows: Array) -> Baskets:
        """The chosen baskets, in the order given."""
        offsets = offsets_of(self.offsets[rows + 1] - self.offsets[rows])
        items, utilities = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
        for some, span, _ in stretches(offsets):
            lines = take_rows(self.offsets, rows[some])[1]
            items[span], utilities[span] = self.items[lines], self.utilities[lines]
        return replace(
            self,
            offsets=offsets,
            items=items,
            utilities=utilities,
            times=None if self.times is None else self.times[rows],
            receipts=None if self.receipts is None else self.receipts.take(rows),
        )


NAME_VOTE = np.dtype([("item", "<i4"), ("lines", "<i8")])
RETURN = np.dtype([("item", "<i4"), ("utility", "<i8"), ("time", "<i8")])


@dataclass(frozen=True)
class Names:
    """`votes[n]["lines"]` sold lines call the item at position `votes[n]["item"]` of the ids `texts[n]`."""

    texts: list[str] = field(default_factory=list)
    votes: Array = field(default_factory=lambda: np.zeros(0, NAME_VOTE))


@dataclass(frozen=True)
class Delivery:
    """One file or request body, read whole. Baskets are in the order of their first lines."""

    baskets: Baskets
    basis: Basis
    names: Names = field(default_factory=Names)
    returns: Array = field(default_factory=lambda: np.zeros(0, RETURN))  # an item whose net quantity was <= 0
    emptied: int = 0  # baskets that held nothing but returns
    first_receipt: str | None = None  # on the file's first line: it may continue the previous file's last
    last_receipt: str | None = None
    layout: dict[str, str] = field(default_factory=dict)  # how the file was read, for the stream to remember
    bad_rows: list[str] = field(default_factory=list)  # each row that was left out, with its line and the reason
    notes: list[str] = field(default_factory=list)  # anything else that the operator should hear


BATCH = np.dtype(
    [
        ("seq", "<i8"),
        ("delivery", "<i8"),
        ("baskets", "<i8"),
        ("returns", "<i8"),
        ("first_time", "<i8"),  # the baskets' own times, or the arrival where they have none
        ("last_time", "<i8"),
    ]
)


@dataclass(frozen=True)
class Batches:
    """Consecutive batches: one delivery after cutting, or many small ones packed together.

    Each row of `table` owns the next `baskets` baskets and the next `returns` returns.
    """

    table: Array
    baskets: Baskets
    basis: Basis
    names: Names = field(default_factory=Names)
    returns: Array = field(default_factory=lambda: np.zeros(0, RETURN))
    # Earlier baskets that these replace, because a receipt went on in the next file.
    # A row is (seq of the replacing batch, seq of the earlier batch, the basket's position in that batch).
    withdrawn: Int64s = field(default_factory=lambda: np.zeros((0, 3), np.int64))
