"""What every answer says about itself: the batch that it reflects, the thresholds in force and the dates."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from basketd.errors import BadSetting, OverBudget
from basketd.numeric.arrays import Int64s
from basketd.numeric.budget import Budget
from basketd.output.documents import AnswerMetadata, Dates, PageMetadata, Span, Thresholds, WindowSpan
from basketd.output.text import date_of
from basketd.sales.money import to_decimal

if TYPE_CHECKING:
    from basketd.analysis.chui import Chuis
    from basketd.analysis.ndi import Borders
    from basketd.dataset.history import HistoryView
    from basketd.dataset.window import WindowView
    from basketd.stream.snapshot import Snapshot

NO_BASKETS = "No basket has been counted yet. Deliver a file with sales; `basketd preview FILE` shows how one is read."
NOT_YET_MINED = "There are no results until mining has caught up. `basketd status` says what holds it back."
HISTORY_HAS_MOVED = "The borders are from before a restart, and some of their batches have left the horizon."


def answer_metadata(
    query: str, snapshot: Snapshot, *, chuis: Chuis | None = None, borders: Borders | None = None
) -> AnswerMetadata:
    """An answer that lists one miner's results describes what they were mined from, which is older if stale."""
    miner = chuis or borders
    return {
        "query": query,
        "seq": miner.seq if miner else snapshot.data.seq,
        "stale": bool(snapshot.stale),
        "stale_reasons": list(snapshot.stale.values()),
        "basis": snapshot.basis,
        "thresholds": _thresholds(snapshot),
        "window": _window_span(chuis.window if chuis else snapshot.window),
        "history": _history_span(borders.history if borders else snapshot.history),
        "notes": [],
    }


def page_metadata(
    query: str, snapshot: Snapshot, *, chuis: Chuis | None = None, borders: Borders | None = None
) -> PageMetadata:
    """The same for a list. `page_of` fills in where the page stands."""
    return {**answer_metadata(query, snapshot, chuis=chuis, borders=borders), "total": None, "offset": 0, "more": False}


def without_analyses(metadata: AnswerMetadata, thresholds: Thresholds) -> None:
    """For an answer that reads only baskets. It has thresholds of its own, and no analysis can make it stale."""
    metadata["thresholds"] = thresholds
    metadata["stale"] = False
    metadata["stale_reasons"] = []


def _thresholds(snapshot: Snapshot) -> Thresholds:
    thresholds = Thresholds()
    if borders := snapshot.borders:
        thresholds |= Thresholds(min_support=borders.min_support, theta=borders.theta)
    if chuis := snapshot.chuis:
        thresholds |= Thresholds(
            min_utility=to_decimal(chuis.min_utility), min_baskets=chuis.min_baskets, top_k=chuis.top_k
        )
    return thresholds


def _window_span(window: WindowView) -> WindowSpan:
    refunded, unmatched = window.refunded
    return {
        "batches": window.batches,
        "baskets": window.baskets,
        "utility": to_decimal(window.utility),
        "refunded": to_decimal(refunded),
        "unmatched": to_decimal(unmatched),
        "partial": window.partial,
        **dates(window.first_time, window.last_time),
    }


def _history_span(history: HistoryView) -> Span:
    return {"baskets": history.baskets, **dates(history.first_time, history.last_time)}


def span_of(times: Int64s) -> Span:
    """The baskets that have these times."""
    return {"baskets": len(times), **(dates(int(times.min()), int(times.max())) if len(times) else dates(None, None))}


def dates(first: int | None, last: int | None) -> Dates:
    return {"from": None if first is None else date_of(first), "to": None if last is None else date_of(last)}


def chuis_of(snapshot: Snapshot) -> Chuis:
    if snapshot.chuis is None:
        raise BadSetting("--min-utility is off, so no CHUIs are mined. Leave that setting out, or give it a value.")
    return snapshot.chuis


def borders_of(snapshot: Snapshot) -> Borders:
    if snapshot.borders is None:
        raise BadSetting("--min-support is off, so no NDIS is mined. Leave that setting out, or give it a value.")
    return snapshot.borders


def has_lost_history(snapshot: Snapshot) -> bool:
    """Whether the borders are stale from before a restart, and some of their batches have left the horizon."""
    if snapshot.borders is None or "ndi" not in snapshot.stale:
        return False
    history = snapshot.borders.history
    return sum(segment.counted(snapshot.catalog.excluded) for segment in history.in_turn()) < history.baskets


def countable_borders(snapshot: Snapshot) -> Borders:
    """For a question that may count in the history that they were mined from."""
    if has_lost_history(snapshot):
        raise BadSetting(f"{HISTORY_HAS_MOVED} Until mining has caught up, ask for `itemsets --set ndis`.")
    return borders_of(snapshot)


@contextmanager
def within(budget: Budget, remedy: str) -> Iterator[None]:
    """Work that may explode, and what to tell the person who asked if it does."""
    try:
        with budget.timed():
            yield
    except OverBudget as error:
        raise OverBudget(f"This question is too large: {error}. {remedy}") from None
