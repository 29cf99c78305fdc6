"""Taking a delivery over HTTP."""

import asyncio
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.requests import Request

from basketd import limits
from basketd.errors import BadSetting
from basketd.output.documents import Acknowledgement
from basketd.settings.fields import Group, setting, switch
from basketd.settings.reading import SAME_NUMBER_HELP, SameNumber, parse_same_number
from basketd_daemon.directory.names import as_text
from basketd_daemon.engine import Accepted, Engine
from basketd_daemon.http.endpoint import Call, Forbidden, endpoint
from basketd_daemon.spool import Spool, check_size
from basketd_daemon.tokens import Bearer

UNNAMED = "request body"
OPTIONS_OVER_TCP = ("name", "wait", "file", "till")  # any other overrides the ledger, and is the operator's


def _short(text: str) -> str:
    if len(text) > limits.NAME_CHARACTERS:
        raise ValueError(f"it is longer than {limits.NAME_CHARACTERS} characters")
    return as_text(text)


@dataclass(frozen=True)
class Push(Group):
    """The query parameters of a delivery."""

    name: str = setting("", _short, "NAME", "Names it in the ledger, and gives the format by its extension.")
    wait: bool = switch("Answer only once queries reflect it, or are known to be stale.")
    file: bool = switch("Count it once by its name and content, like a file in the watched directory.")
    till: str | None = setting(None, _short, "NAME", "The till that all its baskets are from.")
    replace: str | None = setting(None, _short, "DELIVERY", "Put it in the place of this delivery: a number or a name.")
    backfill: bool = switch("Count its baskets even from days so old that the ledger could not tell a repeat.")
    same_number: tuple[SameNumber, ...] = setting((), parse_same_number, "ANSWER", SAME_NUMBER_HELP, many=True)


@endpoint(
    "POST",
    "/v1/batches",
    Push,
    headers={"Idempotency-Key": "Any text. The same key and body count once, so a retry is safe."},
    body="The file, in any format that basketd reads. Without `name`, Content-Type gives the format.",
    errors={
        403: "Over TCP, only `name`, `wait`, `file` and `till` may be set. A named token must be one that delivers.",
        404: "There is no such delivery to replace.",
        409: "The key was used for another body, or a known receipt's number raises a question.",
        413: "It is past a stated limit.",
        422: "It cannot be read. Nothing was applied.",
        429: "The backlog is full. Try again.",
        507: "The disk is full or failing. Try again later.",
    },
    takes_delivery=True,
)
async def push(call: Call) -> Acknowledgement:
    """Deliver baskets. The answer comes once they are on disk."""
    options = call.options(Push)
    headers = call.request.headers
    engine = call.engine
    name = options.name or UNNAMED
    key = headers.get("idempotency-key") or None
    if call.bearer:
        _refuse_overrides(options)
    till = _till(options, call.bearer)
    _check(options, key, headers)
    check_size(name, int(headers.get("content-length", 0)))
    with closing(Spool(call.daemon.spools, name)) as spool:
        await _receive(call.request, spool)
        stored = engine.submit(
            spool.source,
            name,
            origin=_origin(call),
            key=key,
            as_file=options.file,
            content_type=headers.get("content-type"),
            replace=options.replace,
            backfill=options.backfill,
            till=till,
            own_till_only=bool(call.bearer and call.bearer.name),
            same_number=options.same_number,
            is_awaited=options.wait,
        )
        await _answerable(engine, stored, options.wait)
    accepted = stored.result()
    return {
        "seq": accepted.seq,
        "duplicate": accepted.duplicate,
        "delivery": accepted.delivery,
        "batches": accepted.batches,
        "baskets": accepted.baskets,
        "repeats": accepted.repeats,
        "amended": accepted.amended,
        "notes": list(accepted.notes),
        "stale": engine.view.stale or (options.wait and engine.view.seq < accepted.seq),
    }


def _refuse_overrides(options: Push) -> None:
    defaults = Push()
    for name in options.names():
        if name not in OPTIONS_OVER_TCP and getattr(options, name) != getattr(defaults, name):
            raise Forbidden(
                f"{name} is not served over TCP, and nothing was counted. Push on the daemon's own machine."
            )


def _till(options: Push, bearer: Bearer | None) -> str | None:
    """A named token speaks for its own till alone."""
    named = bearer.name if bearer else None
    if named and options.till and options.till != named:
        raise Forbidden(f"This token is for the till {named}, not {options.till}. Nothing was counted.")
    return named or options.till or None


def _check(options: Push, key: str | None, headers: Headers) -> None:
    content_type = headers.get("content-type", "")
    has_length = "content-length" in headers or "transfer-encoding" in headers
    if not has_length and (options.name or content_type):  # HTTP takes it for empty, whatever follows
        raise BadSetting("The body's length is not given. Send Content-Length, or Transfer-Encoding: chunked.")
    if key and len(key) > limits.NAME_CHARACTERS:
        raise BadSetting(f"The Idempotency-Key is longer than {limits.NAME_CHARACTERS} characters. Use a shorter one.")
    if options.file and not options.name:
        raise BadSetting("file=true needs a name, which is part of a file's identity.")
    if options.replace == "":
        raise BadSetting("replace needs a delivery's number or name. `basketd batches` lists them.")
    if content_type.lower().startswith("multipart/"):  # its boundaries and headers could pass for baskets
        raise BadSetting("The body is a form. Send the file itself: curl --data-binary @FILE, not -F.")


async def _receive(request: Request, spool: Spool) -> None:
    async for chunk in request.stream():
        if chunk and not spool.hold(chunk):
            await asyncio.to_thread(spool.write, chunk)


def _origin(call: Call) -> str:
    place = call.request.client.host if call.request.client else "socket"
    return f"{call.bearer.name} at {place}" if call.bearer and call.bearer.name else place


def _answerable(engine: Engine, stored: Future[Accepted], wait: bool) -> asyncio.Future[None]:
    """The loop is woken once, at the very end: in between it would only take the interpreter from the miners."""
    loop = asyncio.get_running_loop()
    answerable: asyncio.Future[None] = loop.create_future()

    def wake(_: object) -> None:
        loop.call_soon_threadsafe(answerable.set_result, None)

    def on_stored(_: object) -> None:
        if wait and stored.exception() is None:
            engine.reflected(stored.result().seq).add_done_callback(wake)
        else:
            wake(None)

    stored.add_done_callback(on_stored)
    return answerable


routes = [push]
