"""What the engine may spend and how long it keeps things. None of it changes an answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from basketd.limits import MIB
from basketd.numeric.budget import Budget
from basketd.settings.amounts import Duration, Size
from basketd.settings.mining import Span
from basketd.settings.service import Bounds
from basketd_daemon.memory import memory_limit


@dataclass(frozen=True)
class EngineOptions(Bounds):
    """The operator's bounds, and those that no setting names."""

    memory: int = field(default_factory=memory_limit)  # the whole process's
    search_memory: Size = Size(1024 * MIB)  # noqa: RUF009, for each miner's search
    keep_done: Duration | None = None  # the directory's thread deletes; the engine only asks for consent
    ages_in_done: Callable[[], Iterable[float]] = tuple  # in seconds, to tell what a shorter `keep_done` deletes
    checkpoint_batches: int = 5000
    checkpoint_baskets: int = 200_000

    def budget(self) -> Budget:
        return Budget(self.search_memory, self.search_time, self.threads)


# For a tool that runs the engine on a daemon's state. It discards nothing, and is not noted as the operator's choice.
KEEP_ALL = EngineOptions(remember=Span(), keep_baskets=2**62, keep_changes=2**62)
