"""What a command tells the person who waits for it. All of it goes to stderr."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import cache, partial
from typing import TYPE_CHECKING

from basketd.api.client import Client
from basketd.output.inert import inert

if TYPE_CHECKING:
    from rich.progress import Progress


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)


say_once = cache(say)


def prose_aside(format: str) -> AbstractContextManager[object]:
    """For a command that tells what it does as it goes. Under JSON, that moves to stderr."""
    return redirect_stdout(sys.stderr if format == "json" else sys.stdout)


def connect(state: str | None) -> Client:
    """A client that says once why it has to wait."""
    return Client(state, on_wait=say_once)


@contextmanager
def progress_bar(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """One bar. The function that it gives takes a new `description`, `completed` or `total`."""
    with progress_bars() as bars:
        yield partial(bars.update, bars.add_task(description, total=total))


def progress_bars() -> Progress:
    """They show only on a terminal, and go when the `with` block ends. Descriptions are plain text."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
