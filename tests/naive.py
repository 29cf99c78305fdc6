"""The definitions, by brute force. A basket is a dict from item to utility, and an itemset is a sorted tuple."""

from itertools import combinations


def subsets_of(items, smallest=0):
    items = sorted(items)
    return [subset for size in range(smallest, len(items) + 1) for subset in combinations(items, size)]


def support(baskets, itemset):
    return sum(all(item in basket for item in itemset) for basket in baskets)


def utility(baskets, itemset):
    return sum(basket[item] for basket in baskets if all(each in basket for each in itemset) for item in itemset)


def bounds(baskets, itemset):
    """The tightest lower and upper bound that inclusion-exclusion gives."""
    known = {subset: support(baskets, subset) for subset in subsets_of(itemset)[:-1]}
    rules = {0: [], 1: []}
    for base in subsets_of(itemset):
        between = [subset for subset in known if set(base) <= set(subset)]
        rule = sum((-1) ** (len(itemset) - len(subset) + 1) * known[subset] for subset in between)
        rules[(len(itemset) - len(base)) % 2].append(rule)
    return max(rules[0]), min(rules[1])


def borders(baskets, min_support, theta=0):
    """{"ndis": {itemset: support}, "dis": …, "ifs": …}"""
    found = {"ndis": {}, "dis": {}, "ifs": {}}
    items = sorted(set().union(*baskets))
    level = [(item,) for item in items]
    while level:
        for itemset in level:
            count = support(baskets, itemset)
            if count < min_support:
                found["ifs"][itemset] = count
            else:
                lower, upper = bounds(baskets, itemset)
                found["dis" if upper - lower <= theta else "ndis"][itemset] = count
        larger = [
            (*itemset, item) for itemset in level if itemset in found["ndis"] for item in items if item > itemset[-1]
        ]
        level = [
            each for each in larger if all(subset in found["ndis"] for subset in combinations(each, len(each) - 1))
        ]
    return found


def frequent(baskets, min_support):
    """{itemset: support} of every non-empty frequent itemset."""
    occurring = {subset for basket in baskets for subset in subsets_of(basket, 1)}
    return {itemset: count for itemset in occurring if (count := support(baskets, itemset)) >= min_support}


def closed_sets(baskets):
    """A set is closed exactly when it is an intersection of baskets."""
    closed = set()
    for basket in map(frozenset, baskets):
        closed |= {basket, *(basket & other for other in closed)}
    return {tuple(sorted(itemset)) for itemset in closed if itemset}


def high_utility(baskets, min_utility=1, min_baskets=1, top_k=None, closed=True):
    """[(itemset, support, utility)] in rank order."""
    itemsets = closed_sets(baskets) if closed else frequent(baskets, 1)
    rows = [(itemset, support(baskets, itemset), utility(baskets, itemset)) for itemset in itemsets]
    rows = [row for row in rows if row[1] >= min_baskets and row[2] >= min_utility]
    return sorted(rows, key=lambda row: (-row[2], -row[1], row[0]))[:top_k]
