"""On a worker: finding the baskets that hold given sets, to count what else they hold or to hand them on.

Items are known by their ranks in the order of the search, and a set is a tuple of ascending ranks.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from basketd.cluster.shards import Narrow
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Array, Int32s, Int64s, offsets_of
from basketd.numeric.jit import at, kernel, step
from basketd.numeric.sorting import sort_range

NO_RANK = -1
NONE = -1
EXTENSION = np.dtype(
    [
        ("support", "i4"),  # of the set with this item
        ("lines", "i4"),  # of those baskets
        ("bound", "i8"),  # their ΣEU + ΣRU, if the item is later than the set's
    ]
)

Ranks = tuple[int, ...]


class Ranked(NamedTuple):
    """Baskets with just the items that can matter, each by ascending rank."""

    offsets: Int64s
    ranks: Int32s
    utilities: Int64s

    def take(self, rows: Array) -> Ranked:
        offsets = offsets_of(self.offsets[1:][rows] - self.offsets[rows])
        taken = Ranked(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64))
        _copy(self, rows.astype(np.int64, copy=False), taken)
        return taken


@kernel
def _copy(baskets: Ranked, rows: Int64s, taken: Ranked) -> None:
    for number in range(len(rows)):
        shift = baskets.offsets[at(rows[number])] - taken.offsets[number]
        for line in range(taken.offsets[number], taken.offsets[number + 1]):
            taken.ranks[at(line)] = baskets.ranks[at(line + shift)]
            taken.utilities[at(line)] = baskets.utilities[at(line + shift)]


class Packed(NamedTuple):
    """The same in less room, for keeping and for sending."""

    sizes: Narrow
    ranks: Narrow
    utilities: Narrow

    @classmethod
    def of(cls, baskets: Ranked) -> Packed:
        return cls(Narrow.of(np.diff(baskets.offsets)), Narrow.of(baskets.ranks), Narrow.of(baskets.utilities))


def unpacked(parts: Sequence[Packed]) -> Ranked:
    """One or more parts end to end."""
    sizes, ranks, utilities = (
        np.concatenate([each.widened() for each in column]) for column in zip(*parts, strict=True)
    )
    return Ranked(offsets_of(sizes), ranks, utilities)


def rank_baskets(view: WindowView, *, rank_of: Int32s, with_utilities: bool, holding_any: Array | None) -> Packed:
    tids = view.tids()
    if holding_any is not None:
        tids = tids[np.diff(offsets_of(np.isin(view.items, holding_any, kind="table"))[view.offsets])[tids] > 0]
    offsets = np.zeros(len(tids) + 1, np.int64)
    keys = np.empty(len(view.items) + 1, np.int64)
    baskets = _rank_lines(view.offsets, view.items, tids, rank_of, offsets, keys)
    keys = keys[: offsets[baskets]]
    utilities = view.utilities[keys & 0xFFFFFFFF] if with_utilities else np.zeros(len(keys), np.int64)
    return Packed.of(Ranked(offsets[: baskets + 1], (keys >> 32).astype(np.int32), utilities))


@kernel
def _rank_lines(
    offsets: Int64s, items: Int32s, tids: Int64s, rank_of: Int32s, new_offsets: Int64s, keys: Int64s
) -> int:
    """A key has a line's rank in its high half, and its place in the low. Returns the baskets that are not empty."""
    baskets = 0
    for tid in tids:
        start = new_offsets[at(baskets)]
        end = start
        for line in range(offsets[at(tid)], offsets[at(tid + 1)]):
            rank = np.int64(rank_of[at(items[at(line)])])
            keys[at(end)] = rank << 32 | line
            end += rank != NO_RANK
        sort_range(keys, start, end)
        new_offsets[at(baskets + 1)] = end
        baskets += end > start
    return baskets


class Trie(NamedTuple):
    """Some sets and their beginnings, a node for each. Node 0 is the empty set."""

    targets: Int32s  # by node: what its set stands for, or NONE
    rows: Int32s  # by node: its row of `children`, or NONE
    children: Int32s  # by row and rank: a node, or 0

    @classmethod
    def of(cls, sets: Iterable[tuple[Ranks, int]], items: int) -> Trie:
        """Each set comes with its target."""
        targets = dict(sets)
        beginnings = {ranks[:size] for ranks in targets for size in range(len(ranks))}
        nodes = {ranks: node for node, ranks in enumerate(sorted({(), *beginnings, *targets}))}
        rows = {ranks: row for row, ranks in enumerate(beginnings)}
        children = np.zeros((len(rows), items), np.int32)
        for ranks, node in nodes.items():
            if ranks:
                children[rows[ranks[:-1]], ranks[-1]] = node
        return cls(
            targets=np.array([targets.get(ranks, NONE) for ranks in nodes], np.int32),
            rows=np.array([rows.get(ranks, NONE) for ranks in nodes], np.int32),
            children=children,
        )


class Matches(NamedTuple):
    """Room for the nodes whose sets one basket holds."""

    nodes: Int32s
    gains: Int64s  # the set's positive utilities there
    utilities: Int64s
    inner: Int32s  # the matches that have children

    @classmethod
    def room_for(cls, trie: Trie) -> Matches:
        return cls._make(np.zeros(len(trie.rows), kind) for kind in ("i4", "i8", "i8", "i4"))


@step
def _match(baskets: Ranked, basket: int, trie: Trie, found: Matches) -> int:
    """Returns how many nodes the basket holds. The first is the empty set."""
    count = 1
    inner = int(trie.rows[0] != NONE)
    for line in range(baskets.offsets[at(basket)], baskets.offsets[at(basket + 1)]):
        for number in range(inner):
            parent = at(found.inner[at(number)])
            node = trie.children[at(trie.rows[at(found.nodes[parent])]), at(baskets.ranks[at(line)])]
            if node:
                found.nodes[at(count)] = node
                found.gains[at(count)] = found.gains[parent] + max(baskets.utilities[at(line)], 0)
                found.utilities[at(count)] = found.utilities[parent] + baskets.utilities[at(line)]
                found.inner[at(inner)] = count
                inner += trie.rows[at(node)] != NONE
                count += 1
    return count


class Counted(NamedTuple):
    """A row for each of some sets."""

    support: Int64s
    utility: Int64s
    extensions: Array  # EXTENSION by rank


def count_prefixes(parts: list[Packed], *, sets: list[Ranks], items: int) -> Counted:
    trie = Trie.of(((ranks, row) for row, ranks in enumerate(sets)), items)
    support, utility = np.zeros((2, len(sets)), np.int64)
    counted = Counted(support, utility, extensions=np.zeros((len(sets), items), EXTENSION))
    for part in parts:
        _count(unpacked([part]), trie, Matches.room_for(trie), counted)
    return counted


@kernel
def _count(baskets: Ranked, trie: Trie, found: Matches, counted: Counted) -> None:
    for basket in range(len(baskets.offsets) - 1):
        start = baskets.offsets[basket]
        end = baskets.offsets[at(basket + 1)]
        for match in range(_match(baskets, basket, trie, found)):
            row = trie.targets[at(found.nodes[match])]
            if row == NONE:
                continue
            counted.support[at(row)] += 1
            counted.utility[at(row)] += found.utilities[match]
            bound = found.gains[match]
            for line in range(end - 1, start - 1, -1):
                bound += max(baskets.utilities[at(line)], 0)
                extension = counted.extensions[at(row), at(baskets.ranks[at(line)])]
                extension["support"] += 1
                extension["lines"] += end - start
                extension["bound"] += bound


class Dealt(NamedTuple):
    """Copies of baskets, each for one target."""

    targets: Narrow
    baskets: Packed


def deal(parts: list[Packed], *, sets: list[tuple[Ranks, int]], items: int, edges: list[int]) -> list[list[Dealt]]:
    """A basket goes once to each target that has a set which it holds. Returns a list for each run of targets."""
    trie = Trie.of(sets, items)
    runs: list[list[Dealt]] = [[] for _ in edges[1:]]
    for part in parts:
        baskets = unpacked([part])
        targets, rows = _holders(baskets, trie, edges[-1])
        order = np.argsort(Narrow.of(targets).steps, kind="stable")
        targets = targets[order]
        rows = rows[order]
        starts = targets.searchsorted(edges).tolist()
        for run, (start, end) in zip(runs, pairwise(starts), strict=True):
            run.append(Dealt(Narrow.of(targets[start:end]), Packed.of(baskets.take(rows[start:end]))))
    return runs


def _holders(baskets: Ranked, trie: Trie, targets: int) -> Int32s:
    """Two rows: a target, and a basket for it."""
    room = len(baskets.ranks)
    while True:
        found = np.empty((2, room), np.int32)
        count = _list_holders(baskets, trie, Matches.room_for(trie), np.full(targets, NONE), found)
        if count <= room:
            return found[:, :count]
        room = count


@kernel
def _list_holders(baskets: Ranked, trie: Trie, matches: Matches, last: Int64s, found: Int32s) -> int:
    """Returns how many there are, even if there is no room for all. `last` has each target's last basket."""
    count = 0
    for basket in range(len(baskets.offsets) - 1):
        for match in range(_match(baskets, basket, trie, matches)):
            target = trie.targets[at(matches.nodes[match])]
            if target != NONE and last[at(target)] != basket:
                last[at(target)] = basket
                if count < found.shape[1]:
                    found[0, at(count)] = target
                    found[1, at(count)] = basket
                count += 1
    return count
