"""The start of a search below a leaf: its baskets, from the CH-Lists, as a first projection.

The paper gets a set's CH-List by joining those of its items, level by level. A leaf of the kept tree has none, so it is
built here from the window, and the items that can matter below the leaf get local numbers.
"""

import numpy as np

from basketd.analysis.chui.tree import Order, Tree, list_items
from basketd.analysis.chui.workspace import Criteria, ItemScratch, Stack
from basketd.dataset.window.lines import ChLists, Lines
from basketd.numeric.arrays import Array, Int32s
from basketd.numeric.jit import at, bit_of, lowest_bit, prefetch, scramble, step
from basketd.numeric.sorting import first_reaching

UNSEEN, IN_SET, LATER, EARLIER = range(4)  # the roles of items. The earlier ones are the paper's HistorySet.
STRONG_PASS, EARLIER_PASS, WEAK_PASS = range(3)  # in which items get their local numbers
NO_ROOM = -1
SUBSUMED = 0
BASKETS_AHEAD = 8


@step
def _look_ahead(lines: Lines, tids: Int32s, number: int, count: int) -> None:
    """A set's baskets lie far apart. The place of a later one's lines is fetched first, and then those lines."""
    later = at(tids[at(min(number + 2 * BASKETS_AHEAD, count - 1))])
    prefetch(lines.offsets, later)
    prefetch(lines.marks, later)
    start = lines.offsets[at(tids[at(min(number + BASKETS_AHEAD, count - 1))])]
    prefetch(lines.items, start)
    prefetch(lines.utilities, start)
    prefetch(lines.utilities, start + 8)


@step
def _is_strong(edges: Array, first: int, end: int, rank: int) -> bool:
    """Whether a node's strong edges, which are `first` to `end`, have one of this rank."""
    edge = first_reaching(edges["rank"], first, end, rank)
    return bool(edge < end and edges[edge]["rank"] == rank)


@step
def _role_of(tree: Tree, order: Order, parent: int, taken: int, rank: int) -> int:
    """An item may extend the leaf if, at every node above it, it is later than the edge that was taken."""
    while parent:
        node = tree.nodes[parent]
        first, end = node["first_edge"], node["first_edge"] + node["strong"]
        strong = _is_strong(tree.edges, first, end, rank)
        taken_strong = _is_strong(tree.edges, first, end, taken)
        if (strong < taken_strong) if strong != taken_strong else (rank > taken):
            return EARLIER
        parent = node["parent"]
        taken = order.rank_of[tree.members[node["first_member"]]]
    return EARLIER if rank > taken else LATER


@step
def _find_baskets(lines: Lines, lists: ChLists, version: int, size: int, items: ItemScratch, stack: Stack) -> int:
    """Walk the shortest CH-List of the set's items, and keep the baskets that hold the others too, in `table`.

    The set is the first `size` of `items.touched`. Returns its support, or NO_ROOM.
    """
    rarest = items.touched[0]
    signature = np.uint64(0)
    tids = stack.table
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
        tid = tids[n]
        held = 1
        if size > 1:
            _look_ahead(lines, tids, n, likely)
            held = 0
            for line in range(lines.offsets[at(tid)], lines.offsets[at(tid + 1)]):
                held += items.roles[at(lines.items[at(line)])] == IN_SET
        tids[at(count)] = tid
        count += held == size and lines.left_at[at(tid)] > version
    return count


@step
def _is_in_all(lists: ChLists, code: int, tids: Int32s, support: int) -> bool:
    """Whether an item's CH-List has the first `support` of these tids. Both ascend."""
    low = lists.starts[code]
    end = low + lists.sizes[code]
    for n in range(support):
        low = first_reaching(lists.tids, low, end, tids[n])
        if low == end or lists.tids[at(low)] != tids[n]:
            return False
    return True


@step
def _number_items(
    order: Order, criteria: Criteria, threshold: int, support: int, touched: int, items: ItemScratch, stack: Stack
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
    for turn in range(WEAK_PASS + 1):
        for n in range(touched if turn == EARLIER_PASS else later):
            code = items.touched[n] if turn == EARLIER_PASS else by_rank[n]
            seen = items.seen[code]
            matters = (seen["twu"] >= threshold and seen["support"] >= criteria.min_baskets) or seen[
                "support"
            ] == support
            if turn == EARLIER_PASS:
                if not (matters and items.roles[code] == EARLIER and criteria.closed):
                    continue
            elif matters == (turn == WEAK_PASS):
                continue
            else:
                items.sums[numbered]["twu"] = seen["twu"]
                items.sums[numbered]["support"] = seen["support"]
                stack.children[children]["item"] = numbered
                children += 1
            items.codes[numbered] = code
            seen["local"] = numbered + 1 if turn != WEAK_PASS else 0
            numbered += 1
        if turn == STRONG_PASS:
            own = numbered
            items.codes[numbered] = items.touched[0]
            numbered += 1
        elif turn == EARLIER_PASS:
            bits = numbered
    stack.children[children]["item"] = own
    stack.frames[0]["next"] = children
    stack.frames[0]["children"] = children + 1
    return bits


@step
def _write_rows(lines: Lines, support: int, words: int, own: int, items: ItemScratch, stack: Stack) -> int:
    """A row for each basket, with entries in the order of their local numbers. The last stands for the set."""
    end = 0
    for number in range(support):
        _look_ahead(lines, stack.table, number, support)
        tid = stack.table[number]
        row = stack.rows[number]
        mask = number * words
        for word in range(words):
            stack.masks[at(mask + word)] = 0
        gain = loss = 0
        for line in range(lines.offsets[at(tid)], lines.offsets[at(tid + 1)]):
            code = at(lines.items[at(line)])
            utility = lines.utilities[at(line)]
            local = items.seen[code]["local"] - 1
            if local >= 0:
                stack.masks[at(mask + (local >> 6))] |= bit_of(local)
                items.values[at(local)] = utility
            elif items.roles[code] == IN_SET:
                gain = gain + max(utility, 0)
                loss = loss + max(-utility, 0)
        row["start"] = end
        row["weight"] = 1
        row["mark"] = lines.marks[at(tid)]
        row["gain"] = gain
        row["loss"] = loss
        for word in range((own >> 6) + 1):
            bits = stack.masks[at(mask + word)]
            if word == own >> 6:
                bits &= bit_of(own) - np.uint64(1)
            while bits:
                local = 64 * word + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                utility = items.values[at(local)]
                stack.items[at(end)] = local
                stack.gains[at(end)] = max(utility, 0)
                stack.losses[at(end)] = max(-utility, 0)
                end += 1
        stack.gains[at(end)] = stack.losses[at(end)] = 0
        stack.tuples[number]["row"] = number
        stack.tuples[number]["entry"] = end
        end += 1
    return end


@step
def gather(
    lines: Lines, lists: ChLists, version: int, tree: Tree, order: Order, parent: int, rank: int, criteria: Criteria,
    threshold: int, items: ItemScratch, stack: Stack,
) -> int:  # fmt: skip
    """Fill frame 0 for the leaf `rank` of `parent`, with its extensions counted. Returns the words in a mask.

    If an earlier item is in all the baskets, returns SUBSUMED with that item in `items.codes[0]`. The one that did
    this to the last leaf with the same first basket is tried first, since that reads no basket. Otherwise each item of
    a long order that is repeated would read all of it.
    """
    items.touched[0] = order.code_of[rank]
    size = touched = list_items(tree.nodes, tree.members, parent, items.touched, 1)
    for n in range(size):
        items.roles[items.touched[n]] = IN_SET
    support = _find_baskets(lines, lists, version, size, items, stack)
    hint = at(stack.table[0] % len(items.subsumers))
    suspect = items.subsumers[hint]
    is_suspect = criteria.closed and support > 0 and 0 <= suspect < min(len(lists.sizes), len(order.rank_of))
    if (
        is_suspect
        and items.roles[suspect] == UNSEEN
        and _role_of(tree, order, parent, rank, order.rank_of[suspect]) == EARLIER
        and _is_in_all(lists, suspect, stack.table, support)
    ):
        for n in range(size):
            items.roles[items.touched[n]] = UNSEEN
        items.codes[0] = suspect
        return SUBSUMED
    entries = 0
    for number in range(support):
        _look_ahead(lines, stack.table, number, support)
        start = lines.offsets[at(stack.table[number])]
        end = lines.offsets[at(stack.table[number] + 1)]
        bound = 0
        for line in range(start, end):
            code = lines.items[at(line)]
            if items.roles[at(code)] == UNSEEN:
                items.roles[at(code)] = _role_of(tree, order, parent, rank, order.rank_of[code])
                items.touched[touched] = code
                touched += 1
            counts = items.roles[at(code)] != EARLIER
            bound = bound + counts * max(lines.utilities[at(line)], 0)
            entries = entries + counts
        for line in range(start, end):
            seen = items.seen[at(lines.items[at(line)])]
            seen["twu"] += bound
            seen["support"] += 1
        stack.tuples[number]["bound"] = bound
    words = NO_ROOM if support < 0 or entries > len(stack.items) or touched >= len(stack.children) else 1
    frame = stack.frames[0]
    frame["node"] = ~parent
    frame["size"] = size - 1
    frame["required"] = 0
    frame["first"] = 0
    for n in range(1, touched):
        code = items.touched[n]
        if n < size:
            frame["required"] += criteria.is_required[code]
        elif criteria.closed and items.seen[code]["support"] == support and items.roles[code] == EARLIER:
            if words != SUBSUMED or order.rank_of[code] > order.rank_of[items.codes[0]]:
                items.codes[0] = items.subsumers[hint] = code
            words = SUBSUMED
    if words > 0:
        words = (_number_items(order, criteria, threshold, support, touched, items, stack) >> 6) + 1
        leaf = stack.children[frame["next"]]
        leaf["start"] = 0
        leaf["end"] = support
        leaf["support"] = support
        leaf["bound"] = threshold
        if support * words > len(stack.masks):
            words = NO_ROOM
        else:
            frame["entries"] = _write_rows(lines, support, words, leaf["item"], items, stack)
            frame["rows"] = frame["tuples"] = support
    for n in range(touched):
        seen = items.seen[items.touched[n]]
        items.roles[items.touched[n]] = seen["twu"] = seen["support"] = seen["local"] = 0
    return words
