"""The one path from a delivery to counted batches, for the daemon, `mine` and Python."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basketd.dataset.timeline import Timeline
from basketd.errors import BadInput
from basketd.ledger import counting
from basketd.ledger.deliveries import identity
from basketd.ledger.deliveries.identity import Known
from basketd.ledger.deliveries.labelling import labelled
from basketd.ledger.deliveries.submission import Submission
from basketd.ledger.receipts.sessions import joined_to_earlier
from basketd.ledger.records.entries import Entry, State, name_bytes
from basketd.ledger.records.statements import KeptDelivery, Settled, StreamPlace, gathered
from basketd.ledger.records.storage import Counted, Entries, Storage
from basketd.reading import wall_clock
from basketd.sales.baskets import Batches, Delivery
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading, SameNumber

_ANSWERS = "same number"  # where the layout remembers them


@dataclass(frozen=True)
class StreamPolicy:
    """The settings under which a delivery is counted, and the say that the stream's owner has in it."""

    mining: Mining
    reading: Reading
    threads: int | None
    timeline: Timeline  # how far the stream has come in time
    admit: Callable[[Batches], None]  # raises BadInput if the stream cannot take them
    remarks: Callable[[int, Delivery], list[str]] = lambda _number, _delivery: []  # once nothing can be refused


@dataclass(frozen=True)
class Entered:
    """What became of a submission. A duplicate has only the entry of the delivery that it repeats."""

    entry: Entry
    delivery: Delivery | None = None
    batches: Batches | None = None


def read_ahead(entries: Entries, submission: Submission, reading: Reading, threads: int | None) -> None:
    """Do the slow part of `Ledger.enter`, which needs no lock. The submission remembers it."""
    known = identity.look_up(entries, submission)
    if known.twin is None:
        submission.read(reading, entries.layout, known.skip, threads, known.header)


class Ledger:
    """Decides what each delivery counts for, and keeps that in a `Storage`. One thread may use it at a time.

    A submission is looked up by its key or name, read, compared with the receipts that are known, and cut into
    batches. The caller passes those on to a stream. docs/counting.md has the rule.
    """

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def enter(self, submission: Submission, policy: StreamPolicy) -> Entered:
        """Count a delivery whole, or know it for a duplicate, or raise BadInput and change nothing."""
        known = identity.look_up(self._storage, submission)
        if known.twin:
            return Entered(known.twin)
        return self.count(submission, known, policy)

    def count(
        self, submission: Submission, known: Known, policy: StreamPolicy, replacing: Entry | None = None
    ) -> Entered:
        """Count a delivery that is no duplicate. A replacement takes the place and the arrival of the old one."""
        storage = self._storage
        number = storage.next_number
        as_read = submission.read(policy.reading, storage.layout, known.skip, policy.threads, known.header)
        delivery = labelled(as_read, submission, policy.reading, storage.customer_key)
        if (looks_appended := identity.looks_appended(submission, known, delivery)) and known.is_appended_to:
            delivery = replace(delivery, is_headless=True)
        layout = storage.layout | delivery.layout
        remembered = _remembered(layout)
        if submission.same_number:
            layout[_ANSWERS] = " ".join(sorted(_latest(*remembered, *submission.same_number)))
        implied = [SameNumber.ANOTHER_SALE] if delivery.time_is_in_id else []
        if submission.journal is not None:  # a receipt may be cut where the journal was rotated
            implied.append(SameNumber.MORE_LINES)
        sessions = None
        if policy.reading.session and len(delivery.baskets):
            if delivery.spans is None:
                raise BadInput(f"{submission.name} is no table of events, which --session needs. Nothing was counted.")
            delivery, sessions = joined_to_earlier(delivery, policy.reading.session, storage.receipts)
        settled = Settled(
            arrival=wall_clock(replacing.arrival if replacing else submission.arrival, policy.reading),
            parts=() if delivery.is_settled else None,
            repriced=delivery.repriced,
            answers=_latest(*implied, *remembered, *policy.reading.same_number, *submission.same_number),
            grew_from=identity.earlier_parts(storage, known.start),
            sessions=sessions,
        )
        rank = replacing.rank if replacing else number
        appended_to = identity.appended_to(storage, submission, delivery)
        place = StreamPlace(
            submission.name,
            number,
            rank,
            storage.next_seq,
            backfill=submission.backfill,
            own_till_only=submission.own_till_only,
            appended_to=appended_to,
            check_whole_file=partial(submission.check_rounds, policy.reading, storage.layout, policy.threads)
            if known.start
            else None,
        )
        counted = counting.count(delivery, storage.receipts, settled, place, policy.mining)
        if len(counted.batches.table):
            try:
                policy.admit(counted.batches)
            except BadInput as error:
                storage.receipts.index = None
                raise type(error)(f"{submission.name} was not counted: {error}") from None
        notes = [
            *delivery.notes,
            *counted.notes,
            *policy.timeline.notes_on(counted.batches.table),
            *identity.remarks(storage, submission, known, delivery, number),
            *policy.remarks(number, delivery),
        ]
        entry = self.entry_for(submission, "counted", "\n".join(notes))
        entry = _with_figures(entry, counted, bad_rows=len(delivery.bad_rows))
        entry = replace(
            entry,
            header=identity.header_to_keep(submission, known, delivery),
            inode=submission.inode if looks_appended else 0,
            grew_from=known.start.number if known.start else None,
        )
        if replacing:
            entry = replace(entry, position=replacing.position, rank=rank, replaces=replacing.number)
        storage.add(entry, counted, layout)
        return Entered(entry, delivery, counted.batches)

    def count_again(self, entry: Entry, kept: KeptDelivery, mining: Mining) -> None:
        """Count a delivery from what it said, once all that followed from it is undone. It cannot be refused.

        Its repeats of statements that are no longer kept are left out, as nothing can change those.
        """
        storage = self._storage
        rows = np.flatnonzero(kept.addresses >= storage.receipts.kept_from)
        content = gathered(kept.addresses[rows], storage.receipts.page, kept.ids)
        delivery = Delivery(
            content.baskets,
            kept.basis,
            kept.names,
            refunded_receipts=content.named,
            guessed_times=content.guessed,
            joined_ids=content.joined_ids,
            given_back=content.given_back,
            spans=content.spans,
            categories=kept.categories,
        )
        parts, copies = (
            np.flatnonzero(np.isin(rows, each or ())) for each in (kept.settled.parts, kept.settled.copies)
        )
        settled = replace(kept.settled, parts=parts.tolist(), copies=copies.tolist())
        if settled.sessions:
            settled = replace(settled, sessions=settled.sessions._replace(ends=settled.sessions.ends[rows]))
        place = StreamPlace(entry.shown_name, entry.number, entry.rank, storage.next_seq)
        counted = counting.count(delivery, storage.receipts, settled, place, mining)
        counted = replace(
            counted,
            repeats=counted.repeats + len(kept.addresses) - len(rows),
            kept=counted.kept or replace(kept, addresses=np.zeros_like(kept.addresses)),
        )
        entry = replace(entry, first_seq=storage.next_seq)
        storage.add(_with_figures(entry, counted, bad_rows=entry.bad_rows), counted, storage.layout)

    def entry_for(self, submission: Submission, state: State, notes: str) -> Entry:
        """The next row of the ledger, as yet without batches."""
        return Entry(
            number=self._storage.next_number,
            state=state,
            name=name_bytes(submission.name),
            origin=submission.origin,
            identity=submission.identity,
            digest=submission.digest,
            is_file=submission.is_file,
            arrival=int(submission.arrival),
            size=submission.size,
            first_seq=self._storage.next_seq,
            batches=0,
            position=self._storage.next_seq,
            rank=self._storage.next_number,
            notes=name_bytes(notes).decode(errors="replace"),
        )


def numbers_are_shared(layout: dict[str, str], reading: Reading) -> bool:
    """Whether the operator has said that a known number at another time of the day is another sale's."""
    return SameNumber.ANOTHER_SALE in _latest(*_remembered(layout), *reading.same_number)


def _remembered(layout: dict[str, str]) -> list[SameNumber]:
    return [SameNumber(word) for word in layout.get(_ANSWERS, "").split()]


def _latest(*answers: SameNumber) -> frozenset[SameNumber]:
    """The last answer to each question."""
    return frozenset({answer.is_about_time: answer for answer in answers}.values())


def _with_figures(entry: Entry, counted: Counted, bad_rows: int) -> Entry:
    batches = counted.batches
    table = batches.table
    has_baskets = len(batches.baskets) > 0
    stated = batches.returns[batches.returns["lines"] > 0]  # the other rows correct the tally of earlier refunds
    return replace(
        entry,
        batches=len(table),
        baskets=len(batches.baskets),
        utility=int(batches.baskets.utilities.sum()),
        emptied=counted.emptied,
        repeats=counted.repeats,
        bad_rows=bad_rows,
        first_time=int(table["first_time"].min()) if has_baskets else None,
        last_time=int(table["last_time"].max()) if has_baskets else None,
        amended=int((batches.amendments.table["target_seq"] < entry.first_seq).sum()) if batches.amendments else 0,
        returns=int(stated["lines"].sum()),
        returned=int(stated["utility"].sum()),
        unmatched=int(stated["unmatched"].sum()),
    )
