"""`trends`: itemsets that are bought more or less in the window than in the history before it.

Picking a set because it did well in the window and then testing it on that window would find trends in noise. So
there are three families of candidates, each with a third of the error that is allowed:

- single items, and
- the members of NDIS and DIS. Both are picked by their support in all of history, which says nothing of how it
  divides between the window and the time before.
- the CHUIs, which are picked from the window. Each shares its family's third with every set of its size that
  could have been picked instead.
"""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.significance import log_q_values
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows
from basketd.output.documents import Named, PageMetadata, Span
from basketd.output.text import counted
from basketd.queries.parts.comparison import Comparison, Differences
from basketd.queries.parts.itemset_lists import (
    NOTHING_PASSES,
    Sieve,
    count_in,
    identities,
    in_order,
    item_columns,
    page_of,
    steady,
)
from basketd.queries.parts.metadata import NO_BASKETS, dates, page_metadata, within
from basketd.queries.questions import Trends

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

CHUIS_TESTED = 1000


class Trend(Named):
    """At its earlier rate the set would be in `expected` baskets of the window. It is in `extra` more than that.

    `ratio` is `window_support` over `expected`, and null for a set that is new. For a set of two items or more,
    `explained` is the ratio that the changes of its parts would give by themselves.
    """

    window_support: int
    before_support: int
    expected: Decimal
    extra: Decimal
    ratio: Decimal | None
    explained: Decimal | None
    p: Decimal
    q: Decimal


class TrendsAnswer(PageMetadata):
    """Of the `tested` itemsets, those whose rate in the window differs from that in the history `before` it."""

    before: Span
    tested: int
    trends: list[Trend]


def trends(snapshot: Snapshot, question: Trends, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    sieve = Sieve.of(catalog, question)
    history = snapshot.history
    in_window = np.isin(history.table["seq"], snapshot.window.table["seq"])
    with within(budget, "Raise --min-support, so that there are fewer candidates."):
        comparison = Comparison(history, _part(history, history.table["seq"][in_window], snapshot), budget)
        candidates, log_weights, most = _candidates(snapshot, history, budget)
        found = comparison.differences(candidates)
        log_p, explained = comparison.beyond_parts(candidates, found)
    times = history.table[~in_window]
    span = (int(times["first_time"].min()), int(times["last_time"].max())) if len(times) else (None, None)
    head = TrendsAnswer(
        **page_metadata("trends", snapshot),
        before={"baskets": comparison.baskets_there, **dates(*span)},
        tested=len(candidates),
        trends=[],
    )
    head["thresholds"]["fdr"] = question.fdr

    log_q = log_q_values(log_p, log_weights, most)
    is_trend = (np.exp(log_q) <= question.fdr) & (question.fdr > 0)
    wanted = {"both": found.extra != 0, "up": found.extra > 0, "down": found.extra < 0}[question.direction]
    rows = np.flatnonzero(is_trend & wanted & sieve.passes(candidates))
    keys = _sort_keys(question.sort, found.take(rows), log_p[rows])
    order = rows[in_order(catalog, candidates.take(rows), keys, question.rows_needed)]
    if not len(rows):
        head["notes"].append(_why_none(history, comparison.here, is_trend, wanted, question))
    page = order[page_of(question, len(order), len(rows), head)]
    shown = found.take(page)
    columns: Rows = {
        **item_columns(catalog, candidates.take(page)),
        "window_support": Column(shown.here),
        "before_support": Column(shown.there),
        "expected": Ratios(shown.expected),
        "extra": Ratios(shown.extra),
        "ratio": Ratios(np.where(shown.there > 0, shown.ratio, np.nan)),
        "explained": Ratios(explained[page]),
        "p": Ratios(np.exp(log_p[page]).clip(1e-300)),
        "q": Ratios(np.exp(log_q[page]).clip(1e-300)),
    }
    return Answer.of(head, "trends", columns)


def _sort_keys(sort: str, found: Differences, log_p: Array) -> list[Array]:
    """By ratio, what is new or gone comes first."""
    extra = np.abs(found.extra)
    if sort == "ratio":
        return [steady(np.abs(np.log(found.ratio.clip(1e-100, 1e100)))), extra]
    return [extra] if sort == "extra" else [-log_p]


def _part(history: HistoryView, seqs: Array, snapshot: Snapshot) -> HistoryView:
    """History as far as it lies in these batches."""
    chosen = ((segment, np.isin(segment.table["seq"], seqs)) for segment in history.in_turn())
    segments = tuple(segment.without_batches(rows)[1] for segment, rows in chosen if rows.any())
    baskets = sum(segment.counted(snapshot.catalog.excluded) for segment in segments)
    item_support = np.zeros_like(history.item_support)
    for segment in segments:
        item_support[segment.lists.codes] += segment.supports
    item_support[history.item_support == 0] = 0  # the excluded
    return replace(history, segments=segments, baskets=baskets, item_support=item_support)


def _candidates(snapshot: Snapshot, history: HistoryView, budget: Budget) -> tuple[Itemsets, Array, int]:
    """With their supports in all of history, the logarithms of their weights, and the most that there could be."""
    catalog, borders, chuis = snapshot.catalog, snapshot.borders, snapshot.chuis
    codes = np.flatnonzero(history.item_support)
    singles = Itemsets.of_levels([(codes[:, None], history.item_support[codes])])
    frequent = joined([borders.listing("ndis"), borders.listing("dis")] if borders else [])
    frequent = frequent.take(np.flatnonzero(frequent.sizes > 1))
    if "ndi" in snapshot.stale:  # their supports are those of an earlier history
        frequent = replace(frequent, support=count_in(history, frequent, budget))
    picked = joined([chuis.ranked(CHUIS_TESTED)] if chuis else [])
    is_new = ~np.isin(identities(catalog, picked), identities(catalog, frequent))
    picked = picked.take(np.flatnonzero(is_new & (picked.sizes > 1) & (picked.sizes <= len(codes))))
    picked = replace(picked, support=count_in(history, picked, budget))

    sizes = np.arange(1, picked.sizes.max(initial=0) + 1)
    log_sets_of_size = np.cumsum(np.log((len(codes) - sizes + 1) / sizes))
    rivals = [np.full(len(family), np.log(max(1, len(family)))) for family in (singles, frequent)]
    rivals.append(log_sets_of_size[picked.sizes - 1] + (picked.sizes - 1) * np.log(2))  # pairs get half, and so on
    most = len(singles) + len(frequent) + CHUIS_TESTED
    return joined([singles, frequent, picked]), -np.log(3) - np.concatenate(rivals), most


def _why_none(history: HistoryView, recent: HistoryView, is_trend: Array, wanted: Array, question: Trends) -> str:
    if is_trend.any():
        other_way = f"Nothing is going {question.direction}. Leave out --direction to see what has changed."
        return NOTHING_PASSES if (is_trend & wanted).any() else other_way
    if not history.baskets:
        return NO_BASKETS
    if history.baskets == recent.baskets:
        return (
            "The window holds all of history, so there is no earlier time to compare it with. "
            "Wait for more batches, or mine with a --window that is shorter than the history, such as 14d."
        )
    return (
        f"None of {counted(len(is_trend), 'itemset')} differs from before by more than chance would explain, at a "
        f"false discovery rate of {100 * question.fdr:g}%. A higher --fdr accepts weaker evidence."
    )
