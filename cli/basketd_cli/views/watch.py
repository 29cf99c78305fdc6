"""`basketd watch`."""

import os
import select
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from basketd.settings.scope import Scope
from basketd_cli.options import Given, State, TableOrJson, with_settings
from basketd_cli.output import print_json
from basketd_cli.terminal import connect
from basketd_cli.views.attention import concerning, gather_notices
from basketd_cli.views.choice import Choice
from basketd_cli.views.following import Follower
from basketd_cli.views.look import Look
from basketd_cli.views.overview import gather_overview
from basketd_cli.views.throughput import Throughput

POLL_SECONDS = 1
FRAME_SECONDS = 0.2
PIPED_WAIT = 60  # seconds


@with_settings(Look, Scope)
def watch(given: Given, state: State = None, format: TableOrJson = "table") -> None:
    """Show what sells together, what rises and falls, and sales by day, live in the terminal.

    Press q to leave. It fits 80 × 24, follows the window's size, and carries on through a restart of the daemon. Into a
    pipe it prints one screen and ends. With --format json it prints what that screen is made from.

    \b
    Examples:
      basketd watch
      basketd watch --level category --store 3
      ssh -t shop basketd watch --currency £
    """
    from rich.console import Console
    from rich.control import Control

    from basketd_cli.views.screen import Screen

    scope = Scope.parse(given)
    choice = Choice(level=scope.level or "", within=scope.slice)
    connect(state).get("/v1/outline", **scope.written())  # so that a mistake in the scope is an error at once
    console = Console()
    follower = Follower(state)
    throughput = Throughput()
    screen = Screen(follower, throughput, Look.parse(given), choice, is_live=console.is_interactive)
    if format == "json" or not screen.is_live:
        status, _ = follower.listen()
        overview = follower.follow(gather_overview, choice, wait=PIPED_WAIT).value
        notices = concerning(follower.follow(gather_notices, wait=PIPED_WAIT).value or [], overview)
        if format == "json":
            answers = overview and {"bundles": overview.bundles, "trends": overview.trends, "days": overview.by_day}
            print_json({"status": status, "notices": list(map(asdict, notices)), **(answers or {})})
        else:
            console.print(screen.frame(*console.size))
        return
    threading.Thread(target=_keep_polling, args=(follower, throughput), daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is put back
    with suppress(KeyboardInterrupt), _single_keys() as keys, console.screen() as shown:
        last = None
        while not _is_told_to_leave(keys, FRAME_SECONDS if last else 0):
            columns, lines = os.get_terminal_size()  # Rich would hold on to $COLUMNS and $LINES through a resize
            console.size = size = columns or 80, lines or 24  # a serial line has no size
            frame = screen.frame(*size)
            if (size, frame) != last:  # a slow link carries nothing while nothing changes
                console.control(Control.home())
                shown.update(frame)
                last = size, frame


def _keep_polling(follower: Follower, throughput: Throughput) -> None:
    """Apart from the drawing, so that a daemon that hangs does not freeze the view."""
    while True:
        status, trouble = follower.listen()
        if status and not trouble:
            throughput.note(status, time.monotonic())
        time.sleep(POLL_SECONDS)


@contextmanager
def _single_keys() -> Iterator[list[int]]:
    """The keyboard's descriptor, if there is one."""
    if not sys.stdin.isatty():
        yield []
        return
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield [sys.stdin.fileno()]
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _is_told_to_leave(keys: list[int], seconds: float) -> bool:
    return any(os.read(each, 1) in (b"q", b"Q", b"") for each in select.select(keys, [], [], seconds)[0])
