"""An answer's figures, names and dates, as people read them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from basketd.output.text import counted

Document = Mapping[str, Any]
"""Any of several documents that have the fields in question."""

ITEMS_SHOWN = 12
UTILITIES = {"money": "money", "quantity": "units sold", "count": "items counted"}


class Table(NamedTuple):
    """Cells as text. All columns but the last hold figures."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | Table
"""A line of text, or a table."""


def page(document: Document, headings: Sequence[str], *columns: Sequence[str]) -> Iterator[Block]:
    """A table of these columns, and how to get the next page."""
    if not (count := len(columns[0])):
        return
    yield from ("", Table(headings, list(zip(*columns, strict=True))))
    if document["more"]:
        end = document["offset"] + count
        total = f" of {document['total']:,}" if document["total"] else ""
        yield f"Rows {document['offset'] + 1:,} to {end:,}{total}. For more: --offset {end}, --limit N or --all."


def amounts(values: Iterable[Decimal | int | None]) -> list[str]:
    """Exact, and all with as many decimals as any needs."""
    listed = list(values)
    places = max((-int(value.as_tuple().exponent) for value in listed if isinstance(value, Decimal)), default=0)
    return ["-" if value is None else f"{Decimal(value):,.{2 if places == 1 else places}f}" for value in listed]


def amount(value: Decimal | int) -> str:
    return amounts([value])[0]


def ratio(value: Decimal | int | None) -> str:
    if value is None:
        return "-"
    size = abs(float(value))
    if size and not 0.01 <= size < 100_000:
        return f"{Decimal(value):.0e}".replace("e+", "e")
    return f"{value:,.{2 if size < 10 else 1 if size < 100 else 0}f}"


def percent(share: Decimal | float | None) -> str:
    return "-" if share is None else f"{100 * share:.{2 if 0 < abs(float(share)) < 0.01 else 1}f}%"


def itemsets(rows: Sequence[Document], ids: str = "items", names: str = "names") -> list[str]:
    """Display names, with a long set cut short."""
    texts = []
    for row in rows:
        text = " + ".join(row[names][:ITEMS_SHOWN])
        hidden = len(row[ids]) - ITEMS_SHOWN
        texts.append(f"{text} + {hidden:,} more" if hidden > 0 else text)
    return texts


def itemset(row: Document) -> str:
    return itemsets([row])[0]


def extent(label: str, span: Document) -> str:
    """`span` is an answer's window or history."""
    words = [f"{label}: {counted(span['baskets'], 'basket')}"]
    if span["from"]:
        words.append(period(span))
    if span.get("partial"):
        words.append("not yet full")
    return ", ".join(words) + "." + (f" Refunded: {refunds(span)}." if span.get("refunded") else "")


def refunds(window: Document) -> str:
    if window["refunded"] < 0:
        return f"nothing net; {amounts([-window['refunded']])[0]} paid on lines of quantity 0 or less is left out"
    refunded, unmatched = amounts([window["refunded"], window["unmatched"]])
    return f"{refunded}, of which {unmatched} found no sale" if window["unmatched"] else refunded


def period(span: Document) -> str:
    first_day: str = span["from"][:10]
    last_day = span["to"][:10]
    return first_day if first_day == last_day else f"{first_day} to {last_day}"


def chui_thresholds(document: Document) -> str:
    thresholds = document["thresholds"]
    floor = f"in {counted(thresholds['min_baskets'], 'basket')} or more"
    earning = f", earning {amount(thresholds['min_utility'])} or more" if thresholds["min_utility"] > 0.0002 else ""
    best = f"At most {thresholds['top_k']:,} sets, each" if thresholds["top_k"] else "Sets"
    basis = f" Utility is {UTILITIES[document['basis']]}." if document["basis"] else ""
    return f"{best} {floor}{earning}.{basis}"


def border_thresholds(document: Document) -> str:
    thresholds = document["thresholds"]
    return f"Frequent means in {counted(thresholds['min_support'], 'basket')} or more; θ = {thresholds['theta']}."
