"""How a call of the API is declared: its handler, with all that is needed to check and to describe it."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from functools import cached_property
from typing import Any, TypedDict, TypeVar, get_type_hints
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response

from basketd.errors import BadSetting, BasketdError
from basketd.output.text import dumps
from basketd.settings.fields import Group
from basketd_daemon.daemon import Daemon
from basketd_daemon.engine import Engine
from basketd_daemon.tokens import Bearer

Options = TypeVar("Options", bound=Group)
Reply = Response | Mapping[str, object]


class Forbidden(BasketdError):
    """It was asked over TCP, with a token that does not allow it."""


class Error(TypedDict):
    """The place, the cause and the next step, for a person."""

    error: str


@dataclass(frozen=True)
class Call:
    """One request. `given` holds its query parameters by field name, as `Group.parse` takes them."""

    request: Request
    daemon: Daemon
    given: dict[str, Any]
    bearer: Bearer | None  # None on the socket

    @property
    def engine(self) -> Engine:
        return self.daemon.engine

    def options(self, group: type[Options]) -> Options:
        return group.parse(self.given)


Handler = Callable[[Call], Reply | Awaitable[Reply]]


@dataclass(frozen=True)
class Endpoint:
    """One call of the API.

    Its handler returns a Response, or a document to be sent as JSON. An `async` handler runs on the event loop and
    must not block. Any other runs in a worker thread.
    """

    method: str
    path: str
    handler: Handler
    help: str  # a summary, and perhaps a blank line and details
    document: Any  # the type of what a 200 holds: a TypedDict with a docstring
    options: tuple[type[Group], ...] = ()  # their fields are the query parameters, less any trailing underscore
    headers: Mapping[str, str] = field(default_factory=dict)  # name -> meaning
    body: str | None = None  # what the request's body holds
    media_type: str = "application/json"
    errors: Mapping[int, str] = field(default_factory=dict)  # status -> when
    local_only: bool = False  # refused over TCP, as it controls the daemon or names a path on its machine
    while_starting: bool = False  # served even while all else gets 503
    takes_delivery: bool = False  # its body may be as large as a delivery

    @cached_property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.handler)

    @cached_property
    def _fields(self) -> dict[str, Field[Any]]:
        every = (each for group in self.options for each in fields(group))
        return {each.name.rstrip("_"): each for each in every}

    def given_in(self, query: bytes) -> dict[str, Any]:
        """A misspelt parameter is refused: ignoring it would answer another question."""
        given: dict[str, Any] = {}
        text = query.decode(errors="surrogateescape")
        for parameter, value in parse_qsl(text, keep_blank_values=True, errors="surrogateescape"):
            if (known := self._fields.get(parameter.replace("-", "_"))) is None:
                takes = ", ".join(self._fields) or "none"
                raise BadSetting(f"{self.path} has no parameter {parameter!r}. It takes {takes}.")
            given[known.name] = [*given.get(known.name, ()), value] if known.metadata["many"] else value
        return given


def endpoint(method: str, path: str, *options: type[Group], **described: Any) -> Callable[[Handler], Endpoint]:
    """Declare a handler. Its docstring is the call's help, and its return type the `document`, unless one is given."""

    def declare(handler: Handler) -> Endpoint:
        described.setdefault("document", get_type_hints(handler)["return"])
        return Endpoint(method, path, handler, help=inspect.getdoc(handler) or "", options=options, **described)

    return declare


def json_response(
    document: Mapping[str, object], status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(dumps(document), status_code=status, headers=headers, media_type="application/json")
