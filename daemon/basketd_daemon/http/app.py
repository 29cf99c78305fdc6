"""From a request to its handler, and from any error to a JSON answer."""

import logging
from collections.abc import Callable
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from basketd.errors import BadInput, BadSetting, BasketdError, Conflict, OverBudget, TooLarge
from basketd.limits import MIB, QUERY_BODY_BYTES
from basketd_daemon.daemon import Daemon
from basketd_daemon.engine.errors import Busy, NoSuchDelivery, Stopped
from basketd_daemon.http.endpoint import Call, Endpoint, Error, Forbidden, Reply, json_response
from basketd_daemon.http.routes import ENDPOINTS
from basketd_daemon.tokens import Bearer, Right
from basketd_store.errors import StorageFailed

STATUS_OF: dict[type, int] = {
    BadSetting: 400,
    Forbidden: 403,
    NoSuchDelivery: 404,
    Conflict: 409,
    TooLarge: 413,
    BadInput: 422,
    OverBudget: 422,
    Busy: 429,
    Stopped: 503,
    StorageFailed: 507,
    BasketdError: 409,
}
TRY_AGAIN = {"Retry-After": "1"}

log = logging.getLogger(__name__)


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """An error as JSON. One that will pass by itself says when to try again."""
    return json_response(Error(error=message), status, (TRY_AGAIN if status in (429, 503) else {}) | (headers or {}))


class App:
    """The ASGI application of one listener. The socket is guarded by its permissions, and TCP by tokens."""

    def __init__(self, daemon: Daemon, over_tcp: bool) -> None:
        self._daemon = daemon
        self._over_tcp = over_tcp
        self._paths: dict[str, dict[str, Endpoint]] = {}
        for each in ENDPOINTS:
            self._paths.setdefault(each.path, {})[each.method] = each

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(scope, receive)
        except ClientDisconnect:
            return
        except BasketdError as error:
            status = next(STATUS_OF[kind] for kind in type(error).__mro__ if kind in STATUS_OF)
            response = refusal(status, str(error))
        except Exception:
            log.exception("%s %s failed.", scope["method"], scope["path"])
            response = refusal(500, "The daemon met a fault of its own. Its log has the details; please report them.")
        await response(scope, receive, send)

    async def _respond(self, scope: Scope, receive: Receive) -> Response:
        bearer = self._bearer(scope) if self._over_tcp else None
        if self._over_tcp and bearer is None:
            message = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`, or set BASKETD_TOKEN_FILE."
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        method = scope["method"]
        path = scope["path"]
        if (methods := self._paths.get(path)) is None:
            return refusal(404, f"There is nothing at {path}. There is {', '.join(sorted(self._paths))}.")
        if (endpoint := methods.get("GET" if method == "HEAD" else method)) is None:
            return refusal(405, f"{path} takes {' or '.join(methods)}, not {method}.", {"Allow": ", ".join(methods)})
        if self._daemon.unavailable and not endpoint.while_starting:
            return refusal(503, self._daemon.unavailable)
        if bearer:
            _check_rights(bearer, endpoint)
        request = Request(scope, receive if endpoint.takes_delivery else _capped(receive))
        call = Call(request, self._daemon, given=endpoint.given_in(scope["query_string"]), bearer=bearer)
        handler: Callable[[Call], Any] = endpoint.handler
        reply: Reply = await (handler(call) if endpoint.is_async else self._daemon.in_worker(handler, call))
        return reply if isinstance(reply, Response) else json_response(reply)

    def _bearer(self, scope: Scope) -> Bearer | None:
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        tokens = self._daemon.configuration.tokens
        return tokens.bearer_of(token.strip()) if tokens and scheme.lower() == b"bearer" else None


def _check_rights(bearer: Bearer, endpoint: Endpoint) -> None:
    if endpoint.local_only:
        raise Forbidden(f"{endpoint.path} is not served over TCP. Call it on the daemon's own machine.")
    needed = Right.DELIVER if endpoint.takes_delivery else Right.READ
    if not bearer.may(needed):
        raise Forbidden(f"The token of {bearer.name} may only {bearer.only}. Use one that may {needed}.")


def _capped(receive: Receive) -> Receive:
    """The same, refusing a body that is too large for a question."""
    size = 0

    async def capped() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > QUERY_BODY_BYTES:
            raise TooLarge(f"The request's body is larger than {QUERY_BODY_BYTES // MIB} MiB. Ask in several parts.")
        return message

    return capped
