"""The papers' own results, for the section that a manager can leave closed."""

from dataclasses import dataclass

from basketd.api.client import Document
from basketd_cli.views.choice import Choice
from basketd_cli.views.shop import Shop

ROWS = 10


@dataclass(frozen=True, kw_only=True)
class Technical:
    """Each is an answer, or has an `error`. They are of all products and stores, as the daemon mines them."""

    top: Document
    rules: Document
    borders: dict[str, Document]  # an empty page of each, for its `total`
    standings: Document

    def move_of(self, rank: int) -> int | None:
        """The places that a row of `top` has risen, or None if it had no rank."""
        before = self.standings["before"]["combinations"]
        items = self.top["itemsets"][rank]["items"]
        return before.index(items) - rank if items in before else None


def gather_technical(shop: Shop, choice: Choice) -> Technical:
    within = choice.within.written()
    return Technical(
        top=shop.ask("top", min_size=2, limit=ROWS, **within),
        rules=shop.ask("rules", max_size=3, limit=ROWS, **within),
        borders={name: shop.ask("itemsets", set=name, limit=0, **within) for name in ("ndis", "dis", "ifs")},
        standings=shop.ask("standings") if choice.within.is_whole else {},
    )
