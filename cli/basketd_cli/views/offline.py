"""A report from files, with a Miner in the daemon's place."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from basketd.api.client import Document
from basketd.errors import OverBudget
from basketd.output.answer import Answer
from basketd.queries.questions import History, Products, Question, Rules, Sales, Support, Top, Trends
from basketd.queries.standings import UNSEEN, advanced
from basketd_cli.views.look import Look
from basketd_cli.views.reporting import check_output, write_report

if TYPE_CHECKING:
    from basketd import Miner

SEARCHES = 14  # one after each of the last files, to see how the results move
QUESTIONS: dict[str, type[Question]] = {
    kind.__name__.lower(): kind for kind in (History, Products, Rules, Sales, Support, Top, Trends)
}


def mined_into_report(mine: Callable[[Callable[[Miner, int, int], None]], Miner], path: Path, look: Look) -> Miner:
    """`mine` calls back after each file, with how many it has read and how many there are."""
    standings = UNSEEN

    def note(miner: Miner, done: int, files: int) -> None:
        """Never in the first half: a share of a few baskets is so low a threshold that a search may explode."""
        nonlocal standings
        if files - done < SEARCHES and 2 * done >= files:
            with suppress(OverBudget):
                standings = advanced(standings, miner.update())

    def ask(query: str, /, **options: object) -> Document:
        return dict(standings) if query == "standings" else miner.ask(QUESTIONS[query].parse(options), Answer.document)

    check_output(path)
    miner = mine(note)
    write_report(path, ask, ask("sales", limit=0), look)
    return miner
