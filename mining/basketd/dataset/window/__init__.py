"""The baskets of the sliding window with their utilities, and each item's CH-List."""

from basketd.dataset.window.view import WindowChanges, WindowView
from basketd.dataset.window.window import Window

__all__ = ["Window", "WindowChanges", "WindowView"]
