"""What the values of a type, status or flag column say about their rows."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools
from basketd.output.text import counted
from basketd.reading.columns.roles import RECEIPTS, folded
from basketd.reading.context import listed, quoted
from basketd.reading.formats.cells import Column
from basketd.reading.formats.tables import LoadedTable
from basketd.settings.reading import RowRule

MOST_NAMED = 8  # values in a note


class Meaning(Enum):
    VOID = "void"  # no sale, though its receipt is one that the shop made
    REFUND = "refund"  # goods that come back, in a row of their own
    DISCOUNT = "discount"  # money off another line
    OTHER = "other"  # a payment, tax, tip, shipping or heading
    REFUNDED = "refunded"  # a sale that came back later, or the row that brings it back


def _words(text: str) -> str:
    return "(?:" + "|".join(text.split()).replace("_", "[ _-]?") + ")"


# Headers, folded.
SUBJECTS = _words(f"{RECEIPTS} sales purchase line item row detail record entry event doc document position operation")
IN_WORDS = "(?:name|label|text|code|desc|description)?"
TYPE_HEADER = rf"{SUBJECTS}{{0,2}}(?:type|typ|kind|art)|{SUBJECTS}{{1,2}}type{IN_WORDS}|action|vorgang"
SALE_OR_REFUND_HEADER = "sales?(?:or)?(?:return|refund)s?"
HANDOVER = "(?:fulfill?ment|delivery|shipping|shipment)status"  # one that failed is tried again
CLAIM = "(?:refund|return)(?:status|state)"  # one that was rejected or cancelled leaves its sale standing
STATUS_HEADER = (
    rf"(?:current)?{SUBJECTS}{{0,2}}(?:(?:payment|financial|void|post)?(?:status|state)|{HANDOVER}|{CLAIM}){IN_WORDS}"
    "|statut|estado|stato"
)
VOIDING = _words("void voided cancell?ed cancell?ation cancel deleted storno storniert")
FLAG_HEADER = (
    rf"(?:is|was)?{SUBJECTS}?(?:is)?(?P<word>{VOIDING}|test|training|(?:refund|return)(?:ed)?)(?:flag|ind|yn)?"
)
EVENT_HEADER = (
    rf"(?!canceldate){SUBJECTS}?{VOIDING}(?:at|on|date|time|by|reason)|date{VOIDING}"  # Cancel Date is a deadline
)

# Values. A word may have a subject before it, as in `Item void`, and more after it, as in `Cancelled by customer`.
BEFORE = rf"^(?:wc-|checkout-|(?:{SUBJECTS}|post|fully|payment|buyer|seller|customer|user|admin|auto)[ _-]?)?"
AFTER = r"(?:$| ?[:/,;]|[ _(-]+(?:by|before|after|due|item|line|sale|order|transaction|\(|-))"
CANCELLED = BEFORE + VOIDING + AFTER
NEVER_SOLD = _words(
    "failed declined denied rejected payment_error aborted abandoned incomplete expired draft quote quotation trash "
    "parked suspended unsuccessful not_completed? uncompleted discarded timed_out "
    "training no_sale abgebrochen stornierung annul[ée]e? anulad[oa] cancelad[oa] annullato geannuleerd"
)
VOID = f"{BEFORE}(?:{VOIDING}|{NEVER_SOLD}){AFTER}"
REFUNDING = _words(
    "refunds? returns?(?:_of_goods)? rtn credit_(?:note|memo|invoice) retoure? r[üu]ckgabe gutschrift remboursement "
    "devoluci[óo]n"
)
REFUND = f"{BEFORE}{REFUNDING}$"
REFUND_TYPE = rf"^(?:\w{{3,}}[ _-])?{REFUNDING}(?:[ _-]?{SUBJECTS})?$"  # as a state, `Partial refund` is still a sale
REFUNDED = BEFORE + _words("refunded returned reversed charged_back erstattet rembours[ée]e?") + "(?: in full)?$"
PAYMENT = _words("(?:[a-z]+_)?(?:payments?|tender(?:ed)?) cash (?:credit_|debit_)?card change zahlung paiement")
CHARGES = _words(
    r"(?:\w+\s)?(?:tax(?:es)?|fees?) sales_tax vat mwst tips? gratuity trinkgeld service_charge surcharge rounding "
    "shipping(?:_(?:fee|cost|charge)s?)? postage freight delivery(?:_(?:fee|charge))? versand(?:kosten)?"
)
DISCOUNT = "^" + _words("(?:line_|item_|order_)?discounts? coupon promotion promo rabatt") + "$"
BOOKKEEPING = _words("(?:sub_?)?total comment note paid_(?:in|out) pay_(?:in|out) cash_(?:in|out|drop) float footer")
OTHER = f"^(?:{PAYMENT}|{CHARGES}|{BOOKKEEPING})(?:[ _-]?(?:line|item)|[ (]*[\\d.,]+ ?%\\)?)?$"
MAY_BE_GOODS = "^(?:card|note|float)s?$"
HEADING = "^" + _words("header head sale order receipt invoice transaction") + "(?:[ _-]?header)?$"
SALE = f"^(?:sales?|invoice|order)(?:[ _-]?{SUBJECTS})?$"
STANDING = _words(  # states in which an order counts
    "completed? closed done finished final(?:i[sz]ed)? posted ok success(?:ful)? succeeded approved accepted confirmed "
    "valid active normal sold sales? (?:un|not_)?paid settled captured authori[sz]ed invoiced new open on_hold "
    "(?:pending|awaiting|partial).* processing processed in_progress (?:un)?shipped dispatched delivered "
    "(?:un)?fulfilled"
)
STANDS = f"{BEFORE}{STANDING}$"
ITEM_LINE = r"^(?:.*[ _-])?(?:line|item|product|detail|article)s?$"
YES = r"^(?:true|t|yes|y|x|v|-?1(?:[.,]0*)?|wahr|ja?|vrai|oui|s[iíì])$"
NOTHING = r"^(?:|false|no|n|0|-+|none|null|nan|nat|n/?a|\\N|0000-00-00.*)$"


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


def header_is(pattern: str, header: str) -> re.Match[str] | None:
    """Whether a header has one of these names. Of a path like `line_items.status`, the last step counts."""
    if re.fullmatch(SALE_OR_REFUND_HEADER, folded(header)):
        header = "type"
    *path, last = re.split("[./](?=.)", header)
    if path and not re.search(r"(?i)line|item|product|order", path[-1]):
        return None
    return re.fullmatch(pattern, folded(last))


def marks_in(rows: LoadedTable, column: Column, evidence: Evidence, *, is_named: bool) -> Iterator[Mark]:
    """What the values of a type, status or flag column mean."""
    header = column.header
    if header_is(EVENT_HEADER, header):
        yield Mark(Meaning.VOID, column, ~column.matching(NOTHING))
        return
    is_type = bool(header_is(TYPE_HEADER, header)) or (is_named and not header_is(STATUS_HEADER, header))
    if flag := header_is(FLAG_HEADER, header):
        word = flag["word"]
        meaning = Meaning.REFUND if word in ("refund", "return") else Meaning.VOID
        meaning = Meaning.REFUNDED if word in ("refunded", "returned") else meaning
        if not column.matching(r"^\W*(?:[2-9]|\d\d|\d*[.,]\d*[1-9])|\.00$").any():  # else it is a sum or a count
            yield Mark(meaning, column, column.matching(YES))
    void, refund, refunded = (column.matching(pattern) for pattern in (VOID, REFUND, REFUNDED))
    if header_is(f".*{HANDOVER}.*", header):
        void = column.matching(CANCELLED)
    elif header_is(f".*{CLAIM}.*", header):
        void = np.zeros_like(void)
    if not is_type and not column.matching("^sales?$").any():  # as a state, Refund is what became of a sale
        refund, refunded = np.zeros_like(refund), refund | refunded
    if is_type and column.matching(SALE).any():  # so these are no types of products, like `Day return`
        refund = refund | column.matching(REFUND_TYPE)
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
    yield Mark(Meaning.DISCOUNT, column, column.matching(DISCOUNT))


def note_unknown_values(rows: LoadedTable, marks: Sequence[Mark], sales: Callable[[Mark], Array]) -> None:
    """Name the values that count as sales only because they are not understood.

    `marks` are those of one column, and `sales` gives the rows of a mark that still count.
    """
    column = marks[0].column
    header = column.header
    marked = np.any([mark.values for mark in marks], axis=0)
    unmarked = ~marked & (column.sizes() > 0)
    if any(mark.is_type for mark in marks) and not header_is(FLAG_HEADER, header):
        understood = column.matching(f"{SALE}|{ITEM_LINE}")
        if not column.matching("^sales?$").any():  # longer words may be the types of products
            unmarked &= column.matching(r"^\w{1,3}$")
        is_telling = np.count_nonzero(unmarked) > 1 and folded(header) != "itemtype"
    else:
        understood = column.matching(STANDS)
        is_of_the_sale = header_is(STATUS_HEADER, header) and not header_is(f".*(?:{HANDOVER}|{CLAIM}).*", header)
        is_telling = bool(is_of_the_sale) and ((understood & (column.sizes() > 2)) | marked).any()  # a State may be OK
    if not is_telling:
        return
    unknown = sales(Mark(Meaning.VOID, column, unmarked & ~understood))
    codes, counts = np.unique(column.codes[unknown[rows.lines[unknown] > rows.context.taken_lines]], return_counts=True)
    if not len(codes):
        return
    rarest = np.argsort(counts, kind="stable")[:MOST_NAMED]
    values = [str(column.values[code]) for code in codes[rarest].tolist()]
    sizes = [f"{quoted(value)} ({counted(int(n), 'row')})" for value, n in zip(values, counts[rarest], strict=True)]
    counting = np.unique(column.codes[sales(Mark(Meaning.VOID, column, unmarked))])
    if len(counting) == 1 and not understood.any():  # it is this till's word for a sale
        return
    kinds = listed([str(column.values[code]) for code in counting.tolist()])
    suspects = values if (understood & unmarked).any() else values[:1]  # else one of them means a sale
    rule = shlex.quote(str(RowRule(header, tuple(suspects))))
    rows.context.note(
        f"Rows whose {header} is {kinds} all count as sales. Not understood: {', '.join(sizes)}. "
        f"Name those that are no sales, like --leave-out {rule}."
    )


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
