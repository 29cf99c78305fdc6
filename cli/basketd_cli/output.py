"""Printing answers. Data formats pass through as they are written; a table is made from the JSON document."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal

from basketd.api.client import Document
from basketd.errors import OverBudget
from basketd.output.inert import inert
from basketd.output.text import BROKE_OFF, dumps
from basketd_cli.tables import blocks_of, remarks_of
from basketd_cli.terminal import say
from basketd_cli.wording import Block

NARROWEST_TEXT = 24
TABLE_BYTES = 1 << 20


def show(chunks: Callable[[str], Iterable[bytes]], format: str, head: Document | None = None) -> None:
    """What the answer's `head` says goes to stderr where the format has no place for it."""
    if format == "table":
        _print_as_table(chunks("json"))
        return
    tail = b""
    for chunk in chunks(format):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        tail = (tail + chunk[-4096:])[-4096:]
    for remark in remarks_of(head) if head and format != "json" else ():
        say(remark)
    last_line = tail.decode(errors="replace").rstrip().rpartition("\n")[2]
    if last_line.startswith(BROKE_OFF[format]):
        reason = last_line.removeprefix(BROKE_OFF[format])
        raise OverBudget(f"The list is not complete. {json.loads(reason[:-1]) if format == 'json' else reason}")


def _print_as_table(chunks: Iterable[bytes]) -> None:
    """A long list is printed as it comes, in parts that each have their headings."""
    shown = 0
    for text, is_last in _in_parts(chunks):
        document = json.loads(text, parse_float=Decimal)
        if is_last and not shown:
            print_blocks(blocks_of(document))
        else:
            blocks = list(blocks_of(document | {"offset": document.get("offset", 0) + shown}))
            sizes = [0 if isinstance(block, str) else len(block.rows) for block in blocks]
            table = sizes.index(max(sizes))
            print_blocks(blocks[table if shown else 0 : None if is_last else table + 1])
            shown += sizes[table]
        if "error" in document:
            raise OverBudget(f"The list is not complete. {document['error']}")


def _in_parts(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Whole documents with some of the rows each. An answer has its head on the first line, and a row on each other."""
    head = text = b""
    for chunk in chunks:
        text += chunk
        while len(text) > 2 * TABLE_BYTES and (cut := text.find(b",\n{", TABLE_BYTES)) > 0:
            yield head + text[:cut] + b"]}", False
            head, text = head or text.partition(b"\n")[0], text[cut + 1 :]
    yield head + text, True


def print_json(document: object) -> None:
    print(dumps(document), flush=True)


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
