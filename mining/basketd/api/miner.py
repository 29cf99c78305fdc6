"""The Python API: the daemon's readers, miners and queries, in your own process and without stored state."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, TypeVar

from basketd import reading as readers
from basketd.api.asker import Asker
from basketd.api.sources import Read, Source, Sources
from basketd.errors import BadSetting, OverBudget
from basketd.ledger.receipts import MemoryLedger, count_once
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.inert import inert
from basketd.queries.asking import ask
from basketd.queries.questions import Listing, Question, Rules, Top, Trends
from basketd.queries.support import supports
from basketd.reading.parallel import on_threads
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.spending import Spending
from basketd.stream.snapshot import Snapshot
from basketd.stream.stream import Stream

if TYPE_CHECKING:
    import pyarrow as pa

Result = TypeVar("Result")
log = logging.getLogger("basketd")

# The miner whose results a question reads. The other one may be over budget.
NEEDS: dict[type[Question], tuple[str, ...]] = {Top: ("chui",), Listing: ("ndi",), Rules: ("ndi",), Trends: ("ndi",)}


@dataclass(frozen=True)
class Added:
    """What became of a delivery."""

    seq: int  # the stream's last batch
    baskets: int = 0
    duplicate: bool = False  # the whole file was taken before
    repeats: int = 0  # receipts that were skipped
    returns: int = 0
    emptied: int = 0  # baskets that held nothing but returns
    bad_rows: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Miner(Asker["pa.Table"]):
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
        self.mining, self.reading = Mining.parse(settings), Reading.parse(settings)
        self.spending = Spending.parse(settings)
        self._stream, self._sources, self._ledger = Stream(self.mining), Sources(self.reading), MemoryLedger()
        self._deliveries = self._seq = 0
        self._mined: Snapshot | None = None
        self._said: set[str] = set()
        self._turn = threading.Lock()

    def add(self, source: Source, name: str | None = None, *, arrival: float | None = None) -> Added:
        """Count one delivery, whole or not at all. Raises BadInput. A new note is also logged as a warning.

        `name` gives the format of bytes by its extension. `arrival`, in seconds since 1970, is the time of baskets
        that have none; the default is now.
        """
        clock = readers.wall_clock(int(time.time() if arrival is None else arrival), self.reading)
        with on_threads(self.spending.threads):
            read = self._sources.read(source, name)
        added = self._run(lambda _: self._count(read, clock))
        for note in added.notes:
            if note not in self._said:  # what holds for one day's file mostly holds for all
                self._said.add(note)
                log.warning("%s", inert(note if note.startswith(read.name) else f"{read.name}: {note}"))
        return added

    def update(self) -> Snapshot:
        """Mine all that was added. Queries do this by themselves. Raises OverBudget."""
        snapshot = self._run(self._mine)
        _refuse_stale(snapshot, snapshot.stale)
        return snapshot

    def supports(self, itemsets: Iterable[Iterable[object]]) -> pa.Table:
        """`support` for many itemsets at once, a row each."""
        asked = [each if isinstance(each, str) else [str(item) for item in each] for each in itemsets]
        return self._run(lambda budget: supports(self._mine(budget), asked, budget).arrow())

    def ask(self, question: Question, then: Callable[[Answer], Result]) -> Result:
        """Give an answer to `then`, which may write its rows out as they are found, within the budget."""
        snapshot = self._run(self._mine)
        _refuse_stale(snapshot, NEEDS.get(type(question), ()))
        return self._run(lambda budget: then(ask(snapshot, question, budget)))

    def _answer(self, kind: type[Question], options: Mapping[str, object]) -> pa.Table:
        _refuse_unknown(options, kind.names())
        return self.ask(kind.parse(options), _as_table)

    def _count(self, read: Read, arrival: int) -> Added:
        delivery, notes = read.delivery, [read.note] if read.note else []
        if delivery is None:
            return Added(self._seq, duplicate=True, notes=tuple(notes))
        counted = count_once(
            delivery,
            read.name,
            self._ledger,
            self.mining,
            first_seq=self._seq + 1,
            number=self._deliveries + 1,
            arrival=arrival,
            repriced=self.reading.prices is not None,
        )
        batches = counted.batches
        if len(batches.table):
            self._stream.check(batches)
            self._stream.add(batches)
            self._seq += len(batches.table)
            self._mined = None
        self._deliveries += 1
        self._ledger.add(counted)
        self._sources.accept(read)
        return Added(
            self._seq,
            baskets=len(batches.baskets) - len(batches.withdrawn),
            repeats=counted.repeats,
            returns=len(batches.returns if len(delivery.baskets) else delivery.returns),
            emptied=delivery.emptied,
            bad_rows=tuple(delivery.bad_rows),
            notes=(*notes, *delivery.notes, *counted.notes),
        )

    def _mine(self, budget: Budget) -> Snapshot:
        if self._mined is None:
            self._mined = self._stream.mine(budget)
        return self._mined

    def _run(self, work: Callable[[Budget], Result]) -> Result:
        """Kernels do not see signals, so work runs on another thread while this one waits for it, or for Ctrl-C.

        Interrupted work stops by itself and leaves the stream whole. The next call waits for that.
        """
        budget = Budget(self.spending.search_memory, self.spending.search_time, self.spending.threads)

        def in_turn() -> Result:
            with self._turn:
                budget.check()
                return work(budget)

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
