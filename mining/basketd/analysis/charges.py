"""Lines that are not products: postage, fees, discounts and a till's placeholders.

The figures show a charge whose amount follows the order, and one that is added to any order and never bought. Postage
that only some orders pay, and that is now and then invoiced alone, has the figures of cigarettes. It takes its name.
"""

import re
from enum import StrEnum

import numpy as np

from basketd.analysis.purchases import Purchases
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


def charge_by_figures(purchases: Purchases, baskets: Int32s, lines: Int64s) -> Charge | None:
    """Judge the item that has these lines in these baskets."""
    if 2 * np.count_nonzero(purchases.view.utilities[lines] <= 0) > len(lines):
        return Charge.FREE
    if len(baskets) < fewest_judged(purchases):
        return None
    sizes = purchases.sizes[baskets]
    if 50 * np.count_nonzero(sizes == 1) > len(baskets) or not _is_one_to_an_order(purchases, lines[-LATEST_JUDGED:]):
        return None
    if _follows_order(purchases, baskets[-LATEST_JUDGED:], lines[-LATEST_JUDGED:]):
        return Charge.FOLLOWS_ORDER
    if _is_never_bought(purchases, baskets, lines, sizes):
        return Charge.NEVER_BOUGHT
    return None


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


def _is_never_bought(purchases: Purchases, baskets: Int32s, lines: Int64s, sizes: Int64s) -> bool:
    """Judge by its baskets of two items, which for a charge are orders of one product.

    A charge is as usual on those as on others, while bananas go into full baskets. A product that is so often half
    of a basket is now and then all of it, unless it goes only with certain others, as a sauce does.
    """
    _, singles, twos = purchases.baskets_by_size[:3]
    in_twos = np.flatnonzero(sizes == 2)
    share = len(baskets) / len(purchases)
    if len(in_twos) < max(FEWEST_JUDGED, share / 2 * (singles + len(in_twos))):
        return False
    expected_alone = len(in_twos) * singles / (2 * twos)
    if share < 0.9 and expected_alone < max(8, 30 * np.count_nonzero(sizes == 1)):
        return False
    judged = in_twos[-LATEST_JUDGED:]
    return _has_all_kinds_of_companions(purchases, baskets[judged], lines[judged])


def _has_all_kinds_of_companions(purchases: Purchases, baskets: Int32s, lines: Int64s) -> bool:
    """Whether the other items of these baskets of two are nearly as varied as lines drawn from the whole shop."""
    view = purchases.view
    first_lines = view.offsets[purchases.tids[baskets]]
    companions = view.items[np.where(lines == first_lines, lines + 1, first_lines)]
    others = np.delete(purchases.support, view.items[lines[0]])
    shares = others[others > 0] / others.sum()
    expected_kinds = (1 - (1 - shares) ** len(companions)).sum()
    return bool(len(np.unique(companions)) >= max(5, 2 / 3 * expected_kinds))
