"""What every part of the engine is given. docs/architecture.md lists the owner of each piece, and the locks' order."""

import logging
from dataclasses import dataclass
from pathlib import Path

from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd_daemon.engine.options import EngineOptions
from basketd_daemon.engine.shared.crash_guard import CrashGuard
from basketd_daemon.engine.shared.foreground import Foreground
from basketd_daemon.engine.shared.publisher import Publisher, Subscribers
from basketd_daemon.engine.shared.watchdog import Watchdog
from basketd_store.database import Database

logger = logging.getLogger("basketd.engine")


@dataclass(frozen=True)
class Settings:
    """The settings in force. They change all at once, and never during a transaction of the ledger."""

    mining: Mining
    reading: Reading
    options: EngineOptions


@dataclass(frozen=True)
class Backlog:
    """What is on disk, and not yet in the answers."""

    batches: int = 0
    baskets: int = 0


class Disk:
    """Whether the state can be written. Any thread reports what its last write met."""

    error: str | None = None

    def failed(self, error: Exception) -> None:
        if self.error is None:
            logger.error("New deliveries are refused until the state can be written again. %s", error)
        self.error = str(error)

    def works(self) -> None:
        if self.error is not None:
            logger.info("The state can be written again.")
            self.error = None


class Context:
    """The state directory, the settings, and the objects through which the engine's threads hear of each other."""

    database: Database  # opened by `Engine.start`

    def __init__(self, state: Path, settings: Settings) -> None:
        self.state = state
        self.settings = settings  # replaced only by `Engine.retune`
        self.backlog = Backlog()  # replaced only by `MiningLoop`
        self.disk = Disk()
        self.watchdog = Watchdog()
        self.crash_guard = CrashGuard(state)
        self.publisher = Publisher()
        self.foreground = Foreground()
        self.before_tidying: Subscribers[[int]] = Subscribers()  # told each checkpoint's seq, before the log is trimmed
