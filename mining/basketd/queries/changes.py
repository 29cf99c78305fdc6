"""What entered or left NDIS and the CHUIs between two snapshots."""

from __future__ import annotations

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from basketd.arrays import Int64s
from basketd.catalog import Catalog
from basketd.itemsets import Itemsets
from basketd.limits import BASKET_ITEMS, CHANGED_ITEMSETS
from basketd.queries.answer import Head, json_of
from basketd.queries.columns import Column, Money
from basketd.queries.heads import head_of
from basketd.queries.lists import Sieve, identities, in_order, item_columns, itemsets_of
from basketd.queries.questions import Changes
from basketd.queries.text import dumps

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


@dataclass(frozen=True)
class Members:
    """All that a comparison needs of a snapshot. It holds neither the window nor history."""

    head: Head
    catalog: Catalog
    itemsets: dict[str, Itemsets]  # "ndis" and "chui"
    marks: dict[str, Int64s]

    def not_in(self, other: Members | None, name: str) -> Head:
        itemsets = self.itemsets[name]
        if other:
            itemsets = itemsets.take(np.flatnonzero(~np.isin(self.marks[name], other.marks[name], assume_unique=True)))
        return _listed(self.catalog, itemsets)


def members_of(snapshot: Snapshot) -> Members:
    itemsets = {
        "ndis": snapshot.borders.listing("ndis") if snapshot.borders else itemsets_of([]),
        "chui": snapshot.chuis.unranked() if snapshot.chuis else itemsets_of([]),
    }
    marks = {name: identities(snapshot.catalog, each) for name, each in itemsets.items()}
    return Members(head_of("changes", snapshot), snapshot.catalog, itemsets, marks)


def between(old: Members | None, new: Members) -> bytes | None:
    """A JSON object with the counts and the leading itemsets of each kind, or None if nothing entered or left.

    A set that left has the figures that it had last.
    """
    document, changed = {key: new.head[key] for key in ("basis", "thresholds", "window", "history")}, 0
    for name, itemsets in new.itemsets.items():
        entered, left = new.not_in(old, name), (old or new).not_in(new, name)
        document[name] = {"size": len(itemsets), "entered": entered, "left": left}
        changed += entered["count"] + left["count"]
    return dumps(document).encode() if changed else None


def narrowed(stored: bytes, catalog: Catalog, question: Changes) -> Head:
    """A stored change with only the sets that were asked about. Of a list that is not complete, some may be lacking."""
    document: Head = json.loads(stored, parse_float=Decimal)
    sieve = Sieve.of(catalog, question)
    required, banned = ({catalog.ids[code] for code in codes} for codes in (sieve.required, sieve.banned))
    sizes = range(sieve.min_size, (sieve.max_size or BASKET_ITEMS) + 1)
    for name in ("ndis", "chui"):
        if question.set not in (name, "both"):
            del document[name]
        elif not sieve.is_open:
            for listed in (document[name]["entered"], document[name]["left"]):
                rows = ((row, set(row["items"])) for row in listed["itemsets"])
                kept = [row for row, items in rows if required <= items and not banned & items and len(items) in sizes]
                listed.update(itemsets=kept, count=len(kept))
    return document


def _listed(catalog: Catalog, itemsets: Itemsets) -> Head:
    keys = [itemsets.support] if itemsets.utility is None else [itemsets.utility, itemsets.support]
    page = itemsets.take(in_order(catalog, itemsets, keys, CHANGED_ITEMSETS))
    rows = {**item_columns(catalog, page), "support": Column(page.support)}
    if page.utility is not None:
        rows["utility"] = Money(page.utility)
    return {"count": len(itemsets), "complete": len(page) == len(itemsets), "itemsets": json_of(rows)}
