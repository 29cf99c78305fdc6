"""Whether a delivery has come before: by its key, or by a file's name and content."""

from collections.abc import Callable
from typing import NamedTuple

from basketd.errors import Conflict
from basketd.ledger.deliveries.submission import Submission
from basketd.ledger.records.entries import Entry
from basketd.ledger.records.storage import Entries
from basketd.limits import FILE_VERSIONS, HEADER_CHARACTERS
from basketd.sales.baskets import Delivery

APPENDED_AT_ONCE = 5  # sales, between two looks at the directory


class Known(NamedTuple):
    """The earlier deliveries that a submission is, or begins with."""

    twin: Entry | None = None  # of which it is a duplicate
    start: Entry | None = None  # with all of which it begins
    header: str = ""  # of the last file of its name
    is_appended_to: bool = False  # the last two files of its name each held what a till appends at a time

    @property
    def skip(self) -> int:
        return self.start.size if self.start else 0


def look_up(entries: Entries, submission: Submission) -> Known:
    """Raises Conflict if its key was used for other content, or if it is too old to tell."""
    if submission.identity is None:
        return Known()
    if submission.journal is not None:  # its bookmark has seen to it that these lines are new
        return Known(header=_last_header(entries, submission.identity, submission.usual_identity))
    versions = entries.versions(submission.identity, FILE_VERSIONS if submission.is_file else 1)
    if not versions:
        _refuse_if_forgotten(submission, entries.forgotten_until)
        is_renamed = submission.usual_name not in ("", submission.name)
        return Known(header=_last_header(entries, submission.usual_identity) if is_renamed else "")
    header = versions[0].header
    is_appended_to = sum(bool(version.inode) for version in versions[:2]) == 2

    def is_earlier_append(entry: Entry) -> bool:
        """The same lines in another file were appended again: two teas, say."""
        return _may_be_append(entry, submission) and bool(entry.header or is_appended_to)

    versions = [version for version in versions if not is_earlier_append(version)]
    start = submission.beginning_among(versions)
    if not submission.is_file:
        if submission.digest != versions[0].digest:
            raise key_is_taken(submission, versions[0])
        return Known(twin=versions[0])
    twin = entries.same_file(submission.identity, submission.digest)
    if twin and not is_earlier_append(twin):
        if _may_be_append(twin, submission) and (submission.modified or 0) >= twin.arrival:
            raise Conflict(
                f"{submission.name} was written anew, and holds just the one sale of delivery {twin.number}. That may "
                "be a copy, or the same sale made again. Nothing was counted. If a till appends to this file, name it "
                "with --follow, and drop this one in under another name. If it is a copy: basketd dismiss"
            )
        return Known(twin=twin)
    is_grown = start and (start.batches or start.repeats)  # every file begins as an empty one
    return Known(start=start if is_grown else None, header=header, is_appended_to=is_appended_to)


def _may_be_append(entry: Entry, submission: Submission) -> bool:
    return bool(entry.inode and submission.inode) and entry.inode != submission.inode


def looks_appended(submission: Submission, known: Known, delivery: Delivery) -> bool:
    """Whether a file of the watched directory may be lines that were appended after the one before was taken away.

    CSV rows show that by having no header. Other formats never have one, so only a file of a sale or so does.
    """
    if not submission.inode or known.start or delivery.layout.get("format") not in ("spmf", "json"):
        return delivery.is_headless
    if has_dated_receipts(delivery):  # a whole receipt is known when it comes again
        return len(delivery.baskets.items) == 1 and not delivery.has_whole_baskets
    return 0 < len(delivery.baskets) <= (APPENDED_AT_ONCE if known.is_appended_to else 1)


def _last_header(entries: Entries, *identities: bytes | None) -> str:
    latest = (entry for identity in identities if identity for entry in entries.versions(identity, 1))
    return next((entry.header for entry in latest), "")


def header_to_keep(submission: Submission, known: Known, delivery: Delivery) -> str:
    """An empty file passes on the header of the one before."""
    header = delivery.header or ("" if len(delivery.baskets) else known.header)
    return header if submission.is_file and len(header) <= HEADER_CHARACTERS else ""


def appended_to(entries: Entries, submission: Submission, delivery: Delivery) -> Callable[[int], bool] | None:
    """For lines that were appended to a journal: whether the delivery of some rank held earlier lines of it."""
    if not (submission.journal or delivery.is_headless):
        return None

    def is_earlier_part(rank: int) -> bool:
        entry = entries.numbered(rank) if rank >= (submission.journal or 0) else None
        return entry is not None and entry.identity in (submission.identity, submission.usual_identity)

    return is_earlier_part


def earlier_parts(entries: Entries, start: Entry | None) -> list[int]:
    """The ranks of the deliveries that held the bytes up to the end of `start`."""
    if start is None or start.identity is None:
        return []
    ranks = [start.rank]
    for version in entries.versions(start.identity, FILE_VERSIONS):
        if version.number == start.grew_from:
            ranks.append(version.rank)
            start = version
    return ranks


def _refuse_if_forgotten(submission: Submission, forgotten_until: int | None) -> None:
    """A clock that is further back than what was forgotten is wrong, and so are the times that it gives files."""
    if submission.modified is None or forgotten_until is None:
        return
    if int(submission.modified) <= forgotten_until < submission.arrival:
        raise Conflict(
            f"{submission.name} is older than the deliveries that are still remembered, and may have been counted "
            "before. Nothing from it was counted. If it is new, send it with `basketd push`."
        )


def remarks(entries: Entries, submission: Submission, known: Known, delivery: Delivery, number: int) -> list[str]:
    """What to say of a file that has grown, or that may be a copy. `number` is the one that it is about to get."""
    name = submission.name
    if known.start:
        note = f"{name} has grown. Its first {known.start.size:,} bytes were taken before."
        if known.start.state == "retracted":
            note += (
                f" What delivery {known.start.number} had of them is retracted, and stays so. To count that after "
                f"all: basketd push FILE --replace {number}"
            )
        return [note]
    is_whole_file = submission.is_file and submission.journal is None and not delivery.is_headless
    may_be_copy = is_whole_file and len(delivery.baskets) and not has_dated_receipts(delivery)
    if may_be_copy and (original := entries.counted_copy(submission.digest)):
        return [
            f"{name} has exactly the content of {original.shown_name}, and no receipt ids with dates to go by, so "
            f"both were counted. If it is a copy, leave it out of `mine`, or take it back: basketd retract {number}"
        ]
    return []


def has_dated_receipts(delivery: Delivery) -> bool:
    return delivery.baskets.receipts is not None and delivery.baskets.times is not None


def key_is_taken(submission: Submission, entry: Entry) -> Conflict:
    return Conflict(
        f"{submission.name}: the key {submission.key!r} was used for delivery {entry.number}, which had other content. "
        f"Nothing was counted. Use a new key and, if this is a correction, --replace {entry.number}."
    )
