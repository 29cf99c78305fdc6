"""How the daemon is doing: the document behind `status`, and the problems that a monitor should hear of."""

from __future__ import annotations

import os
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from basketd.output.text import counted
from basketd.queries.parts.metadata import head_of
from basketd.settings.amounts import Duration, roughly

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot
    from basketd_daemon.daemon import Daemon

KINDS_OF_PROBLEM = ("hung", "storage", "checkpoint", "stale", "rejections", "silence", "directory", "configuration")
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


def counts_of(snapshot: Snapshot) -> dict[str, int]:
    """A miner that is off has found nothing."""
    borders = snapshot.borders.counts if snapshot.borders else {"ndis": 0, "dis": 0, "ifs": 0}
    return {**borders, "chui": snapshot.chuis.count if snapshot.chuis else 0}


def problems_of(daemon: Daemon, expect_every: Duration | None = None) -> dict[str, str]:
    """A sentence for each kind of problem that there is, the gravest first."""
    health, watcher = daemon.engine.health(), daemon.watcher
    hung = daemon.engine.hung()
    expect_every = expect_every or daemon.configuration.service.expect_every
    silence = time.time() - (health.last_delivery or daemon.started_at)
    sentences = (
        hung and f"The engine is stuck: {hung}. Restart the daemon; nothing is lost.",
        health.storage_error,
        health.checkpoint_error,
        " ".join(daemon.engine.view.reasons.values()),
        health.rejections and _rejections(health.rejections),
        expect_every and silence > expect_every and _silence(silence, expect_every),
        watcher and watcher.problem,
        daemon.refused_reload,
    )
    return {kind: str(sentence) for kind, sentence in zip(KINDS_OF_PROBLEM, sentences, strict=True) if sentence}


def status_of(daemon: Daemon, expect_every: Duration | None = None) -> dict[str, Any]:
    view, health, configuration = daemon.engine.view, daemon.engine.health(), daemon.configuration
    watcher = daemon.watcher
    return head_of("status", view.snapshot) | {
        "seq": view.seq,
        "generation": view.generation,
        "stale": view.stale,
        "stale_reasons": list(view.reasons.values()),
        "notes": health.notes,
        "baskets": view.snapshot.baskets,
        "counts": counts_of(view.snapshot),
        "problems": problems_of(daemon, expect_every),
        "paused": health.paused,
        "accepted_seq": health.accepted_seq,
        "backlog": {"batches": health.backlog_batches, "baskets": health.backlog_baskets},
        "rejections": health.rejections,
        "last_delivery": _instant(health.last_delivery),
        "last_search_seconds": round(health.last_search_seconds, 6),
        "checkpoint": {"seq": health.checkpoint_seq, "time": _instant(health.checkpoint_time)},
        "since_start": {name: round(getattr(health, name), 6) for name in SINCE_START},
        "started": _instant(daemon.started_at),
        "pid": os.getpid(),
        "state": str(configuration.state),
        "listen": daemon.address and str(daemon.address),
        "watch": watcher and {"path": str(watcher.path), "waiting": watcher.waiting},
    }


def status_line(daemon: Daemon) -> str:
    """For `systemctl status`."""
    view, stored = daemon.engine.view, daemon.engine.health().accepted_seq
    behind = f"; batches up to {stored:,} are safely stored" if view.stale and stored > view.seq else ""
    figures = f"Batch {view.seq:,}, {counted(view.snapshot.baskets, 'basket')}{behind}."
    return " ".join([figures, *problems_of(daemon).values()])


def _rejections(count: int) -> str:
    rejected = counted(count, "delivery was", "deliveries were")
    return f"{rejected} rejected. `basketd batches` says why. Deliver a corrected one, or run `basketd dismiss`."


def _silence(seconds: float, expect_every: Duration) -> str:
    return f"Nothing was delivered for {roughly(seconds)}, and --expect-every is {expect_every}. Check the tills."


def _instant(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(int(seconds), UTC).isoformat()
