"""`outline`: the levels, stores and dates that other questions can be asked about."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

import numpy as np

from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Words
from basketd.output.documents import PageMetadata, Span
from basketd.queries.parts.days import are_undated, dated_tids
from basketd.queries.parts.itemset_lists import page_of
from basketd.queries.parts.metadata import page_metadata, span_of
from basketd.queries.questions import Outline
from basketd.sales.baskets import NO_LABEL

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


class Store(TypedDict):
    """A store, and how many of the window's baskets are from it."""

    store: str
    baskets: int


class OutlineAnswer(PageMetadata):
    """`kinds` are those of the `levels` that say what a product is, unlike a size or a brand. The finest come first.

    `dated` are the window's baskets whose own date is believed, and `kept` the same among all that are kept in full.
    `undated` of the window's baskets have no date. Together, its baskets have `lines` lines.
    """

    levels: list[str]
    kinds: list[str]
    dated: Span
    kept: Span
    undated: int
    lines: int
    stores: list[Store]


def outline(snapshot: Snapshot, question: Outline, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    window = snapshot.window
    kept = snapshot.kept
    tids = window.tids()
    head = OutlineAnswer(
        **page_metadata("outline", snapshot),
        levels=catalog.levels,
        kinds=catalog.kinds,
        dated=span_of(window.times[dated_tids(snapshot, window)]),
        kept=span_of(kept.times[dated_tids(snapshot, kept)]),
        undated=int(np.count_nonzero(are_undated(window, tids))),
        lines=int(window.item_support.sum()),
        stores=[],
    )
    baskets: dict[str, int] = {}
    if window.stores is not None:
        codes = window.stores.codes[tids]
        counts = np.bincount(codes[codes != NO_LABEL])
        baskets = {window.stores.texts[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}
    stores = sorted(baskets, key=lambda store: (len(store) if store.isdigit() else np.inf, store.casefold(), store))
    stores = [stores[row] for row in page_of(question, len(stores), len(stores), head).tolist()]
    rows = {"store": Words.each(stores), "baskets": Column(np.array([baskets[store] for store in stores], np.int64))}
    return Answer.of(head, "stores", rows)
