"""Archives that are written without a daemon."""

from datetime import datetime, timedelta

import numpy as np

import basketd.reading
from basketd.archive.files import Footer, encode
from basketd.archive.folders import Archive
from basketd.archive.rows import ENTRY, SOLD, WITHDRAWN, Sales

OPENING = datetime(2024, 3, 1, 9)


def export(baskets):
    """`baskets` maps each receipt's number to its items' amounts. Receipt n is sold n hours after the opening."""
    rows = [
        f"{number},{OPENING + timedelta(hours=number)},{item},{amount}\n"
        for number, lines in baskets.items()
        for item, amount in lines.items()
    ]
    return "".join(["receipt,time,item,amount\n", *rows]).encode()


def _sales_of(baskets, entries):
    return Sales(basketd.reading.read(export(baskets), "sales.csv").baskets, entries)


def write_sync(folder, store, sold, withdrawn=None, sales_of=_sales_of):
    """Add a file to the shop's folder. Each basket has the number of its receipt."""
    shop = Archive(folder).shop(store)
    sync = shop.listing().syncs + 1
    parts = []
    for baskets, sign in ((withdrawn, WITHDRAWN), (sold, SOLD)):
        if baskets:
            entries = np.array([(number, sign, sync, sync) for number in baskets], ENTRY)
            parts.append(sales_of(baskets, entries))
    sales = Sales.joined(parts)
    before = shop.open(sync - 1).footer if sync > 1 else None
    footer = Footer(
        store=store,
        sync=sync,
        token=f"{folder}-{store}-{sync}",
        parent=before and before.token,
        basis="money",
        last_basket=max([*sold, before.last_basket if before else 0]),
        last_delivery=sync,
        last_sale=int(sales.times.max()),
    )
    assert shop.add(sync, "token", encode(sales, footer))
