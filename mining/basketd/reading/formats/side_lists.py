"""Lists that stand beside an order's items in JSON, and change what it sold: refunds and returns."""

import re
from decimal import Decimal
from typing import Any

REFUNDS = "refunds"  # sums of money, as WooCommerce lists them
RETURNS = "returns"  # lines that came back, as Square lists them
NAMES = frozenset([REFUNDS, RETURNS])
FIGURE = re.compile(r"-?\d{1,18}(\.\d{1,9})?")


def with_side_lists(order: dict[str, Any]) -> dict[str, Any]:
    """The order with the sum of its refunds as `refunds.total`, and with the returned lines among its own."""
    if NAMES.isdisjoint(order):
        return order
    order = dict(order)
    totals = [str(refund.get("total")) for refund in _entries(order, REFUNDS)]
    if totals := list(filter(FIGURE.fullmatch, totals)):
        order[f"{REFUNDS}.total"] = format(sum(map(Decimal, totals), Decimal()), "f")
    returned = [
        {key.replace("_return_", "_sales_"): value for key, value in line.items()}
        | {"is_return": True, "source_order_id": entry.get("source_order_id")}
        for entry in _entries(order, RETURNS)
        for line in _entries(entry, "return_line_items")
    ]
    if returned or (_entries(order, RETURNS) and "location_id" in order):  # a tip alone may come back
        order["line_items"] = _entries(order, "line_items") + returned
    return order


def _entries(record: dict[str, Any], name: str) -> list[dict[str, Any]]:
    entries = record.get(name)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
