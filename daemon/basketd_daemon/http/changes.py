"""What entered and left the results, as a page or as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from starlette.responses import StreamingResponse

from basketd.limits import CHANGES_PAGE
from basketd.output.text import dumps
from basketd.queries.changes import narrowed
from basketd.queries.parts.itemset_lists import Sieve
from basketd.queries.questions import Changes
from basketd_daemon.engine import Engine
from basketd_daemon.http.endpoint import Answer, Call, endpoint, json_response

HEARTBEAT_SECONDS = 15  # a comment, so that proxies keep the connection and a dead one is noticed
FOLLOWED_AT_ONCE = 10


@endpoint(
    "GET",
    "/v1/changes",
    Changes,
    headers={"Last-Event-ID": "Takes the place of `after`."},
    answer="`changes`, oldest first; `last`, the `after` of the next page; `more`; and `missed`, which is true if some "
    "after the cursor are no longer kept. A change has `id`, `since_seq`, `seq`, `generation`, `time` and `lost`, "
    "which is true where a crash took its contents. Otherwise it has `thresholds`, `window`, `history`, and `ndis` and "
    "`chui`, each with its `size`, and `entered` and `left`: `count`, `complete`, `more` and `itemsets`. With "
    "`follow`, a text/event-stream of `change` and `missed` events, and a `ready` event once it has caught up.",
)
async def changes(call: Call) -> Answer:
    """What entered or left NDIS and the CHUIs."""
    resumed = call.request.headers.get("Last-Event-ID")
    question = Changes.parse(call.given | ({"after": resumed} if resumed else {}))
    page = await call.daemon.in_worker(_page, call.engine, question)
    if not question.follow:
        return await call.daemon.in_worker(json_response, page)
    return StreamingResponse(_follow(call, question, page), 200, {"Cache-Control": "no-cache"}, "text/event-stream")


def _page(engine: Engine, question: Changes) -> dict[str, Any]:
    view, newest = engine.view, engine.last_change
    Sieve.of(view.snapshot.catalog, question)  # a typo is refused even while nothing has changed
    # A cursor from the future was made before a restore. The record being stored just now is at most one ahead.
    is_foreign = question.after is not None and question.after > newest + 1
    after = None if is_foreign else question.after
    found = engine.changes(after, min(question.limit, CHANGES_PAGE))
    listed = [
        {"id": each.id, "since_seq": each.since_seq, "seq": each.seq, "generation": each.generation}
        | {"time": datetime.fromtimestamp(each.time, UTC).isoformat(), "lost": each.document is None}
        | (narrowed(each.document, view.snapshot.catalog, question) if each.document else {})
        for each in found.records
    ]
    last = found.records[-1].id if listed else newest if after is None else after
    state = {"query": "changes", "seq": view.seq, "generation": view.generation, "stale": view.stale}
    cursor = {"missed": found.missed or is_foreign, "last": last, "more": last < engine.last_change}
    return state | {"stale_reasons": list(view.reasons.values())} | cursor | {"changes": listed}


async def _follow(call: Call, question: Changes, page: dict[str, Any]) -> AsyncIterator[str]:
    loop, news, is_ready = asyncio.get_running_loop(), asyncio.Event(), False
    unsubscribe = call.engine.subscribe_changes(lambda: _wake(loop, news))
    try:
        while True:
            yield await call.daemon.in_worker(_events, page)
            news.clear()
            if page["last"] >= call.engine.last_change:
                if not is_ready:
                    is_ready = True
                    yield f"id: {page['last']}\nevent: ready\ndata: {{}}\n\n"
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), HEARTBEAT_SECONDS)
            if call.daemon.unavailable:
                return
            following = replace(question, after=page["last"], limit=FOLLOWED_AT_ONCE)
            page = await call.daemon.in_worker(_page, call.engine, following)
    finally:
        unsubscribe()


def _wake(loop: asyncio.AbstractEventLoop, news: asyncio.Event) -> None:
    loop.call_soon_threadsafe(news.set)


def _events(page: dict[str, Any]) -> str:
    missed = "event: missed\ndata: {}\n\n" if page["missed"] else ""
    changed = "".join(f"id: {each['id']}\nevent: change\ndata: {dumps(each)}\n\n" for each in page["changes"])
    return missed + changed or ": nothing new\n\n"


routes = [changes]
