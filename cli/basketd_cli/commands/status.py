"""`basketd status`."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from basketd.api.client import Client
from basketd.output.documents import Span
from basketd.output.status import Status, stored_ahead
from basketd.output.text import counted
from basketd.settings.amounts import roughly
from basketd_cli.options import State, TableOrJson
from basketd_cli.output import print_result
from basketd_cli.terminal import connect
from basketd_cli.wording import refunds

CHECK_SECONDS = 10  # a monitor must get its verdict even from a daemon that is frozen


def status(
    check: Annotated[
        bool, typer.Option("--check", help="Print one line, and exit with 1 if anything needs attention.")
    ] = False,
    expect_every: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Silence longer than this is a problem: 2h. Default: the daemon's setting."),
    ] = None,
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """Show what has been counted and found, and anything that needs attention.

    --check fails on stale answers, on rejections that nobody has dealt with, on silence, on dates or a clock that look
    wrong, and on trouble with the disk, the watched directory or a reload.

    \b
    Examples:
      basketd status
      basketd status --check --expect-every 2h
    """
    client = Client(state, patience=0, timeout=CHECK_SECONDS) if check else connect(state)
    document = client.status(expect_every=expect_every)
    if check:
        problems = " ".join(document["problems"].values())
        print_result(document, format, f"PROBLEM: {problems}" if problems else f"OK: {_progress(document)}")
    else:
        print_result(document, format, *(f"{label:12}{text}" for label, text in _lines(document)))
    if check and document["problems"]:
        raise typer.Exit(1)


def _lines(document: Status) -> Iterator[tuple[str, str]]:
    yield from (("PROBLEM", problem) for problem in document["problems"].values())
    if document["open_alerts"]:
        yield "Alerts", f"{document['open_alerts']:,} open. `basketd alerts` lists them"
    yield "Answers", _progress(document)
    if search := document["search"]:
        tasks = f"{search['done']:,} of {counted(search['total'], 'part')} done"
        yield "Mining", f"{search['step']}: {tasks}, after {roughly(search['seconds'])}"
    yield from _results(document)
    last = document["last_delivery"]
    checkpoint = document["checkpoint"]
    yield "Delivery", f"the last was {_age(last)} ago" if last else "none yet. Try `basketd push FILE`"
    yield "This run", _tallies(document["since_start"])
    saved = checkpoint["time"] and f"at batch {checkpoint['seq']:,}, {_age(checkpoint['time'])} ago"
    yield "Checkpoint", saved or "none yet"
    if watch := document["watch"]:
        yield "Watching", watch["path"] + (f", {counted(watch['waiting'], 'file')} waiting" if watch["waiting"] else "")
    listening = f", listening on {document['listen']}" if document["listen"] else ""
    yield "Daemon", f"pid {document['pid']}, up {_age(document['started'])}, state in {document['state']}{listening}"
    yield from (("Note", note) for note in document["notes"])


def _progress(document: Status) -> str:
    seq = document["seq"]
    behind = stored_ahead(seq, document["accepted_seq"])
    return f"{'stale: ' * document['stale']}{counted(document['baskets'], 'basket')}, up to batch {seq:,}{behind}"


def _results(document: Status) -> Iterator[tuple[str, str]]:
    window = document["window"]
    history = document["history"]
    counts = document["counts"]
    thresholds = document["thresholds"]
    sizes = f"{counted(window['baskets'], 'basket')} in {counted(window['batches'], 'batch', 'batches')}"
    utility = f", utility {window['utility']:,} ({document['basis']})" if window["baskets"] else ""
    yield "Window", sizes + utility + _dates(window)
    if window["refunded"]:
        yield "  Refunded", refunds(window)
    if "min_baskets" in thresholds:
        best = f"the best {thresholds['top_k']:,}; " if thresholds["top_k"] else ""
        floors = f"min utility {thresholds['min_utility']:,}, min baskets {thresholds['min_baskets']:,}"
        yield "  CHUIs", f"{counts['chui']:,} ({best}{floors})"
    yield "History", counted(history["baskets"], "basket") + _dates(history)
    if "min_support" in thresholds:
        borders = f"{counts['ndis']:,} NDIS, {counts['dis']:,} DIS, {counts['ifs']:,} IFS"
        yield "  Borders", f"{borders} (min support {thresholds['min_support']:,}, theta {thresholds['theta']})"


def _tallies(since_start: dict[str, float]) -> str:
    nouns = {
        "duplicates": ("duplicate",),
        "rejected": ("rejection",),
        "repeats": ("repeated basket",),
        "returns": ("return",),
        "emptied": ("basket of returns alone", "baskets of returns alone"),
    }
    others = [counted(int(since_start[name]), *noun) for name, noun in nouns.items() if since_start[name]]
    return ", ".join([counted(int(since_start["deliveries"]), "delivery", "deliveries"), *others])


def _dates(extent: Span) -> str:
    return f", {extent['from'][:10]} to {extent['to'][:10]}" if extent["from"] and extent["to"] else ""


def _age(instant: str) -> str:
    return roughly(time.time() - datetime.fromisoformat(instant).timestamp())
