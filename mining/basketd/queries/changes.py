"""What entered or left NDIS and the CHUIs between two snapshots."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

import msgpack
import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ranking import first_rows, sorted_ranks
from basketd.dataset.catalog import Catalog
from basketd.limits import CHANGED_ITEMSETS
from basketd.numeric.arrays import Array, Int64s, offsets_of
from basketd.output.columns import Column, Money, Rows, Words
from basketd.output.documents import Named, Span, Thresholds, WindowSpan
from basketd.output.rows import lines_of
from basketd.output.text import Written, dumps
from basketd.queries.daemon_options import Changes
from basketd.queries.parts.itemset_lists import Sieve, by_id, identities, in_order, itemsets_of, sort_keys
from basketd.queries.parts.metadata import answer_metadata

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

MOVES = ("entered", "left")
COLUMNS = {"sizes": "<i4", "items": "<i4", "support": "<i8", "utility": "<i8"}


StoredList = dict[str, Any]
"""A list of itemsets in a stored change: its `count` and `ids`, and COLUMNS as bytes."""


class MovedSet(Named):
    """An itemset that entered or left. One that left has its last figures. A member of NDIS has no utility."""

    support: int
    utility: NotRequired[Decimal]


class MovedPage(TypedDict):
    """A page of the `count` sets that pass the filters. It is not `complete` if the list was too long to keep whole."""

    count: int
    complete: bool
    more: bool
    itemsets: list[MovedSet]


class Moves(TypedDict):
    """What entered and left one set of results, and its `size` afterwards."""

    size: int
    entered: MovedPage
    left: MovedPage


class ChangeContents(TypedDict, total=False):
    basis: str | None
    thresholds: Thresholds
    window: WindowSpan
    history: Span
    ndis: Moves
    chui: Moves


@dataclass(frozen=True)
class Members:
    """All that a comparison needs of a snapshot. It holds neither the window nor history."""

    head: ChangeContents  # without the moves
    catalog: Catalog
    itemsets: dict[str, Itemsets]  # "ndis" and "chui"
    marks: dict[str, Int64s]

    def not_in(self, other: Members | None, name: str) -> StoredList:
        """As columns, with the items numbered in the order of their ids. Past the limit only the leading are kept."""
        itemsets = self.itemsets[name]
        if other:
            itemsets = itemsets.take(np.flatnonzero(~np.isin(self.marks[name], other.marks[name], assume_unique=True)))
        if (count := len(itemsets)) > CHANGED_ITEMSETS:
            itemsets = itemsets.take(in_order(self.catalog, itemsets, _keys("utility", itemsets), CHANGED_ITEMSETS))
        codes, places = by_id(self.catalog, itemsets.items)
        columns = {"sizes": itemsets.sizes, "items": places[itemsets.items], "support": itemsets.support}
        columns |= {} if itemsets.utility is None else {"utility": itemsets.utility}
        packed = {name: column.astype(COLUMNS[name]).tobytes() for name, column in columns.items()}
        ids = self.catalog.ids_of(codes)
        return {"count": count, "ids": ids} | packed


def members_of(snapshot: Snapshot) -> Members:
    itemsets = {
        "ndis": snapshot.borders.listing("ndis") if snapshot.borders else itemsets_of([]),
        "chui": snapshot.chuis.unranked() if snapshot.chuis else itemsets_of([]),
    }
    marks = {name: identities(snapshot.catalog, each) for name, each in itemsets.items()}
    about = answer_metadata("changes", snapshot)
    head = ChangeContents(
        basis=about["basis"], thresholds=about["thresholds"], window=about["window"], history=about["history"]
    )
    return Members(head=head, catalog=snapshot.catalog, itemsets=itemsets, marks=marks)


def between(old: Members | None, new: Members) -> bytes | None:
    """A msgpack record for `narrowed`, or None if nothing entered or left. A set that left has its last figures."""
    head = dumps(new.head)
    sets: dict[str, dict[str, Any]] = {
        name: {"size": len(itemsets), "entered": new.not_in(old, name), "left": (old or new).not_in(new, name)}
        for name, itemsets in new.itemsets.items()
    }
    has_changed = any(each[move]["count"] for each in sets.values() for move in MOVES)
    return bytes(msgpack.packb({"head": head, **sets}, unicode_errors="surrogatepass")) if has_changed else None


def narrowed(stored: bytes, catalog: Catalog, question: Changes) -> ChangeContents:
    """A stored change, with one page of the sets that were asked about. Their rows are JSON text, ready for `dumps`."""
    record = msgpack.unpackb(stored, unicode_errors="surrogatepass")
    sieve = Sieve.of(catalog, question)

    def moves(name: str) -> Moves:
        entered, left = (_page(record[name][move], catalog, sieve, question) for move in MOVES)
        return Moves(size=record[name]["size"], entered=entered, left=left)

    contents: ChangeContents = json.loads(record["head"], parse_float=Decimal)
    if question.set != "chui":
        contents["ndis"] = moves("ndis")
    if question.set != "ndis":
        contents["chui"] = moves("chui")
    return contents


def _page(listed: StoredList, catalog: Catalog, sieve: Sieve, question: Changes) -> MovedPage:
    columns = {name: np.frombuffer(listed[name], kind) for name, kind in COLUMNS.items() if name in listed}
    kept = Itemsets(offsets_of(columns["sizes"]), columns["items"], columns["support"], columns.get("utility"))
    places = {item: place for place, item in enumerate(listed["ids"])}
    required, banned = (
        np.array([places.get(catalog.ids[code], -1) for code in codes], np.int32)
        for codes in (sieve.required, sieve.banned)
    )
    found = replace(sieve, required=required, banned=banned).sift(kept)
    order = np.arange(len(places))
    end = len(found) if question.rows == "all" else question.offset + question.rows
    page = found.take(first_rows(found, _keys(question.sort, found), order, end)[question.offset :])
    ranks = sorted_ranks(page, order)
    names = list(listed["ids"])
    for place in np.unique(page.items).tolist():  # as they are now, so a retracted delivery's do not show
        names[place] = catalog.name_of_id(names[place])
    rows: Rows = {"items": Words(ranks, listed["ids"], page.offsets), "names": Words(ranks, names, page.offsets)}
    rows |= {"support": Column(page.support)} | ({} if page.utility is None else {"utility": Money(page.utility)})
    lines = b"".join(lines_of(rows, "jsonl")).splitlines()
    written = Written(f"[{b','.join(lines).decode()}]")  # on one line, as an event needs
    return MovedPage(
        count=listed["count"] if sieve.is_open else len(found),
        complete=len(kept) == listed["count"],
        more=end < len(found),
        itemsets=cast(list[MovedSet], written),
    )


def _keys(sort: str, itemsets: Itemsets) -> list[Array]:
    return sort_keys(sort, itemsets, np.zeros(0), 0)  # only lift needs the items' supports
