"""Unnamed tills, or shifts, go through the same numbers on one day. A file that seems to hold several is refused.

A bar's tabs also come back later in the file, but they close in no order. A second round of numbers counts up.
"""

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.reading.columns.baskets.receipts import LEAST_STEPS, share_counted_up
from basketd.reading.columns.roles import columns_flag
from basketd.reading.columns.sale_lines import LineKind, Lines
from basketd.reading.context import ReadContext
from basketd.reading.formats.cells import Column
from basketd.reading.questions import Ambiguity
from basketd.sales.baskets import LONGEST_CHECKOUT, NO_TIME
from basketd.settings.mining import DAY, HOUR

LONGEST_SHOP = HOUR  # a customer's lines that lie further apart may be two visits
RECURRING_SHARE = 0.2  # of the baskets; below this, numbers that recur are taken for chance
IN_ORDER = 0.9  # of the steps from one recurring number to the next
FEW_ITEMS = 3  # each of so few may be all that one till sold
SECOND_ROUND = "goes through the same numbers again"


def check_one_round_a_day(
    context: ReadContext, lines: Lines, times: Int64s, spans: Int32s, first_rows: Array, last_rows: Array
) -> None:
    """The arrays have a row for each basket, in the order of their first lines."""
    assert isinstance(lines.basket, Column)
    comes_back = _have_others_between(first_rows, last_rows) & (lines.till is None)
    if not (comes_back.any() or spans.any()):
        return
    has_clock = bool((times[times != NO_TIME] % DAY).any() or spans.any())
    if has_clock:
        comes_back &= spans >= 60
    stays_open = (spans > LONGEST_SHOP) | ((spans > LONGEST_CHECKOUT) & _have_others_between(times, times + spans))
    is_in_order_of_time = _count_up(lines, stays_open, last_rows, times + spans, by_row=False)
    is_in_order_of_rows = _count_up(lines, comes_back, last_rows, times.clip(min=0) // DAY * DAY, by_row=True)
    if not (is_in_order_of_time or (is_in_order_of_rows and not _is_sorted_by(lines.item))):
        return
    header = lines.basket.header
    cause = f"{header} {SECOND_ROUND}, as with a second shift or another till"
    if has_clock and lines.time:
        likeliest = f"{header}+{lines.time.header}"
        remedy = f"To keep those apart, set {columns_flag('basket', likeliest)}"
    else:
        likeliest = header
        remedy = "To keep those apart, export a column for the till, or push each till's sales with --till"
    remedy += f"; if they are the same receipts, set {columns_flag('basket', header)}."
    raise Ambiguity(context, cause, remedy, columns={"basket": likeliest})


def _count_up(lines: Lines, is_chosen: Bools, last_rows: Array, ends: Int64s, *, by_row: bool) -> bool:
    """Whether enough baskets are chosen, and end in the order of their numbers. One that ends in a refund is not."""
    if lines.kinds is not None:
        is_chosen = is_chosen & (lines.kinds[last_rows] == LineKind.SALE)
    if lines.quantity:
        is_chosen = is_chosen & (lines.quantity.mantissas[lines.quantity.codes[last_rows]] > 0)
    if np.count_nonzero(is_chosen) < RECURRING_SHARE * len(is_chosen):
        return False
    least_steps = LEAST_STEPS if lines.till else 1
    share = share_counted_up(lines, last_rows[is_chosen], ends[is_chosen], least_steps=least_steps, by_row=by_row)
    return (share or 0) > IN_ORDER


def _have_others_between(firsts: Array, lasts: Array) -> Bools:
    """Which of these ranges hold the first or the last of another."""
    if (lasts[:-1] <= firsts[1:]).all():
        return np.zeros(len(firsts), np.bool_)
    edges = np.sort(np.concatenate([firsts, lasts]))
    return np.asarray(edges.searchsorted(lasts) > edges.searchsorted(firsts, "right"))


def _is_sorted_by(item: Column) -> bool:
    """Such a list goes through the receipts once for each item."""
    runs = 1 + np.count_nonzero(np.diff(item.codes))
    return bool(FEW_ITEMS < runs < len(item.codes) and runs == len(np.unique(item.codes)))
