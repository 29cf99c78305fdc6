"""`batches`, `retract` and `dismiss`: the ledger of deliveries."""

import csv
import sys
import time
from typing import Annotated, Any, Literal

import typer

from basketd.api.client import Client
from basketd.output.files import FILE_FORMATS, file_of
from basketd.output.inert import inert
from basketd.output.text import counted, safe_cell
from basketd_cli.options import FORMAT_OPTION, State, TableOrJson
from basketd_cli.output import print_json, print_table
from basketd_cli.terminal import connect, progress_bar, say

Row = dict[str, Any]
HEADINGS = ["delivery", "arrived (UTC)", "source", "batches", "baskets", "total", "returns", "repeats", "name"]


def batches(
    state: State = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many deliveries to list.")] = 20,
    every: Annotated[bool, typer.Option("--all", help="List all that are remembered.")] = False,
    before: Annotated[int | None, typer.Option(metavar="DELIVERY", min=1, help="List those before this one.")] = None,
    rejected: Annotated[bool, typer.Option("--rejected", help="List only rejections.")] = False,
    format: Annotated[Literal["table", "json", "csv", "xlsx", "parquet"], FORMAT_OPTION] = "table",
) -> None:
    """List the deliveries, newest first: what each counted for, or why it was rejected.

    \b
    Examples:
      basketd batches
      basketd batches --rejected
      basketd batches --all --format csv > ledger.csv
    """
    rows, following = _fetch(connect(state), sys.maxsize if every else limit, before, rejected)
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
    else:
        say("No delivery was rejected." if rejected else "There are no deliveries. Send one: basketd push FILE")


def _fetch(client: Client, limit: int, before: int | None, rejected: bool) -> tuple[list[Row], int | None]:
    rows: list[Row] = []
    while True:
        page = client.get("/v1/batches", limit=min(limit - len(rows), 2**31), before=before, rejected=rejected)
        rows, before = rows + page["deliveries"], page["next"]
        if before is None or len(rows) >= limit:
            return rows, before


def _print_csv(rows: list[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([list(row) for row in rows[:1]])
    for row in rows:
        cells = (row | {"notes": " ".join(row["notes"])}).values()
        writer.writerow(safe_cell(cell) if isinstance(cell, str) else cell for cell in cells)


def _print_rows(rows: list[Row]) -> None:
    print_table(HEADINGS, [_cells(row) for row in rows])
    for row in rows:
        for remark in [row["reason"]] if row["reason"] else row["notes"]:
            say(f"Delivery {row['delivery']}: {remark}")


def _cells(row: Row) -> list[str]:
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
    if format == "json":
        print_json(row)
    else:
        held = f"{counted(row['baskets'], 'basket')} in {counted(row['batches'], 'batch', 'batches')}"
        print(inert(f"Delivery {row['delivery']}, {row['name']}, is taken back: {held}."))


def _await_rebuild(client: Client) -> None:
    with progress_bar() as bar:
        task = bar.add_task("Rebuilding", total=None)
        while not (status := client.status())["paused"]:
            if not (steps := [reason for reason in status["stale_reasons"] if reason.startswith("Rebuilding")]):
                break
            bar.update(task, description=steps[0])
            time.sleep(0.05)
    for reason in status["stale_reasons"]:
        say(f"The answers are stale. {reason}")


def dismiss(state: State = None) -> None:
    """Mark all rejections as dealt with, so that `status --check` passes again.

    A rejection also closes by itself once its own sales are counted, under any name.

    \b
    Examples:
      basketd batches --rejected
      basketd dismiss
    """
    print(f"Dismissed {counted(connect(state).post('/v1/dismiss')['dismissed'], 'rejection')}.")
