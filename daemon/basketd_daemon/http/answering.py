"""From a question to a response. All work is done on worker threads, and a long answer is sent as it is written."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from basketd.errors import TooLarge
from basketd.limits import QUERY_BYTES, QUERY_SEARCHES, QUERY_SECONDS, QUERY_STREAMS
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.documents import PageMetadata
from basketd.output.files import FILE_FORMATS
from basketd.output.text import dumps
from basketd.queries.daemon_options import Wire
from basketd.stream.snapshot import Snapshot
from basketd_daemon.engine import EngineOptions
from basketd_daemon.engine.errors import Busy
from basketd_daemon.http.endpoint import Call
from basketd_daemon.status import complete

MEDIA_TYPES = {
    "json": "application/json",
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "spmf": "text/plain",
    **FILE_FORMATS,
}
SENT_WHOLE = 1 << 16  # bytes; a longer answer streams
HEADER_SENTENCE = 1000  # characters; clients refuse a very long header
REFUSALS = {400: "An option cannot be used, an item is unknown, or the miner is off.", 422: "It is over budget."}

_searches = asyncio.Semaphore(QUERY_SEARCHES)  # so that the other workers are always free for quick questions
_streams: set[Response] = set()


async def respond(call: Call, ask: Callable[[Snapshot, Budget], Answer], *, searches: bool) -> Response:
    """Answer from the latest snapshot, in the format that the call asks for. A question that `searches` queues."""
    format = call.options(Wire).format
    budget = _budget(call.engine.settings.options)
    turn: AbstractAsyncContextManager[object] = _searches if searches else nullcontext()

    def begin() -> tuple[dict[str, str], bytes, Iterator[bytes] | None]:
        """The headers, the first bytes, and the rest if the answer is long."""
        budget.check()  # its client may have gone while it waited for its turn
        with call.engine.answering():
            view = call.engine.view
            answer = ask(view.snapshot, budget)
            complete(answer.head, view, call.engine.shops)
            chunks = answer.chunks(format)
            first = b""
            for chunk in chunks:
                first += chunk
                if len(first) > SENT_WHOLE:
                    return _headers(answer, format), first, chunks
            return _headers(answer, format), first, None

    watching = asyncio.create_task(_cancel_when_gone(call.request.receive, budget))
    try:
        async with turn:
            headers, first, rest = await call.daemon.in_worker(begin)
    finally:
        watching.cancel()
    if rest is None:
        return Response(first, headers=headers, media_type=MEDIA_TYPES[format])
    if len(_streams) >= QUERY_STREAMS:
        raise Busy(f"{QUERY_STREAMS} long answers are being sent already. Try again, or ask for fewer rows.")

    async def body() -> AsyncIterator[bytes]:
        chunk: bytes | None = first
        while chunk is not None:
            yield chunk
            async with turn:
                chunk = await call.daemon.in_worker(next, rest, None)

    return _Stream(budget, body(), headers, MEDIA_TYPES[format])


async def _cancel_when_gone(receive: Receive, budget: Budget) -> None:
    """The question keeps its turn until its search has seen the flag, so that no more than the allowed number run."""
    with suppress(TooLarge):  # a body that no question has a use for
        while (await receive())["type"] != "http.disconnect":
            pass
    budget.cancel()


def _budget(options: EngineOptions) -> Budget:
    """Never more than a miner's."""
    return Budget(
        memory=min(QUERY_BYTES, options.search_memory),
        seconds=min(QUERY_SECONDS, options.search_time),
        threads=options.threads,
    )


def _headers(answer: Answer, format: str) -> dict[str, str]:
    """What a format without a head cannot say for itself."""
    if format in ("json", "jsonl"):
        return {}
    head = {name: value for name, value in answer.head.items() if name in PageMetadata.__annotations__}
    head.pop("behind", None)  # it may be long, and a note sums it up
    head["stale_reasons"] = [reason[:HEADER_SENTENCE] for reason in answer.head["stale_reasons"]]
    head["notes"] = [note[:HEADER_SENTENCE] for note in answer.head["notes"]]
    headers = {"Basketd-Head": dumps(head)}
    if format in FILE_FORMATS:
        headers["Content-Disposition"] = f'attachment; filename="{answer.head["query"]}.{format}"'
    return headers


class _Stream(StreamingResponse):
    """It holds its results until it is read, so it is counted. Its search stops when the client goes."""

    def __init__(self, budget: Budget, body: AsyncIterator[bytes], headers: dict[str, str], media_type: str) -> None:
        super().__init__(body, headers=headers, media_type=media_type)
        self._budget = budget

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _streams.add(self)
        try:
            await super().__call__(scope, receive, send)
        finally:
            _streams.remove(self)
            self._budget.cancel()
