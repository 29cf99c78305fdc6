"""Passing the baskets that came or left through the tree, which updates every sum that they are part of.

The work goes item by item, not basket by basket: each item's subtree then stays in the cache, and in one thread.
"""

from typing import NamedTuple

import numpy as np

from basketd.analysis.chui.tree import EDGES, LEAF, ROOT_BLOCK, UNKNOWN_PEAK, Order, Tree, set_leaf, subsumed_by
from basketd.dataset.window import WindowChanges
from basketd.dataset.window.lines import Lines
from basketd.limits import TOTAL_UTILITY
from basketd.numeric.arrays import Array, Cells, Int64s, sparse_zeros, take_rows
from basketd.numeric.jit import at, kernel, reserve, step, take_ticket
from basketd.numeric.sorting import first_reaching
from basketd.numeric.threads import run_all, threads_for

ENTRY = np.dtype(  # an item of a basket that may extend the set of a frame
    [
        ("utility", "i8"),
        ("rank", "i4"),
        ("turn", "i4"),  # its place among the node's extensions: the later, the smaller
        ("edge", "i8"),  # its position among the node's edges
    ],
    align=True,
)
FRAME = np.dtype(  # a node on the basket's path
    [
        ("node", "i8"),
        ("gain", "i8"),  # of the node's set in the basket
        ("utility", "i8"),
        ("start", "i8"),  # its entries
        ("next", "i8"),  # the one to be followed next
        ("end", "i8"),
    ],
    align=True,
)
BASKET = np.dtype(
    [
        ("sign", "i8"),  # +1 if it came, -1 if it left
        ("gain", "i8"),
        ("mark", "u8"),
        ("start", "i8"),  # its lines
        ("end", "i8"),
    ],
    align=True,
)
WEAK = 1 << 30  # added to the turn of a weak extension, as those come before all strong ones
MOST_ENTRIES = 1 << 22


class Floors(NamedTuple):
    """The supports below which the tree takes no account of a leaf."""

    min_baskets: int  # for its node's peak
    omitted_support: int  # up to this, the search did not record it at all


class MovedBaskets(NamedTuple):
    """The baskets that left, then those that came, each with its lines by rank."""

    baskets: Array  # BASKET
    lines: Array  # ENTRY records, with the basket's number as `edge`
    by_item: Int64s  # lines, grouped by item
    groups: Int64s  # where each item's lines begin in `by_item`
    tickets: Int64s  # one cell: the next item to be taken by a thread


class Walk(NamedTuple):
    """One thread's path from the root."""

    frames: Array  # FRAME, by depth
    entries: Array  # ENTRY
    joined: Int64s  # by rank: the last visit whose closure had the item


def slide(lines: Lines, changes: WindowChanges, tree: Tree, order: Order, floors: Floors, threads: int | None) -> bool:
    """This takes the place of the paper's new search after a slide. False if room ran out, which spoils the tree."""
    tids = np.concatenate([changes.left, changes.came])
    offsets, cells = take_rows(lines.offsets, tids)
    sizes = np.diff(offsets)
    ranks = order.rank_of[lines.items[cells]]
    baskets = np.empty(len(tids), BASKET)
    entries = np.empty(len(cells), ENTRY)
    baskets["sign"] = 1
    baskets["gain"] = lines.gains[tids]
    baskets["mark"] = lines.marks[tids]
    baskets["sign"][: len(changes.left)] = -1
    baskets["start"] = offsets[:-1]
    baskets["end"] = offsets[:-1]
    longest = int(sizes.max())
    by_item = np.sort(ranks.astype(np.int64) << 32 | np.arange(len(cells)))
    sorted_ranks = by_item >> 32
    groups = np.concatenate([[0], np.flatnonzero(sorted_ranks[1:] != sorted_ranks[:-1]) + 1, [len(cells)]])
    moved = MovedBaskets(baskets, entries, by_item, groups, np.zeros(1, np.int64))
    _sort_lines_by_rank(moved, np.repeat(np.arange(len(tids)), sizes), lines.utilities[cells])
    if not _extend_root(tree, len(order.rank_of)):
        return False
    tree.root_peaks[ranks // ROOT_BLOCK] = UNKNOWN_PEAK

    def work(_: int) -> bool:
        stack = np.empty(min(longest * (longest + 3) // 2 + 1, MOST_ENTRIES), ENTRY)
        walk = Walk(np.empty(longest + 2, FRAME), stack, sparse_zeros(len(order.rank_of), np.int64))
        return _pass_items(moved, tree, order, floors, walk)

    return all(run_all(work, threads_for(150 * len(entries), threads)))


@step
def _insert_edge(tree: Tree, node: Cells, place: int, rank: int, omitted_support: int) -> bool:
    """A leaf for an item that has none, with the highest figures that it may have. False if the tree has no room."""
    old = first = node["first_edge"]
    if node["edges"] == node["room"]:
        room = node["room"] + (node["room"] >> 1) + 2
        first = reserve(tree.used, EDGES, room)
        if first + room > len(tree.edges):
            return False
        node["first_edge"] = first
        node["room"] = room
        for n in range(place):
            tree.edges[at(first + n)] = tree.edges[at(old + n)]
    for n in range(node["edges"], place, -1):
        tree.edges[at(first + n)] = tree.edges[at(old + n - 1)]
    set_leaf(tree.edges[first + place], rank, omitted_support, TOTAL_UTILITY if omitted_support else 0)
    node["edges"] += 1
    return True


@kernel
def _sort_lines_by_rank(moved: MovedBaskets, owners: Int64s, utilities: Int64s) -> None:
    """`by_item` comes as sorted (rank, line) pairs. Each line goes to its basket, and `by_item` then points there."""
    for n in range(len(moved.by_item)):
        rank = moved.by_item[n] >> 32
        line = moved.by_item[n] & 0xFFFFFFFF
        basket = moved.baskets[owners[line]]
        entry = moved.lines[basket["end"]]
        moved.by_item[n] = basket["end"]
        entry["rank"] = rank
        entry["turn"] = rank
        entry["utility"] = utilities[line]
        entry["edge"] = owners[line]
        basket["end"] += 1


@kernel
def _extend_root(tree: Tree, items: int) -> bool:
    """An edge for each new item, so that an item's edge at the root is its rank."""
    for rank in range(tree.nodes[0]["edges"], items):  # noqa: SIM110, Numba has no all()
        if not _insert_edge(tree, tree.nodes[0], rank, rank, 0):
            return False
    return True


@step
def _count_edges(tree: Tree, frame: Cells, sign: int, omitted_support: int, entries: Array) -> bool:
    """Add the basket to the support and bound of each extension that it holds."""
    node = tree.nodes[frame["node"]]
    strong_bound = weak_bound = frame["gain"]
    for n in range(frame["start"], frame["end"]):
        weak_bound += max(entries[at(n)]["utility"], 0)
    strong = 0
    weak = node["strong"]
    for n in range(frame["start"], frame["end"]):
        entry = entries[at(n)]
        first = node["first_edge"]
        rank = entry["rank"]
        strong = first_reaching(tree.edges["rank"], first + strong, first + node["strong"], rank) - first
        if strong < node["strong"] and tree.edges[at(first + strong)]["rank"] == rank:
            strong_bound += max(entry["utility"], 0)
            entry["turn"] = rank
            entry["edge"] = strong
            bound = strong_bound
        else:
            weak = first_reaching(tree.edges["rank"], first + weak, first + node["edges"], rank) - first
            missing = weak == node["edges"] or tree.edges[at(first + weak)]["rank"] != rank
            if missing and not _insert_edge(tree, node, weak, rank, omitted_support):
                return False
            entry["turn"] = rank + WEAK
            entry["edge"] = weak
            bound = weak_bound
        edge = tree.edges[at(node["first_edge"] + entry["edge"])]
        edge["support"] += sign
        edge["bound"] += sign * bound
    return True


@step
def _cut_off(tree: Tree, top: int) -> None:
    """Empty a subtree, leaves first. Its nodes stay as garbage, for results that were already handed out."""
    number = top
    end = tree.nodes[top]["parent"]
    while number != end:
        node = tree.nodes[number]
        if node["edges"]:
            node["edges"] -= 1
            link = tree.edges[node["first_edge"] + node["edges"]]["link"]
            number = link if link >= 0 else number
        else:
            node["support"] = node["gain"] = node["utility"] = node["peak"] = 0
            number = node["parent"]


@step
def _holds(moved: MovedBaskets, basket: Cells, rank: int) -> bool:
    """Whether the basket holds the item of this rank."""
    line = first_reaching(moved.lines["rank"], basket["start"], basket["end"], rank)
    return bool(line < basket["end"] and moved.lines[line]["rank"] == rank)


@step
def _holds_closure(
    moved: MovedBaskets, basket: Cells, tree: Tree, order: Order, node: Cells, visit: int, walk: Walk
) -> bool:
    """Whether it holds all the items that closed the node's set. They are noted in `walk.joined`."""
    for member in range(node["first_member"] + 1, node["first_member"] + node["members"]):
        rank = order.rank_of[tree.members[member]]
        if not _holds(moved, basket, rank):
            return False
        walk.joined[rank] = visit
    return True


@step
def _enter(above: Cells, taken: Cells, frame: Cells, visit: int, walk: Walk) -> None:
    """The frame below an edge: the later items stay, except that closure items join the set."""
    gain = above["gain"] + max(taken["utility"], 0)
    utility = above["utility"] + taken["utility"]
    end = above["end"]
    for n in range(above["start"], above["end"]):
        entry = walk.entries[at(n)]
        if entry["turn"] >= taken["turn"]:
            continue
        if walk.joined[at(entry["rank"])] == visit:
            gain = gain + max(entry["utility"], 0)
            utility = utility + entry["utility"]
        else:
            walk.entries[at(end)] = entry
            end += 1
    frame["gain"] = gain
    frame["utility"] = utility
    frame["end"] = end
    frame["start"] = frame["next"] = above["end"]


@step
def _start(moved: MovedBaskets, basket: Cells, line: int, tree: Tree, walk: Walk) -> None:
    """Frame 0, at the root, where only the edge of this line's item is to be followed."""
    frame = walk.frames[0]
    size = line + 1 - basket["start"]
    for n in range(size):
        walk.entries[n] = moved.lines[at(basket["start"] + n)]
    frame["node"] = 0
    frame["gain"] = 0
    frame["utility"] = 0
    frame["start"] = 0
    frame["next"] = size - 1
    frame["end"] = size
    rank = walk.entries[size - 1]["edge"] = moved.lines[line]["rank"]
    edge = tree.edges[tree.nodes[0]["first_edge"] + rank]
    edge["support"] += basket["sign"]
    edge["bound"] += basket["sign"] * basket["gain"]


@kernel
def _pass_items(moved: MovedBaskets, tree: Tree, order: Order, floors: Floors, walk: Walk) -> bool:
    """Walk each line's basket through the subtree of that line's item, depth first, and add it to every sum there.

    A basket that comes may break a closure, or lack the item that subsumed a set. That edge is a leaf again.
    """
    visit = 0
    groups = len(moved.groups) - 1
    for _ in range(groups):
        group = min(take_ticket(moved.tickets), groups)
        for line in moved.by_item[moved.groups[group] : moved.groups[min(group + 1, groups)]]:
            basket = moved.baskets[moved.lines[line]["edge"]]
            depth = 0
            _start(moved, basket, line, tree, walk)
            sign = basket["sign"]
            while depth >= 0:
                frame = walk.frames[depth]
                if frame["next"] == frame["end"]:
                    depth -= 1
                    continue
                node = tree.nodes[frame["node"]]
                entry = walk.entries[frame["next"]]
                edge = tree.edges[node["first_edge"] + entry["edge"]]
                frame["next"] += 1
                link = edge["link"]
                visit = visit + 1
                if link >= 0 and _holds_closure(moved, basket, tree, order, tree.nodes[link], visit, walk):
                    if 2 * frame["end"] - frame["start"] > len(walk.entries):
                        return False
                    depth += 1
                    below = walk.frames[depth]
                    child = tree.nodes[link]
                    below["node"] = link
                    _enter(frame, entry, below, visit, walk)
                    child["support"] += sign
                    child["gain"] += sign * below["gain"]
                    child["utility"] += sign * below["utility"]
                    child["mark"] += basket["mark"] if sign > 0 else -basket["mark"]
                    if not _count_edges(tree, below, sign, floors.omitted_support, walk.entries):
                        return False
                elif sign > 0 and (link >= LEAF or not _holds(moved, basket, order.rank_of[subsumed_by(link)])):
                    if link >= 0:
                        _cut_off(tree, link)
                    edge["link"] = LEAF
                    if depth:  # the root, which threads share, has peaks of its own
                        node["peak"] = max(node["peak"], edge["bound"] * (edge["support"] >= floors.min_baskets))
    return True
