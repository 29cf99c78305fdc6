"""`history` and `sales`: baskets and utility over time, of one itemset or of the whole shop."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from basketd.dataset.slicing import EPOCH_WEEKDAY
from basketd.numeric.arrays import Array, Int64s, offsets_of
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Money, Ratios, Rows, Words
from basketd.output.documents import Named, PageMetadata, Span
from basketd.output.text_kernels import MISSING
from basketd.queries.parts.item_lookup import counted_codes
from basketd.queries.parts.itemset_lists import named, page_of
from basketd.queries.parts.metadata import NO_BASKETS, page_metadata
from basketd.queries.parts.window_figures import lines_of
from basketd.queries.questions import History, Sales
from basketd.settings.mining import DAY

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


class Period(Span):
    """A batch, day, week or month. `support` of its `baskets` hold the set. Outside the window `utility` is null."""

    seq: int
    support: int
    share: Decimal
    utility: Decimal | None


class SalesAnswer(PageMetadata):
    """The whole shop's periods, the latest first."""

    by: str
    periods: list[Period]


class HistoryAnswer(Named, SalesAnswer):
    """The itemset's periods, the latest first."""


def timeline(snapshot: Snapshot, question: History, budget: Budget) -> Answer:
    codes = counted_codes(snapshot.catalog, question.item, "history bread butter --by week")
    head = HistoryAnswer(
        **page_metadata("history", snapshot), **named(snapshot.catalog, codes), by=question.by, periods=[]
    )
    tids, utilities = lines_of(snapshot.window, codes)
    return _over_time(snapshot, question, head, tids, utilities.sum(axis=1), snapshot.history.count_by_batch(codes))


def sales(snapshot: Snapshot, question: Sales, budget: Budget) -> Answer:
    window = snapshot.window
    tids = snapshot.window.tids()
    starts = window.offsets[tids]
    ends = window.offsets[tids + 1]
    running = offsets_of(window.utilities[: ends.max(initial=0)])
    earned = running[ends] - running[starts]
    head = SalesAnswer(**page_metadata("sales", snapshot), by=question.by, periods=[])
    return _over_time(snapshot, question, head, tids, earned, snapshot.history.baskets_by_batch())


def _over_time(
    snapshot: Snapshot, question: Sales, head: SalesAnswer, tids: Int64s, earned: Int64s, ever: Array
) -> Answer:
    """From the window's chosen baskets with their utilities, and the number of such baskets in each batch of history.

    Utilities are kept for the window only, so a row that reaches outside it has none.
    """
    history = snapshot.history
    window = snapshot.window
    recent = window.table
    older = ~np.isin(history.table["seq"], window.table["seq"])
    batch_of = window.batches_of(tids)
    table = np.concatenate([recent, history.table[older]])
    counted = np.bincount(window.batches_of(window.tids()), minlength=len(recent))
    table["baskets"] = np.concatenate([counted, history.baskets_by_batch()[older]])
    support = np.concatenate([np.bincount(batch_of, minlength=len(recent)), ever[older]])
    utility = np.zeros(len(table), np.int64)
    np.add.at(utility, batch_of, earned)

    periods = _periods(table, question.by)
    order = np.argsort(-periods, kind="stable")
    starts = np.flatnonzero(np.diff(periods[order], prepend=periods.max(initial=0) + 1))
    rows = page_of(question, len(starts), len(starts), head)
    if not len(table):
        head["notes"].append(NO_BASKETS)
    elif question.by != "batch" and (_periods(table, question.by, "first_time") != periods).any():
        head["notes"].append(
            f"Some batches span more than one {question.by}, and count in their last. Mine with --batch-by day."
        )

    def combined(values: Array, how: np.ufunc = np.add) -> Array:
        return how.reduceat(values[order], starts)[rows]

    baskets = combined(table["baskets"])
    found = combined(support)
    columns: Rows = {
        "seq": Column(combined(table["seq"], np.maximum)),
        "from": _dates(combined(table["first_time"], np.minimum)),
        "to": _dates(combined(table["last_time"], np.maximum)),
        "baskets": Column(baskets),
        "support": Column(found),
        "share": Ratios(found / np.maximum(baskets, 1)),
        "utility": Money(
            np.where(combined(np.arange(len(table)), np.maximum) < len(recent), combined(utility), MISSING)
        ),
    }
    return Answer.of(head, "periods", columns)


def _periods(table: Array, by: str, time: str = "last_time") -> Array:
    days: Int64s = table[time] // DAY
    if by == "month":
        return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    periods: dict[str, Array] = {"batch": table["seq"], "day": days, "week": (days + EPOCH_WEEKDAY) // 7}
    return periods[by]


def _dates(seconds: Int64s) -> Words:
    distinct, which = np.unique(seconds, return_inverse=True)
    return Words(which, np.datetime_as_string(distinct.astype("datetime64[s]")).tolist())
