"""The first rows of IFS. It is mostly pairs, millions of them, and only those that may reach the page are spelled."""

from __future__ import annotations

from basketd.analysis.itemsets import Itemsets, joined
from basketd.analysis.ndi.borders import Borders, InfrequentPairs
from basketd.dataset.catalog import Catalog
from basketd.numeric.budget import Budget
from basketd.queries.parts.itemset_lists import Sieve, in_order, sort_keys


def first_infrequent(
    catalog: Catalog, borders: Borders, sieve: Sieve, sort: str, needed: int, budget: Budget
) -> Itemsets:
    """At least the first `needed` members that pass the sieve, in no stated order."""
    rest = sieve.sift(borders.listing("ifs", with_pairs=False))
    if not sieve.min_size <= 2 <= (sieve.max_size or 2):
        return rest
    pairs = InfrequentPairs(borders, budget)
    if len(sieve.required):
        return joined([rest, sieve.sift(pairs.holding(sieve.required[0]))])

    def leading_pairs(least: int) -> Itemsets:
        best = joined([])
        for rows in pairs.runs:
            budget.check()
            found = joined([best, sieve.sift(pairs.of_rows(rows, least))])
            keys = sort_keys(sort, found, borders.item_support, borders.baskets)
            best = found.take(in_order(catalog, found, keys, needed))
            if len(best) == needed:
                least = min(int(best.support[-1]), 1) if sort == "lift" else int(best.support[-1])
        return best

    best = leading_pairs(least=1)
    return joined([rest, best if len(best) == needed else leading_pairs(least=0)])  # those that never met come last
