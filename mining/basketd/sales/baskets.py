"""Baskets on their way in: a reader makes a Delivery, which is cut into Batches for the log and the miners.

All three carry their own item ids, so each can be stored and understood without anything else.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of, take_rows
from basketd.numeric.stretches import stretches
from basketd.settings.mining import DAY, HOUR

if TYPE_CHECKING:
    import pyarrow as pa

Basis = Literal["money", "quantity", "count"]
"""What utility measures: an amount or quantity × price; quantity alone; or 1 for each item."""

NO_TIME = np.iinfo(np.int64).min
LONGEST_CHECKOUT = 5 * 60  # seconds; a receipt that stays open longer, while others begin, may be two
LONGEST_PAUSE = 6 * 3600  # seconds between two lines of a receipt that runs past midnight
NIGHT_ENDS = 5 * HOUR  # lines before this may be the end of yesterday's receipt
NO_LABEL = -1
QUANTITY_PLACES = 6
ONE = 10**QUANTITY_PLACES
"""A quantity of 1. Quantities are whole numbers of millionths."""


def is_new_visit(earlier: Int64s, later: Int64s) -> Bools:
    """Whether lines with one number, at these times, are of two receipts."""
    is_new_day = (later // DAY != earlier // DAY) | ((later - NIGHT_ENDS) // DAY != (earlier - NIGHT_ENDS) // DAY)
    return np.asarray((later - earlier > LONGEST_PAUSE) & is_new_day)


def weight_of(utilities: Int64s) -> int:
    """Exact up to 2⁶². Past that, which is past every limit, it is only about right."""
    lowest, highest = int(utilities.min(initial=0)), int(utilities.max(initial=0))
    absolute = np.abs(utilities) if lowest < 0 else utilities
    if max(highest, -lowest) * len(utilities) >= 2**62 and (rough := absolute.sum(dtype=np.float64)) >= 2**62:
        return int(rough)
    return int(absolute.sum())


@dataclass(frozen=True)
class Labels:
    """A text for each of many things, such as each basket's store. Thing `n` has `texts[codes[n]]`, or NO_LABEL."""

    texts: list[str]  # distinct and not blank; some may be unused
    codes: Int32s

    def text(self, position: int) -> str | None:
        code = self.codes[position]
        return None if code == NO_LABEL else self.texts[code]

    def take(self, positions: Array | slice) -> Labels:
        return Labels(self.texts, self.codes[positions])

    def hashes(self) -> Int32s:
        return np.array([*map(label_hash, self.texts), 0], np.int32)[self.codes]


def label_hash(text: str | None) -> int:
    """A store or till as a number, or 0 for none. Ledgers store it, so it is part of the state's format."""
    if text is None:
        return 0
    unpadded = text.lstrip("0") if text.isdigit() else text  # a spreadsheet saves till 01 as 1
    return zlib.crc32(unpadded.encode(errors="replace")) >> 1 or 1


@dataclass(frozen=True)
class Quantities:
    """How much of its item each line holds. Most shops sell small whole numbers, which take a byte a line here.

    >>> Quantities.of(np.array([2 * ONE, -ONE]))[:]
    array([ 2000000, -1000000])
    """

    steps: Array  # integers of the narrowest type that holds them
    step: int = ONE  # in millionths

    @classmethod
    def of(cls, millionths: Int64s) -> Quantities:
        step = int(np.gcd.reduce(millionths, initial=ONE))
        steps = millionths // step
        largest = max(int(steps.max(initial=0)), -int(steps.min(initial=0)))
        return cls(steps.astype(np.min_scalar_type(-largest - 1)), step)

    @classmethod
    def joined(cls, parts: Sequence[Quantities]) -> Quantities:
        """One or more parts end to end."""
        step = math.gcd(*(part.step for part in parts))
        largest = max(int(np.abs(part.steps).max(initial=0)) * (part.step // step) for part in parts)
        kind = np.min_scalar_type(-max(largest, *(part.step // step for part in parts)) - 1)
        scaled = [part.steps if part.step == step else part.steps.astype(kind) * (part.step // step) for part in parts]
        return cls(np.concatenate(scaled, dtype=kind), step)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, lines: Array | slice) -> Int64s:
        """The chosen lines' quantities, in millionths."""
        return self.steps[lines].astype(np.int64) * self.step

    def take(self, lines: Array | slice) -> Quantities:
        return Quantities(self.steps[lines], self.step)


@dataclass(frozen=True)
class Baskets:
    """Basket `b` holds lines `offsets[b]:offsets[b + 1]`, and no item twice.

    In a Delivery they are what the file says: a line with a quantity of zero or less is a refund or was taken back,
    and a basket with no lines is a receipt that is void or cancelled. Batches hold neither.
    """

    ids: list[str]  # distinct; some may be unused
    offsets: Int64s
    items: Int32s  # positions in `ids`, in any order
    utilities: Int64s  # in units of 0.0001
    times: Int64s | None = None  # seconds since 1970 on the shop's wall clock; NO_TIME where a basket has none
    receipts: pa.Array | None = None  # each basket's number without its store, till or date; null where it has none
    quantities: Quantities | None = None  # for each line; without them, each is 1
    stores: Labels | None = None  # for each basket
    tills: Labels | None = None
    customers: Int64s | None = None  # a hash under the shop's secret key, 0 for none; the ledger fills it

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def weight(self) -> int:
        """The sum of absolute utilities, which bounds every sum that a miner can make of them."""
        return weight_of(self.utilities)

    def take(self, rows: Array) -> Baskets:
        """The chosen baskets, in the order given."""
        offsets = offsets_of(self.offsets[rows + 1] - self.offsets[rows])
        items = np.empty(offsets[-1], np.int32)
        utilities = np.empty(offsets[-1], np.int64)
        quantities = self.quantities
        if quantities is not None:
            quantities = replace(quantities, steps=np.empty(offsets[-1], quantities.steps.dtype))
        for some, span, _ in stretches(offsets):
            lines = take_rows(self.offsets, rows[some])[1]
            items[span] = self.items[lines]
            utilities[span] = self.utilities[lines]
            if quantities is not None and self.quantities is not None:
                quantities.steps[span] = self.quantities.steps[lines]
        return replace(
            self,
            offsets=offsets,
            items=items,
            utilities=utilities,
            quantities=quantities,
            times=None if self.times is None else self.times[rows],
            receipts=None if self.receipts is None else self.receipts.take(rows),
            stores=None if self.stores is None else self.stores.take(rows),
            tills=None if self.tills is None else self.tills.take(rows),
            customers=None if self.customers is None else self.customers[rows],
        )


NAME_VOTE = np.dtype([("item", "<i4"), ("lines", "<i8")])
RETURN = np.dtype(
    [
        ("item", "<i4"),
        ("utility", "<i8"),  # the money refunded, with the sign that the file gave it
        ("time", "<i8"),
        ("unmatched", "<i8"),  # the part of that which found no sale
        ("lines", "<i8"),
        ("home", "<i8"),  # the seq of the batch that the refund came with, or NO_HOME
        ("store", "<i4"),  # as `label_hash` gives it, like the till
        ("till", "<i4"),
    ]
)
"""The tally of refunds. Rows add up: a later one corrects an earlier, as when a refund's sale comes after it."""
NO_HOME = 0  # of a correction from another ledger, which knows only the time of the refund that it corrects


@dataclass(frozen=True)
class Names:
    """`votes[n]["lines"]` sold lines call the item at position `votes[n]["item"]` of the ids `texts[n]`."""

    texts: list[str] = field(default_factory=list)
    votes: Array = field(default_factory=lambda: np.zeros(0, NAME_VOTE))
    deliveries: Int64s | None = None  # the delivery that cast each vote, where several are packed together


@dataclass(frozen=True)
class Delivery:
    """One file or request body, read whole. Baskets are in the order of their first lines."""

    baskets: Baskets
    basis: Basis
    names: Names = field(default_factory=Names)
    returns: Array = field(default_factory=lambda: np.zeros(0, RETURN))  # an item whose net quantity was <= 0
    emptied: int = 0  # baskets that held nothing but returns
    layout: dict[str, str] = field(default_factory=dict)  # how the file was read, for the stream to remember
    bad_rows: list[str] = field(default_factory=list)  # each row that was left out, with its line and the reason
    notes: list[str] = field(default_factory=list)  # anything else that the operator should hear
    customers: Labels | None = None  # for each basket, as the file has them: never stored or shown
    refunded_receipts: pa.Array | None = None  # for each basket, the receipt that its refund lines name, or null
    given_back: Int64s | None = None  # for each line: money that its own row says was refunded, and is off already
    joined_ids: pa.Array | None = None  # for each basket, all the cells of --columns basket=A+B, as format 1 knew it
    time_is_in_id: bool = False  # one number at two times of a day is two receipts
    guessed_times: Bools | None = None  # for each basket: its date was blank, and its time is a neighbour's
    categories: dict[str, Labels] = field(default_factory=dict)  # by header: the group of each of `baskets.ids`
    left_out: dict[str, int] = field(default_factory=dict)  # rows that are no sales, counted by reason
    header: str = ""  # of a CSV file, by which rows that follow it without one can be read
    is_headless: bool = False  # it was read by an earlier file's header, so it is the rest of that file
    has_whole_baskets: bool = False  # each row or record of its table is a basket, and not one line of it
    spans: Int32s | None = None  # for each basket, the seconds from its first line to its last
    is_settled: bool = False  # another ledger has counted it, so no receipt continues and nothing needs asking
    corrections: Bools | None = None  # for each basket: that ledger has sent it before, and now changes it
    repriced: bool = False  # its money comes from a price list, which may be another when its receipts come again


BATCH = np.dtype(
    [
        ("seq", "<i8"),
        ("delivery", "<i8"),
        ("baskets", "<i8"),
        ("returns", "<i8"),
        ("first_time", "<i8"),  # the baskets' own times, or the arrival where they have none
        ("last_time", "<i8"),
        ("undated", "<i8"),  # how many of the baskets have no time of their own
        ("arrival", "<i8"),  # of the delivery, on the shop's wall clock as this machine told it
    ]
)


def batch_table(stored: Array) -> Array:
    """Stored rows as BATCH rows. Those of format 1 end with `last_time`, and count as dated and as come on time."""
    if stored.dtype == BATCH:
        return stored
    table = np.zeros(len(stored), BATCH)
    table[list(stored.dtype.names or ())] = stored
    table["arrival"] = table["last_time"]
    return table


AMENDMENT = np.dtype(
    [
        ("seq", "<i8"),  # the batch that brings it
        ("target_seq", "<i8"),  # the batch that holds the basket: an earlier one, or the same
        ("position", "<i8"),  # the basket's place in that batch
    ]
)


@dataclass(frozen=True)
class Amendments:
    """New lines for stored baskets, as when a receipt is continued, restated, cancelled or refunded.

    Row `n` of `table` gives its target all the lines of basket `n` of `lines`, in place of those that it had. With no
    lines the basket is gone, until it is amended again. It keeps its batch, time, receipt, store, till and customer.
    """

    table: Array  # AMENDMENT rows, in the order in which they apply
    lines: Baskets  # with ids of their own; only items, utilities and quantities are read

    @classmethod
    def removing(cls, rows: Sequence[Sequence[int]]) -> Amendments:
        """Each row is (seq, target_seq, position) of a basket that is gone."""
        no_lines = Baskets([], np.zeros(len(rows) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
        return cls(np.array(list(map(tuple, rows)), AMENDMENT), no_lines)

    def __len__(self) -> int:
        return len(self.table)

    def latest(self) -> dict[tuple[int, int], int]:
        """For each target's (seq, position), the last row that amends it."""
        targets = zip(self.table["target_seq"].tolist(), self.table["position"].tolist(), strict=True)
        return {target: row for row, target in enumerate(targets)}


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
    amendments: Amendments | None = None
    categories: dict[str, Labels] = field(default_factory=dict)  # by header: the group of each of `baskets.ids`

    @property
    def weight(self) -> int:
        """The sum of absolute utilities, with those of the amendments."""
        return self.baskets.weight + (self.amendments.lines.weight if self.amendments else 0)
