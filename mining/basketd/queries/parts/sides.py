"""The two lots of baskets that `trends` compares: the window and the history before it, or any two slices."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from basketd.dataset.history import HistoryView
from basketd.dataset.history.history import support_in
from basketd.dataset.slicing import check_labels, history_of, matches, returns_in
from basketd.numeric.arrays import Array
from basketd.numeric.budget import Budget
from basketd.output.documents import Span
from basketd.output.text import date_of
from basketd.queries.parts.comparison import Comparison
from basketd.queries.parts.metadata import span_of
from basketd.queries.parts.scoping import reach_note
from basketd.queries.questions import Trends
from basketd.settings.baseline import Against, Baseline, baseline_of
from basketd.settings.mining import DAY
from basketd.settings.scope import Slice
from basketd.stream.scopes import of_baskets
from basketd.stream.snapshot import Snapshot


@dataclass(frozen=True)
class Sides:
    """`snapshot` has the baskets asked about as its window. Both sides are its history, and its results are theirs."""

    snapshot: Snapshot
    comparison: Comparison
    baseline: Span
    shortfalls: list[str] = field(default_factory=list)  # on baskets that are no longer kept in full


def window_and_before(snapshot: Snapshot, budget: Budget) -> Sides:
    """History is enough for this, so it reaches further back than any slice."""
    history = snapshot.history
    in_window = np.isin(history.table["seq"], snapshot.window.table["seq"])
    comparison = Comparison(history, _part(history, history.table["seq"][in_window], snapshot), budget)
    earlier = history.table[~in_window]
    baseline = span_of(np.concatenate([earlier["first_time"], earlier["last_time"]]))
    baseline["baskets"] = comparison.baskets_there
    return Sides(snapshot, comparison, baseline)


def _part(history: HistoryView, seqs: Array, snapshot: Snapshot) -> HistoryView:
    """History as far as it lies in these batches."""
    chosen = ((segment, np.isin(segment.table["seq"], seqs)) for segment in history.in_turn())
    segments = tuple(segment.without_batches(rows)[1] for segment, rows in chosen if rows.any())
    baskets = sum(segment.counted(snapshot.catalog.excluded) for segment in segments)
    item_support = support_in(segments, len(history.item_support))
    item_support[history.item_support == 0] = 0  # the excluded
    return replace(history, segments=segments, baskets=baskets, item_support=item_support)


def two_slices(snapshot: Snapshot, question: Trends, budget: Budget) -> Sides:
    """A slice without dates lies in the window. A basket that both slices hold counts for the first only."""
    kept = snapshot.kept
    asked = question.slice
    baseline = baseline_of(asked, question.against)
    check_labels(kept, asked)
    check_labels(kept, baseline.chosen)
    tids = kept.tids()
    in_window = np.zeros(len(kept.times), np.bool_)
    in_window[tids] = np.isin(kept.seq_of(tids), snapshot.window.table["seq"])

    here = matches(kept, asked)
    if not asked.is_dated:
        here &= in_window
    other = _with_dates(baseline, asked, snapshot)
    there = matches(kept, other) & ~here
    if baseline.kind == Against.BEFORE and not asked.is_dated:
        there &= ~in_window
    elif not (asked.is_dated or other.is_dated):
        there &= in_window

    both = of_baskets(snapshot, kept.part(np.flatnonzero(here | there)), question.candidates_from, budget)
    around = kept if asked.is_dated else snapshot.window
    window = replace(kept.part(np.flatnonzero(here)), derived_returns=lambda: returns_in(around, asked))
    reaching_back = [asked] if asked.is_dated else []
    if asked.is_dated or other.is_dated or baseline.kind == Against.BEFORE:
        reaching_back.append(other)
    notes = [note for each in reaching_back if (note := reach_note(snapshot, each))]
    return Sides(
        snapshot=replace(both, data=replace(both.data, window=window)),
        comparison=Comparison(both.history, history_of(window), budget),
        baseline=span_of(kept.times[there]),
        shortfalls=notes[:1],
    )


def _with_dates(baseline: Baseline, asked: Slice, snapshot: Snapshot) -> Slice:
    """The time before ends at --from. A duration counts back from there, or from the window's first day."""
    if baseline.kind != Against.BEFORE:
        return baseline.chosen
    end = asked.start_time if asked.start_time is not None else (snapshot.window.first_time or 0) // DAY * DAY
    return replace(
        baseline.chosen,
        from_=date_of(max(end - baseline.seconds, -DAY)) if baseline.seconds else None,
        to=date_of(end) if asked.from_ else None,
    )
