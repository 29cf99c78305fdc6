"""One step of the depth-first search, from a set X to Y = X + one item: all of Y's extensions in a few passes.

The paper joins Y's CH-List with that of each extension in turn. Here Y's baskets are projected instead: copied with
only the items that may still extend Y. `child` is Y among X's extensions, and `frame` is Y's own frame.
"""

import numpy as np

from basketd.analysis.chui.workspace import ItemScratch, Stack
from basketd.numeric.arrays import Cells
from basketd.numeric.jit import at, bit_of, lowest_bit, scramble, step

DROPPED, KEPT, CLOSURE = range(3)  # the fates of items. Bit 0 says that one is kept, and bit 1 that it joins the set.


@step
def subsuming_item(child: Cells, words: int, items: ItemScratch, stack: Stack) -> int:
    """The HistorySet test: an earlier item that is in all of Y's baskets, or -1. Leaves their common items."""
    found = -1
    for word in range(words):
        common = ~np.uint64(0)
        for cell in range(child["start"], child["end"]):
            common &= stack.masks[at(stack.tuples[at(cell)]["row"] * words + word)]
            if not common:
                break
        items.common[word] = common
        if word == child["item"] >> 6:
            common &= ~((bit_of(child["item"]) << np.uint64(1)) - np.uint64(1))
        if common and word >= child["item"] >> 6:
            found = 64 * word + lowest_bit(common)
    return found


@step
def count_extensions(child: Cells, items: ItemScratch, stack: Stack) -> None:
    """The support and local TWU of each later item in Y's baskets."""
    for cell in range(child["start"], child["end"]):
        tuple_ = stack.tuples[at(cell)]
        row = stack.rows[at(tuple_["row"])]
        bound = tuple_["bound"]
        weight = row["weight"]
        for entry in range(row["start"], tuple_["entry"]):
            sums = items.sums[at(stack.items[at(entry)])]
            sums["twu"] += bound
            sums["support"] += weight


@step
def _equal_row(stack: Stack, start: int, end: int, hashed: int, slots: int, new_row: int) -> int:
    """An earlier row with the entries `start:end`. If there is none, `new_row` is entered and returned."""
    slot = np.int64(scramble(hashed) >> np.uint64(32)) & (slots - 1)
    while stack.table[at(slot)] >= 0:
        number = stack.table[at(slot)]
        other = stack.rows[at(number)]
        if other["end"] - other["start"] == end - start:
            differences = 0
            shift = other["start"] - start
            for entry in range(start, end):
                differences |= stack.items[at(entry)] ^ stack.items[at(entry + shift)]
            if not differences:
                return int(number)
        slot = (slot + 1) & (slots - 1)
    stack.table[at(slot)] = new_row
    return new_row


@step
def project(child: Cells, words: int, frame: Cells, node: Cells, items: ItemScratch, stack: Stack) -> None:
    """Sum Y's utility with its closure, and copy its rows with only the kept items. Rows that are equal merge."""
    slots = 2
    while slots < 2 * (child["end"] - child["start"]):
        slots *= 2
    for slot in range(slots):
        stack.table[slot] = -1
    rows = frame["rows"]
    start = frame["entries"]
    all_gains = 0
    all_losses = 0
    all_marks = np.uint64(0)
    for cell in range(child["start"], child["end"]):
        number = stack.tuples[at(cell)]["row"]
        own = stack.tuples[at(cell)]["entry"]
        row = stack.rows[at(number)]
        end = start
        hashed = 0
        gain = row["gain"] + stack.gains[at(own)]
        loss = row["loss"] + stack.losses[at(own)]
        for entry in range(row["start"], own):
            item = stack.items[at(entry)]
            its_gain = stack.gains[at(entry)]
            its_loss = stack.losses[at(entry)]
            kept = items.fates[at(item)] & 1
            joins = items.fates[at(item)] >> 1
            stack.items[at(end)] = item
            stack.gains[at(end)] = its_gain
            stack.losses[at(end)] = its_loss
            end = end + kept
            hashed = hashed + kept * (item + 0x9E3779B1) * (item ^ 0x5BD1E995)
            gain = gain + joins * its_gain
            loss = loss + joins * its_loss
        all_gains = all_gains + gain
        all_losses = all_losses + loss
        all_marks = all_marks + row["mark"]
        if end == start:
            continue
        equal = _equal_row(stack, start, end, hashed, slots, rows)
        new = stack.rows[at(equal)]
        if equal == rows:
            new["start"] = start
            new["end"] = end
            new["gain"] = 0
            new["loss"] = 0
            new["weight"] = 0
            new["mark"] = 0
            for word in range(words):
                stack.masks[at(equal * words + word)] = ~items.common[word]
            rows = rows + 1
            start = end
        else:
            shift = new["start"] - start
            for entry in range(start, end):
                stack.gains[at(entry + shift)] += stack.gains[at(entry)]
                stack.losses[at(entry + shift)] += stack.losses[at(entry)]
        new["gain"] += gain
        new["loss"] += loss
        new["weight"] += row["weight"]
        new["mark"] += row["mark"]
        for word in range(words):
            stack.masks[at(equal * words + word)] &= stack.masks[at(number * words + word)]
    frame["rows"] = rows
    frame["entries"] = start
    node["gain"] = all_gains
    node["utility"] = all_gains - all_losses
    node["mark"] = all_marks


@step
def build_lists(first_row: int, frame: Cells, threshold: int, items: ItemScratch, stack: Stack) -> None:
    """ΣEU + ΣRU for each extension of Y, and the CH-Lists of those that reach the threshold."""
    for number in range(first_row, frame["rows"]):
        row = stack.rows[at(number)]
        bound = row["gain"]
        for entry in range(row["start"], row["end"]):
            bound += stack.gains[at(entry)]
            sums = items.sums[at(stack.items[at(entry)])]
            sums["twu"] += bound
            sums["support"] += 1
    first = end = frame["tuples"]
    for number in range(frame["first"], frame["children"]):
        child = stack.children[at(number)]
        sums = items.sums[at(child["item"])]
        child["bound"] = sums["twu"]
        child["start"] = end
        sums["cursor"] = end if sums["twu"] >= threshold else -1
        end += sums["support"] * (sums["twu"] >= threshold)
        child["end"] = end
        sums["twu"] = 0
        sums["support"] = 0
    frame["tuples"] = end
    for number in range(first_row, frame["rows"] if end > first else first_row):
        row = stack.rows[at(number)]
        bound = row["gain"]
        for entry in range(row["start"], row["end"]):
            bound += stack.gains[at(entry)]
            sums = items.sums[at(stack.items[at(entry)])]
            cursor = sums["cursor"]
            tuple_ = stack.tuples[at(cursor if cursor >= 0 else end)]  # a spare cell costs less than a branch
            tuple_["row"] = number
            tuple_["entry"] = entry
            tuple_["bound"] = bound
            sums["cursor"] = cursor + (cursor >= 0)
