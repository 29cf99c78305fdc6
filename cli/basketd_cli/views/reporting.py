"""The dashboard's pages as one HTML file. The same sales always give the same file.

The first screen is plain HTML. All other pages are embedded, compressed, and unpacked when they are first opened.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from basketd.api.client import Document
from basketd.errors import BadSetting, BasketdError, os_errors_as
from basketd.output.text import reason_for_breaking_off
from basketd.settings.scope import Scope
from basketd_cli.terminal import progress_bar, say
from basketd_cli.views.attention import Notice, concerning, gather_notices, notices_of_shops
from basketd_cli.views.choice import Choice, periods_of
from basketd_cli.views.look import Look
from basketd_cli.views.overview import Overview, gather_history, gather_overview, sold_on
from basketd_cli.views.pages import Pages, changes_of
from basketd_cli.views.shop import DaemonShop, Shop
from basketd_cli.views.technical import gather_technical

# Other periods and stores are offered as far as they fit. Their size is reckoned in lines of sales.
ROOM = 600_000
SIZE_OF_A_PRODUCT = 15
SIZE_OF_AN_EDITION = 30_000
COMPRESSION = 5


@dataclass(frozen=True)
class Edition:
    """What the report holds for one choice."""

    overview: Overview
    profiles: Document  # the head of that answer
    products: bytes  # its rows, as JSON Lines


def check_output(path: Path) -> None:
    """Before any mining. `-o *.csv` would otherwise put the report in place of the first day's sales."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise BadSetting(f"A report is a web page, so {path} is not written. Name a file like shop.html.")
    if not path.parent.is_dir():
        raise BadSetting(f"{path} cannot be written: there is no directory {path.parent}. Name another file.")


def write_report(path: Path, shop: Shop, look: Look, scope: Scope) -> None:
    """It opens at the scope's level, and holds only the baskets of its slice."""
    with progress_bar("Writing the report"):
        html = _report(shop, Pages(look, live=False), Choice(level=scope.level or "", within=scope.slice))
    with os_errors_as(BasketdError, f"{path} cannot be written", "Name another file."):
        path.write_text(html, "utf-8")
    say(f"The report is in {path}. Open it in a browser.")


def _report(shop: Shop, pages: Pages, opening: Choice) -> str:
    """Two editions are made at a time, so that one is drawn and compressed while the other's answers are found."""
    with ThreadPoolExecutor(2) as workers:
        technical = workers.submit(gather_technical, shop, opening)
        first = _edition(shop, opening)
        behind = first.overview.outline.get("behind", [])
        notices = gather_notices(shop) if isinstance(shop, DaemonShop) else notices_of_shops(behind)
        offered = [opening, *_other_levels(first.overview), *_other_periods_and_stores(first)]

        def pack(number: int) -> dict[str, str]:
            edition = _edition(shop, offered[number]) if number else first
            its_pages = json.dumps(_pages_of(shop, pages, edition, offered, notices)).encode()
            return {f"pages-{number}": _packed(its_pages), f"products-{number}": _packed(edition.products)}

        choices = [{"level": each.level, "store": each.store, "period": each.period} for each in offered]
        embedded = {"editions": _packed(json.dumps(choices).encode())}
        for packed in workers.map(pack, range(len(offered))):
            embedded |= packed
    parts = {
        "attention": pages.part("attention", notices=concerning(notices, first.overview)),
        "choices": pages.part("choices", overview=first.overview, offered=offered),
        "view": pages.part("overview", overview=first.overview),
        "technical": pages.part("technical", technical=technical.result()),
    }
    return pages.page(parts, embedded.items())


def _edition(shop: Shop, choice: Choice) -> Edition:
    overview = gather_overview(shop, choice)
    head, _, products = shop.get_lines("profiles", limit="all", **choice.options(overview.days)).partition(b"\n")
    if reason := reason_for_breaking_off(products[:-1].rpartition(b"\n")[2].decode(), "jsonl"):
        raise BasketdError(reason)
    return Edition(overview, json.loads(head), products)


def _other_levels(overview: Overview) -> list[Choice]:
    opening = overview.choice
    levels = [level for level in ("", *overview.outline["kinds"]) if level.casefold() != opening.level.casefold()]
    return [replace(opening, level=level) for level in levels]


def _other_periods_and_stores(first: Edition) -> Iterator[Choice]:
    """The shortest periods first, and then all of the stores or none."""
    opening = first.overview.choice
    outline = first.overview.outline
    basket_size = outline["lines"] / max(outline["window"]["baskets"], 1)
    least_size = SIZE_OF_AN_EDITION + SIZE_OF_A_PRODUCT * first.profiles["total"]
    room: float = ROOM
    periods = {} if opening.within.from_ or opening.within.to else periods_of(outline)
    for period, days in periods.items():
        baskets = sum(row["baskets"] for row in first.overview.by_day if days.holds(sold_on(row)))
        size = least_size + basket_size * baskets
        if period and size <= room:
            room -= size
            yield replace(opening, period=period)
    stores = [each["store"] for each in outline["stores"]]
    if len(stores) > 1 and len(stores) * least_size + outline["lines"] <= room:
        yield from (replace(opening, store=store) for store in stores)


def _pages_of(shop: Shop, pages: Pages, edition: Edition, offered: list[Choice], notices: list[Notice]) -> Document:
    """As scripts/report.js reads them."""
    overview = edition.overview
    bundles = []
    for items in (row["items"] for row in overview.bundles.get("itemsets", ())):
        history = gather_history(shop, overview.choice, tuple(items))
        bundles.append({"items": items, "html": pages.part("bundle", overview=overview, items=items, history=history)})
    return {
        "attention": pages.part("attention", notices=concerning(notices, overview)),
        "choices": pages.part("choices", overview=overview, offered=offered),
        "overview": pages.part("overview", overview=overview),
        "bundles": bundles,
        "product": pages.part("product", overview=overview, profiles=edition.profiles),
        "changes": changes_of(overview),
        "found": pages.part("found", overview=overview),
        "missing": pages.part("missing", error="This report has no page for that.", is_down=False),
    }


def _packed(content: bytes) -> str:
    return b64encode(gzip.compress(content, COMPRESSION, mtime=0)).decode()
