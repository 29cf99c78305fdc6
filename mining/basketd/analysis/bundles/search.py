"""The search from end to end, over a longer span where the one asked about shows too little."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basketd.analysis.bundles.assortment import Assortment
from basketd.analysis.bundles.candidates import Wanted, find_candidates
from basketd.analysis.bundles.counting import LEAST_TIMES_CHANCE, Counts, Sets, count_sets, members_of
from basketd.analysis.bundles.evidence import FEWEST_BASKETS, FEWEST_TESTED, Evidence
from basketd.analysis.bundles.rows import choose_rows, whole_stories
from basketd.analysis.bundles.spans import Span
from basketd.analysis.bundles.variants import find_variants
from basketd.analysis.charges import Charge
from basketd.analysis.purchases import Purchases
from basketd.dataset.catalog import Catalog
from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.numeric.budget import Budget

FALSE_DISCOVERY_RATE = 0.05
FEWEST_TO_HOLD = 3  # baskets of the period before
ENOUGH_ROWS = 10
ENOUGH_ROWS_OF_AN_ITEM = 3
SMALL_SPAN = 20_000  # baskets; a larger one is never lengthened
LENGTHENINGS = (2, 4, 8, 16)


@dataclass(frozen=True)
class Findings:
    """Bundles, the most valuable first, as columns. Money is in the units of the view."""

    span: Span
    sets: Sets
    variants: list[list[int]]
    counts: Counts
    customers: Int64s
    prices: Array  # the sum of the items' median line values
    worths: Array  # an estimate: the baskets above chance to expect in such a span, at that price
    before: Purchases  # the period before the span or, if there is none, its first half
    counts_before: Counts
    charges: dict[int, Charge]  # what was left out as no product
    searched: int  # the baskets of the longest span that was tried

    def __len__(self) -> int:
        return len(self.sets)

    def take(self, rows: Array) -> "Findings":
        return replace(
            self,
            sets=self.sets[rows],
            variants=[self.variants[row] for row in rows.tolist()],
            counts=self.counts.take(rows),
            customers=self.customers[rows],
            prices=self.prices[rows],
            worths=self.worths[rows],
            counts_before=self.counts_before.take(rows),
        )

    @cached_property
    def items(self) -> list[list[int]]:
        return members_of(self.sets)

    @property
    def held(self) -> Bools:
        """Whether it beat chance before too. One that only just does so now needs half of its present lead."""
        needed = np.minimum(LEAST_TIMES_CHANCE, (1 + self.counts.times_chance) / 2)
        support, _, chance = self.counts_before
        held: Bools = (support >= FEWEST_TO_HOLD) & (support >= needed * chance)
        return held


def find_bundles(span: Span, catalog: Catalog, wanted: Wanted, budget: Budget) -> Findings:
    """A longer span gives the rows that it would if it were asked for.

    It is taken only for more rows that still beat chance in the span asked about, never for ones that have stopped.
    """
    best = _search(span, catalog, wanted, budget)
    most_rows = len(best)
    searched = len(span.baskets)
    for times in LENGTHENINGS if wanted.may_lengthen and len(span.older) and searched < SMALL_SPAN else ():
        if most_rows >= (ENOUGH_ROWS_OF_AN_ITEM if wanted.required else ENOUGH_ROWS) or searched >= 4 * SMALL_SPAN:
            break
        longer = span.lengthened(times)
        if longer and len(longer.baskets) > searched:
            searched = len(longer.baskets)
            found = _search(longer, catalog, wanted, budget)
            lately = count_sets(span.baskets, found.sets)
            if (rows := int((lately.support > lately.chance).sum())) > most_rows:
                best = found
                most_rows = rows
    return replace(best, searched=searched)


def _search(span: Span, catalog: Catalog, wanted: Wanted, budget: Budget) -> Findings:
    fewest = FEWEST_BASKETS if span.earlier else FEWEST_TESTED
    assortment = Assortment(span.baskets, catalog, fewest, budget.threads)
    sets, charges = find_candidates(assortment, wanted, budget)
    evidence = Evidence(span, sets, budget.threads)
    budget.check()
    prices = assortment.prices[sets].sum(axis=1)
    worths = evidence.extra_baskets() * prices
    is_found = evidence.discoveries(len(assortment.codes), len(wanted.required), FALSE_DISCOVERY_RATE)
    found = np.flatnonzero(is_found & (worths > 0))
    found = found[np.argsort(-worths[found], kind="stable")]
    found = found[whole_stories(members_of(sets[found]), evidence.counts.support[found].tolist())]
    members = members_of(sets[found])
    codes = sorted({code for row in members for code in row})
    variants = find_variants(assortment, wanted.ranges, codes) if wanted.of_products else {c: {c} for c in codes}
    rows = choose_rows(members, variants, wanted.required)
    shown = found[[row.position for row in rows]]
    before = span.earlier[0] if span.has_period_before else span.first_half()
    return Findings(
        span=span,
        sets=sets[shown],
        variants=[row.variants for row in rows],
        counts=evidence.counts.take(shown),
        customers=evidence.customers[shown],
        prices=prices[shown],
        worths=worths[shown],
        before=before,
        counts_before=evidence.periods[1].take(shown) if span.has_period_before else count_sets(before, sets[shown]),
        charges=charges,
        searched=len(span.baskets),
    )
