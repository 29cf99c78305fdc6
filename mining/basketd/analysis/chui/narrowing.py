"""The part of the window that a filtered search needs. A set's figures and closure depend only on its own baskets."""

from dataclasses import replace

import numpy as np

from basketd.analysis.chui.searching import Goal
from basketd.dataset.window import WindowView
from basketd.dataset.window.lines import Lines
from basketd.numeric.arrays import Bools, Int64s
from basketd.numeric.jit import at, kernel

WORTH_ANOTHER_ROUND = 0.9  # the share of baskets that stayed, at most


def narrowed(window: WindowView, goal: Goal) -> WindowView:
    """Only baskets that hold the required items, and enough common ones for a set of the least size.

    Leaving baskets out makes items rarer, which rules out more baskets.
    """
    part = window.only(window.cover(np.array(goal.required))) if len(goal.required) else window
    while goal.min_size > 1 and (before := part.baskets):
        is_usable = part.item_support >= goal.min_baskets
        is_usable[[code for code in goal.banned if code < len(is_usable)]] = False
        tids = part.tids()
        part = window.only(tids[: _keep_long_baskets(part.lines, tids, is_usable, goal.min_size)])
        if part.baskets > WORTH_ANOTHER_ROUND * before:
            break
    return window if part is window else replace(part, kept_lists=window.lists)


@kernel
def _keep_long_baskets(lines: Lines, tids: Int64s, is_usable: Bools, min_size: int) -> int:
    """Move those with so many usable items to the front of `tids`, and return their number."""
    kept = 0
    for tid in tids:
        usable = 0
        for line in range(lines.offsets[at(tid)], lines.offsets[at(tid + 1)]):
            usable += is_usable[at(lines.items[at(line)])]
        tids[at(kept)] = tid
        kept += usable >= min_size
    return kept
