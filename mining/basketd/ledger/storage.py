"""What the ledger needs from the place where it is kept: memory for `mine` and Python, SQLite for the daemon."""

from typing import Protocol

from basketd.ledger.entries import Entry
from basketd.ledger.receipts import Counted, Receipts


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

    def same_file(self, identity: bytes, digest: bytes) -> Entry | None:
        """The latest with this name and content."""

    def counted_copy(self, digest: bytes) -> Entry | None:
        """A file with this content that still counts, under any name."""


class Storage(Entries, Protocol):
    next_number: int
    next_seq: int

    @property
    def receipts(self) -> Receipts: ...

    def add(self, entry: Entry, counted: Counted, layout: dict[str, str]) -> None:
        """Keep a delivery that counts, and move `next_number` and `next_seq` on."""
