"""Made-up shops with known habits, in which a test plants what must be found."""

from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

import numpy as np

from basketd.analysis.alerts.detector import Detector
from basketd.numeric.arrays import offsets_of
from basketd.sales.baskets import BATCH, Baskets, Batches, Labels
from basketd.sales.money import UNIT

HOUR = 3600
DAY = 24 * HOUR
START = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())  # a Monday
SHARES = {"bread": 0.3, "milk": 0.25, "sauce": 0.14, "eggs": 0.1, "tea": 0.05, "jam": 0.02}
PRICE = 2


class Sale(NamedTuple):
    time: int
    items: tuple[str, ...]
    store: str | None = None
    till: str | None = None

    @property
    def day(self):
        return (self.time - START) // DAY

    @property
    def hour(self):
        return self.time % DAY // HOUR


def shop(days, habits=lambda sale: {}, *, seed=0, hourly=30, stores=(None,), tills=(None,)):
    """Open from 8 to 20. `habits(sale)` changes the shares for a sale that has no items yet, or is None to drop it.

    A share's key may be a tuple, of items that go into the basket together.
    """
    chance = Random(seed)
    sales = []
    for hour in (day * 24 + hour for day in range(days) for hour in range(8, 20)):
        for second in sorted(chance.sample(range(HOUR), hourly)):
            sale = Sale(START + hour * HOUR + second, (), chance.choice(stores), chance.choice(tills))
            if (changed := habits(sale)) is None:
                continue
            items = {f"other {chance.randrange(5000)}" for _ in range(chance.choice([1, 1, 2, 4]))}
            for key, share in (SHARES | changed).items():
                if chance.random() < share:
                    items.update(key if isinstance(key, tuple) else [key])
            sales.append(sale._replace(items=tuple(sorted(items))))
    return sales


def batches_of(sales, seq=1, arrival=0, dated=True):
    """One delivery as one batch."""
    codes = {}
    items = np.array([codes.setdefault(item, len(codes)) for sale in sales for item in sale.items], np.int32)
    baskets = Baskets(
        ids=list(codes),
        offsets=offsets_of(np.array([len(sale.items) for sale in sales])),
        items=items,
        utilities=np.full(len(items), PRICE * UNIT),
        times=np.array([sale.time for sale in sales]) if dated else None,
        stores=_labels([sale.store for sale in sales]),
        tills=_labels([sale.till for sale in sales]),
    )
    return Batches(np.array([(seq, seq, len(sales), 0, 0, 0, 0, arrival)], BATCH), baskets, "money")


def _labels(texts):
    distinct = sorted(set(texts) - {None})
    return Labels(distinct, np.array([distinct.index(text) if text else -1 for text in texts], np.int32))


def causes_in(*deliveries, detector=None, dated=True):
    """Each cause as it was at its end, in the order of opening."""
    detector = detector or Detector()
    changes = [change for sales in deliveries for change in detector.add(batches_of(sales, dated=dated))]
    causes = [change.cause for change in changes if change.cause.is_over] + detector.open_causes()
    return sorted(causes, key=lambda cause: cause.opened)


def csv_of(sales):
    rows = ["Store,Till,Receipt,Timestamp,SKU,Line Total"]
    for sale in sales:
        moment = datetime.fromtimestamp(sale.time, UTC).strftime("%Y-%m-%d %H:%M:%S")
        head = f"{sale.store or 1},{sale.till or 1},R{sale.time},{moment}"
        rows += [f"{head},{item},{PRICE}.00" for item in sale.items]
    return "\n".join(rows).encode() + b"\n"
