"""`basketd alerts`."""

from typing import Annotated

import typer

from basketd.errors import BadSetting
from basketd.output.alerts import Alert, AlertsAnswer
from basketd.output.documents import Named
from basketd.queries.daemon_options import Alerts
from basketd.settings.service import items_of
from basketd_cli.options import Given, State, TableOrJson, with_settings
from basketd_cli.output import print_blocks, print_json, print_result, print_table
from basketd_cli.terminal import connect, say

PANEL = "Choose"
Mute = Annotated[
    int | None,
    typer.Option(metavar="ID", help="Keep this alert out of the pages, metrics and messages.", rich_help_panel=PANEL),
]
MuteFor = Annotated[
    str | None,
    typer.Option(
        "--for", metavar="TIME", help="With --mute: later ones about the same thing too: 30d.", rich_help_panel=PANEL
    ),
]
Unmute = Annotated[int | None, typer.Option(metavar="ID", help="Undo --mute.", rich_help_panel=PANEL)]
Watch = Annotated[
    str | None,
    typer.Option(metavar="ITEMS", help="Watch this set, however little it sells: bread,butter.", rich_help_panel=PANEL),
]
Unwatch = Annotated[str | None, typer.Option(metavar="ITEMS", help="Undo --watch.", rich_help_panel=PANEL)]


@with_settings(Alerts)
def alerts(
    given: Given,
    mute: Mute = None,
    mute_for: MuteFor = None,
    unmute: Unmute = None,
    watch: Watch = None,
    unwatch: Unwatch = None,
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """List what is wrong or was lately: products that stop selling or surge, silent stores and tills, and problems.

    Alerts need no thresholds. Each opens once, and closes by itself.

    \b
    Examples:
      basketd alerts
      basketd alerts --open --format json
      basketd alerts --mute 12 --for 30d
      basketd alerts --watch "pasta,pasta sauce"
    """
    if sum(choice is not None for choice in (mute, unmute, watch, unwatch)) > 1:
        raise BadSetting("Give one of --mute, --unmute, --watch and --unwatch at a time.")
    if mute_for and mute is None:
        raise BadSetting("--for goes with --mute: basketd alerts --mute 12 --for 30d")
    client = connect(state)
    if mute is not None:
        alert = client.post("/v1/alerts/mute", alert=mute, for_=mute_for)
        later = f" So are later ones about the same thing, for {mute_for}." if mute_for else ""
        print_result(alert, format, f"Alert {mute} is muted: {alert['title']}.{later}")
    elif unmute is not None:
        alert = client.post("/v1/alerts/unmute", alert=unmute)
        print_result(alert, format, f"Alert {unmute} is not muted: {alert['title']}.")
    elif watch is not None:
        answer = client.post("/v1/alerts/watch", item=items_of(watch))
        learning = "A set's usual sales are learned from its first week on the list."
        print_result(answer, format, _watched(answer["watched"]), learning)
    elif unwatch is not None:
        answer = client.post("/v1/alerts/unwatch", item=items_of(unwatch))
        print_result(answer, format, _watched(answer["watched"]))
    else:
        _list(client.alerts(**given), format, of_events="after" in given)


def _list(answer: AlertsAnswer, format: str, *, of_events: bool) -> None:
    if format == "json":
        print_json(answer)
        return
    if of_events:
        rows = [[str(event["id"]), *_cells(event["alert"], event["event"])] for event in answer["events"]]
        headings = ["event", "id", "state", "alert"]
    else:
        rows = [_cells(alert, alert["state"]) for alert in answer["alerts"]]
        headings = ["id", "state", "alert"]
    if rows:
        print_table(headings, rows)
    else:
        print_blocks(["There is nothing on this page." if answer["total"] else "There are no alerts."])
    if answer["more"]:
        say(f"There are {answer['total']:,} in all: use --all, or --offset {answer['offset'] + len(rows)}.")
    if answer["missed"]:
        say("Some events after that one are no longer kept.")
    if answer["watched"]:
        say(_watched(answer["watched"]))
    for note in answer["notes"]:
        say(note)


def _cells(alert: Alert, state: str) -> list[str]:
    outcome = alert["outcome"] if state == "closed" else None
    sentences = filter(None, [f"{alert['title']}.", alert["text"], outcome])
    return [str(alert["id"]), "muted" if alert["muted"] and state == "open" else state, " ".join(sentences)]


def _watched(sets: list[Named]) -> str:
    return f"You watch: {'; '.join(' + '.join(each['names']) for each in sets) or 'no set of your own'}."
