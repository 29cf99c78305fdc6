"""What every layout of a table comes down to, before its lines are gathered into baskets."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.reading.columns.values.numbers import Decimals
from basketd.reading.formats.cells import Column
from basketd.sales.baskets import Basis


class LineKind(IntEnum):
    SALE = 0  # it counts with the signs that its figures have
    REFUND = 1  # it counts as negative, whatever their signs
    VOID = 2  # it does not count, but shows that its receipt exists
    DISCOUNT = 3  # its money comes off the same item's line, and its quantity does not count
    BASKET_DISCOUNT = 4  # it is no line of its own: its money comes off all its basket's lines


class AsSold(NamedTuple):
    """The figures of the lines before any of their goods came back."""

    quantity: Decimals | None
    amount: Decimals | None
    discount: Decimals | None


@dataclass(frozen=True)
class Lines:
    """A row for each line of an item, in the file's order. Every array and column has that many rows."""

    numbers: Array  # where in the file
    basket: Column | Int32s  # a receipt's number, or any small integer that tells the baskets apart
    item: Column
    quantity: Decimals | None = None
    price: Decimals | None = None
    amount: Decimals | None = None
    discount: Decimals | None = None  # money off the line, with either sign
    share_paid: Decimals | None = None  # 0.9 for a discount of 10%
    order_discount: Decimals | None = None  # money off the whole basket, on any of its lines
    subtotal: Decimals | None = None  # what the basket comes to, on any of its lines; negative on the others
    as_sold: AsSold | None = None
    line_refund: Decimals | None = None  # money given back on this line, with either sign
    order_refund: Decimals | None = None  # money given back for no item in particular, on any of the basket's lines
    order_total: Decimals | None = None  # what had been paid for the basket, with tax and shipping; likewise
    kinds: Array | None = None  # LineKind; without them, all are sales
    name: Column | None = None
    categories: tuple[Column, ...] = ()
    # These describe the whole basket.
    named_parts: tuple[Column, ...] = ()  # of --columns basket=A+B, if the store, till or date is among them
    time: Column | None = None
    seconds: Int64s | None = None  # what each value of `time` stands for
    each_time_is_a_basket: bool = False  # else a receipt's lines may be rung up over hours
    store: Column | None = None
    till: Column | None = None
    customer: Column | None = None
    refunded_receipt: Column | None = None

    @property
    def basis(self) -> Basis:
        return "money" if self.amount or self.price else "quantity" if self.quantity else "count"
