"""The baskets of the sliding window with their utilities, and each item's CH-List."""

from basketd.window.view import WindowView
from basketd.window.window import Changes, Window

__all__ = ["Changes", "Window", "WindowView"]
