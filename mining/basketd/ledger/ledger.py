"""The one path from a delivery to counted batches, for the daemon, `mine` and Python."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from basketd.dataset.timeline import Timeline
from basketd.errors import BadInput
from basketd.ledger import identity
from basketd.ledger.entries import Entry, State, name_bytes
from basketd.ledger.identity import Known
from basketd.ledger.receipts import Counted, count_once
from basketd.ledger.storage import Entries, Storage
from basketd.ledger.submission import Submission
from basketd.reading import wall_clock
from basketd.sales.baskets import Batches, Delivery
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading


@dataclass(frozen=True)
class Terms:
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

    @property
    def is_duplicate(self) -> bool:
        return self.delivery is None


def read_ahead(entries: Entries, submission: Submission, reading: Reading, threads: int | None) -> None:
    """Do the slow part of `Ledger.enter`, which needs no lock. The submission remembers it."""
    known = identity.look_up(entries, submission)
    if known.twin is None:
        submission.read(reading, entries.layout, known.skip, threads)


class Ledger:
    """Decides what each delivery counts for, and keeps that in a `Storage`. One thread may use it at a time.

    A submission is looked up by its key or name, read, compared with the receipts that are known, and cut into
    batches. The caller passes those on to a stream. docs/counting.md has the rule.
    """

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def enter(self, submission: Submission, terms: Terms) -> Entered:
        """Count a delivery whole, or know it for a duplicate, or raise BadInput and change nothing."""
        known = identity.look_up(self._storage, submission)
        if known.twin:
            return Entered(known.twin)
        return self.count(submission, known, terms)

    def count(self, submission: Submission, known: Known, terms: Terms, replacing: Entry | None = None) -> Entered:
        """Count a delivery that is no duplicate. A replacement takes the place and the arrival of the old one."""
        storage = self._storage
        number = storage.next_number
        delivery = submission.read(terms.reading, storage.layout, known.skip, terms.threads)
        counted = count_once(
            delivery,
            submission.name,
            storage.receipts,
            terms.mining,
            first_seq=storage.next_seq,
            number=number,
            arrival=wall_clock(replacing.arrival if replacing else submission.arrival, terms.reading),
            repriced=delivery.repriced,
            backfill=submission.backfill,
        )
        if len(counted.batches.table):
            try:
                terms.admit(counted.batches)
            except BadInput as error:
                raise type(error)(f"{submission.name} was not counted: {error}") from None
        notes = [
            *delivery.notes,
            *counted.notes,
            *terms.timeline.notes_on(counted.batches.table),
            *identity.remarks(storage, submission, known, delivery, number),
            *terms.remarks(number, delivery),
        ]
        entry = _with_figures(self.entry_for(submission, "counted", "\n".join(notes)), delivery, counted)
        if known.start:
            entry = replace(entry, grew_from=known.start.number)
        if replacing:
            entry = replace(entry, position=replacing.position, replaces=replacing.number)
        storage.add(entry, counted, storage.layout | delivery.layout)
        return Entered(entry, delivery, counted.batches)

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
            notes=name_bytes(notes).decode(errors="replace"),
        )


def _with_figures(entry: Entry, delivery: Delivery, counted: Counted) -> Entry:
    batches = counted.batches
    table = batches.table
    returns = batches.returns if len(table) or counted.repeats else delivery.returns
    return replace(
        entry,
        batches=len(table),
        baskets=len(batches.baskets) - len(batches.amendments or ()),
        utility=int(batches.baskets.utilities.sum()),
        returns=len(returns),
        returned=int(returns["utility"].sum()),
        emptied=delivery.emptied,
        repeats=counted.repeats,
        bad_rows=len(delivery.bad_rows),
        first_time=int(table["first_time"].min()) if len(table) else None,
        last_time=int(table["last_time"].max()) if len(table) else None,
    )
