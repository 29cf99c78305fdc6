"""`profiles`: what a shop wants to know about a product, for one of them or for all in one call."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from basketd.analysis.partners import NO_PARTNER, find_partners
from basketd.analysis.purchases import Purchases
from basketd.analysis.suggestions import Suggester, latest
from basketd.dataset.catalog import Catalog
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Array, offsets_of, summed, with_room
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Money, Rows, Words
from basketd.output.documents import PageMetadata, Span
from basketd.output.figure_lists import FigureLists
from basketd.output.text import date_of
from basketd.queries.parts.days import dated_tids
from basketd.queries.parts.metadata import page_metadata, span_of, within
from basketd.queries.products import Product, page_of_products, product_columns
from basketd.queries.questions import Profiles
from basketd.sales import money
from basketd.settings.mining import DAY

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

PARTNERS = 6  # of a product
SPARE_PARTNERS = 2  # found beside those, since some may be postage or fees
MOST_DAYS = 91


class Profile(Product):
    """`utility` and `refunded` are the item's in the window.

    It brought in `day_utilities` on `days`, which count from the answer's `first_day`.

    `span_support` baskets of the answer's `span` hold it. Of those, `together` also hold each of its `partners`,
    where `chance` would be expected among baskets of like size. The partner in most baskets comes first.
    """

    utility: Decimal
    refunded: Decimal
    days: list[int]
    day_utilities: list[Decimal]
    span_support: int
    partners: list[str]
    partner_names: list[str]
    together: list[int]
    chance: list[Decimal]


class ProfilesAnswer(PageMetadata):
    """Products, the most bought in the window first.

    Their sales by day cover the last `day_count` days of the window, which are at most 91. Their partners are from
    `span`: the last 16 weeks, or the window if that is longer or has dates of its own.
    """

    levels: list[str]
    first_day: str | None
    day_count: int
    span: Span
    itemsets: list[Profile]


class ProductLines(NamedTuple):
    """The window's lines of the products that are asked about."""

    rows: Array  # of the answer
    tids: Array
    utilities: Array


def profiles(snapshot: Snapshot, question: Profiles, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    span = _span(snapshot, question)
    tids = dated_tids(snapshot, snapshot.window)
    days = snapshot.window.times[tids] // DAY
    first_day = max(days.min(), days.max() - MOST_DAYS + 1) if len(days) else 0
    head = ProfilesAnswer(
        **page_metadata("profiles", snapshot),
        levels=catalog.kinds,
        first_day=date_of(first_day * DAY)[:10] if len(days) else None,
        day_count=int(days.max(initial=first_day - 1) - first_day + 1),
        span=span_of(span.times),
        itemsets=[],
    )
    codes = page_of_products(snapshot, question, head)
    days_by_tid = np.full(len(snapshot.window.times), -1)
    days_by_tid[tids] = days - first_day
    sold = _lines_of(snapshot.window, codes, len(catalog))
    with within(budget, "Ask about fewer products or fewer days."):
        rows = {
            **product_columns(snapshot, codes),
            **_totals(snapshot, codes, sold),
            **_by_day(codes, sold, days_by_tid),
            **_partners(catalog, span, codes, budget),
        }
    return Answer.of(head, "itemsets", rows)


def _span(snapshot: Snapshot, question: Profiles) -> Purchases:
    window = Purchases.of(snapshot.window)
    if question.from_:
        return window
    return max(window, latest(Purchases.of(snapshot.kept)), key=len)


def _lines_of(window: WindowView, codes: Array, catalog_size: int) -> ProductLines:
    row_of = np.full(catalog_size, -1, np.int32)
    row_of[codes] = np.arange(len(codes))
    lines = np.flatnonzero((row_of >= 0)[window.items])
    tids = window.offsets.searchsorted(lines, "right") - 1
    is_present = window.lines.left_at[tids] > window.version
    lines = lines[is_present]
    return ProductLines(rows=row_of[window.items[lines]], tids=tids[is_present], utilities=window.utilities[lines])


def _totals(snapshot: Snapshot, codes: Array, sold: ProductLines) -> Rows:
    returns = snapshot.window.returns
    refunded = -summed(returns["item"], returns["utility"], len(snapshot.catalog) + 1)  # the last: no group
    return {"utility": Money(summed(sold.rows, sold.utilities, len(codes))), "refunded": Money(refunded[codes])}


def _by_day(codes: Array, sold: ProductLines, days_by_tid: Array) -> Rows:
    """A basket with a negative day is left out, and so is a day on which a product did not sell."""
    days = days_by_tid[sold.tids]
    is_charted = days >= 0
    keys = (sold.rows * np.int64(MOST_DAYS) + days)[is_charted]
    cells, which = np.unique(keys, return_inverse=True)
    starts = offsets_of(np.bincount(cells // MOST_DAYS, minlength=len(codes)))
    utilities = summed(which, sold.utilities[is_charted], len(cells))
    return {
        "days": FigureLists(cells % MOST_DAYS, starts, places=0),
        "day_utilities": FigureLists(utilities, starts, money.PLACES),
    }


def _partners(catalog: Catalog, span: Purchases, codes: Array, budget: Budget) -> Rows:
    support = with_room(span.support, len(catalog))[codes]
    sold = np.flatnonzero(support)
    found = find_partners(span, codes[sold], PARTNERS + SPARE_PARTNERS, budget)
    distinct = np.unique(found.codes[found.codes != NO_PARTNER])
    charges = Suggester(span, catalog).charges_among(distinct.tolist())
    is_partner = ~np.isin(found.codes, [NO_PARTNER, *charges])

    order = np.lexsort((found.chance, -found.together, ~is_partner))[:, :PARTNERS]
    is_partner = np.take_along_axis(is_partner, order, axis=1)
    partners, together, chance = (np.take_along_axis(column, order, axis=1) for column in found)
    counts = np.zeros(len(codes), np.int64)
    counts[sold] = is_partner.sum(axis=1)
    starts = offsets_of(counts)
    places = distinct.searchsorted(partners[is_partner])
    return {
        "span_support": Column(support),
        "partners": Words(places, [catalog.ids[code] for code in distinct.tolist()], starts),
        "partner_names": Words(places, [catalog.name(code) for code in distinct.tolist()], starts),
        "together": FigureLists(together[is_partner], starts, places=0),
        "chance": FigureLists(np.ceil(chance[is_partner] * 1000).astype(np.int64), starts, places=3),
    }
