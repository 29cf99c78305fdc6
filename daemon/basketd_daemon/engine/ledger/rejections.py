"""A rejection stays open until its own sales are in, under whatever name, or until it is dismissed.

To know those sales when they come, the ledger keeps marks: hashes of a sample of what could be read of the delivery.
"""

import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from basketd.errors import BadInput
from basketd.ledger.deliveries.identity import has_dated_receipts
from basketd.ledger.records import fingerprints
from basketd.ledger.records.entries import Entry
from basketd.limits import MIB
from basketd.numeric.arrays import Int64s
from basketd.sales.baskets import Baskets, Delivery
from basketd.settings.mining import DAY
from basketd.settings.reading import Reading, parse_share
from basketd_daemon.engine.ledger.submission import QueuedSubmission
from basketd_store import ledger, rejections
from basketd_store.rejections import Marks, MarksOf

EXAMINED_BYTES = 16 * MIB  # a larger delivery is not read again, and is marked by the text of its start
SAMPLE = 256
LAST_LINES = 16  # always in the sample, since all that is new in a cumulative export may be at its end
UNCHANGED_TEXT = 0.8  # the share of an unreadable file's lines that its mended version still has
FOLLOWED = 1000  # rejections; older ones can only be dismissed
_ANY_BAD_ROWS = parse_share("99.999999%")


class OpenRejections:
    """The rejections that nobody has dealt with, as of the open transaction."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        rejections.forget_closed(connection)
        self.count = ledger.open_rejections(connection)
        self._open = rejections.latest(connection, FOLLOWED) if self.count else []

    def add(self, entry: Entry, marks: Marks) -> None:
        """A sender that tries again leaves one open rejection, not one a try."""
        for earlier, _ in list(self._open):
            if _is_sent_again(earlier, entry):
                self._close(earlier)
        rejections.keep(self._connection, entry.number, marks)
        self._open = [(entry, marks), *self._open[: FOLLOWED - 1]]
        self.count += 1

    def close_mended(self, entry: Entry, submission: QueuedSubmission, delivery: Delivery) -> None:
        """Close those whose sales this counted delivery has brought."""
        brought: dict[MarksOf, Int64s] = {}
        for at, (rejected, marks) in reversed(list(enumerate(self._open))):
            if _is_sent_again(rejected, entry):
                self._close(rejected)
                continue
            if not (entry.batches and len(marks.hashes)):
                continue
            if marks.kind not in brought:
                is_text = marks.kind is MarksOf.TEXT
                brought[marks.kind] = _of_text(submission) if is_text else _of_sales(delivery.baskets, marks.kind)
            missing = marks.hashes[~np.isin(marks.hashes, brought[marks.kind])]
            if len(missing) <= (len(marks.hashes) * (1 - UNCHANGED_TEXT) if marks.kind is MarksOf.TEXT else 0):
                self._close(rejected)
            elif marks.kind is MarksOf.RECEIPTS and len(missing) < len(marks.hashes):  # the rest may follow
                self._open[at] = rejected, Marks(marks.kind, missing)
                rejections.keep(self._connection, rejected.number, self._open[at][1])

    def _close(self, rejected: Entry) -> None:
        ledger.mark(self._connection, rejected.number, "dismissed")
        self._open = [each for each in self._open if each[0] is not rejected]
        self.count -= 1


def _is_sent_again(rejected: Entry, entry: Entry) -> bool:
    """A key stands for one delivery. A file's name does not, as many tills use one name every day."""
    if rejected.identity and not rejected.is_file and rejected.identity == entry.identity:
        return True
    if not rejected.size:  # it could not be opened, so its name is all that is known of it
        return rejected.identity is not None and rejected.identity == entry.identity and entry.state == "rejected"
    return bool(rejected.digest) and rejected.digest == entry.digest


def marks_of(submission: QueuedSubmission, reading: Reading | None, layout: dict[str, str]) -> Marks:
    """Of the sales on its readable rows, or else of its lines of text. Without `reading`, no reader is tried."""
    if reading is not None and submission.size <= EXAMINED_BYTES:
        with suppress(BadInput, MemoryError):
            delivery = submission.read_afresh(replace(reading, bad_rows=_ANY_BAD_ROWS, prices=None), layout)
            if len(delivery.baskets.items):
                kind = MarksOf.RECEIPTS if has_dated_receipts(delivery) else MarksOf.BASKETS
                return Marks(kind, _sample(_of_sales(delivery.baskets, kind)))
    return Marks(MarksOf.TEXT, _sample(_of_text(submission)))


def _of_sales(baskets: Baskets, kind: MarksOf) -> Int64s:
    """A hash for each line's item and basket. Amounts and times of day are left out, since mending may change them."""
    items = fingerprints.of_ids(baskets.ids)[baskets.items]
    if baskets.receipts is None:
        owners = fingerprints.sums(items, baskets.offsets)
    else:
        owners = fingerprints.of_receipts(baskets.receipts)
    if kind is MarksOf.RECEIPTS and baskets.times is not None:
        owners = fingerprints.combine(owners, baskets.times // DAY).view(np.uint64)
    return fingerprints.combine(np.repeat(owners, np.diff(baskets.offsets)), items)


def _of_text(submission: QueuedSubmission) -> Int64s:
    """Without the first line, which may be any file's header."""
    content = submission.source
    if isinstance(content, Path):
        with content.open("rb") as file:
            content = file.read(EXAMINED_BYTES)
    lines = content[:EXAMINED_BYTES].splitlines()[1:]
    return np.fromiter(map(zlib.crc32, filter(None, lines)), np.int64)


def _sample(hashes: Int64s) -> Int64s:
    return np.union1d(np.unique(hashes)[:SAMPLE], hashes[-LAST_LINES:])
