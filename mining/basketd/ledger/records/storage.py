"""What the ledger needs from the place where it is kept: memory for `mine` and Python, SQLite for the daemon."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from basketd.ledger.records.accounts import AccountIndex, PageIndex
from basketd.ledger.records.entries import Entry
from basketd.ledger.records.receipts import RECEIPT, Tail
from basketd.ledger.records.statements import KeptDelivery, Page
from basketd.numeric.arrays import Array, Int64s
from basketd.sales.baskets import Batches


@dataclass(frozen=True)
class Counted:
    """What follows from one delivery, and what the ledger must keep of it."""

    batches: Batches
    repeats: int = 0
    emptied: int = 0  # baskets that hold nothing but returns
    notes: list[str] = field(default_factory=list)
    # A delivery with neither receipts nor customers has none of the rest.
    kept: KeptDelivery | None = None
    pages: Iterable[tuple[Page, PageIndex]] = ()  # to be gone through once
    receipts: Array = field(default_factory=lambda: np.zeros(0, RECEIPT))
    tails: list[Tail] = field(default_factory=list)
    links: set[int] = field(default_factory=set)  # the ranks of the other deliveries that it rests on


class Entries(Protocol):
    """The deliveries that were taken, also those that were later taken back."""

    @property
    def layout(self) -> dict[str, str]:
        """How earlier files were read."""

    @property
    def forgotten_until(self) -> int | None:
        """The arrival of the last file that was dropped for its age."""

    def versions(self, identity: bytes, limit: int) -> list[Entry]:
        """The latest under a key or a file's name, newest first."""

    def numbered(self, number: int) -> Entry | None: ...

    def same_file(self, identity: bytes, digest: bytes) -> Entry | None:
        """The latest with this name and content."""

    def counted_copy(self, digest: bytes) -> Entry | None:
        """A file with this content that still counts, under any name."""


class Receipts(Protocol):
    """The receipts that are remembered, and the statements that are kept in full."""

    next_address: int
    kept_from: int  # statements before this address can no longer be changed or refunded
    forgotten_days: tuple[int, int] | None  # the first and last day of which receipts were dropped for their age
    format_1_until: int | None  # the last day that has receipts from format 1
    has_refunds: bool  # any that may find a sale
    index: AccountIndex | None  # the ledger loads it once it is needed, and keeps it up to date

    def find(self, day: int, keys: Int64s) -> Array:
        """That day's RECEIPT rows with these distinct keys. Those of one key are in the order of their deliveries."""

    def tail(self, till: int) -> Tail | None: ...

    def page(self, address: int) -> Page:
        """The one that holds this address."""

    def page_indexes(self) -> Iterable[PageIndex]:
        """Of all pages, in order."""


class Storage(Entries, Protocol):
    """All that a `Ledger` reads and writes."""

    next_number: int
    next_seq: int

    @property
    def receipts(self) -> Receipts: ...

    @property
    def customer_key(self) -> bytes:
        """The shop's secret, under which customers are hashed."""

    def add(self, entry: Entry, counted: Counted, layout: dict[str, str]) -> None:
        """Keep a delivery that counts, and move `next_number` and `next_seq` on."""
