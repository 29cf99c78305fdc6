"""Why an itemset is, or is not, in the borders and among the CHUIs."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from basketd.analysis.frequent.deduction import rules_of, signs
from basketd.dataset.catalog import Catalog
from basketd.dataset.window import WindowView
from basketd.limits import EXPLAINED_ITEMS
from basketd.numeric.arrays import Int32s, Int64s, take_rows
from basketd.output.documents import Named
from basketd.output.text import counted
from basketd.queries.parts.itemset_lists import itemsets_of, named, sum_by_row
from basketd.queries.parts.metadata import has_lost_history
from basketd.queries.parts.window_figures import lines_of
from basketd.sales.money import to_decimal

if TYPE_CHECKING:
    from basketd.analysis.chui import Chuis
    from basketd.analysis.ndi import Borders
    from basketd.stream.snapshot import Snapshot


class Term(Named):
    """A subset's support, to be added or subtracted. A term without items stands for all baskets."""

    sign: int
    support: int


class Bound(TypedDict):
    """What a deduction rule says of the support: the sum of its terms."""

    value: int
    terms: list[Term]


class Bounds(TypedDict):
    lower: Bound
    upper: Bound


class RulingSubset(Named):
    """The subset, itself outside NDIS, that keeps a set out of all three borders."""

    border: str | None
    support: int


class BorderVerdict(TypedDict):
    border: str | None
    ruled_out_by: RulingSubset | None
    bounds: Bounds | None
    reason: str


class ChuiVerdict(TypedDict):
    listed: bool
    reason: str


class ItemShare(TypedDict):
    """What one item gives of the set's utility, and its returns in the whole window."""

    item: str
    name: str
    utility: Decimal
    share: float | None
    returns: int
    returned_utility: Decimal
    unmatched_utility: Decimal


class Explanation(TypedDict):
    """Why a set is or is not listed. `borders` or `chui` is null where that analysis is off."""

    borders: BorderVerdict | None
    chui: ChuiVerdict | None
    closure: Named | None
    shares: list[ItemShare]


def explain(snapshot: Snapshot, codes: Int32s) -> Explanation:
    catalog = snapshot.catalog
    borders = snapshot.borders
    chuis = snapshot.chuis
    closure = _closure(snapshot.window, codes)
    return {
        "borders": _in_borders(catalog, borders, codes) if borders and not has_lost_history(snapshot) else None,
        "chui": _among_chuis(chuis, codes) if chuis else None,
        "closure": named(catalog, np.array(sorted(closure, key=catalog.ids.__getitem__))) if closure else None,
        "shares": _shares(catalog, snapshot.window, codes),
    }


def _in_borders(catalog: Catalog, borders: Borders, asked: Int32s) -> BorderVerdict:
    """A long set has no bounds here, but the subset that rules it out is looked for among its first items."""
    codes = asked[:EXPLAINED_ITEMS]
    lacking = np.arange(1 << len(codes))
    subsets = [codes[mask >> np.arange(len(codes)) & 1 == 0] for mask in lacking.tolist()]
    listed = itemsets_of(subsets)
    table = borders.history.count_ragged(listed.offsets, listed.items)
    bounds = _bounds(catalog, subsets, table) if len(codes) == len(asked) else None
    for mask in np.lexsort((-lacking, listed.sizes))[1:].tolist():
        border, reason = _judge(borders, table[lacking & mask == mask])
        if len(subsets[mask]) == len(asked):
            return BorderVerdict(border=border, ruled_out_by=None, bounds=bounds, reason=f"It {reason}")
        if border != "ndis":
            subset = RulingSubset(**named(catalog, subsets[mask]), border=border, support=int(table[mask]))
            reason = f"It is in no border, because its subset {' + '.join(subset['names'])} {reason}"
            return BorderVerdict(border=None, ruled_out_by=subset, bounds=bounds, reason=reason)
    reason = f"Only sets of up to {EXPLAINED_ITEMS} items are explained in full."
    return BorderVerdict(border=None, ruled_out_by=None, bounds=bounds, reason=reason)


def _judge(borders: Borders, table: Int64s) -> tuple[str | None, str]:
    """The border of a set whose subsets are all in NDIS."""
    support = int(table[0])
    needed = borders.min_support
    if not support and len(table) == 2:
        return None, "is in no basket of the history."
    if support < needed:
        return "ifs", f"is in IFS: it is in {counted(support, 'basket')}, and --min-support asks for {needed:,}."
    rules = rules_of(table[None])[0]
    is_upper = signs(len(table)) > 0
    lower, upper = int(rules[~is_upper].max()), int(rules[is_upper].min())
    between = f"its subsets put its support between {lower:,} and {upper:,}"
    if upper - lower <= borders.theta:
        return "dis", f"is in DIS: it is frequent, but {between}, which is within θ = {borders.theta}."
    return "ndis", f"is in NDIS: it is frequent, and {between}, which is wider than θ = {borders.theta}."


def _bounds(catalog: Catalog, subsets: list[Int32s], table: Int64s) -> Bounds:
    """The tightest rule of each kind, and of those the shortest."""
    rules = rules_of(table[None])[0]
    sign = signs(len(table))
    masks = np.argsort(np.bitwise_count(np.arange(len(table))), kind="stable")

    def tightest(kind: int) -> Bound:
        of_kind = masks[sign[masks] == kind]
        best = int(of_kind[np.argmin(kind * rules[of_kind])])
        terms = [
            Term(sign=int(sign[mask]), **named(catalog, subsets[mask]), support=int(table[mask]))
            for mask in masks[1:].tolist()
            if mask & best == mask
        ]
        return Bound(value=int(rules[best]), terms=terms)

    return Bounds(lower=tightest(-1), upper=tightest(1))


def _closure(window: WindowView, codes: Int32s) -> list[int]:
    """The items of every basket that holds the set. None if there is no such basket."""
    tids = window.cover(codes)
    counts = np.bincount(window.items[take_rows(window.offsets, tids)[1]])
    closure: list[int] = np.flatnonzero(counts == len(tids)).tolist()
    return closure


def _among_chuis(chuis: Chuis, codes: Int32s) -> ChuiVerdict:
    tids, lines = lines_of(chuis.window, codes)
    support = len(tids)
    utility = int(lines.sum())
    kept = chuis.unranked()
    utilities = np.asarray(kept.utility)
    rows = np.flatnonzero(((utilities == utility) | (not chuis.window_is_its_own)) & (kept.sizes == len(codes)))
    alike = kept.take(rows)
    if len(rows := rows[sum_by_row(alike, np.isin(alike.items, codes)) == len(codes)]):
        utility = int(utilities[rows[0]])
        place = f"earns {to_decimal(utility):,}, number {1 + np.sum(utilities > utility):,} of {len(kept):,}"
        return {"listed": True, "reason": f"It is a CHUI: it is closed and it {place}."}
    earns = f"it earns {to_decimal(utility):,}"
    if not chuis.window_is_its_own:
        why = f"it was not among those of batch {chuis.seq:,}, the last that was mined"
    elif support < chuis.min_baskets:
        why = f"it is in {counted(support, 'basket')} of the window, and --min-baskets asks for {chuis.min_baskets:,}"
    elif utility < chuis.min_utility:
        why = f"{earns}, and it would need {to_decimal(chuis.min_utility):,}"
    elif len(_closure(chuis.window, codes)) > len(codes):
        why = "it is not closed, as its baskets always hold the rest of its closure too"
    else:
        why = f"{earns}, which is not among the best {chuis.count:,} that --top-k keeps"
    return {"listed": False, "reason": f"It is not a CHUI: {why}."}


def _shares(catalog: Catalog, window: WindowView, codes: Int32s) -> list[ItemShare]:
    """The refunds are the item's in the whole window, whatever it was bought with."""
    earned = lines_of(window, codes)[1].sum(axis=0).tolist()
    returns = window.returns
    shares: list[ItemShare] = []
    for code, utility in zip(codes.tolist(), earned, strict=True):
        returned = returns[returns["item"] == code]
        shares.append(
            {
                "item": catalog.ids[code],
                "name": catalog.name(code),
                "utility": to_decimal(utility),
                "share": round(utility / sum(earned), 6) if sum(earned) else None,
                "returns": int(returned["lines"].sum()),
                "returned_utility": to_decimal(int(returned["utility"].sum())),
                "unmatched_utility": to_decimal(int(returned["unmatched"].sum())),
            }
        )
    return shares
