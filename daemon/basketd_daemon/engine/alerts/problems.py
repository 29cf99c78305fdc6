"""Each problem that fails `status --check` is an alert. A new kind of problem needs at most a title here."""

import time

from basketd.output.status import Problem, Problems
from basketd.output.text import date_of
from basketd_daemon.engine.alerts.book import Book, Description

TITLES = {
    Problem.HUNG: "The engine is stuck",
    Problem.STORAGE: "Sales cannot be stored",
    Problem.CHECKPOINT: "Checkpoints fail",
    Problem.STALE: "Answers are stale",
    Problem.REJECTIONS: "Deliveries were rejected",
    Problem.TIMES: "A delivery has odd times",
    Problem.SILENCE: "Nothing is delivered",
    Problem.SYNC: "Sales do not reach the archive",
    Problem.SHOPS: "Shops are behind",
    Problem.DIRECTORY: "The watched directory needs attention",
    Problem.CONFIGURATION: "The new configuration was refused",
    Problem.PRODUCTS: "The product file needs attention",
}
PATIENCE = {Problem.STALE: 60}  # seconds for which it must last. A start or a rebuild is no news
REDISCOVERY_SECONDS = 30  # after a start, the daemon may take this long to meet again a problem that it had before


class ProblemWatch:
    """Keeps the book's alerts in line with the daemon's problems."""

    def __init__(self, book: Book) -> None:
        self._book = book
        self._started = time.monotonic()
        self._present_since: dict[Problem, float] = {}
        self._met: set[Problem] = set()  # in this run

    @property
    def has_settled(self) -> bool:
        return time.monotonic() > self._started + REDISCOVERY_SECONDS

    def update(self, problems: Problems, shop_time: int) -> None:
        now = time.monotonic()
        self._present_since = {kind: self._present_since.get(kind, now) for kind in problems}
        self._met |= problems.keys()
        open_entries = self._book.open_entries()
        for kind in Problem:
            entry = open_entries.get(kind)
            if kind not in problems:
                if kind in self._met or self.has_settled:
                    self._book.close(kind, "The problem is gone.")
                continue
            lasted = now - self._present_since[kind]
            if entry or lasted >= PATIENCE.get(kind, 0):
                since = entry.description.since if entry else date_of(shop_time - int(lasted))
                title = TITLES.get(kind, f"Problem: {kind}")
                self._book.report(kind, Description(kind=kind.value, title=title, text=problems[kind], since=since))
