"""`batches`, `retract` and `dismiss`: the ledger of deliveries."""

import sys
import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from basketd.api.client import Client
from basketd.limits import LEDGER_PAGE
from basketd.output.files import FILE_FORMATS, file_of
from basketd.output.text import counted, safe_cell
from basketd.queries.daemon_options import Deliveries
from basketd_cli.options import FORMAT_OPTION, Given, State, TableOrJson, with_settings
from basketd_cli.output import print_csv, print_json, print_result, print_table
from basketd_cli.terminal import connect, progress_bar, say

if TYPE_CHECKING:
    from basketd_daemon.http.ledger import LedgerRow

RowsFormat = Annotated[Literal["table", "json", "csv", "xlsx", "parquet"], FORMAT_OPTION]
HEADINGS = ["delivery", "arrived (UTC)", "source", "batches", "baskets", "total", "returns", "repeats", "name"]


@with_settings(Deliveries)
def batches(given: Given, state: State = None, format: RowsFormat = "table") -> None:
    """List the deliveries, newest first: what each counted for, or why it was rejected.

    \b
    Examples:
      basketd batches
      basketd batches --rejected
      basketd batches --all --format csv > ledger.csv
    """
    question = Deliveries.parse(given)
    rows, following = _fetch(connect(state), question)
    if format == "json":
        print_json({"deliveries": rows, "next": following})
    elif format == "csv":
        _print_csv(rows)
    elif format in FILE_FORMATS:
        import pyarrow as pa

        sys.stdout.buffer.write(file_of(pa.Table.from_pylist(rows), format))
    elif rows:
        _print_rows(rows)
        if following:
            say(f"There are earlier ones: --before {following}, or --all.")
    elif question.offset or question.before or question.end == 0:
        say("There are no deliveries on this page. `basketd batches` lists the latest.")
    elif question.rejected:
        say("No delivery was rejected.")
    else:
        say("There are no deliveries. Send one: basketd push FILE")


def _fetch(client: Client, question: Deliveries) -> tuple[list["LedgerRow"], int | None]:
    """The rows, in as many pages as it takes, and the `before` of any that follow."""
    rows: list[LedgerRow] = []
    wanted = sys.maxsize if question.end is None else question.end - question.offset
    before = question.before
    while True:
        limit = min(wanted - len(rows), LEDGER_PAGE)
        offset = 0 if rows else question.offset
        page = client.get("/v1/batches", limit=limit, offset=offset, before=before, rejected=question.rejected)
        rows += page["deliveries"]
        before = page["next"]
        if before is None or len(rows) >= wanted:
            return rows, before


def _print_csv(rows: list["LedgerRow"]) -> None:
    print_csv([list(row) for row in rows[:1]])
    for row in rows:
        cells = {**row, "notes": " ".join(row["notes"])}.values()
        print_csv([[safe_cell(cell) if isinstance(cell, str) else cell for cell in cells]])


def _print_rows(rows: list["LedgerRow"]) -> None:
    print_table(HEADINGS, [_cells(row) for row in rows])
    for row in rows:
        for remark in [row["reason"]] if row["reason"] else row["notes"]:
            say(f"Delivery {row['delivery']}: {remark}")


def _cells(row: "LedgerRow") -> list[str]:
    seqs = {0: "-", 1: str(row["first_seq"])}.get(row["batches"], f"{row['first_seq']}-{row['last_seq']}")
    marks = {"counted": "", "dismissed": " (rejected, dealt with)"}.get(row["state"], f" ({row['state']})")
    marks += f" (replaces {row['replaces']})" if row["replaces"] else ""
    figures = f"{row['baskets']:,}", f"{row['utility']:,.2f}", f"{row['returns']:,}", f"{row['repeats']:,}"
    return [
        str(row["delivery"]),
        row["arrived"][:16].replace("T", " "),
        row["source"],
        seqs,
        *figures,
        row["name"] + marks,
    ]


def retract(
    delivery: Annotated[str, typer.Argument(help="Its number in `basketd batches`, or its name if no other has that.")],
    state: State = None,
    wait: Annotated[bool, typer.Option(help="Wait until the answers are rebuilt without it.")] = True,
    format: TableOrJson = "table",
) -> None:
    """Take back a wrong delivery with all its batches. To correct one, use `push FILE --replace DELIVERY`.

    \b
    Examples:
      basketd retract 12
      basketd retract sales-0412.csv
    """
    client = connect(state)
    row = client.post("/v1/retract", delivery=delivery)
    if wait:
        _await_rebuild(client)
    held = f"{counted(row['baskets'], 'basket')} in {counted(row['batches'], 'batch', 'batches')}"
    print_result(row, format, f"Delivery {row['delivery']}, {row['name']}, is taken back: {held}.")


def _await_rebuild(client: Client) -> None:
    with progress_bar("Rebuilding") as update:
        while (status := client.status())["rebuilding"] and not status["paused"]:
            update(description=" ".join(status["stale_reasons"]))
            time.sleep(0.05)
    for reason in status["stale_reasons"]:
        say(f"The answers are stale. {reason}")


def dismiss(state: State = None, format: TableOrJson = "table") -> None:
    """Mark all rejections and odd times as dealt with, so that `status --check` passes again.

    A rejection also closes by itself once its own sales are counted, under any name.

    \b
    Examples:
      basketd batches --rejected
      basketd dismiss
    """
    answer = connect(state).post("/v1/dismiss")
    print_result(answer, format, f"Dismissed {counted(answer['dismissed'], 'rejection')}.")
