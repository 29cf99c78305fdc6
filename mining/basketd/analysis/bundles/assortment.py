"""The items of a span that sell often enough to be in a bundle."""

import numpy as np

from basketd.analysis.bundles.pairs import FEWEST_BASKETS, find_medians
from basketd.analysis.charges import Charge, charge_by_figures, is_named_as_charge
from basketd.analysis.purchases import Purchases
from basketd.dataset.catalog import Catalog
from basketd.numeric.arrays import Array
from basketd.sales.baskets import ONE

LINES_PRICED = 50


class Assortment:
    """`codes` lists them, best sellers first and then by id. `prices` are median line values, by code."""

    def __init__(self, span: Purchases, catalog: Catalog) -> None:
        self.span = span
        self.catalog = catalog
        codes = np.flatnonzero(span.support >= FEWEST_BASKETS)
        self.codes = codes[np.lexsort((catalog.order_among(codes), -span.support[codes]))]
        self.slots = span.slots_for(self.codes)
        self.holders = span.holders(self.codes)
        medians = np.zeros(len(codes))
        find_medians(self.holders, span.view.utilities, medians)
        self.prices = np.zeros(span.codes + 1)  # the last is NO_ITEM's
        self.prices[self.codes] = medians

    def charges_among(self, codes: Array) -> dict[int, Charge]:
        verdicts = {code: self._charge(code) for code in codes.tolist()}
        return {code: charge for code, charge in verdicts.items() if charge}

    def _charge(self, code: int) -> Charge | None:
        if is_named_as_charge(self.catalog.plain_name(code)):
            return Charge.NAMED
        entries = self.holders.of(self.slots[code])
        return charge_by_figures(self.span, self.holders.baskets[entries], self.holders.lines[entries])

    def unit_price(self, code: int) -> float:
        """What one usually costs, judged by some of the item's lines."""
        view = self.span.view
        if view.quantities is None:
            return max(float(self.prices[code]), 1.0)
        lines = self.holders.lines[self.holders.of(self.slots[code])]
        lines = lines[:: len(lines) // LINES_PRICED + 1]
        prices = np.sort(view.utilities[lines] / view.quantities[lines].clip(1) * ONE)
        return max(float(prices[len(lines) // 2]), 1.0)
