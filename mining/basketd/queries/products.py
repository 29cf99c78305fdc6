"""`products`: the items whose name, id or groups hold some words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.dataset.catalog import NO_GROUP, Catalog
from basketd.numeric.arrays import Array, with_room
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Rows, Words
from basketd.output.documents import Named, PageMetadata
from basketd.output.searching import searchable
from basketd.queries.parts.item_lookup import counted_codes
from basketd.queries.parts.itemset_lists import in_order, item_columns, page_of
from basketd.queries.parts.metadata import page_metadata
from basketd.queries.questions import Products

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


class Product(Named):
    """One item, with the number of baskets that hold it in history and in the window.

    `groups` has its group at each of the answer's `levels`, or an empty text.
    """

    groups: list[str]
    support: int
    window_support: int


class ProductsAnswer(PageMetadata):
    """The items that match, the most bought in the window first."""

    levels: list[str]
    itemsets: list[Product]


def products(snapshot: Snapshot, question: Products, budget: Budget) -> Answer:
    head = ProductsAnswer(**page_metadata("products", snapshot), levels=snapshot.catalog.kinds, itemsets=[])
    codes = page_of_products(snapshot, question, head)
    return Answer.of(head, "itemsets", product_columns(snapshot, codes))


def page_of_products(snapshot: Snapshot, question: Products, head: PageMetadata) -> Array:
    """The codes of the products on the page that is asked for. The head learns where that page stands."""
    catalog = snapshot.catalog
    ever, lately = _supports(snapshot)
    codes: Array = np.flatnonzero((ever + lately > 0) & ~catalog.excluded[: len(catalog)])
    if question.item:
        codes = counted_codes(catalog, question.item, question.query)
    codes = _matching(catalog, codes, searchable(question.match).split())
    found = Itemsets.of_singles(codes, ever)
    order = in_order(catalog, found, [lately[codes], found.support], question.rows_needed)
    return codes[order[page_of(question, len(order), len(found), head)]]


def product_columns(snapshot: Snapshot, codes: Array) -> Rows:
    """The fields of `Product`."""
    ever, lately = _supports(snapshot)
    return {
        **item_columns(snapshot.catalog, Itemsets.of_singles(codes, ever)),
        "groups": _groups(snapshot.catalog, codes),
        "support": Column(ever[codes]),
        "window_support": Column(lately[codes]),
    }


def _supports(snapshot: Snapshot) -> list[Array]:
    """By code: in history, and in the window."""
    size = len(snapshot.catalog)
    return [with_room(part.item_support, size)[:size] for part in (snapshot.history, snapshot.window)]


def _groups(catalog: Catalog, codes: Array) -> Words:
    levels = catalog.kinds
    names = [""]
    places = np.zeros((len(codes), len(levels)), np.int64)
    for column, level in enumerate(levels):
        grouping = catalog.grouping(level)
        groups = grouping.codes[codes]
        places[:, column] = np.where(groups == NO_GROUP, 0, len(names) + groups)
        names += grouping.names
    return Words(places.ravel(), names, np.arange(len(codes) + 1) * len(levels))


def _matching(catalog: Catalog, codes: Array, words: list[str]) -> Array:
    """Those that have each word in their id, their name or one of their groups."""
    if not words:
        return codes
    texts = [searchable(f"{catalog.ids[code]} {catalog.plain_name(code)}") for code in codes.tolist()]
    groups = _groups(catalog, codes)
    group_texts = [searchable(name) for name in groups.words]
    places = groups.values.reshape(len(codes), len(catalog.kinds))
    has_all = np.ones(len(codes), np.bool_)
    for word in words:
        in_group = np.array([word in text for text in group_texts], np.bool_)[places].any(axis=1)
        has_all &= in_group | np.array([word in text for text in texts], np.bool_)
    return codes[has_all]
