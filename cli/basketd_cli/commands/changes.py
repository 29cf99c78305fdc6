"""`basketd changes`."""

import json
import time
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Annotated, Literal

from basketd.api.client import Client, Document, NoDaemon
from basketd.limits import CHANGED_ITEMSETS
from basketd.output.text import safe_cell
from basketd.queries.daemon_options import Changes, Unscoped
from basketd_cli.options import TEXT_FORMAT_OPTION, Given, State, with_settings
from basketd_cli.output import print_blocks, print_csv, print_json
from basketd_cli.terminal import connect, say
from basketd_cli.wording import Block, Table, amounts, itemsets, period

ROWS_SHOWN = 5
RECONNECT_SECONDS = 0.5
MISSED = "Some changes were missed: they are no longer kept. --keep-changes sets how many the daemon keeps."
NAMES = {"chui": "CHUIs", "ndis": "NDIS"}
CSV_HEADINGS = ("id", "seq", "set", "move", "items", "names", "support", "utility")


@with_settings(Changes, Unscoped)
def changes(
    given: Given,
    state: State = None,
    format: Annotated[Literal["table", "json", "csv"], TEXT_FORMAT_OPTION] = "table",
) -> None:
    """Show what entered or left the CHUIs and NDIS as batches arrived.

    A change has four lists. --limit and --after page through the changes, and --rows and --offset through each list.
    --follow shows only new changes, unless --after, --limit or --all asks for earlier ones. It carries on through a
    restart of the daemon, and prints JSON as a line for each change.

    \b
    Examples:
      basketd changes
      basketd changes --follow --set chui --min-size 2
      basketd changes --after 40 --limit 1 --rows all --format csv
    """
    Unscoped.parse(given)
    client = connect(state)
    question = Changes.parse(given)
    if format == "table":
        given = {"rows": ROWS_SHOWN} | given
    if question.follow:
        _print(_followed(client, {"limit": 0} | given), format)
        return
    page = client.get("/v1/changes", **given)
    while question.count is None and page["more"]:
        following = client.get("/v1/changes", **given | {"after": page["last"]})
        page = following | {"changes": page["changes"] + following["changes"], "missed": page["missed"]}
    if format == "json":
        print_json(page)
        return
    for reason in page["stale_reasons"]:
        say(f"STALE: {reason}")
    if page["missed"]:
        say(MISSED)
    _print(page["changes"], format)
    if page["more"]:
        say(f"For more: --after {page['last']}")
    elif not page["changes"]:
        say("Nothing has entered or left the results. `basketd changes --follow` waits until something does.")


def _followed(client: Client, given: Given) -> Iterator[Document]:
    """Each change once and in order, however often the connection breaks."""
    cursor: dict[str, str | bytes] = {}
    is_connected = None
    while True:
        try:
            with client.open("GET", "/v1/changes", given, headers=cursor) as response:
                is_connected = True
                for event in _events(response):
                    if event["event"] == "change":
                        yield json.loads(event["data"], parse_float=Decimal)
                    elif event["event"] == "missed":
                        say(MISSED)
                    if "id" in event:
                        cursor["Last-Event-ID"] = event["id"]
        except NoDaemon:
            if is_connected is None:
                raise
        if is_connected:
            say("The daemon went away. Waiting for it to come back.")
        is_connected = False
        time.sleep(RECONNECT_SECONDS)


def _events(lines: Iterable[bytes]) -> Iterator[dict[str, str]]:
    """Server-sent events, each with its fields by name."""
    event: dict[str, str] = {}
    for line in lines:
        if line != b"\n":
            field, _, value = line.decode().rstrip("\n").partition(": ")
            event[field] = value
            continue
        if "event" in event:
            yield event
        event = {}


def _print(listed: Iterable[Document], format: str) -> None:
    if format == "csv":
        print_csv([CSV_HEADINGS])
    for change in listed:
        if format == "json":
            print_json(change)
        elif format == "csv":
            print_csv(_csv_rows(change))
            for caveat in _caveats(change):
                say(caveat)
        else:
            print_blocks(_blocks(change))


def _moves(change: Document) -> Iterator[tuple[str, str, Document]]:
    return ((name, move, change[name][move]) for name in NAMES if name in change for move in ("entered", "left"))


def _csv_rows(change: Document) -> Iterator[list[object]]:
    if change["lost"]:
        yield [change["id"], change["seq"], "", "lost", "", "", "", ""]
    for name, move, listed in _moves(change):
        for row in listed["itemsets"]:
            texts = [" + ".join(map(safe_cell, row[field])) for field in ("items", "names")]
            yield [change["id"], change["seq"], name, move, *texts, row["support"], row.get("utility", "")]


def _blocks(change: Document) -> Iterator[Block]:
    first = change["since_seq"] + 1
    last = change["seq"]
    batches = f"batches {first:,} to {last:,}" if first < last else f"batch {last:,}"
    title = f"Change {change['id']}: {batches if first <= last else f'rebuilt up to batch {last:,}'}"
    if change["lost"]:
        yield from (f"{title}. What changed was lost when the daemon was killed.", "")
        return
    tallies = [
        f"{NAMES[name]}: {change[name]['entered']['count']:,} entered, {change[name]['left']['count']:,} left."
        for name in NAMES
        if name in change
    ]
    yield f"{title}, window {period(change['window'])}" if change["window"]["from"] else title
    yield " ".join(tallies)
    moves = [(name, move, row) for name, move, listed in _moves(change) for row in listed["itemsets"]]
    rows = [row for _, _, row in moves]
    columns = zip(moves, amounts(row.get("utility") for row in rows), itemsets(rows), strict=True)
    lines = [[move, NAMES[name], f"{row['support']:,}", utility, text] for (name, move, row), utility, text in columns]
    if lines:
        yield Table(["", "", "Baskets", "Utility", "Items"], lines)
    yield from _caveats(change)
    yield ""


def _caveats(change: Document) -> Iterator[str]:
    lists = [listed for _, _, listed in _moves(change)]
    if any(listed["more"] for listed in lists):
        yield f"For more of its sets: --after {change['id'] - 1} --limit 1 with --rows N, --rows all or --offset N."
    if not all(listed["complete"] for listed in lists):
        yield f"Change {change['id']} was so large that only the leading {CHANGED_ITEMSETS:,} of a list were kept."
