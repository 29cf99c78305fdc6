"""A shop's tally of refunds. Its baskets are net of those already; the tally says how much came back, and when."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Refund(NamedTuple):
    """A RETURN row that can leave its shop. Rows add up, and a later sync withdraws one by its opposite."""

    sync: int  # that first had it
    delivery: int
    time: int
    till: int  # as `label_hash` gives it
    item: str
    store: str = ""  # only once the shops are put together
    amount: int = 0
    unmatched: int = 0
    lines: int = 0

    @property
    def key(self) -> Refund:
        """All but its figures."""
        return self._replace(amount=0, unmatched=0, lines=0)

    @property
    def opposite(self) -> Refund:
        return self._replace(amount=-self.amount, unmatched=-self.unmatched, lines=-self.lines)


def added_up(refunds: Iterable[Refund]) -> list[Refund]:
    """One row for each key, unless its rows cancel out."""
    sums: dict[Refund, Refund] = {}
    for refund in refunds:
        key = refund.key
        so_far = sums.get(key, key)
        sums[key] = key._replace(
            amount=so_far.amount + refund.amount,
            unmatched=so_far.unmatched + refund.unmatched,
            lines=so_far.lines + refund.lines,
        )
    return [total for key, total in sums.items() if total != key]
