"""What a worker holds: the baskets of a few files of the archive, in little room."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from basketd.archive.current import CurrentFile, read_current
from basketd.archive.folders import Archive
from basketd.archive.rows import Sales
from basketd.dataset.catalog import Coding, Grouping
from basketd.dataset.levels import GroupedWindow
from basketd.dataset.slicing import matches
from basketd.dataset.window import Window, WindowView
from basketd.numeric.arrays import Array, Int64s, offsets_of
from basketd.sales.baskets import BATCH, Baskets, Batches, Labels
from basketd.settings.scope import Slice


class Narrow(NamedTuple):
    """Whole numbers in the smallest type that holds their range."""

    steps: Array
    lowest: int
    dtype: np.dtype[np.integer]

    @classmethod
    def of(cls, numbers: Array) -> Narrow:
        lowest, highest = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
        steps = np.empty(len(numbers), np.min_scalar_type(highest - lowest))
        return cls(np.subtract(numbers, lowest, out=steps, casting="unsafe"), lowest, numbers.dtype)

    def widened(self) -> Array:
        numbers: Array = np.add(self.steps, self.lowest, dtype=self.dtype, casting="unsafe")
        return numbers


@dataclass(frozen=True)
class Shard:
    """Baskets in the order of the archive's files."""

    outline: Sales  # as `outline_of` gives it
    weight: int
    sizes: Narrow
    items: Narrow
    utilities: Narrow
    times: Narrow
    details: Baskets  # only its stores, tills, customers and quantities are filled in

    def baskets(self) -> Baskets:
        return replace(
            self.details,
            offsets=offsets_of(self.sizes.widened()),
            items=self.items.widened(),
            utilities=self.utilities.widened(),
            times=self.times.widened(),
        )


def read_shard(files: list[CurrentFile], *, address: str, columns: Sequence[str]) -> Shard:
    archive = Archive(address)
    sales = Sales.joined([read_current(archive.shop(file.footer.store), file, columns) for file in files])
    baskets = sales.baskets
    outline = outline_of([sales])
    none: Array = np.zeros(0, np.int64)
    return Shard(
        outline=outline,
        weight=baskets.weight,
        sizes=Narrow.of(np.diff(baskets.offsets)),
        items=Narrow.of(baskets.items),
        utilities=Narrow.of(baskets.utilities),
        times=Narrow.of(sales.times),
        details=replace(baskets, ids=outline.baskets.ids, offsets=none, items=none, utilities=none, times=None),
    )


def outline_of(parts: list[Sales]) -> Sales:
    """All their ids, names, categories, stores, tills and refunds, with one basket that holds each item that was sold.

    Joining outlines gives the outline of the joined sales.
    """
    sales = Sales.joined(parts)
    if not len(sales):
        return sales
    sold = np.flatnonzero(np.bincount(sales.baskets.items)).astype(np.int32)
    first = sales.take(np.arange(1))
    basket = replace(
        first.baskets,
        offsets=np.array([0, len(sold)]),
        items=sold,
        utilities=np.zeros(len(sold), np.int64),
        quantities=None,
    )
    return replace(first, baskets=basket)


@dataclass(frozen=True)
class Placing:
    """Where a shard stands in the whole chain."""

    coding: Coding  # of its ids
    stores: Labels  # all of the chain's, with a code for each of its own
    tills: Labels
    batch_starts: Int64s  # among its own baskets in the order of their times, and then their number


@dataclass(frozen=True, eq=False)
class Selection:
    """The baskets from one batch on that are in a slice, perhaps at a level."""

    first_batch: int
    chosen: Slice = Slice()  # noqa: RUF009 (it is frozen)
    grouping: Grouping | None = None


def view_of(shard: Shard, placing: Placing, selection: Selection) -> WindowView:
    """It has a tid for each basket from the first batch on. Those of one batch lie together."""
    starts = placing.batch_starts
    rows = in_time_order(shard)[starts[selection.first_batch] :] if len(starts) > 2 else None
    return view_of_rows(shard, placing, selection, rows)


def in_time_order(shard: Shard) -> Int64s:
    return np.argsort(shard.times.steps, kind="stable")


def view_of_rows(shard: Shard, placing: Placing, selection: Selection, rows: Int64s | None) -> WindowView:
    """It has a tid for each of these rows, or else for each of the shard's."""
    baskets = shard.baskets() if rows is None else shard.baskets().take(rows)
    baskets = replace(
        baskets, stores=_relabelled(baskets.stores, placing.stores), tills=_relabelled(baskets.tills, placing.tills)
    )
    view = window_of(baskets, placing.coding)
    if not selection.chosen.is_whole:
        view = view.only(np.flatnonzero(matches(view, selection.chosen)))
    return GroupedWindow().follow(view, selection.grouping) if selection.grouping else view


def _relabelled(own: Labels | None, of_chain: Labels) -> Labels | None:
    """A name that is typed in another letter case must mean the same stores and tills on every worker."""
    return own and of_chain.take(own.codes)


def window_of(baskets: Baskets, coding: Coding) -> WindowView:
    """A window that holds these baskets as one batch."""
    table = np.zeros(1, BATCH)
    table["seq"] = 1
    table["baskets"] = len(baskets)
    window = Window(indexed=False)
    window.update(Batches(table, baskets, "money"), coding, coding, leaving=[])
    return window.view(coding.catalog_size, partial=False)


def same_codes(count: int) -> Coding:
    """For baskets whose items are codes already."""
    return Coding(np.arange(count, dtype=np.int32), np.zeros(count, np.bool_), count)
