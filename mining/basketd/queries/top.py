"""`top`: the itemsets that earn most in the window."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, NotRequired

import numpy as np

from basketd.analysis.chui import Chuis, Goal, search_window
from basketd.analysis.chui.results import FIRST_PAGES
from basketd.analysis.itemsets import Itemsets
from basketd.dataset.catalog import Catalog
from basketd.errors import BadSetting, OverBudget
from basketd.numeric.arrays import Int64s
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import NOT_KNOWN, Column, Flags, Money, Ratios, Rows
from basketd.output.documents import AdvisedPage, Named
from basketd.output.rows import records
from basketd.queries.parts.crowding import note_crowding
from basketd.queries.parts.itemset_lists import (
    NOTHING_PASSES,
    Sieve,
    columns_and_lifts,
    in_order,
    in_parts,
    item_columns,
    itemsets_of,
    page_of,
    sort_keys,
)
from basketd.queries.parts.metadata import NO_BASKETS, NOT_YET_MINED, chuis_of, page_metadata, within
from basketd.queries.parts.window_figures import owed_to_one_basket, weigh
from basketd.queries.questions import Top
from basketd.sales.money import to_decimal

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

REMEDY = "Narrow it with --with or --max-size, ask for fewer rows, or raise --min-baskets or --min-utility."
WINDOW_HAS_MOVED = "These results are from before a restart, and from an earlier window than the one now held."
COMBINATIONS = 10
GLANCES = (FIRST_PAGES, 4096)  # leading results, among which a filter often finds its page
LONGEST_CHECKED = 8  # a longer set is seldom rarer than all of its subsets


class EarningSet(Named):
    """An itemset's figures in the window. `one_basket` is true where one basket gave over half of the utility."""

    support: int
    utility: Decimal
    lift: Decimal | None
    one_basket: bool | None


class TopAnswer(AdvisedPage):
    """The itemsets that earn most.

    Where fewer than half of a limited page's rows have two or more items, `combinations` holds the best that do, at
    most ten. `suggested_exclusion` names an item that is in most rows and looks like a charge.
    """

    expanded: bool
    itemsets: list[EarningSet]
    combinations: NotRequired[list[EarningSet]]


def top(snapshot: Snapshot, question: Top, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    chuis = chuis_of(snapshot)
    sieve = Sieve.of(catalog, question)
    head = TopAnswer(
        **page_metadata("top", snapshot, chuis=chuis),  # type: ignore[typeddict-item]
        expanded=question.expand,
        itemsets=[],
    )
    if not chuis.window_is_its_own:
        if question.expand or question.sort == "lift":
            raise BadSetting(f"{WINDOW_HAS_MOVED} Leave out --expand and --sort lift until mining has caught up.")
        head["notes"].append(f"{WINDOW_HAS_MOVED} Lifts are not known, and filters look only at the kept sets.")
    needed = question.rows_needed if question.sort == "utility" else None
    goal = _goal(chuis, expand=question.expand)
    head["thresholds"] |= {"min_utility": to_decimal(goal.min_utility), "top_k": goal.top_k}

    found, total = _best(chuis, goal, sieve, needed, budget)
    if question.sort != "utility":
        keys = sort_keys(question.sort, found, chuis.window.item_support, chuis.window.baskets)
        total = len(found)
        found = found.take(in_order(catalog, found, keys, question.rows_needed))
    if not len(found):
        head["notes"].append(_why_empty(snapshot, chuis, sieve, budget))
    rows = page_of(question, len(found), total, head)
    page = found if len(rows) == len(found) else found.take(rows)

    shown = [page]
    if question.end is not None and 2 * np.count_nonzero(page.sizes > 1) < len(page) and sieve.max_size != 1:
        wanted = min(COMBINATIONS, question.end - question.offset)
        shown.append(_add_combinations(head, catalog, chuis, goal, replace(sieve, min_size=2), wanted, budget))
    note_crowding(head, snapshot, shown, sieve.required, "is in", "sets")
    return Answer(head, "itemsets", lambda: _pages(catalog, chuis, page, budget))


def _is_cut(chuis: Chuis) -> bool:
    return chuis.top_k is not None and chuis.count >= chuis.top_k


def _goal(chuis: Chuis, *, expand: bool) -> Goal:
    """Under top k, the threshold in force for expanding is what the last CHUI earns."""
    if not expand:
        return Goal(chuis.min_utility, chuis.min_baskets, chuis.top_k)
    lowest = int(_utility(chuis.unranked()).min()) if _is_cut(chuis) else chuis.min_utility
    return Goal(lowest, chuis.min_baskets, closed=False)


def _best(chuis: Chuis, goal: Goal, sieve: Sieve, needed: int | None, budget: Budget) -> tuple[Itemsets, int | None]:
    """The first `needed` sets that pass the sieve, in rank order, and their number in all if it is known.

    The window is searched only if the kept results may lack some of them.
    """
    cut = min((limit for limit in (needed, goal.top_k) if limit), default=None)
    if goal.closed and sieve.is_open:
        return chuis.ranked(needed), chuis.count
    if not goal.closed and needed and (same := _unchanged_by_expanding(chuis, sieve, needed, budget)) is not None:
        return same, None
    if goal.closed:
        for glance in GLANCES:
            if cut and cut <= glance < chuis.count and len(leading := sieve.sift(chuis.ranked(glance))) >= cut:
                return leading.take(np.arange(cut)), None
        kept = sieve.sift(chuis.unranked())
        if not (_is_cut(chuis) and chuis.window_is_its_own) or (cut and len(kept) >= cut):
            ranked = kept.take(in_order(chuis.catalog, kept, [_utility(kept), kept.support], cut))
            return ranked, None if _is_cut(chuis) else len(kept)
    goal = replace(
        goal,
        top_k=cut,
        required=sieve.required.tolist(),
        banned=sieve.banned.tolist(),
        min_size=sieve.min_size,
        max_size=sieve.max_size,
    )
    with within(budget, REMEDY):
        for bar in _bars(chuis, goal):
            found = search_window(chuis.window, chuis.catalog, replace(goal, min_utility=bar), budget)
            if cut and found.count >= cut:
                break
        return found.ranked(None), None


def _bars(chuis: Chuis, goal: Goal) -> list[int]:
    """Min utilities to try in turn until the page is full. The last is the goal's own.

    From a low bar, the search starts with a bit for nearly every product in each basket of a required item. For a
    common item that is most of its time and memory, and such an item's best sets earn about what the kept ones do.
    """
    last_kept = int(_utility(chuis.unranked()).min()) if goal.closed and len(goal.required) else 0
    return [*(bar for bar in (last_kept // 2, last_kept // 8) if bar > goal.min_utility), goal.min_utility]


def _unchanged_by_expanding(chuis: Chuis, sieve: Sieve, rows: int, budget: Budget) -> Itemsets | None:
    """The first closed sets, if expanding would add none among them. In a large window it seldom does.

    Without losses, a set earns no more than its closure. So any set that could join these rows is one of them less
    some items, in just the same baskets, and then so is one of them less a single item.
    """
    closure_may_not_pass = len(sieve.banned) or sieve.max_size
    if closure_may_not_pass or chuis.window.has_losses:
        return None
    passing = sieve.sift(chuis.ranked(FIRST_PAGES))
    leading = passing.take(np.arange(min(rows, len(passing))))
    utility = _utility(passing)
    is_all = chuis.count <= FIRST_PAGES and not _is_cut(chuis)
    stand_apart = utility[rows - 1] > utility[rows] if len(passing) > rows else is_all
    if not stand_apart or leading.sizes.max(initial=0) > LONGEST_CHECKED:
        return None
    sets = np.split(leading.items, leading.offsets[1:-1])
    subsets = itemsets_of([np.delete(each, place) for each in sets if len(each) > 1 for place in range(len(each))])
    with within(budget, REMEDY):
        support = weigh(chuis.window, subsets, budget).support
    are_rarer = support > np.repeat(leading.support, np.where(leading.sizes > 1, leading.sizes, 0))
    return leading if are_rarer.all() else None


def _utility(itemsets: Itemsets) -> Int64s:
    assert itemsets.utility is not None
    return itemsets.utility


def _pages(catalog: Catalog, chuis: Chuis, itemsets: Itemsets, budget: Budget) -> Iterator[Rows]:
    window = chuis.window
    is_known = chuis.window_is_its_own
    owed = owed_to_one_basket(window, itemsets, budget) if is_known else np.full(len(itemsets), NOT_KNOWN)
    for rows, part in in_parts(itemsets):
        if is_known:
            items, lift = columns_and_lifts(catalog, part, window.item_support, window.baskets)
        else:
            items, lift = item_columns(catalog, part), np.full(len(part), np.nan)
        yield {
            **items,
            "support": Column(part.support),
            "utility": Money(_utility(part)),
            "lift": Ratios(lift),
            "one_basket": Flags(owed[rows]),
        }


def _add_combinations(
    head: TopAnswer, catalog: Catalog, chuis: Chuis, goal: Goal, sieve: Sieve, wanted: int, budget: Budget
) -> Itemsets:
    """Single items often earn most, and would hide what sells together."""
    try:
        best = _best(chuis, goal, sieve, wanted, budget)[0]
    except OverBudget as error:
        best = chuis.ranked(0)
        head["notes"].append(f"The best combinations were not found. {error}")
    else:
        if not len(best):
            lower = "--min-baskets" if chuis.min_baskets > 1 else "--min-utility"
            head["notes"].append(f"No combination of two or more items reaches the thresholds. Try a lower {lower}.")
    head["combinations"] = list(records(next(_pages(catalog, chuis, best, budget))))
    return best


def _why_empty(snapshot: Snapshot, chuis: Chuis, sieve: Sieve, budget: Budget) -> str:
    window = chuis.window
    if chuis.count and not sieve.is_open:
        return NOTHING_PASSES
    if snapshot.stale and not (chuis.seq and chuis.window_is_its_own):
        return NOT_YET_MINED
    if not window.baskets:
        return NO_BASKETS
    if (most := int(window.item_support.max())) < chuis.min_baskets:
        reach = f"No itemset is in {chuis.min_baskets:,} baskets of the window; the most frequent item is in {most:,}."
        return f"{reach} Try --min-baskets {max(1, most // 5)}."
    codes = np.flatnonzero(window.item_support >= chuis.min_baskets)
    singles = Itemsets.of_singles(codes, window.item_support)
    with within(budget, REMEDY):
        best = int(weigh(window, singles, budget).utility.max())
    if best <= 0:
        return "No item in enough baskets earns anything in the window. Check the prices with `basketd preview FILE`."
    earns = f"earns {to_decimal(chuis.min_utility):,}; the best single item earns {to_decimal(best):,}."
    if best >= chuis.min_utility:
        return f"No closed itemset {earns} It is always bought with an item that makes a loss. Try top --expand."
    return f"No itemset {earns} Try --min-utility {to_decimal(max(1, best // 5))}, or --top-k in its place."
