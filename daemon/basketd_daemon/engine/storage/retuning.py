"""Change the mining settings of a stream that holds data: what that would lose, and what it can no longer have."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from basketd.numeric.arrays import Array
from basketd.settings.mining import Mining, Span
from basketd_daemon.engine.errors import NeedsConsent
from basketd_daemon.engine.options import EngineOptions
from basketd_daemon.engine.storage import keeping
from basketd_store import facts, log


def retune(
    connection: sa.Connection, new: Mining, options: EngineOptions, history: Array | None, *, yes: bool
) -> list[str]:
    """Store the settings, as a new generation if they change any answer. Returns what the operator should hear.

    `history` is the table of the batches that the answers cover, or None if it could not be loaded.
    """
    known = facts.read(connection)
    old = new if known.mining is None else Mining.parse(known.mining)
    entries = log.index(connection)
    earlier = entries[:0] if history is None else history[history["seq"] < known.logged_from]
    if not yes:
        losses = list(keeping.losses(connection, known, new, options))
        may_be_more = history is None and known.logged_from > 1
        if _is_shorter(new.horizon, old.horizon) and (may_be_more or _overflows(new.horizon, entries, earlier)):
            losses.append(f"--horizon {new.horizon} would discard the history before it for good.")
        if new.window != old.window:
            losses += keeping.utilities_lost(connection, f"--window {new.window}", (old, options), (new, options))
        if losses:
            raise NeedsConsent(f"{' '.join(losses)} Nothing was changed. To go ahead, give --yes.")
    keeping.note(connection, known, options)
    if known.mining != new.written():
        facts.write(connection, mining=new.written())
    if replace(old, batch_size=new.batch_size, batch_by=new.batch_by).written() == new.written():
        return []
    facts.write(connection, generation=known.generation + 1)
    if known.logged_from == 1:
        return _recut(old, new) if len(entries) else []
    return _recut(old, new) + _shortfalls(old, new, entries, earlier)


def _shortfalls(old: Mining, new: Mining, entries: Array, earlier: Array) -> list[str]:
    notes = []
    if _is_shorter(old.window, new.window) and not _overflows(new.window, entries, earlier[:0]):
        notes.append(
            f"--window {new.window} reaches further back than utilities are kept. It starts with the last "
            f"{entries['baskets'].sum():,} baskets, and fills as new ones come."
        )
    if _is_shorter(old.horizon, new.horizon) and not _overflows(new.horizon, entries, earlier):
        notes.append(f"History beyond the old --horizon {old.horizon} is no longer kept. It grows as new batches come.")
    return notes


def _recut(old: Mining, new: Mining) -> list[str]:
    grains = [min(filter(None, (each.window.grain, each.horizon.grain)), default=np.inf) for each in (old, new)]
    if grains[1] < grains[0]:
        return ["Stored batches are not cut again: one that spans several days or hours leaves with its last."]
    return []


def _is_shorter(span: Span, other: Span) -> bool:
    """Whether `span` could leave out something that `other` holds."""
    pairs = zip(vars(span).values(), vars(other).values(), strict=True)
    return any(limit is not None and (theirs is None or limit < theirs) for limit, theirs in pairs)


def _overflows(span: Span, entries: Array, earlier: Array) -> bool:
    """Whether the log's entries and the batches before them are more than the span holds."""
    times = np.concatenate([earlier["last_time"], entries["last_time"], entries["first_time"]])
    return bool(
        (span.batches and len(earlier) + entries["batches"].sum() > span.batches)
        or (span.baskets and earlier["baskets"].sum() + entries["baskets"].sum() > span.baskets)
        or (span.seconds and span.grain and len(times) and np.ptp(times // span.grain) >= span.seconds // span.grain)
    )
