"""What entered and left the results, as a page or as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypedDict

from starlette.responses import Response, StreamingResponse

from basketd.dataset.catalog import Catalog
from basketd.limits import CHANGES_PAGE
from basketd.output.text import dumps, instant_of
from basketd.queries.changes import ChangeContents, narrowed
from basketd.queries.daemon_options import Changes
from basketd.queries.parts.itemset_lists import Sieve
from basketd.stream.scopes import with_product_file
from basketd_daemon.engine import Engine
from basketd_daemon.http.endpoint import Call, endpoint, json_response
from basketd_store.changes import Change

HEARTBEAT_SECONDS = 15  # a comment, so that proxies keep the connection and a dead one is noticed
FOLLOWED_AT_ONCE = 10


class NumberedChange(ChangeContents):
    """What the batches after `since_seq` up to `seq` changed. If a crash `lost` its contents, it has none."""

    id: int
    since_seq: int
    seq: int
    generation: int
    time: str
    lost: bool


class ChangesAnswer(TypedDict):
    """Oldest first. `last` is the `after` of the next page. Changes were `missed` if they are no longer kept."""

    query: str
    seq: int
    generation: int
    stale: bool
    stale_reasons: list[str]
    missed: bool
    last: int
    more: bool
    changes: list[NumberedChange]


@endpoint(
    "GET", "/v1/changes", Changes, headers={"Last-Event-ID": "Takes the place of `after`."}, document=ChangesAnswer
)
async def changes(call: Call) -> Response:
    """What entered or left NDIS and the CHUIs.

    A page holds at most 100, even with `all`. With `follow`, a text/event-stream of
    `change` and `missed` events, and a `ready` event once it has caught up.
    """
    resumed = call.request.headers.get("Last-Event-ID")
    question = Changes.parse(call.given | ({"after": resumed} if resumed else {}))
    page = await call.daemon.in_worker(_page, call.engine, question)
    if not question.follow:
        return await call.daemon.in_worker(json_response, page)
    return StreamingResponse(
        _follow(call, question, page), headers={"Cache-Control": "no-cache"}, media_type="text/event-stream"
    )


def _page(engine: Engine, question: Changes) -> ChangesAnswer:
    view = engine.view
    newest = engine.recorder.last_id
    Sieve.of(with_product_file(view.snapshot).catalog, question)  # a typo is refused even while nothing has changed
    # A cursor from the future was made before a restore. The record being stored just now is at most one ahead.
    is_foreign = question.after is not None and question.after > newest + 1
    after = None if is_foreign else question.after
    if question.count is None:
        found = engine.changes(after or 0, CHANGES_PAGE)
    else:
        found = engine.changes(after, min(question.count, CHANGES_PAGE))
    cursor = newest if after is None else after
    last = found.records[-1].id if found.records else cursor
    return ChangesAnswer(
        query="changes",
        seq=view.seq,
        generation=view.generation,
        stale=view.stale,
        stale_reasons=list(view.reasons.values()),
        missed=is_foreign or (found.missed and after is not None),
        last=last,
        more=last < engine.recorder.last_id,
        changes=[_numbered(each, with_product_file(view.snapshot).catalog, question) for each in found.records],
    )


def _numbered(change: Change, catalog: Catalog, question: Changes) -> NumberedChange:
    contents = narrowed(change.document, catalog, question) if change.document else ChangeContents()
    return {
        "id": change.id,
        "since_seq": change.since_seq,
        "seq": change.seq,
        "generation": change.generation,
        "time": instant_of(change.time),
        "lost": change.document is None,
        **contents,
    }


async def _follow(call: Call, question: Changes, page: ChangesAnswer) -> AsyncIterator[str]:
    """Server-sent events, from this page on, until the client goes or the daemon stops."""
    news = asyncio.Event()
    is_ready = False
    wake = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
    call.engine.recorder.subscribers.add(wake)
    try:
        while True:
            yield await call.daemon.in_worker(_events, page)
            news.clear()
            if page["last"] >= call.engine.recorder.last_id:
                if not is_ready:
                    is_ready = True
                    yield f"id: {page['last']}\nevent: ready\ndata: {{}}\n\n"
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), HEARTBEAT_SECONDS)
            if call.daemon.unavailable:
                return
            following = replace(question, after=page["last"], limit=FOLLOWED_AT_ONCE, all=False)
            page = await call.daemon.in_worker(_page, call.engine, following)
    finally:
        call.engine.recorder.subscribers.remove(wake)


def _events(page: ChangesAnswer) -> str:
    missed = "event: missed\ndata: {}\n\n" if page["missed"] else ""
    changed = "".join(f"id: {each['id']}\nevent: change\ndata: {dumps(each)}\n\n" for each in page["changes"])
    return missed + changed or ": nothing new\n\n"


routes = [changes]
