"""Nearly equal orders that hide among other long baskets, where the window's totals cannot show them.

They share countless sets, which all earn about the same, so no bound cuts the search short. They are found by peeling:
drop the items that few long baskets hold, and the baskets that this leaves short, until nothing changes. A shop's
ordinary trolleys fall apart. Repeated orders hold each other up.
"""

from typing import NamedTuple

import numpy as np

from basketd.analysis.chui.floor import ALIKE_SHARE, above_long_sets
from basketd.dataset.spread import basket_pass
from basketd.dataset.window import WindowView
from basketd.dataset.window.lines import GIANT_BASKET, LONG_BASKET
from basketd.numeric.arrays import Int32s, Int64s, lowest_leaving, take_rows


class Core(NamedTuple):
    """The lines that are left."""

    baskets: Int64s  # by line: its basket's number
    items: Int32s

    @property
    def support(self) -> Int64s:
        """By code, up to the highest that is left."""
        return np.bincount(self.items)

    def support_beside(self, code: int) -> Int64s:
        """The same in the baskets that hold this item."""
        return np.bincount(self.items[np.isin(self.baskets, self.baskets[self.items == code])])

    def peeled(self, fewest: int) -> "Core":
        """The most lines such that each item is in `fewest` baskets, and each basket is long."""
        baskets, items = self
        while len(items):
            stays = np.bincount(items)[items] >= fewest
            stays &= np.bincount(baskets, stays)[baskets] >= LONG_BASKET
            if stays.all():
                break
            baskets = baskets[stays]
            items = items[stays]
        return Core(baskets, items)


def _is_repeated(core: Core) -> bool:
    """Whether a common item's baskets are much alike, but not equal. Equal ones make just one closed set."""
    common = int(np.argsort(core.support, kind="stable")[-LONG_BASKET])
    support = core.support_beside(common)
    comes_and_goes = (support > ALIKE_SHARE * support[common]) & (support < support[common])
    return int(comes_and_goes.sum()) >= LONG_BASKET


class RepeatedOrders:
    """Raises the automatic floor above them. The result depends on the window alone.

    A new basket adds at most one to a core's supports. So where none came near the floor, the window is not read again
    until enough baskets have come to change that.
    """

    def __init__(self) -> None:
        self._no_core_at: int | None = None  # a support at which peeling is known to leave nothing

    def absorb(self, new_baskets: int | None) -> None:
        """None stands for any change."""
        known = self._no_core_at
        self._no_core_at = None if known is None or new_baskets is None else known + new_baskets

    def floor(self, window: WindowView, floor: int) -> int:
        if (self._no_core_at is not None and self._no_core_at <= floor) or above_long_sets(window) <= floor:
            return floor
        fewest = max(floor // 2, 1)
        core = long_baskets(window, fewest).peeled(fewest)
        self._no_core_at = None if core.support.any() else fewest
        fewest = floor
        while (core := core.peeled(fewest)).support.any():
            if _is_repeated(core):
                return lowest_leaving(LONG_BASKET - 1, core.support)
            fewest += 1 + fewest // 4
        return floor


@basket_pass
def long_baskets(window: WindowView, fewest: int) -> Core:
    """With just the items that `fewest` of them hold. Giant baskets have a rule of their own."""
    sizes = np.diff(window.offsets)
    is_present = window.lines.left_at > window.version
    tids = np.flatnonzero(is_present & (sizes >= LONG_BASKET) & (sizes < GIANT_BASKET))
    items = window.items[take_rows(window.offsets, tids)[1]]
    is_common = (window.totals.long_support - window.totals.giant_support >= fewest)[items]
    return Core(np.repeat(np.arange(len(tids)), sizes[tids])[is_common], items[is_common])
