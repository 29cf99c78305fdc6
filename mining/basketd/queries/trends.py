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
from basketd.analysis.significance import fisher_tests, log_q_values
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows
from basketd.output.documents import Named, PageMetadata, Span
from basketd.output.text import counted
from basketd.queries.parts.itemset_lists import (
    NOTHING_PASSES,
    Sieve,
    count_in,
    identities,
    in_order,
    item_columns,
    page_of,
)
from basketd.queries.parts.metadata import NO_BASKETS, dates, page_metadata, within
from basketd.queries.questions import Trends

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

CHUIS_TESTED = 1000


class Trend(Named):
    """At its earlier rate the set would be in `expected` baskets of the window. It is in `extra` more than that."""

    window_support: int
    before_support: int
    expected: Decimal
    extra: Decimal
    ratio: Decimal
    p: Decimal
    q: Decimal


class TrendsAnswer(PageMetadata):
    """Of the `tested` itemsets, those whose rate in the window differs from that in the history `before` it."""

    before: Span
    tested: int
    trends: list[Trend]


def trends(snapshot: Snapshot, question: Trends, budget: Budget) -> Answer:
    catalog, sieve = snapshot.catalog, Sieve.of(snapshot.catalog, question)
    history = snapshot.history
    in_window = np.isin(history.table["seq"], snapshot.window.table["seq"])
    with within(budget, "Raise --min-support, so that there are fewer candidates."):
        recent = _part(history, history.table["seq"][in_window], snapshot)
        candidates, log_weights, most = _candidates(snapshot, history, budget)
        now, larger = recent.item_support[candidates.items[candidates.offsets[:-1]]], candidates.sizes > 1
        now[larger] = count_in(recent, candidates.take(np.flatnonzero(larger)), budget)
    before, earlier_baskets = candidates.support - now, history.baskets - recent.baskets
    times = history.table[~in_window]
    span = (int(times["first_time"].min()), int(times["last_time"].max())) if len(times) else (None, None)
    head = TrendsAnswer(
        **page_metadata("trends", snapshot),
        before={"baskets": earlier_baskets, **dates(*span)},
        tested=len(candidates),
        trends=[],
    )
    head["thresholds"]["fdr"] = question.fdr

    log_p = np.zeros(len(candidates))
    fisher_tests(now, before, recent.baskets, earlier_baskets, log_p)
    log_q = log_q_values(log_p, log_weights, most)
    extra = now - before * recent.baskets / max(earlier_baskets, 1)
    ratio = (now + 0.5) / (now - extra + 0.5)
    is_trend = (np.exp(log_q) <= question.fdr) & (question.fdr > 0)
    wanted = {"both": extra != 0, "up": extra > 0, "down": extra < 0}[question.direction]
    rows = np.flatnonzero(is_trend & wanted & sieve.passes(candidates))
    strength = {"evidence": -log_p, "ratio": np.abs(np.log(ratio)), "extra": np.abs(extra)}[question.sort]
    order = rows[in_order(catalog, candidates.take(rows), [strength[rows]], question.rows_needed)]
    if not len(rows):
        head["notes"].append(_why_none(history, recent, is_trend, wanted, question))
    page = order[page_of(question, len(order), len(rows), head)]
    columns: Rows = {
        **item_columns(catalog, candidates.take(page)),
        "window_support": Column(now[page]),
        "before_support": Column(before[page]),
        "expected": Ratios((now - extra)[page]),
        "extra": Ratios(extra[page]),
        "ratio": Ratios(ratio[page]),
        "p": Ratios(np.exp(log_p[page]).clip(1e-300)),
        "q": Ratios(np.exp(log_q[page]).clip(1e-300)),
    }
    return Answer.of(head, "trends", columns)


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
