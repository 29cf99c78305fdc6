"""`inspect ITEM`: an item's CH-List."""

from __future__ import annotations

from typing import TYPE_CHECKING

from basketd.errors import BadSetting
from basketd.output.answer import Answer
from basketd.output.columns import Column, Money
from basketd.queries.parts.item_lookup import counted_codes
from basketd.queries.parts.itemset_lists import named, page_of
from basketd.queries.parts.metadata import chuis_of, head_of
from basketd.queries.questions import Inspect
from basketd.sales.money import to_decimal

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


def ch_list(snapshot: Snapshot, question: Inspect) -> Answer:
    chuis, codes = chuis_of(snapshot), counted_codes(snapshot.catalog, question.item, "inspect bread")
    if len(codes) > 1:
        raise BadSetting("A CH-List belongs to one item. Name just one, in quotes if it has spaces.")
    entries = chuis.ch_list(int(codes[0]))
    twu = int(chuis.window.gains[chuis.window.cover(codes)].sum())
    head = head_of("inspect", snapshot, chuis=chuis if chuis.window_is_its_own else None) | named(
        snapshot.catalog, codes
    )
    head |= {"support": len(entries), "utility": to_decimal(int(entries["eu"].sum())), "twu": to_decimal(twu)}
    if not len(entries):
        head["notes"].append("No basket of the window holds this item. `basketd history ITEM` shows when one did.")
    page = entries[page_of(question, len(entries), len(entries), head)]
    rows = {"seq": Column(page["seq"]), "tid": Column(page["tid"]), "eu": Money(page["eu"]), "ru": Money(page["ru"])}
    return Answer.of(head, "ch_list", rows)
