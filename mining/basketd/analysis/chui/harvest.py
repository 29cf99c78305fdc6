"""Reading the results off the tree: the nodes that reach the thresholds, and are still closed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketd.analysis.chui.tree import NODES, Tree, list_items
from basketd.analysis.chui.workspace import Criteria
from basketd.numeric.arrays import Array, Bools, Cells, Int32s, Int64s, offsets_of, sparse_zeros
from basketd.numeric.jit import at, kernel, step


class Found(NamedTuple):
    """Nodes of the tree, with their figures."""

    nodes: Int64s
    support: Int64s
    utility: Int64s

    def take(self, rows: Bools | slice) -> Found:
        return Found(self.nodes[rows], self.support[rows], self.utility[rows])


def harvest(tree: Tree, criteria: Criteria, *, drop_unclosed: bool) -> Found:
    """`drop_unclosed` is for a tree that baskets have left, since that can make a node's set cease to be closed."""
    found = Found(*np.empty((3, tree.used[NODES]), np.int64))
    count = _high_nodes(tree, criteria, found)
    found = found.take(slice(count))
    wanted = found.utility >= criteria.threshold[0]
    doubtful = np.arange(count if drop_unclosed else 0)
    while len(doubtful) > 1:
        table = np.zeros(1 << (2 * count).bit_length(), np.int32)
        stamps = sparse_zeros(len(criteria.is_required), np.int32)
        unsettled = _strike_unclosed(tree, found.nodes, doubtful, wanted, table, stamps, np.empty_like(stamps))
        doubtful = doubtful[:unsettled]
    return found.take(wanted)


@kernel
def _high_nodes(tree: Tree, criteria: Criteria, found: Found) -> int:
    """List the nodes whose gain reaches the threshold: the results, and their closures. Returns their number.

    Each node is written, and then overwritten unless it counts, which is quicker than a branch.
    """
    count = 0
    threshold = criteria.threshold[0]
    for number in range(1, tree.used[NODES]):
        node = tree.nodes[at(number)]
        found.nodes[at(count)] = number
        found.support[at(count)] = node["support"]
        found.utility[at(count)] = node["utility"]
        count += (node["gain"] >= threshold) & (node["support"] >= criteria.min_baskets)
    return count


@step
def _slot_of(tree: Tree, numbers: Int64s, table: Int32s, node: Cells) -> int:
    """Where the table has, or would have, the node with this one's mark and support."""
    slot = np.int64(node["mark"] >> np.uint64(32)) & (len(table) - 1)
    while table[at(slot)]:
        other = tree.nodes[at(numbers[at(table[at(slot)] - 1)])]
        if other["mark"] == node["mark"] and other["support"] == node["support"]:
            break
        slot = (slot + 1) & (len(table) - 1)
    return int(slot)


@kernel
def _strike_unclosed(
    tree: Tree, numbers: Int64s, doubtful: Int64s, wanted: Array, table: Int32s, stamps: Int32s, items: Int32s
) -> int:
    """A set is not closed if a superset has the same support. Of the sets that share a mark, try the largest.

    Those that are not its subsets share the mark by chance. They are left in `doubtful`, for another round, and
    their number is returned. `doubtful` and `wanted` go by position in `numbers`, which are nodes. `table` is a hash
    table of those positions plus one, `stamps` marks by code the items of one set, and `items` is room for a set.
    """
    smaller = unsettled = 0
    for n in doubtful:
        node = tree.nodes[at(numbers[n])]
        slot = _slot_of(tree, numbers, table, node)
        rival = table[at(slot)] - 1
        if rival < 0 or tree.nodes[numbers[rival]]["size"] < node["size"]:
            table[at(slot)] = n + 1
        if rival >= 0:
            doubtful[smaller] = n if table[at(slot)] != n + 1 else rival
            smaller += 1
    for n in doubtful[:smaller]:
        node = tree.nodes[numbers[n]]
        largest = table[_slot_of(tree, numbers, table, node)] - 1
        shared = 0
        for member in range(list_items(tree.nodes, tree.members, numbers[n], items, 0)):
            stamps[items[member]] = n + 1
        for member in range(list_items(tree.nodes, tree.members, numbers[largest], items, 0)):
            shared += stamps[items[member]] == n + 1
        if shared == node["size"]:
            wanted[n] = False
        else:
            doubtful[unsettled] = n
            unsettled += 1
    return unsettled


def list_sets(nodes: Array, members: Int32s, chosen: Int64s) -> tuple[Int64s, Int32s]:
    """The offsets and item codes of these nodes' sets."""
    offsets = offsets_of(nodes["size"][chosen])
    items = np.empty(offsets[-1], np.int32)
    _list_sets(nodes, members, chosen, items)
    return offsets, items


@kernel
def _list_sets(nodes: Array, members: Int32s, chosen: Int64s, items: Int32s) -> None:
    end = 0
    for number in chosen:
        end = list_items(nodes, members, number, items, end)
