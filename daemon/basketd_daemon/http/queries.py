"""Questions about the results."""

import json
from typing import TypedDict

from starlette.responses import Response

from basketd.errors import BadSetting
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.queries.asking import ANSWERING, ask
from basketd.queries.daemon_options import Wire
from basketd.queries.options import Question, Scoped
from basketd.queries.questions import QUESTIONS
from basketd.queries.standings import Standings
from basketd.queries.support import SupportsAnswer, supports
from basketd.stream.snapshot import Snapshot
from basketd_daemon.http.answering import REFUSALS, respond
from basketd_daemon.http.endpoint import Call, Endpoint, endpoint
from basketd_store.checkpoints import CheckpointContents


def _endpoint_for(kind: type[Question]) -> Endpoint:
    async def handler(call: Call) -> Response:
        question = call.options(kind)
        searches = question.searches or question.is_scoped
        return await respond(call, lambda snapshot, budget: ask(snapshot, question, budget), searches=searches)

    return Endpoint(
        method="GET",
        path=f"/v1/{kind.query}",
        handler=handler,
        help=kind.summary(),
        document=ANSWERING[kind].document,
        options=(kind, Wire),
        errors=REFUSALS,
    )


@endpoint(
    "POST",
    "/v1/support",
    Scoped,
    Wire,
    body='JSON, with items by id: `{"itemsets": [["bread", "butter"], ["milk"]]}`.',
    document=SupportsAnswer,
    errors=REFUSALS,
)
async def many_supports(call: Call) -> Response:
    """The figures of many itemsets in one call."""
    scope = call.options(Scoped)
    body = await call.request.body()

    def count(snapshot: Snapshot, budget: Budget) -> Answer:
        try:
            document = json.loads(body, parse_int=str)
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or not isinstance(document.get("itemsets"), list):
            raise BadSetting('The body is not JSON like {"itemsets": [["bread", "butter"], ["milk"]]}.')
        return supports(snapshot, document["itemsets"], budget, scope)

    return await respond(call, count, searches=True)


class CheckpointAnswer(TypedDict):
    """`checkpoint` is null if there is none yet."""

    query: str
    checkpoint: CheckpointContents | None


@endpoint("GET", "/v1/checkpoint")
def checkpoint_contents(call: Call) -> CheckpointAnswer:
    """What the latest checkpoint holds."""
    return {"query": "checkpoint", "checkpoint": call.engine.describe_checkpoint()}


@endpoint("GET", "/v1/standings")
def standings(call: Call) -> Standings:
    """The borders' sizes over time, and the best combinations now and on the day before."""
    return call.engine.recorder.standings


routes = [*map(_endpoint_for, QUESTIONS.values()), many_supports, standings, checkpoint_contents]
