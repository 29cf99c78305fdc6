"""What a level or a slice carries from one snapshot to the next, so that its next question costs what changed."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from basketd.analysis.protocol import Analysis, Result
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryChange, Segment
from basketd.dataset.levels import GroupCatalog, GroupedWindow, grouped_history
from basketd.dataset.slicing import SlicedHistory, SlicedWindow
from basketd.dataset.view import DatasetChanges, DatasetView
from basketd.dataset.window.view import Moment, WindowView
from basketd.errors import OverBudget
from basketd.numeric.budget import Budget
from basketd.settings.scope import Slice


class FollowedAnalysis:
    """An analysis that is shown a view only when a question needs it, and then catches up."""

    def __init__(self) -> None:
        self._analysis: Analysis[Any] | None = None
        self._seq = 0  # of the view that it last saw
        self._segments: tuple[Segment, ...] = ()  # of that view's history
        self._moment: Moment | None = None  # and of its window
        self._lock = threading.Lock()

    def mine(self, start: Callable[[], Analysis[Any]], data: DatasetView, budget: Budget) -> Result:
        """What a cancelled search had done serves the next one."""
        with budget.holding(self._lock):
            if data.seq < self._seq:  # a slower thread's view may lack items that the analysis knows
                self._analysis = None
            analysis = self._analysis or start()
            changes = self._changes(data) if self._analysis else DatasetChanges(history=[], window=None)
            self._analysis = None  # it is wrong if absorbing fails halfway
            analysis.absorb(data, changes, budget.threads)
            self._analysis = analysis
            self._seq = data.seq
            self._segments = data.history.segments
            self._moment = data.window.moment
            try:
                result: Result = analysis.mine(data, budget)
            except OverBudget:
                self._analysis = None
                raise
            return result

    def _changes(self, data: DatasetView) -> DatasetChanges:
        now = {segment.key: segment for segment in data.history.segments}
        before = {segment.key: segment for segment in self._segments}
        history = [HistoryChange(now[key], +1) for key in now if key not in before]
        history += [HistoryChange(before[key], -1) for key in before if key not in now]
        return DatasetChanges(history=history, window=data.window.changes_since(self._moment))


class FollowedWindow:
    """A level and slice of the window, or of all that is kept."""

    def __init__(self, chosen: Slice) -> None:
        self._sliced = SlicedWindow(chosen)
        self._grouped = GroupedWindow()
        self._lock = threading.Lock()

    def follow(self, source: WindowView, catalog: Catalog) -> WindowView:
        """Slice first, so that fewer lines are grouped."""
        with self._lock:
            baskets = self._sliced.follow(source)
            return self._grouped.follow(baskets, catalog.members) if isinstance(catalog, GroupCatalog) else baskets


class FollowedScope:
    """The baskets and analyses of one level and slice, for as long as the items keep their codes."""

    def __init__(self, chosen: Slice) -> None:
        self.analyses: defaultdict[Hashable, FollowedAnalysis] = defaultdict(FollowedAnalysis)
        self.kept = FollowedWindow(replace(chosen, from_=None))  # for a question that looks at the period before
        self._chosen = chosen
        self._window = FollowedWindow(chosen)
        self._sliced_history = SlicedHistory(chosen)
        self._grouped_segments: dict[str, Segment] = {}  # by the key of the original
        self._lock = threading.Lock()

    def view(self, whole: DatasetView, kept: Callable[[], WindowView], catalog: Catalog, budget: Budget) -> DatasetView:
        with budget.holding(self._lock):
            window = self._window.follow(kept() if self._chosen.is_dated else whole.window, catalog)
            history = whole.history if self._chosen.is_whole else self._sliced_history.follow(whole.history, kept())
            if isinstance(catalog, GroupCatalog):
                history = grouped_history(history, catalog.members, self._grouped_segments, budget)
        return DatasetView(seq=whole.seq, catalog=catalog, history=history, window=window)
