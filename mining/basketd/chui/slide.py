"""Passing the baskets that came or left through the tree, which updates every sum that they are part of."""

from typing import NamedTuple

import numpy as np

from basketd.arrays import Array, Cells, Int64s
from basketd.chui.tree import EDGES, LEAF, Order, Tree, find_edge
from basketd.jit import at, kernel, step
from basketd.window.lines import Lines

# An item of the basket that may extend the set of a frame. `turn` orders them: the later, the smaller.
ENTRY = np.dtype([("utility", "i8"), ("rank", "i4"), ("turn", "i4"), ("edge", "i8")], align=True)
FRAME = np.dtype([(name, "i8") for name in ("node", "gain", "utility", "start", "next", "end")], align=True)
WEAK = 1 << 30


class Trail(NamedTuple):
    frames: Array
    entries: Array
    held: Int64s  # by code: the number of the last basket that held the item
    joined: Int64s  # by rank: the last visit whose closure had the item


def new_trail(codes: int, longest: int) -> Trail:
    entries = min(longest * (longest + 3) // 2 + 1, 1 << 22)
    return Trail(np.empty(longest + 2, FRAME), np.empty(entries, ENTRY), *np.zeros((2, codes), np.int64))


@step
def _insert_edge(tree: Tree, node: Cells, place: int, rank: int) -> bool:
    """A leaf for an item that no basket of the node has had. False if the tree has no room left."""
    old = first = node["first_edge"]
    if node["edges"] == node["room"]:
        room = node["room"] + (node["room"] >> 1) + 2
        if tree.used[EDGES] + room > len(tree.edges):
            return False
        node["first_edge"] = first = tree.used[EDGES]
        node["room"] = room
        tree.used[EDGES] += room
        for n in range(place):
            tree.edges[at(first + n)] = tree.edges[at(old + n)]
    for n in range(node["edges"], place, -1):
        tree.edges[at(first + n)] = tree.edges[at(old + n - 1)]
    edge = tree.edges[first + place]
    edge["rank"], edge["link"], edge["support"], edge["bound"] = rank, LEAF, 0, 0
    node["edges"] += 1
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
        strong = find_edge(tree.edges, first + strong, first + node["strong"], rank) - first
        if strong < node["strong"] and tree.edges[at(first + strong)]["rank"] == rank:
            strong_bound += max(entry["utility"], 0)
            entry["turn"], entry["edge"], bound = rank, strong, strong_bound
        else:
            weak = find_edge(tree.edges, first + weak, first + node["edges"], rank) - first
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
def _holds_closure(tree: Tree, order: Order, node: Cells, basket: int, visit: int, trail: Trail) -> bool:
    for member in range(node["first_member"] + 1, node["first_member"] + node["members"]):
        if trail.held[tree.members[member]] != basket:
            return False
        trail.joined[order.rank_of[tree.members[member]]] = visit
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
    frame["gain"], frame["utility"], frame["start"], frame["next"], frame["end"] = (
        gain,
        utility,
        above["end"],
        above["end"],
        end,
    )


@step
def _load(lines: Lines, order: Order, tid: int, basket: int, trail: Trail) -> None:
    """Frame 0: all the basket's items, by rank."""
    entries, size = trail.entries, 0
    for line in range(lines.offsets[tid], lines.offsets[tid + 1]):
        rank, place = order.rank_of[at(lines.items[at(line)])], size
        trail.held[at(lines.items[at(line)])] = basket
        while place and entries[at(place - 1)]["rank"] > rank:
            entries[at(place)] = entries[at(place - 1)]
            place -= 1
        entries[at(place)]["rank"], entries[at(place)]["utility"] = rank, lines.utilities[at(line)]
        size += 1
    frame = trail.frames[0]
    frame["node"], frame["gain"], frame["utility"], frame["start"], frame["next"], frame["end"] = 0, 0, 0, 0, 0, size


@kernel
def pass_baskets(
    lines: Lines, tids: Int64s, left: int, tree: Tree, order: Order, min_baskets: int, trail: Trail
) -> bool:
    """The first `left` of the tids left, and the rest came. False if room ran out, which spoils the tree.

    A basket that comes may break a closure, or lack the item that subsumed a set. That edge is a leaf again.
    """
    visit = 0
    for number in range(len(tids)):
        sign, basket, mark, depth = -1 if number < left else 1, number + 1, lines.marks[tids[number]], 0
        _load(lines, order, tids[number], basket, trail)
        while depth >= 0:
            frame = trail.frames[depth]
            if frame["next"] == frame["end"]:
                depth -= 1
                continue
            if frame["next"] == frame["start"] and not _count_edges(tree, frame, sign, trail.entries):
                return False
            node, entry = tree.nodes[frame["node"]], trail.entries[frame["next"]]
            edge = tree.edges[node["first_edge"] + entry["edge"]]
            frame["next"] += 1
            link, visit = edge["link"], visit + 1
            if link >= 0 and _holds_closure(tree, order, tree.nodes[link], basket, visit, trail):
                if 2 * frame["end"] - frame["start"] > len(trail.entries):
                    return False
                depth += 1
                below, child = trail.frames[depth], tree.nodes[link]
                below["node"] = link
                _enter(frame, entry, below, visit, trail)
                child["support"] += sign
                child["gain"] += sign * below["gain"]
                child["utility"] += sign * below["utility"]
                child["mark"] += mark if sign > 0 else -mark
            elif sign > 0 and (link >= LEAF or trail.held[LEAF - 1 - link] != basket):
                if link >= 0:
                    _cut_off(tree, link)
                edge["link"] = LEAF
                node["peak"] = max(node["peak"], edge["bound"] * (edge["support"] >= min_baskets))
    return True
