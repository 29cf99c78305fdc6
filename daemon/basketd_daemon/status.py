"""How the daemon is doing: the document behind `status`, and the problems that a monitor should hear of."""

import os
import time

from basketd.output.behind import mark_with_shops
from basketd.output.documents import AnswerMetadata
from basketd.output.status import Problem, Problems, ResultCounts, Status, stored_ahead
from basketd.output.text import counted, instant_of
from basketd.queries.parts.metadata import answer_metadata
from basketd.settings.amounts import Duration, roughly
from basketd.stream.snapshot import Snapshot
from basketd_daemon.daemon import Daemon
from basketd_daemon.engine.chain import ShopRoll
from basketd_daemon.engine.shared.publisher import PublishedView, Stale

SINCE_START = {
    "deliveries": "Deliveries that were counted.",
    "duplicates": "Deliveries that had been counted before.",
    "rejected": "Deliveries that were rejected.",
    "baskets": "Baskets that were counted.",
    "repeats": "Baskets that had been counted before.",
    "returns": "Items left out of a basket as returns.",
    "emptied": "Baskets that held nothing but returns.",
    "searches": "Searches that were run.",
    "search_seconds": "Time spent searching.",
    "checkpoints": "Checkpoints that were written.",
}


def complete(metadata: AnswerMetadata, view: PublishedView, shops: ShopRoll) -> None:
    """Add what a snapshot does not know: its generation, a pause or a rebuild, and any shops that are behind."""
    metadata["generation"] = view.generation
    metadata["stale"] = view.stale
    metadata["stale_reasons"] = list(view.reasons.values())
    mark_with_shops(metadata, shops.chain())


def counts_of(snapshot: Snapshot) -> ResultCounts:
    borders = snapshot.borders.counts if snapshot.borders else {}
    return ResultCounts(
        ndis=borders.get("ndis", 0),
        dis=borders.get("dis", 0),
        ifs=borders.get("ifs", 0),
        chui=snapshot.chuis.count if snapshot.chuis else 0,
    )


def problems_of(daemon: Daemon, expect_every: Duration | None = None) -> Problems:
    """`expect_every` takes the place of the daemon's own setting."""
    health = daemon.engine.health()
    hung = daemon.engine.hung()
    silence = time.time() - (health.last_delivery or daemon.started_at)
    sentences = {
        Problem.HUNG: hung and f"The engine is stuck: {hung}. Restart the daemon; nothing is lost.",
        Problem.STORAGE: health.storage_error,
        Problem.CHECKPOINT: health.checkpoint_error,
        Problem.STALE: " ".join(daemon.engine.view.reasons.values()),
        Problem.REJECTIONS: _rejections(health.rejections),
        Problem.TIMES: _odd_times(daemon.engine.odd_times()),
        Problem.SILENCE: _silence(silence, expect_every or daemon.configuration.service.expect_every),
        Problem.SYNC: daemon.engine.syncing.problem(),
        Problem.SHOPS: daemon.engine.shops.problem(),
        Problem.DIRECTORY: daemon.watcher.problem if daemon.watcher else None,
        Problem.CONFIGURATION: daemon.refused_reload,
        Problem.PRODUCTS: daemon.engine.view.snapshot.sources.products().warning,
    }
    return {kind: sentence for kind, sentence in sentences.items() if sentence}


def status_of(daemon: Daemon, expect_every: Duration | None = None) -> Status:
    view = daemon.engine.view
    health = daemon.engine.health()
    watcher = daemon.watcher
    metadata = answer_metadata("status", view.snapshot)
    complete(metadata, view, daemon.engine.shops)
    return {
        **metadata,
        "seq": view.seq,
        "notes": list(health.notes),
        "baskets": view.snapshot.baskets,
        "counts": counts_of(view.snapshot),
        "problems": problems_of(daemon, expect_every),
        "open_alerts": len(daemon.engine.alerts.contents.calling),
        "paused": health.paused,
        "rebuilding": Stale.REBUILDING in view.reasons,
        "accepted_seq": health.accepted_seq,
        "backlog": {"batches": health.backlog_batches, "baskets": health.backlog_baskets},
        "rejections": health.rejections,
        "last_delivery": instant_of(health.last_delivery) if health.last_delivery else None,
        "search": health.search,
        "last_search_seconds": round(health.last_search_seconds, 6),
        "checkpoint": {
            "seq": health.checkpoint_seq,
            "time": instant_of(health.checkpoint_time) if health.checkpoint_time else None,
        },
        "since_start": {name: round(getattr(health, name), 6) for name in SINCE_START},
        "started": instant_of(daemon.started_at),
        "pid": os.getpid(),
        "state": str(daemon.configuration.state),
        "listen": str(daemon.address) if daemon.address else None,
        "watch": {"path": str(watcher.path), "waiting": watcher.waiting} if watcher else None,
    }


def status_line(daemon: Daemon) -> str:
    """For `systemctl status`."""
    view = daemon.engine.view
    behind = stored_ahead(view.seq, daemon.engine.health().accepted_seq) if view.stale else ""
    figures = f"Batch {view.seq:,}, {counted(view.snapshot.baskets, 'basket')}{behind}."
    return " ".join([figures, *problems_of(daemon).values()])


def _rejections(count: int) -> str | None:
    if not count:
        return None
    rejected = counted(count, "delivery was", "deliveries were")
    return f"{rejected} rejected. `basketd batches` says why. Deliver a corrected one, or run `basketd dismiss`."


def _odd_times(remarks: list[str]) -> str | None:
    return " ".join([*remarks, "If all is well, run `basketd dismiss`."]) if remarks else None


def _silence(seconds: float, expect_every: Duration | None) -> str | None:
    if not expect_every or seconds <= expect_every:
        return None
    return f"Nothing was delivered for {roughly(seconds)}, and --expect-every is {expect_every}. Check the tills."
