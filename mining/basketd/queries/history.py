"""`history` and `sales`: baskets and utility over time, of one itemset or of the whole shop.

A basket that is kept in full counts on its own day, whichever file brought it. Older ones go by their batches.
"""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from basketd.dataset.slicing import EPOCH_WEEKDAY
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Flags, Money, Ratios, Rows, Words
from basketd.output.documents import Named, PageMetadata, Span
from basketd.output.text_kernels import MISSING
from basketd.queries.parts.days import are_undated, utilities_of
from basketd.queries.parts.item_lookup import counted_codes
from basketd.queries.parts.itemset_lists import named, page_of
from basketd.queries.parts.metadata import NO_BASKETS, page_metadata
from basketd.queries.parts.window_figures import lines_of
from basketd.queries.questions import History, Sales
from basketd.settings.mining import DAY

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

Pieces = dict[str, Array]
"""What periods are added up from, as columns: runs of baskets of one batch and day, and whole older batches."""


class Period(Span):
    """A batch, day, week or month. `support` of its `baskets` hold the set.

    `utility` is null for a batch outside the window, and for days that are no longer kept in full. Baskets that have
    no date are in periods of their own, which are `undated`, and whose times are those of their arrival.
    """

    seq: int
    support: int
    share: Decimal
    utility: Decimal | None
    undated: bool


class SalesAnswer(PageMetadata):
    """The whole shop's periods, the latest first."""

    by: str
    periods: list[Period]


class HistoryAnswer(Named, SalesAnswer):
    """The itemset's periods, the latest first."""


def history(snapshot: Snapshot, question: History, budget: Budget) -> Answer:
    codes = counted_codes(snapshot.catalog, question.item, "history bread butter --by week")
    head = HistoryAnswer(
        **page_metadata("history", snapshot), **named(snapshot.catalog, codes), by=question.by, periods=[]
    )
    return _over_time(snapshot, question, head, codes)


def sales(snapshot: Snapshot, question: Sales, budget: Budget) -> Answer:
    head = SalesAnswer(**page_metadata("sales", snapshot), by=question.by, periods=[])
    return _over_time(snapshot, question, head, None)


def _over_time(snapshot: Snapshot, question: Sales, head: SalesAnswer, codes: Int32s | None) -> Answer:
    """Without `codes`, every basket counts."""
    window_will_do = question.by == "batch" or snapshot.history.baskets <= snapshot.window.baskets
    in_full = snapshot.window if window_will_do else snapshot.kept
    recent = _baskets_as_pieces(snapshot, in_full, codes)
    older = _batches_as_pieces(snapshot, in_full, codes)
    pieces = {name: np.concatenate([recent[name], older[name]]) for name in recent}

    periods = _periods(pieces, question.by, "last_time")
    if not len(periods):
        head["notes"].append(NO_BASKETS)
    elif (_periods(pieces, question.by, "first_time") != periods).any():
        head["notes"].append(
            f"Some batches that are no longer kept in full span more than one {question.by}, and count in their last."
        )
    order = np.argsort(-periods, kind="stable")
    starts = np.flatnonzero(np.diff(periods[order], prepend=periods.max(initial=0) + 1))
    rows = page_of(question, len(starts), len(starts), head)

    def combined(name: str, how: np.ufunc = np.add) -> Array:
        return how.reduceat(pieces[name][order], starts)[rows]

    baskets = combined("baskets")
    support = combined("support")
    columns: Rows = {
        "seq": Column(combined("seq", np.maximum)),
        "from": Words.of_times(combined("first_time", np.minimum)),
        "to": Words.of_times(combined("last_time", np.maximum)),
        "baskets": Column(baskets),
        "support": Column(support),
        "share": Ratios(support / np.maximum(baskets, 1)),
        "utility": Money(np.where(combined("has_utility", np.minimum), combined("utility"), MISSING)),
        "undated": Flags(combined("is_undated", np.minimum)),
    }
    return Answer.of(head, "periods", columns)


def _baskets_as_pieces(snapshot: Snapshot, baskets: WindowView, codes: Int32s | None) -> Pieces:
    """All itemsets share the pieces, so that a page of charts reads every basket only once."""
    first_tids, pieces = snapshot.derived.get((_cut_into_pieces, baskets), lambda: _cut_into_pieces(baskets))
    if codes is None:
        return pieces
    holding, lines = lines_of(baskets, codes)
    places = first_tids.searchsorted(holding, "right") - 1
    utility = np.zeros(len(first_tids), np.int64)
    np.add.at(utility, places, lines.sum(axis=1))
    return pieces | {"support": np.bincount(places, minlength=len(first_tids)), "utility": utility}


def _cut_into_pieces(baskets: WindowView) -> tuple[Int64s, Pieces]:
    """Each piece's first tid, and its figures for all baskets."""
    tids = baskets.tids()
    seqs = np.repeat(baskets.runs["seq"], baskets.runs["baskets"])[tids]
    times = baskets.times[tids]
    is_undated = are_undated(baskets, tids)
    is_start = np.ones(len(tids), np.bool_)
    is_start[1:] = (np.diff(seqs) != 0) | (np.diff(times // DAY) != 0) | np.diff(is_undated)
    starts = np.flatnonzero(is_start)
    sizes = np.diff(starts, append=len(tids))
    return tids[starts], {
        "seq": seqs[starts],
        "first_time": np.minimum.reduceat(times, starts),
        "last_time": np.maximum.reduceat(times, starts),
        "baskets": sizes,
        "support": sizes,
        "utility": np.add.reduceat(utilities_of(baskets, tids), starts),
        "has_utility": np.ones(len(starts), np.bool_),
        "is_undated": is_undated[starts],
    }


def _batches_as_pieces(snapshot: Snapshot, in_full: WindowView, codes: Int32s | None) -> Pieces:
    """History's batches that `in_full` lacks."""
    history = snapshot.history
    is_older = ~np.isin(history.table["seq"], in_full.table["seq"])
    table = history.table[is_older]
    baskets = support = table["baskets"]
    if len(table):
        baskets = history.baskets_by_batch()[is_older]
        support = baskets if codes is None else history.count_by_batch(codes)[is_older]
    return {
        "seq": table["seq"],
        "first_time": table["first_time"],
        "last_time": table["last_time"],
        "baskets": baskets,
        "support": support,
        "utility": np.zeros(len(table), np.int64),
        "has_utility": np.zeros(len(table), np.bool_),
        "is_undated": (table["undated"] > 0) & (table["undated"] >= table["baskets"]),
    }


def _periods(pieces: Pieces, by: str, time: str) -> Array:
    """A number for each piece's period, higher for a later one. The undated of a day come after the dated."""
    if by == "batch":
        return pieces["seq"]
    days: Int64s = pieces[time] // DAY
    if by == "month":
        periods = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    else:
        periods = (days + EPOCH_WEEKDAY) // 7 if by == "week" else days
    numbers: Array = 2 * periods + pieces["is_undated"]
    return numbers
