"""Suggestions straight from the latest baskets. There is no model to train, so they are never behind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basketd.analysis.charges import charge_by_figures, is_named_as_charge
from basketd.analysis.purchases import BANDS, NO_SLOT, Holders, Purchases, chance_of_pair
from basketd.analysis.suggestions.scoring import WEIGHTS, Sales, Voters, Votes, cast_votes
from basketd.dataset.catalog import NO_GROUP, Catalog
from basketd.numeric.arrays import Array, Int32s, Int64s, lowest_leaving
from basketd.settings.mining import DAY

REMEMBERED = 112 * DAY
LATELY = 28 * DAY  # a product that has not sold for so long is not suggested
MOST_BASKETS = 60_000
SPARE_CANDIDATES = 3  # looked at beside those that are needed, since some may be charges
RIVALS = 50  # best sellers that compete with a basket's partners


class Source(StrEnum):
    """What a suggestion rests on."""

    PRODUCTS = "products"
    GROUPS = "groups"
    BEST_SELLERS = "best_sellers"


class Suggestion(NamedTuple):
    code: int
    source: Source
    because: str | None = None  # the id of the basket's item that points to it most, by itself or by its group
    level: str | None = None  # of that group


class Partnership(NamedTuple):
    together: int
    share: float  # of the first item's baskets
    times_chance: float  # among baskets of like size


class Ranking(NamedTuple):
    """Candidates in no order. Each is `because` of one of the `askers`, or of NO_SLOT if it is a best seller."""

    source: Source
    codes: Array
    scores: Array
    because: Array
    askers: Sequence[str] = ()
    level: str | None = None

    def suggestion(self, row: int) -> Suggestion:
        if self.because[row] == NO_SLOT:
            return Suggestion(int(self.codes[row]), Source.BEST_SELLERS)
        return Suggestion(int(self.codes[row]), self.source, self.askers[self.because[row]], self.level)


def latest(kept: Purchases) -> Purchases:
    """The baskets that suggestions learn from."""
    if not len(kept):
        return kept
    recent = kept.take(kept.times >= kept.latest_time - REMEMBERED)
    if len(recent) > MOST_BASKETS:
        start = np.partition(recent.times, -MOST_BASKETS)[-MOST_BASKETS]
        recent = recent.take(recent.times >= start).take(slice(-MOST_BASKETS, None))
    return recent


class Suggester:
    """Suggests from these purchases. What it works out about a product, it keeps for the next basket."""

    def __init__(self, purchases: Purchases, catalog: Catalog) -> None:
        self.purchases = purchases
        self._catalog = catalog
        self._entries: dict[int, tuple[Int32s, Int64s]] = {}  # by code: its baskets and its lines
        self._all_holders: Holders | None = None
        self._is_charge: dict[int, bool] = {}

    def index_all(self) -> None:
        """Work out all that does not depend on the basket, so that no suggestion has to read every line."""
        self._all_holders = self.purchases.holders(np.arange(self.purchases.codes))
        _ = self._best_sellers, self._sales, self.purchases.room_for_pairs, self._catalog.ids

    def suggest(self, basket: Int32s, count: int, unsold: Sequence[str] = ()) -> list[Suggestion]:
        """For these distinct codes: what goes with them, then with their groups, then what sells best.

        `unsold` are ids that only the product file knows.
        """
        suggestions: list[Suggestion] = []
        for ranking in self._rankings(basket, unsold):
            taken = {*basket.tolist(), *(suggestion.code for suggestion in suggestions)}
            suggestions += self._best_of(ranking, taken, count - len(suggestions))
            if len(suggestions) == count:
                break
        return suggestions

    def best_sellers(self, count: int) -> list[Suggestion]:
        return self._best_of(self._best_sellers, set(), count)

    def partnership(self, item: int, partner: int) -> Partnership:
        """For a suggestion and the item that it is `because` of."""
        purchases = self.purchases
        baskets = self._entries[item][0]
        partners_baskets = self._entries[partner][0]
        has_item = np.zeros(len(purchases), np.bool_)
        has_item[baskets] = True
        together = int(has_item[partners_baskets].sum())
        one, other = (np.bincount(purchases.bands[each], minlength=BANDS) for each in (baskets, partners_baskets))
        chance = chance_of_pair(one, other, purchases.room_for_pairs)
        return Partnership(together, share=together / len(baskets), times_chance=float(together / chance))

    def charges_among(self, codes: list[int]) -> set[int]:
        unjudged = [code for code in codes if code not in self._is_charge]
        if unjudged:
            self._holders(np.array(unjudged))
        for code in unjudged:
            is_named = is_named_as_charge(self._catalog.plain_name(code))
            self._is_charge[code] = is_named or bool(charge_by_figures(self.purchases, *self._entries[code]))
        return {code for code in codes if self._is_charge[code]}

    @cached_property
    def _sold_lately(self) -> Int64s:
        return self.purchases.take(self.purchases.times >= self.purchases.latest_time - LATELY).support

    @cached_property
    def _best_sellers(self) -> Ranking:
        codes = np.flatnonzero(self._sold_lately)
        return Ranking(Source.BEST_SELLERS, codes, self._sold_lately[codes], because=np.full(len(codes), NO_SLOT))

    @cached_property
    def _sales(self) -> Sales:
        support = self.purchases.support
        lately = self._sold_lately
        return Sales(
            support=support,
            lines=int(support.sum()),
            squares=float(support @ support),
            lately=lately,
            rivals=np.flatnonzero(lately >= lowest_leaving(RIVALS, lately)),
        )

    def _holders(self, codes: Array) -> Holders:
        holders = self._all_holders.take(codes) if self._all_holders else self.purchases.holders(codes)
        for slot, code in enumerate(codes.tolist()):
            self._entries[code] = holders.baskets[holders.of(slot)], holders.lines[holders.of(slot)]
        return holders

    def _rankings(self, basket: Int32s, unsold: Sequence[str]) -> Iterator[Ranking]:
        catalog = self._catalog
        ids = catalog.ids_of(basket.tolist())
        if ids:
            yield self._ranked(Voters(self._holders(basket), self.purchases.slots_for(basket)), ids, Source.PRODUCTS)
        for level in catalog.kinds:
            grouping = catalog.grouping(level)
            askers = dict(zip(grouping.codes[basket].tolist(), ids, strict=True))  # by group
            for item in unsold:
                name = catalog.products.groups.get(level, {}).get(item, "")
                askers[grouping.numbering.codes.get(name, NO_GROUP)] = item
            askers = {group: item for group, item in askers.items() if 0 <= group < len(grouping.names)}
            if askers:
                slot_of_group = np.full(len(grouping.names) + 1, NO_SLOT, np.int32)  # the last is NO_GROUP's
                slot_of_group[list(askers)] = np.arange(len(askers))
                slots = slot_of_group[grouping.codes[: self.purchases.codes]]
                voters = Voters(self.purchases.holders_of_any(slots, len(askers)), slots)
                yield self._ranked(voters, list(askers.values()), Source.GROUPS)._replace(level=level)
        yield self._best_sellers

    def _ranked(self, voters: Voters, askers: Sequence[str], source: Source) -> Ranking:
        votes = Votes.none(self.purchases.codes)
        count = cast_votes(self.purchases.contents, voters, self._sales, WEIGHTS, votes)
        codes = votes.voted[:count]
        return Ranking(source, codes, votes.scores[:count], because=votes.strongest_slot[codes], askers=askers)

    def _best_of(self, ranking: Ranking, taken: set[int], count: int) -> list[Suggestion]:
        """Ties go by id, so that the answer does not depend on the order in which products were first sold."""
        ids = self._catalog.ids
        scores = ranking.scores
        looked_at = count + SPARE_CANDIDATES
        while True:
            reach = looked_at + len(taken)
            lowest = np.partition(scores, -reach)[-reach] if reach < len(scores) else 0
            rows = np.flatnonzero(scores >= lowest)
            found = zip(scores[rows].tolist(), ranking.codes[rows].tolist(), rows.tolist(), strict=True)
            leading = sorted((-score, ids[code], code, row) for score, code, row in found if code not in taken)
            row_of = {code: row for _, _, code, row in leading[:looked_at]}
            charges = self.charges_among(list(row_of))
            best = [row for code, row in row_of.items() if code not in charges]
            if len(best) >= count or looked_at >= len(scores):
                return [ranking.suggestion(row) for row in best[:count]]
            looked_at *= 2
