"""Every view, and a page for each itemset that it names, as one HTML file."""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from basketd.api.client import Document
from basketd.errors import BadSetting, BasketdError
from basketd_cli.terminal import progress_bar, say
from basketd_cli.views import panels
from basketd_cli.views.look import Look
from basketd_cli.views.pages import QUICK, SEARCHING, Extras, Pages, address
from basketd_cli.views.panels import Ask, or_refusal

BEST_SELLERS = 60  # products that can be searched for, besides those in the views
PARTNER_SECONDS = 10  # for all searches for a product's best combinations; later products go without


def check_output(path: Path) -> None:
    """Before any mining. `-o *.csv` would otherwise put the report in place of the first day's sales."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise BadSetting(f"A report is a web page, so {path} is not written. Name a file like shop.html.")
    if not path.parent.is_dir():
        raise BadSetting(f"{path} cannot be written: there is no directory {path.parent}. Name another file.")


def write_report(path: Path, ask: Ask, status: Document, look: Look) -> None:
    html = _report(ask, status, Pages(look, live=False))
    try:
        path.write_text(html, "utf-8")
    except OSError as error:
        raise BasketdError(f"{path} cannot be written: {error.strerror}. Name another file.") from None
    say(f"The report is in {path}. Open it in a browser.")


def _report(ask: Ask, status: Document, pages: Pages) -> str:
    with progress_bar() as bar:
        task = bar.add_task("Writing the report", total=None)
        answers = {name: or_refusal(partial(panel, ask, status)) for name, panel in (QUICK | SEARCHING).items()}
        named = list(_named_in(answers))
        products = {row["items"][0]: row for row in panels.products(ask, "", BEST_SELLERS)["itemsets"]}
        items = dict.fromkeys([*(item for each in named for item in each), *products])
        wanted = {address(each): each for each in (*named, *([item] for item in items))}
        details, deadline = {}, time.monotonic() + PARTNER_SECONDS
        for key, each in bar.track(wanted.items(), task_id=task):
            answer = or_refusal(partial(panels.itemset, ask, each))
            if len(each) == 1 and "error" not in answer:
                products.setdefault(each[0], answer)
                if time.monotonic() < deadline:
                    answer["partners"] = pages.part("partners", or_refusal(partial(panels.partners, ask, each)))
            details[key] = pages.part("itemset", answer)
    listed = pages.part("products", {"itemsets": list(products.values()), "more": False})
    extras = Extras(f"{datetime.now().astimezone():%-d %b %Y, %H:%M %Z}", listed, details)
    parts = {name: pages.part(name, answer) for name, answer in answers.items()}
    return pages.page(parts | {"health": pages.health(status)}, extras)


def _named_in(answers: dict[str, Document]) -> Iterator[list[str]]:
    """The items of each set that the panels link to."""
    for name, key in (("top", "itemsets"), ("trends", "rising"), ("trends", "falling"), ("rules", "rules")):
        yield from (row["items"] for row in answers[name].get(key, ()))
    yield from (arc.pair["items"] for group in answers["graph"].get("groups", ()) for arc in group.arcs)
