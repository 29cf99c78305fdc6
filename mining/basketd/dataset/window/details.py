"""What mining does not need of the window's baskets: their times, stores, tills, customers and quantities."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypedDict

import numpy as np

from basketd.numeric.arrays import Array, Int32s, Int64s, joined, with_room
from basketd.sales.baskets import NO_LABEL, NO_TIME, Baskets, Labels, Quantities

if TYPE_CHECKING:
    import pyarrow as pa

BLANKS = {
    "times": np.int64(NO_TIME),
    "stores": np.int32(NO_LABEL),
    "tills": np.int32(NO_LABEL),
    "customers": np.int64(0),
}
"""The columns by tid, and what each holds for a basket that lacks it."""


class BatchDetails(NamedTuple):
    first_receipt: int  # where the batch's baskets begin in `receipts`
    receipts: pa.Array | None
    returns: Array  # RETURN rows, with codes as items


class Details(TypedDict):
    """These fields of a `WindowView`."""

    own_times: Int64s | None
    stores: Labels | None
    tills: Labels | None
    customers: Int64s | None
    quantities: Quantities | None


class GrowingDetails:
    """Cells are written once, beyond the end of any view, so views stay true."""

    def __init__(self) -> None:
        self._columns: dict[str, Array] = {}
        self._labels: dict[str, dict[str, int]] = {"stores": {}, "tills": {}}  # the code of each text
        self._quantities: Quantities | None = None

    def write_baskets(self, first_tid: int, baskets: Baskets, rows: slice) -> None:
        """The details of `baskets[rows]` go to the tids from `first_tid` on."""
        end = first_tid + rows.stop - rows.start
        for name, blank in BLANKS.items():
            values = getattr(baskets, name)
            if name not in self._columns:
                if values is None:
                    continue
                self._columns[name] = np.full(first_tid, blank)
            column = self._columns[name] = with_room(self._columns[name], end)
            if values is None:
                column[first_tid:end] = blank
            elif isinstance(values, Labels):
                column[first_tid:end] = self._encoded(name, values.take(rows))
            else:
                column[first_tid:end] = values[rows]

    def _encoded(self, name: str, labels: Labels) -> Int32s:
        known = self._labels[name]
        codes = [known.setdefault(text, len(known)) for text in labels.texts]
        return np.array([*codes, NO_LABEL], np.int32)[labels.codes]

    def copy_baskets(self, first_tid: int, originals: Int64s) -> None:
        """The tids from `first_tid` on get the details of these."""
        end = first_tid + len(originals)
        for name in self._columns:
            column = self._columns[name] = with_room(self._columns[name], end)
            column[first_tid:end] = column[originals]

    def write_quantities(self, first_line: int, end: int, new: Quantities | None) -> None:
        """Without `new`, each line holds 1. The column is rewritten if they need a finer step or a wider type."""
        old = self._quantities
        if old is None and new is None:
            return
        old = Quantities(np.ones(first_line, np.int8)) if old is None else old
        new = Quantities(np.ones(end - first_line, np.int8)) if new is None else new
        if new.step != old.step:
            new = Quantities.joined([old.take(slice(0)), new])
        if new.step == old.step and np.can_cast(new.steps.dtype, old.steps.dtype):
            self._quantities = Quantities(with_room(old.steps, end), old.step)
            self._quantities.steps[first_line:end] = new.steps
        else:
            self._quantities = Quantities.joined([old.take(slice(first_line)), new])

    def keep_lines(self, runs: list[slice]) -> None:
        if self._quantities is not None:
            self._quantities = Quantities(joined(self._quantities.steps, runs), self._quantities.step)

    def keep_tids(self, runs: list[slice]) -> None:
        self._columns = {name: joined(column, runs) for name, column in self._columns.items()}

    def view(self, tids: int, lines: int) -> Details:
        columns = {name: column[:tids] for name, column in self._columns.items()}
        labels = {name: Labels(list(known), columns[name]) for name, known in self._labels.items() if name in columns}
        return Details(
            own_times=columns.get("times"),
            stores=labels.get("stores"),
            tills=labels.get("tills"),
            customers=columns.get("customers"),
            quantities=None if self._quantities is None else self._quantities.take(slice(lines)),
        )
