"""--min-baskets auto: low enough to show combinations, and high enough that giant baskets cannot fill the top list."""

from basketd.dataset.window import WindowView
from basketd.dataset.window.lines import GIANT_BASKET, LONG_BASKET
from basketd.numeric.arrays import Int64s, lowest_leaving

COMMON_ITEMS = 20
ALIKE_SHARE = 1 / 3


def automatic_floor(window: WindowView) -> int:
    """The largest of three figures, at least 2, and at most the support of the commonest item."""
    floor = max(2, _usual_support(window), _above_giant_sets(window), _above_repeated_orders(window))
    return min(floor, int(_highest(window, window.item_support).max(initial=1)))


def _highest(window: WindowView, supports: Int64s) -> Int64s:
    return supports if window.leading is None else supports[window.leading]


def _usual_support(window: WindowView) -> int:
    """A combination should not be rare beside the shop's usual products."""
    common = lowest_leaving(COMMON_ITEMS - 1, _highest(window, window.item_support)) - 1
    return min(common // 8, max(-(-window.baskets // 50), 20))


def _above_giant_sets(window: WindowView) -> int:
    """Giant baskets share many items by chance, and each of the countless sets that they share earns much.

    A set of 40 items lies only in baskets that long. If fewer than 40 items reach the floor in those, no such set does.
    """
    return lowest_leaving(GIANT_BASKET - 1, _highest(window, window.totals.giant_support))


def above_long_sets(window: WindowView) -> int:
    """The same for sets of 20. In a supermarket that would leave hardly a pair."""
    return lowest_leaving(LONG_BASKET - 1, _highest(window, window.totals.long_support))


def _above_repeated_orders(window: WindowView) -> int:
    """No set of 20 may reach the floor if the long baskets are much alike."""
    floor = above_long_sets(window)
    return floor if floor - 1 > ALIKE_SHARE * window.totals.long_baskets[0] else 1
