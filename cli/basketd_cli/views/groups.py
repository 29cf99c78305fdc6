"""The graph of what sells together, cut into small groups and laid out so that every name can be read.

A group is an arc diagram: its products stand in a column, and an arc joins two that are bought together.
"""

from collections.abc import Sequence
from itertools import permutations
from math import sqrt
from typing import NamedTuple

from basketd.api.client import Document

GROUPS = 6
GROUP_SIZE = 6
DEVIATIONS = 4  # of a Poisson count
SPARE_ARCS = 3  # in a group, besides those that hold it together


class Arc(NamedTuple):
    first: int  # places in the group's column
    last: int
    weight: float  # its baskets, as a share of those of the graph's thickest arc
    pair: Document  # items, names, support and lift


class Group(NamedTuple):
    products: list[Document]  # each as an itemset of one
    arcs: list[Arc]


def groups_of(candidates: Sequence[Document]) -> list[Group]:
    """From pairs of items, the strongest first. Each joins its items' groups, if they fit into one."""
    pairs: dict[frozenset[str], Document] = {}
    names: dict[str, str] = {}
    group_of: dict[str, frozenset[str]] = {}
    for pair in filter(_is_beyond_chance, candidates):
        names.update(zip(pair["items"], pair["names"], strict=True))
        joined = frozenset[str]().union(*(group_of.get(item, [item]) for item in pair["items"]))
        if len(joined) <= GROUP_SIZE:
            pairs.setdefault(frozenset(pair["items"]), pair | {"is_spare": joined == group_of.get(pair["items"][0])})
            group_of.update(dict.fromkeys(joined, joined))
    chosen = list(dict.fromkeys(group_of.values()))[:GROUPS]
    links = [_drawn_of([pair for items, pair in pairs.items() if items <= members]) for members in chosen]
    most = max((pair["support"] for inside in links for pair in inside), default=1)
    return [_laid_out(members, inside, names, most) for members, inside in zip(chosen, links, strict=True)]


def _is_beyond_chance(pair: Document) -> bool:
    """One chance link would join two groups that have nothing to do with each other."""
    expected = pair["support"] / float(pair["lift"])
    return bool(pair["support"] - expected >= DEVIATIONS * sqrt(expected))


def _drawn_of(pairs: list[Document]) -> list[Document]:
    return [pair for pair in pairs if not pair["is_spare"]] + [pair for pair in pairs if pair["is_spare"]][:SPARE_ARCS]


def _laid_out(members: frozenset[str], pairs: list[Document], names: dict[str, str], most: int) -> Group:
    """The order in which thick arcs are shortest."""

    def places(order: Sequence[str], pair: Document) -> tuple[int, int]:
        first, last = sorted(map(order.index, pair["items"]))
        return first, last

    def length(order: Sequence[str]) -> int:
        return sum(pair["support"] * len(range(*places(order, pair))) for pair in pairs)

    order = min(permutations(sorted(members)), key=length)
    arcs = [Arc(*places(order, pair), pair["support"] / most, pair) for pair in pairs]
    return Group([{"items": [item], "names": [names[item]]} for item in order], arcs)
