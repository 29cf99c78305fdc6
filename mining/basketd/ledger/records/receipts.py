"""How the ledger knows a receipt: one row of hashes, which is compared without reading any lines."""

from typing import NamedTuple

import numpy as np

from basketd.ledger.records import fingerprints
from basketd.ledger.records.statements import Statements
from basketd.numeric.arrays import Array, Bools, Int64s, joined_ranges
from basketd.sales.baskets import NO_TIME
from basketd.sales.joining import joined_tables
from basketd.settings.mining import DAY

RECEIPT = np.dtype(
    [
        # Which receipt it is
        ("day", "<i8"),
        ("key", "<i8"),  # a hash of its number and its day
        ("store", "<i4"),  # a hash, or 0 if the export did not say; likewise the next two
        ("till", "<i4"),
        ("customer", "<i4"),
        ("time", "<i8"),
        ("span", "<i4"),  # the seconds from there to its last line
        ("is_guessed", "?"),  # its date was blank
        # What was last said of it
        ("lines", "<i8"),  # a fingerprint of the items sold and their money
        ("counts", "<i8"),  # and of the quantities and refunds, or 0 if the export had no quantities
        ("part", "<i8"),  # if the last statement added lines, the two fingerprints of those, combined; else 0
        ("address", "<i8"),  # of the statement that holds all its lines
        ("rank", "<i8"),  # of the delivery that said it; 0 marks a row that stands for no receipt
        # Where it counts
        ("id", "<i8"),  # the rank of the delivery that first stated it, and then its place in that
        ("seq", "<i8"),
        ("position", "<i4"),  # in that batch, or NOT_PLACED while it has sold nothing
    ]
)
"""A receipt after one statement about it. Each later statement that changes it adds a row with the same `id`."""

IDS_OF_A_DELIVERY = 1 << 32
NOT_PLACED = -1
NO_DAY = NO_TIME // DAY  # the day of the receipts whose dates format 1 left blank


class Described(NamedTuple):
    """A delivery's statements, ready to be looked up."""

    rows: Array  # RECEIPT rows, with only what the statements themselves say
    numbers: Int64s  # a hash of each one's number, or 0
    is_dated: Bools  # it has a number and a date, so it can be known when it comes again


def tills_of(rows: Array) -> Int64s:
    """One number for the store and till of each RECEIPT row: 0 if neither is known."""
    return np.asarray(rows["store"].astype(np.int64) << 32 | rows["till"])


def ends_of(rows: Array | np.void) -> Int64s:
    """The time of the last line of each RECEIPT row."""
    return np.asarray(rows["time"] + rows["span"])


class Tail(NamedTuple):
    """The receipt that ended a till's latest delivery. The next one may go on with it."""

    till: int
    number: int
    is_alone: bool  # the delivery held nothing else
    receipt: np.void  # a RECEIPT row


def describe(statements: Statements, *, keeps_zeros: bool = False) -> Described:
    """A spreadsheet saves receipt 007 as 7, so leading zeros are no part of a number. In format 1 they were."""
    baskets = statements.baskets
    written = baskets.receipts
    if written is not None and not keeps_zeros and written.null_count < len(written):
        import pyarrow.compute as pc

        written = pc.ascii_ltrim(written, "0")
    rows = np.zeros(len(baskets), RECEIPT)
    numbers = fingerprints.of_numbers(written, len(baskets))
    rows["time"] = NO_TIME if baskets.times is None else baskets.times
    rows["day"] = rows["time"] // DAY
    rows["key"] = fingerprints.combine(rows["day"], numbers)
    rows["store"] = baskets.stores.hashes() if baskets.stores else 0
    rows["till"] = baskets.tills.hashes() if baskets.tills else 0
    if baskets.customers is not None:
        rows["customer"] = np.where(baskets.customers, baskets.customers.astype(np.int32) | 1, 0)
    if statements.spans is not None:
        rows["span"] = statements.spans
    if statements.guessed is not None:
        rows["is_guessed"] = statements.guessed
    named = fingerprints.of_numbers(statements.named, len(baskets))
    rows["lines"], rows["counts"] = fingerprints.of_lines(baskets, statements.id_hashes, named)
    return Described(rows, numbers, (numbers != 0) & (rows["time"] != NO_TIME))


def equal_pairs(left: Array, ordered: Array) -> tuple[Int64s, Int64s]:
    """The places of all pairs of equal values, one in `left` and one in the sorted array."""
    return pairs_within(np.searchsorted(ordered, left), np.searchsorted(ordered, left, "right"))


def pairs_within(starts: Array, stops: Array) -> tuple[Int64s, Int64s]:
    """Each number of each range, and which range it is in."""
    hits = np.flatnonzero(stops > starts)
    sizes = stops[hits] - starts[hits]
    return np.repeat(hits, sizes), joined_ranges(starts[hits], sizes)[1]


class ReceiptsOfDay:
    """RECEIPT rows in a few sorted runs, so that adding a row costs O(log rows)."""

    def __init__(self) -> None:
        self.size = 0
        self._runs: list[tuple[Int64s, Array]] = []  # the oldest first

    def add(self, rows: Array) -> None:
        self.size += len(rows)
        while self._runs and len(self._runs[-1][0]) <= 2 * len(rows):
            rows = joined_tables([self._runs.pop()[1], rows], RECEIPT)
        rows = rows[np.argsort(rows["key"], kind="stable")]
        self._runs.append((rows["key"].copy(), rows))

    def find(self, keys: Int64s) -> Array:
        """All rows with these distinct keys. Those of one key are in the order in which they were added."""
        found = []
        for known, rows in self._runs:
            starts = np.searchsorted(known, keys)
            stops = np.searchsorted(known, keys, "right")
            if (stops > starts).any():
                found.append(rows[pairs_within(starts, stops)[1]])
        return joined_tables(found, RECEIPT)
