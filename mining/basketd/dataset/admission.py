"""What a stream must know to accept a delivery, apart from all mining state."""

import numpy as np

from basketd import limits
from basketd.dataset.extent import Extent
from basketd.errors import BadInput, TooLarge
from basketd.numeric.arrays import offsets_of
from basketd.sales import money
from basketd.sales.baskets import Basis, Batches
from basketd.settings.mining import Mining

_WORDS = {"money": "prices or amounts", "quantity": "quantities but no prices", "count": "no quantities or prices"}


class Admission:
    """The stream's basis, and how much its window holds."""

    def __init__(self, mining: Mining, basis: Basis | None = None, *, full: bool = False) -> None:
        self.basis = basis
        self.extent = Extent(mining.window, full=full)
        self.baskets = 0  # in the history, if it is never cut
        self._cut = str(mining.horizon) != "all"
        self._weights: dict[int, int] = {}  # the summed absolute utilities of each batch in the window
        self._weight = 0

    def check(self, batches: Batches) -> None:
        if not len(batches.table):
            return
        if self.basis and batches.basis != self.basis:
            raise BadInput(
                f"it has {_WORDS[batches.basis]}, but this stream's earlier deliveries had {_WORDS[self.basis]}, "
                "and the two cannot be added up. Send the same columns, or use another state directory."
            )
        if self._weight + batches.baskets.weight > limits.TOTAL_UTILITY:
            most = money.to_decimal(limits.TOTAL_UTILITY)
            raise TooLarge(f"with it, the window's amounts would add up to more than {most:,.0f}. Check its prices.")
        if not self._cut and self.baskets + len(batches.baskets) > limits.HISTORY_BASKETS:
            raise TooLarge(f"the history would pass {limits.HISTORY_BASKETS:,} baskets. Set a --horizon.")

    def record(self, batches: Batches) -> list[int]:
        """Returns the seqs that leave the window."""
        if not len(batches.table):
            return []
        self.basis, table, baskets = batches.basis, batches.table, batches.baskets
        if len(table) == 1:
            weights = [baskets.weight]
        else:
            absolute = baskets.utilities if baskets.utilities.min() >= 0 else np.abs(baskets.utilities)
            weights = np.add.reduceat(absolute, baskets.offsets[offsets_of(table["baskets"])[:-1]]).tolist()
        self._weights.update(zip(table["seq"].tolist(), weights, strict=True))
        leaving = self.extent.admit(table)
        self._weight += sum(weights) - sum(map(self._weights.pop, leaving))
        self.baskets += len(baskets)
        return leaving
