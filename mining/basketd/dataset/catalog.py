"""The dictionary between the ids that tills use and the small codes that kernels use, with display names."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s

NEVER = np.iinfo(np.int64).max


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
    excluded: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))  # by code
    names: dict[int, Revision] = field(default_factory=dict)  # by code
    groups: dict[str, dict[int, Revision]] = field(default_factory=dict)  # by an export's category column, and code


@dataclass(frozen=True, eq=False)
class Catalog:
    """The catalog at one moment. It never changes, and making one copies nothing."""

    entries: Entries
    version: int
    size: int

    def __len__(self) -> int:
        return self.size

    @cached_property
    def ids(self) -> list[str]:
        """By code. A free code has an empty id."""
        ids = self.entries.ids[: self.size]
        for code in np.flatnonzero(~self._in_use).tolist():
            ids[code] = ""
        return ids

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

    def name(self, code: int) -> str:
        """The commonest name on the item's sold lines, else its id."""
        return text_at(self.entries.names.get(code), self.version) or self.ids[code]

    def name_order(self) -> Int64s:
        """Each code's position when the ids are sorted."""
        return self.order_among(np.arange(self.size))

    def order_among(self, codes: Array) -> Int64s:
        """The position of each of these distinct codes when their ids are sorted."""
        all_ids = self.ids
        ids = [all_ids[code] for code in codes.tolist()]
        order = np.empty(len(ids), np.int64)
        order[sorted(range(len(ids)), key=ids.__getitem__)] = np.arange(len(ids))
        return order
