"""`products`: the items whose name or id holds some words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.numeric.arrays import with_room
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column
from basketd.output.documents import Named, PageMetadata
from basketd.queries.parts.item_lookup import normalised
from basketd.queries.parts.itemset_lists import in_order, item_columns, page_of
from basketd.queries.parts.metadata import page_metadata
from basketd.queries.questions import Products

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


class Product(Named):
    """One item, with the number of baskets that hold it in history and in the window."""

    support: int
    window_support: int


class ProductsAnswer(PageMetadata):
    """The items that match, the most bought in the window first."""

    itemsets: list[Product]


def products(snapshot: Snapshot, question: Products, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    size = len(catalog)
    head = ProductsAnswer(**page_metadata("products", snapshot), itemsets=[])
    ever, lately = (with_room(part.item_support, size)[:size] for part in (snapshot.history, snapshot.window))
    codes = np.flatnonzero((ever + lately > 0) & ~catalog.excluded[:size])
    if words := normalised(question.match).casefold().split():
        texts = (f"{catalog.ids[code]} {catalog.name(code)}".casefold() for code in codes.tolist())
        codes = codes[np.array([all(word in text for word in words) for text in texts], np.bool_)]
    found = Itemsets.of_levels([(codes[:, None], ever[codes])])
    order = in_order(catalog, found, [lately[codes], found.support], question.rows_needed)
    page = found.take(order[page_of(question, len(order), len(found), head)])
    figures = {"support": Column(page.support), "window_support": Column(lately[page.items])}
    return Answer.of(head, "itemsets", item_columns(catalog, page) | figures)
