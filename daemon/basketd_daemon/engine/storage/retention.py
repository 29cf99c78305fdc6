"""How far back the log and the ledger reach, and dropping what lies beyond."""

import time

import numpy as np
import sqlalchemy as sa

from basketd.dataset.timeline import Timeline
from basketd.numeric.arrays import Array, Bools
from basketd.settings.mining import Mining, Span
from basketd_daemon.ageing import ages_of
from basketd_daemon.engine.options import KEEP_ALL, EngineOptions
from basketd_store import checkpoints, facts, ledger, log, receipts, statements, sync_cursor


def log_start(entries: Array, mining: Mining, keep_baskets: int, timeline: Timeline) -> int:
    """The first seq of twice the window, or of the latest `keep_baskets` baskets that are within the horizon."""
    twice = Span(*(limit and 2 * limit for limit in vars(mining.window).values()))
    latest = Span(baskets=max(keep_baskets, 1))
    wanted = _within(entries, latest, timeline) & _within(entries, mining.horizon, timeline)
    wanted |= _within(entries, twice, timeline)
    return int(entries["first_seq"][wanted].min()) if wanted.any() else 1


def _within(entries: Array, span: Span, timeline: Timeline) -> Bools:
    """Which of the log's entries hold a batch that a window of this span may hold, or did before the last steps."""
    inside = np.ones(len(entries), np.bool_)
    newest_first = np.arange(len(entries))[::-1]
    if span.seconds and span.grain:
        present = timeline.present or int(entries["last_time"].max(initial=0))
        periods = _believed_times(entries, present) // span.grain
        inside = periods > (timeline.settled or present) // span.grain - span.seconds // span.grain
        newest_first = np.argsort(periods, kind="stable")[::-1]
    for column, limit in (("batches", span.batches), ("baskets", span.baskets)):
        if limit:
            sizes = entries[column][newest_first]
            inside[newest_first[np.cumsum(sizes) - sizes >= limit]] = False
    return inside


def _believed_times(entries: Array, present: int) -> Array:
    """An entry that ends after the present has the time of the next that does not, or it would be kept for ever."""
    times = np.append(entries["last_time"], present)
    believed = np.flatnonzero(times <= present)
    return times[believed[believed.searchsorted(np.arange(len(entries)))]]


def trim_log(connection: sa.Connection, options: EngineOptions, timeline: Timeline) -> None:
    """Only what both checkpoints hold as history, and neither needs for its window, can go."""
    known = facts.read(connection)
    kept = [checkpoints.read_manifest(connection, number) for number in checkpoints.numbers(connection)]
    if len(kept) < 2 or any(manifest.generation != known.generation for manifest in kept):
        return
    entries = log.index(connection)
    mining = Mining.parse(known.mining or {})
    needed = min(manifest.needs_from for manifest in kept)
    amendable = _start_for(entries, min(needed, log_start(entries, mining, options.keep_baskets, timeline)))
    if facts.large(connection, "chain"):  # a shop may correct any basket, however many the others have sold since
        facts.write(connection, sliced_from=amendable)
        amendable = _start_for(entries, min(needed, log_start(entries, mining, KEEP_ALL.keep_baskets, timeline)))
    if amendable > known.amendable_from:
        facts.write(connection, amendable_from=amendable)
    # What recent deliveries have refunded or edited stays too, so that those can still be retracted.
    start = _start_for(entries, statements.oldest_amended(connection, amendable, known.logged_from))
    if known.sync:
        start = min(start, _start_for(entries, sync_cursor.needed_from(connection, entries, known)))
        sync_cursor.note_dropping(connection, entries, known.sync, before=start)
    if start > known.logged_from:
        log.drop_before(connection, start)
        statements.drop_before(connection, start)
        facts.write(connection, logged_from=start)


def _start_for(entries: Array, seq: int) -> int:
    """Where the log begins once the entries that end before this seq are dropped."""
    return int(entries["last_seq"][entries["last_seq"] < seq].max(initial=0)) + 1


def last_to_forget(connection: sa.Connection, remember: Span) -> int:
    """The number of the last delivery beyond this span, or 0."""
    if (last := ledger.last(connection)) is None:
        return 0
    beyond = [0]
    if remember.batches:
        beyond.append(last.number - remember.batches)
    if remember.baskets:
        beyond.append(ledger.last_beyond(connection, remember.baskets))
    if remember.seconds:
        # Going back in steps of about 1% costs the same for any length of ledger.
        steps_back = np.unique(np.geomspace(1, last.number, 1000).round().astype(np.int64)) - 1
        arrivals = ledger.arrivals(connection, (last.number - steps_back).tolist())
        ages = zip(arrivals, ages_of(list(arrivals.values()), time.time()), strict=True)
        beyond += [number for number, age in ages if age > remember.seconds and number < last.number]
    return max(beyond)


def trim_ledger(connection: sa.Connection, remember: Span) -> None:
    """A delivery is remembered at least as long as the log holds it, so always for longer than the window."""
    if not (up_to := last_to_forget(connection, remember)):
        return
    known = facts.read(connection)
    if (arrival := ledger.forget(connection, up_to, known.logged_from)) is not None:
        facts.write(connection, forgotten_until=max(arrival, known.forgotten_until or 0))
    receipts.forget(connection, up_to)
