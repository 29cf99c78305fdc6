"""A generated chain's archive, written without daemons."""

import copy
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

from basketd.archive.files import Footer
from basketd.archive.folders import Archive
from basketd.archive.rows import ENTRY, Sales
from basketd.archive.writing import add_sync
from basketd.numeric.threads import CORES
from basketd.sales import money
from basketd.sales.baskets import Baskets, Quantities
from basketd.settings.mining import DAY
from benchmarks.generator import FIRST_TIME, Shoppers

DAYS = 28  # all shops sell over the same four weeks
BASKETS_A_SYNC = 100_000  # which bounds a writer's memory
PENNY = 10**money.PLACES // 100


def write_archive(folder: Path, baskets: int, shops: int, seed: int = 1) -> int:
    """Share the baskets out among the shops, and give the number of lines. Each core writes one shop at a time.

    The shops have one range of 10,000 products, and begin with the same tastes, which then drift apart.
    """
    sizes = [(baskets + shop) // shops for shop in range(shops)]
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as writers:
        return sum(writers.map(partial(_write_shop, folder, seed), range(shops), sizes))


@cache
def _common_tastes(seed: int) -> Shoppers:
    return Shoppers(seed)


def _write_shop(folder: Path, seed: int, number: int, baskets: int) -> int:
    shoppers = copy.deepcopy(_common_tastes(seed))
    shoppers.random = np.random.default_rng([seed, number])
    shop = Archive(folder).shop(f"shop-{number + 1:04}")
    times = FIRST_TIME.astype(np.int64) + np.sort(shoppers.random.integers(DAYS * DAY, size=baskets))
    lines = 0
    parent = None
    for sync, first in enumerate(range(0, baskets, BASKETS_A_SYNC), start=1):
        last = min(first + BASKETS_A_SYNC, baskets)
        sold = shoppers.sales(last - first)
        entries = np.zeros(len(sold), ENTRY)
        entries["number"] = np.arange(first, last) + 1
        entries["delivery"] = sync
        entries["sync"] = sync
        contents = Baskets(
            ids=[str(item) for item in range(sold.items.max() + 1)],
            offsets=sold.offsets,
            items=sold.items.astype(np.int32),
            utilities=sold.quantities * sold.pence * PENNY,
            times=times[first:last],
            quantities=Quantities(sold.quantities.astype(np.int8)),
        )
        footer = Footer(
            store=shop.store,
            sync=sync,
            token=f"{seed}x{number}x{sync}",
            parent=parent,
            basis="money",
            last_basket=last,
            last_delivery=sync,
            last_sale=int(times[last - 1]),
        )
        add_sync(shop, footer, Sales(contents, entries))
        parent = footer.token
        lines += len(sold.items)
    shop.note_synced(int(time.time()))
    return lines
