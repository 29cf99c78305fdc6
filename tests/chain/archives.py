"""Archives that are written without a daemon."""

import secrets
from datetime import datetime, timedelta

import numpy as np

import basketd.reading
from basketd.archive.current import current_files, read_part
from basketd.archive.files import Footer
from basketd.archive.folders import Archive, Place
from basketd.archive.rows import ENTRY, NO_SALES, Sales
from basketd.archive.writing import add_sync

OPENING = datetime(2024, 3, 1, 9)


def export(baskets):
    """`baskets` maps each receipt's number to its items' amounts. Receipt n is sold n hours after the opening."""
    rows = [
        f"{number},{OPENING + timedelta(hours=number)},{item},{amount}\n"
        for number, lines in baskets.items()
        for item, amount in lines.items()
    ]
    return "".join(["receipt,time,item,amount\n", *rows]).encode()


def write_sync(folder, store, sold, withdrawn=None):
    """Add a sync to the shop's folder. Each basket has the number of its receipt."""
    shop = Archive(folder).shop(store)
    sync = shop.listing().syncs + 1
    sales = NO_SALES
    if sold:
        entries = np.array([(number, sync, sync) for number in sold], ENTRY)
        sales = Sales(basketd.reading.read(export(sold), "sales.csv").baskets, entries)
    standing = Sales.joined([read_part(shop, file) for file in current_files(shop) if withdrawn])
    before = shop.open(Place(sync - 1)).footer if sync > 1 else None
    footer = Footer(
        store=store,
        sync=sync,
        token=secrets.token_hex(),
        parent=before and before.token,
        basis="money",
        last_basket=max([*sold, before.last_basket if before else 0]),
        last_delivery=sync,
        last_sale=int(sales.times.max()) if sold else before.last_sale,
    )
    assert add_sync(shop, footer, sales, standing.where(np.isin(standing.entries["number"], list(withdrawn or ()))))
