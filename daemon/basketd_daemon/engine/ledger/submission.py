"""A delivery while it waits in the daemon, and the word that it is accepted."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from basketd.ledger.deliveries.submission import Submission
from basketd.ledger.ledger import Entered
from basketd_store.journals import Bookmark


@dataclass(frozen=True)
class Accepted:
    """Says that a delivery is on disk."""

    seq: int  # its last batch; for a delivery that made none, the last batch before it
    duplicate: bool
    delivery: int  # its number in the ledger
    batches: int
    baskets: int
    size: int  # how many of the source's bytes were taken
    repeats: int = 0  # baskets that had been counted before
    amended: int = 0  # earlier baskets that it changed
    bad_rows: int = 0
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, entered: Entered) -> Accepted:
        entry = entered.entry
        notes = entry.notes.splitlines()
        if entry.state != "counted":
            remedy = "To count it, give it a new name or key."
            notes = [f"It was {entry.state} as delivery {entry.number}, and stays so. {remedy}"]
        return cls(
            seq=entry.last_seq,
            duplicate=entered.delivery is None,
            delivery=entry.number,
            batches=entry.batches,
            baskets=entry.baskets,
            size=entry.size,
            repeats=entry.repeats,
            amended=entry.amended,
            bad_rows=entry.bad_rows,
            notes=tuple(notes),
        )


@dataclass
class QueuedSubmission(Submission):
    """A submission with what only the daemon needs to know of it."""

    source: bytes | Path
    room: int = 0
    replace: str | None = None  # the number or name of the delivery whose place it takes
    refusal: str | None = None  # it could not even be handed over, and that is to be recorded
    bookmark: Bookmark | None = None  # the place in its journal after these lines
    is_awaited: bool = False  # its sender waits until queries reflect it
    future: Future[Accepted] = field(default_factory=Future)
    is_last_try: bool = False  # if the process dies once more while this is under way, it is rejected
    failures_before: int = 0  # how often storage had failed when it was handed in
