"""What each view asks of the queries. The terminal, the dashboard and the report all draw from these."""

from collections.abc import Callable
from datetime import date
from typing import Protocol

from basketd.api.client import Client, Document, NoDaemon
from basketd.errors import BasketdError
from basketd_cli.views.groups import groups_of

PERIODS = 60  # the most bars in a chart
COMBINATIONS = 10
TRENDS = 5
RULES = 8
CANDIDATES = 400  # rules or trends among which those shown are chosen
PARTNERS = 5
PRODUCTS = 12
REJECTIONS = 3
LEAST_LIFT = 1.2  # of a link in the graph


class Ask(Protocol):
    """Answers a query of the HTTP API, named by its path's last word."""

    def __call__(self, query: str, /, **options: object) -> Document: ...


Panel = Callable[[Ask, Document], Document]
"""From the status to all that one part of a view shows."""


def asking(client: Client) -> Ask:
    return lambda query, /, **options: client.get(f"/v1/{query}", **options)


def or_refusal(gather: Callable[[], Document]) -> Document:
    """A miner that is off, or a question that is too large, empties one panel and not the page."""
    try:
        return gather()
    except NoDaemon:
        raise
    except BasketdError as error:
        return {"error": str(error)}


def sales(ask: Ask, status: Document) -> Document:
    return _oldest_first(ask("sales", by=_grain(status["window"], status["window"]["batches"]), limit=PERIODS))


def top(ask: Ask, status: Document) -> Document:
    """Each row's `move` is the places that it has risen, or None if it had no rank. `behind` means: ask again soon."""
    answer, standings = ask("top", min_size=2, limit=COMBINATIONS), ask("standings")
    before = standings["before"]
    ranks = {frozenset(items): rank for rank, items in enumerate(before["combinations"])} if before else {}
    by = _grain(answer["window"], answer["window"]["batches"])
    for rank, row in enumerate(answer["itemsets"]):
        was = ranks.get(frozenset(row["items"]))
        periods = ask("history", item=row["items"], by=by, limit=PERIODS)["periods"]
        row["move"] = None if was is None else was - rank
        row["earnings"] = [each["utility"] for each in reversed(periods) if each["utility"] is not None]
    return answer | {"by": by, "before": before if ranks else None, "behind": _is_behind(standings, status)}


def trends(ask: Ask, _: Document) -> Document:
    up, down = (ask("trends", direction=each, max_size=3, limit=CANDIDATES) for each in ("up", "down"))
    rising, falling = (_varied(each["trends"], 1, TRENDS) for each in (up, down))
    return up | {"rising": rising, "falling": falling}


def rules(ask: Ask, _: Document) -> Document:
    answer = ask("rules", max_size=3, limit=CANDIDATES)
    return answer | {"rules": _varied(_as_itemsets(answer["rules"]), 2, RULES)}


def graph(ask: Ask, _: Document) -> Document:
    answer = ask("rules", max_size=2, sort="leverage", min_lift=LEAST_LIFT, limit=CANDIDATES)
    return answer | {"groups": groups_of(_as_itemsets(answer["rules"]))}


def borders(ask: Ask, status: Document) -> Document:
    standings = ask("standings")
    return status | {"sizes": standings["sizes"], "behind": _is_behind(standings, status)}


def rejections(ask: Ask, status: Document) -> Document:
    listed = ask("batches", rejected=True, limit=REJECTIONS)["deliveries"] if status.get("rejections") else []
    return {"deliveries": [each for each in listed if each["state"] == "rejected"]}


def change(ask: Ask, status: Document) -> Document:
    """The sets that last entered or left the CHUIs."""
    behind = _is_behind(ask("standings"), status)
    latest = ask("changes", set="chui", limit=1, rows=5)["changes"]
    return {"change": latest[0] if latest else None, "behind": behind}


def itemset(ask: Ask, items: list[str]) -> Document:
    answer = ask("support", item=items, explain=True)
    grains = _grain(answer["history"], answer["seq"]), _grain(answer["window"], answer["window"]["batches"])
    by = {grain: _oldest_first(ask("history", item=items, by=grain, limit=PERIODS)) for grain in set(grains)}
    return answer | {"over_time": by[grains[0]], "lately": by[grains[1]]}


def partners(ask: Ask, items: list[str]) -> Document:
    """The best combinations that hold these items and more."""
    answer = ask("top", with_=items, min_size=len(items) + 1, limit=PARTNERS)
    for row in answer["itemsets"]:
        others = {item: name for item, name in zip(row["items"], row["names"], strict=True) if item not in items}
        row["others"] = {"items": list(others), "names": list(others.values())}
    return answer


def products(ask: Ask, match: str, limit: int = PRODUCTS) -> Document:
    return ask("products", match=match, limit=limit)


def _as_itemsets(rules: list[Document]) -> list[Document]:
    return [
        each | {"items": each["if"] + each["then"], "names": each["if_names"] + each["then_names"]} for each in rules
    ]


def _varied(rows: list[Document], least_new: int, most: int) -> list[Document]:
    """The leading rows mostly say one thing in many ways, so each that is shown must bring products of its own."""
    shown, named = [], set[str]()
    for row in rows:
        if len(set(row["items"]) - named) >= least_new:
            shown.append(row)
            named.update(row["items"])
    return shown[:most]


def _grain(span: Document, batches: int) -> str:
    """The finest of batch, day, week and month that fits the span into a chart."""
    if batches <= PERIODS or not span["from"]:
        return "batch"
    days = (date.fromisoformat(span["to"][:10]) - date.fromisoformat(span["from"][:10])).days
    return "batch" if days < 2 else "day" if days < PERIODS else "week" if days < 7 * PERIODS else "month"


def _oldest_first(answer: Document) -> Document:
    return answer | {"periods": answer["periods"][::-1]}


def _is_behind(standings: Document, status: Document) -> bool:
    """The daemon notes its standings a moment after each search."""
    noted = (standings["generation"], standings["now"]["seq"]) if standings["now"] else (0, 0)
    return (
        bool(status["history"]["to"]) and not status["stale"] and noted < (status.get("generation", 1), status["seq"])
    )
