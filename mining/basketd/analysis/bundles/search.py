"""The search from end to end, over a longer span where the one asked about shows too little."""

from dataclasses import dataclass

import numpy as np

from basketd.analysis.bundles.assortment import Assortment
from basketd.analysis.bundles.candidates import Wanted, find_candidates
from basketd.analysis.bundles.counting import LEAST_TIMES_CHANCE, Counts, count_sets, members_of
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
    items: list[list[int]]
    variants: list[list[int]]
    counts: Counts
    customers: Int64s
    prices: Array  # the sum of the items' median line values
    worths: Array  # an estimate: the baskets above chance to expect in such a span, at that price
    before: Purchases  # the period before the span or, if there is none, its first half
    counts_before: Counts
    charges: dict[int, Charge]  # what was left out as no product

    def __len__(self) -> int:
        return len(self.items)

    @property
    def held(self) -> Bools:
        """Whether it beat chance before too. One that only just does so now needs half of its present lead."""
        needed = np.minimum(LEAST_TIMES_CHANCE, (1 + self.counts.times_chance) / 2)
        support, chance, _ = self.counts_before
        held: Bools = (support >= FEWEST_TO_HOLD) & (support >= needed * chance)
        return held


def find_bundles(span: Span, catalog: Catalog, wanted: Wanted, budget: Budget) -> Findings:
    """If longer spans may be tried, they share half of the error that is allowed."""

    def search(searched: Span, rate: float) -> Findings:
        return _search(searched, span.baskets, catalog, wanted, rate, budget)

    if not (wanted.may_lengthen and len(span.older) and len(span.baskets) < SMALL_SPAN):
        return search(span, FALSE_DISCOVERY_RATE)
    best = search(span, FALSE_DISCOVERY_RATE / 2)
    searched = len(span.baskets)
    for times in LENGTHENINGS:
        if len(best) >= (ENOUGH_ROWS_OF_AN_ITEM if wanted.required else ENOUGH_ROWS) or searched >= 4 * SMALL_SPAN:
            break
        longer = span.lengthened(times)
        if longer and len(longer.baskets) > searched:
            searched = len(longer.baskets)
            best = max(best, search(longer, FALSE_DISCOVERY_RATE / 2 / len(LENGTHENINGS)), key=len)
    return best


def _search(span: Span, lately: Purchases, catalog: Catalog, wanted: Wanted, rate: float, budget: Budget) -> Findings:
    """A set must also be above chance `lately`, so that a longer span brings back nothing that has stopped."""
    assortment = Assortment(span.baskets, catalog, fewest=FEWEST_BASKETS if span.earlier else FEWEST_TESTED)
    sets, charges = find_candidates(assortment, wanted, budget)
    evidence = Evidence(span, sets, budget.threads)
    budget.check()
    prices = assortment.prices[sets].sum(axis=1)
    worths = evidence.extra_baskets() * prices
    recent = evidence.counts if lately is span.baskets else count_sets(lately, sets)
    is_found = evidence.discoveries(len(assortment.codes), len(wanted.required), rate)
    found = np.flatnonzero(is_found & (worths > 0) & (recent.support > recent.chance))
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
        items=[members[row.position] for row in rows],
        variants=[row.variants for row in rows],
        counts=evidence.counts.take(shown),
        customers=evidence.customers[shown],
        prices=prices[shown],
        worths=worths[shown],
        before=before,
        counts_before=evidence.periods[1].take(shown) if span.has_period_before else count_sets(before, sets[shown]),
        charges=charges,
    )
