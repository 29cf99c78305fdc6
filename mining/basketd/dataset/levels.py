"""Baskets as a level sees them: each product gives way to its group, and lines of one group are added up.

Old codes are counted in the same way, as a level at which each group is one product.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from basketd.dataset.catalog import NO_GROUP, Catalog, Grouping
from basketd.dataset.history import HistoryView, Segment
from basketd.dataset.history.history import support_in
from basketd.dataset.history.tidlists import transpose
from basketd.dataset.window import WindowView
from basketd.dataset.window.following import Follower
from basketd.dataset.window.lines import Lines, copy_baskets
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, summed, with_room
from basketd.numeric.budget import Budget
from basketd.numeric.jit import at, kernel
from basketd.sales.baskets import ONE, Quantities


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupCatalog(Catalog):
    """A catalog whose items are the groups of another's. A product's id, old or new, finds its group."""

    parent: Catalog
    level: str | None
    members: Grouping

    @classmethod
    def of(cls, parent: Catalog, level: str | None) -> GroupCatalog:
        members = parent.grouping(level, complete=True)
        return cls(members.numbering, parent.version, len(members.names), parent=parent, level=level, members=members)

    @cached_property
    def ids(self) -> list[str]:
        return self.members.names

    @cached_property
    def excluded(self) -> Bools:
        return np.zeros(self.size, np.bool_)

    def code(self, item: str) -> int | None:
        code = self.entries.codes.get(item, self.size)
        if code >= self.size and (member := self.parent.code(item)) is not None:
            code = int(self.members.codes[member])
        if code >= self.size and (product := self.parent.products.old_codes.get(item)):
            return self.code(self.parent.as_written(product))
        return code if 0 <= code < self.size else None

    def plain_name(self, code: int) -> str:
        """A group's name is its id. A product that stands for itself keeps the name that it has, or had."""
        item = self.ids[code]
        if (member := self._lone_product(code)) is None:
            return item
        (product,) = self.parent.products_of([member])
        name = self.parent.products.names.get(product) or self.parent.plain_name(member)
        return item if name in (product, self.parent.ids[member]) else name

    def _lone_product(self, code: int) -> int | None:
        """The parent's code for a product that stands for itself, under today's id if that was sold."""
        member = int(self._some_member[code])
        if self.level and self._named_groups.codes[member] != NO_GROUP:
            return None
        today = self.parent.code(self.parent.products_of([member])[0])
        return member if today is None else today

    @cached_property
    def _named_groups(self) -> Grouping:
        return self.parent.grouping(self.level)

    @cached_property
    def _some_member(self) -> Int64s:
        members = np.zeros(self.size + 1, np.int64)  # the last cell takes those in no group
        members[self.members.codes] = np.arange(len(self.parent))
        return members

    def maybe_named(self, name: str) -> Iterator[int]:
        items = (self.parent.ids[member] for member in self.parent.maybe_named(name))
        codes = map(self.code, chain([name], items, self.parent.products.ids_named.get(name, ())))
        return (code for code in codes if code is not None)

    @property
    def groups_nothing(self) -> bool:
        return self.level is not None and not self._named_groups.names

    @property
    def level_names(self) -> list[str]:
        """Those that are coarser than its own."""
        levels = self.parent.levels
        return levels if self.level is None else levels[levels.index(self.level) + 1 :]

    @cached_property
    def kinds(self) -> list[str]:
        return [level for level in self.parent.kinds if level in self.level_names]

    def kind_of(self, code: int) -> str | None:
        """Only a product that stands for itself has one."""
        member = self._lone_product(code)
        return None if member is None else self.parent.kind_of(member)

    def grouping(self, level: str | None, *, complete: bool = False) -> Grouping:
        """Each of its groups is in the one that holds most of its products."""
        coarser = self.parent.grouping(level, complete=complete)
        is_in_both = (self.members.codes != NO_GROUP) & (coarser.codes != NO_GROUP)
        pairs = self.members.codes[is_in_both].astype(np.int64) << 32 | coarser.codes[is_in_both]
        pairs, products = np.unique(pairs, return_counts=True)
        pairs = pairs[np.argsort(products, kind="stable")]
        codes = np.full(self.size, NO_GROUP, np.int32)
        codes[pairs >> 32] = pairs & 0xFFFFFFFF  # of several values for one cell, the last stays
        return coarser._replace(codes=codes)


@kernel
def _merge_lines(
    offsets: Int64s, items: Int32s, present: Bools, groups: Int32s, new_offsets: Int64s, new_items: Int32s,
    targets: Int64s, last_line: Int64s,
) -> None:  # fmt: skip
    """Write each present basket's distinct groups, and for each of its lines the new line that it goes into.

    `targets` (by line) and `last_line` (by group) start as -1. A line that is left out keeps that.
    """
    end = 0
    for basket in range(len(present)):
        start = end
        for line in range(offsets[basket], offsets[basket + 1] if present[basket] else 0):
            group = groups[at(items[at(line)])]
            if group == NO_GROUP:
                continue
            if last_line[at(group)] < start:
                last_line[at(group)] = end
                new_items[at(end)] = group
                end += 1
            targets[at(line)] = last_line[at(group)]
        new_offsets[basket + 1] = end


def _merged(offsets: Int64s, items: Int32s, present: Bools, grouping: Grouping) -> tuple[Int64s, Int32s, Int64s]:
    new_offsets = np.zeros(len(offsets), np.int64)
    new_items = np.empty(len(items), np.int32)
    targets = np.full(len(items), -1)
    last_line = np.full(len(grouping.names), -1)
    _merge_lines(offsets, items, present, grouping.codes, new_offsets, new_items, targets, last_line)
    return new_offsets, new_items[: new_offsets[-1]], targets


class GroupedWindow(Follower):
    """A window at a level. All groupings that it is given must have the same numbering."""

    def _start_again(self) -> None:
        super()._start_again()
        self._lines = Lines.none()
        self._quantities = np.zeros(0, np.int64)  # by line, in millionths

    def follow(self, source: WindowView, grouping: Grouping) -> WindowView:
        self._grouping = grouping
        view = self._follow(source, len(grouping.names))
        quantities = Quantities(self._quantities[: len(view.items)], step=1)

        def returns() -> Array:
            rows = source.returns.copy()
            rows["item"] = grouping.codes[rows["item"]]
            return np.asarray(rows[rows["item"] != NO_GROUP])

        return replace(view, quantities=quantities, derived_returns=returns)

    def _extended(self, source: WindowView, first: int) -> Lines:
        new = slice(source.offsets[first], None)
        is_present = source.lines.left_at[first:] > source.version
        offsets, items, targets = _merged(
            source.offsets[first:] - new.start, source.items[new], is_present, self._grouping
        )
        cells = len(items) + 1  # the last takes the lines that are left out
        utilities = summed(targets, source.utilities[new], cells)
        quantities = summed(targets, ONE if source.quantities is None else source.quantities[new], cells)
        tids = len(source.lines.left_at)
        start = int(self._lines.offsets[first])
        end = start + len(items)
        self._lines = Lines._make(with_room(array, size) for array, size in self._lines.sized(tids, end))
        same_codes = np.arange(len(self._grouping.names), dtype=np.int32)
        none_excluded = np.zeros(len(same_codes), np.bool_)
        copy_baskets(offsets, items, utilities, same_codes, none_excluded, self._lines, first)
        self._quantities = with_room(self._quantities, end)
        self._quantities[start:end] = quantities[:-1]
        return Lines._make(array[:size] for array, size in self._lines.sized(tids, end))


def grouped_history(history: HistoryView, grouping: Grouping, known: dict[str, Segment], budget: Budget) -> HistoryView:
    """`known` holds segments that were grouped under the same numbering, by their keys, and is brought up to date."""
    same_codes = np.arange(len(grouping.names), dtype=np.int32)
    held = 0
    for segment in history.in_turn():
        if segment.key not in known:
            budget.check()
            offsets, items, _ = _merged(*segment.baskets(), np.ones(segment.size, np.bool_), grouping)
            lists = transpose(offsets, items, same_codes)
            known[segment.key] = Segment(lists, segment.table.copy(), segment.skipped, segment.place)
        held += known[segment.key].resident_bytes
        budget.afford(held)
    for key in known.keys() - {segment.key for segment in history.segments}:
        del known[key]
    segments = tuple(known[segment.key] for segment in history.segments)
    baskets = history.baskets
    is_left_out = grouping.codes[: len(history.item_support)] == NO_GROUP
    if history.item_support[is_left_out].any():  # an excluded product's old codes, which may fill whole baskets
        none_excluded = np.zeros(len(same_codes), np.bool_)
        baskets = sum(int(segment.counted_by_batch(none_excluded).sum()) for segment in segments)
    return HistoryView(segments, baskets, support_in(segments, len(same_codes)))
