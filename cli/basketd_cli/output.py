"""Printing answers. Data formats pass through as they are written; a table is made from the rows."""

import csv
import io
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from basketd.errors import OverBudget
from basketd.output.documents import AnswerMetadata
from basketd.output.files import FILE_FORMATS
from basketd.output.inert import inert
from basketd.output.text import dumps, reason_for_breaking_off
from basketd_cli.tables import blocks_of, remarks_of
from basketd_cli.terminal import say
from basketd_cli.wording import Block

NARROWEST_TEXT = 24
TABLE_ROWS = 10_000  # a longer list is printed as it comes, in parts that each have their headings
LAST_LINE_BYTES = 4096


class Printable(Protocol):
    """An `Answer` of this process, or the daemon's. `head` and `key` are known once either method has begun to give."""

    @property
    def head(self) -> AnswerMetadata: ...

    @property
    def key(self) -> str: ...

    def chunks(self, format: str) -> Iterator[bytes]: ...

    def records(self) -> Iterator[dict[str, Any]]: ...


def show(answer: Printable, format: str) -> None:
    """Print an answer. Where the format has no place for what its head says, that goes to stderr."""
    broke_off = _print_as_table(answer) if format == "table" else _pass_through(answer, format)
    if broke_off:
        raise OverBudget(f"The list is not complete. {broke_off}")


def _pass_through(answer: Printable, format: str) -> str | None:
    """Gives the reason if the list broke off."""
    tail = b""
    for chunk in answer.chunks(format):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        tail = (tail + chunk[-LAST_LINE_BYTES:])[-LAST_LINE_BYTES:]
    if format != "json":
        for remark in remarks_of(answer.head):
            say(remark)
    if format in FILE_FORMATS:  # such a file is whole, or was refused
        return None
    return reason_for_breaking_off(tail.decode(errors="replace").rstrip().rpartition("\n")[2], format)


def _print_as_table(answer: Printable) -> str | None:
    """Gives the reason if the list broke off."""
    rows: list[dict[str, Any]] = []
    printed = 0
    broke_off = None
    try:
        for row in answer.records():
            if len(rows) == TABLE_ROWS:
                _print_part(answer, rows, printed, is_last=False)
                printed += len(rows)
                rows = []
            rows.append(row)
    except OverBudget as error:
        broke_off = str(error)
    _print_part(answer, rows, printed, is_last=True)
    return broke_off


def _print_part(answer: Printable, rows: list[dict[str, Any]], printed: int, *, is_last: bool) -> None:
    """The text above the table goes with the first part, and the text below it with the last."""
    document: dict[str, Any] = {**answer.head, answer.key: rows}
    document["offset"] = document.get("offset", 0) + printed
    blocks = list(blocks_of(document, answer.key))
    sizes = [0 if isinstance(block, str) else len(block.rows) for block in blocks]
    table = sizes.index(max(sizes))
    print_blocks(blocks[table if printed else 0 : None if is_last else table + 1])


def print_result(document: object, format: str, *lines: str) -> None:
    """What a command has done: its document as JSON, or else these lines."""
    print(dumps(document) if format == "json" else "\n".join(map(inert, lines)), flush=True)


def print_json(document: object) -> None:
    print(dumps(document), flush=True)


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    """In UTF-8, whatever the locale."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    sys.stdout.buffer.write(text.getvalue().encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def print_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, str):
            print(_fitted(inert(block), indent=0))
        else:
            print_table(*block)
    sys.stdout.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Figures come first, aligned right. The last column is text of any length, so nothing has to be cut."""
    lines = [[inert(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings) - 1)]
    for number, line in enumerate(lines):
        figures = "".join(f"{cell:>{width}}  " for cell, width in zip(line, widths, strict=False))
        text = (figures + _fitted(line[-1], len(figures))).rstrip()
        print(f"\033[1m{text}\033[0m" if number == 0 and _is_styled() else text)


def _fitted(text: str, indent: int) -> str:
    """On a terminal, text wraps under itself. In a pipe, a row stays one line."""
    if not sys.stdout.isatty():
        return text
    width = max(NARROWEST_TEXT, shutil.get_terminal_size().columns - indent)
    return ("\n" + " " * indent).join(textwrap.wrap(text, width, break_on_hyphens=False))


def _is_styled() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
