"""Test every itemset that may be a trend, and keep false discoveries rare.

Picking a set because it did well in the window and then testing it on that window would find trends in noise. So
there are three families of candidates, each with a share of the error that is allowed:

- single items, and
- the members of NDIS and DIS. Both are picked by their support in all of history, which says nothing of how it
  divides between the window and the time before.
- the CHUIs, which are picked from the window. Each shares its family's share with every set of its size that
  could have been picked instead.

Items that are mostly bought together also have a second chance, for which the single items give up part of their share.
Where the occasion for them comes more or less often, their set shows that more clearly than any one of them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.significance import log_q_values
from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.numeric.budget import Budget
from basketd.output.columns import Rows
from basketd.queries.parts.comparison import Comparison, Differences
from basketd.queries.parts.itemset_lists import count_in, identities, lifts
from basketd.queries.questions import Trends
from basketd.stream.snapshot import Snapshot

CHUIS_TESTED = 1000
# Of the error, for the three families. A set whose items rose with it is not listed, so they must tell nearly all news.
ERROR_SHARES = (0.85, 0.14, 0.01)
SECOND_CHANCE_SHARE = 0.25  # of the single items' share
TIED_SHARE = 1 / 4  # of each of its items' baskets, that a set must be in to speak for them
TIED_LIFT = 2  # that it must have too, since very common items share so many by chance
FULL_WEIGHT_BASKETS = 100  # a rarer item gets less of the error, since only a vast change could show in it


@dataclass(frozen=True, kw_only=True)
class Tested:
    """Itemsets that were compared between two sides, with a figure of each kind for each."""

    itemsets: Itemsets
    found: Differences
    explained: Array  # the ratio that a set's parts would give; NaN for a single item
    log_p: Array
    log_q: Array
    is_listed: Bools
    precedence: Array  # rows with a higher one come first
    more_columns: Rows = field(default_factory=dict)


class Candidates(NamedTuple):
    """The sets to test, with their supports in all of history. The single items come first."""

    itemsets: Itemsets
    log_weights: Array
    most: int  # that there could have been
    tied: Int64s  # the rows of the combinations that may speak for their items


def all_trends(snapshot: Snapshot, comparison: Comparison, question: Trends) -> Tested:
    """A question about single items only gives them all of the error."""
    singles = Itemsets.of_singles(np.flatnonzero(snapshot.history.item_support), snapshot.history.item_support)
    if question.max_size == 1:
        candidates = Candidates(
            singles, _log_weights_of(singles), most=max(len(singles), 1), tied=np.zeros(0, np.int64)
        )
    else:
        candidates = _candidates(singles, snapshot, comparison.budget)
    itemsets = candidates.itemsets
    found = comparison.differences(itemsets)
    log_p, explained = comparison.beyond_parts(itemsets, found)
    log_q = log_q_values(log_p, candidates.log_weights, candidates.most)
    if len(candidates.tied):
        np.minimum.at(log_q, *_second_chances(singles, candidates, found))
    return Tested(
        itemsets=itemsets,
        found=found,
        explained=explained,
        log_p=log_p,
        log_q=log_q,
        is_listed=is_discovery(log_q, question.fdr),
        precedence=np.zeros(len(itemsets)),
    )


def is_discovery(log_q: Array, fdr: float) -> Bools:
    passes: Bools = (np.exp(log_q) <= fdr) & (fdr > 0)
    return passes


def _log_weights_of(singles: Itemsets) -> Array:
    weights = np.minimum(singles.support, FULL_WEIGHT_BASKETS)
    log_weights: Array = np.log(weights / weights.sum())
    return log_weights


def _candidates(singles: Itemsets, snapshot: Snapshot, budget: Budget) -> Candidates:
    catalog = snapshot.catalog
    history = snapshot.history
    borders = snapshot.borders
    chuis = snapshot.chuis
    frequent = joined([borders.listing("ndis"), borders.listing("dis")] if borders else [])
    frequent = frequent.take(np.flatnonzero(frequent.sizes > 1))
    if "ndi" in snapshot.stale:  # their supports are those of an earlier history
        frequent = replace(frequent, support=count_in(history, frequent, budget))
    picked = joined([chuis.ranked(CHUIS_TESTED)] if chuis else [])
    is_new = ~np.isin(identities(catalog, picked), identities(catalog, frequent))
    picked = picked.take(np.flatnonzero(is_new & (picked.sizes > 1) & (picked.sizes <= len(singles))))
    picked = replace(picked, support=count_in(history, picked, budget))

    sizes = np.arange(1, picked.sizes.max(initial=0) + 1)
    log_sets_of_size = np.cumsum(np.log((len(singles) - sizes + 1) / sizes))
    log_rivals = log_sets_of_size[picked.sizes - 1] + (picked.sizes - 1) * np.log(2)  # pairs get half, and so on
    commonest_item = np.maximum.reduceat(history.item_support[frequent.items], frequent.offsets[:-1])
    is_beyond_chance = lifts(frequent, history.item_support, history.baskets) >= TIED_LIFT
    tied = np.flatnonzero(is_beyond_chance & (frequent.support >= TIED_SHARE * commonest_item))
    for_singles, for_frequent, for_picked = np.log(ERROR_SHARES)
    log_weights = [
        for_singles + _log_weights_of(singles) + (np.log(1 - SECOND_CHANCE_SHARE) if len(tied) else 0),
        for_frequent - np.full(len(frequent), np.log(max(1, len(frequent)))),
        for_picked - log_rivals,
    ]
    return Candidates(
        itemsets=joined([singles, frequent, picked]),
        log_weights=np.concatenate(log_weights),
        most=len(singles) + len(frequent) + CHUIS_TESTED,
        tied=len(singles) + tied,
    )


def _second_chances(singles: Itemsets, candidates: Candidates, found: Differences) -> tuple[Int64s, Array]:
    """Rows of single items, and a log q-value for each: that of a tied set which moved its way, or its own p-value.

    The higher counts. So the set must pass Bonferroni's bar among the tied ones, and the item a test by itself.
    A set that says less than one of its items only echoes that item, and tells nothing of the others.
    """
    sets = candidates.itemsets.take(candidates.tied)
    of_sets = found.take(candidates.tied)
    rows = singles.items.searchsorted(sets.items)
    says_more = of_sets.log_p <= np.minimum.reduceat(found.log_p[rows], sets.offsets[:-1])
    went_along = found.extra[rows] * np.repeat(of_sets.extra, sets.sizes) > 0
    log_q = of_sets.log_p + np.log(len(sets) / (ERROR_SHARES[0] * SECOND_CHANCE_SHARE))
    log_q = np.maximum(np.repeat(log_q, sets.sizes), found.log_p[rows])
    has_chance = np.repeat(says_more, sets.sizes) & went_along
    return rows[has_chance], log_q[has_chance]
