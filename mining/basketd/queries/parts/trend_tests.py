"""Test every itemset that may be a trend, and keep false discoveries rare.

Picking a set because it did well in the window and then testing it on that window would find trends in noise. So
there are three families of candidates, each with a share of the error that is allowed:

- single items, and
- the members of NDIS and DIS. Both are picked by their support in all of history, which says nothing of how it
  divides between the window and the time before.
- the CHUIs, which are picked from the window. Each shares its family's share with every set of its size that
  could have been picked instead.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.significance import log_q_values
from basketd.dataset.history import HistoryView
from basketd.numeric.arrays import Array, Bools
from basketd.numeric.budget import Budget
from basketd.output.columns import Rows
from basketd.queries.parts.comparison import Comparison, Differences
from basketd.queries.parts.itemset_lists import count_in, identities
from basketd.queries.questions import Trends
from basketd.stream.snapshot import Snapshot

CHUIS_TESTED = 1000
# Of the error, for the three families. A set whose items rose with it is not listed, so they must tell nearly all news.
ERROR_SHARES = (0.85, 0.14, 0.01)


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


def all_trends(snapshot: Snapshot, comparison: Comparison, question: Trends) -> Tested:
    """A question about single items only gives them all of the error."""
    itemsets = _single_items(snapshot.history)
    if question.max_size == 1:
        most = max(len(itemsets), 1)
        log_weights = np.full(len(itemsets), -np.log(most))
    else:
        itemsets, log_weights, most = _candidates(itemsets, snapshot, comparison.budget)
    found = comparison.differences(itemsets)
    log_p, explained = comparison.beyond_parts(itemsets, found)
    log_q = log_q_values(log_p, log_weights, most)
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


def _single_items(history: HistoryView) -> Itemsets:
    codes = np.flatnonzero(history.item_support)
    return Itemsets.of_levels([(codes[:, None], history.item_support[codes])])


def _candidates(singles: Itemsets, snapshot: Snapshot, budget: Budget) -> tuple[Itemsets, Array, int]:
    """With their supports in all of history, the logarithms of their weights, and the most that there could be."""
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
    rivals = [np.full(len(family), np.log(max(1, len(family)))) for family in (singles, frequent)]
    rivals.append(log_sets_of_size[picked.sizes - 1] + (picked.sizes - 1) * np.log(2))  # pairs get half, and so on
    most = len(singles) + len(frequent) + CHUIS_TESTED
    log_weights = [np.log(share) - each for share, each in zip(ERROR_SHARES, rivals, strict=True)]
    return joined([singles, frequent, picked]), np.concatenate(log_weights), most
