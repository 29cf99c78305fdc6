"""A session that ends at a gap may go on in a later delivery. It then takes the number that it had there.

Each key's latest session is kept as a `Tail`: the key stands for the till, and its last event's time for the number.
"""

from dataclasses import replace

import numpy as np

from basketd.ledger.records import fingerprints
from basketd.ledger.records.statements import Sessions
from basketd.ledger.records.storage import Receipts
from basketd.numeric.arrays import Int64s
from basketd.sales.baskets import Baskets, Delivery
from basketd.settings.reading import Session

START_CHARACTERS = len("2024-03-01 09:05:00")  # which end a session's number


def keys_of(baskets: Baskets) -> Int64s:
    """A hash of each session's key, store and till."""
    import pyarrow.compute as pc

    keys = fingerprints.of_numbers(pc.utf8_slice_codeunits(baskets.receipts, 0, -START_CHARACTERS), len(baskets))
    for labels in (baskets.stores, baskets.tills):
        keys = fingerprints.combine(keys, labels.hashes() if labels else np.zeros(len(keys), np.int64))
    return keys


def joined_to_earlier(delivery: Delivery, session: Session, receipts: Receipts) -> tuple[Delivery, Sessions]:
    """A fixed interval needs no joining, since its number is the same in every delivery."""
    baskets = delivery.baskets
    sessions = Sessions(ends=np.zeros(len(baskets), np.int64), joined=[])
    if not session.is_gap:
        return delivery, sessions
    assert baskets.receipts is not None and baskets.times is not None and delivery.spans is not None
    import pyarrow as pa

    keys = keys_of(baskets)
    order = np.lexsort([baskets.times, keys])
    numbers = baskets.receipts.to_pylist()
    times = baskets.times.copy()
    ends = times + delivery.spans
    for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        earlier_end = 0
        if tail := receipts.tail(int(keys[own[0]])):
            start = int(tail.receipt["time"])
            earlier_end = tail.number
            near = own[(times[own] <= earlier_end + session.length) & (ends[own] >= start - session.length)]
            if len(near):
                row = int(near[-1])
                ends[row] = max(ends[row], earlier_end)
                if start not in times[own]:
                    numbers[row] = numbers[row][:-START_CHARACTERS] + str(np.datetime64(start, "s")).replace("T", " ")
                    times[row] = start
                    sessions.joined.append(row)
        if ends[own[-1]] >= earlier_end:
            sessions.ends[own[-1]] = ends[own[-1]]
    return replace(delivery, baskets=replace(baskets, receipts=pa.array(numbers, pa.string()), times=times)), sessions
