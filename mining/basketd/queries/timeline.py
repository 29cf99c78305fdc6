"""`history`: one itemset's support and utility over time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from basketd.arrays import Array, Int64s
from basketd.queries.answer import Answer, Head
from basketd.queries.columns import Column, Money, Ratios, Rows, Words
from basketd.queries.heads import NO_BASKETS, head_of
from basketd.queries.lists import named, page_of
from basketd.queries.lookup import counted_codes
from basketd.queries.questions import History
from basketd.queries.weighing import lines_of
from basketd.queries.writing import MISSING
from basketd.settings.mining import DAY

if TYPE_CHECKING:
    from basketd.snapshot import Snapshot

EPOCH_WEEKDAY = 3  # 1970 began on a Thursday


def timeline(snapshot: Snapshot, question: History) -> Answer:
    """Utilities are kept for the window only, so a row that reaches outside it has none."""
    codes = counted_codes(snapshot.catalog, question.item, "history bread butter --by week")
    history, window = snapshot.history, snapshot.window
    head: Head = head_of("history", snapshot) | named(snapshot.catalog, codes) | {"by": question.by}
    tids, utilities = lines_of(window, codes)
    recent, older = window.table, ~np.isin(history.table["seq"], window.table["seq"])
    by_seq = np.argsort(recent["seq"])
    batch_of = by_seq[np.searchsorted(recent["seq"][by_seq], window.seq_of(tids))]
    table = np.concatenate([recent, history.table[older]])
    support = np.concatenate([np.bincount(batch_of, minlength=len(recent)), history.count_by_batch(codes)[older]])
    utility = np.zeros(len(table), np.int64)
    np.add.at(utility, batch_of, utilities.sum(axis=1))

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

    baskets, found = combined(table["baskets"]), combined(support)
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
    days = table[time] // DAY
    if by == "month":
        return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return {"batch": table["seq"], "day": days, "week": (days + EPOCH_WEEKDAY) // 7}[by]


def _dates(seconds: Int64s) -> Words:
    distinct, which = np.unique(seconds, return_inverse=True)
    return Words(which, np.datetime_as_string(distinct.astype("datetime64[s]")).tolist())
