"""Reading a line's figures: its quantity and money, its discounts, and how much of it came back."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools
from basketd.reading.columns.choosing.options import DISCOUNT_ROLES, REFUND_ROLES, Options
from basketd.reading.columns.choosing.worth import is_takings
from basketd.reading.columns.roles import MINOR_UNITS, VALUES, Roles, key_of
from basketd.reading.columns.sale_lines import AsSold, LineKind, Lines
from basketd.reading.columns.values.numbers import Decimals, read_numbers
from basketd.reading.formats.cells import Column, distinct_pairs, with_text
from basketd.reading.formats.tables import LoadedTable
from basketd.sales.baskets import ONE, QUANTITY_PLACES

SHARE_PLACES = 12  # of a discount's rate


def with_figures(lines: Lines, sales: LoadedTable, options: Options, roles: Roles) -> Lines:
    """The lines with the numbers of the chosen columns. A sale whose number is unreadable is rejected."""
    columns = {header: sales.columns[header] for role in VALUES for header in roles.get(role, ())}
    for role in (*DISCOUNT_ROLES, *REFUND_ROLES, "returned"):
        blank = "-1" if role == "subtotal" else "0"
        columns |= {header: _with_blanks_as(blank, sales.columns[header]) for header in roles.get(role, ())}
    if lines.kinds is not None:  # a row of money off need not have a quantity, nor fill every column of money
        is_shared = lines.kinds == LineKind.BASKET_DISCOUNT
        discounts = np.flatnonzero(is_shared | (lines.kinds == LineKind.DISCOUNT))
        for header in roles.get("quantity", ()):
            columns[header] = with_text(columns[header], "1", rows=discounts)
        if is_shared.any():
            sales = replace(sales, keep=sales.keep | is_shared)
            for header in (*roles.get("price", ()), *roles.get("amount", ())):
                blanks = columns[header].rows_with(columns[header].sizes() == 0)
                columns[header] = with_text(columns[header], "0", rows=blanks[is_shared[blanks]])
    numbers = dict(zip(columns, read_numbers(sales, list(columns.values())), strict=True))

    def money(role: str) -> Decimals | None:
        if role not in roles:
            return None
        header = roles[role][0]
        in_cents = re.search(rf"(?i)[\W_]{MINOR_UNITS}\W*$", header) or (options.system and options.system.minor_units)
        return numbers[header]._replace(exponents=numbers[header].exponents - 2) if in_cents else numbers[header]

    lines = replace(
        lines,
        quantity=numbers[roles["quantity"][0]] if "quantity" in roles else None,
        price=money("price"),
        amount=money("amount"),
        discount=money("discount"),
        order_discount=money("order_discount"),
        subtotal=money("subtotal"),
        line_refund=money("line_refund"),
        order_refund=money("order_refund"),
        order_total=money("order_total"),
    )
    if "discount_rate" in roles:
        header = roles["discount_rate"][0]
        lines = replace(lines, share_paid=_share_paid(sales, columns[header], sales.columns[header], numbers[header]))
    for header in sorted(roles.get("returned", ()), key=_is_paid_back):
        lines = _less_returned(lines, numbers[header], is_paid_back=_is_paid_back(header))
    if any(map(is_takings, (*roles.get("price", ()), *roles.get("amount", ())))):
        find_refunds = _with_refunds_by_their_money if lines.quantity else _with_refunds_by_their_receipts
        lines = find_refunds(lines, sales.keep if lines.kinds is None else sales.keep & (lines.kinds == LineKind.SALE))
    return _with_refunds_negative(lines, sales.keep)


def _with_blanks_as(number: str, column: Column) -> Column:
    """A column of figures that may be left blank, and without any per cent signs."""
    values = pc.replace_substring_regex(column.values, r"\s*%$", "")
    return replace(column, values=pc.replace_substring_regex(values, "^-?$", number))


def _share_paid(sales: LoadedTable, column: Column, written: Column, rate: Decimals) -> Decimals:
    """A rate is in per cent, unless nothing says so and none is above 1."""
    whole = 10**SHARE_PLACES
    units = np.abs(rate.in_units(SHARE_PLACES))
    says_percent = re.search("(?i)%|percent|pct", column.header) or written.matching("%").any()
    if says_percent or (units[column.used(sales.keep)] > whole).any():
        units //= 100
    sales.reject(column, units > whole, "is more than 100%")
    return Decimals.of_units(whole - units.clip(max=whole), SHARE_PLACES, rate.codes)


def _is_paid_back(header: str) -> bool:
    """What was cancelled was never sold, so it is no refund."""
    return "cancel" not in key_of(header)


def _less_returned(lines: Lines, returned: Decimals, *, is_paid_back: bool) -> Lines:
    """A sale's own row may say how much of it came back. What is left counts, with its share of the money."""
    assert lines.quantity is not None
    back = np.abs(returned.in_units(QUANTITY_PLACES))
    if not back.any():
        return lines
    first, second, codes = distinct_pairs(lines.quantity.codes, returned.codes, len(back))
    ordered = lines.quantity.in_units(QUANTITY_PLACES)[first]
    left = np.where(ordered > 0, np.maximum(ordered - back[second], 0), ordered)
    share = np.divide(left, ordered, out=np.ones(len(left)), where=ordered > 0)
    if is_paid_back:
        lines = replace(lines, as_sold=lines.as_sold or AsSold(lines.quantity, lines.amount, lines.discount))
    else:
        lines = _marked(lines, (share == 0)[codes], LineKind.VOID)
    return replace(
        lines,
        quantity=Decimals.of_units(left, QUANTITY_PLACES, codes),
        amount=lines.amount and _scaled(lines.amount, share, codes),
        discount=lines.discount and _scaled(lines.discount, share, codes),
    )


def _marked(lines: Lines, rows: Array, kind: Array | LineKind) -> Lines:
    kinds = np.zeros(len(lines.numbers), np.uint8) if lines.kinds is None else lines.kinds
    kinds[rows] = kind
    return replace(lines, kinds=kinds)


def _scaled(money: Decimals, shares: Array, share_codes: Array) -> Decimals:
    first, second, codes = distinct_pairs(money.codes, share_codes, len(shares))
    units = np.rint(money.in_units(QUANTITY_PLACES)[first] * shares[second]).astype(np.int64)
    return Decimals.of_units(units, QUANTITY_PLACES, codes)


def _with_refunds_by_their_money(lines: Lines, keep: Bools) -> Lines:
    """Some tills keep a refund's quantity positive. Unlike a coupon, it gives back just what its item sells for."""
    money, quantity = lines.amount or lines.price, lines.quantity
    if quantity is None or money is None or money.mantissas.min(initial=0) >= 0 or (quantity.mantissas < 0).any():
        return lines
    is_sale = keep & (quantity.mantissas > 0)[quantity.codes]
    negative = np.flatnonzero(is_sale & (money.mantissas < 0)[money.codes])
    is_suspect = np.zeros(len(lines.item.values), bool)
    is_suspect[lines.item.codes[negative]] = True
    positive = np.flatnonzero(is_sale & is_suspect[lines.item.codes] & (money.mantissas > 0)[money.codes])

    def item_and_price(rows: Array) -> Array:
        cents = np.abs(money.in_units(QUANTITY_PLACES))[money.codes[rows]] * (100 / ONE)
        if lines.amount:
            cents /= quantity.in_units(QUANTITY_PLACES)[quantity.codes[rows]].clip(min=1) / ONE
        return np.asarray(lines.item.codes[rows] + 1j * np.rint(cents))

    refunds = negative[np.isin(item_and_price(negative), item_and_price(positive))]
    return _marked(lines, refunds, LineKind.REFUND) if len(refunds) else lines


def _with_refunds_by_their_receipts(lines: Lines, keep: Bools) -> Lines:
    """Without quantities, a receipt that only pays money out is a refund. A coupon has a sale beside it.

    A line brings its item back if its money is what that sells for. Any other may be for a part, and is money alone.
    """
    money = lines.amount or lines.price
    if money is None or money.mantissas.min(initial=0) >= 0:
        return lines
    units = money.in_units(QUANTITY_PLACES)[money.codes] * keep
    receipts = lines.basket.codes if isinstance(lines.basket, Column) else lines.basket
    sold = np.flatnonzero(units > 0)
    refunds = np.flatnonzero((units < 0) & ~np.isin(receipts, receipts[sold]))
    if not len(refunds):
        return lines
    items = lines.item.codes
    sold = sold[np.isin(items[sold], items[refunds])]
    is_whole = np.isin(items[refunds] - 1j * units[refunds], items[sold] + 1j * units[sold])
    return _marked(lines, refunds, np.where(is_whole, LineKind.REFUND, LineKind.DISCOUNT))


def _with_refunds_negative(lines: Lines, keep: Bools) -> Lines:
    """Some tills give a refund a negative quantity and a negative price, or a positive amount. It must not earn."""
    money = lines.amount or lines.price
    if lines.quantity is None or money is None or lines.quantity.mantissas.min(initial=0) >= 0:
        return lines
    returned = np.flatnonzero((lines.quantity.mantissas < 0)[lines.quantity.codes] & keep)
    signs = np.sign(money.mantissas[money.codes[returned]])
    earning = returned[signs > 0 if lines.amount else signs < 0]
    if not len(earning) or len(earning) < np.count_nonzero(signs):  # it is not how this till writes them
        return lines
    costs_money = np.zeros(len(lines.item.values), bool)  # a coupon, whose reversal does earn
    sold = (lines.quantity.mantissas > 0)[lines.quantity.codes] & keep
    costs_money[lines.item.codes[sold & (money.mantissas < 0)[money.codes]]] = True
    earning = earning[~costs_money[lines.item.codes[earning]]]
    return _marked(
        lines, earning if lines.kinds is None else earning[lines.kinds[earning] == LineKind.SALE], LineKind.REFUND
    )
