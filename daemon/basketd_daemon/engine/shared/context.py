"""What the engine's threads share."""

import logging
import threading
from dataclasses import dataclass, field
from pathlib import Path

from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd_daemon.engine.options import EngineOptions
from basketd_daemon.engine.shared.health import Health, Watchdog
from basketd_daemon.engine.shared.view import Publisher
from basketd_store.database import Database

logger = logging.getLogger("basketd.engine")


@dataclass
class Context:
    state: Path
    mining: Mining
    reading: Reading
    options: EngineOptions
    health: Health = field(default_factory=Health)
    watchdog: Watchdog = field(default_factory=Watchdog)
    publisher: Publisher = field(default_factory=Publisher)
    # Held by whoever removes entries from the log, or changes what it must keep. Taken before the database's lock.
    reshaping: threading.RLock = field(default_factory=threading.RLock)
    database: Database = field(init=False)

    def storage_failed(self, error: Exception) -> None:
        if self.health.storage_error is None:
            logger.error("New deliveries are refused until the state can be written again. %s", error)
        self.health.storage_error = str(error)

    def storage_works(self) -> None:
        if self.health.storage_error is not None:
            logger.info("The state can be written again.")
            self.health.storage_error = None
