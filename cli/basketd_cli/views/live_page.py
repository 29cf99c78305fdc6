"""One page of the dashboard, made from whatever has been gathered so far."""

import json
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from basketd.api.client import Document
from basketd_cli.views.attention import concerning, gather_notices
from basketd_cli.views.choice import Choice
from basketd_cli.views.following import Followed, Follower
from basketd_cli.views.overview import Overview, gather_history, gather_overview
from basketd_cli.views.pages import FOUND, Pages, changes_of
from basketd_cli.views.shop import Shop
from basketd_cli.views.technical import gather_technical

WAIT_SECONDS = 0.5  # for answers that are not there yet, before a page goes out without them

Value = TypeVar("Value")


@dataclass(frozen=True)
class Address:
    """What follows the # of a link. With no item, bundle or words to find, it is the overview."""

    choice: Choice
    item: str | None = None
    bundle: tuple[str, ...] = ()
    find: str | None = None
    with_technical: bool = False  # whether that section is open


class LivePage:
    def __init__(self, follower: Follower, pages: Pages, address: Address, wait: float = WAIT_SECONDS) -> None:
        self._follower = follower
        self._pages = pages
        self._address = address
        self._deadline = time.monotonic() + wait
        self._followed: list[Followed[Any]] = []

    @property
    def is_awaited(self) -> bool:
        """Whether `parts` lacked answers that are on their way."""
        return not self._follower.heard.trouble and any(each.is_awaited for each in self._followed)

    @property
    def is_lagging(self) -> bool:
        return any(each.is_lagging for each in self._followed)

    def parts(self) -> dict[str, Document]:
        """By the id of its element: each part's `html`, and any rows that the page's script fills it in from."""
        status, trouble = self._follower.listen()
        found = self._follow(gather_notices)
        overview = self._follow(gather_overview, self._address.choice)
        parts = {
            "health": self._part("health", status=status, trouble=trouble),
            "outage": self._part("outage", trouble=trouble),
            "attention": self._part("attention", notices=concerning(found.value or [], overview.value)),
            "view": self._view(overview.value) if overview.value else self._missing(overview),
        }
        if overview.value:
            parts["choices"] = _drawn(self._pages, "choices", overview.value)
        if self._address.with_technical:
            technical = self._follow(gather_technical, Choice())
            parts["technical"] = (
                self._part("technical", technical=technical.value) if technical.value else self._missing(technical)
            )
        return parts

    def _view(self, overview: Overview) -> Document:
        address = self._address
        options = address.choice.options(overview.days).items()
        if address.bundle:
            history = self._follow(gather_history, address.choice, address.bundle)
            return self._part("bundle", overview=overview, items=sorted(address.bundle), history=history.value or [])
        if address.item is not None:
            profile = self._follow(_gather_rows, "profiles", ("item", address.item), *options)
            if not profile.value:
                return self._missing(profile)
            head, rows = profile.value
            frame = self._part("product", overview=overview, profiles=head)
            return frame | {"product": rows[0], "change": changes_of(overview).get(rows[0]["items"][0])}
        if address.find is not None:
            found = self._follow(_gather_rows, "products", ("match", address.find), ("limit", FOUND), *options)
            if not found.value:
                return self._missing(found)
            head, rows = found.value
            return self._part("found", overview=overview) | {"found": rows, "total": head["total"]}
        return _drawn(self._pages, "overview", overview)

    def _follow(self, gather: Callable[..., Value], *arguments: Hashable) -> Followed[Value]:
        followed = self._follower.follow(gather, *arguments, wait=max(0, self._deadline - time.monotonic()))
        self._followed.append(followed)
        return followed

    def _missing(self, followed: Followed[Any]) -> Document:
        return self._part("missing", error=followed.error, is_down=bool(self._follower.heard.trouble))

    def _part(self, template: str, **values: object) -> Document:
        return {"html": self._pages.part(template, **values)}


@lru_cache(maxsize=8)
def _drawn(pages: Pages, template: str, overview: Overview) -> Document:
    """A browser asks each second, and an overview mostly lasts far longer."""
    return {"html": pages.part(template, overview=overview, offered=None)}


def _gather_rows(shop: Shop, query: str, *options: tuple[str, object]) -> tuple[Document, list[Document]]:
    """An answer's head and its rows, with figures as the browser will have them."""
    head, *rows = map(json.loads, shop.get_lines(query, **dict(options)).splitlines())
    return head, rows
