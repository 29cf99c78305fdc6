"""`Purchases` whose baskets lie on the workers: a run of some baskets in the order of their times."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from basketd.analysis.purchases import BANDS, Purchases, bands_of
from basketd.cluster.clock import Clock
from basketd.cluster.shards import Placing, Selection, Shard, in_time_order, view_of_rows
from basketd.cluster.views import SpreadWindow
from basketd.dataset.spread import Spread, counterpart_of
from basketd.numeric.arrays import Array, Bools, Int64s, take_rows

STEP = "Looking for bundles"


class Listed(NamedTuple):
    """Some of a shard's baskets, in the order of their times."""

    rows: Int64s
    times: Int64s


@dataclass(frozen=True, eq=False)
class Sequence:
    """The baskets of a window that pass some tests, with a `Listed` for each shard."""

    window: SpreadWindow
    listed: list[Future]

    @cached_property
    def clock(self) -> Clock:
        workers = self.window.workers
        return Clock(workers, workers.start(_times_of, self.listed))


def _times_of(listed: Listed) -> Int64s:
    return listed.times


class BandFigures(NamedTuple):
    """Those of parts add up."""

    baskets_by_size: Int64s
    support: Array  # by code and band

    def plus(self, other: BandFigures) -> BandFigures:
        shorter, longer = sorted((self.baskets_by_size, other.baskets_by_size), key=len)
        return BandFigures(longer + np.pad(shorter, (0, len(longer) - len(shorter))), self.support + other.support)


@dataclass(frozen=True)
class SpreadHolders:
    """Stands for the `Holders` of these items, which each worker lists for its own baskets."""

    codes: Array

    def take(self, slots: Array) -> SpreadHolders:
        return SpreadHolders(self.codes[slots])


class SpreadPurchases(Purchases, Spread):
    """Of each shard's part of the sequence, the baskets from `starts` to `ends`. It has no arrays by basket."""

    def __init__(self, sequence: Sequence, starts: Int64s, ends: Int64s) -> None:
        self.sequence = sequence
        self.starts = starts
        self.ends = ends
        self.workers = sequence.window.workers
        self.codes = len(sequence.window.item_support)

    def start(self, function: Callable[..., object], **common: Any) -> list[Future]:
        """Call `function(purchases, **common)` with each shard's part, unless that is empty."""
        window = self.sequence.window
        columns = window.chain.shards, window.chain.placings, self.sequence.listed, self.starts, self.ends
        filled = np.flatnonzero(self.ends > self.starts)
        rows = ([column[shard] for shard in filled] for column in columns)
        return self.workers.start(_on_purchases, *rows, selection=window.selection, function=function, common=common)

    def stream(self, function: Callable[..., object], **common: Any) -> Iterator[Any]:
        """The results of `start`, in any order."""
        return (result for _, result in self.workers.as_they_end(STEP, self.start(function, **common)))

    def __len__(self) -> int:
        return int((self.ends - self.starts).sum())

    def take(self, baskets: Array | slice) -> SpreadPurchases:
        assert isinstance(baskets, slice)
        start, end, _ = baskets.indices(len(self))
        places = self.starts.sum() + np.array([start, max(start, end)])
        return SpreadPurchases(self.sequence, *self.sequence.clock.share_out(places).T) if len(self) else self

    def between(self, start: int | None, end: int | None) -> SpreadPurchases:
        limits = np.iinfo(np.int64)
        times = np.array([limits.min if start is None else start, limits.max if end is None else end])
        starts, ends = np.array(self.workers.each(STEP, _places_of, self.sequence.listed, times=times)).T
        starts = starts.clip(self.starts, self.ends)
        return SpreadPurchases(self.sequence, starts, ends.clip(starts, self.ends))

    def joined(self, later: Purchases) -> SpreadPurchases:
        assert isinstance(later, SpreadPurchases)
        assert later.sequence is self.sequence
        assert (later.starts == self.ends).all()
        return SpreadPurchases(self.sequence, self.starts, later.ends)

    def sort_during(self, work: Callable[[], object], threads: int | None) -> None:
        """The workers sort their own baskets."""
        work()

    def filtered(self, test: Callable[[Purchases], Bools], *parts: Purchases) -> list[SpreadPurchases]:
        """Of each of these runs of the same sequence, the baskets that pass a test."""
        runs = [part for part in parts if isinstance(part, SpreadPurchases)]
        edges = np.array([edge for run in runs for edge in (run.starts, run.ends)]).T
        window = self.sequence.window
        columns = window.chain.shards, window.chain.placings, self.sequence.listed
        passing = self.workers.start(_passing, *columns, selection=window.selection, test=test)
        sequence = Sequence(window, self.workers.start(_kept, self.sequence.listed, passing))
        edges = np.array(self.workers.each(STEP, _kept_before, passing, list(edges))).T
        return [SpreadPurchases(sequence, starts, ends) for starts, ends in zip(edges[::2], edges[1::2], strict=True)]

    @cached_property
    def _time_range(self) -> Int64s:
        return np.concatenate(self.workers.each(STEP, _end_times, self.sequence.listed, self.starts, self.ends))

    @cached_property
    def first_time(self) -> int:
        return int(self._time_range.min())

    @cached_property
    def newest_time(self) -> int:
        return int(self._time_range.max())

    def time_at(self, place: int) -> int:
        return int(self.sequence.clock.times_at(self.starts.sum() + np.array([place % len(self)]))[0])

    @cached_property
    def _figures(self) -> BandFigures:
        none = BandFigures(np.zeros(3, np.int64), np.zeros((self.codes, BANDS), np.int64))
        return reduce(BandFigures.plus, self.stream(_band_figures), none)

    @cached_property
    def support(self) -> Int64s:
        support: Int64s = self._figures.support.sum(axis=1)
        return support

    @cached_property
    def lines(self) -> int:
        return int(self.support.sum())

    @cached_property
    def baskets_by_size(self) -> Int64s:
        return self._figures.baskets_by_size

    @cached_property
    def baskets_by_band(self) -> Int64s:
        by_size = self.baskets_by_size[1:]
        return np.bincount(bands_of(np.arange(len(by_size)) + 1), by_size, BANDS).astype(np.int64)

    @cached_property
    def spreads(self) -> Array:
        support = self._figures.support
        baskets = self.baskets_by_band.clip(1)
        spreads: Array = (support.sum(axis=0) - (support**2).sum(axis=0) / baskets) / baskets
        return spreads

    def holders(self, codes: Array) -> Any:
        return SpreadHolders(codes)

    def by_band(self, holders: Any) -> Array:
        counts: Array = self._figures.support[holders.codes].astype(np.float64)
        return counts


@counterpart_of(Purchases.of)
def _purchases_of(window: SpreadWindow) -> SpreadPurchases:
    chain = window.chain
    listed = window.workers.start(_listed, chain.shards, chain.placings, selection=window.selection)
    ends = np.array(window.workers.each(STEP, _length, listed))
    return SpreadPurchases(Sequence(window, listed), np.zeros_like(ends), ends)


def _listed(shard: Shard, placing: Placing, *, selection: Selection) -> Listed:
    rows = in_time_order(shard)[placing.batch_starts[selection.first_batch] :]
    view = view_of_rows(shard, placing, selection, rows)
    tids = view.tids()
    return Listed(rows[tids], view.times[tids])


def _length(listed: Listed) -> int:
    return len(listed.rows)


def _places_of(listed: Listed, *, times: Int64s) -> Int64s:
    return listed.times.searchsorted(times)


def _end_times(listed: Listed, start: int, end: int) -> Int64s:
    return listed.times[[start, end - 1] if end > start else []]


def _passing(
    shard: Shard, placing: Placing, listed: Listed, *, selection: Selection, test: Callable[[Purchases], Bools]
) -> Bools:
    return test(Purchases.of(view_of_rows(shard, placing, selection, listed.rows)))


def _kept(listed: Listed, passes: Bools) -> Listed:
    return Listed(listed.rows[passes], listed.times[passes])


def _kept_before(passes: Bools, edges: Int64s) -> Int64s:
    return np.flatnonzero(passes).searchsorted(edges)


def _on_purchases(
    shard: Shard,
    placing: Placing,
    listed: Listed,
    start: int,
    end: int,
    *,
    selection: Selection,
    function: Callable[..., object],
    common: dict[str, Any],
) -> object:
    return function(Purchases.of(view_of_rows(shard, placing, selection, listed.rows[start:end])), **common)


def _band_figures(purchases: Purchases) -> BandFigures:
    view = purchases.view
    cells = view.items[take_rows(view.offsets, purchases.tids)[1]] * BANDS + np.repeat(purchases.bands, purchases.sizes)
    support = np.bincount(cells, minlength=purchases.codes * BANDS).astype(np.int32).reshape(-1, BANDS)
    return BandFigures(purchases.baskets_by_size, support)
