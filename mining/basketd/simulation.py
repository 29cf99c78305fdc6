"""A simulated grocer, for the demo and the examples. The same seed gives the same files.

Customers come for one or two errands, and pick up odd things on the way. Halfway through, a promotion starts.
"""

import csv
import io
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from random import Random

FIRST_DAY = date(2025, 4, 7)

PRICES = {
    "Milk": "1.25", "Bread": "1.40", "Bananas": "1.10", "Eggs": "2.30", "Apples": "1.90", "Butter": "2.10",
    "Cheddar": "3.20", "Tomatoes": "1.50", "Onions": "0.95", "Potatoes": "1.60", "Yoghurt": "1.35", "Crisps": "1.75",
    "Chocolate": "1.95", "Coffee": "4.80", "Orange juice": "2.20", "Tea": "2.60", "Biscuits": "1.30",
    "Chicken": "5.40", "Rice": "1.80", "Spaghetti": "1.15", "Lager": "5.50", "Red wine": "7.95", "Lettuce": "0.90",
    "Strawberries": "2.90", "Cereal": "2.85", "Bacon": "2.95", "Flour": "1.20", "Sugar": "1.10",
    "Minced beef": "4.25", "Double cream": "1.70", "Prosecco": "8.50", "Croissants": "2.25", "Jam": "1.85",
    "Pasta sauce": "1.95", "Parmesan": "3.60", "Curry paste": "2.15", "Naan": "1.45", "Burgers": "4.50",
    "Burger buns": "1.25", "Ketchup": "2.05", "Charcoal": "6.00", "Nappies": "8.75", "Baby wipes": "1.65",
    "Toilet roll": "4.40", "Washing-up liquid": "1.55", "Olive oil": "6.25", "Cat food": "4.10", "Batteries": "3.95",
}  # fmt: skip
"""From the most to the least often picked up on the way."""

# The share of weekday and of weekend customers on an errand, and the chance that they buy each of its products.
ERRANDS: list[tuple[float, float, dict[str, float]]] = [
    (0.16, 0.10, {"Milk": 0.9, "Cereal": 0.7, "Bananas": 0.5}),
    (0.05, 0.16, {"Bacon": 0.9, "Eggs": 0.9, "Bread": 0.6, "Orange juice": 0.4}),
    (0.08, 0.10, {"Coffee": 0.8, "Croissants": 0.9, "Jam": 0.4}),
    (0.13, 0.08, {"Spaghetti": 0.95, "Pasta sauce": 0.85, "Minced beef": 0.7, "Parmesan": 0.5, "Red wine": 0.4}),
    (0.10, 0.08, {"Chicken": 0.9, "Curry paste": 0.9, "Rice": 0.7, "Naan": 0.6, "Lager": 0.3}),
    (0.02, 0.15, {"Burgers": 0.95, "Burger buns": 0.9, "Lager": 0.6, "Charcoal": 0.5, "Ketchup": 0.4}),
    (0.04, 0.07, {"Flour": 0.9, "Sugar": 0.8, "Butter": 0.8, "Eggs": 0.7}),
    (0.05, 0.05, {"Nappies": 0.95, "Baby wipes": 0.8}),
]

PROMOTED = {"Strawberries": 0.95, "Double cream": 0.85, "Prosecco": 0.7}
PROMOTION_SHARE = 0.12
DISCOUNT = Decimal("0.80")

_PRODUCTS = list(PRICES)
_CODES = {product: f"{rank:04}" for rank, product in enumerate(sorted(PRICES), 101)}
_POPULARITY = [1 / (rank + 4) for rank in range(len(PRICES))]


def promotion_start(days: int) -> date:
    return FIRST_DAY + timedelta(days // 2)


def shop_files(days: int = 56, customers: int = 400, seed: int = 1) -> Iterator[tuple[str, bytes]]:
    """The name and content of each day's till export, with about `customers` receipts in each."""
    chance, receipt = Random(seed), 100_000
    for day in (FIRST_DAY + timedelta(n) for n in range(days)):
        weekend, promoting = day.weekday() >= 5, day >= promotion_start(days)
        rows = csv.writer(text := io.StringIO())
        rows.writerow(["Receipt", "Time", "SKU", "Description", "Quantity", "Price"])
        visits = round(customers * (1.25 if weekend else 0.9) * chance.uniform(0.92, 1.08))
        for second in sorted(chance.randrange(12 * 3600) for _ in range(visits)):
            receipt += 1
            when = datetime.combine(day, time(8)) + timedelta(seconds=second)
            for product, quantity in _basket(chance, weekend, promoting).items():
                price = Decimal(PRICES[product]) * (DISCOUNT if promoting and product in PROMOTED else 1)
                rows.writerow([receipt, when, _CODES[product], product, quantity, f"{price:.2f}"])
        yield f"sales-{day}.csv", text.getvalue().encode()


def _basket(chance: Random, weekend: bool, promoting: bool) -> dict[str, int]:
    if chance.random() < 0.01:
        return {chance.choice(_PRODUCTS): -1}  # a refund
    errands = [(shares[weekend], wanted) for *shares, wanted in ERRANDS] + [(PROMOTION_SHARE, PROMOTED)] * promoting
    products = [
        product
        for share, wanted in errands
        if chance.random() < share
        for product, likelihood in wanted.items()
        if chance.random() < likelihood
    ]
    products += chance.choices(_PRODUCTS, _POPULARITY, k=chance.randint(0 if products else 1, 4))
    return {product: chance.choices((1, 2, 3), (16, 3, 1))[0] for product in products}
