"""All baskets within the horizon, as items only, in immutable segments of vertical tid-lists."""

from basketd.dataset.history.history import History, HistoryChange, HistoryView
from basketd.dataset.history.segment import Segment

__all__ = ["History", "HistoryChange", "HistoryView", "Segment"]
