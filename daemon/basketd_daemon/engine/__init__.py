"""The engine: deliveries in, durable batches, snapshots out. It knows threads and the store, but no sockets."""

from basketd_daemon.engine.engine import Engine
from basketd_daemon.engine.intake import FROM_DIRECTORY
from basketd_daemon.engine.ledger.submission import Accepted
from basketd_daemon.engine.options import EngineOptions
from basketd_daemon.engine.shared.publisher import PublishedView

__all__ = ["FROM_DIRECTORY", "Accepted", "Engine", "EngineOptions", "PublishedView"]
