"""Change the settings of a stream that holds data: what that would lose, and what it can no longer have.

The settings are stored, so that a start with other flags asks for consent just as a reload does.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from basketd.output.text import counted
from basketd.settings.amounts import Duration
from basketd.settings.mining import Mining, Span, parse_span
from basketd_daemon.engine.errors import NeedsConsent
from basketd_daemon.engine.options import KEEP_ALL, EngineOptions
from basketd_daemon.engine.shared.publisher import PublishedView
from basketd_daemon.engine.storage import retention
from basketd_store import changes, facts, ledger, log


class Retuning:
    """One change of settings, within a transaction. `view` has the answers under the old ones."""

    def __init__(self, connection: sa.Connection, mining: Mining, options: EngineOptions, view: PublishedView) -> None:
        self._connection = connection
        self._facts = facts.read(connection)
        self._mining = mining
        self._options = options
        self._old_mining = mining if self._facts.mining is None else Mining.parse(self._facts.mining)
        self._entries = log.index(connection)
        self._timeline = view.snapshot.timeline
        history = view.snapshot.history.table
        self._before_log = history[history["seq"] < self._facts.logged_from]
        self._is_history_unknown = not view.generation and self._facts.logged_from > 1  # it could not be loaded

    def apply(self, *, yes: bool) -> list[str]:
        """Store the settings, as a new generation if they change any answer. Returns what the operator should hear."""
        if not yes and (losses := " ".join(self._losses())):
            raise NeedsConsent(f"{losses} Nothing was changed. To go ahead, give --yes.")
        new = self._mining
        options = self._options
        values: dict[str, object] = {"mining": new.written()}
        if options is not KEEP_ALL:
            values["keep_baskets"] = options.keep_baskets
            values["retention"] = {
                "remember": str(options.remember),
                "keep_changes": options.keep_changes,
                "keep_done": options.keep_done,
            }
        if replace(self._old_mining, batch_size=new.batch_size, batch_by=new.batch_by).written() != new.written():
            values["generation"] = self._facts.generation + 1
        if changed := {name: value for name, value in values.items() if getattr(self._facts, name) != value}:
            facts.write(self._connection, **changed)
        return list(self._shortfalls())

    def _old_options(self) -> EngineOptions:
        """What was never stored has not changed."""
        old = self._options
        if self._facts.keep_baskets is not None:
            old = replace(old, keep_baskets=self._facts.keep_baskets)
        if stored := self._facts.retention:
            old = replace(
                old,
                remember=parse_span(stored["remember"]),
                keep_changes=stored["keep_changes"],
                keep_done=stored["keep_done"] and Duration(stored["keep_done"]),
            )
        return old

    def _losses(self) -> Iterator[str]:
        """A sentence for each setting under which something would go that the old one keeps."""
        old = self._old_options()
        new = self._options
        mining = self._mining
        start = self._log_start(mining, new)
        starts_without_change = {
            f"--keep-baskets {new.keep_baskets}": self._log_start(mining, old),
            f"--window {mining.window}": self._log_start(replace(mining, window=self._old_mining.window), new),
        }
        seqs = self._entries["first_seq"]
        for setting, old_start in starts_without_change.items():
            if lost := int(self._entries["baskets"][(old_start <= seqs) & (seqs < start)].sum()):
                yield (
                    f"{setting} would discard the utilities of {counted(lost, 'basket')} for good, so that the window "
                    "could not be widened to them again."
                )
        if new.remember != old.remember and (lost := self._forgotten(new, start) - self._forgotten(old, start)) > 0:
            deliveries = counted(lost, "delivery", "deliveries")
            yield (
                f"--remember {new.remember} would forget {deliveries} for good: no retraction, and no telling a repeat."
            )
        if (lost := min(changes.count(self._connection), old.keep_changes) - new.keep_changes) > 0:
            yield f"--keep-changes {new.keep_changes} would discard {counted(lost, 'record')} of `basketd changes`."
        longest = old.keep_done or math.inf
        if new.keep_done and (lost := sum(new.keep_done < age <= longest for age in new.ages_in_done())):
            yield f"--keep-done {new.keep_done} would delete {counted(lost, 'file')} in done/."
        if _is_shorter(mining.horizon, self._old_mining.horizon) and (
            self._is_history_unknown or self._overflows(mining.horizon, with_history=True)
        ):
            yield f"--horizon {mining.horizon} would discard the history before it for good."

    def _log_start(self, mining: Mining, options: EngineOptions) -> int:
        return retention.log_start(self._entries, mining, options.keep_baskets, self._timeline)

    def _forgotten(self, options: EngineOptions, log_start: int) -> int:
        """How many deliveries would be. The ledger keeps those that the log holds."""
        up_to = retention.last_to_forget(self._connection, options.remember)
        return ledger.forgettable(self._connection, up_to, max(log_start, self._facts.logged_from))

    def _shortfalls(self) -> Iterator[str]:
        """A sentence for each new setting that the stored batches cannot meet."""
        old = self._old_mining
        new = self._mining
        if len(self._entries) and _finest_grain(new) < _finest_grain(old):
            yield "Stored batches are not cut again: one that spans several days or hours leaves with its last."
        if self._facts.logged_from == 1:
            return
        if _is_shorter(old.window, new.window) and not self._overflows(new.window, with_history=False):
            yield (
                f"--window {new.window} reaches further back than utilities are kept. It starts with the last "
                f"{self._entries['baskets'].sum():,} baskets, and fills as new ones come."
            )
        if _is_shorter(old.horizon, new.horizon) and not self._overflows(new.horizon, with_history=True):
            yield f"History beyond the old --horizon {old.horizon} is no longer kept. It grows as new batches come."

    def _overflows(self, span: Span, *, with_history: bool) -> bool:
        """Whether the log, with or without the history before it, is more than the span holds."""
        entries = self._entries
        earlier = self._before_log if with_history else self._before_log[:0]
        if span.batches and len(earlier) + entries["batches"].sum() > span.batches:
            return True
        if span.baskets and earlier["baskets"].sum() + entries["baskets"].sum() > span.baskets:
            return True
        times = np.concatenate([earlier["last_time"], entries["last_time"], entries["first_time"]])
        return bool(
            span.seconds and span.grain and len(times) and np.ptp(times // span.grain) >= span.seconds // span.grain
        )


def _finest_grain(mining: Mining) -> float:
    return min(mining.window.grain or math.inf, mining.horizon.grain or math.inf)


def _is_shorter(span: Span, other: Span) -> bool:
    """Whether `span` could leave out something that `other` holds."""
    pairs = zip(vars(span).values(), vars(other).values(), strict=True)
    return any(limit is not None and (theirs is None or limit < theirs) for limit, theirs in pairs)
