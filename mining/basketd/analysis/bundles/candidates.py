"""The sets that are worth a test: the most valuable pairs, and what grows from them an item at a time."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from basketd.analysis.bundles.assortment import Assortment
from basketd.analysis.bundles.counting import LARGEST_SET, NO_ITEM, Sets, count_sets, members_of, sizes_of
from basketd.analysis.bundles.pairs import Items, Nominees, nominate_pairs
from basketd.analysis.charges import Charge
from basketd.analysis.purchases import NO_SLOT, Purchases
from basketd.dataset.catalog import NO_GROUP
from basketd.dataset.spread import basket_pass
from basketd.numeric.arrays import Bools, Int32s, offsets_of
from basketd.numeric.budget import Budget
from basketd.numeric.threads import run_all, threads_for

PARTNERS_OF_AN_ITEM = 16
MOST_PAIRS = 3000
SETS_GROWN = 100  # of each size
GROWTHS_OF_A_SET = 5


@dataclass(frozen=True, eq=False)
class Wanted:
    """Which bundles are asked for. Items are codes."""

    required: frozenset[int] = frozenset()
    banned: frozenset[int] = frozenset()
    min_size: int = 2
    max_size: int = LARGEST_SET
    across: Int32s | None = None  # a group for each code: no two items of a set may be in the same
    ranges: Int32s | None = None  # the finest group of each code, which helps to tell variants
    of_products: bool = True  # the groups of a level have no variants
    may_lengthen: bool = True  # whether a longer span may be taken

    def admits(self, sets: Sets) -> Bools:
        sizes = sizes_of(sets)
        has_required = np.isin(sets, list(self.required)).sum(axis=1) == len(self.required)
        admitted: Bools = has_required & (sizes >= self.min_size) & (sizes <= self.max_size)
        return admitted

    def group_of(self, code: int) -> int:
        return NO_GROUP if self.across is None else int(self.across[code])


def find_candidates(assortment: Assortment, wanted: Wanted, budget: Budget) -> tuple[Sets, dict[int, Charge]]:
    """Also the charges that would have been in some. An item that is asked for by name is never one."""
    pairs = _pairs(assortment, wanted, budget)
    charges = assortment.charges_among(np.setdiff1d(pairs, [NO_ITEM, *wanted.required]))
    pairs = pairs[~np.isin(pairs, list(charges)).any(axis=1)]
    partners = _partners(pairs)
    levels = [pairs]
    while len(levels[-1]) and len(levels) + 1 < min(wanted.max_size, LARGEST_SET):
        budget.check()
        levels.append(_promising(assortment, _grown(levels[-1][:SETS_GROWN], partners, wanted), budget))
    sets = np.concatenate(levels)
    return sets[wanted.admits(sets)], charges


def _pairs(assortment: Assortment, wanted: Wanted, budget: Budget) -> Sets:
    """The most valuable first. If items are required, only pairs with one of them."""
    span = assortment.span
    codes = assortment.codes
    codes = codes[~np.isin(codes, list(wanted.banned))]
    is_required = np.isin(codes, list(wanted.required))
    codes = codes[np.argsort(is_required, kind="stable")]  # last, so that they meet all others
    first = int(np.count_nonzero(~is_required)) if wanted.required else 0
    shape = (len(codes) - first, MOST_PAIRS // 10 if wanted.required else PARTNERS_OF_AN_ITEM)
    nominees = Nominees(first, partners=np.full(shape, NO_SLOT, np.int32), worths=np.zeros(shape))
    holders = assortment.holders.take(assortment.slots[codes])
    items = Items(
        holders=holders,
        by_band=span.by_band(holders),
        prices=assortment.prices[codes],
        groups=np.full(len(codes), NO_GROUP, np.int32) if wanted.across is None else wanted.across[codes],
        fewest=assortment.fewest,
    )
    nominate(items, span, nominees, budget)
    rows, places = np.nonzero(nominees.partners != NO_SLOT)
    partners = nominees.partners[rows, places]
    worths = nominees.worths[rows, places]
    best = np.flatnonzero(worths >= np.sort(worths)[-MOST_PAIRS:].min(initial=np.inf))
    best = best[np.lexsort((partners[best], rows[best], -worths[best]))][:MOST_PAIRS]
    pairs = np.full((len(best), LARGEST_SET), NO_ITEM, np.int32)
    pairs[:, 0] = codes[partners[best]]
    pairs[:, 1] = codes[first + rows[best]]
    return pairs


@basket_pass
def nominate(items: Items, span: Purchases, nominees: Nominees, budget: Budget) -> None:
    """Each thread takes a run of the items. A later item meets more, so a later run has fewer lines."""
    lines = offsets_of((items.holders.ends - items.holders.starts)[nominees.first :])
    threads = threads_for(int(span.sizes @ span.sizes) // 2, budget.threads)
    edges = lines.searchsorted(lines[-1] * np.linspace(0, 1, threads + 1) ** 0.65).tolist()
    parts = [nominees.part(start, end) for start, end in pairwise(edges)]
    offsets = offsets_of(span.sizes)
    factors = span.chance_factors(2)
    run_all(lambda number: nominate_pairs(items, offsets, factors, parts[number], budget.halt), threads)
    budget.check()


def _partners(pairs: Sets) -> dict[int, list[int]]:
    """Each item's best partners."""
    items = pairs[:, :2].ravel()
    order = np.argsort(items, kind="stable")
    codes, starts, counts = np.unique(items[order], return_index=True, return_counts=True)
    others = pairs[:, 1::-1].ravel()[order].tolist()
    ends = starts + counts.clip(max=PARTNERS_OF_AN_ITEM)
    rows = zip(codes.tolist(), starts.tolist(), ends.tolist(), strict=True)
    return {code: others[start:end] for code, start, end in rows}


def _grown(sets: Sets, partners: dict[int, list[int]], wanted: Wanted) -> Sets:
    """Each set with one more item: a required one, or else one that is a partner of the most members."""
    grown: dict[frozenset[int], list[int]] = {}
    for members in members_of(sets):
        groups = {wanted.group_of(code) for code in members} - {NO_GROUP}
        links = Counter(partner for code in members for partner in partners[code] if partner not in members)
        missing = [code for code in sorted(wanted.required) if code not in members and code in partners]
        offered = missing or [code for code, _ in links.most_common()]
        for code in islice((code for code in offered if wanted.group_of(code) not in groups), GROWTHS_OF_A_SET):
            larger = [*members, code]
            grown.setdefault(frozenset(larger), larger + [NO_ITEM] * (LARGEST_SET - len(larger)))
    return np.array(list(grown.values()), np.int32).reshape(-1, LARGEST_SET)


def _promising(assortment: Assortment, sets: Sets, budget: Budget) -> Sets:
    """Those in which each item adds something, the most valuable first."""
    if not len(sets):
        return sets
    counts = count_sets(assortment.span, sets, budget.threads)
    worths = (counts.support - counts.rough_chance) * assortment.prices[sets].sum(axis=1)
    rows = np.flatnonzero(counts.beat_chance(assortment.fewest))
    return sets[rows[np.argsort(-worths[rows], kind="stable")]]
