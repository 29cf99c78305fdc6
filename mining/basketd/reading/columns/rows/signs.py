"""Some systems write a sale as goods that leave the stock: with a negative quantity. A file of refunds looks the same.

A line's sign is that of its first figure: the quantity, or else the money.
"""

import re
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools
from basketd.reading.columns.choosing.options import Options
from basketd.reading.columns.roles import Roles
from basketd.reading.columns.rows.sorting import NEGATIVE, ZERO
from basketd.reading.columns.rows.statuses import Evidence
from basketd.reading.columns.sale_lines import LineKind
from basketd.reading.formats.cells import Column
from basketd.reading.formats.tables import LoadedTable
from basketd.reading.questions import Ambiguity

MONEY_ROLES = ("amount", "price", "discount", "order_discount", "subtotal", "order_total", "tax")
FEWEST_RECEIPTS = 5  # a stream may well begin with fewer refunds
ABOUT_REFUNDS = re.compile("(?i)^(?!.*sale).*(?:refund|return|retour|credit|cancel)")
# What a stream remembers.
HAS_SOLD = "has sold"
NEGATIVE_SALES = "negative sales"  # the columns of the export that has them, as another till's may not


def with_sales_positive(
    rows: LoadedTable, options: Options, roles: Roles, evidence: Evidence, types: list[str]
) -> Evidence:
    """Turn the signs in `rows` round if the setting, the stream or one of the `types` says that sales are negative."""
    context = rows.context
    if context.reading.sales_sign == "positive":
        return evidence
    first = evidence.figures[0]
    export = ",".join([*roles.get("basket", ()), *roles["item"], first.header])
    if not context.reading.sales_sign and context.remembered.get(NEGATIVE_SALES) != export:
        if HAS_SOLD in context.remembered or not first.matching(NEGATIVE).any():
            return evidence
        for column in (rows.columns[header] for header in types):
            is_sale = column.matching("^sales?$")
            if is_sale.any() and _negative_receipts(evidence, rows.keep & is_sale[column.codes]) >= FEWEST_RECEIPTS:
                break
        else:
            return evidence
        context.note(f"Where {column.header} says Sale, {first.header} is negative, so positive lines are the refunds.")
        context.layout[NEGATIVE_SALES] = export
    sold = rows.keep & first.matching(NEGATIVE)[first.codes]
    money = {header for role in MONEY_ROLES for choice in options[role] for header in choice}
    for header in {first.header} | {
        each for each in money & rows.columns.keys() if _is_negative(rows.columns[each], sold)
    }:
        rows.columns[header] = _negated(rows.columns[header])
    return evidence._replace(figures=[rows.columns[column.header] for column in evidence.figures])


def check_sign(rows: LoadedTable, roles: Roles, evidence: Evidence, kinds: Array | None) -> None:
    """Ask about a file of negative lines, unless it or its stream shows that they are refunds."""
    context = rows.context
    if context.reading.sales_sign:
        return
    unmarked = rows.keep if kinds is None else rows.keep & (kinds == LineKind.SALE)
    if not (receipts := _negative_receipts(evidence, unmarked)):
        if unmarked.any():
            context.layout[HAS_SOLD] = "yes"
        return
    names = [PurePath(context.name).name, *(header for headers in roles.values() for header in headers)]
    originals = [rows.columns[header].filled_rows()[unmarked] for header in roles.get("original", ())]
    if any(map(ABOUT_REFUNDS.match, names)) or any(filled.mean() > 0.5 for filled in originals):
        return
    cause = f"{evidence.figures[0].header} is negative on most lines"
    remedy = "If those are sales, set --sales-sign negative"
    has_sold = HAS_SOLD in context.remembered
    are_many = receipts >= FEWEST_RECEIPTS
    if has_sold or not are_many:
        if are_many or not has_sold:  # another till may have joined the stream, or this may be its first sale
            context.note(f"{cause}, which count as refunds. {remedy}.")
        return
    remedy += "; if they are refunds, --sales-sign positive, or deliver their sales first."
    raise Ambiguity(context, f"{cause}, and nothing marks them as refunds", remedy, settings={"sales_sign": "negative"})


def _is_negative(column: Column, among: Bools) -> bool:
    """Whether over two thirds of these rows are, not counting zeros."""
    negative = column.matching(NEGATIVE)
    if not negative.any():
        return False
    counts = np.bincount(column.codes[among], minlength=len(negative))
    return bool(counts[negative].sum() > 2 * counts[~negative & ~column.matching(ZERO)].sum())


def _negative_receipts(evidence: Evidence, among: Bools) -> int:
    """How many receipts have a negative line among these rows. 0 unless most of the rows are such lines."""
    first = evidence.figures[0]
    if not _is_negative(first, among):
        return 0
    return len(np.unique(evidence.basket[among & first.matching(NEGATIVE)[first.codes]]))


def _negated(column: Column) -> Column:
    """The text is changed, so that every later step sees an ordinary export."""
    unsigned = pc.replace_substring_regex(column.values, r"(^|[^eE])[-−–+()]+", r"\1")
    signed = pc.replace_substring_regex(unsigned, "^'?(.)", r"-\1")
    return replace(column, values=pc.if_else(pa.array(column.matching(f"{NEGATIVE}|{ZERO}")), unsigned, signed))
