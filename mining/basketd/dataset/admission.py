"""What a stream must know to accept a delivery, apart from all mining state."""

import numpy as np

from basketd import limits
from basketd.errors import BadInput, TooLarge
from basketd.numeric.arrays import offsets_of
from basketd.sales import money
from basketd.sales.baskets import Basis, Batches
from basketd.settings.mining import Mining

_WORDS = {"money": "prices or amounts", "quantity": "quantities but no prices", "count": "no quantities or prices"}


class Admission:
    """The stream's basis, and how much its window holds."""

    def __init__(self, mining: Mining, basis: Basis | None = None) -> None:
        self.basis = basis
        self.baskets = 0  # in the history, if it is never cut
        self._cut = str(mining.horizon) != "all"
        self._weights: dict[int, int] = {}  # the summed absolute utilities of each batch in the window
        self._weight = 0

    def check(self, batches: Batches) -> None:
        has_amounts = len(batches.baskets) or batches.amendments
        if self.basis and has_amounts and batches.basis != self.basis:
            raise BadInput(
                f"it has {_WORDS[batches.basis]}, but this stream's earlier deliveries had {_WORDS[self.basis]}, "
                "and the two cannot be added up. Send the same columns, or use another state directory."
            )
        if self._weight + batches.weight > limits.TOTAL_UTILITY:
            most = money.to_decimal(limits.TOTAL_UTILITY)
            raise TooLarge(f"with it, the window's amounts would add up to more than {most:,.0f}. Check its prices.")
        if not self._cut and self.baskets + len(batches.baskets) > limits.HISTORY_BASKETS:
            raise TooLarge(f"the history would pass {limits.HISTORY_BASKETS:,} baskets. Set a --horizon.")

    def record(self, batches: Batches, leaving: list[int]) -> None:
        """`leaving` are the seqs that leave the window as these batches come."""
        table = batches.table
        baskets = batches.baskets
        if not len(baskets):
            return
        if len(table) == 1:
            weights = [baskets.weight]
        else:
            table = table[table["baskets"] > 0]
            absolute = baskets.utilities if baskets.utilities.min() >= 0 else np.abs(baskets.utilities)
            weights = np.add.reduceat(absolute, baskets.offsets[offsets_of(table["baskets"])[:-1]]).tolist()
        self._weights.update(zip(table["seq"].tolist(), weights, strict=True))
        self._weight += sum(weights) - sum(map(self._weights.pop, leaving))
        self.basis = batches.basis
        self.baskets += len(baskets)
