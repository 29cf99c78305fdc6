"""The window and the history as the driver sees them: their totals, and a way to reach their baskets.

They lack whatever would read a basket here, so code that tries fails, and cannot give a wrong answer.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, NamedTuple, cast

import numpy as np
from distributed import Future

from basketd.cluster.loading import SpreadChain
from basketd.cluster.shards import Placing, Selection, Shard, view_of
from basketd.dataset.history import HistoryView, Segment
from basketd.dataset.slicing import history_of, returns_in
from basketd.dataset.spread import Spread
from basketd.dataset.window import WindowView
from basketd.dataset.window.lines import Totals
from basketd.dataset.window.view import Totalled
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.sales.baskets import NO_HOME
from basketd.settings.mining import DAY

SEGMENTED_SHARDS_A_TASK = 8


class Figures(NamedTuple):
    """What the driver knows of some baskets."""

    totals: Totals
    batches: set[int]
    time_range: list[int]  # the first and the last, if there are any
    highest_gain: int
    has_losses: bool
    has_times_of_day: bool

    def plus(self, other: Figures) -> Figures:
        times = sorted(self.time_range + other.time_range)
        return Figures(
            totals=Totals._make(map(np.add, self.totals, other.totals)),
            batches=self.batches | other.batches,
            time_range=times[:1] + times[-1:],
            highest_gain=max(self.highest_gain, other.highest_gain),
            has_losses=self.has_losses or other.has_losses,
            has_times_of_day=self.has_times_of_day or other.has_times_of_day,
        )


def _figures_of(shard: Shard, placing: Placing, *, selection: Selection) -> Figures:
    """A basket of excluded items still gives its batch a time, but it is in no slice."""
    view = view_of(shard, placing, selection)
    tids = np.arange(len(view.gains)) if selection.chosen.is_whole else view.tids()
    starts = placing.batch_starts[selection.first_batch :]
    times = view.times[tids]
    return Figures(
        totals=view.totals,
        batches=set(np.flatnonzero(np.diff(tids.searchsorted(starts - starts[0]))).tolist()),
        time_range=[int(times.min()), int(times.max())] if len(tids) else [],
        highest_gain=int(view.gains.max(initial=0)),
        has_losses=view.has_losses,
        has_times_of_day=view.has_times_of_day,
    )


class SpreadWindow(Spread, Totalled):
    """Stands for a `WindowView`. Its figures are fetched when they are first read."""

    leading = None

    def __init__(self, chain: SpreadChain, selection: Selection, *, partial: bool) -> None:
        self.chain = chain
        self.workers = chain.workers
        self.selection = selection
        self.partial = partial
        self.stores = chain.stores
        self.tills = chain.tills
        self.table = chain.table[selection.first_batch :]

    def start(self, function: Callable[..., object], **common: Any) -> list[Future]:
        """Call `function(view, **common)` with each shard's part of this window."""
        chain = self.chain
        return self.workers.start(
            _on_view, chain.shards, chain.placings, selection=self.selection, function=function, common=common
        )

    def each(self, step: str, function: Callable[..., Any], **common: Any) -> list[Any]:
        return self.workers.results(step, self.start(function, **common))

    @cached_property
    def figures(self) -> Figures:
        columns = self.chain.shards, self.chain.placings
        return reduce(
            Figures.plus, self.workers.stream("Counting the items", _figures_of, *columns, selection=self.selection)
        )

    @cached_property
    def totals(self) -> Totals:  # type: ignore[override]
        return self.figures.totals

    @property
    def batches(self) -> int:
        return len(self.figures.batches)

    @property
    def first_time(self) -> int | None:
        return min(self.figures.time_range, default=None)

    @property
    def last_time(self) -> int | None:
        return max(self.figures.time_range, default=None)

    @property
    def returns(self) -> Array:
        """The RETURN rows of its batches, whatever its slice."""
        rows = self.chain.returns
        first = self.table[0]
        is_of_its_days = (rows["home"] == NO_HOME) & (rows["time"] // DAY >= first["first_time"] // DAY)
        counted: Array = rows[(rows["home"] >= first["seq"]) | is_of_its_days]
        return counted

    @property
    def refunded(self) -> tuple[int, int]:
        rows = returns_in(cast(WindowView, self), self.selection.chosen)
        return -int(rows["utility"].sum()), -int(rows["unmatched"].sum())

    @property
    def has_losses(self) -> bool:
        return self.figures.has_losses

    @property
    def has_times_of_day(self) -> bool:
        return self.figures.has_times_of_day


def _on_view(
    shard: Shard, placing: Placing, *, selection: Selection, function: Callable[..., object], common: dict[str, Any]
) -> object:
    return function(view_of(shard, placing, selection), **common)


class SpreadHistory(Spread):
    """Stands for a `HistoryView` of the baskets of `source`. Supports are the sums of the workers'."""

    leading = None
    known_items_sold = None
    segments = ()  # so that no analysis is told of changes
    items_sold = HistoryView.items_sold
    items_reaching = HistoryView.items_reaching
    count = HistoryView.count

    def __init__(self, source: SpreadWindow) -> None:
        self.source = source
        self.workers = source.workers
        self.table = source.table

    @property
    def baskets(self) -> int:
        return self.source.baskets

    @property
    def item_support(self) -> Int64s:
        return self.source.item_support

    highest_supports = item_support

    @property
    def first_time(self) -> int | None:
        return self.source.first_time

    @property
    def last_time(self) -> int | None:
        return self.source.last_time

    @cached_property
    def parts(self) -> list[list[Future]]:
        """For each task, the segments of a few shards."""
        return self.workers.neighbours("Indexing the baskets", self.source.start(segments_in), SEGMENTED_SHARDS_A_TASK)

    def count_ragged(self, offsets: Int64s, items: Array) -> Int64s:
        codes, paths = (array.astype(np.int32) for array in np.unique(items, return_inverse=True))
        counts = np.where(np.diff(offsets), 0, self.baskets)
        self.add_supports(codes, offsets, paths, counts, self.workers.budget)
        return counts

    def add_supports(self, codes: Int32s, offsets: Int64s, paths: Int32s, counts: Int64s, budget: Budget) -> None:
        step = f"Counting sets of up to {np.diff(offsets).max(initial=0)} items"
        itemsets = {"codes": codes, "offsets": offsets - offsets[0], "paths": paths[offsets[0] : offsets[-1]]}
        for supports in self.workers.stream(step, _supports, self.parts, **itemsets):
            counts += supports


def segments_in(view: WindowView) -> tuple[Segment, ...]:
    return history_of(view).segments


def _supports(shards: list[tuple[Segment, ...]], *, codes: Int32s, offsets: Int64s, paths: Int32s) -> Int32s:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for segments in shards:
        for segment in segments:
            segment.count(codes, offsets, paths, counts)
    return counts.astype(np.int32)
