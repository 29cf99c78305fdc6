"""The baskets that a stream holds: their ids in the catalog, their items in the history, their money in the window."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path

import numpy as np

from basketd.dataset.catalog import Catalog
from basketd.dataset.extent import Extent
from basketd.dataset.history import History, HistoryView, Segment
from basketd.dataset.window import Window
from basketd.numeric.arrays import Array, Int32s, Record
from basketd.numeric.threads import run_both
from basketd.sales.baskets import Batches
from basketd.settings.mining import Mining

SPARE_CODES = 4096  # never worth reclaiming

Counter = Callable[[list[Segment], int], None]  # is told of history that came (+1) or left (-1)


class Holdings:
    def __init__(
        self,
        mining: Mining,
        catalog: Record | None = None,
        segments: Iterable[Segment] = (),
        scratch: Path | None = None,
    ) -> None:
        self.catalog = Catalog.restore(catalog, mining.exclude) if catalog else Catalog(mining.exclude)
        self.history = History(segments, self.catalog.excluded, scratch)
        self.window = Window(indexed=mining.min_utility != "off")
        self.departed: int = catalog["departed"] if catalog else 0  # baskets that have left the horizon
        self._horizon = Extent(mining.horizon)
        self._reclaim_at = 2 * self.catalog.in_use + SPARE_CODES
        if str(mining.horizon) != "all":
            self._expire(self.history_view().table)

    @property
    def baskets(self) -> int:
        return self.departed + self.history.baskets

    def export_catalog(self) -> Record:
        return self.catalog.export() | {"departed": self.departed}

    def history_view(self) -> HistoryView:
        return self.history.view(self.catalog.excluded)

    def add(self, batches: Batches, leaving_window: list[int], count: Counter, threads: int | None) -> None:
        codes = self.catalog.encode(batches.baskets.ids)
        if (seq := int(batches.table["seq"].max())) > self.catalog.voted_up_to:
            self.catalog.vote(batches.names, codes)
            self.catalog.voted_up_to = seq
        run_both(
            lambda: self._add_to_history(batches, codes, count),
            lambda: self.add_to_window(batches, codes, leaving_window),
            8 * len(batches.baskets.items),
            threads,
        )

    def _add_to_history(self, batches: Batches, codes: Int32s, count: Counter) -> None:
        excluded = self.catalog.excluded
        count(self.history.append(batches, codes, excluded), 1)
        for _, seq, position in batches.withdrawn.tolist():
            count(self.history.withdraw(seq, position, excluded), -1)
        count(self._expire(batches.table), -1)

    def _expire(self, table: Array) -> list[Segment]:
        before = self.history.baskets
        removed = self.history.remove(self._horizon.admit(table), self.catalog.excluded)
        self.departed += before - self.history.baskets
        return removed

    def recall(self, batches: Batches, seqs: list[int]) -> None:
        """These batches had left the horizon, and are about to be added again. Their baskets must not count twice."""
        if seqs:
            baskets, codes = batches.baskets, self.catalog.encode(batches.baskets.ids)
            counted = np.logical_or.reduceat(~self.catalog.excluded[codes][baskets.items], baskets.offsets[:-1])
            recalled = np.repeat(np.isin(batches.table["seq"], seqs), batches.table["baskets"])
            self.departed -= int((counted & recalled).sum() - np.isin(batches.withdrawn[:, 0], seqs).sum())

    def add_to_window(self, batches: Batches, codes: Int32s, leaving: list[int]) -> None:
        """The start of a delivery that is longer than the window is never copied into it."""
        passing = takewhile(set(leaving).__contains__, batches.table["seq"].tolist())
        self.window.append(batches, codes, self.catalog.excluded, skipped=len(list(passing)))
        for _, seq, position in batches.withdrawn.tolist():
            self.window.withdraw(seq, position)
        self.window.remove(leaving)
        self.window.compact(dead_share=0.6)

    def reclaim_codes(self, also_needed: Array) -> None:
        """Free the codes of items that are gone, each time that the catalog has doubled."""
        if self.catalog.in_use < self._reclaim_at:
            return
        needed = self.window.needed_codes(len(self.catalog))
        needed |= self.history.stored_support(self.catalog.excluded) > 0
        needed[also_needed] = True
        if np.count_nonzero(needed) < self.catalog.in_use:
            self.catalog = self.catalog.keeping(needed)
        self._reclaim_at = 2 * self.catalog.in_use + SPARE_CODES
