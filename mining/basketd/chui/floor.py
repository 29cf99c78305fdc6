"""--min-baskets auto."""

from basketd.window import WindowView


def automatic_floor(window: WindowView) -> int:
    return max(min(2, window.baskets), -(-window.baskets // 50), 1)
