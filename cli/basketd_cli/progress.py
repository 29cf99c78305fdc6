"""A bar for the searches of a miner in this process."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from basketd.queries.options import Question
from basketd_cli.output import show
from basketd_cli.terminal import progress_bar

if TYPE_CHECKING:
    from basketd import Miner
    from basketd.output.answer import Answer

LOOK_SECONDS = 0.1  # between two looks at a search's progress


@contextmanager
def showing_progress(miner: Miner) -> Iterator[Callable[[], None]]:
    """The bar goes when the block ends, or sooner if the function that it gives is called."""
    is_over = threading.Event()

    def follow() -> None:
        if is_over.wait(LOOK_SECONDS):  # a quick answer needs no bar
            return
        with progress_bar("Mining") as update:
            while not is_over.wait(LOOK_SECONDS):
                if progress := miner.progress:
                    update(description=progress.step, completed=progress.done, total=progress.total)

    def end() -> None:
        is_over.set()
        follower.join()

    follower = threading.Thread(target=follow, name="progress", daemon=True)
    follower.start()
    try:
        yield end
    finally:
        end()


def ask_and_show(miner: Miner, question: Question, format: str) -> None:
    """Rows may be searched for as they are written, so the bar stays for as long as they go to a file."""
    with showing_progress(miner) as end_progress:

        def write(answer: Answer) -> None:
            if not sys.stdout.seekable():
                end_progress()
            show(answer, format)

        miner.ask(question, write)
