"""Bundles and suggestions, in a shopkeeper's words."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING

from basketd.output.text import counted, first_few
from basketd_cli.wording import Block, Table, extent, itemsets, page, percent, period

if TYPE_CHECKING:  # these modules import NumPy
    from basketd.queries.bundles import Bundle, BundlesAnswer, Compared
    from basketd.queries.suggest import SuggestAnswer, Suggested

WORTH_IN = {"money": "sales", "quantity": "units sold", "count": "items sold"}
LEFT_OUT_SHOWN = 5
LEAST_LINK = 1.1  # times chance. Below it, an add-on owes its place to its own sales


def bundles(document: BundlesAnswer) -> Iterator[Block]:
    if compared := document["compared"]:
        yield from _bundles_elsewhere(document, compared)
        return
    rows = document["itemsets"]
    across = f", each from another {document['across']}" if document["across"] else ""
    yield f"Bundles: bought together more than chance{across}, up to batch {document['seq']:,}"
    yield extent("From", document["span"])
    places = 0 if rows and rows[0]["worth"] >= 100 else 2
    before = "In first half" if document["before_is_first_half"] else "Held before"
    yield from page(
        document,
        ["#", "Worth", "Baskets", "× chance", before, "Bought together"],
        [str(document["offset"] + place) for place in range(1, len(rows) + 1)],
        [f"{row['worth']:,.{places}f}" for row in rows],
        [f"{row['support']:,}" for row in rows],
        [_times(row["times_chance"]) for row in rows],
        [_held(row) for row in rows],
        [text + _variants(row) for row, text in zip(rows, itemsets(rows), strict=True)],
    )
    if rows:
        worth_in = WORTH_IN[document["basis"] or "money"]
        yield ""
        yield f"Worth: about the {worth_in} beyond chance in such a span. It is an association, not a promised gain."
        yield "× chance: how many times as often as baskets of the same size would hold them by chance."
        yield f"{before}: the same in {_described(document)}."
    if left_out := [each["name"] for each in document["left_out"]]:
        yield f"Left out as postage, fees or placeholders: {first_few(left_out, LEFT_OUT_SHOWN)}."


def _bundles_elsewhere(document: BundlesAnswer, compared: Compared) -> Iterator[Block]:
    rows = document["itemsets"]
    yield f"Bundles that work in the other stores and not here, up to batch {document['seq']:,}"
    yield f"{extent('Here', compared['here'])} {extent('Elsewhere', document['span'])}"
    yield from page(
        document,
        ["#", "Missed", "Baskets here", "× chance", "Elsewhere", "× chance", "Bought together"],
        [str(document["offset"] + place) for place in range(1, len(rows) + 1)],
        [f"{row['worth']:,.2f}" for row in rows],
        [f"{row['here_support']:,}" for row in rows],
        [_times(row["here_times_chance"]) for row in rows],
        [f"{row['support']:,}" for row in rows],
        [_times(row["times_chance"]) for row in rows],
        itemsets(rows),
    )
    if rows:
        worth_in = WORTH_IN[document["basis"] or "money"]
        yield ""
        yield f"Missed: about the {worth_in} in the sets that this store lacks, at the others' rate. It is no promise."
    if not_sold := compared["not_sold_names"]:
        yield f"In bundles elsewhere, and not sold here: {first_few(not_sold, LEFT_OUT_SHOWN)}."


def _described(document: BundlesAnswer) -> str:
    before = document["before"]
    baskets = f"the {before['baskets']:,} baskets" + (f" of {period(before)}" if before["from"] else "")
    return baskets + (", as there are no sales from before" if document["before_is_first_half"] else "")


def _times(times_chance: Decimal | float | None) -> str:
    if times_chance is None:
        return "-"
    return f"{times_chance:.1f}×" if times_chance < 10 else f"{times_chance:,.0f}×"


def _held(row: Bundle) -> str:
    before = row["before_times_chance"]
    if before is None or not row["before_support"]:
        return "new"
    if row["held"]:
        return f"yes, {_times(before)}"
    return "rarely" if row["before_support"] < 3 else f"no, {_times(before)}"


def _variants(row: Bundle) -> str:
    names = row["variant_names"]
    if len(names) == 1 and names[0] not in row["names"]:
        return f" (also {names[0]})"
    return f" (and {counted(len(names), 'variant')})" if names else ""


def suggestions(document: SuggestAnswer) -> Iterator[Block]:
    if rows := document["suggestions"]:
        yield f"Add-ons for this basket, up to batch {document['seq']:,}"
        yield extent("From", document["span"])
        cells = [
            [str(place), percent(row["share"]), _times(row["times_chance"]), f"{row['name']}: {_reason(row)}"]
            for place, row in enumerate(rows, 1)
        ]
        yield from ("", Table(["#", "Buyers who add it", "× chance", "Suggestion"], cells))
    if document["unknown"]:
        yield from ("", f"Not known, and ignored: {', '.join(document['unknown'])}.")
    if backtest := document.get("backtest"):
        yield from [""] * bool(rows)
        yield f"{extent('Learnt from', backtest['learnt_from'])} {extent('Tried on', backtest['held_out'])}"


def _reason(row: Suggested) -> str:
    if row["source"] == "products":
        is_linked = (row["times_chance"] or 0) >= LEAST_LINK
        return f"bought with {row['because_name']}" if is_linked else "popular, with this basket as with any"
    if row["source"] == "groups":
        return f"bought with the {row['level']} of {row['because_name']}"
    return "a best seller"
