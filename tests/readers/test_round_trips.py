"""Random baskets, written in every layout and format, come back as the definitions say."""

import gzip
import json
import lzma
from collections import Counter
from datetime import datetime, timedelta
from decimal import ROUND_HALF_EVEN, Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given
from hypothesis import strategies as st

from basketd.ledger.refunds.returns import set_returns_aside
from basketd.reading import read_lists, read_table
from tests.readers.reading import as_csv, as_parquet, as_workbook, baskets, baskets_of, delivered, times_of
from tests.seeded import seeded

pytestmark = pytest.mark.usefixtures("any_blocks")
repeatable = seeded(20, HealthCheck.function_scoped_fixture)

WORDS = ["007", "7", "milk", "Milk", "crème", "85123A", "a-very-long-stock-code-1", "a-very-long-stock-code-2", "茶"]
AWKWARD = [*WORDS, "rye, sliced", '12" pizza', "two\nlines", "a;b", "Total", "NONE"]
HEADER = ["Receipt No", "SKU", "Qty", "Unit Price", "Date"]
quantities = st.sampled_from(["1", "2", "3", "-1", "-2", "0", "0.35", "1200"]).map(Decimal)
prices = st.decimals(-5, 2000, places=2) | st.decimals(0, 1, places=5)
sale_lines = st.tuples(st.integers(1, 6), st.sampled_from(AWKWARD), quantities, prices)
sales = st.lists(sale_lines.filter(lambda line: max(line[2:]) >= 0), min_size=1, max_size=25)


def sets_of(items):
    return st.lists(st.lists(st.sampled_from(items), min_size=1, max_size=5, unique=True), min_size=1, max_size=12)


def time_of(receipt):
    return datetime(2024, 3, 13, 9, 5) + timedelta(hours=19 * receipt)


def expected(lines):
    """{receipt: {item: utility}}, and the number of returns."""
    sold, worth = Counter(), Counter()
    for receipt, item, quantity, price in lines:
        sold[receipt, item] += quantity
        worth[receipt, item] += (quantity * price).quantize(Decimal("0.0001"), ROUND_HALF_EVEN)
    found = {
        receipt: {item: worth[r, item] for r, item in sold if r == receipt and sold[r, item] > 0}
        for receipt, *_ in lines
    }
    returns = sum((sold[line], worth[line]) <= (0, 0) for line in sold)
    return {receipt: items for receipt, items in found.items() if items}, returns


def rows_of(lines, number=float, moment=lambda time: time):
    return [
        [receipt, item, number(quantity), number(price), moment(time_of(receipt))]
        for receipt, item, quantity, price in lines
    ]


def plain(lines, **dialect):
    return as_csv([HEADER, *rows_of(lines, str)], **dialect)


def german(lines):
    def number(value):
        return f"{value:,f}".translate(str.maketrans(",.", ".,"))

    rows = rows_of(lines, number, lambda time: f"{time:%d.%m.%Y %H:%M}")
    return as_csv([["Tagesbericht"], [], HEADER, *rows], delimiter=";", lineterminator="\r\n")


def records(lines, number=float):
    return [dict(zip(HEADER, row, strict=True)) for row in rows_of(lines, number, datetime.isoformat)]


def nested(lines):
    return [
        {
            "id": receipt,
            "time": time_of(receipt).isoformat(),
            "total": 99,
            "items": [
                {"sku": item, "qty": float(q), "unit_price": float(p)} for r, item, q, p in lines if r == receipt
            ],
        }
        for receipt in dict.fromkeys(line[0] for line in lines)
    ]


def json_lines(documents):
    return "".join(json.dumps(each) + "\n" for each in documents)


def table(lines, number=float):
    return pa.Table.from_pylist([dict(zip(HEADER, row, strict=True)) for row in rows_of(lines, number)])


WITH_PRICES = {
    "csv": lambda lines: delivered(plain(lines)),
    "all quoted": lambda lines: delivered(plain(lines, quoting=1).rstrip()),
    "utf-16 tabs": lambda lines: delivered(plain(lines, delimiter="\t").encode("utf-16"), decimal_mark="point"),
    "german": lambda lines: delivered(german(lines), decimal_mark="comma"),
    "gzip": lambda lines: delivered(gzip.compress(plain(lines).encode()), "day.csv.gz"),
    "xz": lambda lines: delivered(lzma.compress(plain(lines).encode(), preset=0), "day.csv.xz"),
    "zstd": lambda lines: delivered(pa.compress(json_lines(records(lines)).encode(), "zstd", True), "day.jsonl.zst"),
    "json": lambda lines: delivered(json.dumps(records(lines), indent=1), "day.json"),
    "json lines": lambda lines: delivered(json_lines(records(lines)), "day.jsonl"),
    "json lines of texts": lambda lines: delivered(json_lines(records(lines, str)), "day.jsonl"),
    "nested json": lambda lines: delivered(json.dumps({"orders": nested(lines)}), "day.json"),
    "nested json lines": lambda lines: delivered(json_lines(nested(lines)), "day.jsonl"),
    "parquet": lambda lines: delivered(as_parquet(table(lines)), "day.parquet"),
    "nested parquet": lambda lines: delivered(as_parquet(pa.Table.from_pylist(nested(lines))), "day.parquet"),
    "arrow decimals": lambda lines: read_table(table(lines, Decimal)),
    "workbook": lambda lines: delivered(as_workbook(Sales=[["Title"], HEADER, *rows_of(lines)]), "day.xlsx"),
}


@pytest.mark.parametrize("form", WITH_PRICES)
@repeatable
@given(sales)
def test_lines_with_prices(form, lines):
    as_read = WITH_PRICES[form](lines)
    delivery, (wanted, returns) = set_returns_aside(as_read), expected(lines)
    assert baskets_of(delivery) == list(wanted.values())
    assert delivery.baskets.receipts.to_pylist() == list(map(str, wanted))
    assert times_of(delivery) == [str(time_of(receipt)) for receipt in wanted]
    assert (len(delivery.returns), delivery.emptied) == (returns, len({line[0] for line in lines}) - len(wanted))
    assert (delivery.basis, as_read.baskets.receipts[0].as_py()) == ("money", str(lines[0][0]))


def one_hot(sets, yes, no):
    return [WORDS, *([yes if item in basket else no for item in WORDS] for basket in sets)]


def in_cells(sets, join):
    return as_csv([["order", "items"], *([number, join(basket)] for number, basket in enumerate(sets))])


def numbered(sets):
    return as_csv([[f"Item {n}" for n in range(1, 6)], *([*basket, *[""] * 5][:5] for basket in sets)])


ITEMS_ONLY = {
    "fimi": (WORDS, lambda sets: delivered("\r\n".join(map(" ".join, sets)), "day.dat")),
    "a basket a line": (AWKWARD, lambda sets: delivered(as_csv(sets), layout="baskets", delimiter="comma")),
    "a basket a row": (AWKWARD, lambda sets: delivered(as_workbook(Sales=sets), "day.xlsx", layout="baskets")),
    "numbered columns": (AWKWARD, lambda sets: delivered(numbered(sets))),
    "commas in a cell": (WORDS, lambda sets: delivered(in_cells(sets, ", ".join))),
    "pipes in a cell": (WORDS, lambda sets: delivered(in_cells(sets, "|".join))),
    "lists in a cell": (AWKWARD, lambda sets: delivered(in_cells(sets, repr))),
    "one-hot": (WORDS, lambda sets: delivered(as_csv(one_hot(sets, 1, 0)))),
    "true or false": (WORDS, lambda sets: delivered(as_csv(one_hot(sets, True, False)))),
    "booleans": (WORDS, lambda sets: read_table(pa.table({item: [item in each for each in sets] for item in WORDS}))),
    "json": (AWKWARD, lambda sets: delivered(json.dumps(sets), "day.json")),
    "json lines": (AWKWARD, lambda sets: delivered(json_lines(sets), "day.jsonl")),
    "arrow lists": (AWKWARD, lambda sets: read_table(pa.table({"items": sets}))),
    "python": (AWKWARD, read_lists),
}


@pytest.mark.parametrize("form", ITEMS_ONLY)
@repeatable
@given(st.data())
def test_baskets_of_items(form, data):
    items, deliver = ITEMS_ONLY[form]
    sets = data.draw(sets_of(items))
    delivery = deliver(sets)
    assert (baskets_of(delivery), delivery.basis) == ([dict.fromkeys(basket, 1) for basket in sets], "count")


@repeatable
@given(st.lists(st.dictionaries(st.sampled_from(WORDS), st.integers(2, 9), min_size=1, max_size=5), min_size=1))
def test_a_quantity_table(wanted):
    rows = [["", *WORDS], *([number, *(each.get(item, 0) for item in WORDS)] for number, each in enumerate(wanted))]
    delivery = delivered(as_csv(rows))
    assert (baskets_of(delivery), delivery.basis, delivery.baskets.receipts) == (wanted, "quantity", None)


@repeatable
@given(st.lists(st.lists(st.tuples(st.sampled_from(WORDS), prices | st.integers(0, 10**9)), min_size=1), min_size=1))
def test_spmf_and_mappings(lines):
    wanted = [dict.fromkeys(dict(line), 0) for line in lines]
    for basket, line in zip(wanted, lines, strict=True):
        for item, utility in line:
            basket[item] += Decimal(utility).quantize(Decimal("0.0001"), ROUND_HALF_EVEN)
    text = "".join(f"{' '.join(i for i, _ in line)}:0:{' '.join(str(u) for _, u in line)}\n" for line in lines)
    assert baskets(text, "day.txt") == wanted
    assert baskets_of(read_lists(wanted)) == wanted
