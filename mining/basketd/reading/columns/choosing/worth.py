"""Choosing the columns that say what a line is worth: its money after discounts and, given the choice, before tax."""

import re

import numpy as np

from basketd.numeric.arrays import Array
from basketd.reading.columns.choosing import price_evidence
from basketd.reading.columns.choosing.figures import CONVINCING, Figures, Finding, Scope, agree
from basketd.reading.columns.choosing.options import DISCOUNT_ROLES, Options
from basketd.reading.columns.roles import RANKS, Roles, columns_flag, key_of, rank_of
from basketd.reading.context import ReadContext, listed
from basketd.reading.formats.tables import LoadedTable
from basketd.reading.questions import Ambiguity

PER_UNIT = re.compile("unit|each|peritem|einzel")  # a header that leaves no doubt
OFTEN_FOR_THE_LINE = re.compile("net|gross|final|discounted")
PROFIT = re.compile("profit|margin")
FIGURE_OR_BLANK = r"^(?:-?|\W*[A-Z]{0,3}\W*\d[\d.,'’ ]*\D{0,4})$"
OVERRULING = 4  # examples that outweigh the stream's earlier files


def choose_quantity(rows: LoadedTable, options: Options) -> Roles:
    roles = {role: found[0] for role in ("quantity", "returned") if (found := options.filled(role, rows))}
    if "returned" not in options.settled and "returned" in roles:  # some systems count refunded and cancelled apart
        roles["returned"] = tuple(header for (header,) in options.filled("returned", rows))
    if "quantity" not in roles and (earlier := options.as_earlier("quantity", options["quantity"])):
        roles["quantity"] = earlier
    return roles if "quantity" in roles else {}


def choose_money(rows: LoadedTable, options: Options, figures: Figures) -> Roles:
    """The amount or the price, and a discount if it has yet to come off."""
    named = [role for role in ("amount", "price") if role in options.settled and options[role]]
    roles: Roles
    if named:
        roles = {named[0]: (options.filled(named[0], rows) or options[named[0]])[0]}
    else:
        roles = _price_or_amount(rows, options, figures)
    if not roles:
        return roles
    ((role, (header,)),) = roles.items()
    for off in DISCOUNT_ROLES:
        if off in options.settled and (filled := options.filled(off, rows)):
            roles[off] = filled[0]
    wants_gross = bool(named) and "gross" in key_of(header)
    if len(roles) == 1 and _is_before_discounts(header) and not wants_gross:
        roles |= _discounts(rows, options, figures, header, is_per_unit=role == "price")
    return roles


def choose_refund(rows: LoadedTable, options: Options, figures: Figures, chosen: Roles) -> Roles:
    """The column of money that was given back on a line, or else on a whole order with that of what had been paid."""
    money = (*chosen.get("price", ()), *chosen.get("amount", ()))
    if not money:
        return {}
    is_takings_before_refunds = is_takings(money[0]) and "net" not in key_of(money[0])
    for header, *_ in options.filled("line_refund", rows):
        if "line_refund" in options.settled:
            return {"line_refund": (header,)}
        is_open = is_takings_before_refunds and "order_refund" not in options.settled
        if is_open and rows.columns[header].matching(FIGURE_OR_BLANK).all():
            is_known = rank_of("order_refund", header) is None or options.earlier.get("line_refund") == header
            if is_known or figures.varies_in_baskets(header):
                return {"line_refund": (header,)}

    def of_the_order(role: str) -> list[str]:
        headers = [header for (header, *_) in options.filled(role, rows) if header not in money]
        if role in options.settled:
            return headers
        numeric = [header for header in headers if rows.columns[header].matching(FIGURE_OR_BLANK).all()]
        return [each for each in numeric if not figures.varies_in_baskets(each)]

    refunds = of_the_order("order_refund")
    if not refunds or not rows.columns[refunds[0]].matching("[1-9]").any():
        return {}
    if "order_refund" not in options.settled and not is_takings_before_refunds:
        return {}
    roles: Roles = {"order_refund": (refunds[0],)}
    if totals := of_the_order("order_total"):
        roles["order_total"] = (totals[0],)
    return roles


def is_takings(header: str) -> bool:
    """Whether a column holds what customers pay. A margin or a utility may be negative for a sale."""
    is_known = rank_of("price", header) is not None or rank_of("amount", header) is not None
    return is_known and not PROFIT.search(key_of(header)) and "utilit" not in key_of(header)


def _is_before_discounts(header: str) -> bool:
    """A price is, unless it is called net. An amount is only if it is called gross. A cost or a margin is neither."""
    is_price = rank_of("price", header) not in (None, 0)
    return not PROFIT.search(key_of(header)) and (is_price or "gross" in key_of(header))


def _price_or_amount(rows: LoadedTable, options: Options, figures: Figures) -> Roles:
    def filled(*roles: str) -> list[str]:
        return [choice[0] for role in roles for choice in options.filled(role, rows)]

    amounts, prices, discounts = filled("amount"), filled("price"), filled("discount")
    if not amounts and not prices:  # blanks are bad rows if the stream has had money there, or in a lone row
        for role in ("amount", "price"):
            if options[role] and (len(rows.keep) == 1 or options.as_earlier(role, options[role])):
                return {role: options.as_earlier(role, options[role]) or options[role][0]}
        return {}
    if options.earlier.get("price") in prices and not figures.has_baskets_of_several_lines:
        amounts = []  # here a receipt's total would look like a line's
    totals = amounts + filled("order_total")
    amounts = _without_receipts_totals(rows.context, figures, amounts, prices, extras=filled("tax"))
    totals = [header for header in totals if header not in amounts]
    if not figures.has_quantities:
        _check_is_no_quantity(rows.context, options, figures, amounts, prices)
    per_line, per_unit = _by_scope(rows.context, options, figures, amounts, prices, totals)
    header = _best(rows.context, options, figures, per_line or per_unit, parts=discounts + filled("tax"))
    if PROFIT.search(key_of(header)) and header not in options.earlier.values():
        _note_profit(rows.context, figures, header, per_line, per_unit)
    for lower in per_line:
        if any(np.nansum(figures[off]) and _differ_by(figures, header, lower, off) for off in discounts):
            return {"amount": (lower,)}
    if header in amounts and discounts and rank_of("amount", header) != 0 and np.nansum(figures[discounts[0]]):
        for price in per_unit:
            if _is_before_discounts(price) and figures.is_product(header, price, extras=[]):
                return {"price": (price,)}  # the amount adds nothing to it, so the discount has yet to come off
    if header in prices and per_line:
        rows.context.note(f"{header} grows with the quantity, so it was taken for the whole line.")
    elif header in amounts and not per_line:
        rows.context.note(f"{header} is the same for an item whatever the quantity, so it was taken for one unit.")
    return {"amount" if per_line else "price": (header,)}


def _note_profit(context: ReadContext, figures: Figures, profit: str, per_line: list[str], per_unit: list[str]) -> None:
    """Of several columns of takings the lowest is offered, which is after discounts and before tax."""
    flag = f"{columns_flag('price', 'HEADER')} or {columns_flag('amount', 'HEADER')}, if the file has such a column"
    for role, headers in (("price", per_unit), ("amount", per_line)):
        if takings := list(filter(is_takings, headers)):
            flag = columns_flag(role, min(takings, key=lambda header: np.nansum(figures[header])))
    context.note(f"The money that is counted is {profit}, not takings. To count takings, set {flag}.")


def _without_receipts_totals(
    context: ReadContext, figures: Figures, amounts: list[str], prices: list[str], extras: list[str]
) -> list[str]:
    """Nor is a Total of any use that only adds the `extras`, tax and shipping, to quantity × price."""
    totals = []
    for header in amounts:
        others = [other for other in amounts + prices if other != header and not figures.is_once_in_each_basket(other)]
        is_bare_total = rank_of("amount", header) == len(RANKS["amount"]) - 1
        is_lone_and_constant = is_bare_total and not others and not prices and figures.is_constant_in_baskets(header)
        has_extras = is_bare_total and any(figures.is_product(header, price, extras) for price in prices[:1] if extras)
        if is_lone_and_constant or has_extras or figures.is_for_the_receipt(header, prices or others):
            totals.append(header)
    rest = [header for header in amounts if header not in totals]
    if totals and not rest and not prices:
        cause = f"{totals[0]} does not vary within a basket, so it may be the receipt's total"
        remedy = f"If so, set {columns_flag('amount', 'none')}; if not, {columns_flag('amount', totals[0])}."
        raise Ambiguity(context, cause, remedy, columns={"amount": "none"})
    return rest


def _check_is_no_quantity(
    context: ReadContext, options: Options, figures: Figures, amounts: list[str], prices: list[str]
) -> None:
    """In several languages, the word for a quantity is translated as `Amount`."""
    for header in amounts if prices else ():
        values, price = figures[header], figures[prices[0]]
        priced = (values > 0) & (price > 0)
        values, price = values[priced], price[priced]
        is_count = (values % 1 == 0).all() and 2 * np.count_nonzero((values < 100) & (values % price > 0)) > len(values)
        if key_of(header) in ("amount", "amt") and is_count and options.earlier.get("amount") != header:
            cause = f"{header} holds whole numbers beside a price, so it may be the quantity"
            remedy = f"If so, set {columns_flag('quantity', header)}; if not, {columns_flag('amount', header)}."
            raise Ambiguity(context, cause, remedy, columns={"quantity": header})


def _by_scope(
    context: ReadContext, options: Options, figures: Figures, amounts: list[str], prices: list[str], totals: list[str]
) -> tuple[list[str], list[str]]:
    """The columns that are for the whole line, and those for a unit. The figures overrule the names."""
    per_line: list[str] = []
    per_unit: list[str] = []
    for header in amounts + prices:
        named = Scope.LINE if header in amounts else Scope.UNIT
        earlier = {options.earlier.get("amount"): Scope.LINE, options.earlier.get("price"): Scope.UNIT}.get(header)
        found = Finding(Scope.UNIT, OVERRULING)
        if not PER_UNIT.search(key_of(header)):
            others = [other for other in amounts + prices if other != header]
            found = figures.scope(header, others, [other for other in others if other in prices and header in prices])
            if not amounts and header == prices[0] and figures.has_quantities:
                if found.examples < CONVINCING and any(figures.adds_up_to(header, total) for total in totals):
                    found = Finding(Scope.LINE, CONVINCING)
                if earlier is None or price_evidence.was_guessed(context, header):
                    found = price_evidence.with_earlier_files(context, figures, header, found)
                    earlier = None
        scope = found.scope if found.examples >= (OVERRULING if earlier else CONVINCING) else earlier
        if scope is None and not amounts and header == prices[0]:
            _check_is_per_unit(context, figures, header, found)
        (per_line if (scope or named) is Scope.LINE else per_unit).append(header)
    return per_line, per_unit


def _check_is_per_unit(context: ReadContext, figures: Figures, header: str, found: Finding) -> None:
    """The best price, where the figures are too few to decide."""
    is_open = found.scope is Scope.UNKNOWN and OFTEN_FOR_THE_LINE.search(key_of(header))
    if found.scope is Scope.LINE or (is_open and (figures.quantities != 1).any()):
        remedy = f"For the line, set {columns_flag('amount', header)}; for a unit, {columns_flag('price', header)}."
        cause = f"{header} could be for one unit or for the whole line"
        raise Ambiguity(context, cause, remedy, columns={"amount": header})


def _best(context: ReadContext, options: Options, figures: Figures, headers: list[str], parts: list[str]) -> str:
    """By name. Of equals, the lower if a tax or a discount is the difference, as with Subtotal and Total."""

    def rank(header: str) -> tuple[int | None, int | None]:
        return rank_of("amount", header), rank_of("price", header)

    for role in ("amount", "price"):
        if options.earlier.get(role) in headers:
            return options.earlier[role]
    best = next((header for header in headers if 0 in rank(header)), headers[0])
    rivals = [header for header in headers if rank(header) == rank(best)]
    lowest = min(rivals, key=lambda header: np.nansum(figures[header]))
    for other in rivals:
        if other != lowest and not any(_differ_by(figures, other, lowest, part) for part in (None, *parts)):
            role = "price" if rank_of("amount", best) is None else "amount"
            remedy = f"Say which, like {columns_flag(role, best)}."
            raise Ambiguity(context, f"{listed(rivals)} could each be the {role}", remedy, columns={role: best})
    return lowest


def _differ_by(figures: Figures, higher: str, lower: str, part: str | None) -> bool:
    difference = np.nan_to_num(figures[higher] - figures[lower])
    return higher != lower and bool(agree(difference, np.nan_to_num(figures[part]) if part else difference * 0).all())


def _discounts(rows: LoadedTable, options: Options, figures: Figures, price: str, *, is_per_unit: bool) -> Roles:
    """The column that lowers each line, and the one that lowers the whole basket."""
    roles: Roles = {}
    for role in ("discount", "discount_rate", "order_discount"):
        for (header,) in options.filled(role, rows) if role not in options.settled else ():
            column = rows.columns[header]
            used = column.used(rows.keep)
            if not column.matching(FIGURE_OR_BLANK)[used].all() or not column.matching("[1-9]")[used].any():
                continue  # it holds codes or flags, or no discount
            discounted = figures[header] > 0
            if is_per_unit and figures.lowers(price, discounted):
                continue
            found = role
            if column.matching("%").any() or options.earlier.get("discount_rate") == header:
                found = "discount_rate"
            elif role == "discount":
                if header not in options.earlier.values() and not column.matching(r"[^\d.,]").any():
                    worths = figures[price] * (figures.quantities if is_per_unit else 1)
                    _check_is_money(rows.context, header, figures[header][discounted], worths[discounted])
                is_for_order = figures.repeats_in_baskets(header) or figures.is_once_in_each_basket(header)
                if is_for_order or options.earlier.get("order_discount") == header:
                    found = "order_discount"
            if found == "order_discount" or not roles.keys() & {"discount", "discount_rate"}:
                roles.setdefault(found, (header,))
    return roles


def _check_is_money(context: ReadContext, header: str, discounts: Array, worths: Array) -> None:
    """A bare `Discount` of 0.1 or of 10 may be a rate."""
    if not len(discounts):
        return
    is_round = agree(discounts * 100, np.round(discounts * 20) * 5).all() and discounts.max() < 1
    is_percent = (discounts % 5 == 0).all() and discounts.max() <= 100
    if re.search("amount|value", key_of(header)) or not (is_round or is_percent or (discounts > worths + 0.01).any()):
        return
    as_rate, as_money = (columns_flag(role, header) for role in ("discount_rate", "discount"))
    is_rate = (discounts > worths / 2).any() or (is_round and (discounts < worths / 20).all())
    cause = f"{header} could be money or a rate"
    likeliest = {"discount_rate" if is_rate else "discount": header}
    raise Ambiguity(context, cause, f"For money, set {as_money}; for a rate, {as_rate}.", columns=likeliest)
