"""All baskets that are kept in full: those of the window, and the older ones that the log still has."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Protocol

import numpy as np

from basketd.dataset.catalog import Catalog, Coding, Entries
from basketd.dataset.view import DatasetView
from basketd.dataset.window import Window, WindowView
from basketd.sales.baskets import Batches
from basketd.sales.batching import select

KEPT_IN_MEMORY = 1_000_000  # baskets, beside the window's
DELIVERY_OVERHEAD = 20  # what an object of batches weighs, in baskets


class LogPart(NamedTuple):
    first_seq: int  # the log has no batch before this one
    batches: Iterable[Batches]  # in their order


class BatchLog(Protocol):
    """Where whole batches can be read again. Any thread may ask."""

    def reading(self, after: int, up_to: int) -> AbstractContextManager[LogPart]:
        """Those with seqs in that range that it has at one moment."""


class MemoryLog:
    """The log of a stream that has no store."""

    def __init__(self) -> None:
        self._entries: list[Batches] = []
        self._weight = 0

    def append(self, batches: Batches, window: WindowView) -> None:
        """`window` is the latest that was seen. Nothing that it holds is dropped.

        The oldest entries before it are let go of, a quarter of the allowance at a time.
        """
        self._entries.append(batches)
        self._weight += len(batches.baskets) + DELIVERY_OVERHEAD
        if self._weight <= KEPT_IN_MEMORY * 5 // 4 + window.baskets + DELIVERY_OVERHEAD * window.batches:
            return
        needed_from = window.table["seq"].min() if window.batches else 0
        dropped = 0
        for oldest in self._entries:
            weight = len(oldest.baskets) + DELIVERY_OVERHEAD
            if self._weight - weight < KEPT_IN_MEMORY or oldest.table["seq"].max() >= needed_from:
                break
            self._weight -= weight
            dropped += 1
        self._entries = self._entries[dropped:]

    def reading(self, after: int, up_to: int) -> AbstractContextManager[LogPart]:
        entries = self._entries
        found = []
        for batches in reversed(entries):
            seqs = batches.table["seq"]
            if seqs[-1] <= after:
                break
            if seqs[0] <= up_to:
                found.append(select(batches, (seqs > after) & (seqs <= up_to)))
        return nullcontext(LogPart(int(entries[0].table["seq"][0]) if entries else 1, reversed(found)))


class KeptBaskets:
    """A second, longer window. It is filled when it is first asked for, and from then on reads only new batches."""

    def __init__(self, log: BatchLog | None = None, *, has_horizon: bool = False) -> None:
        """Without a log, only the window is kept."""
        self._log = log
        self._has_horizon = has_horizon
        self._lock = threading.Lock()
        self._window: Window | None = None
        self._entries: Entries | None = None  # of the catalog whose codes it holds
        self._seq = 0
        self._first_seq = 0

    def view(self, data: DatasetView) -> WindowView:
        """What was kept when `data` was the latest view, as far as the log still has it."""
        if self._log is None or data.history.baskets <= data.window.baskets:
            return data.window
        with self._lock:
            window = self._window
            self._window = None  # it is wrong if reading fails halfway
            if window is None or data.seq < self._seq or data.catalog.entries is not self._entries:
                window = Window(indexed=False)
                self._seq = self._first_seq = 0
            with self._log.reading(after=self._seq, up_to=data.seq) as (first_seq, logged):
                for batches in logged:
                    coding = _coding(data.catalog, batches.baskets.ids)
                    amended = _coding(data.catalog, batches.amendments.lines.ids) if batches.amendments else coding
                    window.update(batches, coding, amended, leaving=[])
            window.remove(self._leaving(window, data, first_seq))
            window.compact(dead_share=0.2)
            self._window = window
            self._entries = data.catalog.entries
            self._seq = data.seq
            return window.view(len(data.catalog), partial=False)

    def _leaving(self, window: Window, data: DatasetView, first_seq: int) -> list[int]:
        """The batches that the log has dropped or that are beyond the horizon, unless the window holds them."""
        if first_seq == self._first_seq and not self._has_horizon:
            return []
        self._first_seq = first_seq
        seqs = np.array(window.seqs, np.int64)
        is_leaving = seqs < first_seq
        if self._has_horizon:
            is_leaving |= ~np.isin(seqs, data.history.table["seq"])
        leaving: list[int] = np.setdiff1d(seqs[is_leaving], data.window.table["seq"]).tolist()
        return leaving


def _coding(catalog: Catalog, ids: list[str]) -> Coding:
    """An id that the catalog has forgotten is in no basket that stays, so it is left out like an excluded one."""
    codes = catalog.codes_of(ids)
    return Coding(codes, (codes < 0) | catalog.entries.excluded[codes], len(catalog))
