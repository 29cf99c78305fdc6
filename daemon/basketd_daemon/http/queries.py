"""Questions about the results."""

import json

from basketd.errors import BadSetting
from basketd.numeric.budget import Budget
from basketd.output import answer
from basketd.queries.asking import ask
from basketd.queries.questions import (
    History,
    Inspect,
    Listing,
    Products,
    Question,
    Rules,
    Sales,
    Support,
    Top,
    Trends,
    Wire,
)
from basketd.queries.support import supports
from basketd.stream.snapshot import Snapshot
from basketd_daemon.http.answering import REFUSALS, respond
from basketd_daemon.http.endpoint import Answer, Call, Endpoint, endpoint


def _asking(path: str, kind: type[Question], summary: str, rows: str) -> Endpoint:
    async def handler(call: Call) -> Answer:
        question = call.options(kind)
        return await respond(call, lambda snapshot, budget: ask(snapshot, question, budget), searches=question.searches)

    handler.__doc__ = summary
    return Endpoint("GET", path, handler, (kind, Wire), answer=f"The common head, and {rows}", errors=REFUSALS)


@endpoint(
    "POST",
    "/v1/support",
    Wire,
    body='JSON, with items by id: `{"itemsets": [["bread", "butter"], ["milk"]]}`.',
    answer="The common head, and `itemsets` in the order asked: the rows of GET /v1/support, with `unknown`, which is "
    "true where an item is unknown or excluded and the figures are therefore 0.",
    errors=REFUSALS,
)
async def many_supports(call: Call) -> Answer:
    """The figures of many itemsets in one call."""
    body = await call.request.body()

    def count(snapshot: Snapshot, budget: Budget) -> answer.Answer:
        try:
            document = json.loads(body, parse_int=str)
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or not isinstance(document.get("itemsets"), list):
            raise BadSetting('The body is not JSON like {"itemsets": [["bread", "butter"], ["milk"]]}.')
        return supports(snapshot, document["itemsets"], budget)

    return await respond(call, count, searches=True)


@endpoint(
    "GET",
    "/v1/checkpoint",
    answer="`checkpoint`: null if there is none, else its `seq`, `generation`, `time`, format `version`, `settings` "
    "and `parts`, each with its `bytes` and `arrays`.",
)
def checkpoint_contents(call: Call) -> Answer:
    """What the latest checkpoint holds."""
    return {"query": "checkpoint", "checkpoint": call.engine.describe_checkpoint()}


@endpoint(
    "GET",
    "/v1/standings",
    answer="`sizes`, oldest first: `seq`, `to`, `ndis`, `dis` and `ifs`. `now` and `before`, each null or with `seq`, "
    "`to` and the ids of the best `combinations` in rank order. They start afresh with each `generation`.",
)
def standings(call: Call) -> Answer:
    """The borders' sizes over time, and the best combinations now and on the day before."""
    return call.engine.standings


routes = [
    _asking(
        "/v1/top",
        Top,
        "The itemsets that earn most in the window.",
        "`itemsets`: `items`, `names`, `support`, `utility`, `lift` and `one_basket`, which is true where one basket "
        "gave over half of the utility. Where fewer than half of a limited page's rows have two or more items, "
        "`combinations` holds the best that do, at most ten. `suggested_exclusion` names an item that is in most rows "
        "and is seldom bought alone.",
    ),
    _asking(
        "/v1/itemsets",
        Listing,
        "One of the three borders, or all frequent itemsets.",
        "`itemsets`: `items`, `names`, `support` and `lift`.",
    ),
    _asking(
        "/v1/support",
        Support,
        "Any itemset's figures, whether or not it is stored.",
        "in it `items`, `names`, `support` and `lift` in history, and `window_support`, `window_lift`, `utility` and "
        "`one_basket` in the window. They are also the one row of `itemsets`. With `explain`: `explanation`, with "
        "`borders`, `chui`, `closure` and `shares`. With `baskets`, the rows are `baskets`: `receipt`, `time`, `seq`, "
        "`size` and the set's `utility` there.",
    ),
    many_supports,
    _asking(
        "/v1/rules",
        Rules,
        "Association rules over history.",
        "`rules`: `if`, `if_names`, `then`, `then_names`, `support`, `confidence`, `lift` and `leverage`. Where longer "
        "rules are too many to search, a limited page ranks those up to `thresholds.max_size`. `suggested_exclusion` "
        "names an item that is the outcome of most rows and is seldom bought alone.",
    ),
    _asking(
        "/v1/trends",
        Trends,
        "Itemsets that are bought more or less in the window than in the history before it.",
        "in it `before` and the number `tested`. `trends`: `items`, `names`, `window_support`, `before_support`, the "
        "window support that was `expected`, the `extra` baskets, their `ratio`, `p` and `q`.",
    ),
    _asking(
        "/v1/history",
        History,
        "One itemset's support and utility over time.",
        "`periods`, the latest first: `seq`, `from`, `to`, `baskets`, `support`, `share`, and `utility`, which is null "
        "outside the window.",
    ),
    _asking("/v1/sales", Sales, "All baskets and their utility over time.", "`periods`, as in /v1/history."),
    _asking(
        "/v1/products",
        Products,
        "Find items by words of their name or id.",
        "`itemsets` of one item, the most bought in the window first: `items`, `names`, `support`, `window_support`.",
    ),
    standings,
    _asking(
        "/v1/inspect",
        Inspect,
        "An item's CH-List.",
        "in it the item's `support`, `utility` and `twu`. `ch_list`: `seq`, `tid`, `eu` and `ru`.",
    ),
    checkpoint_contents,
]
