"""The commands that put a question to the daemon. Most are made from the question's own declaration."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

import typer

from basketd.errors import BadSetting, OverBudget
from basketd.queries.options import Question
from basketd.queries.questions import Inspect, Suggest
from basketd_cli.options import Command, Format, Given, State, with_settings
from basketd_cli.output import print_blocks, print_json, show
from basketd_cli.tables import blocks_of
from basketd_cli.terminal import connect

Items = Annotated[list[str], typer.Argument(metavar="ITEM...", help="The set's items, each by id or by name.")]
Basket = Annotated[list[str] | None, typer.Argument(metavar="[ITEM...]", help="What is in the basket, by id or name.")]
READ_BYTES = 1 << 20


class RemoteAnswer:
    """The daemon's answer to a question, read as it streams in. It is asked for in the form that is wanted."""

    def __init__(self, query: str, given: Given, state: str | None) -> None:
        self.head: Any = None  # known once the response has begun
        self.key = ""
        self._path = f"/v1/{query}"
        self._given = given
        self._client = connect(state)

    def chunks(self, format: str) -> Iterator[bytes]:
        with self._client.open("GET", self._path, self._given | {"format": format}) as response:
            self.head = json.loads(response.getheader("Basketd-Head", "null"), parse_float=Decimal)
            yield from iter(lambda: response.read1(READ_BYTES), b"")

    def records(self) -> Iterator[dict[str, Any]]:
        decode = json.JSONDecoder(parse_float=Decimal).decode
        with self._client.open("GET", self._path, self._given | {"format": "jsonl"}) as response:
            lines = (decode(line.decode()) for line in response)
            self.head = next(lines)
            self.key = self.head.pop("rows")
            for line in lines:
                if line.keys() == {"error"}:
                    raise OverBudget(line["error"])
                yield line


def command_for(kind: type[Question]) -> Command:
    """`basketd QUERY`, with a flag for each of the question's fields."""

    def with_flags(given: Given, state: State = None, format: Format = "table") -> None:
        show(RemoteAnswer(kind.query, given, state), format)

    def with_items(item: Items, given: Given, state: State = None, format: Format = "table") -> None:
        with_flags(given | {"item": item}, state, format)

    def with_basket(given: Given, item: Basket = None, state: State = None, format: Format = "table") -> None:
        with_items(item or [], given, state, format)

    with_arguments: Command = with_basket if kind is Suggest else with_items
    command = with_settings(kind)(with_arguments if kind.argument == "item" else with_flags)
    command.__doc__ = kind.__doc__
    return command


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
        show(RemoteAnswer("inspect", given | {"item": item}, state), format)
    elif format == "json":
        print_json(connect(state).get("/v1/checkpoint"))
    elif format == "table":
        print_blocks(blocks_of(connect(state).get("/v1/checkpoint")))
    else:
        raise BadSetting(f"A checkpoint's contents have no {format} form. Choose table or json.")
