"""The dictionary between the ids that tills use and the small codes that kernels use, with names and groups."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from basketd.dataset.nesting import nested_levels
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s
from basketd.sales.products import NO_PRODUCT_FILE, ProductFile

NEVER = np.iinfo(np.int64).max
NO_GROUP = -1


class Coding(NamedTuple):
    """How the catalog knows the ids of some baskets."""

    codes: Int32s  # for each id
    excluded: Bools  # for each id
    catalog_size: int


class Revision(NamedTuple):
    """A text as it has been since some version of the catalog, and what it was before."""

    version: int
    text: str
    earlier: Revision | None


def text_at(revision: Revision | None, version: int) -> str | None:
    while revision and revision.version > version:
        revision = revision.earlier
    return revision.text if revision else None


@dataclass(eq=False)
class Entries:
    """What all versions of a catalog share. Each addition carries its version, so that earlier ones can ignore it."""

    ids: list[str] = field(default_factory=list)  # by code; "" marks a free code
    codes: dict[str, int] = field(default_factory=dict)
    added_in: Int64s = field(default_factory=lambda: np.zeros(0, np.int64))  # by code; NEVER for a free one
    grouped_in: Int64s = field(default_factory=lambda: np.zeros(0, np.int64))  # by code: its last change of a group
    excluded: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))  # by code
    exclusion: re.Pattern[str] | None = None  # the ids that --exclude names, sold or not
    names: dict[int, Revision] = field(default_factory=dict)  # by code
    ever_named: dict[str, list[int]] = field(default_factory=dict)  # the codes that have had each name
    groups: dict[str, dict[int, Revision]] = field(default_factory=dict)  # by an export's category column, and code
    # The groupings that were last worked out, by level and `complete`, so that the next version's cost what changed.
    groupings: dict[tuple[str | None, bool], Grouping] = field(default_factory=dict)
    kinds: tuple[object, list[str]] = (None, [])  # what they were last worked out for, and the levels
    grouping_lock: threading.Lock = field(default_factory=threading.Lock)

    def codes_of(self, ids: list[str]) -> Int32s:
        """-1 for an id that no version has."""
        found = list(map(self.codes.get, ids, repeat(-1)))  # in a loop of their own, cache misses overlap
        return np.fromiter(found, np.int32, len(ids))


class Grouping(NamedTuple):
    """The item with code `c` is in the group `names[codes[c]]`, or in NO_GROUP."""

    codes: Int32s
    names: list[str]
    numbering: Entries  # of the groups. Two groupings that share it agree on every item that both know.
    version: int  # of the catalog
    products: ProductFile


@dataclass(frozen=True, eq=False)
class Catalog:
    """The catalog at one moment. It never changes, and making one copies nothing."""

    entries: Entries
    version: int
    size: int
    products: ProductFile = NO_PRODUCT_FILE  # its names and groups come before those of the exports

    def __len__(self) -> int:
        return self.size

    @cached_property
    def ids(self) -> list[str]:
        """By code. A free code has an empty id."""
        ids = self.entries.ids[: self.size]
        for code in np.flatnonzero(~self._in_use).tolist():
            ids[code] = ""
        return ids

    def ids_of(self, codes: Iterable[int]) -> list[str]:
        """For codes that are in use. Unlike `ids`, it costs nothing for the others."""
        return list(map(self.entries.ids.__getitem__, codes))

    @cached_property
    def excluded(self) -> Bools:
        """By code: whether --exclude leaves the item out."""
        return self.entries.excluded[: self.size] & self._in_use

    @cached_property
    def _in_use(self) -> Bools:
        return self.entries.added_in[: self.size] <= self.version

    def code(self, item: str) -> int | None:
        code = self.entries.codes.get(item)
        is_known = code is not None and self.entries.added_in[code] <= self.version
        return code if is_known else None

    def codes_of(self, ids: list[str]) -> Int32s:
        """-1 for an id that it lacks."""
        codes = self.entries.codes_of(ids)
        codes[self.entries.added_in[codes] > self.version] = -1
        return codes

    def name(self, code: int) -> str:
        """What to show. A name that several items share comes with the id, and a bare number with the item's kind."""
        name = self.plain_name(code)
        item = self.entries.ids[code]
        if name == item and (kind := self.shown_name(code)) != item:
            return f"{kind} ({item})"
        if name != item and any(other != code and self.plain_name(other) == name for other in self.maybe_named(name)):
            return f"{name} ({item})"
        return name

    def shown_name(self, code: int) -> str:
        """The same without the id: what a person who has read an answer would type."""
        name = self.plain_name(code)
        return self.kind_of(code) or name if name == self.entries.ids[code] and name.isdigit() else name

    def name_of_id(self, item: str) -> str:
        """The same by id, also for an item that has left the catalog."""
        return item if (code := self.code(item)) is None else self.name(code)

    def plain_name(self, code: int) -> str:
        """The product file's name, else the commonest one on the item's sold lines, else its id."""
        item = self.entries.ids[code]
        return self.products.names.get(item) or text_at(self.entries.names.get(code), self.version) or item

    def maybe_named(self, name: str) -> Iterator[int]:
        """All codes that have this plain name, and perhaps others."""
        yield from (code for code in self.entries.ever_named.get(name, ()) if code < self.size)
        for item in chain([name], self.products.spellings(self.products.ids_named.get(name, ()))):
            if (code := self.code(item)) is not None:
                yield code

    def name_order(self) -> Int64s:
        """Each code's position when the ids are sorted."""
        return self.order_among(np.arange(self.size))

    def order_among(self, codes: Array) -> Int64s:
        """The position of each of these distinct codes when their ids are sorted."""
        ids = self.ids_of(codes.tolist())
        order = np.empty(len(ids), np.int64)
        order[sorted(range(len(ids)), key=ids.__getitem__)] = np.arange(len(ids))
        return order

    @cached_property
    def has_old_codes(self) -> bool:
        """Whether an item was sold under an id that the product file counts as another's."""
        return any(self.code(item) is not None for item in self.products.spellings(self.products.old_codes))

    @property
    def level_names(self) -> list[str]:
        """In no stated order."""
        return list(dict.fromkeys([*self.products.groups, *self.entries.groups]))

    @cached_property
    def levels(self) -> list[str]:
        """The one with the most groups comes first."""
        return sorted(self.level_names, key=lambda level: (-len(self.grouping(level).names), level))

    @cached_property
    def kinds(self) -> list[str]:
        """The levels that say what a product is, finest first. They are judged again when the catalog has doubled."""
        judged_for, kinds = self.entries.kinds
        if judged_for != (now := (self.products, self.level_names, self.size.bit_length())):
            kinds = nested_levels({level: self.grouping(level).codes for level in self.levels})
            self.entries.kinds = now, kinds
        return kinds

    def kind_of(self, code: int) -> str | None:
        """The item's group at the finest of the `kinds` that gives it one."""
        for grouping in self._kind_groupings:
            if (group := int(grouping.codes[code])) != NO_GROUP:
                return grouping.names[group]
        return None

    @cached_property
    def _kind_groupings(self) -> list[Grouping]:
        return [self.grouping(level) for level in self.kinds]

    def grouping(self, level: str | None, *, complete: bool = False) -> Grouping:
        """With `complete`, a product without a group is one of its own, and an excluded item is in none."""
        entries = self.entries
        taken = set(self.grouping(level).names) if complete and level else set()
        with entries.grouping_lock:
            last = entries.groupings.get((level, complete))
            is_usable = last and last.products is self.products and last.version <= self.version
            grouping = self._regrouped(level, complete, taken, last if is_usable else None)
            if not last or last.version <= self.version:
                entries.groupings[level, complete] = grouping
        return grouping

    def _regrouped(self, level: str | None, complete: bool, taken: set[str], last: Grouping | None) -> Grouping:
        """An earlier grouping with the items that came since, or a new one if any that it knew has changed group.

        `taken` has the names of the groups, which a product that stands for itself must not go by.
        """
        if last and last.version == self.version:
            return last
        numbering = last.numbering if last else Entries()
        codes = np.full(self.size, NO_GROUP, np.int32)
        is_due = self._in_use.copy()
        if last:
            codes[: len(last.codes)] = last.codes
            is_due &= self.entries.grouped_in[: self.size] > last.version
            changed = np.flatnonzero(is_due).tolist()
            # Their news bears on the same products' other codes, and on a product whose id is their group's name.
            for product in filter(None, {*self.products_of(changed), *self._groups_of(level, changed)}):
                is_due[self._sold_as(product)] = True
        due = np.flatnonzero(is_due).tolist()
        groups = self._groups_of(level, due)
        if complete:
            own_ids = (f"{item} (no {level})" if item in taken else item for item in self.products_of(due))
            rows = zip(groups, own_ids, self.are_left_out(due), strict=True)
            groups = [None if is_excluded else group or own_id for group, own_id, is_excluded in rows]
        for group in dict.fromkeys(groups):
            if group and group not in numbering.codes:
                numbering.codes[group] = len(numbering.ids)
                numbering.ids.append(group)
        codes[is_due] = [numbering.codes[group] if group else NO_GROUP for group in groups]
        if last:
            was_known = self.entries.added_in[: len(last.codes)] <= last.version
            if (was_known & (codes[: len(last.codes)] != last.codes)).any():
                return self._regrouped(level, complete, taken, None)
        return Grouping(codes, list(numbering.ids), numbering, self.version, self.products)

    def are_left_out(self, codes: list[int]) -> list[bool]:
        """Whether each is excluded, by its own id or by today's."""
        exclusion = self.entries.exclusion
        if exclusion is None:
            return [False] * len(codes)
        rows = zip(self.excluded[codes].tolist(), self.products_of(codes), strict=True)
        return [is_excluded or bool(exclusion.match(product)) for is_excluded, product in rows]

    def products_of(self, codes: list[int]) -> list[str]:
        """Today's id for each."""
        old_codes = self.products.old_codes
        return [self.as_written(product) if (product := old_codes.get(item)) else item for item in self.ids_of(codes)]

    def as_written(self, product: str) -> str:
        """An id of the product file, as the sales write it."""
        sold = (item for item in self.products.spellings([product]) if self.code(item) is not None)
        return next((item for item in sold if item not in self.products.old_codes), product)

    def _sold_as(self, product: str) -> list[int]:
        """Its codes, today's first."""
        items = (product, *self.products.spellings(self.products.old_codes_of.get(product, ())))
        return [code for code in map(self.code, items) if code is not None]

    def _groups_of(self, level: str | None, codes: list[int]) -> list[str | None]:
        """All codes of one product are in one group."""
        products = self.products_of(codes)
        groups = list(map(self.products.groups.get(level or "", {}).get, products))
        if not (exported := self.entries.groups.get(level or "")):
            return groups

        def exported_group(product: str) -> str | None:
            return next(filter(None, (text_at(exported.get(c), self.version) for c in self._sold_as(product))), None)

        return [group or exported_group(product) for group, product in zip(groups, products, strict=True)]
