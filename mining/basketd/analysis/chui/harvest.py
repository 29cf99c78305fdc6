"""Reading results off the tree."""

import numpy as np

from basketd.analysis.chui.tree import NODES, Tree, list_items
from basketd.analysis.chui.workspace import Aim
from basketd.numeric.arrays import Array, Cells, Int32s, Int64s, offsets_of
from basketd.numeric.jit import at, kernel, step


def harvest(tree: Tree, aim: Aim, *, sift: bool) -> tuple[Int64s, Int64s, Int64s]:
    """The results' nodes, supports and utilities. With `sift`, not those that ceased to be closed as baskets left."""
    found = np.empty((3, tree.used[NODES]), np.int64)
    count = _high_nodes(tree, aim, found)
    numbers, support, utility = found[:, :count]
    wanted = utility >= aim.bar[0]
    doubtful = np.arange(count if sift else 0)
    while len(doubtful) > 1:
        table, stamps = np.zeros(1 << (2 * count).bit_length(), np.int32), np.zeros(len(aim.scores), np.int32)
        doubtful = doubtful[: _strike_unclosed(tree, numbers, doubtful, wanted, table, stamps, np.empty_like(stamps))]
    return numbers[wanted], support[wanted], utility[wanted]


@kernel
def _high_nodes(tree: Tree, aim: Aim, found: Int64s) -> int:
    """Those whose gain is high: the results, and their closures."""
    count, bar = 0, aim.bar[0]
    for number in range(1, tree.used[NODES]):
        node = tree.nodes[at(number)]
        found[0, at(count)], found[1, at(count)], found[2, at(count)] = number, node["support"], node["utility"]
        count += (node["gain"] >= bar) & (node["support"] >= aim.min_baskets)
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

    Those that are not its subsets share the mark by chance. They are left in `doubtful`, for another round.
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
        largest, shared = table[_slot_of(tree, numbers, table, node)] - 1, 0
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


def spell(nodes: Array, members: Int32s, chosen: Int64s) -> tuple[Int64s, Int32s]:
    """The offsets and item codes of these nodes' sets."""
    offsets = offsets_of(nodes["size"][chosen])
    items = np.empty(offsets[-1], np.int32)
    _spell(nodes, members, chosen, items)
    return offsets, items


@kernel
def _spell(nodes: Array, members: Int32s, chosen: Int64s, items: Int32s) -> None:
    end = 0
    for number in chosen:
        end = list_items(nodes, members, number, items, end)
