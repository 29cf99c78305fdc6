"""Mining files in this process, for `mine` and `report`."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.spending import Spending
from basketd_cli.options import Given
from basketd_cli.progress import showing_progress
from basketd_cli.terminal import progress_bar, say

if TYPE_CHECKING:
    from basketd import Miner

BAD_ROWS_SHOWN = 10


def settings_of_miner(settings: Given) -> Given:
    """Without those that only a daemon has."""
    return {name: settings.get(name) for group in (Mining, Reading, Spending) for name in group.names()}


def mined(files: list[Path], settings: Given, *, lazily: bool = False) -> Miner:
    """A miner that is up to date with the files.

    If `lazily`, the miner has only read them, as for a question at a level or about a slice, which is mined by itself.
    """
    with progress_bar("Starting") as update:
        from basketd import Miner

        miner = Miner(**settings_of_miner(settings))
        repeats = 0
        for done, path in enumerate(files):
            update(description=f"Reading file {done + 1} of {len(files)}", completed=done, total=len(files))
            added = miner.add(sys.stdin.buffer.read(), "stdin") if str(path) == "-" else miner.add(path)
            repeats += added.repeats
            for row in added.bad_rows[:BAD_ROWS_SHOWN]:
                say(f"Left out: {row}")
            if len(added.bad_rows) > BAD_ROWS_SHOWN:
                say(f"And {len(added.bad_rows) - BAD_ROWS_SHOWN:,} more bad rows.")
        if repeats:
            say(f"Receipts that came again, and were counted once: {repeats:,}.")
    if not lazily:
        with showing_progress(miner):
            miner.update()
    return miner


@contextmanager
def ending_at_interrupt() -> Iterator[None]:
    """There is nothing to save, so Ctrl-C need not wait for a reader or the compiler on another thread."""
    try:
        yield
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
