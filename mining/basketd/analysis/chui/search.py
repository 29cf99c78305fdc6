"""The depth-first search of CHUI_DS below leaves of the tree, with an explicit stack.

X is the set of the frame in hand, and Y is X with one more item. For each Y, `_descend` takes the paper's steps:

1. Prune Y if ΣEU + ΣRU of its CH-List is below the threshold.
2. Prune Y if an item of the HistorySet is in all its baskets (`subsuming_item`).
3. Add to Y each later item that is in all its baskets, which closes it (`_sort_extensions`).
4. Build the CH-Lists of Y's other extensions (`project`, `build_lists`), and go on from Y.

`words` is the length of a row's mask, and `out` the tree of this thread's new branches.
"""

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
from basketd.analysis.chui.tree import EDGES, LEAF_EDGE, LEAF_NODE, MEMBERS, NODES, Order, Tree, set_leaf, subsumed_by
from basketd.analysis.chui.workspace import Criteria, ItemScratch, Stack
from basketd.dataset.window.lines import ChLists, Lines
from basketd.numeric.arrays import Cells, Int32s, Int64s
from basketd.numeric.jit import at, kernel, step, take_ticket

DONE, STACK_FULL, TREE_FULL, HALTED = range(4)  # how a search ends
CURRENT_LEAF, HEAP_SIZE, VISITS, WORK = range(4)  # the cells of `Findings.progress`


class Tasks(NamedTuple):
    """Shared by all threads."""

    leaves: Int64s  # rows of (node, edge)
    tickets: Int64s  # one cell: the next leaf to be taken
    halt: Int64s  # one cell: not zero once the search must stop


class Findings(NamedTuple):
    """One thread's results."""

    branches: Tree  # the subtrees that it grew
    links: Int32s  # for each leaf that this thread took
    best: Int64s  # a heap of the k best utilities; empty without top k
    # The leaf in hand, or -1; how full the heap is; and what passing every basket through these branches would
    # cost, beside what the search did cost.
    progress: Int64s


@step
def _raise_threshold(utility: int, found: Findings, criteria: Criteria) -> None:
    """Once k results are known, nothing below the least of them can be among the k best."""
    heap = found.best
    filled = found.progress[HEAP_SIZE]
    place = 0
    if filled < len(heap):
        place = filled
        found.progress[HEAP_SIZE] = filled = filled + 1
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
    if filled == len(heap) and heap[0] > criteria.threshold[0]:
        criteria.threshold[0] = heap[0]  # threads may race here, but any value that they write is a true lower bound


@step
def _sort_extensions(
    above: Cells,
    frame: Cells,
    node: Cells,
    threshold: int,
    order: Order,
    criteria: Criteria,
    items: ItemScratch,
    stack: Stack,
    out: Tree,
) -> None:
    """Each later item of Y's baskets joins Y's closure, or is a strong extension, or is dropped as a weak one."""
    weak = 0
    for number in range(above["first"], above["next"] - 1):
        item = stack.children[at(number)]["item"]
        sums = items.sums[at(item)]
        fate = DROPPED
        if sums["support"] == node["support"] and criteria.closed:
            fate = CLOSURE
            out.members[at(node["first_member"] + node["members"])] = items.codes[at(item)]
            node["members"] += 1
            frame["required"] += criteria.is_required[at(items.codes[at(item)])]
        elif sums["twu"] >= threshold and sums["support"] >= criteria.min_baskets:
            fate = KEPT
            child = stack.children[at(frame["children"])]
            child["item"] = item
            child["support"] = sums["support"]
            child["edge"] = node["first_edge"] + node["strong"]
            frame["children"] += 1
            node["strong"] += 1
        elif criteria.keep_frontier and sums["support"] > criteria.omitted_support:
            items.touched[weak] = item
            items.fates[at(item)] = DROPPED
            weak = weak + 1
            continue
        items.fates[at(item)] = fate
        sums["twu"] = 0
        sums["support"] = 0
    node["edges"] = node["room"] = (node["strong"] + weak) * criteria.keep_frontier
    for n in range(weak):
        sums = items.sums[at(items.touched[n])]
        edge = out.edges[at(node["first_edge"] + node["strong"] + n)]
        set_leaf(edge, order.rank_of[at(items.codes[at(items.touched[n])])], sums["support"], sums["twu"])
        node["peak"] = max(node["peak"], sums["twu"] * (sums["support"] >= criteria.min_baskets))
        sums["twu"] = sums["support"] = 0


@step
def _room_for(child: Cells, depth: int, words: int, stack: Stack, out: Tree) -> int:
    """DONE if the next step fits, however many of its candidates it keeps."""
    above = stack.frames[depth]
    candidates = above["next"] - above["first"]
    rows = child["end"] - child["start"]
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
    child: Cells,
    depth: int,
    words: int,
    threshold: int,
    order: Order,
    criteria: Criteria,
    items: ItemScratch,
    stack: Stack,
    out: Tree,
) -> int:
    """Make the node of Y with its closure, and the frame of its extensions. Returns the node."""
    above = stack.frames[depth]
    frame = stack.frames[depth + 1]
    number = out.used[NODES]
    node = out.nodes[number]
    code = items.codes[child["item"]]
    node["parent"] = above["node"]
    node["support"] = child["support"]
    node["peak"] = 0
    node["strong"] = 0
    node["first_member"] = out.used[MEMBERS]
    node["members"] = 1
    node["first_edge"] = out.used[EDGES]
    out.members[node["first_member"]] = code
    frame["node"] = number
    frame["required"] = above["required"] + criteria.is_required[code]
    frame["first"] = frame["next"] = frame["children"] = above["children"]
    frame["rows"] = above["rows"]
    frame["entries"] = above["entries"]
    frame["tuples"] = above["tuples"]
    if depth:
        count_extensions(child, items, stack)
    _sort_extensions(above, frame, node, threshold, order, criteria, items, stack, out)
    node["size"] = frame["size"] = above["size"] + node["members"]
    project(child, words, frame, node, items, stack)
    build_lists(above["rows"], frame, threshold, items, stack)
    for n in range(frame["first"], frame["children"] if criteria.keep_frontier else frame["first"]):
        strong = stack.children[at(n)]
        edge = out.edges[at(strong["edge"])]
        set_leaf(edge, order.rank_of[at(items.codes[at(strong["item"])])], strong["support"], strong["bound"])
    too_small = max(0, criteria.min_size - frame["size"] - 1)  # the n-th extension can bring only n items
    frame["next"] = min(frame["first"] + too_small, frame["children"])
    if frame["size"] >= criteria.max_size:
        frame["next"] = frame["children"]
    out.used[NODES] += 1
    out.used[EDGES] += node["edges"]
    out.used[MEMBERS] += node["members"]
    return int(number)


@step
def _descend(
    words: int,
    threshold: int,
    order: Order,
    criteria: Criteria,
    items: ItemScratch,
    stack: Stack,
    found: Findings,
    halt: Int64s,
) -> int:
    """Search everything below the leaf in frame 0."""
    out = found.branches
    depth = 0
    visits = 0
    work = 0
    while depth >= 0:
        frame = stack.frames[depth]
        if frame["next"] == frame["children"]:
            depth -= 1
            if depth > 0 and not criteria.keep_frontier and frame["node"] == out.used[NODES] - 1:
                node = out.nodes[frame["node"]]
                if node["utility"] < criteria.threshold[0]:  # neither a result nor on the way to one
                    out.used[NODES] = frame["node"]
                    out.used[MEMBERS] = node["first_member"]
            continue
        child = stack.children[frame["next"]]
        frame["next"] += 1
        if depth:  # the leaf itself is extended at the threshold that it was gathered with
            threshold = max(threshold, criteria.threshold[0])
        if child["bound"] < threshold:  # remaining-utility pruning
            node = out.nodes[frame["node"]]
            node["peak"] = max(node["peak"], child["bound"])
            continue
        witness = subsuming_item(child, words, items, stack) if criteria.closed else -1
        if witness >= 0:
            link = subsumed_by(items.codes[witness])
        else:
            status = HALTED if halt[0] else _room_for(child, depth, words, stack, out)
            if status != DONE:
                return status
            link = _extend(child, depth, words, threshold, order, criteria, items, stack, out)
            node = out.nodes[link]
            depth = depth + 1
            visits = visits + child["support"]
            work = work + child["end"] - child["start"]
            wanted = (
                criteria.min_size <= node["size"] <= criteria.max_size
                and node["support"] >= criteria.min_baskets  # a leaf's own figure may have been too high
                and stack.frames[depth]["required"] == criteria.required_items
            )
            if wanted and len(found.best) and node["utility"] >= threshold:
                _raise_threshold(node["utility"], found, criteria)
        if criteria.keep_frontier and frame["node"] >= 0:
            out.edges[child["edge"]]["link"] = link
    found.progress[VISITS] += visits
    found.progress[WORK] += work
    return DONE


@kernel
def search_leaves(
    lines: Lines, lists: ChLists, version: int, tree: Tree, order: Order, tasks: Tasks, criteria: Criteria,
    items: ItemScratch, stack: Stack, found: Findings,
) -> int:  # fmt: skip
    """Take leaves until none is left. After any other outcome than DONE, the leaf in hand has left no nodes."""
    used = found.branches.used
    progress = found.progress
    while True:
        if progress[CURRENT_LEAF] < 0:
            progress[CURRENT_LEAF] = take_ticket(tasks.tickets)
        task = progress[CURRENT_LEAF]
        if task >= len(tasks.leaves):
            break
        if tasks.halt[0]:
            return HALTED
        parent = tasks.leaves[task, LEAF_NODE]
        leaf = tree.edges[tasks.leaves[task, LEAF_EDGE]]
        threshold = criteria.threshold[0]
        if leaf["bound"] >= threshold:
            nodes = used[NODES]
            edges = used[EDGES]
            members = used[MEMBERS]
            words = gather(lines, lists, version, tree, order, parent, leaf["rank"], criteria, threshold, items, stack)
            if words == NO_ROOM:
                return STACK_FULL
            if words == SUBSUMED:
                found.links[task] = subsumed_by(items.codes[0])
            else:
                status = _descend(words, threshold, order, criteria, items, stack, found, tasks.halt)
                if status != DONE:
                    used[NODES] = nodes
                    used[EDGES] = edges
                    used[MEMBERS] = members
                    progress[HEAP_SIZE] = 0
                    return status
                found.links[task] = nodes
        progress[CURRENT_LEAF] = -1
    return DONE
