"""A delivery's sales, apart from what was returned or cancelled."""

from dataclasses import replace

import numpy as np

from basketd.numeric.arrays import offsets_of
from basketd.sales.baskets import NO_TIME, RETURN, Delivery


def set_returns_aside(delivery: Delivery) -> Delivery:
    """Move lines with a quantity of zero or less to `returns`, and drop the baskets that are then empty."""
    baskets = delivery.baskets
    sizes = np.diff(baskets.offsets)
    returned = np.zeros(0, np.intp) if baskets.quantities is None else np.flatnonzero(baskets.quantities.steps <= 0)
    if not len(returned) and sizes.all():
        return delivery
    owners = np.searchsorted(baskets.offsets, returned, "right") - 1
    returns = np.zeros(len(returned), RETURN)
    returns["item"] = baskets.items[returned]
    returns["utility"] = baskets.utilities[returned]
    returns["time"] = NO_TIME if baskets.times is None else baskets.times[owners]
    sold = np.ones(len(baskets.items), bool)
    sold[returned] = False
    sold_sizes = sizes - np.bincount(owners, minlength=len(sizes))
    kept = np.flatnonzero(sold_sizes)
    heads = replace(baskets, offsets=np.zeros_like(baskets.offsets)).take(kept)
    sales = replace(
        heads,
        offsets=offsets_of(sold_sizes[kept]),
        items=baskets.items[sold],
        utilities=baskets.utilities[sold],
        quantities=None if baskets.quantities is None else baskets.quantities.take(sold),
    )
    return replace(
        delivery,
        baskets=sales,
        returns=returns,
        emptied=int(np.count_nonzero(sizes)) - len(kept),
        customers=delivery.customers and delivery.customers.take(kept),
        refunded_receipts=None,
        guessed_times=None if delivery.guessed_times is None else delivery.guessed_times[kept],
    )
