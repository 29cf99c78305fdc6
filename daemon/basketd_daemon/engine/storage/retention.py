"""How far back the log and the ledger reach, and dropping what lies beyond."""

import time

import numpy as np
import sqlalchemy as sa

from basketd.numeric.arrays import Array, Bools
from basketd.settings.mining import Mining, Span
from basketd_daemon.engine.options import EngineOptions
from basketd_store import checkpoints, facts, ledger, log, receipts


def within(entries: Array, span: Span) -> Bools:
    """Which of the log's entries hold a batch that a window of this span may hold."""
    inside = np.ones(len(entries), np.bool_)
    if span.seconds and span.grain and len(entries):
        periods = entries["last_time"] // span.grain
        inside = periods > periods.max() - span.seconds // span.grain
    newest_first = np.flatnonzero(inside)[::-1]
    if span.grain:
        newest_first = newest_first[np.argsort(-(entries["last_time"][newest_first] // span.grain), kind="stable")]
    for column, limit in (("batches", span.batches), ("baskets", span.baskets)):
        if limit:
            sizes = entries[column][newest_first]
            inside[newest_first[np.cumsum(sizes) - sizes >= limit]] = False
    return inside


def wanted(entries: Array, mining: Mining, options: EngineOptions) -> Bools:
    """Twice the window, and the latest `keep_baskets` baskets as far as they are within the horizon."""
    window = mining.window
    twice = Span(*(limit and 2 * limit for limit in (window.batches, window.baskets, window.seconds)))
    recent = within(entries, Span(baskets=max(options.keep_baskets, 1))) & within(entries, mining.horizon)
    return within(entries, twice) | recent


def log_start(entries: Array, mining: Mining, options: EngineOptions) -> int:
    """The first seq that the log must keep under these settings."""
    return int(entries["first_seq"][wanted(entries, mining, options)].min()) if len(entries) else 1


def trim_log(connection: sa.Connection, options: EngineOptions) -> None:
    """Only what both checkpoints hold as history, and neither needs for its window, can go."""
    known, entries = facts.read(connection), log.index(connection)
    kept = [checkpoints.read_manifest(connection, number) for number in checkpoints.numbers(connection)]
    if len(kept) < 2 or any(manifest.generation != known.generation for manifest in kept):
        return
    needed = min(log_start(entries, Mining.parse(known.mining or {}), options), *(each.needs_from for each in kept))
    if (old := entries["last_seq"] < needed).any():
        start = int(entries["last_seq"][old].max()) + 1
        log.drop_before(connection, start)
        facts.write(connection, logged_from=start)


def last_to_forget(connection: sa.Connection, remember: Span) -> int:
    """The number of the last delivery beyond this span, or 0."""
    if (last := ledger.last(connection)) is None:
        return 0
    up_to = max(last.number - remember.batches, 0) if remember.batches else 0
    if remember.seconds:
        up_to = max(up_to, (ledger.first_since(connection, int(time.time()) - remember.seconds) or last.number) - 1)
    if remember.baskets:
        up_to = max(up_to, ledger.last_beyond(connection, remember.baskets))
    return up_to


def trim_ledger(connection: sa.Connection, remember: Span) -> None:
    """A delivery is remembered at least as long as the log holds it, so always for longer than the window."""
    if not (up_to := last_to_forget(connection, remember)):
        return
    known = facts.read(connection)
    if (arrival := ledger.forget(connection, up_to, known.logged_from)) is not None:
        facts.write(connection, forgotten_until=max(arrival, known.forgotten_until or 0))
    receipts.forget(connection, up_to)
