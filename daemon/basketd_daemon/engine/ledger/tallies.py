"""Counting and logging what the ledger has taken since the start."""

import logging
from dataclasses import dataclass

from basketd.sales import money
from basketd_daemon.engine.ledger.submission import Accepted, QueuedSubmission
from basketd_store.ledger import Entry

logger = logging.getLogger("basketd.engine")


@dataclass
class Tallies:
    """Written by the intake's thread alone, after each commit."""

    last_delivery: float | None = None  # seconds since 1970; new sales and heartbeats count, and repeats do not
    deliveries: int = 0
    duplicates: int = 0
    rejected: int = 0
    commits: int = 0  # fewer than the deliveries, when they share one
    baskets: int = 0
    repeats: int = 0
    returns: int = 0
    emptied: int = 0

    def note_outcome(self, submission: QueuedSubmission, accepted: Accepted) -> None:
        """For each delivery that was acknowledged, also as a duplicate."""
        is_heartbeat = not (accepted.batches or accepted.repeats)
        if is_heartbeat or (accepted.batches and not accepted.duplicate):  # not a dead till's last export, again
            self.last_delivery = submission.arrival
        if accepted.duplicate:
            self.duplicates += 1
            logger.info("%s is a duplicate of delivery %d.", submission.name, accepted.delivery)

    def note_entry(self, entry: Entry) -> None:
        """For each new row of the ledger."""
        if entry.state == "rejected":
            self.rejected += 1
            logger.warning("Delivery %d from %s is rejected. %s", entry.number, entry.origin, entry.notes)
            return
        self.deliveries += 1
        self.baskets += entry.baskets
        self.repeats += entry.repeats
        self.returns += entry.returns
        self.emptied += entry.emptied
        seqs = {0: "none", 1: str(entry.first_seq)}.get(entry.batches, f"{entry.first_seq}-{entry.last_seq}")
        logger.info(
            "Delivery %d, %s from %s: batch=%s baskets=%d utility=%s returns=%d repeats=%d",
            *(entry.number, entry.shown_name, entry.origin, seqs, entry.baskets),
            *(money.to_decimal(entry.utility), entry.returns, entry.repeats),
        )
        for note in entry.notes.splitlines():
            logger.warning("%s", note)
