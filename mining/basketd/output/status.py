"""The document behind `basketd status`, which the daemon writes and its clients read."""

from enum import StrEnum
from typing import TypedDict

from basketd.output.documents import AnswerMetadata


class Problem(StrEnum):
    """The kinds of trouble that fail `status --check`, the gravest first."""

    HUNG = "hung"
    STORAGE = "storage"
    CHECKPOINT = "checkpoint"
    STALE = "stale"
    REJECTIONS = "rejections"
    TIMES = "times"
    SILENCE = "silence"
    SYNC = "sync"
    SHOPS = "shops"
    DIRECTORY = "directory"
    CONFIGURATION = "configuration"
    PRODUCTS = "products"


Problems = dict[Problem, str]
"""A sentence for each kind of problem that there is."""


class ResultCounts(TypedDict):
    """The size of each set of results. An analysis that is off has found nothing."""

    ndis: int
    dis: int
    ifs: int
    chui: int


class Backlog(TypedDict):
    """What is on disk, and not yet in the answers."""

    batches: int
    baskets: int


class SearchUnderWay(TypedDict):
    """It has run for `seconds`, and is at a `step` of `total` tasks, which differ in cost. More steps may follow."""

    step: str
    done: int
    total: int
    seconds: float


class LastCheckpoint(TypedDict):
    seq: int | None
    time: str | None


class WatchedDirectory(TypedDict):
    path: str
    waiting: int


class Status(AnswerMetadata):
    """Answers reflect `baskets` baskets, up to batch `seq`. Batches up to `accepted_seq` are on disk."""

    baskets: int
    counts: ResultCounts
    problems: Problems
    open_alerts: int
    paused: bool
    rebuilding: bool
    accepted_seq: int
    backlog: Backlog
    rejections: int
    last_delivery: str | None
    search: SearchUnderWay | None
    last_search_seconds: float
    checkpoint: LastCheckpoint
    since_start: dict[str, float]
    started: str
    pid: int
    state: str
    listen: str | None
    watch: WatchedDirectory | None


def stored_ahead(seq: int, accepted_seq: int) -> str:
    """A clause that reassures the operator while the answers are behind the disk."""
    return f"; batches up to {accepted_seq:,} are safely stored" if accepted_seq > seq else ""
