"""Which of a chain's shops are behind, and how an answer says so."""

import time
from datetime import datetime

from basketd.output.chain import Chain, Shop
from basketd.output.documents import AnswerMetadata, ShopBehind
from basketd.output.text import counted, date_of, first_few
from basketd.settings.mining import DAY

SHOPS_NAMED = 5  # in a sentence


def shops_behind(chain: Chain) -> list[ShopBehind]:
    """Open shops that have not synced lately, or whose sales end well before the chain's. The furthest is first."""
    shops = [shop for shop in chain["shops"] if not shop["closed"]]
    latest_sale = max((_day_of(shop) for shop in shops), default=0)
    synced_by = date_of(int(time.time() - chain["behind_after"]))

    def is_behind(shop: Shop) -> bool:
        has_stopped_selling = (latest_sale - _day_of(shop)) * DAY > chain["behind_after"]
        return has_stopped_selling or bool(shop["error"]) or (shop["synced"] or "") < synced_by

    return [
        ShopBehind(store=shop["store"], since=shop["last_sale"], synced=shop["synced"])
        for shop in sorted(filter(is_behind, shops), key=_day_of)
    ]


def _day_of(shop: Shop) -> int:
    return datetime.fromisoformat(shop["last_sale"]).toordinal() if shop["last_sale"] else 0


def sentence_on(behind: list[ShopBehind]) -> str:
    named = [
        f"{shop['store']} since {shop['since'][:16].replace('T', ' ')}" if shop["since"] else shop["store"]
        for shop in behind
    ]
    return f"{counted(len(behind), 'shop is', 'shops are')} behind: {first_few(named, SHOPS_NAMED)}."


def mark_with_shops(metadata: AnswerMetadata, chain: Chain | None) -> None:
    """In an answer about a chain, say which shops' latest sales it lacks."""
    if chain and chain["shops"]:
        metadata["behind"] = behind = shops_behind(chain)
        if behind:
            metadata["notes"].append(sentence_on(behind))
