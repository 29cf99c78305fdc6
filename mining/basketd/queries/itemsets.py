"""`itemsets`: one of the three borders, or the frequent itemsets that they stand for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, NotRequired

import numpy as np

from basketd.analysis.frequent.by_level import Lattice, Level
from basketd.analysis.frequent.depth_first import Descent
from basketd.analysis.itemsets import Itemsets, joined
from basketd.dataset.catalog import Catalog
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows
from basketd.output.documents import Named, PageMetadata
from basketd.output.text import counted
from basketd.queries.parts.infrequent_page import first_infrequent
from basketd.queries.parts.itemset_lists import (
    NOTHING_PASSES,
    Sieve,
    in_order,
    in_parts,
    item_columns,
    itemsets_of,
    lifts,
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
    catalog = snapshot.catalog
    borders = countable_borders(snapshot) if question.set in ("frequent", "ifs") else borders_of(snapshot)
    sieve = Sieve.of(catalog, question)
    head = ItemsetsAnswer(
        **page_metadata("itemsets", snapshot, borders=borders),  # type: ignore[typeddict-item]
        set=question.set,
        closed=question.closed,
        maximal=question.maximal,
        itemsets=[],
    )
    in_given_order = question.set == "frequent" and question.sort is None
    if in_given_order and question.end is None and borders.counts["ndis"] + borders.counts["dis"]:
        head["offset"] = question.offset
        return Answer(head, "itemsets", lambda: _stream(catalog, borders, question, sieve, budget), budget.memory)

    if question.set == "frequent":
        with within(budget, REMEDY):
            found, total = _first_frequent(catalog, borders, question, sieve, budget, in_given_order), None
    elif question.set == "ifs" and question.rows_needed and question.rows_needed <= FIRST_ROWS:
        with within(budget, BORDER_REMEDY):
            found = first_infrequent(catalog, borders, sieve, question.sort or "support", question.rows_needed, budget)
        total = borders.counts["ifs"] if sieve.is_open else None
    else:
        with within(budget, BORDER_REMEDY):
            budget.afford(borders.counts[question.set] * BYTES_A_ROW)
        found = sieve.sift(borders.listing(question.set))
        total = len(found)
    order = np.arange(len(found))
    if not in_given_order:
        keys = sort_keys(question.sort or "support", found, borders.history.item_support, borders.baskets)
        order = in_order(catalog, found, keys, question.rows_needed)
    if not len(found):
        head["notes"].append(why_empty(snapshot, question.set))
    page = found.take(order[page_of(question, len(order), total, head)])
    return Answer(head, "itemsets", lambda: (_rows(catalog, borders, part) for _, part in in_parts(page)))


def why_empty(snapshot: Snapshot, name: str) -> str:
    borders = borders_of(snapshot)
    counts, most = borders.counts, int(borders.history.item_support.max(initial=0))
    if not borders.baskets:
        return NOT_YET_MINED if snapshot.history.baskets else NO_BASKETS
    if counts.get(name, counts["ndis"] + counts["dis"]):
        return NOTHING_PASSES
    if name == "ifs":
        return f"Every candidate is in at least {counted(borders.min_support, 'basket')}. Try --set ndis."
    if most < borders.min_support:
        reach = f"No itemset reaches {borders.min_support:,} baskets; the most frequent item is in {most:,}."
        return f"{reach} Try --min-support {max(min(most, 2), most // 5)}."
    if name == "dis":
        return "No frequent candidate is derivable, as is usual when baskets are small. Try --set ndis."
    return f"Every frequent item is derivable at θ = {borders.theta}. Try a lower --theta, or --set dis."


def _rows(catalog: Catalog, borders: Borders, page: Itemsets) -> Rows:
    lift = lifts(page, borders.history.item_support, borders.baskets)
    return {**item_columns(catalog, page), "support": Column(page.support), "lift": Ratios(lift)}


def _stream(catalog: Catalog, borders: Borders, question: Listing, sieve: Sieve, budget: Budget) -> Iterator[Rows]:
    """Time counts for each page alone, so that a slow reader does not use it up."""
    yield _rows(catalog, borders, itemsets_of([]))
    lattice, skip = _lattice(catalog, borders, question, sieve, budget), question.offset
    parts = filter(len, _frequent(lattice, question, sieve))
    while True:
        with within(budget, REMEDY):
            part = next(parts, None)
        if part is None:
            return
        yield _rows(catalog, borders, part.take(np.arange(skip, len(part))) if skip else part)
        skip = max(0, skip - len(part))


def _first_frequent(
    catalog: Catalog, borders: Borders, question: Listing, sieve: Sieve, budget: Budget, in_given_order: bool
) -> Itemsets:
    """Enough of them to fill the page."""
    lattice, needed = _lattice(catalog, borders, question, sieve, budget), question.rows_needed
    parts: list[Itemsets] = []
    for part in filter(len, _frequent(lattice, question, sieve)):
        parts.append(part)
        if needed is None or in_given_order:
            lattice.hold(part.items, part.items, part.support, part.offsets)
        if needed is None or sum(map(len, parts)) < needed:
            continue
        if in_given_order:
            break
        found = joined(parts)
        keys = sort_keys(question.sort or "support", found, borders.history.item_support, borders.baskets)
        parts = [found.take(in_order(catalog, found, keys, needed))]
        if question.sort == "support" and not question.maximal:
            lattice.floor = int(parts[0].support[-1])
    return joined(parts)


def _lattice(catalog: Catalog, borders: Borders, question: Listing, sieve: Sieve, budget: Budget) -> Lattice:
    judged_by_supersets = question.closed or question.maximal
    return Lattice(catalog, borders, budget, sieve.banned[:0] if judged_by_supersets else sieve.banned)


def _frequent(lattice: Lattice, question: Listing, sieve: Sieve) -> Iterator[Itemsets]:
    """By size and then by names, as long as the levels can be held. Any larger sets follow depth first."""
    lag = int(question.closed or question.maximal)  # such sets are known once the next level is
    largest = question.max_size and question.max_size + lag
    while lattice.can_grow(largest) and not lattice.is_too_wide():
        levels = _unextended(lattice, question.maximal) if lag else lattice.grow()
        yield from (sieve.sift(lattice.itemsets(level)) for level in levels if level.size >= sieve.min_size)
    if lattice.can_grow(largest):
        rest = replace(sieve, min_size=max(sieve.min_size, len(lattice.levels) - lag))
        kind = question.closed, question.maximal, question.max_size
        descent = Descent(lattice.history, lattice.codes, lattice.floor, *kind, lattice.budget)
        yield from map(rest.sift, descent.itemsets())


def _unextended(lattice: Lattice, maximal: bool) -> Iterator[Level]:
    level = lattice.levels[-1]
    kept = np.ones(len(level.keys), np.bool_)
    for part in lattice.grow():
        kept[part.below[(level.support[part.below] == part.support[:, None]) | maximal]] = False
    yield level.take(kept)
