"""A delivery as it is handed in, and the receipt that it earns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Receipt:
    seq: int  # its last batch; for a delivery that made none, the last batch before it
    duplicate: bool
    delivery: int  # its number in the ledger
    batches: int
    baskets: int
    size: int  # how many of the source's bytes were taken
    repeats: int = 0  # baskets that had been counted before
    notes: tuple[str, ...] = ()
