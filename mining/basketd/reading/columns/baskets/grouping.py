"""Kernels that gather scattered lines into baskets."""

from basketd.numeric.arrays import Bools, Int32s, Int64s
from basketd.numeric.jit import kernel


@kernel
def order_lines(baskets: Int32s, keep: Bools, ranks: Int32s, offsets: Int64s, order: Int32s) -> int:
    """Sort the lines by basket, and the baskets by their first line. Returns how many baskets there are.

    Only the lines in `keep` count. `ranks` and `offsets` start as zeros, the latter two longer.
    """
    count = 0
    for line, basket in enumerate(baskets):
        if keep[line]:
            if ranks[basket] == 0:
                count = ranks[basket] = count + 1
            offsets[ranks[basket] + 1] += 1
    for rank in range(count):
        offsets[rank + 2] += offsets[rank + 1]
    for line in range(len(baskets)):
        if keep[line]:
            rank = ranks[baskets[line]]
            order[offsets[rank]] = line
            offsets[rank] += 1
    return count


@kernel
def merge_lines(offsets: Int64s, items: Int32s, utilities: Int64s, sold: Int64s, places: Int64s, ends: Int64s) -> int:
    """Add up each basket's lines of the same item, in place. Returns the lines left; `ends` gets the new offsets."""
    filled = 0
    for basket in range(len(offsets) - 1):
        first = filled
        for line in range(offsets[basket], offsets[basket + 1]):
            item = items[line]
            if places[item] > first:
                utilities[places[item] - 1] += utilities[line]
                sold[places[item] - 1] += sold[line]
            else:
                items[filled], utilities[filled], sold[filled] = item, utilities[line], sold[line]
                filled = places[item] = filled + 1
        ends[basket + 1] = filled
    return filled
