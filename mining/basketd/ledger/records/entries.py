"""The ledger's row for a delivery."""

from dataclasses import dataclass
from typing import Literal

State = Literal["counted", "rejected", "dismissed", "retracted", "replaced"]


@dataclass(frozen=True)
class Entry:
    """What became of one delivery. docs/storage.md describes the fields, which are the columns of `deliveries`."""

    number: int
    state: State  # "dismissed" is a rejection that has been dealt with
    name: bytes
    origin: str
    identity: bytes | None  # a hash of its key or, for a file, of its name
    digest: bytes  # of its content
    is_file: bool
    arrival: int  # seconds since 1970, UTC
    size: int
    first_seq: int  # without batches, the seq that the next batch took
    batches: int
    position: int
    baskets: int = 0
    utility: int = 0
    returns: int = 0
    returned: int = 0  # the money refunded
    emptied: int = 0
    repeats: int = 0
    bad_rows: int = 0
    first_time: int | None = None
    last_time: int | None = None
    replaces: int | None = None
    grew_from: int | None = None  # the delivery with which this file began; only the rest was counted
    notes: str = ""  # one a line; for a rejection, the reason
    rank: int = 0  # its place in the stream: its number, or that of the delivery which first stood there
    amended: int = 0  # baskets of earlier deliveries that it continues, edits, cancels or refunds
    unmatched: int = 0  # the part of `returned` that found no sale
    header: str = ""  # of a CSV file, by which later rows under its name are read if they have none
    inode: int = 0  # of a file in the watched directory that may be lines appended to the one before

    @property
    def last_seq(self) -> int:
        return self.first_seq + self.batches - 1

    @property
    def shown_name(self) -> str:
        return self.name.decode(errors="replace")


def name_bytes(name: str) -> bytes:
    """A file's name need not be UTF-8."""
    try:
        return name.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return name.encode(errors="replace")
