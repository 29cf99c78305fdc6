"""Which of the other shops' bundles do not work in this one."""

import math
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from basketd.analysis.bundles.candidates import Wanted
from basketd.analysis.bundles.counting import LEAST_TIMES_CHANCE, NO_ITEM, Counts, Sets, count_sets
from basketd.analysis.bundles.search import FALSE_DISCOVERY_RATE, Findings, find_bundles
from basketd.analysis.bundles.spans import Span
from basketd.analysis.purchases import Purchases
from basketd.analysis.significance import log_q_values
from basketd.dataset.catalog import Catalog
from basketd.dataset.slicing import matches
from basketd.dataset.spread import basket_pass
from basketd.numeric.arrays import Array, Bools, by_value
from basketd.numeric.budget import Budget
from basketd.settings.scope import Slice

LUCK = 2  # standard deviations


@dataclass(frozen=True)
class Comparison:
    """`found` has the other shops' figures, but for `worths`: what this shop would sell more if it did as they do."""

    found: Findings
    is_lengthened: bool
    here: Purchases
    counts_here: Counts
    bundles_elsewhere: int  # of products that this shop sells, whether they work here or not
    not_sold: list[int]  # the products of bundles elsewhere that this shop does not sell, the most valuable first


class Sides(NamedTuple):
    kept_here: Purchases
    here: Purchases  # of the span
    others: Span


@basket_pass
def sides_of(kept: Purchases, span: Span, store: Slice) -> Sides:
    is_here = matches(kept.view, store)
    return Sides(
        kept_here=kept.take(is_here[kept.tids]),
        here=span.baskets.take(is_here[span.baskets.tids]),
        others=Span(span.baskets.take(~is_here[span.baskets.tids]), span.older.take(~is_here[span.older.tids])),
    )


def compare(sides: Sides, catalog: Catalog, wanted: Wanted, budget: Budget) -> Comparison:
    """A bundle is listed if it has under half of its lead over chance here, beyond doubt."""
    kept_here, here, others = sides
    found = find_bundles(others, catalog, wanted, budget)
    not_sold = [code for code in dict.fromkeys(chain(*found.items)) if not kept_here.support[code]]
    if not_sold:  # a variant that this shop does sell may take such a product's place
        lacking = frozenset(np.flatnonzero(kept_here.support == 0).tolist())
        found = find_bundles(others, catalog, replace(wanted, banned=wanted.banned | lacking), budget)
    if is_lengthened := found.span is not others:
        here = kept_here.between(found.span.baskets.first_time, None)
    sets = found.sets
    if not (len(found) and len(here)):
        nothing = np.zeros(0, np.int64)
        return Comparison(found.take(nothing), is_lengthened, here, found.counts.take(nothing), len(found), not_sold)
    by_store = counts_by_store(found.span.baskets, sets, budget)
    there = Counts._make(np.sum(column, axis=0) for column in zip(*by_store, strict=True))
    counts = count_sets(here, sets)
    rarest = np.where(sets == NO_ITEM, len(here), here.support[sets]).min(axis=1)
    missing = np.minimum(counts.chance * there.times_chance, rarest) - counts.support
    is_weaker = counts.times_chance < (1 + there.times_chance) / 2
    rows = np.flatnonzero(is_weaker & (missing > 0) & _is_beyond_doubt(counts, there))
    found = replace(found, counts=there, worths=missing * found.prices)
    rows = rows[np.argsort(-found.worths[rows], kind="stable")]
    return Comparison(found.take(rows), is_lengthened, here, counts.take(rows), len(found), not_sold)


@basket_pass
def counts_by_store(baskets: Purchases, sets: Sets, budget: Budget) -> list[Counts]:
    """Chance is reckoned within each shop. Across them, products would seem to go together for being in one range."""
    assert baskets.view.stores is not None
    each = []
    for _, rows in by_value(baskets.view.stores.codes[baskets.tids]):
        budget.check()
        each.append(count_sets(baskets.take(rows), sets))
    return each


def _is_beyond_doubt(here: Counts, there: Counts) -> Bools:
    """Were a set as far above chance here as there, its baskets would fall to the two sides as its chance does.

    The sets were chosen for their counts there, so those are partly luck. The test takes that off first.
    """
    sure_there = (there.support - LUCK * np.sqrt(there.support)).clip(0).astype(np.int64)
    shares = here.chance / (here.chance + there.chance).clip(1e-300)
    tests = zip(here.support.tolist(), (here.support + sure_there).tolist(), shares.tolist(), strict=True)
    log_p = np.array([_log_at_most(*test) for test in tests])
    log_q = log_q_values(log_p, np.full(len(log_p), -math.log(len(log_p))), most=len(log_p))
    works_there = sure_there >= LEAST_TIMES_CHANCE * there.chance
    return np.asarray(works_there & (log_q <= math.log(FALSE_DISCOVERY_RATE)))


def _log_at_most(successes: int, trials: int, share: float) -> float:
    """The binomial distribution's lower tail."""
    if not 0 < share < 1:
        return 0.0
    before = np.arange(successes)
    steps: Array = np.log((trials - before) / (before + 1) * share / (1 - share))
    return float(np.logaddexp.reduce(np.cumsum([trials * math.log1p(-share), *steps])))
