"""The depth-first search of CHUI_DS below leaves of the tree, with an explicit stack."""

from typing import NamedTuple

from basketd.analysis.chui.gather import NO_ROOM, SUBSUMED, gather
from basketd.analysis.chui.projection import (
    CLOSURE,
    DROPPED,
    KEPT,
    build_lists,
    count_extensions,
    project,
    subsuming_item,
)
from basketd.analysis.chui.tree import EDGES, LEAF, MEMBERS, NODES, Order, Tree
from basketd.analysis.chui.workspace import Aim, Items, Stack
from basketd.dataset.window.lines import ChLists, Lines
from basketd.numeric.arrays import Cells, Int32s, Int64s
from basketd.numeric.jit import at, kernel, step, take_ticket

DONE, STACK_FULL, TREE_FULL, HALTED = range(4)
CURRENT, BEST, VISITS, WORK = range(4)


class Tasks(NamedTuple):
    """Shared by all threads."""

    leaves: Int64s  # rows of (node, edge)
    tickets: Int64s
    halt: Int64s


class Findings(NamedTuple):
    """One thread's results."""

    branches: Tree
    links: Int32s  # for each leaf that this thread took
    best: Int64s  # a heap of the k best utilities; empty without top k
    # The leaf in hand, or -1; how full the heap is; and what passing every basket through these branches would
    # cost, beside what the search did cost.
    progress: Int64s


@step
def _offer(utility: int, found: Findings, aim: Aim) -> None:
    """Once k results are known, nothing below the least of them can be among the k best."""
    heap, filled, place = found.best, found.progress[BEST], 0
    if filled < len(heap):
        place = filled
        found.progress[BEST] = filled = filled + 1
        while place and heap[(place - 1) >> 1] > utility:
            heap[place] = heap[(place - 1) >> 1]
            place = (place - 1) >> 1
    elif utility > heap[0]:
        while 2 * place + 1 < filled:
            below = 2 * place + 1
            below += below + 1 < filled and heap[below + 1] < heap[below]
            if heap[below] >= utility:
                break
            heap[place] = heap[below]
            place = below
    else:
        return
    heap[place] = utility
    if filled == len(heap) and heap[0] > aim.bar[0]:
        aim.bar[0] = heap[0]  # threads may race here, but any value that they write is a true lower bound


@step
def _sort_extensions(
    above: Cells,
    frame: Cells,
    node: Cells,
    threshold: int,
    order: Order,
    aim: Aim,
    items: Items,
    stack: Stack,
    out: Tree,
) -> None:
    """Each later item of Y's baskets joins Y's closure, or is a strong extension, or is dropped as a weak one."""
    weak = 0
    for number in range(above["first"], above["next"] - 1):
        item = stack.children[at(number)]["item"]
        sums, fate = items.sums[at(item)], DROPPED
        if sums["support"] == node["support"] and aim.closed:
            fate = CLOSURE
            out.members[at(node["first_member"] + node["members"])] = items.codes[at(item)]
            node["members"] += 1
            frame["score"] += aim.scores[at(items.codes[at(item)])]
        elif sums["twu"] >= threshold and sums["support"] >= aim.min_baskets:
            fate, child = KEPT, stack.children[at(frame["children"])]
            child["item"], child["support"], child["edge"] = item, sums["support"], node["first_edge"] + node["strong"]
            frame["children"] += 1
            node["strong"] += 1
        elif aim.keep_frontier and sums["support"]:
            items.touched[weak] = item
            items.fates[at(item)], weak = DROPPED, weak + 1
            continue
        items.fates[at(item)], sums["twu"], sums["support"] = fate, 0, 0
    node["edges"] = node["room"] = (node["strong"] + weak) * aim.keep_frontier
    for n in range(weak):
        sums, edge = items.sums[at(items.touched[n])], out.edges[at(node["first_edge"] + node["strong"] + n)]
        edge["rank"], edge["link"] = order.rank_of[at(items.codes[at(items.touched[n])])], LEAF
        edge["support"], edge["bound"] = sums["support"], sums["twu"]
        node["peak"] = max(node["peak"], sums["twu"] * (sums["support"] >= aim.min_baskets))
        sums["twu"] = sums["support"] = 0


@step
def _room_for(child: Cells, depth: int, words: int, stack: Stack, out: Tree) -> int:
    """DONE if the next step fits, however many of its candidates it keeps."""
    above = stack.frames[depth]
    candidates, rows = above["next"] - above["first"], child["end"] - child["start"]
    entries = min(rows * candidates, above["entries"] - (stack.frames[depth - 1]["entries"] if depth else 0)) + 1
    if (
        depth + 2 > len(stack.frames)
        or above["children"] + candidates > len(stack.children)
        or max(above["entries"], above["tuples"]) + entries > len(stack.items)
        or above["rows"] + rows > len(stack.rows)
        or (above["rows"] + rows) * words > len(stack.masks)
    ):
        return STACK_FULL
    full = out.used[EDGES] + candidates > len(out.edges) or out.used[MEMBERS] + candidates > len(out.members)
    return TREE_FULL if full or out.used[NODES] == len(out.nodes) else DONE


@step
def _extend(
    child: Cells, depth: int, words: int, threshold: int, order: Order, aim: Aim, items: Items, stack: Stack, out: Tree
) -> int:
    """Make the node of Y with its closure, and the frame of its extensions. Returns the node."""
    above, frame, number = stack.frames[depth], stack.frames[depth + 1], out.used[NODES]
    node, code = out.nodes[number], items.codes[child["item"]]
    node["parent"], node["support"], node["peak"], node["strong"] = above["node"], child["support"], 0, 0
    node["first_member"], node["members"], node["first_edge"] = out.used[MEMBERS], 1, out.used[EDGES]
    out.members[node["first_member"]] = code
    frame["node"], frame["score"] = number, above["score"] + aim.scores[code]
    frame["first"] = frame["next"] = frame["children"] = above["children"]
    frame["rows"], frame["entries"], frame["tuples"] = above["rows"], above["entries"], above["tuples"]
    if depth:
        count_extensions(child, items, stack)
    _sort_extensions(above, frame, node, threshold, order, aim, items, stack, out)
    node["size"] = frame["size"] = above["size"] + node["members"]
    project(child, words, frame, node, items, stack)
    build_lists(above["rows"], frame, threshold, items, stack)
    for n in range(frame["first"], frame["children"] if aim.keep_frontier else frame["first"]):
        strong = stack.children[at(n)]
        edge = out.edges[at(strong["edge"])]
        edge["rank"], edge["link"] = order.rank_of[at(items.codes[at(strong["item"])])], LEAF
        edge["support"], edge["bound"] = strong["support"], strong["bound"]
    if frame["size"] >= aim.max_size:
        frame["next"] = frame["children"]
    out.used[NODES] += 1
    out.used[EDGES] += node["edges"]
    out.used[MEMBERS] += node["members"]
    return int(number)


@step
def _descend(
    words: int, threshold: int, order: Order, aim: Aim, items: Items, stack: Stack, found: Findings, halt: Int64s
) -> int:
    """Search everything below the leaf in frame 0."""
    out, depth, visits, work = found.branches, 0, 0, 0
    while depth >= 0:
        frame = stack.frames[depth]
        if frame["next"] == frame["children"]:
            depth -= 1
            if depth > 0 and not aim.keep_frontier and frame["node"] == out.used[NODES] - 1:
                node = out.nodes[frame["node"]]
                if node["utility"] < aim.bar[0]:  # neither a result nor on the way to one
                    out.used[NODES], out.used[MEMBERS] = frame["node"], node["first_member"]
            continue
        child = stack.children[frame["next"]]
        frame["next"] += 1
        if depth:  # the leaf itself is extended at the threshold that it was gathered with
            threshold = max(threshold, aim.bar[0])
        if child["bound"] < threshold:  # remaining-utility pruning
            node = out.nodes[frame["node"]]
            node["peak"] = max(node["peak"], child["bound"])
            continue
        witness = subsuming_item(child, words, items, stack) if aim.closed else -1
        if witness >= 0:
            link = LEAF - 1 - items.codes[witness]
        else:
            status = HALTED if halt[0] else _room_for(child, depth, words, stack, out)
            if status != DONE:
                return status
            link = _extend(child, depth, words, threshold, order, aim, items, stack, out)
            node, depth = out.nodes[link], depth + 1
            visits, work = visits + child["support"], work + child["end"] - child["start"]
            wanted = aim.min_size <= node["size"] <= aim.max_size and stack.frames[depth]["score"] == aim.wanted_score
            if wanted and len(found.best) and node["utility"] >= threshold:
                _offer(node["utility"], found, aim)
        if aim.keep_frontier and frame["node"] >= 0:
            out.edges[child["edge"]]["link"] = link
    found.progress[VISITS] += visits
    found.progress[WORK] += work
    return DONE


@kernel
def search_leaves(
    lines: Lines, lists: ChLists, version: int, tree: Tree, order: Order, tasks: Tasks, aim: Aim, items: Items,
    stack: Stack, found: Findings,
) -> int:  # fmt: skip
    """Take leaves until none is left. After any other outcome than DONE, the leaf in hand has left no nodes."""
    used, progress = found.branches.used, found.progress
    while True:
        if progress[CURRENT] < 0:
            progress[CURRENT] = take_ticket(tasks.tickets)
        task = progress[CURRENT]
        if task >= len(tasks.leaves):
            break
        if tasks.halt[0]:
            return HALTED
        parent, leaf, threshold = tasks.leaves[task, 0], tree.edges[tasks.leaves[task, 1]], aim.bar[0]
        if leaf["bound"] >= threshold:
            nodes, edges, members = used[NODES], used[EDGES], used[MEMBERS]
            words = gather(lines, lists, version, tree, order, parent, leaf["rank"], aim, threshold, items, stack)
            if words == NO_ROOM:
                return STACK_FULL
            if words == SUBSUMED:
                found.links[task] = LEAF - 1 - items.codes[0]
            else:
                status = _descend(words, threshold, order, aim, items, stack, found, tasks.halt)
                if status != DONE:
                    used[NODES], used[EDGES], used[MEMBERS], progress[BEST] = nodes, edges, members, 0
                    return status
                found.links[task] = nodes
        progress[CURRENT] = -1
    return DONE
