"""A `Miner` whose baskets are those of an archive, and lie on the workers of a cluster."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar, cast

from distributed import Client

from basketd.analysis.ndi import NdiAnalysis
from basketd.analysis.ndi.pairs import pairs_among
from basketd.analysis.protocol import Analysis
from basketd.api.miner import Miner, log
from basketd.cluster import bundles, chuis, frequent, sums  # noqa: F401 (they register their counterparts)
from basketd.cluster.loading import SpreadChain, load
from basketd.cluster.shards import Selection
from basketd.cluster.views import SpreadHistory, SpreadWindow
from basketd.cluster.workers import Workers
from basketd.dataset.extent import Extents
from basketd.dataset.levels import GroupCatalog
from basketd.dataset.slicing import check_labels
from basketd.dataset.spread import Spread, counterpart_of
from basketd.dataset.view import DatasetView
from basketd.errors import OverBudget
from basketd.limits import MIB
from basketd.numeric.budget import Budget
from basketd.queries.options import Question, Scoped
from basketd.queries.questions import Bundles, Listing
from basketd.reading.clock import wall_clock
from basketd.sales.products import NO_PRODUCT_FILE
from basketd.settings.scope import Slice
from basketd.stream.analyses import ANALYSES
from basketd.stream.scopes import derive_scope
from basketd.stream.snapshot import Snapshot

Result = TypeVar("Result")

SMALL_BORDERS_BYTES = 256 * MIB  # beside the supports of the pairs


class SpreadSnapshot(Snapshot, Spread):
    """A snapshot whose window, history and kept baskets are those of `views.py`."""


class ClusterMiner(Miner):
    """It answers `top`, `itemsets`, `rules` and `bundles` as a `Miner` would that was given the same archive."""

    _workers: Workers
    _unmined: Snapshot

    def load(self, client: Client, address: str, questions: Collection[Question]) -> None:
        """Have the workers read what these questions need of the archive. They must reach it at this address."""
        self._workers = Workers(client)
        columns = sorted({column for question in questions for column in _columns_for(question)})
        arrival = wall_clock(time.time(), self.reading)
        chain = self._run(lambda _: load(self._workers, address, self.mining, columns, arrival))
        self._unmined = self._run(lambda _: self._snapshot_of(chain))
        self._chain = chain.shops
        self._mined = None

    def _snapshot_of(self, chain: SpreadChain) -> Snapshot:
        """The batches are in the order of their times, so those that leave the window or the horizon are the first."""
        if not len(chain.catalog):
            return self._stream.snapshot
        extents = Extents(self.mining)
        for note in extents.timeline.notes_on(chain.table):
            log.warning("The archive: %s", note)
        leaving = extents.admit(chain.table)
        window = SpreadWindow(chain, Selection(len(leaving.window)), partial=not extents.window.full)
        history = window
        if len(leaving.horizon) != len(leaving.window):
            history = SpreadWindow(chain, Selection(len(leaving.horizon)), partial=False)
        kept: Any = window if history.baskets <= window.baskets else history
        baskets = SpreadWindow(chain, Selection(0), partial=False).baskets if leaving.horizon else history.baskets
        data = DatasetView(len(chain.table), chain.catalog, SpreadHistory(history), window)  # type: ignore[arg-type]
        return SpreadSnapshot(
            mining=self.mining,
            seq=data.seq,
            baskets=baskets,
            basis=chain.basis,
            data=data,
            timeline=extents.timeline,
            results={},
            stale={},
            sources=self._stream.snapshot.sources,
            read_kept=lambda: kept,
            holds_all_baskets=baskets == history.baskets,
        )

    def _look(self, budget: Budget) -> Snapshot:
        return self._unmined

    def _mine(self, budget: Budget) -> Snapshot:
        if self._mined is None:
            analyses = [kind(self.mining) for kind in ANALYSES]
            results = {each.name: _result_of(each, self._unmined.data, budget) for each in analyses if each.is_on}
            self._mined = replace(self._unmined, results=results)
        return self._mined

    def _skips_mining(self, question: Question) -> bool:
        """Counting the borders moves no baskets, and leaves a search little to do. But dense data has too many."""
        if super()._skips_mining(question) and self._mined is None:
            with suppress(OverBudget):
                self._run(self._mine_small_borders)
            return self._mined is None
        return False

    def _mine_small_borders(self, budget: Budget) -> None:
        history = self._unmined.history
        items = len(history.items_reaching(self.mining.support_needed(history.baskets)))
        budget.memory = min(budget.memory, SMALL_BORDERS_BYTES + 4 * pairs_among(items))
        analysis = NdiAnalysis(self.mining)
        if not any(kind(self.mining).is_on for kind in ANALYSES if kind is not NdiAnalysis):
            with budget.timed():
                self._mined = replace(self._unmined, results={analysis.name: analysis.mine(self._unmined.data, budget)})

    def _run(self, work: Callable[[Budget], Result]) -> Result:
        def on_workers(budget: Budget) -> Result:
            self._workers.budget = budget
            return work(budget)

        return super()._run(on_workers)


def _columns_for(question: Question) -> Iterator[str]:
    """Beside items, amounts and times. Quantities tell a charge from a product, also for the notes under a list."""
    if isinstance(question, Scoped) and question.till:
        yield "till"
    if isinstance(question, Bundles):
        yield "customer"
    if not isinstance(question, Listing):
        yield "quantity"


def _result_of(analysis: Analysis[Any], data: DatasetView, budget: Budget) -> Any:
    try:
        with budget.timed():
            return analysis.mine(data, budget)
    except OverBudget as error:
        reason = str(error)
    raise OverBudget(f"To find {analysis.purpose}, {reason}. {analysis.advise(data, budget)}")


@counterpart_of(derive_scope)
def _derive_scope(whole: Any, level: str | None, chosen: Slice, is_grouped: bool, budget: Budget) -> Snapshot:
    """Nothing is copied: each worker slices and groups its own baskets as it reads them."""
    check_labels(whole.kept, chosen)
    catalog = GroupCatalog.of(whole.catalog, level) if is_grouped else whole.catalog
    grouping = None
    if isinstance(catalog, GroupCatalog):  # workers need only its codes and names
        grouping = catalog.members._replace(numbering=cast(Any, None), products=NO_PRODUCT_FILE)

    @cache
    def seen(baskets: SpreadWindow, chosen: Slice) -> Any:
        selection = Selection(baskets.selection.first_batch, chosen, grouping)
        return SpreadWindow(baskets.chain, selection, partial=baskets.partial)

    history: Any = SpreadHistory(seen(whole.history.source, chosen))
    window = seen(whole.kept if chosen.is_dated else whole.window, chosen)
    kept = seen(whole.kept, replace(chosen, from_=None))
    data = DatasetView(seq=whole.data.seq, catalog=catalog, history=history, window=window)
    derived: Snapshot = replace(whole.unmined(), data=data, read_kept=lambda: kept)
    return derived
