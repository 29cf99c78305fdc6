"""Suggestions straight from the latest baskets. There is no model to train, so they are never behind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basketd.analysis.charges import charge_by_figures, is_named_as_charge
from basketd.analysis.purchases import BANDS, NO_SLOT, Holders, Purchases, chance_of_pair
from basketd.analysis.suggestions.scoring import WEIGHTS, Votes, cast_votes
from basketd.dataset.catalog import NO_GROUP, Catalog
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.settings.mining import DAY

REMEMBERED = 112 * DAY
LATELY = 28 * DAY  # a product that has not sold for so long is not suggested
MOST_BASKETS = 60_000
SPARE_CANDIDATES = 3  # looked at beside those that are needed, since some may be charges
POPULARITY_FLOOR = 10  # baskets added to a product's own, so that the rarest gain little by being rare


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
    """Candidates in no order. Each but a best seller is `because` of one of the `askers`."""

    source: Source
    codes: Array
    scores: Array
    because: Array | None = None
    askers: Sequence[str] = ()
    level: str | None = None

    def suggestion(self, row: int) -> Suggestion:
        because = None if self.because is None else self.askers[self.because[row]]
        return Suggestion(int(self.codes[row]), self.source, because, self.level)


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
        _ = self._best_sellers, self.purchases.room_for_pairs, self._catalog.ids

    def suggest(self, basket: Int32s, count: int, unsold: Sequence[str] = ()) -> list[Suggestion]:
        """For these distinct codes: what goes with them, then with their groups, then what sells best.

        `unsold` are ids that only the product file knows.
        """
        suggestions: list[Suggestion] = []
        for ranking in self._rankings(basket, unsold):
            taken = [*basket.tolist(), *(suggestion.code for suggestion in suggestions)]
            suggestions += self._best_of(ranking, taken, count - len(suggestions))
            if len(suggestions) == count:
                break
        return suggestions

    def best_sellers(self, basket: Int32s, count: int) -> list[Suggestion]:
        return self._best_of(self._best_sellers, basket.tolist(), count)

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
        return Ranking(Source.BEST_SELLERS, codes, self._sold_lately[codes])

    def _holders(self, codes: Array) -> Holders:
        holders = self._all_holders.take(codes) if self._all_holders else self.purchases.holders(codes)
        for slot, code in enumerate(codes.tolist()):
            self._entries[code] = holders.baskets[holders.of(slot)], holders.lines[holders.of(slot)]
        return holders

    def _rankings(self, basket: Int32s, unsold: Sequence[str]) -> Iterator[Ranking]:
        catalog = self._catalog
        ids = catalog.ids_of(basket.tolist())
        if ids:
            yield self._ranked(self._holders(basket), ids, Source.PRODUCTS)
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
                holders = self.purchases.holders_of_any(slots, len(askers))
                yield self._ranked(holders, list(askers.values()), Source.GROUPS)._replace(level=level)
        yield self._best_sellers

    def _ranked(self, holders: Holders, askers: Sequence[str], source: Source) -> Ranking:
        """Votes are divided by the root of a product's own sales, or bananas would go with everything."""
        votes = Votes.none(self.purchases.codes)
        codes = votes.voted[: cast_votes(self.purchases.contents, holders, WEIGHTS, votes)]
        codes = codes[self._sold_lately[codes] > 0]
        scores = votes.total[codes] / np.sqrt(self.purchases.support[codes] + POPULARITY_FLOOR)
        return Ranking(source, codes, scores, because=votes.strongest_slot[codes], askers=askers)

    def _best_of(self, ranking: Ranking, taken: list[int], count: int) -> list[Suggestion]:
        """Ties go by id, so that the answer does not depend on the order in which products were first sold."""
        ids = self._catalog.ids
        codes = ranking.codes
        looked_at = count + SPARE_CANDIDATES
        rows = np.flatnonzero(~np.isin(codes, taken))
        while True:
            lowest = np.partition(ranking.scores[rows], -looked_at)[-looked_at] if looked_at < len(rows) else 0
            leading = rows[ranking.scores[rows] >= lowest].tolist()
            leading = sorted(leading, key=lambda row: (-ranking.scores[row], ids[codes[row]]))[:looked_at]
            charges = self.charges_among(codes[leading].tolist())
            leading = [row for row in leading if codes[row] not in charges]
            if len(leading) >= count or looked_at >= len(rows):
                break
            looked_at *= 2
        return [ranking.suggestion(row) for row in leading[:count]]
