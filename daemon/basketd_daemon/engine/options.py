"""What the engine may spend and how long it keeps things. None of it changes an answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from basketd.limits import MIB
from basketd.numeric.budget import Budget
from basketd.settings.amounts import Duration
from basketd.settings.mining import DAY, Span
from basketd_daemon.memory import memory_limit


@dataclass(frozen=True)
class EngineOptions:
    memory: int = field(default_factory=memory_limit)  # the whole process's
    search_memory: int = 1024 * MIB  # for each miner's search
    search_seconds: float = 60
    threads: int | None = None
    remember: Span = Span(seconds=400 * DAY, batches=1_000_000)  # noqa: RUF009, the ledger and the identities in it
    keep_baskets: int = 200_000  # kept in full even once they have left the window, so that it can be widened
    keep_changes: int = 1000  # records of what entered and left
    keep_done: Duration | None = None  # the directory's thread deletes; the engine only asks for consent
    ages_in_done: Callable[[], Iterable[float]] = tuple  # in seconds, to tell what a shorter `keep_done` deletes
    checkpoint_seconds: float = 300
    checkpoint_batches: int = 5000
    checkpoint_baskets: int = 200_000

    def budget(self) -> Budget:
        return Budget(self.search_memory, self.search_seconds, self.threads)


# For a tool that runs the engine on a daemon's state. It discards nothing, and is not noted as the operator's choice.
KEEP_ALL = EngineOptions(remember=Span(), keep_baskets=2**62, keep_changes=2**62)
