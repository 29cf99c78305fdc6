"""The dashboard's web application. It only reads, and only for somebody who has the link."""

import hmac
import json
from collections.abc import Callable
from functools import partial
from typing import Any
from zlib import crc32

from markupsafe import Markup
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from basketd_cli.views.choice import Choice
from basketd_cli.views.following import Follower
from basketd_cli.views.live_page import Address, LivePage
from basketd_cli.views.look import Look
from basketd_cli.views.pages import Pages

HOSTS = ["127.0.0.1", "localhost"]  # on any port, as a tunnel may change it
NO_TOKEN = "This address lacks the dashboard's token. Open the link that `basketd dashboard` printed when it started.\n"


class Dashboard:
    """The token is the path's first part. A cookie would also go to every other server on this machine."""

    def __init__(self, state: str | None, look: Look, token: str) -> None:
        self._follower = Follower(state)
        self._pages = Pages(look, live=True)
        self._token = token
        self._headers = {
            "Content-Security-Policy": f"{self._pages.policy}; frame-ancestors 'none'",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        }

    def app(self) -> Starlette:
        """The first screen is gathered at once, so that it is there when the link is opened."""
        LivePage(self._follower, self._pages, Address(Choice()), wait=0).parts()
        self._pages.compile()
        handlers = {"": self._page, "news": self._news}
        routes = [Route(f"/{{token}}/{path}", partial(self._guarded, each)) for path, each in handlers.items()]
        return Starlette(
            routes=routes,
            middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS, www_redirect=False)],
            exception_handlers={404: lambda request, error: PlainTextResponse(NO_TOKEN, 403)},
        )

    def _guarded(self, handler: Callable[[Request], Response], request: Request) -> Response:
        if not hmac.compare_digest(request.path_params["token"].encode(), self._token.encode()):
            return PlainTextResponse(NO_TOKEN, 403)
        response = handler(request)
        response.headers.update(self._headers)
        return response

    def _page(self, _: Request) -> Response:
        parts = LivePage(self._follower, self._pages, Address(Choice())).parts()
        return HTMLResponse(self._pages.page({name: Markup(part["html"]) for name, part in parts.items()}))

    def _news(self, request: Request) -> Response:
        """The parts of the page at an address, but for those that the browser says it `has`, by their marks."""
        asked = request.query_params
        address = Address(
            choice=Choice(level=asked.get("level", ""), store=asked.get("store", ""), period=asked.get("period", "")),
            item=asked.get("item"),
            bundle=tuple(asked.getlist("bundle")),
            find=asked.get("find"),
            with_technical="technical" in asked,
        )
        page = LivePage(self._follower, self._pages, address)
        parts = page.parts()
        marks = {name: f"{name}-{crc32(json.dumps(part).encode())}" for name, part in parts.items()}
        news: dict[str, Any] = {
            "parts": {name: part for name, part in parts.items() if marks[name] not in asked.getlist("has")},
            "marks": list(marks.values()),
            "awaited": page.is_awaited,
            "lagging": page.is_lagging,
        }
        return Response(json.dumps(news), media_type="application/json")
