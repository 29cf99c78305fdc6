"""Each question's answer as text and tables. One that has no layout here gets a column for each field."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from basketd.output.text import counted
from basketd_cli import bundle_tables
from basketd_cli.wording import (
    Block,
    Document,
    Table,
    amount,
    amounts,
    border_thresholds,
    chui_thresholds,
    extent,
    itemset,
    itemsets,
    page,
    percent,
    period,
    ratio,
)

if TYPE_CHECKING:  # these modules import NumPy
    from basketd.queries.history import HistoryAnswer
    from basketd.queries.inspect import InspectAnswer
    from basketd.queries.itemsets import ItemsetsAnswer
    from basketd.queries.parts.explanation import Explanation, Term
    from basketd.queries.products import ProductsAnswer
    from basketd.queries.rules import RulesAnswer
    from basketd.queries.top import EarningSet, TopAnswer
    from basketd.queries.trends import TrendsAnswer
    from basketd_daemon.http.queries import CheckpointAnswer

OTHER_LINES = 5
SETS = {
    "ndis": "Frequent itemsets that cannot be derived from their subsets (NDIS)",
    "dis": "Frequent itemsets that can be derived from their subsets (DIS)",
    "ifs": "Itemsets that just fail to be frequent (IFS)",
    "frequent": "Frequent itemsets",
}


def blocks_of(document: Document, key: str = "") -> Iterator[Block]:
    """`key` is the field that holds the rows."""
    yield from (f"STALE: {reason}" for reason in document.get("stale_reasons", ()))
    yield from _scope_of(document)
    layout = LAYOUTS.get(document["query"])
    yield from layout(document) if layout else _any_rows(document, document[key])
    for note in document.get("notes", ()):
        yield from ("", note)


def remarks_of(head: Document) -> Iterator[str]:
    """For a format that has only rows: the batch, dates and thresholds that they stand for, and any advice."""
    yield from (f"STALE: {reason}" for reason in head["stale_reasons"])
    yield from _scope_of(head)
    of_window = head["query"] not in ("itemsets", "rules")
    scope = [f"Up to batch {head['seq']:,}."]
    if "span" in head:
        scope.append(extent("From", head["span"]))
    elif "against" in head:
        scope.append(_sides(head))
    elif of_window:
        scope.append(extent("Window", head["window"]))
    if head["query"] not in ("top", "inspect", "bundles", "suggest", "trends"):
        scope.append(extent("History", head["history"]))
    if head["query"] == "trends":
        scope.append(f"The false discovery rate is {percent(head['thresholds']['fdr'])}.")
    elif head["query"] in ("top", "itemsets", "rules"):
        scope.append(chui_thresholds(head) if of_window else border_thresholds(head))
    yield " ".join(scope)
    if head.get("more"):
        yield "There are more rows: --offset N, --limit N or --all."
    yield from head["notes"]


def _scope_of(head: Document) -> Iterator[str]:
    scope = head.get("scope") or {}
    if scope.get("level"):
        yield f"Products are counted by {scope['level']}."
    if scope.get("slice"):
        yield f"{'The slice is' if 'against' in head else 'Only baskets that match'} {scope['slice']}."


def _any_rows(document: Document, rows: Sequence[Document]) -> Iterator[Block]:
    def cell(value: object) -> str:
        return " + ".join(value) if isinstance(value, list) else str(value)

    yield f"Up to batch {document['seq']:,}"
    fields = list(rows[0]) if rows else [""]
    yield from page(document, fields, *([cell(row[field]) for row in rows] for field in fields))


def _counts(rows: Sequence[Document], field: str) -> list[str]:
    return [f"{row[field]:,}" for row in rows]


def _lifts(rows: Sequence[Document]) -> list[str]:
    return [ratio(row["lift"]) if len(row["items"]) > 1 else "" for row in rows]


def _earning(rows: Sequence[EarningSet]) -> list[list[str]]:
    names = [f"{text} *" if row["one_basket"] else text for row, text in zip(rows, itemsets(rows), strict=True)]
    return [amounts(row["utility"] for row in rows), _counts(rows, "support"), _lifts(rows), names]


def _top(document: TopAnswer) -> Iterator[Block]:
    rows = document["itemsets"]
    combinations = document.get("combinations", [])
    headings = ["Utility", "Baskets", "Lift", "Items"]
    yield f"What earns most{', closed or not' if document['expanded'] else ''}, up to batch {document['seq']:,}"
    yield extent("Window", document["window"])
    yield chui_thresholds(document)
    ranks = [str(document["offset"] + place) for place in range(1, len(rows) + 1)]
    yield from page(document, ["#", *headings], ranks, *_earning(rows))
    if combinations:
        yield from ("", "The best combinations of two or more items (--min-size 2 lists more)")
        yield Table(headings, list(zip(*_earning(combinations), strict=True)))
    if any(row["one_basket"] for row in (*rows, *combinations)):
        yield from ("", "* One basket gave over half of this utility. `basketd support ITEM... --baskets` shows it.")


def _itemsets(document: ItemsetsAnswer) -> Iterator[Block]:
    rows = document["itemsets"]
    baskets = document["history"]["baskets"]
    kind = " that are maximal" if document["maximal"] else " that are closed" if document["closed"] else ""
    yield f"{SETS[document['set']]}{kind}, up to batch {document['seq']:,}"
    yield extent("History", document["history"])
    yield border_thresholds(document)
    shares = [percent(row["support"] / baskets) for row in rows]
    columns = _counts(rows, "support"), shares, _lifts(rows), itemsets(rows)
    yield from page(document, ["Baskets", "Share", "Lift", "Items"], *columns)


def _rules(document: RulesAnswer) -> Iterator[Block]:
    rows = document["rules"]
    yield f"What goes with what, up to batch {document['seq']:,}"
    yield extent("History", document["history"])
    yield border_thresholds(document)
    sides = zip(itemsets(rows, "if", "if_names"), itemsets(rows, "then", "then_names"), strict=True)
    yield from page(
        document,
        ["Baskets", "Confidence", "Lift", "Leverage", "Rule"],
        _counts(rows, "support"),
        [percent(row["confidence"]) for row in rows],
        [ratio(row["lift"]) for row in rows],
        [f"{row['leverage']:.4f}" for row in rows],
        [f"{conditions} → {outcome}" for conditions, outcome in sides],
    )


def _trends(document: TrendsAnswer) -> Iterator[Block]:
    rows = document["trends"]
    yield f"What is bought more or less, up to batch {document['seq']:,}"
    yield _sides(document)
    rate = percent(document["thresholds"]["fdr"])
    yield f"{counted(document['tested'], 'itemset')} tested, at a false discovery rate of {rate}."
    columns = {"Change": [_change(row["ratio"]) for row in rows]}
    if any(row["explained"] is not None for row in rows):
        columns["By its parts"] = ["" if row["explained"] is None else _change(row["explained"]) for row in rows]
    columns["Baskets"] = _counts(rows, "window_support")
    columns["Expected"] = [f"{row['expected']:,.0f}" for row in rows]
    if any("role" in row for row in rows):
        columns["With it"] = ["" if row["role"] == "product" else f"{row['together']:,}" for row in rows]
        columns["Role"] = [row["role"] for row in rows]
    columns["q"] = [ratio(row["q"]) for row in rows]
    columns["Items"] = itemsets(rows)
    yield from page(document, list(columns), *columns.values())


def _sides(document: Document) -> str:
    asked = "Slice" if document.get("scope", {}).get("slice") else "Window"
    baseline = "Before" if document["against"] == "before" else f"Against {document['against']}"
    return f"{extent(asked, document['window'])} {extent(baseline, document['before'])}"


def _change(times: Decimal | None) -> str:
    if not times:
        return "new" if times is None else "gone"
    return f"up ×{ratio(times)}" if times >= 1 else f"down ÷{ratio(1 / times)}"


def _support(document: Document) -> Iterator[Block]:
    yield f"{itemset(document)}, up to batch {document['seq']:,}"
    lines = []
    for name, prefix, utility in (("history", "", ""), ("window", "window_", amount(document["utility"]))):
        span = document[name]
        support = document[prefix + "support"]
        lift = ratio(document[prefix + "lift"]) if len(document["items"]) > 1 else ""
        share = percent(support / span["baskets"] if span["baskets"] else None)
        lines.append([f"{support:,}", share, lift, utility, extent(name.title(), span)])
    yield from ("", Table(["Baskets", "Share", "Lift", "Utility", "In"], lines))
    if document["one_basket"]:
        yield "One basket gave over half of this utility."
    if "explanation" in document:
        yield from _explanation(document["explanation"])
    if rows := document.get("baskets"):
        times = [row["time"].replace("T", " ") for row in rows]
        columns = amounts(row["utility"] for row in rows), _counts(rows, "size"), _counts(rows, "seq"), times
        receipts = [f"{row['receipt'] or '-'}: {_lines_of(row, document['items'])}" for row in rows]
        yield from page(document, ["Utility", "Items", "Batch", "Time", "Receipt and lines"], *columns, receipts)


def _lines_of(basket: Document, asked: Sequence[str]) -> str:
    """The set's own lines, then the most valuable of the others. An invoice may have a thousand."""
    lines = sorted(range(basket["size"]), key=lambda line: basket["items"][line] not in asked)
    shown = lines[: len(asked) + OTHER_LINES]
    worths = amounts(basket["utilities"][line] for line in shown)
    texts = [
        f"{basket['quantities'][line]:,} × {basket['names'][line]} ({worth})"
        for line, worth in zip(shown, worths, strict=True)
    ]
    rest = len(lines) - len(shown)
    return ", ".join(texts) + (f" and {rest:,} more (in --format json)" if rest else "")


def _explanation(explanation: Explanation) -> Iterator[Block]:
    if borders := explanation["borders"]:
        yield from ("", borders["reason"])
        if bounds := borders["bounds"]:
            for words, bound in (("At least", bounds["lower"]), ("At most", bounds["upper"])):
                yield f"{words} {bound['value']:,}: {_sum(bound['terms'])}"
    yield ""
    if explanation["chui"]:
        yield explanation["chui"]["reason"]
    if explanation["closure"]:
        yield f"Its closure in the window: {itemset(explanation['closure'])}"
    shares = explanation["shares"]
    columns = (
        amounts(each["utility"] for each in shares),
        [percent(each["share"]) for each in shares],
        _counts(shares, "returns"),
        amounts(each["returned_utility"] for each in shares),
        amounts(each["unmatched_utility"] for each in shares),
        [each["name"] if each["name"] == each["item"] else f"{each['name']} ({each['item']})" for each in shares],
    )
    yield from (
        "",
        Table(["Utility", "Share", "Returns", "Returned", "No sale found", "Item"], list(zip(*columns, strict=True))),
    )


def _sum(terms: Sequence[Term]) -> str:
    words = [
        f"{'+' if term['sign'] > 0 else '−'} {term['support']:,} ({', '.join(term['names']) or 'all baskets'})"
        for term in terms
    ]
    return " ".join(words).removeprefix("+ ") or "no support is negative"


def _history(document: HistoryAnswer) -> Iterator[Block]:
    rows = document["periods"]
    yield f"{itemset(document)} by {document['by']}, up to batch {document['seq']:,}"
    kept_for = "the window" if document["by"] == "batch" else "baskets that are kept in full"
    yield f"{extent('History', document['history'])} Utility is known for {kept_for} only."
    highest = max((row["share"] for row in rows), default=0) or 1
    yield from page(
        document,
        ["Batch", "Dates", "Baskets", "Of", "Share", "Utility", ""],
        _counts(rows, "seq"),
        [f"undated, arrived {period(row)}" if row["undated"] else period(row) for row in rows],
        _counts(rows, "support"),
        _counts(rows, "baskets"),
        [percent(row["share"]) for row in rows],
        amounts(row["utility"] for row in rows),
        ["█" * round(12 * row["share"] / highest) for row in rows],
    )


def _products(answer: ProductsAnswer) -> Iterator[Block]:
    rows = answer["itemsets"]
    yield f"Products, up to batch {answer['seq']:,}"
    yield extent("Window", answer["window"])
    yield from page(
        answer,
        ["Baskets", "In history", "Id", "Product and its groups"],
        _counts(rows, "window_support"),
        _counts(rows, "support"),
        [row["items"][0] for row in rows],
        [" · ".join(filter(None, row["names"] + row["groups"])) for row in rows],
    )
    if not answer["total"]:
        yield from ("", "No product was found.")


def _ch_list(document: InspectAnswer) -> Iterator[Block]:
    rows = document["ch_list"]
    yield f"The CH-List of {itemset(document)}, up to batch {document['seq']:,}"
    yield extent("Window", document["window"])
    yield f"Support {document['support']:,}, utility {amount(document['utility'])}, TWU {amount(document['twu'])}."
    utilities = [amounts(row["eu"] for row in rows), amounts(row["ru"] for row in rows)]
    columns = _counts(rows, "seq"), _counts(rows, "tid"), *utilities, [""] * len(rows)
    yield from page(document, ["Batch", "Tid", "EU", "RU", ""], *columns)


def _checkpoint(document: CheckpointAnswer) -> Iterator[Block]:
    if not (saved := document["checkpoint"]):
        yield "There is no checkpoint yet. `basketd checkpoint` writes one."
        return
    written = datetime.fromtimestamp(saved["time"], UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    yield f"The checkpoint of batch {saved['seq']:,}, written {written}"
    yield f"Generation {saved['generation']}, format {saved['version']}."
    settings = {name: value if isinstance(value, str) else ",".join(value) for name, value in saved["settings"].items()}
    yield "Settings: " + ", ".join(f"{name.replace('_', '-')} {value}" for name, value in settings.items() if value)
    rows = []
    for part in saved["parts"]:
        rows.append([f"{part['bytes']:,}", f"{part['name']} ({part['kind']})"])
        rows += [["", f"  {array['name']}: {array['dtype']}{array['shape']}"] for array in part["arrays"]]
    yield from ("", Table(["Bytes", "Part"], rows))


LAYOUTS: dict[str, Callable[[Any], Iterator[Block]]] = {
    "bundles": bundle_tables.bundles,
    "suggest": bundle_tables.suggestions,
    "top": _top,
    "itemsets": _itemsets,
    "rules": _rules,
    "trends": _trends,
    "support": _support,
    "history": _history,
    "products": _products,
    "inspect": _ch_list,
    "checkpoint": _checkpoint,
}
