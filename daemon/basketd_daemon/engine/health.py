"""How the engine is doing, for status and metrics."""

from dataclasses import dataclass

from basketd_daemon.engine.ledger.tallies import Tallies
from basketd_daemon.engine.mining import SearchFigures
from basketd_daemon.engine.storage.checkpointer import CheckpointFigures


@dataclass(kw_only=True)
class Health(Tallies, SearchFigures, CheckpointFigures):
    """A copy of each part's figures, made on request. Nothing in the engine reads it."""

    accepted_seq: int  # the last batch that is on disk
    backlog_batches: int  # on disk, and not yet in the answers
    backlog_baskets: int
    paused: bool
    storage_error: str | None
    rejections: int  # that nobody has dealt with
    notes: tuple[str, ...]  # on damage that was repaired, and on the last change of settings
