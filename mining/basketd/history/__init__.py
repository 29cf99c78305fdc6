"""All baskets within the horizon, as items only, in immutable segments of vertical tid-lists."""

from basketd.history.history import History, HistoryView
from basketd.history.segment import Segment

__all__ = ["History", "HistoryView", "Segment"]
