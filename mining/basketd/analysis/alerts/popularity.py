"""The detector's codes for items, and how much each has sold lately, by which the watched ones are chosen."""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from basketd.analysis.alerts.judging import Scratch
from basketd.analysis.alerts.order import Sales
from basketd.analysis.alerts.subjects import NONE
from basketd.numeric.arrays import Array, Int32s, Int64s, Record
from basketd.numeric.jit import kernel

WEEKLY_MEMORY = 0.75
FORGOTTEN_BELOW = 0.2  # sales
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
        codes = np.fromiter(map(self._codes.get, ids, repeat(NONE)), np.int32, len(ids))
        if unknown := np.flatnonzero(codes == NONE).tolist():
            codes[unknown] = self._add([ids[position] for position in unknown])
        return codes

    def ids_of(self, codes: Iterable[int]) -> tuple[str, ...]:
        return tuple(sorted(self.ids[code] or "" for code in codes))

    def count(self, sales: Sales, baskets: Int64s) -> None:
        _count(self.sales, sales.offsets, sales.items, baskets)

    def begin_week(self) -> None:
        self.sales *= WEEKLY_MEMORY
        self.sales[self.sales < FORGOTTEN_BELOW] = 0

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

    def _add(self, items: list[str]) -> list[int]:
        reused = [self._free.pop() for _ in items[: len(self._free)]]
        for code, item in zip(reused, items, strict=False):
            self.ids[code] = item
        codes = [*reused, *range(len(self.ids), len(self.ids) + len(items) - len(reused))]
        self.ids += items[len(reused) :]
        self._codes.update(zip(items, codes, strict=True))
        self._make_room()
        return codes

    def _make_room(self) -> None:
        if len(self.ids) > len(self.sales):
            self.sales = np.pad(self.sales, (0, len(self.ids) * 5 // 4 - len(self.sales)))
        if len(self.scratch.row_of) < len(self.sales):
            self.scratch = Scratch(np.full(len(self.sales), NONE, np.int32), np.zeros(len(self.sales), np.int64))


@kernel
def _count(sold: Array, offsets: Int64s, items: Int32s, baskets: Int64s) -> None:
    for basket in baskets:
        for line in range(offsets[basket], offsets[basket + 1]):
            sold[items[line]] += 1
