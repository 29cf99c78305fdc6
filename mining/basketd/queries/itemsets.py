"""`itemsets`: one of the three borders, or the frequent itemsets that they stand for."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, NotRequired

import numpy as np

from basketd.analysis.itemsets import Itemsets, joined
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryView
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows
from basketd.output.documents import Named, PageMetadata
from basketd.output.text import counted
from basketd.queries.parts.frequent_lists import FrequentLists
from basketd.queries.parts.infrequent_page import first_infrequent
from basketd.queries.parts.itemset_lists import (
    NOTHING_PASSES,
    Sieve,
    columns_and_lifts,
    in_order,
    in_parts,
    page_of,
    sort_keys,
)
from basketd.queries.parts.metadata import (
    NO_BASKETS,
    NOT_YET_MINED,
    borders_of,
    countable_borders,
    page_metadata,
    within,
)
from basketd.queries.questions import Listing

if TYPE_CHECKING:
    from basketd.analysis.ndi import Borders
    from basketd.stream.snapshot import Snapshot

BYTES_A_ROW = 56  # while a border is listed; IFS is mostly pairs that the miner does not spell out
FIRST_ROWS = 100_000  # of IFS, which are found without listing it
BORDER_REMEDY = "Ask for fewer rows, or raise --min-support. `basketd support ITEM...` gives any one itemset's figures."
REMEDY = "Ask for less with --max-size, --without or --limit, leave out --sort, or raise --min-support."


class CountedSet(Named):
    """An itemset with its support and lift in history."""

    support: int
    lift: Decimal


class ItemsetsAnswer(PageMetadata):
    """The itemsets of the chosen `set`. There is an `error` only if a streamed list ran out of budget."""

    set: str
    closed: bool
    maximal: bool
    itemsets: list[CountedSet]
    error: NotRequired[str]


def listing(snapshot: Snapshot, question: Listing, budget: Budget) -> Answer:
    return (_frequent if question.set == "frequent" else _border)(snapshot, question, budget)


def _border(snapshot: Snapshot, question: Listing, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    borders = countable_borders(snapshot) if question.set == "ifs" else borders_of(snapshot)
    sieve = Sieve.of(catalog, question)
    sort = question.sort or "support"
    head = _head(snapshot, borders, question)
    with within(budget, BORDER_REMEDY):
        if question.set == "ifs" and question.rows_needed and question.rows_needed <= FIRST_ROWS:
            found = first_infrequent(catalog, borders, sieve, sort, question.rows_needed, budget)
            total = borders.counts["ifs"] if sieve.is_open else None
        else:
            budget.afford(borders.counts[question.set] * BYTES_A_ROW)
            found = sieve.sift(borders.listing(question.set))
            total = len(found)
    order = in_order(
        catalog, found, sort_keys(sort, found, borders.item_support, borders.baskets), question.rows_needed
    )
    if not len(found):
        head["notes"].append(_why_no_border(snapshot, borders, question.set))
    return _page(catalog, borders.history, found.take(order[page_of(question, len(order), total, head)]), head)


def _frequent(snapshot: Snapshot, question: Listing, budget: Budget) -> Answer:
    """A snapshot that has not been mined will do, if the threshold is given."""
    catalog = snapshot.catalog
    is_unmined = snapshot.borders is None and question.can_skip_mining(snapshot.mining.min_support)
    borders = None if is_unmined else countable_borders(snapshot)
    history = borders.history if borders else snapshot.history
    threshold = borders.min_support if borders else snapshot.mining.support_needed(history.baskets)
    lists = FrequentLists(catalog, history, borders, threshold, Sieve.of(catalog, question), question, budget)
    head = _head(snapshot, borders, question)
    head["thresholds"] |= {"min_support": threshold, "theta": snapshot.mining.theta} if is_unmined else {}
    reason = why_none_frequent(snapshot, history, threshold)
    if question.sort is None and question.end is None and not reason:
        head["offset"] = question.offset
        return Answer(head, "itemsets", lambda: _stream(lists), budget.memory)
    with within(budget, REMEDY):
        found = lists.sorted_by(question.sort) if question.sort else lists.first_unsorted()
    if not len(found):
        head["notes"].append(reason or NOTHING_PASSES)
    return _page(catalog, history, found.take(page_of(question, len(found), None, head)), head)


def _head(snapshot: Snapshot, borders: Borders | None, question: Listing) -> ItemsetsAnswer:
    return ItemsetsAnswer(
        **page_metadata("itemsets", snapshot, borders=borders),  # type: ignore[typeddict-item]
        set=question.set,
        closed=question.closed,
        maximal=question.maximal,
        itemsets=[],
    )


def why_none_frequent(snapshot: Snapshot, history: HistoryView, threshold: int) -> str | None:
    """None if some item is frequent."""
    if not history.baskets:
        return NOT_YET_MINED if snapshot.history.baskets else NO_BASKETS
    most = int(history.item_support.max(initial=0))
    if most >= threshold:
        return None
    reach = f"No itemset reaches {threshold:,} baskets; the most frequent item is in {most:,}."
    return f"{reach} Try --min-support {max(min(most, 2), most // 5)}."


def _why_no_border(snapshot: Snapshot, borders: Borders, name: str) -> str:
    if borders.counts[name]:
        return NOTHING_PASSES
    if name == "ifs" and borders.baskets:
        return f"Every candidate is in at least {counted(borders.min_support, 'basket')}. Try --set ndis."
    if reason := why_none_frequent(snapshot, borders.history, borders.min_support):
        return reason
    if name == "dis":
        return "No frequent candidate is derivable, as is usual when baskets are small. Try --set ndis."
    return f"Every frequent item is derivable at θ = {borders.theta}. Try a lower --theta, or --set dis."


def _page(catalog: Catalog, history: HistoryView, page: Itemsets, head: ItemsetsAnswer) -> Answer:
    return Answer(head, "itemsets", lambda: _rows(catalog, history, page))


def _rows(catalog: Catalog, history: HistoryView, itemsets: Itemsets) -> Iterator[Rows]:
    for _, part in in_parts(itemsets):
        items, lift = columns_and_lifts(catalog, part, history.item_support, history.baskets)
        yield {**items, "support": Column(part.support), "lift": Ratios(lift)}


def _stream(lists: FrequentLists) -> Iterator[Rows]:
    """Time counts for each part alone, so that a slow reader does not use it up."""
    yield from _rows(lists.catalog, lists.history, joined([]))
    skip = lists.question.offset
    parts = filter(len, lists.unsorted())
    while True:
        with within(lists.budget, REMEDY):
            part = next(parts, None)
        if part is None:
            return
        yield from _rows(lists.catalog, lists.history, part.take(np.arange(skip, len(part))) if skip else part)
        skip = max(0, skip - len(part))
