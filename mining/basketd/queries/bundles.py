"""`bundles`: products that are bought together more than chance, ranked by what that is worth."""

from __future__ import annotations

import shlex
from decimal import Decimal
from typing import TYPE_CHECKING, NotRequired, TypedDict

import numpy as np

from basketd.analysis.bundles import FALSE_DISCOVERY_RATE, LARGEST_BASKET, Findings, Span, Wanted, find_bundles
from basketd.analysis.bundles.comparing import Comparison, compare, sides_of
from basketd.analysis.bundles.spans import span_of_window, span_since
from basketd.analysis.purchases import Purchases
from basketd.dataset.catalog import Catalog
from basketd.dataset.slicing import check_labels
from basketd.errors import BadSetting
from basketd.numeric.arrays import Array, Int32s, offsets_of
from basketd.numeric.budget import Budget
from basketd.output import documents
from basketd.output.answer import Answer
from basketd.output.columns import Column, Flags, Money, Ratios, Rows, Words
from basketd.output.text import counted
from basketd.queries.parts.item_lookup import label
from basketd.queries.parts.itemset_lists import Sieve, item_columns, itemsets_of, page_of
from basketd.queries.parts.metadata import NO_BASKETS, dates, page_metadata, within, without_analyses
from basketd.queries.questions import Bundles
from basketd.sales import money
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY
from basketd.settings.scope import Slice
from basketd.stream.scopes import level_called

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

CENT = money.UNIT // 100


class Bundle(documents.Named):
    """One set that is bought together. `variants` are the other items of sets that differ from it only in them.

    `support` baskets of the span hold it, from `customers` customers. A basket with no customer counts as one.
    `chance` is the number expected among baskets of like size, if the item that adds least had nothing to do with the
    others. `price` adds up the items' median line values. `worth` is an estimate: the baskets above chance to expect in
    such a span, at that price. It measures an association, and promises no gain. `held` says whether the set beat
    chance in the answer's `before` too. `before_times_chance` is null if its items were not all sold then.

    With `elsewhere`, these are the other stores' figures, and `worth` is what this one would sell more at their rate.
    """

    support: int
    customers: int
    chance: float
    times_chance: float
    price: Decimal
    worth: Decimal
    held: bool
    before_support: int
    before_times_chance: float | None
    variants: list[str]
    variant_names: list[str]
    here_support: NotRequired[int]
    here_times_chance: NotRequired[float]


class LeftOut(TypedDict):
    """An item that was taken for postage, a fee or a placeholder."""

    item: str
    name: str
    reason: str


class Compared(TypedDict):
    """This store's baskets of the span. It does not sell the products in `not_sold`, which are in bundles elsewhere."""

    here: documents.Span
    not_sold: list[str]
    not_sold_names: list[str]


class BundlesAnswer(documents.PageMetadata):
    """Bundles, the most valuable first.

    They are drawn from `span`, which is the window unless it was `lengthened`. `before` is the period of the same
    length before it. If there is none, `before_is_first_half`, and it is the first half of the span. Only
    an answer to `elsewhere` has `compared`.
    """

    span: documents.Span
    lengthened: bool
    before: documents.Span
    before_is_first_half: bool
    across: str | None
    left_out: list[LeftOut]
    compared: Compared | None
    itemsets: list[Bundle]


def bundles(snapshot: Snapshot, question: Bundles, budget: Budget) -> Answer:
    catalog, wanted = snapshot.catalog, _wanted(snapshot.catalog, question)
    span = _span_asked(snapshot, question)
    with within(budget, "Ask about fewer days with --span or --from."):
        comparison = _comparison(snapshot, question, span, wanted, budget) if question.elsewhere else None
        found = comparison.found if comparison else find_bundles(span, catalog, wanted, budget)
    head = BundlesAnswer(
        **page_metadata("bundles", snapshot),
        span=_described(found.span.baskets),
        lengthened=comparison.is_lengthened if comparison else found.span is not span,
        before=_described(found.before),
        before_is_first_half=not found.span.has_period_before,
        across=question.across,
        left_out=[
            LeftOut(item=catalog.ids[code], name=catalog.name(code), reason=str(charge))
            for code, charge in sorted(found.charges.items(), key=lambda each: catalog.ids[each[0]])
        ],
        compared=_compared(catalog, comparison) if comparison else None,
        itemsets=[],
    )
    without_analyses(head, documents.Thresholds(fdr=FALSE_DISCOVERY_RATE))
    if head["lengthened"]:
        days = f"{found.span.seconds // DAY} days" if found.span.is_dated else f"{len(found.span.baskets):,} baskets"
        head["notes"].append(
            f"The window's {counted(len(span.baskets), 'basket')} show too little, so these are from the last {days}. "
            "--span sets how far to look back."
        )
    if comparison and comparison.bundles_elsewhere and not len(found):
        wider = "A longer --span" if question.level else "A longer --span, or a --level,"
        head["notes"].append(
            f"None of the {counted(comparison.bundles_elsewhere, 'bundle')} of the other stores is clearly weaker in "
            f"this one's {counted(len(comparison.here), 'basket')}. {wider} has more to go by."
        )
    elif comparison and comparison.not_sold and not len(found):
        head["notes"].append("Each bundle of the other stores has a product that this one does not sell.")
    elif not len(found):
        head["notes"].append(_why_none(snapshot, question, found, wanted))
    if too_large := span.too_large:
        head["notes"].append(f"Left out: {counted(too_large, 'basket')} of over {LARGEST_BASKET:,} items.")
    page = page_of(question, len(found), len(found), head)
    rows = _rows(catalog, found, page)
    if comparison:
        here = comparison.counts_here.take(page)
        rows = {**rows, "here_support": Column(here.support), "here_times_chance": Ratios(here.times_chance)}
    return Answer.of(head, "itemsets", rows)


def _comparison(snapshot: Snapshot, question: Bundles, span: Span, wanted: Wanted, budget: Budget) -> Comparison:
    here = Slice(store=question.store)
    check_labels(snapshot.kept, here)
    sides = sides_of(Purchases.of(snapshot.kept), span, here)
    if len(span.baskets) and not len(sides.others.baskets):
        raise BadSetting("No other store has baskets in this span, so there is nothing to compare with.")
    return compare(sides, snapshot.catalog, wanted, budget)


def _compared(catalog: Catalog, comparison: Comparison) -> Compared:
    return Compared(
        here=_described(comparison.here),
        not_sold=[catalog.ids[code] for code in comparison.not_sold],
        not_sold_names=[catalog.name(code) for code in comparison.not_sold],
    )


def _wanted(catalog: Catalog, question: Bundles) -> Wanted:
    sieve = Sieve.of(catalog, question)
    if sieve.max_size == 1:
        raise BadSetting("A bundle has two items or more. Raise --max-size, or ask for `top --max-size 1`.")
    return Wanted(
        required=frozenset(sieve.required.tolist()),
        banned=frozenset(sieve.banned.tolist()),
        min_size=sieve.min_size,
        max_size=sieve.max_size or Wanted.max_size,
        across=None if question.across is None else _groups(catalog, question.across),
        ranges=_groups(catalog, catalog.kinds[0]) if catalog.kinds else None,
        of_products=question.level is None,
        may_lengthen=not (question.span or question.from_),
    )


def _groups(catalog: Catalog, level: str) -> Int32s:
    return catalog.grouping(level_called(catalog, level)).codes


def _span_asked(snapshot: Snapshot, question: Bundles) -> Span:
    kept = Purchases.of(snapshot.kept)
    if not (question.span and len(kept)):
        return span_of_window(kept, snapshot.window)
    seconds = question.span.seconds
    return span_since(kept, (kept.last_time // DAY + 1) * DAY - seconds if seconds else NO_TIME)


def _described(baskets: Purchases) -> documents.Span:
    first, last = (baskets.first_time, baskets.newest_time) if len(baskets) else (None, None)
    return {"baskets": len(baskets), **dates(first, last)}


def _rows(catalog: Catalog, found: Findings, page: Array) -> Rows:
    counts, before = found.counts.take(page), found.counts_before.take(page)
    variants = [found.variants[row] for row in page.tolist()]
    codes = [code for row in variants for code in row]
    places, offsets = np.arange(len(codes)), offsets_of(np.array([len(row) for row in variants], np.int64))
    return {
        **item_columns(catalog, itemsets_of([found.items[row] for row in page.tolist()])),
        "support": Column(counts.support),
        "customers": Column(found.customers[page]),
        "chance": Ratios(counts.chance),
        "times_chance": Ratios(counts.times_chance),
        "price": Money(np.rint(found.prices[page]).astype(np.int64)),
        "worth": Money(np.rint(found.worths[page] / CENT).astype(np.int64) * CENT),
        "held": Flags(found.held[page]),
        "before_support": Column(before.support),
        "before_times_chance": Ratios(before.times_chance),
        "variants": Words(places, catalog.ids_of(codes), offsets),
        "variant_names": Words(places, [catalog.name(code) for code in codes], offsets),
    }


def _why_none(snapshot: Snapshot, question: Bundles, found: Findings, wanted: Wanted) -> str:
    catalog, baskets = snapshot.catalog, found.span.baskets
    if not len(baskets):
        return NO_BASKETS
    among = counted(len(baskets), "basket")
    if found.searched > len(baskets):
        among += f", nor in the last {found.searched:,}"
    if wanted.required:
        if question.across or question.without or question.min_size > 2 or question.max_size:
            return f"No bundle passes all these filters, in {among}. Try it with --with alone."
        items = " and ".join(label(catalog, code) for code in sorted(wanted.required))
        nothing = f"Nothing is bought with {items} more than chance would explain, in {among}."
        return f"{nothing} `basketd suggest` gives partners on weaker evidence."
    nothing = f"No products are bought together more than chance would explain, in {among}."
    if question.is_narrowed or question.across:
        return f"{nothing} Try it with fewer filters."
    more = "More days of sales" if question.is_whole else "A wider slice"
    if question.level:
        return f"{nothing} {more} may show some, and so may another --level."
    groups = f"--level {shlex.quote(catalog.kinds[0])}" if catalog.kinds else "--products FILE --level NAME"
    return f"{nothing} {more} may show some, and so may product groups: {groups}."
