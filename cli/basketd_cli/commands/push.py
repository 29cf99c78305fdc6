"""`basketd push`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer
from rich.progress import Progress

from basketd.api.client import Client, Refused
from basketd.errors import BadInput, BadSetting, os_errors_as
from basketd.output.documents import Acknowledgement
from basketd.output.inert import inert
from basketd.output.text import counted
from basketd.settings.reading import SAME_NUMBER_HELP
from basketd_cli.options import State, TableOrJson
from basketd_cli.output import print_result
from basketd_cli.terminal import connect, progress_bars, say

STANDARD_INPUT = Path("-")
FAULTS_OF_THE_FILE = (409, 413, 422)


def push(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="In order. - reads standard input.")],
    id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Count it once under this id, not by name and content.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="Its name in the ledger; the extension gives its format."),
    ] = None,
    till: Annotated[
        str | None, typer.Option("--till", metavar="NAME", help="The till that all their baskets are from.")
    ] = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return once it is on disk, before it is mined.")] = False,
    replace: Annotated[
        str | None,
        typer.Option("--replace", metavar="DELIVERY", help="Put it in the place of this delivery: a number or a name."),
    ] = None,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Count baskets even from days too old for the ledger to tell a repeat.")
    ] = False,
    same_number: Annotated[
        list[str] | None, typer.Option("--same-number", metavar="ANSWER", help=f"{SAME_NUMBER_HELP} It is remembered.")
    ] = None,
    state: State = None,
    format: TableOrJson = "table",
) -> None:
    """Deliver files to the daemon. Each counts whole or not at all, and only once.

    A file that is refused does not hold up the others, but the exit status is then 1. JSON has a line for each file.

    \b
    Examples:
      basketd push exports/*.csv
      till-export | basketd push - --name today.csv --id till3-0412
      basketd push sales-0412-fixed.csv --replace sales-0412.csv
    """
    for flag, value in (("--id", id), ("--name", name), ("--replace", replace)):
        if value is not None and (len(files) > 1 or not value.strip() or not value.isprintable()):
            raise BadSetting(f"{flag} takes one line of text, and goes with one file. Push the files one at a time.")
    client = connect(state)
    failed = False
    _wait_until_ready(client)
    terms = {
        "key": id,
        "wait": not no_wait,
        "replace": replace,
        "backfill": backfill,
        "till": till,
        "same_number": same_number,
    }
    with progress_bars() as bar:
        all_files = bar.add_task("Files", total=len(files), visible=len(files) > 1)
        for path in files:
            try:
                with _opened(path, bar) as file:
                    answer = _deliver(client, file, path, name, terms)
            except (BadInput, Refused) as error:
                if isinstance(error, Refused) and error.status not in FAULTS_OF_THE_FILE:
                    raise
                say(str(error))
                failed = True
            else:
                print_result({"file": str(path), **answer}, format, *_summary(path, answer))
            bar.advance(all_files)
    if failed:
        raise typer.Exit(1)


@contextmanager
def _opened(path: Path, bar: Progress) -> Iterator[BinaryIO]:
    """With a bar for how much of it is read. A pipe is copied first, so that it can be sent again."""
    advice = f"Name its files: {path / '*'}" if os.path.isdir(path) else "Nothing from it was counted."  # noqa: PTH112
    with ExitStack() as stack:
        with os_errors_as(BadInput, f"{path} cannot be read", advice):
            file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            if not _is_file(path):
                pipe = file
                file = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
        task = bar.add_task(inert(path.name))
        stack.callback(bar.remove_task, task)
        # One byte short of the end, the bar's clock runs on while the daemon counts.
        yield bar.wrap_file(file, file.seek(0, os.SEEK_END) + 1, task_id=task)


def _is_file(path: Path) -> bool:
    return path != STANDARD_INPUT and path.is_file()


def _deliver(client: Client, file: BinaryIO, path: Path, name: str | None, terms: dict[str, Any]) -> Acknowledgement:
    if _is_file(path):
        return client.push_file(file, name or path.name, **terms)
    return client.push(file, name or ("standard input" if path == STANDARD_INPUT else path.name), **terms)


def _summary(path: Path, answer: Acknowledgement) -> Iterator[str]:
    last = answer["seq"]
    batches = answer["batches"]
    if answer["duplicate"]:
        outcome = "already counted"
    elif not batches:
        outcome = "no new baskets"
    else:
        where = f"batch {last}" if batches == 1 else f"batches {last - batches + 1} to {last}"
        outcome = f"{counted(answer['baskets'], 'basket')} in {where}"
        if answer["amended"]:
            outcome += f", and {counted(answer['amended'], 'earlier basket')} changed"
    yield f"{path}: {outcome} (delivery {answer['delivery']})"
    yield from (f"  {note}" for note in answer["notes"])
    if answer["stale"]:
        yield "  It is stored, but answers are stale. `basketd status` says why."


def _wait_until_ready(client: Client) -> None:
    """So that nothing large is sent to a daemon that is still starting. A till's token may not ask."""
    try:
        client.status()
    except Refused as refusal:
        if refusal.status != HTTPStatus.FORBIDDEN:
            raise
