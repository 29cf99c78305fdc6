"""Deliveries from plain Python, and batches back into it."""

from itertools import accumulate

import numpy as np
import pyarrow as pa

from basketd.sales.baskets import NAME_VOTE, NO_TIME, RETURN, Baskets, Delivery, Names


def delivery_of(baskets, times=None, receipts=None, returns=(), names=()):
    """Baskets are {item: utility}; returns are (item, utility, time); names are (item, text, lines)."""
    ids = sorted({item for basket in baskets for item in basket} | {item for item, _, _ in returns}, reverse=True)
    flat = Baskets(
        ids,
        np.array([0, *accumulate(map(len, baskets))], np.int64),
        np.array([ids.index(item) for basket in baskets for item in basket], np.int32),
        np.array([utility for basket in baskets for utility in basket.values()], np.int64),
        None if times is None else np.array([NO_TIME if time is None else time for time in times], np.int64),
        None if receipts is None else pa.array(receipts, pa.string()),
    )
    votes = np.array([(ids.index(item), lines) for item, _, lines in names], NAME_VOTE)
    return Delivery(
        flat,
        "money",
        Names([text for _, text, _ in names], votes),
        np.array([(ids.index(item), utility, time, 0, 1, 0, 0, 0) for item, utility, time in returns], RETURN),
    )


def plain_baskets(flat):
    lines = [(flat.ids[item], utility) for item, utility in zip(flat.items, flat.utilities.tolist(), strict=True)]
    return [dict(lines[flat.offsets[row] : flat.offsets[row + 1]]) for row in range(len(flat))]


def plain_batches(batches):
    """{seq: (baskets, returns)}"""
    baskets = iter(plain_baskets(batches.baskets))
    returns = ((batches.baskets.ids[item], utility, time) for item, utility, time, *_ in batches.returns.tolist())
    return {
        int(row["seq"]): (
            [next(baskets) for _ in range(row["baskets"])],
            [next(returns) for _ in range(row["returns"])],
        )
        for row in batches.table
    }
