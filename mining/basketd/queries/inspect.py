"""`inspect ITEM`: an item's CH-List."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING, TypedDict

from basketd.errors import BadSetting
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Money
from basketd.output.documents import Named, PageMetadata
from basketd.queries.parts.item_lookup import counted_codes
from basketd.queries.parts.itemset_lists import named, page_of
from basketd.queries.parts.metadata import chuis_of, page_metadata
from basketd.queries.questions import Inspect
from basketd.sales.money import to_decimal

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


class ChListEntry(TypedDict):
    """A basket that holds the item. `eu` is its utility there, and `ru` that of the items after it in the search."""

    seq: int
    tid: int
    eu: Decimal
    ru: Decimal


class InspectAnswer(Named, PageMetadata):
    """The item's figures in the window, and its CH-List. `twu` is the utility of the whole baskets that hold it."""

    support: int
    utility: Decimal
    twu: Decimal
    ch_list: list[ChListEntry]


def inspect(snapshot: Snapshot, question: Inspect, budget: Budget) -> Answer:
    chuis = chuis_of(snapshot)
    codes = counted_codes(snapshot.catalog, question.item, "inspect bread")
    if len(codes) > 1:
        raise BadSetting("A CH-List belongs to one item. Name just one, in quotes if it has spaces.")
    entries = chuis.ch_list(int(codes[0]))
    twu = int(chuis.window.gains[chuis.window.cover(codes)].sum())
    head = InspectAnswer(
        **page_metadata("inspect", snapshot, chuis=chuis if chuis.window_is_its_own else None),
        **named(snapshot.catalog, codes),
        support=len(entries),
        utility=to_decimal(int(entries["eu"].sum())),
        twu=to_decimal(twu),
        ch_list=[],
    )
    if not len(entries):
        head["notes"].append("No basket of the window holds this item. `basketd history ITEM` shows when one did.")
    page = entries[page_of(question, len(entries), len(entries), head)]
    rows = {"seq": Column(page["seq"]), "tid": Column(page["tid"]), "eu": Money(page["eu"]), "ru": Money(page["ru"])}
    return Answer.of(head, "ch_list", rows)
