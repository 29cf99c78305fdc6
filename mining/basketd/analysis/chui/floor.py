"""--min-baskets auto: high enough that a few giant baskets cannot fill the top list, low enough to show pairs."""

import numpy as np

from basketd.dataset.window import WindowView

COMMON_ITEMS = 20
LONG, GIANT = 30, 150  # items in a basket


def automatic_floor(window: WindowView) -> int:
    """The largest of three figures, at least 2 unless no item is in two baskets, and at most 5% of the window.

    Long baskets share many items by chance, and each set that they share earns much. So the floor passes the
    number of giant baskets and, as far as 2% of the window or 20 baskets, the number of long ones. As far as that,
    it also reaches an eighth of the baskets of the 20th commonest item.
    """
    baskets, support, lengths = window.baskets, window.item_support, window.totals.lengths
    if support.max(initial=0) < 2:
        return 1
    common = int(np.partition(support, -COMMON_ITEMS)[-COMMON_ITEMS]) if len(support) >= COMMON_ITEMS else 0
    usual = min(max(common // 8, int(lengths[LONG:].sum()) + 1), max(-(-baskets // 50), 20))
    return max(2, min(max(usual, int(lengths[GIANT:].sum()) + 1), -(-baskets // 20)))
