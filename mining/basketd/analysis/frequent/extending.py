"""One step of the depth-first search: with which items is a set still frequent, and how frequent?

The first item of a path gets a projection of its own baskets. Below it, supports are counted in that projection: in
its lines where the set is rare, and by AND and popcount where it is common or has few extensions left.
"""

import numpy as np

from basketd.analysis.frequent.workspace import NO_BITMAP, Baskets, Path, Projection
from basketd.numeric.arrays import Cells
from basketd.numeric.jit import at, bit_of, lowest_bit, popcount, prefetch, step

BASKETS_AHEAD = 6  # an item's baskets lie far apart, so they are fetched early
WORDS_A_STEP = 4  # so many words of two bitmaps are compared in the time that one line is counted
STEPS_A_BASKET = 12  # beside those for its lines


@step
def extension(item: int, support: int) -> int:
    """One number, so that extensions sort with the commonest first."""
    return -support << 32 | item


@step
def item_of(extension: int) -> int:
    return extension & 0xFFFFFFFF


@step
def support_of(extension: int) -> int:
    return -(extension >> 32)


@step
def words_for(baskets: int) -> int:
    return (baskets + 63) >> 6


@step
def extend_first(
    baskets: Baskets, root: int, least: int, with_barred: bool, projection: Projection, path: Path
) -> None:
    """Copy an item's baskets, and list its extensions. It may take the commoner items, and the rarer are barred."""
    end_mark = len(baskets.id_ranks)
    limit = end_mark if with_barred else root
    counts = projection.counts
    copied = 0
    distinct = 0
    for basket in range(baskets.ends[root], baskets.ends[root + 1]):
        prefetch(baskets.lines, baskets.starts[at(min(basket + BASKETS_AHEAD, len(baskets.starts) - 1))])
        line = baskets.starts[at(basket)]
        item = baskets.lines[at(line)]
        while item < limit:
            projection.lines[at(copied)] = item
            copied += 1
            projection.seen[at(distinct)] = item  # and overwritten, unless it is new
            distinct += counts[at(item)] == 0
            counts[at(item)] += 1
            line += 1
            item = baskets.lines[at(line)]
        projection.lines[at(copied)] = end_mark
        copied += 1

    frame = path.frames[1]
    counts[root] = 0
    end = 0
    for number in range(distinct):
        item = projection.seen[number]
        path.extensions[at(end)] = extension(item, counts[at(item)])
        end += (counts[at(item)] >= least) & (item < root)
    frame["first"] = 0
    frame["barred"] = end
    for number in range(distinct):
        item = projection.seen[number]
        path.extensions[at(end)] = extension(item, counts[at(item)])
        end += (counts[at(item)] >= least) & (item > root)
        counts[at(item)] = 0
    frame["end"] = end


@step
def project(projection: Projection, path: Path) -> None:
    """Keep only the first item's extensions in its baskets, and make their bitmaps."""
    frame = path.frames[1]
    words = words_for(frame["support"])
    is_kept = projection.counts
    rows = 1
    for place in range(frame["end"]):
        item = item_of(path.extensions[place])
        is_kept[item] = 1
        if place < frame["barred"] or support_of(path.extensions[place]) >= words:
            projection.bitmap_of[item] = rows
            rows += 1
    for word in range(rows * words):
        projection.bitmaps[word] = 0

    end_mark = len(is_kept) - 1
    basket = 0
    line = 0
    kept = 0
    while basket < frame["support"]:  # one loop without branches, since the baskets' lengths cannot be predicted
        item = projection.lines[at(line)]
        line += 1
        projection.lines[at(kept)] = item
        kept += is_kept[at(item)]
        projection.offsets[at(basket + 1)] = kept
        basket += item == end_mark
    for basket in range(frame["support"]):
        for line in range(projection.offsets[basket], projection.offsets[at(basket + 1)]):
            row = projection.bitmap_of[at(projection.lines[at(line)])]
            projection.bitmaps[at(row * words + (basket >> 6))] |= bit_of(basket)
    for place in range(frame["end"]):
        is_kept[item_of(path.extensions[place])] = 0
    for word in range(words):
        path.covers[1, word] = ~np.uint64(0)


@step
def forget_projection(projection: Projection, path: Path) -> None:
    """Leave `counts` and `bitmap_of` blank for the next first item."""
    for place in range(path.frames[1]["end"]):
        item = item_of(path.extensions[place])
        projection.counts[item] = 0
        projection.bitmap_of[item] = NO_BITMAP


@step
def extend(depth: int, taken: int, least: int, with_barred: bool, projection: Projection, path: Path) -> bool:
    """List the extensions of the set at `depth`, which took the extension at the place `taken` of the set above.

    It may take those before that place, and those after it are barred. Returns False as soon as a barred item turns
    out to be in all its baskets.
    """
    parent = path.frames[at(depth - 1)]
    frame = path.frames[at(depth)]
    last = parent["end"] if with_barred else taken
    words = words_for(path.frames[1]["support"])
    bitmap = projection.bitmap_of[at(item_of(path.extensions[at(taken)]))] * words
    for word in range(words):
        path.covers[at(depth), word] = path.covers[at(depth - 1), word] & projection.bitmaps[at(bitmap + word)]
    in_lines = _lines_are_quicker(frame, parent["first"], last, projection, path)
    if in_lines:
        _count_in_lines(depth, parent["first"], last, projection, path)

    # The barred ones come first, since they may end the work. They wait beyond the room that the others may need.
    waiting = parent["end"] + taken - parent["first"]
    barred = 0
    for place in range(taken + 1, last):
        item = item_of(path.extensions[at(place)])
        support = projection.counts[at(item)] if in_lines else _count_in_bitmap(depth, item, words, projection, path)
        if support == frame["support"]:
            return False
        path.extensions[at(waiting + barred)] = extension(item, support)
        barred += support >= least

    end = frame["first"] = parent["end"]
    for place in range(parent["first"], taken):
        item = item_of(path.extensions[at(place)])
        if support_of(path.extensions[at(place)]) == parent["support"]:
            support = frame["support"]
        elif in_lines:
            support = projection.counts[at(item)]
        else:
            support = _count_in_bitmap(depth, item, words, projection, path)
        if support >= least:
            path.extensions[at(end)] = extension(item, support)
            end += 1
    for number in range(barred):
        path.extensions[at(end + number)] = path.extensions[at(waiting + number)]
    frame["barred"] = end
    frame["end"] = end + barred
    return True


@step
def frequent_together(depth: int, threshold: int, projection: Projection, path: Path) -> int:
    """How many of the set's first extensions it can take all at once, and stay frequent."""
    frame = path.frames[at(depth)]
    words = words_for(path.frames[1]["support"])
    for place in range(frame["first"], frame["barred"]):
        bitmap = projection.bitmap_of[at(item_of(path.extensions[at(place)]))] * words
        source = depth if place == frame["first"] else depth + 1  # which is free until a branch is taken
        support = 0
        for word in range(words):
            both = path.covers[at(source), word] & projection.bitmaps[at(bitmap + word)]
            path.covers[at(depth + 1), word] = both
            support += popcount(both)
        if support < threshold:
            return int(place - frame["first"])
    return int(frame["barred"] - frame["first"])


@step
def _lines_are_quicker(frame: Cells, first: int, last: int, projection: Projection, path: Path) -> bool:
    """Also true if one of these extensions has no bitmap."""
    baskets = path.frames[1]["support"]
    in_lines = frame["support"] * (STEPS_A_BASKET + projection.offsets[at(baskets)] // baskets)
    if in_lines < (last - first) * (2 + words_for(baskets) // WORDS_A_STEP):
        return True
    for place in range(first, last):
        if projection.bitmap_of[at(item_of(path.extensions[at(place)]))] == NO_BITMAP:
            return True
    return False


@step
def _count_in_lines(depth: int, first: int, last: int, projection: Projection, path: Path) -> None:
    """Leaves the supports of these extensions in `counts`. Those of other items mean nothing."""
    for place in range(first, last):
        projection.counts[at(item_of(path.extensions[at(place)]))] = 0
    for word in range(words_for(path.frames[1]["support"])):
        bits = path.covers[at(depth), word]
        while bits:
            basket = 64 * word + lowest_bit(bits)
            bits &= bits - np.uint64(1)
            for line in range(projection.offsets[at(basket)], projection.offsets[at(basket + 1)]):
                projection.counts[at(projection.lines[at(line)])] += 1


@step
def _count_in_bitmap(depth: int, item: int, words: int, projection: Projection, path: Path) -> int:
    bitmap = projection.bitmap_of[at(item)] * words
    count = 0
    for word in range(words):
        count += popcount(path.covers[at(depth), word] & projection.bitmaps[at(bitmap + word)])
    return count
