"""Which products are variants of one range, such as the flavours of a yoghurt."""

from collections import Counter, defaultdict

import numpy as np

from basketd.analysis.bundles.assortment import Assortment
from basketd.dataset.catalog import NO_GROUP
from basketd.numeric.arrays import Int32s

PRICE_GAP = 1.5  # the dearer of two variants costs at most so many times the other
NAMES_SAMPLED = 200


def find_variants(assortment: Assortment, groups: Int32s | None, codes: list[int]) -> dict[int, set[int]]:
    """For each of these products, its variants among them, and itself.

    Variants cost about the same, are not in different groups, and share half the words of their names. For products
    without names, the group stands for the name. Where groups have subgroups, one name in one subgroup is a range at
    any price, as milk is by the pint and by the gallon.
    """
    name = assortment.catalog.plain_name
    sample = [_words(name(code)) for code in assortment.codes[:NAMES_SAMPLED].tolist()]
    uses = Counter(word for words in sample for word in words)
    empty_words = {word for word, count in uses.items() if 2 * count > len(sample)}  # "Acme", "Product"
    group = {code: NO_GROUP if groups is None else int(groups[code]) for code in codes}
    marks = {code: _words(name(code)) - empty_words or {group[code]} - {NO_GROUP} for code in codes}
    price = dict(zip(codes, assortment.unit_prices(np.array(codes, np.int64)).tolist(), strict=True))

    has_types = len(assortment.catalog.kinds) > 1

    def is_one_type(one: int, other: int) -> bool:
        return has_types and marks[one] == marks[other] and group[one] == group[other] != NO_GROUP

    def are_variants(one: int, other: int, shared: int) -> bool:
        return (
            2 * shared >= (min if shared > 1 else max)(len(marks[one]), len(marks[other]))
            and (group[one] == group[other] or NO_GROUP in (group[one], group[other]))
            and (is_one_type(one, other) or price[other] / PRICE_GAP <= price[one] <= price[other] * PRICE_GAP)
        )

    variants = {code: {code} for code in codes}
    marked: dict[object, list[int]] = defaultdict(list)
    for code in codes:
        shared: Counter[int] = Counter()
        for mark in marks[code]:
            shared.update(marked[mark])
            marked[mark].append(code)
        needed = 1 if len(marks[code]) <= 2 else 2
        for other, count in shared.items():
            if count >= needed and are_variants(code, other, count):
                variants[code].add(other)
                variants[other].add(code)
    return variants


def _words(name: str) -> set[str]:
    """Sizes, codes and the shortest words say nothing of what a thing is."""
    if name.isdigit():
        return set()
    words = (word.strip(",.;:()-/") for word in name.casefold().split())
    return {word for word in words if len(word) > 2 and not any(map(str.isdigit, word))}
