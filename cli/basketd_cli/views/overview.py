"""The first screen's answers: what sells together, what rises and falls, and sales by day.

All three views draw from an `Overview`. The page of a bundle or a product takes its figures from the same one, so a row
and the page that it opens always agree.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from basketd.api.client import Document
from basketd_cli.views.choice import WEEK, Choice, Days
from basketd_cli.views.shop import Shop

BUNDLES = 20
CHANGES = 15  # that are listed, of each direction
LONGEST_HALF = 28  # days


@dataclass(frozen=True, eq=False, kw_only=True)
class Overview:
    """`bundles` and `trends` are answers, or have an `error`."""

    choice: Choice
    outline: Document
    days: Days | None  # None if the sales have no dates
    totals: Document  # the answer of `sales` for the period, without rows
    by_day: list[Document]  # its rows for each day, also before the period
    bundles: Document
    trends: Document
    groups: dict[str, list[str]]  # of each product that is listed as rising or falling

    def changes(self, *, rising: bool) -> list[Document]:
        return _changes(self.trends, rising)

    def growth(self) -> float | None:
        """Of the period's sales over those of the same days of the weeks before it. None unless both are known."""
        known = {sold_on(row): row["utility"] for row in self.by_day if is_charted(row)}
        if not (self.days and known) or (self.days.first - min(known)).days < self.days.weeks * WEEK:
            return None
        before = Days.up_to(self.days.last - timedelta(weeks=self.days.weeks), self.days.length)
        now, then = (sum((known[day] for day in known if days.holds(day)), Decimal()) for days in (self.days, before))
        return float(now / then) - 1 if then > 0 else None


def gather_overview(shop: Shop, choice: Choice) -> Overview:
    """Raises BasketdError if the choice itself is refused."""
    outline = shop.get("outline", limit="all", **choice.within.written())
    days = choice.days(outline)
    options = choice.options(days)
    trends = _trends(shop, options, days, Days.of(outline["kept"]))
    listed = [row["items"][0] for rising in (True, False) for row in _changes(trends, rising)[:CHANGES]]
    products = shop.ask("products", item=listed, limit="all", **options) if listed and outline["kinds"] else {}
    return Overview(
        choice=choice,
        outline=outline,
        days=days,
        totals=shop.get("sales", limit=0, **options | {"level": None}),
        by_day=shop.get("sales", by="day", limit="all", **choice.at_any_date() | {"level": None})["periods"],
        bundles=shop.ask("bundles", limit=BUNDLES, **options),
        trends=trends,
        groups={row["items"][0]: row["groups"] for row in products.get("itemsets", ())},
    )


def gather_history(shop: Shop, choice: Choice, items: tuple[str, ...]) -> list[Document]:
    """A bundle's rows for each day."""
    answer = shop.ask("history", item=items, by="day", limit="all", **choice.at_any_date())
    rows: list[Document] = answer.get("periods", [])
    return rows


def sold_on(row: Document) -> date:
    return date.fromisoformat(row["to"][:10])


def is_charted(row: Document) -> bool:
    """Whether a day's baskets have dates of their own, and are still kept in full."""
    return not row["undated"] and row["utility"] is not None


def _changes(trends: Document, rising: bool) -> list[Document]:
    return [row for row in trends.get("trends", ()) if (row["extra"] > 0) == rising]


def _trends(shop: Shop, options: dict[str, object], days: Days | None, kept: Days | None) -> Document:
    """The period is compared with as many whole weeks before it, so that both have the same days of the week.

    Where the sales do not reach back so far, its last part is compared with the part before that.
    """
    if days and kept and (days.first - kept.first).days >= days.length / 2:
        options = options | {"against": f"{days.weeks}w"}
    elif days and days.length > 1:
        half = min(days.length // 2, LONGEST_HALF)
        recent = Days.up_to(days.last, half // WEEK * WEEK or half)
        options = options | {"from_": recent.first, "to": recent.last, "against": f"{recent.length}d"}
    return shop.ask("trends", max_size=1, sort="extra", limit="all", **options)
