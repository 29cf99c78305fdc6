"""What entered or left NDIS and the CHUIs between two snapshots."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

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
    from basketd.snapshot import Snapshot


def between(old: Snapshot | None, new: Snapshot) -> bytes | None:
    """A JSON object with the counts and the leading itemsets of each kind, or None if nothing entered or left.

    A set that left has the figures that it had last.
    """
    head, changed = head_of("changes", new), False
    document = {key: head[key] for key in ("basis", "thresholds", "window", "history")}
    for name in ("ndis", "chui"):
        was, now = (old or new).catalog, new.catalog
        before, after = _members(old, name), _members(new, name)
        marks_before, marks_after = identities(was, before), identities(now, after)
        entered = after.take(np.flatnonzero(~np.isin(marks_after, marks_before, assume_unique=True)))
        left = before.take(np.flatnonzero(~np.isin(marks_before, marks_after, assume_unique=True)))
        document[name] = {"size": len(after), "entered": _listed(now, entered), "left": _listed(was, left)}
        changed |= bool(len(entered) or len(left))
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


def _members(snapshot: Snapshot | None, name: str) -> Itemsets:
    if snapshot and name == "ndis" and snapshot.borders:
        return snapshot.borders.listing("ndis")
    if snapshot and name == "chui" and snapshot.chuis:
        return snapshot.chuis.unranked()
    return itemsets_of([])


def _listed(catalog: Catalog, itemsets: Itemsets) -> Head:
    keys = [itemsets.support] if itemsets.utility is None else [itemsets.utility, itemsets.support]
    page = itemsets.take(in_order(catalog, itemsets, keys, CHANGED_ITEMSETS))
    rows = {**item_columns(catalog, page), "support": Column(page.support)}
    if page.utility is not None:
        rows["utility"] = Money(page.utility)
    return {"count": len(itemsets), "complete": len(page) == len(itemsets), "itemsets": json_of(rows)}
