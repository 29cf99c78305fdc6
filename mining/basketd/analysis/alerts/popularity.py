"""The detector's codes for items, and how much each has sold lately, by which the watched ones are chosen."""

from __future__ import annotations

import json
from collections.abc import Iterable

import numpy as np

from basketd.analysis.alerts.judging import Scratch
from basketd.analysis.alerts.order import Sales
from basketd.analysis.alerts.subjects import NONE
from basketd.numeric.arrays import Array, Int32s, Int64s, Record
from basketd.numeric.jit import kernel

WEEKLY_MEMORY = 0.75
FORGOTTEN_BELOW = 0.2  # sales
FEWEST_SALES = 5
SPARE_CODES = 100_000  # for items that no longer sell, before they are used again


class Popularity:
    def __init__(self) -> None:
        self.ids: list[str | None] = []  # by code. None marks a free one
        self.sales = np.zeros(0)  # by code, fading by the week
        self.scratch = Scratch(np.zeros(0, np.int32), np.zeros(0, np.int64))
        self._codes: dict[str, int] = {}
        self._free: list[int] = []
        self._kept = 0  # codes, when the unsold were last dropped

    def codes_of(self, ids: list[str]) -> Int32s:
        codes = list(map(self._codes.get, ids))
        if None in codes:
            codes = [self._add(item) if code is None else code for item, code in zip(ids, codes, strict=True)]
            self._make_room()
        return np.array(codes, np.int32)

    def ids_of(self, codes: Iterable[int]) -> tuple[str, ...]:
        return tuple(sorted(self.ids[code] or "" for code in codes))

    def count(self, sales: Sales, baskets: Int64s) -> None:
        _count(self.sales, sales.offsets, sales.items, baskets)

    def begin_week(self) -> None:
        self.sales *= WEEKLY_MEMORY
        self.sales[self.sales < FORGOTTEN_BELOW] = 0

    def contenders(self, count: int) -> Int64s:
        """Up to this many best sellers."""
        codes = np.flatnonzero(self.sales >= FEWEST_SALES)
        return codes[among_best(self.sales[codes], count)]

    @property
    def is_crowded(self) -> bool:
        return len(self._codes) > 2 * self._kept + SPARE_CODES

    def drop_unsold(self, in_use: Array) -> None:
        for code in np.setdiff1d(np.flatnonzero(self.sales[: len(self.ids)] == 0), in_use).tolist():
            if (item := self.ids[code]) is not None:
                del self._codes[item]
                self.ids[code] = None
                self._free.append(code)
        self._kept = len(self._codes)

    def export(self) -> Record:
        return {"ids": json.dumps(self.ids), "sales": self.sales}

    def restore(self, record: Record) -> None:
        self.ids = json.loads(record["ids"])
        self.sales = record["sales"]
        self._codes = {item: code for code, item in enumerate(self.ids) if item is not None}
        self._free = [code for code, item in enumerate(self.ids) if item is None]
        self._make_room()

    def _add(self, item: str) -> int:
        if not self._free:
            self._free.append(len(self.ids))
            self.ids.append(None)
        code = self._codes[item] = self._free.pop()
        self.ids[code] = item
        return code

    def _make_room(self) -> None:
        if len(self.ids) > len(self.sales):
            self.sales = np.pad(self.sales, (0, len(self.ids) * 5 // 4 - len(self.sales)))
        if len(self.scratch.row_of) < len(self.sales):
            self.scratch = Scratch(np.full(len(self.sales), NONE, np.int32), np.zeros(len(self.sales), np.int64))


def among_best(scores: Array, count: int) -> Array:
    """Which are among the best `count`. A tie at the edge is left out whole, so that the order of codes has no say."""
    if len(scores) <= count:
        return np.ones(len(scores), np.bool_)
    is_best: Array = scores > np.partition(scores, -count - 1)[-count - 1]
    return is_best


@kernel
def _count(sold: Array, offsets: Int64s, items: Int32s, baskets: Int64s) -> None:
    for basket in baskets:
        for line in range(offsets[basket], offsets[basket + 1]):
            sold[items[line]] += 1
