"""Which rows are sales. Rules of the operator and the system come first, then what type and status columns say."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.reading.columns.lines import sales_in
from basketd.reading.columns.options import Options
from basketd.reading.columns.roles import RECEIPTS, folded, locate
from basketd.reading.columns.sale_lines import LineKind
from basketd.reading.context import ReadContext, listed, quoted
from basketd.reading.formats.cells import Column
from basketd.reading.formats.tables import LoadedTable
from basketd.settings.reading import RowRule


class Meaning(Enum):
    VOID = "void"  # no sale, though its receipt is one that the shop made
    REFUND = "refund"  # goods that come back, in a row of their own
    DISCOUNT = "discount"  # money off another line
    OTHER = "other"  # a payment, tax, tip, shipping or heading
    REFUNDED = "refunded"  # a sale that came back later, or the row that brings it back


def _words(text: str) -> str:
    return "(?:" + "|".join(text.split()).replace("_", "[ _-]?") + ")"


# Headers, folded.
SUBJECTS = _words(
    f"{RECEIPTS} sales line item lineitem orderitem row record entry event doc document position operation"
)
TYPE_HEADER = rf"{SUBJECTS}?(?:type|typ|kind|art)|action|vorgang"
STATUS_HEADER = rf"(?:{SUBJECTS}|(?:order)?payment|financial|void|refund|post)?(?:status|state)|statut|estado"
VOIDING = _words("void voided cancell?ed cancell?ation cancel deleted storno storniert")
FLAG_HEADER = (
    rf"(?:is|was)?{SUBJECTS}?(?:is)?(?P<word>{VOIDING}|test|training|(?:refund|return)(?:ed)?)(?:flag|ind|yn)?"
)
EVENT_HEADER = (
    rf"(?!canceldate){SUBJECTS}?{VOIDING}(?:at|on|date|time|by|reason)|date{VOIDING}"  # Cancel Date is a deadline
)

# Values. A word may have a subject before it, as in `Item void`, and more after it, as in `Cancelled by customer`.
BEFORE = rf"^(?:wc-|checkout-|(?:{SUBJECTS}|post|fully|payment)[ _-]?)?"
VOID = (
    BEFORE
    + _words(
        f"{VOIDING} failed declined rejected aborted abandoned expired draft quote quotation trash training no_sale "
        "stornierung annul[ée]e? anulad[oa] cancelad[oa] annullato geannuleerd"
    )
    + r"(?:$|[ _:(-]+(?:by|item|line|sale|order|transaction|\(|-))"
)
REFUND = BEFORE + _words("refunds? returns? credit_note credit_memo retoure r[üu]ckgabe gutschrift remboursement") + "$"
REFUNDED = BEFORE + _words("refunded returned erstattet rembours[ée]e?") + "$"
PAYMENT = _words("payments? tender(?:ed)? cash card change zahlung paiement")
CHARGES = _words(
    "(?:sales_)?tax(?:es)? vat mwst tips? gratuity trinkgeld shipping(?:_(?:fee|cost|charge)s?)? postage freight "
    "delivery(?:_(?:fee|charge))? versand(?:kosten)? service_charge surcharge fees? rounding"
)
DISCOUNT = "^" + _words("(?:line_|item_|order_)?discounts? coupon promotion promo rabatt") + "$"
BOOKKEEPING = _words("(?:sub_?)?total comment note paid_(?:in|out) pay_(?:in|out) cash_(?:in|out|drop) float footer")
OTHER = f"^(?:{PAYMENT}|{CHARGES}|{BOOKKEEPING})(?:[ _-]?(?:line|item))?$"
MAY_BE_GOODS = "^(?:card|note|float)s?$"
HEADING = "^" + _words("header head sale order receipt invoice transaction") + "(?:[ _-]?header)?$"
ITEM_LINE = r"^(?:.*[ _-])?(?:line|item|product|detail|article)s?$"
YES = r"^(?:true|t|yes|y|x|-?1(?:[.,]0*)?|wahr|ja|vrai|oui)$"
NOTHING = r"^(?:|false|no|n|0|-+|none|null|nan|nat|n/?a|\\N|0000-00-00.*)$"
ZERO, NEGATIVE = r"^[^1-9]*$", r"^[^\d]*[-−–(].*[1-9]|[1-9].*[-−]\D*$"
MOST_REASONS = 12  # values of one column that are counted apart


class Mark(NamedTuple):
    """The rows whose value in a column has a meaning."""

    meaning: Meaning
    column: Column
    values: Bools
    is_type: bool = False  # the row is an event of its own, and not a sale in some state


class Evidence(NamedTuple):
    """The columns that marks are weighed against. `figures` are the quantity and the money, as far as there are any."""

    basket: Array
    item: Column | None
    figures: Sequence[Column] = ()
    known_by_name: Array = np.zeros(0, np.intp)  # rows that have no item code, in a file that has such codes


class RowKinds:
    """Sorts a table's rows. Read its `headers` with the other columns, then call `sort`."""

    def __init__(self, context: ReadContext, header: list[str], options: Options, goods: Collection[str] = ()) -> None:
        """In a table with a column for each item, `goods` are those that may be one, whatever they are called."""
        self._rules = [
            (Meaning.VOID, rule, self._located(context, rule, header)) for rule in context.reading.leave_out or ()
        ]
        described = options.system.rows if options.system else {}
        system_rules = [
            (Meaning(meaning), rule, found[0])
            for meaning, rules in described.items()
            for rule in rules
            if (found := locate(rule.header, header))
        ]
        self._own_rules = len(self._rules)
        self._rules += system_rules
        self._named = "status" in options.settled
        if self._named:
            self._statuses = [name for choice in options["status"] for name in choice]
        else:
            ruled = {name for _, _, name in system_rules if _is(TYPE_HEADER, name)}
            ruled |= {name for name in goods if not re.search(VOIDING, folded(name))}
            patterns = (TYPE_HEADER, STATUS_HEADER, FLAG_HEADER, EVENT_HEADER)
            self._statuses = [
                name for name in header if name not in ruled and any(_is(pattern, name) for pattern in patterns)
            ]

    @staticmethod
    def _located(context: ReadContext, rule: RowRule, header: list[str]) -> str:
        found = locate(rule.header, header)
        if not found:
            cause = f"there is no column {quoted(rule.header)} to filter by; its columns are {listed(header, 20)}"
            raise context.error(cause, "Correct --leave-out.")
        return found[0]

    @property
    def headers(self) -> list[str]:
        return [name for _, _, name in self._rules] + self._statuses

    def sort(self, rows: LoadedTable, evidence: Evidence) -> Array | None:
        """Each row's LineKind, or None if all are sales. Rows that are no part of a receipt leave `rows.keep`."""
        columns = _with_order_fields(rows, self.headers, evidence.basket)
        marks = []
        for meaning, rule, name in self._rules:
            column = columns[name] if meaning is Meaning.VOID else rows.columns[name]
            marks.append(Mark(meaning, column, column.matching(rule.pattern) != rule.negated))
        sorting = _Sorting(rows, evidence)
        for mark in marks[: self._own_rules]:
            sorting.leave_out(mark, sorting.rows_of(mark), as_void=True)
        marks = marks[self._own_rules :]
        for name in self._statuses:
            marks += _marks_in(rows, columns[name], evidence, is_named=self._named)
        for meaning in (Meaning.DISCOUNT, Meaning.OTHER, Meaning.VOID, Meaning.REFUND, Meaning.REFUNDED):
            for mark in marks:
                if mark.meaning is meaning and mark.values.any():
                    sorting.apply(mark)
        sorting.leave_out_itemless()
        if (left_out := rows.context.left_out) and not sales_in(rows, sorting.kinds).keep.any():
            rows.context.note(f"No row is a sale: {'; '.join(left_out)}.")
        return sorting.kinds


def _is(pattern: str, header: str) -> re.Match[str] | None:
    """Whether a header has one of these names. Of a path like `line_items.status`, the last step counts."""
    *path, last = re.split("[./](?=.)", header)
    if path and not re.search(r"(?i)line|item|product|order", path[-1]):
        return None
    return re.fullmatch(pattern, folded(last))


def _with_order_fields(rows: LoadedTable, headers: list[str], basket: Array) -> dict[str, Column]:
    """These columns, with a field that stands only on each order's heading line given to all the order's lines."""
    columns = {name: rows.columns[name] for name in headers}
    sparse = [name for name, column in columns.items() if not (column.sizes() > 0).all() and not _is_of_a_line(name)]
    if not sparse or not rows.keep.any():
        return columns
    numbers = basket[rows.keep]
    opens = np.append(True, numbers[1:] != numbers[:-1])
    filled = {
        name: (column.sizes() > 0)[column.codes[rows.keep]]
        for name, column in rows.columns.items()
        if not (column.sizes() > 0).all()
    }
    for orders in (numbers, np.cumsum(opens, dtype=np.int32)):  # its lines may be scattered, or else its number recur
        if (headings := _heading_lines(filled, orders, opens)) is not None:
            for name in sparse:
                if not (filled[name] & ~headings).any():
                    codes = columns[name].codes.copy()
                    of_order = np.full(int(orders.max()) + 1, np.argmin(columns[name].sizes()), codes.dtype)
                    of_order[orders[headings]] = codes[rows.keep][headings]
                    codes[rows.keep] = of_order[orders]
                    columns[name] = replace(columns[name], codes=codes)
            break
    return columns


def _heading_lines(filled: dict[str, Bools], orders: Array, opens: Bools) -> Bools | None:
    """The one line of each order that holds the order's own fields, if the file has such lines.

    A flag like `Refunded` may be set on one line of each order by chance. So a column that is no flag must show them.
    """
    count = np.count_nonzero(np.bincount(orders))
    for name, lines in filled.items():
        in_most = count / 2 < np.count_nonzero(lines) < len(lines)
        if in_most and not _is(FLAG_HEADER, name) and np.bincount(orders[lines]).max() == 1:
            has_twin = any(np.array_equal(lines, other) for each, other in filled.items() if each != name)
            if opens[lines].all() or has_twin or (np.count_nonzero(lines) == count and _is(STATUS_HEADER, name)):
                return lines
    return None


def _is_of_a_line(header: str) -> bool:
    return bool(re.search("line|item|row|product|sku", folded(header))) or folded(header) in ("void", "voided")


def _marks_in(rows: LoadedTable, column: Column, evidence: Evidence, *, is_named: bool) -> Iterator[Mark]:
    """What the values of a type, status or flag column mean."""
    header = column.header
    if _is(EVENT_HEADER, header):
        yield Mark(Meaning.VOID, column, ~column.matching(NOTHING))
        return
    is_type = bool(_is(TYPE_HEADER, header)) or (is_named and not _is(STATUS_HEADER, header))
    if flag := _is(FLAG_HEADER, header):
        word = flag["word"]
        meaning = Meaning.REFUND if word in ("refund", "return") else Meaning.VOID
        meaning = Meaning.REFUNDED if word in ("refunded", "returned") else meaning
        if not column.matching(r"^\W*(?:[2-9]|\d\d|\d*[.,]\d*[1-9])|\.00$").any():  # else it is a sum or a count
            yield Mark(meaning, column, column.matching(YES))
    void, refund, refunded = (column.matching(pattern) for pattern in (VOID, REFUND, REFUNDED))
    if not is_type and not column.matching("^sales?$").any():  # as a state, Refund is what became of a sale
        refund, refunded = np.zeros_like(refund), refund | refunded
    if is_type and column.matching("^s$").any():
        void, refund = void | column.matching("^v$"), refund | column.matching("^r$")
    yield Mark(Meaning.VOID, column, void, is_type)
    yield Mark(Meaning.REFUND, column, refund)
    yield Mark(Meaning.REFUNDED, column, refunded)
    if not is_type or evidence.item is None:
        return
    other = column.matching(OTHER)
    if not column.matching(f"{ITEM_LINE}|{HEADING}").any():  # the types may be those of products
        other &= ~column.matching(MAY_BE_GOODS)
    for code in np.flatnonzero(other).tolist():
        other[code] = not _says_how_goods_were_sold(rows, column, code, other | void | refund | refunded, evidence)
    if (column.matching(ITEM_LINE) & ~other).any():
        other |= column.matching(HEADING) & _has_headings(rows, column, evidence)
    yield Mark(Meaning.OTHER, column, other)
    discount = column.matching(DISCOUNT)
    yield Mark(Meaning.DISCOUNT, column, discount)
    unmarked = column.used(rows.keep) & (column.sizes() > 0) & ~(other | discount | void | refund | refunded)
    codes = unmarked & column.matching(r"^\w{1,3}$")
    if np.count_nonzero(codes) > 1 and folded(header) != "itemtype":
        kinds = listed([str(column.values[code]) for code in np.flatnonzero(codes).tolist()])
        rows.context.note(f"Rows whose {header} is {kinds} all count as sales. If some are not, set --leave-out.")


def _says_how_goods_were_sold(rows: LoadedTable, column: Column, code: int, marked: Bools, evidence: Evidence) -> bool:
    """`Payment` may be what a till calls a sale, and `Delivery` a kind of order. Then they fill whole receipts."""
    assert evidence.item is not None
    own = (column.codes == code) & rows.keep
    rest = ~marked[column.codes] & rows.keep
    receipts = np.cumsum(np.append(False, evidence.basket[1:] != evidence.basket[:-1]), dtype=np.int32)
    names_goods = (evidence.item.sizes() > 0) & ~evidence.item.matching(OTHER)
    like_sales = names_goods[evidence.item.codes[own]] & ~np.isin(receipts[own], receipts[rest])
    return bool(2 * np.count_nonzero(like_sales) > len(like_sales))


def _has_headings(rows: LoadedTable, column: Column, evidence: Evidence) -> bool:
    """Whether rows typed like `Sale` head their receipts, whose items are typed like `Sale Line`."""
    headings = evidence.basket[column.matching(HEADING)[column.codes] & rows.keep]
    lines = evidence.basket[column.matching(ITEM_LINE)[column.codes] & rows.keep]
    return bool(2 * np.count_nonzero(np.isin(headings, lines)) > len(headings))


class _Sorting:
    """Applies marks to the rows, and counts those that it leaves out."""

    def __init__(self, rows: LoadedTable, evidence: Evidence) -> None:
        self.rows = rows
        self.evidence = evidence
        self.kinds: Array | None = None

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
            has_line = self._beside_a_sale(marked) & bool(self.evidence.figures)
            self._set(marked[has_line], LineKind.DISCOUNT)
            self.leave_out(mark, marked[~has_line], as_void=False)
        elif mark.meaning is Meaning.REFUNDED:
            self.leave_out(mark, marked[~self._have_refund_rows(marked)], as_void=True)
        else:
            self.leave_out(mark, marked[~self._are_reversals(marked, is_type=mark.is_type)], as_void=True)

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
        near = np.isin(self.evidence.basket, self.evidence.basket[rows])
        near[rows] = False
        sold = self._pairs(self._still_sales(np.flatnonzero(near)))
        return np.asarray(np.isin(self._pairs(rows), sold) & (item.sizes() > 0)[item.codes[rows]])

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
        each_value = len(codes) <= MOST_REASONS and not _is(EVENT_HEADER, column.header)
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
            charges = item.matching(f"{OTHER}|{DISCOUNT}") & ~item.matching(MAY_BE_GOODS)
            self.leave_out(Mark(Meaning.OTHER, item, charges), named[charges[item.codes[named]]], as_void=False)
        blank = self._still_sales(item.rows_with(item.sizes() == 0))
        if figures and len(blank):
            blank = blank[~np.isin(self.rows.lines[blank], [line for line, _ in self.rows.faults])]
            worthless = np.all([column.matching(ZERO)[column.codes[blank]] for column in figures], axis=0)
            self.leave_out(Mark(Meaning.OTHER, item, item.sizes() == 0), blank[worthless], as_void=False)
