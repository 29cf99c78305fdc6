"""The calls behind `basketd sync` in a shop, and `basketd follow` at head office."""

from typing import TypeVar

import msgspec
from starlette.responses import Response

from basketd.errors import BadSetting
from basketd.output.chain import Chain, SyncState, SyncStep, Unsynced
from basketd_daemon.http.endpoint import Call, endpoint

Document = TypeVar("Document")
ARROW_STREAM = "application/vnd.apache.arrow.stream"


async def _body(call: Call, kind: type[Document]) -> Document:
    try:
        return msgspec.json.decode(await call.request.body(), type=kind)
    except msgspec.DecodeError as error:
        raise BadSetting(f"The body is not the document that {call.request.url.path} takes: {error}.") from None


@endpoint("GET", "/v1/sync", local_only=True)
def sync_cursor(call: Call) -> SyncState:
    """How far this shop's sales are in its chain's archive. This and the next three are for `basketd sync`."""
    return {"cursor": call.engine.syncing.cursor()}


@endpoint(
    "POST",
    "/v1/sync",
    body="JSON: the cursor's `revision`, its new `place`, `start_again`, and what is now `covered`.",
    errors={409: "Another sync has moved the cursor."},
    local_only=True,
)
async def move_sync_cursor(call: Call) -> SyncState:
    """Move the cursor. What lies after it is kept for the next sync."""
    return {"cursor": await call.daemon.in_worker(call.engine.syncing.step, await _body(call, SyncStep))}


@endpoint("POST", "/v1/sync/forget", local_only=True)
def forget_sync_cursor(call: Call) -> SyncState:
    """Drop the cursor, and keep nothing more for a sync."""
    call.engine.syncing.forget()
    return {"cursor": None}


@endpoint("GET", "/v1/sync/sales", document=Unsynced, media_type=ARROW_STREAM, local_only=True)
def unsynced_sales(call: Call) -> Response:
    """The baskets that came or changed after the cursor."""
    return Response(call.engine.syncing.unsynced(), media_type=ARROW_STREAM)


@endpoint("GET", "/v1/shops")
def shops(call: Call) -> Chain:
    """At head office, how far each shop's sales have come."""
    return call.engine.shops.chain()


@endpoint("POST", "/v1/shops", body="JSON, as `GET /v1/shops` gives it.", local_only=True)
async def replace_shops(call: Call) -> Chain:
    """Record how far each shop's sales have come. It is for `basketd follow`."""
    chain = await _body(call, Chain)
    await call.daemon.in_worker(call.engine.shops.replace, chain)
    return chain


routes = [sync_cursor, move_sync_cursor, forget_sync_cursor, unsynced_sales, shops, replace_shops]
