"""What moved with one product: the partners that went its way, and the products of its group that went the other.

Both are picked by figures of the two sides together, which say nothing of how the sides differ. They are few, so a
change in one of them needs far less evidence than it would among all products.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from basketd.analysis.frequent.search import supports_with
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.significance import log_q_values
from basketd.dataset.catalog import NO_GROUP, Catalog
from basketd.numeric.arrays import Array, Int64s
from basketd.output.columns import Column, Ratios, Words
from basketd.output.text import counted
from basketd.queries.parts.comparison import Comparison
from basketd.queries.parts.item_lookup import label
from basketd.queries.parts.trend_tests import Tested, is_discovery

FEWEST_TOGETHER = 5  # baskets that a partner shares with the product


class Role(IntEnum):
    """In the order in which they are listed."""

    PRODUCT = 0
    PARTNER = 1
    GROUP = 2


class Group(NamedTuple):
    level: str
    name: str
    others: Int64s  # the codes of its other products that were sold on either side


class KnockOn:
    """The product with this code, its partners and its group, in a comparison."""

    def __init__(self, catalog: Catalog, comparison: Comparison, code: int) -> None:
        self._catalog = catalog
        self._comparison = comparison
        self._code = code
        self._support = comparison.both.item_support
        self._partners = self._find_partners()
        self._group = self._find_group()

    def _find_partners(self) -> Int64s:
        """Those that make up twice as much of the other lines in its baskets as of all lines.

        Going by lines allows for the size of its baskets. The excess must also be three standard deviations.
        """
        others = np.flatnonzero(self._support >= FEWEST_TOGETHER)
        others = others[others != self._code]
        together = supports_with(self._comparison.both, self._code, FEWEST_TOGETHER)[others]
        usual = together.sum() * self._support[others] / max(self._support[others].sum(), 1)
        needed = np.maximum(2 * usual, usual + 3 * np.sqrt(usual)).clip(FEWEST_TOGETHER)
        partners: Int64s = others[together >= needed]
        return partners

    def _find_group(self) -> Group | None:
        """The smallest that holds the product and another one that was sold."""
        for level in self._catalog.kinds:
            grouping = self._catalog.grouping(level)
            if (group := grouping.codes[self._code]) != NO_GROUP:
                members = np.flatnonzero((grouping.codes == group) & (self._support > 0))
                if len(others := members[members != self._code]):
                    return Group(level, grouping.names[group], others)
        return None

    def _pairs_with(self, others: Array) -> Itemsets:
        pairs = np.column_stack([np.full(len(others), self._code), others])
        return self._comparison.counted(Itemsets.of_levels([(pairs, np.zeros(len(others), np.int64))]))

    def tested(self, fdr: float) -> Tested:
        """The product's own row is always listed. The partners and the group each get half of the error allowed."""
        families = [np.array([self._code]), self._partners, self._group.others if self._group else self._partners[:0]]
        codes = np.concatenate(families)
        roles = np.repeat(list(Role), list(map(len, families)))
        itemsets = Itemsets.of_singles(codes, self._support)
        found = self._comparison.differences(itemsets)
        pairs = self._comparison.differences(self._pairs_with(codes[1:]))
        together = np.r_[found.here[0], pairs.here]
        expected_together = np.r_[found.expected[0], pairs.expected]
        log_weights = -np.log(2 * np.bincount(roles)[roles[1:]])
        log_q = np.r_[found.log_p[0], log_q_values(found.log_p[1:], log_weights, max(len(codes) - 1, 1))]

        way = np.sign(found.extra[0])
        went_along = (found.extra * way > 0) & ((together - expected_together) * way > 0)
        has_moved = np.where(roles == Role.PARTNER, went_along, found.extra * way < 0)
        return Tested(
            itemsets=itemsets,
            found=found,
            explained=np.full(len(codes), np.nan),
            log_p=found.log_p,
            log_q=log_q,
            is_listed=(roles == Role.PRODUCT) | (has_moved & is_discovery(log_q, fdr)),
            precedence=-roles,
            more_columns={
                "role": Words(roles, [role.name.lower() for role in Role]),
                "together": Column(together),
                "expected_together": Ratios(expected_together),
            },
        )

    def notes(self, tested: Tested) -> Iterator[str]:
        found = tested.found
        if found.log_p[0] > np.log(0.05):
            yield f"{label(self._catalog, self._code)} itself differs by no more than chance would explain."
        its_way, other_way = ("rose", "fell") if found.extra[0] >= 0 else ("fell", "rose")
        first_of_group = 1 + len(self._partners)
        listed = np.count_nonzero(tested.is_listed[1:first_of_group])
        if len(self._partners):
            yield f"It has {counted(len(self._partners), 'partner')}, of which {listed:,} clearly {its_way} with it."
        else:
            yield "It has no partners: nothing is in its baskets twice as often as in others."
        if not self._group:
            yield "It is in no group with other products. Give --products a table with a column of groups."
            return
        listed = np.count_nonzero(tested.is_listed[first_of_group:])
        yield (
            f"Its {self._group.level}, {self._group.name}, has {counted(len(self._group.others), 'other product')}, "
            f"of which {listed:,} clearly {other_way}. In all they were bought {found.here[first_of_group:].sum():,} "
            f"times, where {found.expected[first_of_group:].sum():,.0f} were expected."
        )
