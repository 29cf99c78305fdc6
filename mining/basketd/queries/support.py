"""`support`: the figures of any itemset, stored or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, NotRequired, TypedDict, cast

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.errors import BadSetting
from basketd.limits import SUPPORT_ITEMSETS
from basketd.numeric.arrays import Int32s, Int64s, owners_of, take_rows, with_room
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Flags, Money, Ratios, Rows, Words
from basketd.output.documents import AnswerMetadata, Named, PageMetadata
from basketd.output.figure_lists import FigureLists
from basketd.output.rows import records
from basketd.queries.options import Scoped
from basketd.queries.parts.explanation import Explanation, explain
from basketd.queries.parts.item_lookup import counted_codes, normalised
from basketd.queries.parts.itemset_lists import count_in, item_columns, itemsets_of, lifts, named, page_of
from basketd.queries.parts.metadata import answer_metadata, within
from basketd.queries.parts.scoping import in_scope
from basketd.queries.parts.window_figures import lines_of, weigh
from basketd.queries.questions import Support
from basketd.sales import money
from basketd.sales.baskets import ONE, QUANTITY_PLACES

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


class Figures(Named):
    """`support` and `lift` are those in history, and the rest are those in the window."""

    support: int
    lift: Decimal | None
    window_support: int
    window_lift: Decimal | None
    utility: Decimal
    one_basket: bool


class HoldingBasket(TypedDict):
    """A basket of `size` items that holds the set, and the set's `utility` in it.

    The four lists have an entry for each of the basket's lines, the most valuable first.
    """

    receipt: str
    time: str
    seq: int
    size: int
    utility: Decimal
    items: list[str]
    names: list[str]
    quantities: list[Decimal]
    utilities: list[Decimal]


class SupportAnswer(Figures, AnswerMetadata):
    """The set's figures. They are also the one row of `itemsets`, unless the rows are its `baskets`."""

    explanation: NotRequired[Explanation]
    itemsets: NotRequired[list[Figures]]
    baskets: NotRequired[list[HoldingBasket]]
    total: NotRequired[int | None]
    offset: NotRequired[int]
    more: NotRequired[bool]


class AskedFigures(Figures):
    """`unknown` is true where an item is unknown or excluded, and the figures are therefore 0."""

    unknown: bool


class SupportsAnswer(AnswerMetadata):
    """The itemsets' figures, in the order asked."""

    itemsets: list[AskedFigures]


def support(snapshot: Snapshot, question: Support, budget: Budget) -> Answer:
    codes = counted_codes(snapshot.catalog, question.item, "support bread butter")
    asked = itemsets_of([codes])
    rows = item_columns(snapshot.catalog, asked) | _figures(snapshot, asked, budget)
    figures: Figures = next(records(rows))
    head = SupportAnswer(
        **answer_metadata("support", snapshot),
        **figures,  # type: ignore[typeddict-item]
    )
    if question.explain:
        head["explanation"] = explain(snapshot, codes)
    if question.baskets:
        return Answer.of(head, "baskets", _baskets(snapshot, codes, question, cast(PageMetadata, head)))
    return Answer.of(head, "itemsets", rows)


def supports(
    snapshot: Snapshot, itemsets: Sequence[Sequence[str]], budget: Budget | None = None, scope: Scoped | None = None
) -> Answer:
    """Many itemsets by their ids, answered in the same order. One with an unknown or excluded item has support 0."""
    budget = budget or Budget()
    return in_scope(snapshot, scope or Scoped(), budget, lambda seen: _supports(seen, itemsets, budget))


def _supports(snapshot: Snapshot, itemsets: Sequence[Sequence[str]], budget: Budget) -> Answer:
    if len(itemsets) > SUPPORT_ITEMSETS:
        raise BadSetting(f"{len(itemsets):,} itemsets are too many. Ask for at most {SUPPORT_ITEMSETS:,} in one call.")
    for place, items in enumerate(itemsets, 1):
        if not (isinstance(items, list | tuple) and items and all(isinstance(item, str) for item in items)):
            raise BadSetting(f'Itemset {place} is not a list of item ids. Write it like ["bread", "butter"].')
    catalog = snapshot.catalog
    places: dict[str, int] = {}
    rows = [[places.setdefault(item, len(places)) for item in sorted(set(map(normalised, each)))] for each in itemsets]
    asked = itemsets_of(rows)
    ids = list(places)
    codes = [-1 if (code := catalog.code(item)) is None or catalog.excluded[code] else code for item in ids]
    names = [item if code < 0 else catalog.name(code) for item, code in zip(ids, codes, strict=True)]
    coded = itemsets_of([sorted({codes[place] for place in row}) for row in rows])  # two ids may share a group
    unknown = np.minimum.reduceat(coded.items, coded.offsets[:-1]) < 0
    with within(budget, "Ask for fewer itemsets in one call."):
        figures = _figures(snapshot, coded.take(np.flatnonzero(~unknown)), budget)
    columns: Rows = {"items": Words(asked.items, ids, asked.offsets), "names": Words(asked.items, names, asked.offsets)}
    for name, column in figures.items():
        values = np.full(len(asked), np.nan if isinstance(column, Ratios) else 0, column.values.dtype)
        values[~unknown] = column.values
        columns[name] = replace(column, values=values)
    head = SupportsAnswer(**answer_metadata("support", snapshot), itemsets=[])
    return Answer.of(head, "itemsets", columns | {"unknown": Flags(unknown)})


def _figures(snapshot: Snapshot, asked: Itemsets, budget: Budget) -> Rows:
    history = snapshot.history
    window = snapshot.window
    codes = len(snapshot.catalog)
    in_history = replace(asked, support=count_in(history, asked, budget))
    weights = weigh(window, asked, budget)
    in_window = replace(asked, support=weights.support)
    return {
        "support": Column(in_history.support),
        "lift": Ratios(lifts(in_history, with_room(history.item_support, codes), history.baskets)),
        "window_support": Column(weights.support),
        "window_lift": Ratios(lifts(in_window, with_room(window.item_support, codes), window.baskets)),
        "utility": Money(weights.utility),
        "one_basket": Flags((weights.utility > 0) & (2 * weights.peak > weights.utility)),
    }


def _baskets(snapshot: Snapshot, codes: Int32s, question: Support, head: PageMetadata) -> Rows:
    window = snapshot.window
    tids, utilities = lines_of(window, codes)
    earned = utilities.sum(axis=1)
    if not len(tids):
        head["notes"].append("No basket of the window holds this set. `basketd history ITEM...` shows when one did.")
    rows = np.lexsort((window.places_of(tids), -earned))[page_of(question, len(tids), len(tids), head)]
    tids = tids[rows]
    return {
        "receipt": Words.each([receipt or "" for receipt in window.receipts_of(tids)]),
        "time": Words.of_times(window.times[tids]),
        "seq": Column(window.seq_of(tids)),
        "size": Column(window.offsets[tids + 1] - window.offsets[tids]),
        "utility": Money(earned[rows]),
        **_lines(snapshot, tids),
    }


def _lines(snapshot: Snapshot, tids: Int64s) -> Rows:
    """All that these baskets hold, the most valuable line of each first."""
    window = snapshot.window
    offsets, lines = take_rows(window.offsets, tids)
    owners = owners_of(offsets)
    codes, places = np.unique(window.items[lines], return_inverse=True)
    items = named(snapshot.catalog, codes)
    id_ranks = snapshot.catalog.order_among(codes)
    order = np.lexsort((id_ranks[places], -window.utilities[lines], owners))
    lines = lines[order]
    quantities = np.full(len(lines), ONE) if window.quantities is None else window.quantities[lines]
    return {
        "items": Words(places[order], items["items"], offsets),
        "names": Words(places[order], items["names"], offsets),
        "quantities": FigureLists(quantities, offsets, QUANTITY_PLACES),
        "utilities": FigureLists(window.utilities[lines], offsets, money.PLACES),
    }
