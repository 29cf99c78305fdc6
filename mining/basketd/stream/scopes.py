"""A snapshot as a question sees it: with the product file's names, at a level, and in a slice.

Each is a snapshot again, so a question is written once and works on all of them.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from basketd.analysis.protocol import Analysis, Result
from basketd.dataset.catalog import Catalog
from basketd.dataset.levels import GroupCatalog
from basketd.dataset.slicing import check_labels, history_of
from basketd.dataset.spread import basket_pass
from basketd.dataset.window import WindowView
from basketd.errors import BadSetting, OverBudget
from basketd.numeric.budget import Budget
from basketd.settings.scope import Slice
from basketd.stream.analyses import ANALYSES
from basketd.stream.following import FollowedScope
from basketd.stream.snapshot import Snapshot
from basketd.stream.sources import once


def scoped(
    snapshot: Snapshot, level: str | None, chosen: Slice, needs: Collection[str], budget: Budget, *, small: bool = False
) -> Snapshot:
    """`needs` names the analyses whose results will be read. With `small`, they `keep_small`.

    Raises BadSetting and OverBudget.
    """
    whole = with_product_file(snapshot)
    level = None if level is None else level_called(whole.catalog, level)
    is_grouped = level is not None or whole.catalog.has_old_codes
    if chosen.is_whole and not is_grouped:
        return whole
    derived = whole.derived.get((level, chosen), lambda: derive_scope(whole, level, chosen, is_grouped, budget), budget)
    return _with_results(derived, needs, budget, small=small)


def with_product_file(snapshot: Snapshot) -> Snapshot:
    """The same baskets and results, with the names and levels that the product file has now."""
    products = snapshot.sources.products()
    if products is snapshot.catalog.products:
        return snapshot

    def derive() -> Snapshot:
        return replace(snapshot, data=replace(snapshot.data, catalog=replace(snapshot.catalog, products=products)))

    return snapshot.derived.get(products, derive)


def of_baskets(snapshot: Snapshot, baskets: WindowView, needs: Collection[str], budget: Budget) -> Snapshot:
    """A snapshot whose window and history are both just these baskets, which are some of `snapshot.kept`."""
    data = replace(snapshot.data, history=history_of(baskets), window=baskets)
    unmined = replace(snapshot.unmined(), data=data, read_kept=lambda: baskets, followed=None)
    return _with_results(unmined, needs, budget, small=True)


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
    catalog = GroupCatalog.of(whole.catalog, level) if is_grouped else whole.catalog
    if not chosen.is_whole:
        check_labels(whole.kept, chosen)
    followed = whole.sources.followed.get((catalog.entries, chosen), lambda: FollowedScope(chosen))
    data = followed.view(whole.data, whole.read_kept, catalog, budget)

    # `whole` caches the result. If that referred back to it, their arrays would wait for the garbage collector.
    read_all = whole.read_kept
    whole_window = whole.window

    def read_kept() -> WindowView:
        is_window = (read_all() is whole_window or chosen.is_dated) and not chosen.from_
        return data.window if is_window else followed.kept.follow(read_all(), catalog)

    return replace(whole.unmined(), data=data, read_kept=once(read_kept), followed=followed)


def _with_results(derived: Snapshot, needs: Collection[str], budget: Budget, *, small: bool) -> Snapshot:
    """Each analysis mines a derived snapshot once, when a question first needs it."""

    def result_of(kind: type[Analysis[Any]]) -> Result:
        is_bounded = small and kind(derived.mining).may_be_large
        return derived.derived.get((kind, is_bounded), lambda: _mine(kind, derived, budget, is_bounded), budget)

    kinds = [kind for kind in ANALYSES if kind.name in needs and kind(derived.mining).is_on]
    return replace(derived, results={kind.name: result_of(kind) for kind in kinds})


def _mine(kind: type[Analysis[Any]], derived: Snapshot, budget: Budget, is_bounded: bool) -> Result:
    def start() -> Analysis[Result]:
        analysis = kind(derived.mining)
        if is_bounded:
            analysis.keep_small()
        return analysis

    try:
        with budget.timed():
            if derived.followed:
                return derived.followed.analyses[kind, is_bounded].mine(start, derived.data, budget)
            return start().mine(derived.data, budget)
    except OverBudget as error:
        reason = str(error)
    advice = start().advise(derived.data, budget)  # only now has the error let go of the search's memory
    raise OverBudget(f"To find {kind.purpose} at this level or in this slice, {reason}. {advice}")
