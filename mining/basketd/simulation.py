"""A simulated grocer, for the demo and the examples. The same seed gives the same files.

It is as sparse as a real one: over a thousand products, most of them rarely sold, and baskets from one item to a full
trolley. Most of a basket is habit and chance. A few customers in a hundred come on an errand, and halfway through, a
promotion starts.
"""

import csv
import io
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import accumulate, product
from random import Random
from typing import NamedTuple

FIRST_DAY = date(2025, 4, 7)

STAPLES = {
    "Dairy": {"Milk": "1.25", "Eggs": "2.30", "Butter": "2.10", "Cheddar": "3.20", "Yoghurt": "1.35",
              "Double cream": "1.70", "Parmesan": "3.60"},
    "Produce": {"Bananas": "1.10", "Apples": "1.90", "Tomatoes": "1.50", "Onions": "0.95", "Potatoes": "1.60",
                "Lettuce": "0.90", "Strawberries": "2.90"},
    "Bakery": {"Bread": "1.40", "Croissants": "2.25", "Naan": "1.45", "Burger buns": "1.25"},
    "Drinks": {"Coffee": "4.80", "Orange juice": "2.20", "Tea": "2.60", "Lager": "5.50", "Red wine": "7.95",
               "Prosecco": "8.50"},
    "Snacks": {"Crisps": "1.75", "Chocolate": "1.95", "Biscuits": "1.30"},
    "Meat": {"Chicken": "5.40", "Bacon": "2.95", "Minced beef": "4.25", "Burgers": "4.50"},
    "Cupboard": {"Rice": "1.80", "Spaghetti": "1.15", "Cereal": "2.85", "Flour": "1.20", "Sugar": "1.10", "Jam": "1.85",
                 "Pasta sauce": "1.95", "Curry paste": "2.15", "Ketchup": "2.05", "Olive oil": "6.25"},
    "Household": {"Toilet roll": "4.40", "Washing-up liquid": "1.55", "Cat food": "4.10", "Batteries": "3.95",
                  "Nappies": "8.75", "Baby wipes": "1.65", "Charcoal": "6.00"},
}  # fmt: skip
"""By category, with prices. The first of each sells best."""

SWEET = "Strawberry Raspberry Peach Lemon Cherry Mango Apricot Vanilla Toffee Coconut Hazelnut Ginger Honey Mint Plum"
SAVOURY = "Garlic Chilli Pepper Herb Mushroom Leek Paprika Mustard Sesame Olive Smoked Spiced Lentil Spinach Basil"
SCENTS = "Lavender Citrus Pine Ocean Rose Cotton Aloe Almond Jasmine Cedar Linen Lime Orchid Meadow Unscented"

# A category, its flavours, and the ranges that come in each of them, with their prices.
RANGES = [
    ("Dairy", SWEET, {"yoghurt": "0.85", "milkshake": "1.45", "mousse": "1.10", "kefir": "1.95", "custard": "1.30"}),
    ("Frozen", SWEET, {"sorbet": "3.10", "gelato": "4.20", "lollies": "2.40", "cheesecake": "3.75", "crumble": "2.90"}),
    ("Frozen", SAVOURY, {"pizza": "3.50", "pie": "2.95", "dumplings": "3.25", "wedges": "1.90", "lasagne": "3.80"}),
    ("Bakery", SWEET, {"muffin": "1.15", "tart": "2.60", "flapjack": "1.05", "loaf": "2.35", "doughnuts": "1.50"}),
    ("Bakery", SAVOURY, {"focaccia": "2.45", "bagels": "1.80", "wraps": "1.35", "pasty": "1.95"}),
    ("Drinks", SWEET, {"cordial": "2.30", "smoothie": "2.75", "soda": "0.95", "cider": "2.50", "infusion": "2.10"}),
    ("Snacks", SWEET, {"cookies": "1.60", "fudge": "2.20", "wafers": "1.10", "chews": "0.80", "popcorn": "1.25"}),
    ("Snacks", SAVOURY, {"crackers": "1.40", "nuts": "2.15", "pretzels": "1.30", "dip": "1.55", "tortillas": "1.85"}),
    ("Meat", SAVOURY, {"sausages": "3.40", "meatballs": "3.90", "salami": "2.70", "pâté": "1.95"}),
    ("Cupboard", SAVOURY, {"soup": "1.20", "noodles": "0.90", "dressing": "1.75", "couscous": "1.05", "stock": "1.45"}),
    ("Cupboard", SWEET, {"granola": "3.15", "porridge": "2.25", "syrup": "2.55", "jelly": "0.75"}),
    ("Household", SCENTS, {"soap": "1.20", "shampoo": "2.95", "candle": "4.50", "detergent": "5.25", "spray": "1.85"}),
]
PACKS = {"": Decimal(1), ", large": Decimal("1.8")}  # with what each does to the price

# The share of weekday and of weekend customers on an errand, and the chance that they buy each of its products.
ERRANDS: list[tuple[float, float, dict[str, float]]] = [
    (0.030, 0.020, {"Milk": 0.9, "Cereal": 0.7}),
    (0.010, 0.035, {"Bacon": 0.9, "Eggs": 0.8, "Orange juice": 0.3}),
    (0.012, 0.020, {"Coffee": 0.7, "Croissants": 0.9, "Jam": 0.3}),
    (0.028, 0.018, {"Spaghetti": 0.9, "Pasta sauce": 0.8, "Minced beef": 0.6, "Parmesan": 0.3, "Red wine": 0.2}),
    (0.018, 0.015, {"Chicken": 0.8, "Curry paste": 0.9, "Rice": 0.5, "Naan": 0.4}),
    (0.004, 0.030, {"Burgers": 0.9, "Burger buns": 0.85, "Lager": 0.4, "Charcoal": 0.3, "Ketchup": 0.2}),
    (0.006, 0.012, {"Flour": 0.9, "Sugar": 0.7, "Butter": 0.5}),
    (0.010, 0.010, {"Nappies": 0.9, "Baby wipes": 0.7}),
]

PROMOTED = {"Strawberries": 0.95, "Double cream": 0.85, "Prosecco": 0.7}
PROMOTION_SHARE = 0.03
DISCOUNT = Decimal("0.80")
HOUSEHOLDS_PER_VISIT = 5  # of a day, so that each comes a little more than once a week
FAVOURITES = 12


class Product(NamedTuple):
    code: str
    name: str
    category: str
    price: Decimal
    popularity: float
    range: str | None = None


def _products() -> dict[str, Product]:
    products = {}
    codes = {name: code for code, name in enumerate(sorted(name for each in STAPLES.values() for name in each), 101)}
    for place, (category, prices) in enumerate(STAPLES.items()):
        for rank, (name, price) in enumerate(prices.items()):
            popularity = 1 / (1 + place / 2) / (1 + rank)
            products[name] = Product(f"{codes[name]:04}", name, category, Decimal(price), popularity)
    chance = Random(0)
    for category, flavours, prices in RANGES:
        for (kind, price), (pack, factor), flavour in product(prices.items(), PACKS.items(), flavours.split()):
            name = f"{flavour} {kind}{pack}"
            code = str(1000 + len(products))
            popularity = chance.lognormvariate(-4.9, 1.2)
            products[name] = Product(code, name, category, round(Decimal(price) * factor, 2), popularity, kind + pack)
    products["Carrier bag"] = Product("0001", "Carrier bag", "Household", Decimal("0.30"), popularity=0)
    return products


PRODUCTS = _products()
_NAMES = list(PRODUCTS)
_POPULARITY = list(accumulate(each.popularity for each in PRODUCTS.values()))


@cache
def _flavours(kind: str) -> list[Product]:
    return [each for each in PRODUCTS.values() if each.range == kind]


def promotion_start(days: int) -> date:
    return FIRST_DAY + timedelta(days // 2)


def shop_files(days: int = 56, customers: int = 400, seed: int = 1) -> Iterator[tuple[str, bytes]]:
    """The name and content of each day's till export, with about `customers` receipts in each."""
    chance = Random(seed)
    receipt = 100_000
    favourites = [_picked(chance, FAVOURITES) for _ in range(HOUSEHOLDS_PER_VISIT * customers)]
    for day in (FIRST_DAY + timedelta(n) for n in range(days)):
        weekend = day.weekday() >= 5
        promoting = day >= promotion_start(days)
        rows = csv.writer(text := io.StringIO())
        rows.writerow(["Receipt", "Time", "SKU", "Description", "Quantity", "Price", "Category", "Customer"])
        visits = round(customers * (1.25 if weekend else 0.9) * chance.uniform(0.92, 1.08))
        for second in sorted(chance.randrange(12 * 3600) for _ in range(visits)):
            receipt += 1
            when = datetime.combine(day, time(8)) + timedelta(seconds=second)
            household = chance.randrange(len(favourites))
            card = f"C{household:05}" if household % 3 else ""  # a third have no loyalty card
            for name, quantity in _basket(chance, favourites[household], weekend, promoting).items():
                sold = PRODUCTS[name]
                price = sold.price * (DISCOUNT if promoting and name in PROMOTED else 1)
                rows.writerow([receipt, when, sold.code, name, quantity, f"{price:.2f}", sold.category, card])
        yield f"sales-{day}.csv", text.getvalue().encode()


def _picked(chance: Random, count: int) -> list[str]:
    return chance.choices(_NAMES, cum_weights=_POPULARITY, k=count)


def _basket(chance: Random, favourites: list[str], weekend: bool, promoting: bool) -> dict[str, int]:
    if chance.random() < 0.01:
        return {chance.choice(favourites): -1}  # a refund
    errands = [(shares[weekend], wanted) for *shares, wanted in ERRANDS] + [(PROMOTION_SHARE, PROMOTED)] * promoting
    names = [
        name
        for share, wanted in errands
        if chance.random() < share
        for name, likelihood in wanted.items()
        if chance.random() < likelihood
    ]
    others = min(60, int(chance.lognormvariate(1.2, 0.95))) or (0 if names else 1)
    for name in _picked(chance, others):
        names.append(chance.choice(favourites) if chance.random() < 0.2 else name)
        if (kind := PRODUCTS[name].range) and chance.random() < 0.15:  # and another flavour
            names.append(chance.choices(_flavours(kind), [each.popularity for each in _flavours(kind)])[0].name)
    basket = {name: chance.choices((1, 2, 3), (16, 3, 1))[0] for name in names}
    return basket | ({"Carrier bag": 1} if chance.random() < 0.15 else {})
