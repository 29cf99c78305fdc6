"""Change how much is kept: the settings are noted in the store, so that a restart too can tell what a change loses."""

import math
from collections.abc import Iterator
from dataclasses import replace

import sqlalchemy as sa

from basketd.output.text import counted
from basketd.settings.amounts import Duration
from basketd.settings.mining import Mining, parse_span
from basketd_daemon.engine.options import KEEP_ALL, EngineOptions
from basketd_daemon.engine.storage import retention
from basketd_store import changes, facts, ledger, log
from basketd_store.facts import Facts


def note(connection: sa.Connection, known: Facts, new: EngineOptions) -> None:
    others = {"remember": str(new.remember), "keep_changes": new.keep_changes, "keep_done": new.keep_done}
    if new is not KEEP_ALL and (known.keep_baskets, known.retention) != (new.keep_baskets, others):
        facts.write(connection, keep_baskets=new.keep_baskets, retention=others)


def losses(connection: sa.Connection, known: Facts, mining: Mining, new: EngineOptions) -> Iterator[str]:
    """A sentence for each setting under which something would go that the noted one keeps."""
    old = _noted(known, new)
    if new.keep_baskets < old.keep_baskets:
        yield from utilities_lost(connection, f"--keep-baskets {new.keep_baskets}", (mining, old), (mining, new))
    if new.remember != old.remember and (lost := _forgotten(connection, known, mining, old, new)):
        deliveries = counted(lost, "delivery", "deliveries")
        yield f"--remember {new.remember} would forget {deliveries} for good: no retraction, and no telling a repeat."
    if (lost := min(changes.count(connection), old.keep_changes) - new.keep_changes) > 0:
        yield f"--keep-changes {new.keep_changes} would discard {counted(lost, 'record')} of `basketd changes`."
    if lost := _deleted(old, new):
        yield f"--keep-done {new.keep_done} would delete {counted(lost, 'file')} in done/."


def utilities_lost(
    connection: sa.Connection, setting: str, old: tuple[Mining, EngineOptions], new: tuple[Mining, EngineOptions]
) -> Iterator[str]:
    """A sentence, if the log would keep baskets under the old settings and not under the new."""
    entries = log.index(connection)
    start, new_start = retention.log_start(entries, *old), retention.log_start(entries, *new)
    if baskets := int(entries["baskets"][(entries["first_seq"] >= start) & (entries["first_seq"] < new_start)].sum()):
        lost = f"the utilities of {counted(baskets, 'basket')}"
        yield f"{setting} would discard {lost} for good, so that the window could not be widened to them again."


def _noted(known: Facts, new: EngineOptions) -> EngineOptions:
    """What was never noted has not changed."""
    old = new if known.keep_baskets is None else replace(new, keep_baskets=known.keep_baskets)
    if (others := known.retention) is None:
        return old
    keep_done = others["keep_done"] and Duration(others["keep_done"])
    return replace(
        old, remember=parse_span(others["remember"]), keep_changes=others["keep_changes"], keep_done=keep_done
    )


def _forgotten(connection: sa.Connection, known: Facts, mining: Mining, old: EngineOptions, new: EngineOptions) -> int:
    """The ledger keeps what the log holds, so this goes by where the log will start once it is trimmed."""
    logged_from = max(known.logged_from, retention.log_start(log.index(connection), mining, new))
    before, after = (
        ledger.forgettable(connection, retention.last_to_forget(connection, each.remember), logged_from)
        for each in (old, new)
    )
    return max(after - before, 0)


def _deleted(old: EngineOptions, new: EngineOptions) -> int:
    longest = old.keep_done or math.inf
    if new.keep_done and new.keep_done < longest:
        return sum(new.keep_done < age <= longest for age in new.ages_in_done())
    return 0
