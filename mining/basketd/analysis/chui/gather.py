"""The start of a search below a leaf: its baskets, from the CH-Lists, as a first projection."""

import numpy as np

from basketd.analysis.chui.tree import Order, Tree, find_rank, list_items
from basketd.analysis.chui.workspace import Aim, Items, Stack
from basketd.dataset.window.lines import ChLists, Lines
from basketd.numeric.arrays import Array
from basketd.numeric.jit import at, bit_of, lowest_bit, scramble, step

UNSEEN, IN_SET, LATER, EARLIER = range(4)
NO_ROOM, SUBSUMED = -1, 0


@step
def _is_strong(edges: Array, first: int, end: int, rank: int) -> bool:
    edge = find_rank(edges, first, end, rank)
    return bool(edge < end and edges[edge]["rank"] == rank)


@step
def _role_of(tree: Tree, order: Order, parent: int, taken: int, rank: int) -> int:
    """An item may extend the leaf if, at every node above it, it is later than the edge that was taken."""
    while parent:
        node = tree.nodes[parent]
        first, end = node["first_edge"], node["first_edge"] + node["strong"]
        strong, taken_strong = _is_strong(tree.edges, first, end, rank), _is_strong(tree.edges, first, end, taken)
        if (strong < taken_strong) if strong != taken_strong else (rank > taken):
            return EARLIER
        parent, taken = node["parent"], order.rank_of[tree.members[node["first_member"]]]
    return EARLIER if rank > taken else LATER


@step
def _find_baskets(lines: Lines, lists: ChLists, version: int, size: int, items: Items, stack: Stack) -> int:
    """Walk the shortest CH-List of the set's items, and keep the baskets that hold the others too, in `table`."""
    rarest, signature, tids = items.touched[0], np.uint64(0), stack.table
    for n in range(size):
        signature |= bit_of(scramble(items.touched[n]))
        if lists.sizes[items.touched[n]] < lists.sizes[rarest]:
            rarest = items.touched[n]
    if lists.sizes[rarest] > len(stack.rows):
        return NO_ROOM
    likely = count = 0
    for cell in range(lists.starts[rarest], lists.starts[rarest] + lists.sizes[rarest]):
        tids[at(likely)] = lists.tids[at(cell)]
        likely += size == 1 or lines.signatures[at(lists.tids[at(cell)])] & signature == signature
    for n in range(likely):
        tid, held = tids[n], 1
        if size > 1:
            held = 0
            for line in range(lines.offsets[at(tid)], lines.offsets[at(tid + 1)]):
                held += items.roles[at(lines.items[at(line)])] == IN_SET
        tids[at(count)] = tid
        count += held == size and lines.left_at[at(tid)] > version
    return count


@step
def _number_items(
    order: Order, aim: Aim, threshold: int, support: int, touched: int, items: Items, stack: Stack
) -> int:
    """Give local numbers: later items by rank, the leaf's own item, then earlier items that could subsume a set.

    Weak later items come after those, and become children with no entries. Returns how many need a bit in masks.
    """
    top = later = 0
    for n in range(touched):
        code = items.touched[n]
        if items.roles[code] == LATER:
            rank = order.rank_of[code]
            items.ranks[rank >> 6] |= bit_of(rank)
            top = max(top, (rank >> 6) + 1)
    by_rank = stack.items  # not yet in use
    for word in range(top):
        while items.ranks[word]:
            by_rank[later] = order.code_of[64 * word + lowest_bit(items.ranks[word])]
            items.ranks[word] &= items.ranks[word] - np.uint64(1)
            later += 1
    numbered = children = bits = own = 0
    for turn in range(3):  # strong later items; earlier items; weak later items
        for n in range(touched if turn == 1 else later):
            code = items.touched[n] if turn == 1 else by_rank[n]
            seen = items.seen[code]
            matters = (seen["twu"] >= threshold and seen["support"] >= aim.min_baskets) or seen["support"] == support
            if turn == 1:
                if not (matters and items.roles[code] == EARLIER and aim.closed):
                    continue
            elif matters == (turn == 2):
                continue
            else:
                items.sums[numbered]["twu"], items.sums[numbered]["support"] = seen["twu"], seen["support"]
                stack.children[children]["item"] = numbered
                children += 1
            items.codes[numbered], seen["local"] = code, numbered + 1 if turn < 2 else 0
            numbered += 1
        if turn == 0:
            own, items.codes[numbered] = numbered, items.touched[0]
            numbered += 1
        elif turn == 1:
            bits = numbered
    stack.children[children]["item"] = own
    stack.frames[0]["next"], stack.frames[0]["children"] = children, children + 1
    return bits


@step
def _write_rows(lines: Lines, support: int, words: int, own: int, items: Items, stack: Stack) -> int:
    """A row for each basket, with entries in the order of their local numbers. The last stands for the set."""
    end = 0
    for number in range(support):
        tid, row, mask = stack.table[number], stack.rows[number], number * words
        for word in range(words):
            stack.masks[at(mask + word)] = 0
        gain = loss = 0
        for line in range(lines.offsets[at(tid)], lines.offsets[at(tid + 1)]):
            code, utility = at(lines.items[at(line)]), lines.utilities[at(line)]
            local = items.seen[code]["local"] - 1
            if local >= 0:
                stack.masks[at(mask + (local >> 6))] |= bit_of(local)
                items.values[at(local)] = utility
            elif items.roles[code] == IN_SET:
                gain, loss = gain + max(utility, 0), loss + max(-utility, 0)
        row["start"], row["weight"], row["mark"], row["gain"], row["loss"] = end, 1, lines.marks[at(tid)], gain, loss
        for word in range((own >> 6) + 1):
            bits = stack.masks[at(mask + word)]
            if word == own >> 6:
                bits &= bit_of(own) - np.uint64(1)
            while bits:
                local = 64 * word + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                utility = items.values[at(local)]
                stack.items[at(end)], stack.gains[at(end)], stack.losses[at(end)] = (
                    local,
                    max(utility, 0),
                    max(-utility, 0),
                )
                end += 1
        stack.gains[at(end)] = stack.losses[at(end)] = 0
        stack.tuples[number]["row"], stack.tuples[number]["entry"] = number, end
        end += 1
    return end


@step
def gather(
    lines: Lines, lists: ChLists, version: int, tree: Tree, order: Order, parent: int, rank: int, aim: Aim,
    threshold: int, items: Items, stack: Stack,
) -> int:  # fmt: skip
    """Fill frame 0 for the leaf `rank` of `parent`, with its extensions counted. Returns the words in a mask.

    If an earlier item is in all the baskets, returns SUBSUMED with that item in `items.codes[0]`.
    """
    items.touched[0] = order.code_of[rank]
    size = touched = list_items(tree.nodes, tree.members, parent, items.touched, 1)
    for n in range(size):
        items.roles[items.touched[n]] = IN_SET
    support = _find_baskets(lines, lists, version, size, items, stack)
    entries = 0
    for number in range(support):
        start, end, bound = lines.offsets[at(stack.table[number])], lines.offsets[at(stack.table[number] + 1)], 0
        for line in range(start, end):
            code = lines.items[at(line)]
            if items.roles[at(code)] == UNSEEN:
                items.roles[at(code)] = _role_of(tree, order, parent, rank, order.rank_of[code])
                items.touched[touched] = code
                touched += 1
            counts = items.roles[at(code)] != EARLIER
            bound, entries = bound + counts * max(lines.utilities[at(line)], 0), entries + counts
        for line in range(start, end):
            seen = items.seen[at(lines.items[at(line)])]
            seen["twu"] += bound
            seen["support"] += 1
        stack.tuples[number]["bound"] = bound
    words = NO_ROOM if support < 0 or entries > len(stack.items) or touched >= len(stack.children) else 1
    frame = stack.frames[0]
    frame["node"], frame["size"], frame["score"], frame["first"] = ~parent, size - 1, 0, 0
    for n in range(1, touched):
        code = items.touched[n]
        if n < size:
            frame["score"] += aim.scores[code]
        elif aim.closed and items.seen[code]["support"] == support and items.roles[code] == EARLIER:
            words, items.codes[0] = SUBSUMED, code
    if words > 0:
        words = (_number_items(order, aim, threshold, support, touched, items, stack) >> 6) + 1
        leaf = stack.children[frame["next"]]
        leaf["start"], leaf["end"], leaf["support"], leaf["bound"] = 0, support, support, threshold
        if support * words > len(stack.masks):
            words = NO_ROOM
        else:
            frame["entries"] = _write_rows(lines, support, words, leaf["item"], items, stack)
            frame["rows"] = frame["tuples"] = support
    for n in range(touched):
        seen = items.seen[items.touched[n]]
        items.roles[items.touched[n]] = seen["twu"] = seen["support"] = seen["local"] = 0
    return words
