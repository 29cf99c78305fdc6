"""`trends`: itemsets that are bought more or less in the window than before it, or in one slice than in another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import NotRequired

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows
from basketd.output.documents import Named, PageMetadata, ScopeDocument, Span
from basketd.output.text import counted
from basketd.queries.parts.comparison import Comparison, Differences
from basketd.queries.parts.item_lookup import counted_codes
from basketd.queries.parts.itemset_lists import NOTHING_PASSES, Sieve, in_order, item_columns, page_of, steady
from basketd.queries.parts.knock_on import KnockOn
from basketd.queries.parts.metadata import NO_BASKETS, page_metadata, within
from basketd.queries.parts.sides import two_slices, window_and_before
from basketd.queries.parts.trend_tests import Tested, all_trends
from basketd.queries.questions import Trends
from basketd.stream.snapshot import Snapshot

SIZES_WORTH_A_NOTE = 1.1  # the ratio of the two sides' mean basket sizes


class Trend(Named):
    """At the rate that it has `before`, the set would be in `expected` baskets of the `window`. It is in `extra` more.

    `ratio` is `window_support` over `expected`, and null for a set that is new. For a set of two items or more,
    `explained` is the ratio that the changes of its parts would give by themselves. With `product`, a row's `role`
    is `product`, `partner` or `group`, and `together` counts the baskets of the `window` that also hold the product.
    """

    window_support: int
    before_support: int
    expected: Decimal
    extra: Decimal
    ratio: Decimal | None
    explained: Decimal | None
    p: Decimal
    q: Decimal
    role: NotRequired[str]
    together: NotRequired[int]
    expected_together: NotRequired[Decimal]


class TrendsAnswer(PageMetadata):
    """Of the `tested` itemsets, those whose rate in the `window` differs from their rate `before`.

    With a slice, `window` is the slice, and `before` is what it is compared `against`, whenever that was sold.
    """

    before: Span
    against: str
    tested: int
    trends: list[Trend]


def trends(snapshot: Snapshot, question: Trends, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    sieve = Sieve.of(catalog, question)
    notes: list[str] = []
    with within(budget, "Raise --min-support, so that there are fewer candidates."):
        sides = two_slices(snapshot, question, budget) if question.has_slices else window_and_before(snapshot, budget)
        if question.product:
            (code,) = counted_codes(catalog, [question.product], "basketd trends --product ITEM").tolist()
            knock_on = KnockOn(catalog, sides.comparison, code)
            tested = knock_on.tested(question.fdr)
            notes += knock_on.notes(tested)
        else:
            tested = all_trends(sides.snapshot, sides.comparison, question)
    head = TrendsAnswer(
        **page_metadata("trends", sides.snapshot),
        before=sides.baseline,
        against=" ".join(question.against) or "before",
        tested=len(tested.itemsets),
        trends=[],
    )
    head["thresholds"]["fdr"] = question.fdr
    if question.has_slices:
        head["scope"] = ScopeDocument(level=question.level, slice=question.as_flags(), complete=not sides.shortfalls)

    extra = tested.found.extra
    wanted = {"both": tested.is_listed, "up": extra > 0, "down": extra < 0}[question.direction]
    rows = np.flatnonzero(tested.is_listed & wanted & sieve.passes(tested.itemsets))
    keys = _sort_keys(question.sort, tested.found.take(rows), tested.log_p[rows])
    if question.product:
        keys.insert(0, tested.precedence[rows])
    order = rows[in_order(catalog, tested.itemsets.take(rows), keys, question.rows_needed)]
    if lack := _lack_of_baskets(snapshot, sides.comparison, question):
        notes = [lack]
        rows = order = rows[:0]
    elif not len(rows):
        notes.insert(0, _why_none(tested, wanted, question))
    else:
        notes += _on_basket_sizes(sides.comparison)
    head["notes"] += notes + sides.shortfalls
    page = order[page_of(question, len(order), len(rows), head)]
    return Answer.of(head, "trends", item_columns(catalog, tested.itemsets.take(page)) | _figures(tested, page))


def _sort_keys(sort: str, found: Differences, log_p: Array) -> list[Array]:
    """By ratio, what is new or gone comes first."""
    extra = np.abs(found.extra)
    if sort == "ratio":
        return [steady(np.abs(np.log(found.ratio.clip(1e-100, 1e100)))), extra]
    return [extra] if sort == "extra" else [-log_p]


def _figures(tested: Tested, page: Int64s) -> Rows:
    shown = tested.found.take(page)
    return {
        "window_support": Column(shown.here),
        "before_support": Column(shown.there),
        "expected": Ratios(shown.expected),
        "extra": Ratios(shown.extra),
        "ratio": Ratios(np.where(shown.there > 0, shown.ratio, np.nan)),
        "explained": Ratios(tested.explained[page]),
        "p": Ratios(np.exp(tested.log_p[page]).clip(1e-300)),
        "q": Ratios(np.exp(tested.log_q[page]).clip(1e-300)),
        **{name: replace(column, values=column.values[page]) for name, column in tested.more_columns.items()},
    }


def _lack_of_baskets(snapshot: Snapshot, comparison: Comparison, question: Trends) -> str | None:
    if not snapshot.history.baskets:
        return NO_BASKETS
    if not comparison.here.baskets and question.has_slices:
        where = "that is kept" if question.is_dated else "of the window"
        return f"No basket {where} matches {question.as_flags()}."
    if comparison.baskets_there:
        return None
    if question.has_slices:
        return (
            f"No other basket that is kept matches --against {' '.join(question.against) or 'before'}, so there is "
            "nothing to compare with. Try --against rest, or other dates."
        )
    return (
        "The window holds all of history, so there is no earlier time to compare it with. "
        "Wait for more batches, or mine with a --window that is shorter than the history, such as 14d."
    )


def _why_none(tested: Tested, wanted: Bools, question: Trends) -> str:
    is_listed = tested.is_listed
    if question.min_size > 1 and is_listed.any() and not is_listed[tested.itemsets.sizes > 1].any():
        return "No combination has changed by more than its items explain. Leave out --min-size to see those items."
    if (is_listed & wanted).any():
        return NOTHING_PASSES
    if is_listed.any():
        return f"Nothing is going {question.direction}. Leave out --direction to see what has changed."
    other = "between the two slices" if question.has_slices else "from before"
    return (
        f"None of {counted(len(is_listed), 'itemset')} differs {other} by more than chance would explain, at a "
        f"false discovery rate of {100 * question.fdr:g}%. A combination must differ beyond its items. "
        "A higher --fdr accepts weaker evidence."
    )


def _on_basket_sizes(comparison: Comparison) -> Iterator[str]:
    lines = int(comparison.here.item_support.sum())
    here = lines / max(comparison.here.baskets, 1)
    there = (int(comparison.both.item_support.sum()) - lines) / comparison.baskets_there
    if here and max(here / there, there / here) >= SIZES_WORTH_A_NOTE:
        yield (
            f"These baskets hold {here:.1f} items on average, and those that they are compared with {there:.1f}. "
            f"That alone gives a product a ratio of about {here / there:.2f}."
        )
