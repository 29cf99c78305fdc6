"""The commands that put a question to the daemon."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated

import typer

from basketd.api.client import Document
from basketd.errors import BadSetting
from basketd.queries.questions import History, Inspect, Listing, Rules, Support, Top, Trends
from basketd_cli.options import Format, Given, State, with_settings
from basketd_cli.output import show
from basketd_cli.terminal import connect

Items = Annotated[list[str], typer.Argument(metavar="ITEM...", help="The set's items, each by id or by name.")]


def _ask(path: str, given: Given, state: str | None, format: str) -> None:
    head: Document = {}

    def chunks(wire: str) -> Iterator[bytes]:
        with connect(state).open("GET", path, given | ({} if wire == "json" else {"format": wire})) as response:
            head.update(json.loads(response.getheader("Basketd-Head", "{}"), parse_float=Decimal))
            yield from iter(lambda: response.read1(1 << 20), b"")

    show(chunks, format, head)


@with_settings(Top)
def top(given: Given, state: State = None, format: Format = "table") -> None:
    """Show what earns most in the window: the closed high-utility itemsets (CHUIs).

    Lift is how many times more often the items are bought together than chance would have it. A filter applies
    before the cut, so it finds sets that are not in the overall top.

    \b
    Examples:
      basketd top
      basketd top --with milk --min-size 2
      basketd top --all --format csv > top.csv
    """
    _ask("/v1/top", given, state, format)


@with_settings(Listing)
def itemsets(given: Given, state: State = None, format: Format = "table") -> None:
    """Show what sells together in all of history.

    ndis holds the frequent sets whose support does not follow from their subsets, dis the smallest whose support
    does, and ifs the sets that just fail to be frequent. frequent is every frequent set, worked out from those.

    \b
    Examples:
      basketd itemsets --min-size 2 --sort lift
      basketd itemsets --set frequent --maximal
      basketd itemsets --set frequent --all --format spmf
    """
    _ask("/v1/itemsets", given, state, format)


@with_settings(Support)
def support(item: Items, given: Given, state: State = None, format: Format = "table") -> None:
    """Show any itemset's support in history, and its support and utility in the window.

    \b
    Examples:
      basketd support bread butter
      basketd support bread butter --explain
      basketd support "double cream" --baskets
    """
    _ask("/v1/support", given | {"item": item}, state, format)


@with_settings(Rules)
def rules(given: Given, state: State = None, format: Format = "table") -> None:
    """Show what goes with what: association rules over all of history.

    A rule is left out when one with fewer conditions holds at least as often. Filters and sizes count the items on
    both of its sides.

    \b
    Examples:
      basketd rules
      basketd rules --if pasta --sort confidence
      basketd rules --then wine --min-confidence 30%
    """
    _ask("/v1/rules", given, state, format)


@with_settings(Trends)
def trends(given: Given, state: State = None, format: Format = "table") -> None:
    """Show what is bought more or less in the window than in the history before it.

    Expected is the number of the window's baskets that would hold the set at its earlier rate. q is the lowest
    false discovery rate at which it is listed.

    \b
    Examples:
      basketd trends
      basketd trends --direction down --max-size 1
      basketd trends --min-size 2 --sort ratio --fdr 1%
    """
    _ask("/v1/trends", given, state, format)


@with_settings(History)
def history(item: Items, given: Given, state: State = None, format: Format = "table") -> None:
    """Show an itemset's support and utility over time.

    \b
    Examples:
      basketd history strawberries "double cream"
      basketd history prosecco --by week --all --format csv
    """
    _ask("/v1/history", given | {"item": item}, state, format)


@with_settings(Inspect)
def inspect(
    given: Given,
    item: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="By id or by name.")] = None,
    state: State = None,
    format: Format = "table",
) -> None:
    """Show an item's CH-List or, without an item, what the latest checkpoint holds.

    A CH-List has a row for each basket of the window that holds the item: EU is its utility there, and RU that of
    the basket's items that come after it in the search.

    \b
    Examples:
      basketd inspect bread
      basketd inspect
    """
    if item is not None:
        _ask("/v1/inspect", given | {"item": item}, state, format)
    elif format in ("table", "json"):
        _ask("/v1/checkpoint", {}, state, format)
    else:
        raise BadSetting(f"A checkpoint's contents have no {format} form. Choose table or json.")
