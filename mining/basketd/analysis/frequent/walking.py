"""The depth-first search for frequent, closed and maximal sets: Eclat's tree, with LCM's jump to the closure.

A set's extensions are sorted, the commonest first. The branch that takes one of them may go on to take those before
it, so each set is reached once. For closed sets, a set at once takes the items that are in all its baskets, and is
dropped if one of those is barred, since another branch finds that closure. A closed set with no extension is maximal.
"""

from basketd.analysis.frequent.extending import (
    extend,
    extend_first,
    forget_projection,
    frequent_together,
    item_of,
    project,
    support_of,
)
from basketd.analysis.frequent.workspace import Baskets, Found, Goal, Path, Projection, Signals
from basketd.numeric.arrays import Cells
from basketd.numeric.jit import at, kernel, step, take_ticket
from basketd.numeric.sorting import sort_range


@kernel
def walk(
    baskets: Baskets, goal: Goal, projection: Projection, path: Path, found: Found, signals: Signals
) -> tuple[int, bool]:
    """Go on from where the path stands. Returns how many sets were found, and whether the search is over."""
    bounds = goal.bounds[0]
    depth = path.depth[0]
    rows = 0
    while not (signals.pause[0] or signals.halt[0]):
        if depth == 0:
            root = take_ticket(signals.tickets)
            if root >= baskets.allowed or baskets.ends[root + 1] - baskets.ends[root] < bounds["min_support"]:
                path.depth[0] = 0
                return rows, True
            stands = _take_first(baskets, root, goal, projection, path)
        elif _has_next(path.frames[at(depth)], bounds, path):
            stands = _take_next(baskets, depth + 1, goal, projection, path)
        else:
            depth -= 1
            continue
        depth += stands
        if stands and _is_wanted(path.frames[at(depth)], goal):
            _write(baskets, depth, path, found, rows)
            rows += 1
            if rows == len(found.support) or found.offsets[at(rows)] + path.members.shape[1] > len(found.items):
                signals.pause[0] = 1
                break
    path.depth[0] = depth
    return rows, False


@step
def _least_support(goal: Goal) -> int:
    """Of an extension that matters. One that is too rare to be wanted still keeps a set from being maximal."""
    return goal.threshold if goal.maximal else int(goal.bounds[0]["min_support"])


@step
def _take_first(baskets: Baskets, root: int, goal: Goal, projection: Projection, path: Path) -> bool:
    """Begin a path with this item. Returns whether the set stands."""
    forget_projection(projection, path)
    frame = _add_frame(1, baskets.id_ranks[root], baskets.ends[root + 1] - baskets.ends[root], path)
    if frame["size"] >= goal.bounds[0]["max_size"] and not goal.closed:
        return True
    extend_first(baskets, root, _least_support(goal), goal.closed, projection, path)
    for place in range(frame["barred"], frame["end"]):
        if support_of(path.extensions[place]) == frame["support"]:
            return False
    if frame["barred"]:
        project(projection, path)
    _settle(baskets, 1, goal, projection, path)
    return True


@step
def _has_next(frame: Cells, bounds: Cells, path: Path) -> bool:
    if frame["next"] >= frame["barred"] or frame["size"] >= bounds["max_size"]:
        return False
    return bool(support_of(path.extensions[at(frame["next"])]) >= bounds["min_support"])


@step
def _take_next(baskets: Baskets, depth: int, goal: Goal, projection: Projection, path: Path) -> bool:
    """Make the set at `depth` from the next extension of the one above. Returns whether it stands."""
    parent = path.frames[at(depth - 1)]
    taken = parent["next"]
    parent["next"] += 1
    support = support_of(path.extensions[at(taken)])
    frame = _add_frame(depth, baskets.id_ranks[at(item_of(path.extensions[at(taken)]))], support, path)
    if not goal.closed and (taken == parent["first"] or frame["size"] >= goal.bounds[0]["max_size"]):
        return True
    if support == parent["support"]:  # the same baskets, and so the same extensions, which are all in all of them
        frame["first"] = parent["first"]
        frame["barred"] = taken
        frame["end"] = taken
        _skip_short_branches(frame, goal)
        return True
    if not extend(depth, taken, _least_support(goal), goal.closed, projection, path):
        return False
    _settle(baskets, depth, goal, projection, path)
    return True


@step
def _add_frame(depth: int, id_rank: int, support: int, path: Path) -> Cells:
    """The set above with one item more, and as yet no extensions."""
    frame = path.frames[at(depth)]
    frame["size"] = path.frames[at(depth - 1)]["size"]
    frame["support"] = support
    frame["first"] = frame["next"] = frame["barred"] = frame["end"] = 0
    _add_member(depth - 1, depth, id_rank, path)
    return frame


@step
def _add_member(source: int, depth: int, id_rank: int, path: Path) -> None:
    """The members at `depth` become those at `source` and one more, still in order."""
    frame = path.frames[at(depth)]
    carried = id_rank
    for place in range(frame["size"]):
        member = path.members[at(source), place]
        path.members[at(depth), place] = min(member, carried)
        carried = max(member, carried)
    path.members[at(depth), at(frame["size"])] = carried
    frame["size"] += 1


@step
def _settle(baskets: Baskets, depth: int, goal: Goal, projection: Projection, path: Path) -> None:
    """Sort a new set's extensions, and jump to its closure if closed sets are wanted."""
    frame = path.frames[at(depth)]
    sort_range(path.extensions, frame["first"], frame["barred"])
    while goal.closed and frame["first"] < frame["barred"]:
        commonest = path.extensions[at(frame["first"])]
        if support_of(commonest) < frame["support"]:
            break
        _add_member(depth, depth, baskets.id_ranks[at(item_of(commonest))], path)
        frame["first"] += 1
    _skip_short_branches(frame, goal)
    if goal.maximal and frame["barred"] - frame["first"] > 1:
        # If n extensions are frequent together, the n-th extends every set in the branches before its own.
        together = frequent_together(depth, goal.threshold, projection, path)
        frame["next"] = max(frame["next"], frame["first"] + together - 1)


@step
def _skip_short_branches(frame: Cells, goal: Goal) -> None:
    """The branch of the n-th extension adds at most n items."""
    frame["next"] = frame["first"] + max(0, goal.bounds[0]["min_size"] - frame["size"] - 1)


@step
def _is_wanted(frame: Cells, goal: Goal) -> bool:
    if goal.maximal and frame["first"] < frame["end"]:
        return False
    return bool(goal.bounds[0]["min_size"] <= frame["size"] <= goal.bounds[0]["max_size"])


@step
def _write(baskets: Baskets, depth: int, path: Path, found: Found, row: int) -> None:
    frame = path.frames[at(depth)]
    start = found.offsets[at(row)]
    for place in range(frame["size"]):
        found.items[at(start + place)] = baskets.codes[at(path.members[at(depth), place])]
    found.offsets[at(row + 1)] = start + frame["size"]
    found.support[at(row)] = frame["support"]
