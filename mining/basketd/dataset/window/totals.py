"""The window's totals as baskets come and leave."""

import numpy as np

from basketd.dataset.window.lines import GIANT_BASKET, Lines, Totals, tally
from basketd.numeric.arrays import Int64s, take_rows, union_of
from basketd.numeric.counters import Counters

SUPPORT, TWU, LONG_SUPPORT, GIANT_SUPPORT = range(4)  # the totals by code, in their order
LEADING_ITEMS = GIANT_BASKET  # --min-baskets auto looks no further down


class RunningTotals:
    """The `Totals` that the window writes, and copies of them for its views."""

    def __init__(self) -> None:
        self._by_code = Counters(rows=4)
        self._overall = np.zeros((3, 1), np.int64)

    @property
    def support(self) -> Int64s:
        support: Int64s = self._by_code.rows[SUPPORT]
        return support

    def cover(self, codes: int) -> None:
        self._by_code.covering(codes)

    def count(self, lines: Lines, tids: Int64s, sign: int) -> None:
        tally(lines, tids, sign, Totals(*self._by_code.rows, *self._overall))
        is_small = self._by_code.is_small_change(len(tids))
        self._by_code.changed(lines.items[take_rows(lines.offsets, tids)[1]] if is_small else None)

    def copy(self) -> Totals:
        return Totals(*self._by_code.copy(), *self._overall.copy())

    def leading(self) -> Int64s | None:
        """As `WindowView.leading`."""
        rows = SUPPORT, LONG_SUPPORT, GIANT_SUPPORT
        support, long, giant = (self._by_code.leaders(row, LEADING_ITEMS) for row in rows)
        return None if support is None or long is None or giant is None else union_of(support, long, giant)
