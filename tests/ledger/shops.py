"""Small exports, written briefly, and what a stream has made of them."""

from basketd import Miner
from basketd.sales.baskets import ONE
from basketd.sales.money import UNIT
from tests.mining.streams import sales_in

HEADER = "Receipt,Timestamp,SKU,Qty,Price"
SETTINGS = {"min_support": 1, "min_utility": 1, "window": 1000}


def export(*rows, header=HEADER):
    """In a row, `@` stands for 13 March 2024, and `#` for the day after."""
    return "\n".join([header, *rows, ""]).replace("@", "2024-03-13").replace("#", "2024-03-14").encode()


def baskets_in(snapshot, figure="quantity"):
    """The window's baskets in their order, as {item: quantity} or {item: money}."""
    return [
        {
            item: quantity / ONE if figure == "quantity" else money / UNIT
            for item, (money, quantity) in sale.lines.items()
        }
        for sale in sales_in(snapshot, snapshot.window)
    ]


class Till(Miner):
    def __init__(self, header=HEADER, **settings):
        super().__init__(**SETTINGS | settings)
        self.header = header

    def send(self, *rows, header=None, **terms):
        return self.add(export(*rows, header=header or self.header), "f.csv", **terms)

    @property
    def baskets(self):
        return baskets_in(self.update())

    @property
    def money(self):
        return baskets_in(self.update(), "money")

    @property
    def refunded(self):
        return tuple(units / UNIT for units in self.update().window.refunded)
