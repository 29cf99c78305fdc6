"""What the figures of a sample show about a column of money: is it for a unit, for the line, or for the receipt?"""

import re
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools
from basketd.reading.columns.choosing.identifying import SAMPLE_ROWS, first_rows
from basketd.reading.columns.values.numbers import plain_decimals
from basketd.reading.formats import scanning
from basketd.reading.formats.cells import Column
from basketd.reading.formats.tables import LoadedTable

CENT = 0.0101  # two figures that were each rounded may differ by this
CONVINCING = 2  # examples that decide, where nothing else does; fewer are a question
LEAST_EXAMPLES = 3
ENOUGH_MULTIPLES = 20  # lines with a quantity other than 1; if the first rows lack them, later ones are looked at
ROUGH_VOTES = 8  # so many lines that are roughly in proportion count as much as two that are exactly so


class Scope(Enum):
    UNIT = "unit"
    LINE = "line"
    UNKNOWN = "unknown"


class Finding(NamedTuple):
    scope: Scope
    examples: int = 0  # that show it


class PricedLines(NamedTuple):
    items: Array
    quantities: Array
    values: Array


class Figures:
    """A sample of the rows that are sales. Its numbers are floats without their signs, and only fit to be compared."""

    def __init__(self, rows: LoadedTable, basket: Array, item: Column, quantity: str | None) -> None:
        self.has_quantities = quantity is not None
        self._rows = rows
        self._basket = basket
        self._item = item
        self._quantity = quantity
        self._values: dict[str, Array] = {}

    @cached_property
    def _sample(self) -> Array:
        sample = first_rows(self._rows)
        if self._quantity is None or len(sample) < SAMPLE_ROWS:
            return sample
        column = self._rows.columns[self._quantity]
        is_multiple = ~column.matching(r"^1([.,]0*)?$")
        if np.count_nonzero(is_multiple[column.codes[sample]]) >= ENOUGH_MULTIPLES:
            return sample
        later = column.rows_with(is_multiple)
        return np.union1d(sample, later[self._rows.keep[later]][:SAMPLE_ROWS])

    def __getitem__(self, header: str) -> Array:
        """A column's figures, with NaN for a blank."""
        if header not in self._values:
            column = self._rows.columns[header]
            codes, places = np.unique(column.codes[self._sample], return_inverse=True)
            texts = column.values.take(codes)
            mantissas, exponents = plain_decimals(texts)
            values = np.abs(mantissas) * 10.0 ** exponents.clip(-30, 30)
            for place in np.flatnonzero(exponents == scanning.NOT_A_NUMBER).tolist():
                values[place] = _roughly(str(texts[place]))
            self._values[header] = values[places]
        return self._values[header]

    @cached_property
    def quantities(self) -> Array:
        return self[self._quantity] if self._quantity else np.ones(len(self._sample))

    @cached_property
    def _items(self) -> Array:
        return np.asarray(self._item.codes[self._sample])

    @cached_property
    def _follows(self) -> Bools:
        """For each row but the first, whether it is in the basket of the row before."""
        baskets = self._basket[self._sample]
        return np.asarray(baskets[1:] == baskets[:-1])

    @property
    def has_baskets_of_several_lines(self) -> bool:
        return bool(self._follows.any())

    def scope(self, header: str, others: list[str], other_prices: list[str]) -> Finding:
        """Whether a column grows with the quantity. `others` are the other columns of money, prices among them."""
        multiples = (self.quantities != 1) & (self.quantities > 0) & (self[header] > 0)
        if not multiples.any():
            return Finding(Scope.UNKNOWN)
        values, quantities = self[header][multiples], self.quantities[multiples]
        for other in others:
            beside = self[other][multiples]
            if _mostly(agree(values, quantities * beside)):
                return Finding(Scope.LINE, LEAST_EXAMPLES)
            if _mostly(agree(values * quantities, beside)):
                return Finding(Scope.UNIT, LEAST_EXAMPLES)
        found = scope_by_item(self.priced_lines(header))
        for other in other_prices if found.scope is Scope.UNKNOWN else ():  # a discount may lie between them
            full = quantities * self[other][multiples]
            if _mostly((values > self[other][multiples] * 1.3) & (values > full * 0.7) & (values < full * 1.3)):
                return Finding(Scope.LINE, LEAST_EXAMPLES)
        return found

    def priced_lines(self, header: str) -> PricedLines:
        usable = (self.quantities > 0) & (self[header] > 0)
        return PricedLines(self._items[usable], self.quantities[usable], self[header][usable])

    def item_ids(self, codes: Array) -> list[str]:
        return list(self._item.values.take(codes).to_pylist())

    def adds_up_to(self, price: str, total: str) -> bool:
        """Whether the receipts' totals are the sums of their prices as they stand, in spite of the quantities."""
        if not len(self._sample) or self.varies_in_baskets(total):
            return False
        starts = np.flatnonzero(np.append(True, ~self._follows))
        plain = np.add.reduceat(self[price], starts)
        multiplied = np.add.reduceat(self[price] * self.quantities, starts)
        telling = np.abs(plain - multiplied) > CENT
        fits = agree(plain, self[total][starts])[telling]
        return _mostly(fits) and int(np.count_nonzero(fits)) >= CONVINCING

    def varies_in_baskets(self, header: str) -> bool:
        return self.has_baskets_of_several_lines and not self.is_constant_in_baskets(header)

    def is_for_the_receipt(self, header: str, others: list[str]) -> bool:
        """After a basket's first line it is repeated or left blank, although the lines differ in worth."""
        if self.repeats_in_baskets(header) or (others and self.is_once_in_each_basket(header)):
            return True
        if not self.is_constant_in_baskets(header):
            return False
        worths = [self[other] * factor for other in others for factor in (1, self.quantities)]
        return bool(worths) and all((np.abs(np.diff(worth))[self._follows] > CENT).any() for worth in worths)

    def repeats_in_baskets(self, header: str) -> bool:
        """Whether a figure never changes within a basket, in enough baskets for that to be no chance."""
        later = self[header][1:][self._follows]
        return self.is_constant_in_baskets(header) and len(np.unique(later[later > 0])) >= LEAST_EXAMPLES

    def is_constant_in_baskets(self, header: str) -> bool:
        """Whether some baskets have several lines, and after the first the figure is always repeated or blank."""
        earlier = self[header][:-1][self._follows]
        later = self[header][1:][self._follows]
        return len(later) > 0 and bool(((later == earlier) | np.isnan(later)).all())

    def is_once_in_each_basket(self, header: str) -> bool:
        """Whether some baskets have several lines, and the column is blank on all but one of each."""
        filled = ~np.isnan(self[header])
        baskets = self._basket[self._sample]
        return not filled.all() and len(np.unique(baskets[filled])) == filled.sum() == len(np.unique(baskets))

    def is_product(self, amount: str, price: str, extras: list[str]) -> bool:
        """Whether an amount is always quantity × price, plus what these columns add."""
        added = np.nansum([self[extra] for extra in extras], axis=0) if extras else 0
        return bool(agree(self[amount], self.quantities * self[price] + added).all())

    def lowers(self, price: str, discounted: Bools) -> bool:
        """Whether items have a lower price on their discounted lines, which then holds the discount already."""
        usual = np.zeros(len(self._item.values))
        usual[self._items[~discounted]] = self[price][~discounted]
        usual = usual[self._items[discounted]]
        return _mostly(self[price][discounted][usual > 0] < usual[usual > 0])


def scope_by_item(lines: PricedLines) -> Finding:
    """Compare the lines that sell one item in different quantities."""
    items, quantities, values = lines
    order = np.lexsort([quantities, items])
    items, quantities, values = items[order], quantities[order], values[order]
    pairs = (items[1:] == items[:-1]) & (quantities[1:] != quantities[:-1])
    count = int(np.count_nonzero(pairs))
    growth = np.diff(np.log(values))[pairs] / np.diff(np.log(quantities))[pairs]  # 0 for a unit, 1 for a line
    steady = int(np.count_nonzero(growth == 0))
    if 2 * steady > count:
        return Finding(Scope.UNIT, steady)
    in_proportion = agree(values[:-1], values[1:] * quantities[:-1] / quantities[1:])[pairs]
    rough = int(np.count_nonzero(np.abs(growth - 1) < 0.45))
    exact = int(np.count_nonzero(in_proportion & (np.abs(growth - 1) < 0.1)))
    if 2 * rough > count and (exact or rough >= ROUGH_VOTES):
        return Finding(Scope.LINE, max(exact, 2 * rough // ROUGH_VOTES))
    return Finding(Scope.UNKNOWN)


def agree(one: Array, other: Array) -> Bools:
    return np.asarray(np.abs(one - other) <= CENT)


def _mostly(holds: Bools) -> bool:
    return bool(2 * np.count_nonzero(holds) > len(holds))


def _roughly(text: str) -> float:
    """The last point or comma is taken for the decimal mark."""
    found = re.search(r"\d[\d.,'’\s]{0,30}", text)
    if not found:
        return np.nan
    *whole, last = re.split("[.,]", re.sub(r"['’\s]", "", found[0]))
    return float(f"{''.join(whole)}.{last}" if whole else last)
