"""A window that is made from another, and keeps up with it at the cost of what came and left."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from basketd.dataset.window.index import Index
from basketd.dataset.window.lines import STAYING, ChLists, Lines
from basketd.dataset.window.totals import RunningTotals
from basketd.dataset.window.view import Moment, WindowView
from basketd.numeric.arrays import Int64s, take_rows


class Follower(ABC):
    """Its baskets have the tids and versions of the source's. A subclass says which lines they hold.

    Its views stay true, as a window's do. If the source has moved its baskets, or is older than the last, it starts
    again.
    """

    def __init__(self) -> None:
        self._seen: Moment | None = None  # of the source
        self._start_again()

    def _start_again(self) -> None:
        self._layout = object()
        self._totals = RunningTotals()
        self._index: Index | None = None

    @abstractmethod
    def _extended(self, source: WindowView, first: int) -> Lines:
        """Its lines, with the source's baskets from the tid `first` on. The array `left_at` must be its own."""

    def _follow(self, source: WindowView, codes: int) -> WindowView:
        """`codes` is the number of its items."""
        seen = self._seen
        self._seen = None  # until this has succeeded
        changes = source.changes_since(seen)
        first = seen.tids if seen and changes else 0
        if not first:
            self._start_again()
        lines = self._extended(source, first)
        came = first + np.flatnonzero(lines.left_at[first:])
        self._totals.cover(codes)
        self._totals.count(lines, came, 1)
        if changes:
            left = changes.left[lines.left_at[changes.left] == STAYING]
            lines.left_at[left] = source.version
            self._totals.count(lines, left, -1)
        view = replace(
            source,
            lines=lines,
            layout=self._layout,
            totals=self._totals.copy(),
            leading=self._totals.leading(),
            kept_lists=self._lists(lines, came, codes) if first else None,
        )
        self._seen = source.moment
        return view

    def _lists(self, lines: Lines, came: Int64s, codes: int) -> ChLists:
        """They are kept from the second view on, since many a level or slice is asked about only once."""
        items, added = np.unique(lines.items[take_rows(lines.offsets, came)[1]], return_counts=True)
        if not (self._index and self._index.extend(lines, came, items, added)):
            self._index = Index(lines, np.flatnonzero(lines.left_at == STAYING), self._totals.support)
        return self._index.view(codes)
