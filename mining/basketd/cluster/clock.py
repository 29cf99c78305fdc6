"""The order of a chain's baskets: by time, and among equal times by shard. The driver knows it to the minute."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from distributed import Future

from basketd.cluster.workers import Workers
from basketd.numeric.arrays import Array, Int64s, offsets_of
from basketd.settings.mining import MINUTE

STEP = "Putting the baskets in order"


class Moments(NamedTuple):
    """The baskets `offsets[n]:offsets[n + 1]` were sold in the minute, or the second, that begins at `times[n]`."""

    times: Int64s
    offsets: Int64s

    @classmethod
    def joined(cls, parts: list[Moments]) -> Moments:
        times, places = np.unique(np.concatenate([part.times for part in parts]), return_inverse=True)
        baskets = np.bincount(places, np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(times, offsets_of(baskets.astype(np.int64)))

    def time_at(self, positions: Int64s) -> Int64s:
        """The position after the last basket is later than any."""
        return np.append(self.times, np.iinfo(np.int64).max)[self.offsets.searchsorted(positions, "right") - 1]


class Clock:
    """For sorted times that lie on the workers, an array for each shard."""

    def __init__(self, workers: Workers, times: list[Future]) -> None:
        self._workers = workers
        self._times = times
        self._by_shard = workers.each(STEP, _moments, times, split_minutes=np.zeros(0, np.int64))
        self.minutes = Moments.joined(self._by_shard)

    def times_at(self, positions: Int64s) -> Int64s:
        return Moments.joined(self._to_the_second(positions)).time_at(positions)

    def _to_the_second(self, positions: Int64s) -> list[Moments]:
        """By shard, with the minutes of these positions split."""
        return self._workers.each(STEP, _moments, self._times, split_minutes=np.unique(self.minutes.time_at(positions)))

    def share_out(self, positions: Int64s) -> Array:
        """A row for each shard: how many of its baskets come before each of these positions in the whole."""
        is_between_minutes = np.isin(positions, self.minutes.offsets).all()
        by_shard = self._by_shard if is_between_minutes else self._to_the_second(positions)
        times = Moments.joined(by_shard).time_at(positions)
        earlier = np.array([own.offsets[own.times.searchsorted(times)] for own in by_shard])
        tied = np.array([own.offsets[own.times.searchsorted(times, "right")] for own in by_shard]) - earlier
        tied_in_earlier_shards = tied.cumsum(axis=0) - tied
        counts: Array = earlier + (positions - earlier.sum(axis=0) - tied_in_earlier_shards).clip(0, tied)
        return counts


def _moments(times: Int64s, *, split_minutes: Int64s) -> Moments:
    """By the minute, but within the `split_minutes` by the second."""
    minutes = times - times % MINUTE
    moments, starts = np.unique(np.where(np.isin(minutes, split_minutes), times, minutes), return_index=True)
    return Moments(moments, np.append(starts, len(times)))
