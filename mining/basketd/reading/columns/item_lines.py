"""A table with an item a line, as tills and web shops export it. Its basket's columns are chosen by now.

The steps: choose the item's columns, sort out the rows that are no sales, choose the money, and read the cells.
"""

import re
import shlex
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array
from basketd.reading.columns.basket_fields import about_baskets, receipt_codes
from basketd.reading.columns.baskets.unnamed_tills import check_no_unnamed_till
from basketd.reading.columns.choosing.figures import Figures
from basketd.reading.columns.choosing.goods import choose_goods, name_column, with_names_for_blanks
from basketd.reading.columns.choosing.guessing import COUNT, DATE, MONEY
from basketd.reading.columns.choosing.options import Options
from basketd.reading.columns.choosing.worth import choose_money, choose_quantity, choose_refund, is_takings
from basketd.reading.columns.line_figures import with_figures
from basketd.reading.columns.lines import sales_in
from basketd.reading.columns.prices import price_list_for
from basketd.reading.columns.roles import VALUES, Roles, as_columns, columns_flag, folded
from basketd.reading.columns.rows.row_kinds import RowKinds
from basketd.reading.columns.rows.signs import check_sign, with_sales_positive
from basketd.reading.columns.rows.sorting import NEGATIVE
from basketd.reading.columns.rows.statuses import Evidence
from basketd.reading.columns.sale_lines import LineKind, Lines
from basketd.reading.columns.values.ids import id_column
from basketd.reading.context import ReadContext, quoted
from basketd.reading.formats.cells import normalised
from basketd.reading.formats.tables import LazyTable, LoadedTable
from basketd.reading.questions import Ambiguity
from basketd.settings.reading import UNUSED

HINTS = {  # by role: what a header may hold, and what its cells look like
    "price": ("price|preis|prix|precio|^rate$", MONEY),
    "quantity": ("qty|quantity|menge|weight|ofitems", COUNT),
    "time": ("^(?!.*(cancel|due|expir|birth)).*(date|datum|fecha|time)", DATE),
}


def item_lines(table: LazyTable, rows: LoadedTable, options: Options, roles: Roles, row_kinds: RowKinds) -> Lines:
    """`roles` are those that describe the basket."""
    roles = roles | choose_goods(rows, options, roles.get("basket")) | choose_quantity(rows, options)
    name = name_column(rows, roles)
    item_parts = [rows.columns[header] for header in roles["item"]]
    known_by_name = np.zeros(0, np.intp)
    if len(item_parts) == 1:
        item_parts[0], known_by_name = with_names_for_blanks(item_parts[0], name, rows.keep)
    if options.system:  # its description says which rows are no sales
        known_by_name = known_by_name[:0]
    basket = receipt_codes(rows, roles)
    signed = [*roles.get("quantity", ()), *(options.filled("amount", rows) + options.filled("price", rows) + [()])[0]]
    evidence = Evidence(basket, item_parts[0], [rows.columns[header] for header in signed], known_by_name)
    is_signed = "quantity" in roles or any(map(is_takings, signed))  # a margin may be negative for any sale
    if is_signed:
        evidence = with_sales_positive(rows, options, roles, evidence, row_kinds.headers)
    kinds = row_kinds.sort(rows, evidence)
    if is_signed:
        check_sign(rows, roles, evidence, kinds)

    sales = sales_in(rows, kinds)
    (quantity,) = roles.get("quantity", [None])
    figures = Figures(sales, basket, item_parts[0], quantity)
    roles |= choose_money(sales if sales.keep.any() else rows, options, figures)
    refund_roles = {role for role in ("line_refund", "order_refund") if options[role]}
    if refund_roles and (refund_roles & options.settled or not _has_refund_lines(sales, roles, kinds)):
        roles |= choose_refund(sales, options, figures, roles)
    rows.context.layout["columns"] = str(as_columns(roles))
    _check_unused(rows.context, table, options, roles)
    check_no_unnamed_till(rows.context, table, options, roles)
    _check_one_currency(sales, options)

    lines = about_baskets(rows, roles, id_column(sales, item_parts), kinds, options.system)
    categories = tuple(normalised(rows.columns[header]) for header in roles.get("category", ()))
    return with_figures(replace(lines, name=name, categories=categories), sales, options, roles)


def _has_refund_lines(sales: LoadedTable, roles: Roles, kinds: Array | None) -> bool:
    """Whether the file says which items came back. A sum that was refunded then tells nothing more."""
    if "returned" in roles or (kinds is not None and (kinds == LineKind.REFUND).any()):
        return True
    figures = [sales.columns[header] for role in VALUES for header in roles.get(role, ())]
    return any(column.matching(NEGATIVE)[column.used(sales.keep)].any() for column in figures)


def _check_one_currency(sales: LoadedTable, options: Options) -> None:
    for (header,) in options["currency"][:1] if not price_list_for(sales.context, has_own_money=True) else ():
        column = sales.columns[header]
        used = column.values.filter(pa.array(column.used(sales.keep) & (column.sizes() > 0)))
        if len(currencies := pc.utf8_upper(used).unique().to_pylist()) > 1:
            cause = f"it mixes currencies: {header} is {quoted(currencies[0])} and {quoted(currencies[1])}"
            rule = shlex.quote(f"{header}!={currencies[0]}")
            raise sales.context.error(cause, f"Export it in one currency, or keep to one with --leave-out {rule}.")


def _check_unused(context: ReadContext, table: LazyTable, options: Options, roles: Roles) -> None:
    """Without a price, a quantity or a time the file still reads, but counts for something else.

    So a header that was nearly understood is asked about, if its cells look the part. Once a stream has begun without
    it, it is only named.
    """
    used = set(options.headers())
    for role, (hint, cell) in HINTS.items():
        if role in roles or role in options.settled or (role != "time" and "amount" in roles):
            continue
        for header in [each for each in table.header if each not in used and re.search(hint, folded(each))][:1]:
            at = table.header.index(header)
            cells = [text.strip() for row in table.sample for text in row[at : at + 1] if text.strip()]
            remedy = f"If it is the {role}, set {columns_flag(role, header)}"
            if cells and not options.earlier and all(re.fullmatch(cell, text) for text in cells):
                cause = f"no column is recognised as the {role}, but {quoted(header)} looks like one"
                raise Ambiguity(
                    context, cause, f"{remedy}; if not, {columns_flag(role, UNUSED)}.", columns={role: header}
                )
            context.note(f"{quoted(header)} was not used. {remedy}.")
