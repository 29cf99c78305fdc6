"""Passing the baskets that came or left through the tree, which updates every sum that they are part of.

The work goes item by item, not basket by basket: each item's subtree then stays in the cache, and in one thread.
"""

from typing import NamedTuple

import numpy as np

from basketd.analysis.chui.tree import EDGES, LEAF, Order, Tree, find_rank
from basketd.dataset.window import WindowChanges
from basketd.dataset.window.lines import Lines
from basketd.numeric.arrays import Array, Cells, Int64s, offsets_of, take_rows
from basketd.numeric.jit import at, kernel, reserve, step, take_ticket
from basketd.numeric.threads import run_all, threads_for

# An item of a basket that may extend the set of a frame. `turn` orders them: the later, the smaller.
ENTRY = np.dtype([("utility", "i8"), ("rank", "i4"), ("turn", "i4"), ("edge", "i8")], align=True)
FRAME = np.dtype([(name, "i8") for name in ("node", "gain", "utility", "start", "next", "end")], align=True)
BASKET = np.dtype([("sign", "i8"), ("gain", "i8"), ("mark", "u8"), ("start", "i8"), ("end", "i8")], align=True)
WEAK = 1 << 30
MOST_ENTRIES = 1 << 22


class Slide(NamedTuple):
    """The baskets that left, then those that came, each with its lines by rank."""

    baskets: Array
    lines: Array  # ENTRY records, with the basket's number as `edge`
    by_item: Int64s  # lines, grouped by item
    groups: Int64s
    tickets: Int64s


class Trail(NamedTuple):
    """One thread's path from the root."""

    frames: Array
    entries: Array
    joined: Int64s  # by rank: the last visit whose closure had the item


def slide(
    lines: Lines, changes: WindowChanges, tree: Tree, order: Order, min_baskets: int, threads: int | None
) -> bool:
    """False if room ran out, which spoils the tree."""
    tids = np.concatenate([changes.left, changes.came])
    offsets, cells = take_rows(lines.offsets, tids)
    sizes, ranks = np.diff(offsets), order.rank_of[lines.items[cells]]
    baskets, entries = np.empty(len(tids), BASKET), np.empty(len(cells), ENTRY)
    baskets["sign"], baskets["gain"], baskets["mark"] = 1, lines.gains[tids], lines.marks[tids]
    baskets["sign"][: len(changes.left)], baskets["start"], baskets["end"] = -1, offsets[:-1], offsets[:-1]
    counts, longest = np.bincount(ranks), int(sizes.max())
    by_item = np.sort(ranks.astype(np.int64) << 32 | np.arange(len(cells)))
    moving = Slide(baskets, entries, by_item, offsets_of(counts[counts > 0]), np.zeros(1, np.int64))
    _deal_lines(moving, np.repeat(np.arange(len(tids)), sizes), lines.utilities[cells])
    if not _extend_root(tree, len(order.rank_of)):
        return False

    def work(_: int) -> bool:
        stack = np.empty(min(longest * (longest + 3) // 2 + 1, MOST_ENTRIES), ENTRY)
        trail = Trail(np.empty(longest + 2, FRAME), stack, np.zeros(len(order.rank_of), np.int64))
        return _pass_items(moving, tree, order, min_baskets, trail)

    return all(run_all(work, threads_for(150 * len(entries), threads)))


@step
def _insert_edge(tree: Tree, node: Cells, place: int, rank: int) -> bool:
    """A leaf for an item that no basket of the node has had. False if the tree has no room left."""
    old = first = node["first_edge"]
    if node["edges"] == node["room"]:
        room = node["room"] + (node["room"] >> 1) + 2
        first = reserve(tree.used, EDGES, room)
        if first + room > len(tree.edges):
            return False
        node["first_edge"], node["room"] = first, room
        for n in range(place):
            tree.edges[at(first + n)] = tree.edges[at(old + n)]
    for n in range(node["edges"], place, -1):
        tree.edges[at(first + n)] = tree.edges[at(old + n - 1)]
    edge = tree.edges[first + place]
    edge["rank"], edge["link"], edge["support"], edge["bound"] = rank, LEAF, 0, 0
    node["edges"] += 1
    return True


@kernel
def _deal_lines(moving: Slide, owners: Int64s, utilities: Int64s) -> None:
    """`by_item` comes as sorted (rank, line) pairs. Each line goes to its basket, and `by_item` then points there."""
    for n in range(len(moving.by_item)):
        rank, line = moving.by_item[n] >> 32, moving.by_item[n] & 0xFFFFFFFF
        basket = moving.baskets[owners[line]]
        entry, moving.by_item[n] = moving.lines[basket["end"]], basket["end"]
        entry["rank"], entry["turn"], entry["utility"], entry["edge"] = rank, rank, utilities[line], owners[line]
        basket["end"] += 1


@kernel
def _extend_root(tree: Tree, items: int) -> bool:
    """An edge for each new item, so that an item's edge at the root is its rank."""
    for rank in range(tree.nodes[0]["edges"], items):  # noqa: SIM110, Numba has no all()
        if not _insert_edge(tree, tree.nodes[0], rank, rank):
            return False
    return True


@step
def _count_edges(tree: Tree, frame: Cells, sign: int, entries: Array) -> bool:
    """Add the basket to the support and bound of each extension that it holds."""
    node = tree.nodes[frame["node"]]
    strong_bound = weak_bound = frame["gain"]
    for n in range(frame["start"], frame["end"]):
        weak_bound += max(entries[at(n)]["utility"], 0)
    strong, weak = 0, node["strong"]
    for n in range(frame["start"], frame["end"]):
        entry, first = entries[at(n)], node["first_edge"]
        rank = entry["rank"]
        strong = find_rank(tree.edges, first + strong, first + node["strong"], rank) - first
        if strong < node["strong"] and tree.edges[at(first + strong)]["rank"] == rank:
            strong_bound += max(entry["utility"], 0)
            entry["turn"], entry["edge"], bound = rank, strong, strong_bound
        else:
            weak = find_rank(tree.edges, first + weak, first + node["edges"], rank) - first
            missing = weak == node["edges"] or tree.edges[at(first + weak)]["rank"] != rank
            if missing and not _insert_edge(tree, node, weak, rank):
                return False
            entry["turn"], entry["edge"], bound = rank + WEAK, weak, weak_bound
        edge = tree.edges[at(node["first_edge"] + entry["edge"])]
        edge["support"] += sign
        edge["bound"] += sign * bound
    return True


@step
def _cut_off(tree: Tree, top: int) -> None:
    """Empty a subtree, leaves first. Its nodes stay as garbage, for results that were already handed out."""
    number, end = top, tree.nodes[top]["parent"]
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
def _holds(moving: Slide, basket: Cells, rank: int) -> bool:
    line = find_rank(moving.lines, basket["start"], basket["end"], rank)
    return bool(line < basket["end"] and moving.lines[line]["rank"] == rank)


@step
def _holds_closure(
    moving: Slide, basket: Cells, tree: Tree, order: Order, node: Cells, visit: int, trail: Trail
) -> bool:
    for member in range(node["first_member"] + 1, node["first_member"] + node["members"]):
        rank = order.rank_of[tree.members[member]]
        if not _holds(moving, basket, rank):
            return False
        trail.joined[rank] = visit
    return True


@step
def _enter(above: Cells, taken: Cells, frame: Cells, visit: int, trail: Trail) -> None:
    """The frame below an edge: the later items stay, except that closure items join the set."""
    gain, utility, end = above["gain"] + max(taken["utility"], 0), above["utility"] + taken["utility"], above["end"]
    for n in range(above["start"], above["end"]):
        entry = trail.entries[at(n)]
        if entry["turn"] >= taken["turn"]:
            continue
        if trail.joined[at(entry["rank"])] == visit:
            gain, utility = gain + max(entry["utility"], 0), utility + entry["utility"]
        else:
            trail.entries[at(end)] = entry
            end += 1
    frame["gain"], frame["utility"], frame["end"] = gain, utility, end
    frame["start"] = frame["next"] = above["end"]


@step
def _start(moving: Slide, basket: Cells, line: int, tree: Tree, trail: Trail) -> None:
    """Frame 0, at the root, where only the edge of this line's item is to be followed."""
    frame, size = trail.frames[0], line + 1 - basket["start"]
    for n in range(size):
        trail.entries[n] = moving.lines[at(basket["start"] + n)]
    frame["node"], frame["gain"], frame["utility"], frame["start"], frame["next"], frame["end"] = (
        0,
        0,
        0,
        0,
        size - 1,
        size,
    )
    rank = trail.entries[size - 1]["edge"] = moving.lines[line]["rank"]
    edge = tree.edges[tree.nodes[0]["first_edge"] + rank]
    edge["support"] += basket["sign"]
    edge["bound"] += basket["sign"] * basket["gain"]


@kernel
def _pass_items(moving: Slide, tree: Tree, order: Order, min_baskets: int, trail: Trail) -> bool:
    """A basket that comes may break a closure, or lack the item that subsumed a set. That edge is a leaf again."""
    visit, groups = 0, len(moving.groups) - 1
    for _ in range(groups):
        group = min(take_ticket(moving.tickets), groups)
        for line in moving.by_item[moving.groups[group] : moving.groups[min(group + 1, groups)]]:
            basket, depth = moving.baskets[moving.lines[line]["edge"]], 0
            _start(moving, basket, line, tree, trail)
            sign = basket["sign"]
            while depth >= 0:
                frame = trail.frames[depth]
                if frame["next"] == frame["end"]:
                    depth -= 1
                    continue
                node, entry = tree.nodes[frame["node"]], trail.entries[frame["next"]]
                edge = tree.edges[node["first_edge"] + entry["edge"]]
                frame["next"] += 1
                link, visit = edge["link"], visit + 1
                if link >= 0 and _holds_closure(moving, basket, tree, order, tree.nodes[link], visit, trail):
                    if 2 * frame["end"] - frame["start"] > len(trail.entries):
                        return False
                    depth += 1
                    below, child = trail.frames[depth], tree.nodes[link]
                    below["node"] = link
                    _enter(frame, entry, below, visit, trail)
                    child["support"] += sign
                    child["gain"] += sign * below["gain"]
                    child["utility"] += sign * below["utility"]
                    child["mark"] += basket["mark"] if sign > 0 else -basket["mark"]
                    if not _count_edges(tree, below, sign, trail.entries):
                        return False
                elif sign > 0 and (link >= LEAF or not _holds(moving, basket, order.rank_of[LEAF - 1 - link])):
                    if link >= 0:
                        _cut_off(tree, link)
                    edge["link"] = LEAF
                    if depth:  # the root, which threads share, is always looked at
                        node["peak"] = max(node["peak"], edge["bound"] * (edge["support"] >= min_baskets))
    return True
