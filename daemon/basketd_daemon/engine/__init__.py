"""The engine: deliveries in, durable batches, snapshots out. It knows threads and the store, but no sockets."""

from basketd_daemon.engine.engine import Engine
from basketd_daemon.engine.ledger.submission import Receipt
from basketd_daemon.engine.options import EngineOptions
from basketd_daemon.engine.shared.publisher import PublishedView

__all__ = ["Engine", "EngineOptions", "PublishedView", "Receipt"]
