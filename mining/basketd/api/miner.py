"""The Python API: the daemon's readers, miners and queries, in your own process and without stored state."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from basketd.api.asker import Asker
from basketd.api.sources import ArchiveSubmission, Source, submission_of
from basketd.dataset.kept import MemoryLog
from basketd.errors import BadSetting, OverBudget
from basketd.ledger.deliveries.submission import Submission
from basketd.ledger.ledger import Ledger, StreamPolicy, read_ahead
from basketd.ledger.records.memory import MemoryStorage
from basketd.numeric.budget import Budget, Progress
from basketd.numeric.heap import keep_freed_blocks
from basketd.output.answer import Answer
from basketd.output.behind import mark_with_shops
from basketd.output.chain import Chain
from basketd.output.inert import inert
from basketd.queries.asking import ask
from basketd.queries.options import Question, Scoped
from basketd.queries.questions import Listing
from basketd.queries.support import supports
from basketd.reading.products import current_products
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.spending import Spending
from basketd.stream.snapshot import Snapshot
from basketd.stream.stream import Stream

if TYPE_CHECKING:
    import pyarrow as pa

Result = TypeVar("Result")
log = logging.getLogger("basketd")


@dataclass(frozen=True)
class Added:
    """What became of a delivery."""

    seq: int  # the stream's last batch
    baskets: int = 0
    duplicate: bool = False  # the whole file was taken before
    repeats: int = 0  # receipts that were skipped
    amended: int = 0  # earlier baskets that it continued, edited, cancelled or refunded
    returns: int = 0
    emptied: int = 0  # baskets that held nothing but returns
    bad_rows: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Miner(Asker):
    """A stream of baskets. Its settings are those of `basketd mine`: `Miner(window="28d", min_support="1%")`.

    Adding is cheap. The next query brings the results up to date, at the cost of what has changed. Queries take
    the options of the command of the same name, and give Arrow tables.

    >>> miner = Miner(min_support=2, min_utility=5)
    >>> miner.add([{"tea": 2.5, "bun": 1.5}, {"tea": 2.5, "bun": 1.5}, {"tea": 2.5}]).baskets
    3
    >>> miner.top().select(["items", "support"]).to_pylist()
    [{'items': ['bun', 'tea'], 'support': 2}, {'items': ['tea'], 'support': 3}]
    >>> miner.support("tea", "bun")["utility"].to_pylist()
    [Decimal('8.0000')]
    """

    def __init__(self, **settings: object) -> None:
        _refuse_unknown(settings, [*Mining.names(), *Reading.names(), *Spending.names()])
        self.mining = Mining.parse(settings)
        self.reading = Reading.parse(settings)
        self.spending = Spending.parse(settings)
        if problem := current_products(self.reading).problem:  # only an earlier miner may go on with the old version
            raise BadSetting(f"--products cannot be used. {problem}")
        keep_freed_blocks()
        self._stream = Stream(self.mining)
        self._stream.dataset.threads = self.spending.threads
        self._log = None if str(self.mining.window) == "all" else MemoryLog()
        self._stream.draw_on(self._log, partial(current_products, self.reading))
        self._storage = MemoryStorage()
        self._ledger = Ledger(self._storage)
        self._mined: Snapshot | None = None
        self._budget: Budget | None = None  # of the call that is at work
        self._said: set[str] = set()
        self._chain: Chain | None = None  # of the archives that were added
        self._turn = threading.Lock()
        self._adding = threading.Lock()  # so that each file is looked up after the one before it is counted

    def add(
        self, source: Source, name: str | None = None, *, arrival: float | None = None, till: str | None = None
    ) -> Added:
        """Count one delivery, whole or not at all. Raises BadInput. A new note is also logged as a warning.

        `name` gives the format of bytes by its extension. `arrival`, in seconds since 1970, is the time of baskets
        that have none; the default is now. `till` names the till that they are from.
        """
        submission = submission_of(source, name)
        submission.till = till
        if arrival is not None:
            submission.arrival = arrival
        with self._adding:
            if isinstance(submission, ArchiveSubmission):
                submission.earlier = self._chain
            read_ahead(self._storage, submission, self.reading, self.spending.threads)  # here, Ctrl-C can end it
            added = self._run(lambda _: self._count(submission))
            if isinstance(submission, ArchiveSubmission):
                self._chain = submission.chain
        for note in added.notes:
            if note not in self._said:  # what holds for one day's file mostly holds for all
                self._said.add(note)
                log.warning("%s", inert(note if note.startswith(submission.name) else f"{submission.name}: {note}"))
        return added

    def update(self) -> Snapshot:
        """Mine all that was added. Queries do this by themselves. Raises OverBudget."""
        snapshot = self._run(self._mine)
        _refuse_stale(snapshot, snapshot.stale)
        return snapshot

    @property
    def progress(self) -> Progress | None:
        """How far the search of a call on another thread has come, if there is one."""
        budget = self._budget
        return budget.progress if budget else None

    def supports(self, itemsets: Iterable[Iterable[object]], **scope: object) -> pa.Table:
        """`support` for many itemsets at once, a row each. Keywords give a level or a slice."""
        _refuse_unknown(scope, Scoped.names())
        question = Scoped.parse(scope)
        asked = [each if isinstance(each, str) else [str(item) for item in each] for each in itemsets]
        return self._run(lambda budget: supports(self._mine(budget), asked, budget, question).arrow())

    def ask(self, question: Question, then: Callable[[Answer], Result]) -> Result:
        """Give an answer to `then`, which may write its rows out as they are found, within the budget."""
        if isinstance(question, Scoped) and (
            question.of_baskets_alone or (question.is_scoped and not question.takes_whole)
        ):
            snapshot = self._run(self._look)
        elif self._skips_mining(question):
            snapshot = self._run(self._look).unmined()
        else:
            snapshot = self._run(self._mine)
            _refuse_stale(snapshot, question.needs)

        def answered(budget: Budget) -> Result:
            answer = ask(snapshot, question, budget)
            mark_with_shops(answer.head, self._chain)
            return then(answer)

        return self._run(answered)

    def _answer(self, kind: type[Question], options: Mapping[str, object]) -> pa.Table:
        _refuse_unknown(options, kind.names())
        return self.ask(kind.parse(options), _as_table)

    def _skips_mining(self, question: Question) -> bool:
        """Borders that have been mined once are cheap to keep up, and then spare a search most of the baskets."""
        can_skip = isinstance(question, Listing) and question.can_skip_mining(self.mining.min_support)
        return can_skip and not self._stream.searches

    def _count(self, submission: Submission) -> Added:
        policy = StreamPolicy(
            mining=self.mining,
            reading=self.reading,
            threads=self.spending.threads,
            timeline=self._stream.dataset.extents.timeline,
            admit=self._stream.check,
        )
        entered = self._ledger.enter(submission, policy)
        entry = entered.entry
        seq = self._storage.next_seq - 1
        if entered.delivery is None:
            note = f"{submission.name} was given before with the same content. It counts once."
            return Added(seq, duplicate=True, notes=(note,))
        if entered.batches and entry.batches:
            self._stream.add(entered.batches)
            if self._log:
                self._log.append(entered.batches, self._stream.snapshot.window)
            self._mined = None
        return Added(
            seq,
            baskets=entry.baskets,
            repeats=entry.repeats,
            amended=entry.amended,
            returns=entry.returns,
            emptied=entry.emptied,
            bad_rows=tuple(entered.delivery.bad_rows),
            notes=tuple(entry.notes.splitlines()),
        )

    def _mine(self, budget: Budget) -> Snapshot:
        if self._mined is None:
            self._mined = self._stream.mine(budget)
        return self._mined

    def _look(self, budget: Budget) -> Snapshot:
        """A level or a slice is mined by itself, so the whole need not be."""
        snapshot = self._stream.snapshot
        return snapshot if snapshot.data.seq == self._stream.dataset.seq else self._stream.look()

    def _run(self, work: Callable[[Budget], Result]) -> Result:
        """Kernels do not see signals, so work runs on another thread while this one waits for it, or for Ctrl-C.

        Interrupted work stops by itself and leaves the stream whole. The next call waits for that.
        """
        budget = Budget(self.spending.search_memory, self.spending.search_time, self.spending.threads)

        def in_turn() -> Result:
            with self._turn:
                budget.check()
                self._budget = budget
                try:
                    return work(budget)
                finally:
                    self._budget = None

        worker = ThreadPoolExecutor(1, "basketd")
        try:
            return worker.submit(in_turn).result()
        except KeyboardInterrupt:
            budget.cancel()
            raise
        finally:
            worker.shutdown(wait=False)


def mine(*sources: Source, **settings: object) -> Miner:
    """A Miner that has taken each source as one delivery, in order."""
    miner = Miner(**settings)
    for source in sources:
        miner.add(source)
    return miner


def _as_table(answer: Answer) -> pa.Table:
    table = answer.arrow()
    if not len(table):
        for note in answer.head["notes"]:
            log.warning("%s", inert(note))
    return table


def _refuse_stale(snapshot: Snapshot, miners: Iterable[str]) -> None:
    if reasons := [snapshot.stale[miner] for miner in miners if miner in snapshot.stale]:
        raise OverBudget("\n".join(reasons))


def _refuse_unknown(given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
            raise BadSetting(f"There is no option {name!r}. {advice}")
