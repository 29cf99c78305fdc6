"""What all lists of itemsets share: filters, order, pages and the columns that name the items."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ranking import contenders, first_rows, sorted_ranks
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of_each
from basketd.numeric.budget import Budget
from basketd.output.columns import Rows, Words
from basketd.output.documents import Named, PageMetadata
from basketd.output.text import counted
from basketd.queries.options import Filters, Paged
from basketd.queries.parts.item_lookup import codes_of

COUNTED_AT_ONCE = 1 << 12
ROWS_AT_ONCE = 1 << 17
NOTHING_PASSES = "Nothing passes the filters. Try fewer of --with, --without, --min-size and --max-size."


@dataclass(frozen=True)
class Sieve:
    """A question's --with, --without, --min-size and --max-size, with the items as codes."""

    required: Int32s
    banned: Int32s
    min_size: int
    max_size: int | None

    @classmethod
    def of(cls, catalog: Catalog, question: Filters) -> Sieve:
        required = codes_of(catalog, question.with_)
        banned = codes_of(catalog, question.without)
        return cls(required, banned, question.min_size, question.max_size)

    @property
    def is_open(self) -> bool:
        return not (len(self.required) or len(self.banned) or self.min_size > 1 or self.max_size)

    def passes(self, itemsets: Itemsets) -> Bools:
        sizes = itemsets.sizes
        passing = (sizes >= self.min_size) & (sizes <= (self.max_size or sizes))
        for codes, wanted in ((self.required, len(self.required)), (self.banned, 0)):
            if len(codes):
                passing &= itemsets.holding(codes) == wanted
        return passing

    def sift(self, itemsets: Itemsets) -> Itemsets:
        return itemsets if self.is_open else itemsets.take(np.flatnonzero(self.passes(itemsets)))


def sum_by_row(itemsets: Itemsets, cells: Array) -> Array:
    """Add up a figure that each item of each itemset has."""
    return np.add.reduceat(cells, itemsets.offsets[:-1])


def itemsets_of(rows: Sequence[Sequence[int]] | Sequence[Array]) -> Itemsets:
    """A few itemsets, not yet counted."""
    items = np.array([code for row in rows for code in row], np.int32)
    return Itemsets(offsets_of_each(rows), items, np.zeros(len(rows), np.int64))


def identities(catalog: Catalog, itemsets: Itemsets) -> Int64s:
    """A 64-bit hash of each itemset's ids, valid within this process."""
    used = np.flatnonzero(np.bincount(itemsets.items))
    hashes = np.zeros(len(catalog), np.int64)
    hashes[used] = list(map(hash, catalog.ids_of(used.tolist())))
    return sum_by_row(itemsets, hashes[itemsets.items])


def count_in(history: HistoryView, itemsets: Itemsets, budget: Budget) -> Int64s:
    """Supports, counted a few at a time so that the budget is heard."""
    counts = np.zeros(len(itemsets), np.int64)
    for rows, part in in_parts(itemsets, COUNTED_AT_ONCE) if len(itemsets) else ():
        budget.check()
        counts[rows] = history.count_ragged(part.offsets, part.items)
    return counts


def lifts(itemsets: Itemsets, item_support: Array, baskets: int) -> Array:
    """How many times more often the items are bought together than if they were independent."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        expected = itemsets.shares_by_chance(item_support, baskets)
        return (itemsets.support / baskets / expected).clip(0, 1e300)


def sort_keys(sort: str, itemsets: Itemsets, item_support: Array, baskets: int) -> list[Array]:
    """Ties go to the higher utility, then to the higher support."""
    ties = [itemsets.support] if itemsets.utility is None else [itemsets.utility, itemsets.support]
    if sort == "lift":
        return [steady(lifts(itemsets, item_support, baskets)), *ties]
    return {"size": [-itemsets.sizes, *ties], "support": [itemsets.support, *ties[:-1]], "utility": ties}[sort]


def steady(ratios: Array) -> Array:
    """A sort key in which equal ratios tie, whatever the order of the multiplications that made them."""
    mantissas, exponents = np.frexp(ratios)
    return np.ldexp(np.round(mantissas, 10), exponents)


def in_order(catalog: Catalog, itemsets: Itemsets, keys: Sequence[Array], limit: int | None) -> Int64s:
    rows = contenders(keys, limit)
    if len(rows) < len(itemsets):
        itemsets = itemsets.take(rows)
        keys = [key[rows] for key in keys]
    return rows[first_rows(itemsets, keys, by_id(catalog, itemsets.items)[1], limit)]


def page_of(question: Paged, found: int, total: int | None, head: PageMetadata) -> Int64s:
    """The rows to show, of the first `found`. The head learns where the page stands."""
    end = found if question.end is None else min(found, question.end)
    total = found if total is None and end == found else total
    head.update({"total": total, "offset": question.offset, "more": end < found})
    if 0 < found <= question.offset:
        head["notes"].append(f"The list has only {counted(found, 'row')}. Try a lower --offset.")
    return np.arange(min(question.offset, end), end)


def in_parts(itemsets: Itemsets, size: int = ROWS_AT_ONCE) -> Iterator[tuple[slice, Itemsets]]:
    """At least one part, each with its rows. A long list's columns would take far more room than it does."""
    for start in range(0, len(itemsets) or 1, size):
        rows = slice(start, start + size)
        offsets = itemsets.offsets[start : rows.stop + 1]
        utility = None if itemsets.utility is None else itemsets.utility[rows]
        yield (
            rows,
            Itemsets(offsets - offsets[0], itemsets.items[offsets[0] : offsets[-1]], itemsets.support[rows], utility),
        )


def item_columns(catalog: Catalog, itemsets: Itemsets, ids: str = "items", names: str = "names") -> Rows:
    """Each itemset's ids, sorted, and their display names."""
    codes, name_order = by_id(catalog, itemsets.items)
    return _id_columns(catalog, codes, sorted_ranks(itemsets, name_order), itemsets.offsets, ids, names)


def columns_and_lifts(catalog: Catalog, itemsets: Itemsets, item_support: Array, baskets: int) -> tuple[Rows, Array]:
    """Shares are multiplied in the order of the ids, so a lift's last digit is the same however it was found."""
    codes, name_order = by_id(catalog, itemsets.items)
    ranks = sorted_ranks(itemsets, name_order)
    lift = lifts(replace(itemsets, items=ranks.astype(np.int32)), item_support[codes], baskets)
    return _id_columns(catalog, codes, ranks, itemsets.offsets, "items", "names"), lift


def _id_columns(catalog: Catalog, codes: list[int], ranks: Int64s, offsets: Int64s, ids: str, names: str) -> Rows:
    of_ids = Words(ranks, catalog.ids_of(codes), offsets)
    shown = [catalog.name(code) for code in codes]
    return {ids: of_ids, names: of_ids if shown == of_ids.words else Words(ranks, shown, offsets)}


def named(catalog: Catalog, codes: Array) -> Named:
    return {"items": catalog.ids_of(codes), "names": [catalog.name(code) for code in codes.tolist()]}


def by_id(catalog: Catalog, items: Array) -> tuple[list[int], Int64s]:
    """The distinct codes in the order of their ids, and each one's place. A page sorts only the ids that it holds."""
    order = np.bincount(items)
    used = np.flatnonzero(order)
    order[used] = catalog.order_among(used)
    return used[np.argsort(order[used])].tolist(), order
