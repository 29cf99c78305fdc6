"""Turning the marks on rows into what each row is: a sale, a refund, money off, void, or no part of a basket."""

from dataclasses import dataclass

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.reading.columns.rows.statuses import (
    DISCOUNT,
    EVENT_HEADER,
    MAY_BE_GOODS,
    OTHER,
    Evidence,
    Mark,
    Meaning,
    header_is,
)
from basketd.reading.columns.sale_lines import LineKind
from basketd.reading.context import quoted
from basketd.reading.formats.tables import LoadedTable

ZERO = r"^[^1-9]*$"
NEGATIVE = r"^[^\d]*[-−–(].*[1-9]|[1-9].*[-−]\D*$"
MOST_REASONS = 12  # values of one column that are counted apart


@dataclass
class Sorting:
    """Applies marks to the rows, and counts those that it leaves out."""

    rows: LoadedTable
    evidence: Evidence
    kinds: Array | None = None

    def rows_of(self, mark: Mark) -> Array:
        return self._still_sales(mark.column.rows_with(mark.values))

    def _still_sales(self, rows: Array) -> Array:
        rows = rows[self.rows.keep[rows]]
        return rows if self.kinds is None else rows[self.kinds[rows] == LineKind.SALE]

    def _set(self, rows: Array, kind: LineKind) -> None:
        if len(rows):
            self.kinds = np.zeros(len(self.rows.keep), np.uint8) if self.kinds is None else self.kinds
            self.kinds[rows] = kind

    def apply(self, mark: Mark) -> None:
        marked = self.rows_of(mark)
        if mark.meaning is Meaning.REFUND:
            self._set(marked, LineKind.REFUND)
        elif mark.meaning is Meaning.OTHER:
            self.leave_out(mark, marked, as_void=False)
        elif mark.meaning is Meaning.DISCOUNT:
            self._take_off(mark, marked)
        elif mark.meaning is Meaning.REFUNDED:
            stands = self._have_refund_rows(marked)
            self.leave_out(mark, marked[~stands], as_void=True)
            discounts = self._discounts_with(mark)
            receipts = self.evidence.basket
            self._set(discounts[~np.isin(receipts[discounts], receipts[marked[stands]])], LineKind.VOID)
        else:
            self.leave_out(mark, marked[~self._are_reversals(marked, is_type=mark.is_type)], as_void=True)
            self._set(self._discounts_with(mark), LineKind.VOID)

    def _take_off(self, mark: Mark, discounts: Array) -> None:
        """A discount comes off the line of its item. If there is none, it comes off its whole receipt."""
        figures, receipts = self.evidence.figures, self.evidence.basket
        has_line = self._beside_a_sale(discounts) & bool(figures)
        self._set(discounts[has_line], LineKind.DISCOUNT)
        rest = discounts[~has_line]
        is_shared = np.zeros(len(rest), bool)
        if figures and len(rest):
            is_money = ~figures[-1].matching(f"{ZERO}|%")[figures[-1].codes[rest]]
            is_shared = is_money & np.isin(receipts[rest], receipts[self._sales_beside(rest)])
        self._set(rest[is_shared], LineKind.BASKET_DISCOUNT)
        self.leave_out(mark, rest[~is_shared], as_void=False)

    def _discounts_with(self, mark: Mark) -> Array:
        rows = mark.column.rows_with(mark.values)
        if self.kinds is None:
            return rows[:0]
        return np.asarray(rows[np.isin(self.kinds[rows], (LineKind.DISCOUNT, LineKind.BASKET_DISCOUNT))])

    def _are_negative(self, rows: Array) -> Bools:
        negative = np.zeros(len(rows), bool)
        for column in self.evidence.figures:
            negative |= column.matching(NEGATIVE)[column.codes[rows]]
        return negative

    def _have_refund_rows(self, marked: Array) -> Bools:
        """Which rows' items are refunded by rows of their own. Such a sale stands until its refund reverses it."""
        item = self.evidence.item
        if item is None:
            return np.zeros(len(marked), bool)
        refunds = [self._still_sales(each.rows_with(each.matching(NEGATIVE))) for each in self.evidence.figures[:1]]
        refunds.append(marked[:0] if self.kinds is None else np.flatnonzero(self.kinds == LineKind.REFUND))
        return np.isin(item.codes[marked], item.codes[np.concatenate(refunds)])

    def _pairs(self, rows: Array) -> Int64s:
        """A number for each row's receipt and item."""
        item = self.evidence.item
        assert item is not None
        return np.asarray(self.evidence.basket[rows].astype(np.int64) * len(item.values) + item.codes[rows])

    def _beside_a_sale(self, rows: Array) -> Bools:
        """Which of these rows have their item on another, unmarked line of their receipt."""
        item = self.evidence.item
        if item is None or not len(rows):
            return np.zeros(len(rows), bool)
        sold = self._pairs(self._sales_beside(rows))
        return np.asarray(np.isin(self._pairs(rows), sold) & (item.sizes() > 0)[item.codes[rows]])

    def _sales_beside(self, rows: Array) -> Array:
        """The other, unmarked lines of these rows' receipts."""
        near = np.isin(self.evidence.basket, self.evidence.basket[rows])
        near[rows] = False
        return self._still_sales(np.flatnonzero(near))

    def _are_reversals(self, marked: Array, *, is_type: bool) -> Bools:
        """Some tills void a line by adding its negative. That row must count, unless the line is marked as well."""
        negative = self._are_negative(marked)
        if self.evidence.item is None or not negative.any():
            return np.zeros(len(marked), bool)
        has_marked_twin = np.isin(self._pairs(marked), self._pairs(marked[~negative]))
        reversals: Bools = negative & ~has_marked_twin & (is_type | self._beside_a_sale(marked))
        self._set(marked[reversals], LineKind.REFUND)
        return reversals

    def leave_out(self, mark: Mark, rows: Array, *, as_void: bool) -> None:
        if as_void:
            self._set(rows, LineKind.VOID)
        else:
            self.rows.keep[rows] = False
        context, column = self.rows.context, mark.column
        codes, counts = np.unique(column.codes[rows[self.rows.lines[rows] > context.taken_lines]], return_counts=True)
        each_value = len(codes) <= MOST_REASONS and not header_is(EVENT_HEADER, column.header)
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
            text = str(column.values[code])
            reason = (
                f"{column.header} is {quoted(text) if text else 'blank'}" if each_value else f"{column.header} says so"
            )
            context.left_out[reason] = context.left_out.get(reason, 0) + count

    def leave_out_itemless(self) -> None:
        """Rows without an item's code that are called Shipping or Cash, and those with neither an item nor figures."""
        item, figures = self.evidence.item, self.evidence.figures
        if item is None:
            return
        if len(named := self._still_sales(self.evidence.known_by_name)):
            charges = item.matching(OTHER) & ~item.matching(MAY_BE_GOODS)
            self.leave_out(Mark(Meaning.OTHER, item, charges), named[charges[item.codes[named]]], as_void=False)
            discounts = item.matching(DISCOUNT)
            self._take_off(Mark(Meaning.DISCOUNT, item, discounts), named[discounts[item.codes[named]]])
        blank = self._still_sales(item.rows_with(item.sizes() == 0))
        if figures and len(blank):
            blank = blank[~np.isin(self.rows.lines[blank], [line for line, _ in self.rows.faults])]
            worthless = np.all([column.matching(ZERO)[column.codes[blank]] for column in figures], axis=0)
            self.leave_out(Mark(Meaning.OTHER, item, item.sizes() == 0), blank[worthless], as_void=False)
