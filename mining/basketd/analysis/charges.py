"""Lines that are not products: postage, fees, discounts and a till's placeholders.

The figures show a charge whose amount follows the order, and one that is added to any order and never bought. Postage
that only some orders pay, and that is now and then invoiced alone, has the figures of cigarettes. It takes its name.
"""

import re
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from basketd.analysis.purchases import Holders, Purchases
from basketd.dataset.spread import basket_pass
from basketd.numeric.arrays import Int32s, Int64s, take_rows
from basketd.sales.baskets import ONE

FEWEST_JUDGED = 20  # baskets; with fewer, the figures say nothing
LOWEST_SHARE_JUDGED = 0.01  # of all baskets
LATEST_JUDGED = 100  # baskets, for what costs a look at their other lines

# A name that is one of these, or that ends in one of the second kind. "Baby carriage" and "Postage stamps" are goods.
_WHOLE_NAME = """none null nan n/a na unknown undefined misc miscellaneous manual custom.amount open.item test post
    carriage delivery tip tips service rounding samples voucher coupon p.?&.?p porto versand pfand envío verzending"""
_LAST_WORD = """postage shipping freight handling fees? charges? surcharges? deposits? discounts? gratuity adjustments?
    commission tax vat levy versandkosten verzendkosten frais.de.port frais.de.livraison gastos.de.envío
    (standard|express|day|home|local|free).(delivery|carriage) (delivery|shipping|postage).costs?
    postage.(and|&).pack(ag)?ing"""
_CHARGE_NAME = re.compile(
    rf"\W*(({'|'.join(_WHOLE_NAME.split())})|(.*\s)?(?<!\bno )(?<!\bwith )({'|'.join(_LAST_WORD.split())}))\W*",
    re.IGNORECASE,
)
_REMARK = re.compile(r"\s\(.*\)$|\s[-–]\s.*$|(\s[\d.,%$£€]+)+$")  # "Shipping (UK)", "Shipping - Express", "VAT 20%"


class Charge(StrEnum):
    """Why an item is not taken for a product."""

    NAMED = "its name is that of a charge or a placeholder"
    FREE = "it usually brings in nothing"
    FOLLOWS_ORDER = "its amount follows the rest of the order"
    NEVER_BOUGHT = "it is added to all kinds of orders, and never bought by itself"


def is_named_as_charge(name: str) -> bool:
    return not name.isdigit() and bool(_CHARGE_NAME.fullmatch(_REMARK.sub("", name[:200])))


def fewest_judged(purchases: Purchases) -> float:
    """An item in fewer baskets shows by its figures only if it is free."""
    return max(FEWEST_JUDGED, LOWEST_SHARE_JUDGED * len(purchases))


class Sold(NamedTuple):
    """In how many baskets an item is: in all, for nothing, by itself, and with one other. Those of parts add up."""

    baskets: int
    free: int
    alone: int
    in_twos: int

    @classmethod
    def of(cls, purchases: Purchases, baskets: Int32s, lines: Int64s) -> "Sold":
        sizes = purchases.sizes[baskets]
        flags = purchases.view.utilities[lines] <= 0, sizes == 1, sizes == 2
        return cls(len(baskets), *(int(np.count_nonzero(each)) for each in flags))


@basket_pass
def charges_by_figures(purchases: Purchases, holders: Holders) -> list[Charge | None]:
    entries = map(holders.of, range(len(holders.starts)))
    return [charge_by_figures(purchases, holders.baskets[own], holders.lines[own]) for own in entries]


def charge_by_figures(purchases: Purchases, baskets: Int32s, lines: Int64s) -> Charge | None:
    """Judge the item that has these lines in these baskets."""
    return judge_by_sample(purchases, Sold.of(purchases, baskets, lines), purchases, baskets, lines)


def judge_by_sample(whole: Purchases, sold: Sold, sample: Purchases, baskets: Int32s, lines: Int64s) -> Charge | None:
    """The same from a sample that has the item's LATEST_JUDGED baskets, and as many of its latest of two items."""
    if 2 * sold.free > sold.baskets:
        return Charge.FREE
    if sold.baskets < fewest_judged(whole):
        return None
    if 50 * sold.alone > sold.baskets or not _is_one_to_an_order(sample, lines[-LATEST_JUDGED:]):
        return None
    if _follows_order(sample, baskets[-LATEST_JUDGED:], lines[-LATEST_JUDGED:]):
        return Charge.FOLLOWS_ORDER
    if not _may_be_never_bought(whole, sold):
        return None
    twos = np.flatnonzero(sample.sizes[baskets] == 2)[-LATEST_JUDGED:]
    return Charge.NEVER_BOUGHT if _has_all_kinds_of_companions(whole, sample, baskets[twos], lines[twos]) else None


def _is_one_to_an_order(purchases: Purchases, lines: Int64s) -> bool:
    quantities = purchases.view.quantities
    return quantities is None or bool(np.count_nonzero(quantities[lines] == ONE) >= 0.9 * len(lines))


def _follows_order(purchases: Purchases, baskets: Int32s, lines: Int64s) -> bool:
    """It has no usual price, and is dear when the rest of the order is: a tax, a service charge, postage by weight."""
    view = purchases.view
    amounts = view.utilities[lines]
    variety = len(set(amounts.tolist())) / len(amounts)
    if variety < 0.25:
        return False
    offsets, cells = take_rows(view.offsets, purchases.tids[baskets])
    rest = np.add.reduceat(view.utilities[cells], offsets[:-1]) - amounts
    logs = np.log(np.maximum([amounts, rest], 1))
    own, others = logs - logs.mean(axis=1, keepdims=True)
    least_correlation = 0.7 if variety >= 0.85 else 0.95
    return bool(own @ others > least_correlation * np.sqrt((own @ own) * (others @ others)) + 1e-9)


def _may_be_never_bought(purchases: Purchases, sold: Sold) -> bool:
    """Judge by its baskets of two items, which for a charge are orders of one product.

    A charge is as usual on those as on others, while bananas go into full baskets. A product that is so often half
    of a basket is now and then all of it, unless it goes only with certain others, as a sauce does.
    """
    _, singles, twos = purchases.baskets_by_size[:3]
    share = sold.baskets / len(purchases)
    if sold.in_twos < max(FEWEST_JUDGED, share / 2 * (singles + sold.in_twos)):
        return False
    expected_alone = sold.in_twos * singles / (2 * twos)
    return bool(share >= 0.9 or expected_alone >= max(8, 30 * sold.alone))


def _has_all_kinds_of_companions(whole: Purchases, sample: Purchases, baskets: Int32s, lines: Int64s) -> bool:
    """Whether the other items of these baskets of two are nearly as varied as lines drawn from the whole shop."""
    view = sample.view
    first_lines = view.offsets[sample.tids[baskets]]
    companions = view.items[np.where(lines == first_lines, lines + 1, first_lines)]
    others = np.delete(whole.support, view.items[lines[0]])
    shares = others[others > 0] / others.sum()
    expected_kinds = (1 - (1 - shares) ** len(companions)).sum()
    return bool(len(np.unique(companions)) >= max(5, 2 / 3 * expected_kinds))
