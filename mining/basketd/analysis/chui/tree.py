"""The search tree, kept between slides with its sums. docs/algorithms.md says why that stays exact.

Items are ranked by descending TWU, and a set is extended by items of lower rank: the paper's order, numbered from
its far end so that new items can be added. At each node, the *weak* extensions, whose local TWU was too low, come
before the *strong* ones. "Later" always means later in that order.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Array, Cells, Int32s, Int64s, Record, roomy_empty, roomy_zeros
from basketd.numeric.jit import at, kernel, step

NODE = np.dtype(
    [
        ("utility", "<i8"),
        ("gain", "<i8"),  # the utility's positive part
        ("mark", "<u8"),  # the sum of its baskets' marks: equal for sets with the same baskets
        ("peak", "<i8"),  # at least the bound of each leaf below it that is in enough baskets
        ("support", "<i4"),
        ("parent", "<i4"),
        ("first_member", "<i4"),  # what it adds to its parent: the extension, then the closure items
        ("members", "<i2"),
        ("size", "<i2"),  # of the whole set
        ("first_edge", "<i4"),  # strong edges by rank, then weak edges by rank
        ("strong", "<i4"),  # how many of its edges
        ("edges", "<i4"),
        ("room", "<i4"),  # for edges, before they must move
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("bound", "<i8"),  # ΣEU + ΣRU of the extended set
        ("rank", "<i4"),
        ("support", "<i4"),
        ("link", "<i4"),  # a node; LEAF; or, below LEAF, an earlier item that is in all its baskets
    ]
)
LEAF = -1
ROOT_BLOCK = 256  # edges of the root that share a peak
UNKNOWN_PEAK = np.iinfo(np.int64).max
NODES, EDGES, MEMBERS = range(3)  # the cells of `Tree.used`
LEAF_NODE, LEAF_EDGE = range(2)  # the columns of a list of leaves


class Tree(NamedTuple):
    """A node is a set that was extended, and an edge an item that may extend it. Both refer to others by position."""

    nodes: Array  # NODE; node 0 is the empty set
    edges: Array  # EDGE
    members: Int32s  # codes
    used: Int64s  # how much of each of those three
    root_peaks: Int64s  # the root has an edge for every item, and so a peak for each ROOT_BLOCK of them

    def covering(self, items: int) -> Tree:
        """The same tree, with peaks for so many edges of the root."""
        blocks = -(-items // ROOT_BLOCK)
        return self if blocks == len(self.root_peaks) else self._replace(root_peaks=np.full(blocks, UNKNOWN_PEAK))


class Order(NamedTuple):
    """The paper's order of items by TWU, frozen for as long as the tree lives."""

    rank_of: Int32s  # by code
    code_of: Int32s  # by rank

    def covering(self, codes: int) -> Order:
        """The same order, with any new items at its start. It then has places for some that are yet to come."""
        if codes <= len(self.rank_of):
            return self
        new = np.arange(len(self.rank_of), codes + codes // 16, dtype=np.int32)
        return Order(*(np.concatenate([array, new]) for array in self))


def empty_tree(nodes: int, edges: int, members: int) -> Tree:
    return Tree(
        nodes=roomy_zeros(nodes, NODE),
        edges=roomy_zeros(edges, EDGE),
        members=roomy_zeros(members, np.int32),
        used=np.zeros(3, np.int64),
        root_peaks=np.zeros(0, np.int64),
    )


def grown(tree: Tree, sizes: Array, *, will_grow: bool = True) -> Tree:
    """The same tree with room for so many nodes, edges and members, and for as many again if it `will_grow`."""

    def with_room(array: Array, part: int) -> Array:
        if sizes[part] <= len(array):
            return array
        size = int(sizes[part])
        longer = roomy_zeros(2 * size, array.dtype) if will_grow else roomy_empty(size, array.dtype)
        longer[: tree.used[part]].view(np.uint8)[:] = array[: tree.used[part]].view(np.uint8)  # quicker than by field
        return longer

    return tree._replace(
        nodes=with_room(tree.nodes, NODES), edges=with_room(tree.edges, EDGES), members=with_room(tree.members, MEMBERS)
    )


def bytes_in(sizes: Array) -> int:
    return int(sizes @ (NODE.itemsize, EDGE.itemsize, 4))


def order_by_twu(window: WindowView, min_baskets: int, banned: list[int]) -> Order:
    """Items that are in no result come earliest, where they extend nothing but may still subsume a set."""
    usable = window.item_support >= min_baskets
    usable[banned] = False
    codes = np.flatnonzero(usable)
    codes = codes[np.argsort(-window.totals.twu[codes], kind="stable")]
    code_of = np.concatenate([codes, np.flatnonzero(~usable)], dtype=np.int32)
    rank_of = np.empty_like(code_of)
    rank_of[code_of] = np.arange(len(code_of))
    return Order(rank_of, code_of)


def plant(window: WindowView, order: Order, banned: list[int]) -> Tree:
    """The empty set, with a leaf for each item."""
    items = len(order.code_of)
    codes = order.code_of
    tree = empty_tree(1, items, 0)
    tree.nodes[0] = 0
    tree.nodes["edges"] = tree.nodes["room"] = items
    tree.edges["rank"] = np.arange(items)
    tree.edges["link"] = LEAF
    tree.edges["support"] = window.item_support[codes]
    tree.edges["bound"] = window.totals.twu[codes]
    tree.edges["support"][order.rank_of[banned]] = 0
    tree.used[:] = 1, items, 0
    return tree.covering(items)


@step
def subsumed_by(code: int) -> int:
    """The link of an edge whose baskets all hold this earlier item. Given such a link, it is the item's code."""
    return LEAF - 1 - code


@step
def list_items(nodes: Array, members: Int32s, number: int, items: Int32s, end: int) -> int:
    """Write a node's whole set to `items[end:]`, and return the new end."""
    while number:
        node = nodes[at(number)]
        for member in range(node["first_member"], node["first_member"] + node["members"]):
            items[at(end)] = members[at(member)]
            end += 1
        number = node["parent"]
    return end


@step
def set_leaf(edge: Cells, rank: int, support: int, bound: int) -> None:
    edge["rank"] = rank
    edge["link"] = LEAF
    edge["support"] = support
    edge["bound"] = bound


@step
def _list_leaves(
    tree: Tree, number: int, first: int, end: int, min_utility: int, min_baskets: int, leaves: Int64s, count: int
) -> tuple[int, int]:
    """For these edges of a node. Returns the new `count`, and their peak."""
    peak = 0
    for edge in range(first, end):
        leaf = tree.edges[at(edge)]
        if leaf["link"] == LEAF and leaf["support"] >= min_baskets:
            peak = max(peak, leaf["bound"])
            if leaf["bound"] >= min_utility:
                if count < len(leaves):
                    leaves[count, LEAF_NODE] = number
                    leaves[count, LEAF_EDGE] = edge
                count += 1
    return count, peak


@kernel
def find_frontier(tree: Tree, min_utility: int, min_baskets: int, every_node: bool, leaves: Int64s) -> int:
    """List as (node, edge) the leaves that may hide a result, as far as there is room. Returns their number."""
    count = 0
    root = tree.nodes[0]
    for block in range(len(tree.root_peaks)):
        if every_node or tree.root_peaks[block] >= min_utility:
            first = root["first_edge"] + block * ROOT_BLOCK
            end = min(first + ROOT_BLOCK, root["first_edge"] + root["edges"])
            count, tree.root_peaks[block] = _list_leaves(tree, 0, first, end, min_utility, min_baskets, leaves, count)
    for number in range(1, tree.used[NODES]):
        node = tree.nodes[number]
        if every_node or node["peak"] >= min_utility:
            first = node["first_edge"]
            end = first + node["edges"]
            count, node["peak"] = _list_leaves(tree, number, first, end, min_utility, min_baskets, leaves, count)
    return count


@kernel
def graft(tree: Tree, branches: Tree, leaves: Int64s, links: Int32s) -> None:
    """Move one thread's subtrees onto their leaves. A parent in `tree` is written as its complement."""
    nodes = tree.used[NODES]
    edges = tree.used[EDGES]
    members = tree.used[MEMBERS]
    for n in range(branches.used[NODES]):
        tree.nodes[at(nodes + n)] = branches.nodes[n]
        node = tree.nodes[at(nodes + n)]
        node["parent"] = ~node["parent"] if node["parent"] < 0 else nodes + node["parent"]
        node["first_member"] += members
        node["first_edge"] += edges
    for n in range(branches.used[EDGES]):
        tree.edges[at(edges + n)] = branches.edges[n]
        tree.edges[at(edges + n)]["link"] += nodes * (branches.edges[n]["link"] >= 0)
    for n in range(branches.used[MEMBERS]):
        tree.members[at(members + n)] = branches.members[n]
    for n in range(len(links)):
        if links[n] != LEAF:
            tree.edges[leaves[n, LEAF_EDGE]]["link"] = links[n] + nodes * (links[n] >= 0)
    for part in (NODES, EDGES, MEMBERS):
        tree.used[part] += branches.used[part]


def columns_of(records: Array, prefix: str, names: tuple[str, ...] | None = None) -> Record:
    """A plain array for each field, which compresses far better than the records."""
    return {f"{prefix}.{name}": records[name].copy() for name in names or records.dtype.names or ()}


def records_of(saved: Record, prefix: str, dtype: np.dtype[np.void]) -> Array:
    columns = {name: saved[f"{prefix}.{name}"] for name in dtype.names or () if f"{prefix}.{name}" in saved}
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records
