"""Random chains, and random things to ask of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basketd.archive.files import Footer
from basketd.archive.folders import Archive
from basketd.archive.refunds import Refund
from basketd.archive.rows import ENTRY, NO_SALES, Sales
from basketd.archive.writing import add_sync
from basketd.numeric.arrays import offsets_of_each
from basketd.sales.baskets import ONE, Baskets, Labels, Quantities, label_hash
from basketd.sales.joining import distinct
from basketd.sales.money import UNIT

STORES = ["north", "North", "south", "west 2", "east"]
START = 1_709_283_600  # 1 March 2024, at nine


class Basket(NamedTuple):
    time: int
    till: int
    customer: int
    lines: list  # of item, quantity and amount


def write_chain(folder, random, *, baskets, items, longest):
    """Shops with habits, a bag in most baskets, losses, equal times, corrections and withdrawals."""
    products = [f"p{number}" for number in range(items)]
    prices = {item: random.choice([1, 1, 2, 3, 5, 8, 0, -2]) for item in [*products, "bag"]}
    weights = [1 / (rank + 2) for rank in range(items)]
    habits = [random.sample(products, random.randint(2, min(longest, items))) for _ in range(5)]
    with_bag = random.choice([0, 0.7, 1])
    customers = random.choice([[0], range(400), [*range(100), *[7] * 200]])  # 7 is the account for everybody
    step = random.choice([1, 45, 86_400])

    def basket(own_habits):
        chosen = random.choices(products, weights, k=random.randint(1, 4))
        if random.random() < 0.4:
            chosen += [item for item in random.choice(own_habits) if random.random() < 0.9]
        chosen += ["bag"] * (random.random() < with_bag)
        quantities = {item: random.choice([1, 1, 1, 2, 3]) if item != "bag" else 1 for item in chosen}
        seconds = random.randrange(12 * 86_400) // step * step if random.random() < 0.8 else random.randrange(60)
        lines = [(item, count, count * prices[item]) for item, count in quantities.items()]
        return Basket(START + seconds, till=random.randrange(2), customer=random.choice(customers), lines=lines)

    def refund(sync):
        time = basket(habits).time
        lines = random.choice([1, 1, 0])  # one without a line corrects another
        return Refund(sync, sync, time, label_hash("2"), random.choice(["p1", "gone"]), "", -3 * UNIT, -UNIT, lines)

    stores = random.sample(STORES, random.randint(1, len(STORES)))
    for store in stores:
        own_habits = random.sample(habits, 3)
        shop = Archive(folder).shop(store)
        standing = NO_SALES
        for sync in range(1, (syncs := random.randint(1, 3)) + 1):
            is_withdrawn = np.array([random.random() < 0.1 for _ in range(len(standing))], np.bool_)
            withdrawn = standing.where(is_withdrawn)
            new = range(sync * baskets, sync * baskets + 1 + baskets // len(stores) // syncs)
            numbers = [*withdrawn.entries["number"][::2].tolist(), *new]
            sold = _sales_of({number: basket(own_habits) for number in numbers}, sync)
            sold = replace(sold, refunds=tuple(refund(sync) for _ in range(4)))
            parent = f"{store}{sync - 1}" if sync > 1 else None
            footer = Footer(
                store, sync, f"{store}{sync}", parent, "money", last_basket=new[-1], last_delivery=sync, last_sale=START
            )
            assert add_sync(shop, footer, sold, replace(withdrawn, refunds=()))
            standing = Sales.joined([standing.where(~is_withdrawn), sold])
    return stores


def _sales_of(baskets, sync):
    times, tills, customers, lines = zip(*baskets.values(), strict=True)
    items, quantities, amounts = zip(*(line for own in lines for line in own), strict=True)
    ids, codes = distinct(list(items))
    contents = Baskets(
        ids=ids,
        offsets=offsets_of_each(lines),
        items=codes,
        utilities=np.array(amounts) * UNIT,
        times=np.array(times),
        quantities=Quantities.of(np.array(quantities) * ONE),
        tills=Labels(["1", "2"], np.array(tills, np.int32)),
        customers=np.array(customers),
    )
    entries = np.array([(number, sync, sync) for number in baskets], ENTRY)
    return Sales(contents, entries, names={item: f"Brand{len(item)} kind{item[-1]} thing" for item in ids})


def maybe(random, **choices):
    """Each setting is given one time in four."""
    return {name: random.choice(values) for name, values in choices.items() if random.random() < 0.25}


def random_settings(random, folder):
    groups = "".join(f"p{number},group {number % 5}\n" for number in range(2, 60))
    (folder / "_products.csv").write_text(f"item,aisle\n{groups}")
    spans = ["3d", "30h", "100baskets", "4", "5d,200baskets"]
    return {"products": folder / "_products.csv"} | maybe(
        random,
        min_support=[4, 12, "3%"],
        theta=[1, 3],
        min_utility=[40, "2%"],
        top_k=[1, 7, 60],
        min_baskets=[1, 3, "2%"],
        window=spans,
        horizon=spans,
        batch_size=[7, 50],
        batch_by=["day", "hour"],
        exclude=["bag", "p1*", "p0,p2"],
    )


def random_scope(random, stores):
    if random.random() < 0.5:
        return {}
    return maybe(
        random,
        level=["aisle"],
        store=[stores[0], stores[-1].upper()],
        till=["2"],
        from_=["2024-03-04", "2024-05-01"],
        to=["2024-06-01"],
        weekdays=["mon-thu"],
        hours=["8-20"],
    )


def random_filters(random):
    page = random.choice([{"all": True}, {"all": True}, {"limit": 12}, {"limit": 3, "offset": 2}])
    return page | maybe(random, with_=["p3", "bag"], without=["p0", "p4"], min_size=[2], max_size=[2, 3])
