"""From many true sets to a list in which each row is news."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

ROWS_OF_AN_ITEM = 2
ROWS_OF_A_RANGE = 3
NEARLY_ALL = 0.75

Variants = dict[int, set[int]]
"""Each item's variants, with the item itself."""


@dataclass
class Row:
    position: int  # among the sets offered
    items: set[int]  # without the required ones
    is_one_range: bool
    variants: list[int] = field(default_factory=list)  # items of the sets that share this row, the best first


def whole_stories(sets: list[list[int]], supports: list[int]) -> list[int]:
    """The positions of the sets, but for one whose baskets, beyond doubt, nearly all hold a larger one of them."""
    in_larger: dict[frozenset[int], int] = defaultdict(int)
    for members, support in zip(sets, supports, strict=True):
        for left_out in members if len(members) > 2 else ():
            part = frozenset(members) - {left_out}
            in_larger[part] = max(in_larger[part], support)
    needed = [NEARLY_ALL * support + math.sqrt(support) for support in supports]
    return [position for position, members in enumerate(sets) if in_larger[frozenset(members)] < needed[position]]


def choose_rows(sets: Iterable[list[int]], variants: Variants, required: frozenset[int]) -> list[Row]:
    """Go through the sets, best first. One that only swaps an earlier row's items for their variants joins that row.

    Another gets a row, unless an item or its range has had its share of rows, or it repeats a row's pair of items.
    Required items are in every row, so they count for neither.
    """
    rows: list[Row] = []
    rows_with: dict[int, list[Row]] = defaultdict(list)
    rows_like: dict[int, list[Row]] = defaultdict(list)  # those with the item or a variant of it
    row_of_range: dict[int, Row] = {}  # for the items and variants of rows that stay within one range
    for position, members in enumerate(sets):
        items = [code for code in members if code not in required]
        offered = Row(position, set(items), is_one_range=_is_one_range(items, variants))
        if not items:  # the required items by themselves lie within every other set
            if rows:
                continue
            return [offered]
        alike = [row for row in rows_like[items[0]] if _are_alike(row, offered, variants)]
        if offered.is_one_range:
            alike += [row_of_range[code] for code in items if code in row_of_range]
        if alike:
            row = alike[0]
            row.variants += [code for code in items if code not in row.items and code not in row.variants]
        elif all(_has_room(rows_with[code], rows_like[code], offered, len(required)) for code in items):
            row = offered
            rows.append(row)
            for code in items:
                rows_with[code].append(row)
            for code in set().union(*(variants[code] for code in items)):
                rows_like[code].append(row)
        else:
            continue
        if row.is_one_range:
            for code in items:
                row_of_range.setdefault(code, row)
    return rows


def _is_one_range(items: list[int], variants: Variants) -> bool:
    return len(items) > 1 and any(variants[code].issuperset(items) for code in items)


def _are_alike(one: Row, other: Row, variants: Variants) -> bool:
    """Whether each item of either has a variant in the other."""
    sides = ((one.items, other.items), (other.items, one.items))
    return all(not variants[code].isdisjoint(there) for here, there in sides for code in here)


def _has_room(of_item: list[Row], of_range: list[Row], offered: Row, required: int) -> bool:
    repeats_a_pair = any(len(row.items & offered.items) + required > 1 for row in of_item)
    return len(of_item) < ROWS_OF_AN_ITEM and len(of_range) < ROWS_OF_A_RANGE and not repeats_a_pair
