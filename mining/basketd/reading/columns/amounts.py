"""A column called Amount, Total or Margin may not hold what a line is worth. Where the rows suggest that, ask."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from basketd.reading.columns.roles import Roles, candidates, columns_flag, key_of
from basketd.reading.formats.grids import Grid, Rows

LEAST_EXAMPLES = 3


class Line(NamedTuple):
    """A row of the sample. Its figures are only compared with each other; None stands for a blank or a lack."""

    basket: tuple[str, ...]
    item: tuple[str, ...]
    amount: float | None
    quantity: float | None
    price: float | None


def check_amounts(rows: Rows, roles: Roles, grid: Grid) -> None:
    report = rows.report
    if "amount" not in roles or "basket" not in roles or "amount" in report.reading.named:
        return
    (header,) = roles["amount"]
    is_settled = f",amount={header}," in f"{report.earlier('columns')},"  # a small file must not unsettle it
    lines = [] if is_settled else _sample(grid, roles)
    if _repeats_in_every_basket(rows, roles) or _is_basket_total(lines):
        cause, other = "does not vary within a basket, so it may be the receipt's total", ("amount", "none")
    elif _is_per_unit(lines):
        cause, other = "is the same for an item whatever the quantity, so it may be per unit", ("price", header)
    elif key_of(header) in ("amount", "amt") and "quantity" not in roles and _is_count(lines):
        cause, other = "holds whole numbers beside a price, so it may be the quantity", ("quantity", header)
    else:
        return
    raise report.error(
        f"{header} {cause}", f"If so, set {columns_flag(*other)}; if not, {columns_flag('amount', header)}."
    )


def _sample(grid: Grid, roles: Roles) -> list[Line]:
    def cells(row: list[str], headers: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(row[grid.header.index(header)].strip() for header in headers)

    figures = roles["amount"], roles.get("quantity", ()), tuple(candidates("price", grid.header)[:1])
    return [
        Line(cells(row, roles["basket"]), cells(row, roles["item"]), *(_roughly(cells(row, each)) for each in figures))
        for row in grid.sample
        if len(row) >= len(grid.header) and any(cells(row, roles["item"]))
    ]


def _roughly(cells: tuple[str, ...]) -> float | None:
    found = re.search(r"\d{1,15}(?:[.,]\d+)?", "".join(cells))
    return float(found[0].replace(",", ".")) if found else None


def _repeats_in_every_basket(rows: Rows, roles: Roles) -> bool:
    basket, amount = (rows.columns[roles[role][0]].codes for role in ("basket", "amount"))
    same_basket = (basket[1:] == basket[:-1]) & rows.keep[1:] & rows.keep[:-1]
    amounts = amount[1:][same_basket]
    return np.array_equal(amounts, amount[:-1][same_basket]) and len(np.unique(amounts)) >= LEAST_EXAMPLES


def _is_basket_total(lines: list[Line]) -> bool:
    """After a basket's first line it is repeated or left blank, although the lines differ in worth."""
    pairs = [(above, line) for above, line in pairwise(lines) if above.basket == line.basket]
    worths = [[round((line.quantity or 1) * (line.price or 0), 2) for line in pair] for pair in pairs]
    return all(line.amount in (above.amount, None) for above, line in pairs) and any(a != b for a, b in worths)


def _is_per_unit(lines: list[Line]) -> bool:
    sold = defaultdict(list)
    for line in lines:
        if line.quantity and line.amount:
            sold[line.item].append(line)
    varied = [each for each in sold.values() if len({line.quantity for line in each}) > 1]
    steady = sum(len({line.amount for line in each}) == 1 for each in varied)
    return steady >= 2 and 2 * steady > len(varied)


def _is_count(lines: list[Line]) -> bool:
    priced = [(line.amount, line.price) for line in lines if line.amount and line.price]
    return all(amount.is_integer() for amount, _ in priced) and 2 * sum(a < 100 and a % p > 0 for a, p in priced) > len(
        priced
    )
