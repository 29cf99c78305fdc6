"""A snapshot as a question sees it: with the product file's names, at a level, and in a slice.

Each is a snapshot again, so a question is written once and works on all of them.
"""

from __future__ import annotations

import threading
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from basketd.analysis.protocol import Analysis, Result
from basketd.dataset.catalog import Catalog, Entries
from basketd.dataset.history import HistoryChange, Segment
from basketd.dataset.levels import GroupCatalog, grouped_history, grouped_window
from basketd.dataset.slicing import check_labels, history_of, sliced
from basketd.dataset.spread import basket_pass
from basketd.dataset.view import DatasetChanges, DatasetView
from basketd.dataset.window import WindowView
from basketd.errors import BadSetting, OverBudget
from basketd.numeric.budget import Budget
from basketd.settings.scope import Slice
from basketd.stream.analyses import ANALYSES
from basketd.stream.snapshot import Snapshot
from basketd.stream.sources import Once


@dataclass
class _LevelState:
    """What a level carries from one snapshot to the next, so that its history costs what changed."""

    numbering: Entries  # of its groups; all else is void under another
    segments: dict[str, Segment] = field(default_factory=dict)  # grouped, by the key of the original
    analyses: dict[str, tuple[Analysis[Any], tuple[Segment, ...]]] = field(default_factory=dict)  # and what each saw
    lock: threading.Lock = field(default_factory=threading.Lock)


def scoped(snapshot: Snapshot, level: str | None, chosen: Slice, needs: Collection[str], budget: Budget) -> Snapshot:
    """`needs` names the analyses whose results will be read. Raises BadSetting and OverBudget."""
    whole = with_product_file(snapshot)
    level = None if level is None else level_called(whole.catalog, level)
    is_grouped = level is not None or whole.catalog.has_old_codes
    if chosen.is_whole and not is_grouped:
        return whole
    derived = whole.derived.get((level, chosen), lambda: derive_scope(whole, level, chosen, is_grouped, budget))
    return _with_results(derived, needs, budget)


def with_product_file(snapshot: Snapshot) -> Snapshot:
    """The same baskets and results, with the names and levels that the product file has now."""
    products = snapshot.sources.products()
    if products is snapshot.catalog.products:
        return snapshot

    def derive() -> Snapshot:
        data = replace(snapshot.data, catalog=replace(snapshot.catalog, products=products))
        return replace(snapshot, data=data, memo=snapshot.sources.memos.get(products, dict))

    return snapshot.derived.get(products, derive)


def of_baskets(snapshot: Snapshot, baskets: WindowView, needs: Collection[str], budget: Budget) -> Snapshot:
    """A snapshot whose window and history are both just these baskets, which are some of `snapshot.kept`."""
    data = replace(snapshot.data, history=history_of(baskets), window=baskets)
    return _with_results(replace(snapshot.unmined(), data=data, read_kept=lambda: baskets, memo={}), needs, budget)


def level_called(catalog: Catalog, typed: str) -> str:
    levels = catalog.level_names
    found = [level for level in levels if level == typed] or [
        level for level in levels if level.casefold() == typed.casefold()
    ]
    if found:
        return found[0]
    if isinstance(catalog, GroupCatalog) and catalog.level:
        known = level_called(catalog.parent, typed)
        choice = f"Choose from {', '.join(levels)}, or leave" if levels else "Leave"
        raise BadSetting(f"The level {known} is no wider than --level {catalog.level}. {choice} out --level.")
    if levels:
        raise BadSetting(f'There is no level "{typed}". Choose from {", ".join(levels)}.')
    raise BadSetting(
        f'There is no level "{typed}", nor any other. Give --products a table with a column of groups, or name the '
        "exports' own with --columns category=HEADER."
    )


@basket_pass
def derive_scope(whole: Snapshot, level: str | None, chosen: Slice, is_grouped: bool, budget: Budget) -> Snapshot:
    """Slice first, so that fewer lines are grouped."""
    memo: dict[Any, Any] = whole.sources.memos.get((whole.catalog.products, level, chosen), dict)
    catalog = GroupCatalog.of(whole.catalog, level) if is_grouped else whole.catalog

    def seen(baskets: WindowView, chosen: Slice) -> WindowView:
        baskets = sliced(baskets, chosen)
        return grouped_window(baskets, catalog.members) if isinstance(catalog, GroupCatalog) else baskets

    if isinstance(catalog, GroupCatalog) and chosen.is_whole:
        state = memo.get(_LevelState)
        if state is None or state.numbering is not catalog.entries:
            state = memo[_LevelState] = _LevelState(catalog.entries)
        with state.lock:
            history = grouped_history(whole.history, catalog.members, state.segments, budget)
        window = seen(whole.window, chosen)
    else:
        check_labels(whole.kept, chosen)
        all_chosen = seen(whole.kept, chosen)
        history = history_of(_within_horizon(all_chosen, whole))
        window = all_chosen if chosen.is_dated or whole.kept is whole.window else seen(whole.window, chosen)

    # `whole` caches the result. If that referred back to it, their arrays would wait for the garbage collector.
    read_all = whole.read_kept
    whole_window = whole.window

    def read_kept() -> WindowView:
        """It reaches back before --from, for a question that looks at the period before."""
        is_same = read_all() is whole_window and not chosen.from_
        return window if is_same else seen(read_all(), replace(chosen, from_=None))

    data = DatasetView(seq=whole.data.seq, catalog=catalog, history=history, window=window)
    return replace(whole.unmined(), data=data, read_kept=Once(read_kept), memo=memo)


def _within_horizon(baskets: WindowView, whole: Snapshot) -> WindowView:
    """A window may be longer than the horizon."""
    if str(whole.mining.horizon) == "all":
        return baskets
    tids = baskets.tids()
    return baskets.part(tids[np.isin(baskets.seq_of(tids), whole.history.table["seq"])])


def _with_results(derived: Snapshot, needs: Collection[str], budget: Budget) -> Snapshot:
    """Each analysis mines a derived snapshot once, when a question first needs it."""
    kinds = [kind for kind in ANALYSES if kind.name in needs and kind(derived.mining).is_on]

    def result_of(kind: type[Analysis[Any]]) -> Result:
        return derived.derived.get(kind, lambda: _mine(kind, derived, budget))

    return replace(derived, results={kind.name: result_of(kind) for kind in kinds})


def _mine(kind: type[Analysis[Any]], derived: Snapshot, budget: Budget) -> Result:
    state = derived.memo.get(_LevelState)
    if state is None or state.numbering is not derived.catalog.entries:
        state = _LevelState(derived.catalog.entries)
    segments = derived.history.segments
    with state.lock:
        analysis, seen = state.analyses.pop(kind.name, None) or (kind(derived.mining), ())
        now, before = ({segment.key: segment for segment in each} for each in (segments, seen))
        changes = [HistoryChange(now[key], +1) for key in now if key not in before]
        changes += [HistoryChange(before[key], -1) for key in before if key not in now]
        analysis.absorb(derived.data, DatasetChanges(history=changes if seen else [], window=None), budget.threads)
        try:
            with budget.timed():
                result: Result = analysis.mine(derived.data, budget)
        except OverBudget as error:
            reason = str(error)
        else:
            state.analyses[kind.name] = analysis, segments
            return result
    analysis = kind(derived.mining)  # lets go of the search's memory
    advice = analysis.advise(derived.data, budget)
    raise OverBudget(f"To find {kind.purpose} at this level or in this slice, {reason}. {advice}")
