"""The dashboard's web application. It only reads, and only for somebody who has the link."""

import hmac
from collections.abc import Callable
from functools import partial
from zlib import crc32

from markupsafe import Markup
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from basketd.api.client import Document
from basketd.errors import BasketdError
from basketd_cli.views import panels
from basketd_cli.views.following import Follower
from basketd_cli.views.look import Look
from basketd_cli.views.pages import QUICK, SEARCHING, Pages

HOSTS = ["127.0.0.1", "localhost"]  # on any port, as a tunnel may change it
FIRST_WAIT = 0.4  # seconds that the page waits for its quick panels, before it goes out without them
NO_TOKEN = "This address lacks the dashboard's token. Open the link that `basketd dashboard` printed when it started.\n"


class Dashboard:
    """The token is the path's first part. A cookie would also go to every other server on this machine."""

    def __init__(self, state: str | None, look: Look, token: str) -> None:
        self.follower, self._pages, self._token = Follower(state, [QUICK, SEARCHING]), Pages(look, live=True), token
        self._drawn: dict[str, tuple[Document, Markup]] = {}
        self._headers = {
            "Content-Security-Policy": f"{self._pages.policy}; frame-ancestors 'none'",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        }

    def app(self) -> Starlette:
        handlers: dict[str, Callable[[Request], Response]] = {
            "": self._page,
            "news": self._news,
            "itemset": partial(self._about, "itemset", panels.itemset),
            "partners": partial(self._about, "partners", panels.partners),
            "products": self._products,
        }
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

    def _parts(self, wait: float = 0) -> dict[str, Markup]:
        pulse = self.follower.poll(wait)
        for name, answer in self.follower.panels.copy().items():
            if name not in self._drawn or self._drawn[name][0] is not answer:
                self._drawn[name] = answer, self._pages.part(name, answer)
        return {"health": self._pages.health(*pulse)} | {name: html for name, (_, html) in self._drawn.copy().items()}

    def _page(self, _: Request) -> Response:
        return HTMLResponse(self._pages.page(self._parts(FIRST_WAIT)))

    def _news(self, request: Request) -> Response:
        """The parts that the page does not have yet. It names those that it has by their marks."""
        parts = self._parts()
        marks = {name: str(crc32(html.encode())) for name, html in parts.items()}
        fresh = {name: html for name, html in parts.items() if request.query_params.get(name) != marks[name]}
        lagging = self.follower.lagging()
        return JSONResponse({"parts": fresh, "marks": marks, "lagging": lagging, "soon": self.follower.is_gathering})

    def _about(self, name: str, gather: Callable[[panels.Ask, list[str]], Document], request: Request) -> Response:
        return self._part(name, partial(gather, self.follower.ask, request.query_params.getlist("item")))

    def _products(self, request: Request) -> Response:
        return self._part(
            "products", partial(panels.products, self.follower.ask, request.query_params.get("match", ""))
        )

    def _part(self, name: str, gather: Callable[[], Document]) -> Response:
        try:
            answer = gather()
        except BasketdError as error:
            answer = {"error": str(error)}
        return HTMLResponse(self._pages.part(name, answer))
