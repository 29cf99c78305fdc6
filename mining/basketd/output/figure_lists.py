"""A column in which each row has a list of exact figures, such as the quantities of a basket's lines."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from basketd.numeric.arrays import Int64s
from basketd.output.columns import SEPARATORS, Cells, Column, lists_in, number_cells

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class FigureLists(Column):
    """Row `r` is `values[offsets[r]:offsets[r + 1]]`, in units of 10^-places."""

    offsets: Int64s
    places: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def brackets(self, format: str) -> tuple[str, str]:
        """In CSV, a spreadsheet would work out `-2 + 3` if it stood bare."""
        return "[", "]"

    def cells(self, rows: slice, format: str) -> Cells:
        offsets, values = lists_in(self.values, self.offsets, rows)
        figures = number_cells(values, np.full(len(values), self.places), format)
        return figures.joined(offsets, np.arange(len(values)), SEPARATORS[format])

    def plain(self, rows: slice) -> list[Any]:
        offsets, values = lists_in(self.values, self.offsets, rows)
        figures = [Decimal(value) / 10**self.places for value in values.tolist()]
        return [figures[start:end] for start, end in pairwise(offsets.tolist())]

    def arrow(self) -> pa.Array:
        import pyarrow as pa

        figures = pa.array(self.values, pa.int64()).cast(pa.decimal128(19, 0)).view(pa.decimal128(19, self.places))
        return pa.LargeListArray.from_arrays(self.offsets, figures)
