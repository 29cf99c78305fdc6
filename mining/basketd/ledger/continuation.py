"""A delivery's last receipt may be incomplete. This decides whether the next delivery completes it, and how."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from basketd.numeric.arrays import Int64s, Record
from basketd.sales.baskets import NO_TIME, Baskets, Batches, Delivery

CONTINUES_WITHIN = 15 * 60  # seconds between the two parts' times; further apart, they are two sales


@dataclass(frozen=True)
class Tail:
    """The receipt on a delivery's last line, and where it was counted."""

    receipt: str
    time: int
    lines: dict[str, int]  # utility by item
    alone: bool  # the delivery also began with it
    delivery: int
    seq: int
    position: int

    def record(self) -> Record:
        encoded = [item.encode() for item in self.lines]
        figures = {name: int(getattr(self, name)) for name in ("time", "alone", "delivery", "seq", "position")}
        return {
            "receipt": self.receipt,
            "items": np.frombuffer(b"\xff".join(encoded), np.uint8),  # no UTF-8 text holds that byte
            "utilities": np.array(list(self.lines.values()), np.int64),
            **figures,
        }

    @classmethod
    def of_record(cls, record: Record) -> Tail:
        items = [item.decode() for item in np.asarray(record["items"]).tobytes().split(b"\xff")]
        lines = dict(zip(items, np.asarray(record["utilities"]).tolist(), strict=True))
        figures = cast(dict[str, int], record)
        where = figures["delivery"], figures["seq"], figures["position"]
        return cls(str(record["receipt"]), figures["time"], lines, bool(figures["alone"]), *where)


def rows_of(baskets: Baskets, receipt: str | None) -> Int64s:
    """The baskets with this id: one for each date that it has."""
    import pyarrow.compute as pc

    if receipt is None or baskets.receipts is None:
        return np.zeros(0, np.int64)
    return np.array(pc.indices_nonzero(pc.equal(baskets.receipts, receipt)).to_pylist(), np.int64)


def time_of(baskets: Baskets, row: int) -> int:
    return NO_TIME if baskets.times is None else int(baskets.times[row])


def lines_of(baskets: Baskets, row: int) -> dict[str, int]:
    span = slice(baskets.offsets[row], baskets.offsets[row + 1])
    items = (baskets.ids[item] for item in baskets.items[span].tolist())
    return dict(zip(items, baskets.utilities[span].tolist(), strict=True))


def place_of(batches: Batches, row: int) -> tuple[int, int]:
    """A basket's batch, and its position there."""
    ends = np.cumsum(batches.table["baskets"])
    at = int(np.searchsorted(ends, row, side="right"))
    return int(batches.table["seq"][at]), row - int(ends[at] - batches.table["baskets"][at])


def completed(tail: Tail, delivery: Delivery, row: int, *, overlaps: bool) -> dict[str, int] | None:
    """All the lines of the tail's receipt, if the basket in `row`, which has its id, completes it.

    `overlaps`: the delivery repeats other receipts, so it is not the next part of a list that was cut.
    """
    lines, time = lines_of(delivery.baskets, row), time_of(delivery.baskets, row)
    if abs(time - tail.time) > CONTINUES_WITHIN:
        return None
    opens = delivery.first_receipt == tail.receipt
    # Where a delivery holds one receipt only, nothing shows that it was cut from a longer list.
    sliced = not tail.alone and delivery.last_receipt != tail.receipt
    if time == NO_TIME and not (opens and sliced):
        return None
    if tail.lines.items() <= lines.items():
        return lines if time != NO_TIME and (not opens or delivery.last_receipt != tail.receipt) else None
    may_add_up = sliced and (time == NO_TIME or not (overlaps or _resembles(lines, tail.lines)))
    if opens and (may_add_up or not tail.lines.keys() & lines.keys()):
        return tail.lines | {item: tail.lines.get(item, 0) + utility for item, utility in lines.items()}
    return None


def _resembles(lines: dict[str, int], earlier: dict[str, int]) -> bool:
    """Whether this is more likely the same receipt, edited, than its rest. Adding up would then count lines twice."""
    items, unchanged = lines.keys() & earlier.keys(), lines.items() & earlier.items()
    return 2 * len(items) > len(earlier) or 2 * len(unchanged) >= len(earlier)


def with_lines(baskets: Baskets, row: int, lines: dict[str, int], time: int) -> Baskets:
    """The baskets with other lines and another time for one of them."""
    ids = list(dict.fromkeys([*baskets.ids, *lines]))
    places = {item: place for place, item in enumerate(ids)}
    start, stop = baskets.offsets[row : row + 2]
    offsets = baskets.offsets.copy()
    offsets[row + 1 :] += len(lines) - (stop - start)
    items = [baskets.items[:start], np.array([places[item] for item in lines]), baskets.items[stop:]]
    utilities = [baskets.utilities[:start], np.array(list(lines.values())), baskets.utilities[stop:]]
    return replace(
        baskets,
        ids=ids,
        offsets=offsets,
        items=np.concatenate(items, dtype=np.int32),
        utilities=np.concatenate(utilities, dtype=np.int64),
        times=None if baskets.times is None else np.where(np.arange(len(baskets)) == row, time, baskets.times),
    )
