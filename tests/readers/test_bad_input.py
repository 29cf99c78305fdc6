"""Bad rows, damaged files, limits, and files that grow."""

import gzip
import json
import lzma
import random
from contextlib import suppress

import pyarrow as pa
import pytest

from basketd import limits
from basketd.errors import BadInput, Conflict, TooLarge
from basketd.reading import read_lists
from tests.readers.reading import as_parquet, as_workbook, baskets, baskets_of, delivered, refusal

GOOD = 'Report\nbasket,item,name,qty,price\n1,a,"two\nlines",1,2\n\n' + "1,b,,1,3\n" * 8
TABLE = pa.table({"basket": [1, 1, 2], "item": ["a", "b", "a"], "qty": [1.5, 2, 3]})


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('2,c,,"2,5x",1', 'qty "2,5x" is not a number'),
        ("2,c,,1,", "price is blank"),
        (",c,,1,1", "basket is blank"),
        ("NULL,c,,1,1", 'basket "NULL" is not an id'),
        ("2,4.00638E+12,,1,1", "is not an id"),
        ("2,c,1,1", "the header has 5 cells, and this row 4"),
        ("2,c,,1,1,1", "the header has 5 cells, and this row 6"),
        (f"2,{'c' * 1001},,1,1", "over 1000 characters"),
    ],
)
def test_a_bad_row_rejects_the_file_unless_a_share_is_allowed(row, cause):
    text = f"{GOOD}{row}\n"
    message = refusal(text)
    assert message.startswith("day.csv line 14: ")
    assert cause in message
    assert "1 of its 10 rows" in refusal(text, bad_rows="9.9%")
    delivery = delivered(text, bad_rows="10%")
    assert baskets_of(delivery) == [{"a": 2, "b": 24}]
    (kept,) = delivery.bad_rows
    assert kept.startswith("line 14: ")
    assert cause in kept
    assert kept.endswith(row)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("rest", ["", '3,d,"name",1,1\n'])
def test_a_stray_quote_swallows_nothing(rest):
    assert "line 14: a quote is never closed" in refusal(GOOD + '2,c,"open,1,1\n2,d,x,1,1\n' + rest, bad_rows="50%")


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("line", ['{"items": ["b"', "7", '{"id": 3}', '{"items": ["b", ""]}', "[" * 50_000])
def test_a_bad_json_line(line):
    text = '{"items": ["a"]}\n' * 5 + line + '\n{"items": ["a"]}\n'
    assert refusal(text, "a.jsonl").startswith("a.jsonl line 6: ")
    assert baskets(text, "a.jsonl", bad_rows="20%") == [{"a": 1}] * 6


def test_a_bad_row_of_a_table_is_kept_with_its_cells():
    table = TABLE.set_column(2, "qty", pa.array([1, None, 3]))
    assert delivered(as_parquet(table), "a.pq", bad_rows="50%").bad_rows == [
        "row 2: qty is blank: basket=1, item=b, qty="
    ]


@pytest.mark.parametrize("given", [["ab"], [["a"], {"a": 1}], [[""]], [{"a": "x"}], [[["a"]]], [{"a": float("nan")}]])
def test_bad_lists(given):
    with pytest.raises(BadInput, match=r"basket \d"):
        read_lists(given)


def test_messages_hold_no_control_characters():
    assert "\x1b" not in refusal("basket,item,qty\n1,a,\x1b[2J\n")


WHOLE = {
    "a.csv.gz": gzip.compress(GOOD.encode(), mtime=0),
    "a.csv.xz": lzma.compress(GOOD.encode()),
    "a.csv.zst": pa.compress(GOOD.encode(), "zstd", True),
    "a.parquet": as_parquet(TABLE),
    "a.xlsx": as_workbook(Sales=[["basket", "item"], [1, "a"]]),
    "a.json": json.dumps(TABLE.to_pylist()).encode(),
}
TEXTS = {
    "a.csv": b'Date;Receipt;SKU;Name;Qty;Price\r\n13.03.2024 9:05;1;a;"A";1;2,5\r\n14.03.2024;2;b;B;(2);1.000,0\r\n',
    "cell.csv": b'order,items\n1,"a,b"\n2,"[\'c\']"\n',
    "table.csv": b"id,tea,jam\n1,0,2\n2,1,0\n",
    "baskets.csv": b'a,b,"c"\nb\nc,a\n',
    "a.jsonl": b'{"id":1,"items":[{"sku":"a","qty":1}],"time":"2024-01-01"}\n{"id":2,"items":[{"sku":"b","qty":2}]}\n',
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_that_is_cut_short(name):
    assert baskets(WHOLE[name], name)
    assert refusal(WHOLE[name][:-9], name).startswith(name)


@pytest.mark.parametrize("name", WHOLE | TEXTS)
def test_mutated_files_give_baskets_or_a_clean_error(name):
    chance, whole = random.Random(name), (WHOLE | TEXTS)[name]
    for _ in range(150):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(name in WHOLE, 1)] = [chance.choice(b'",;\n\r[]{}:09 .-e\0\x1e\xe9')]
        with suppress(BadInput):
            baskets(bytes(data), name, bad_rows=chance.choice(["0", "90%"]))


def test_limits_hold_once_decompressed(monkeypatch):
    monkeypatch.setattr(limits, "DELIVERY_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1000)
    assert "1 MiB" in refusal(gzip.compress(b"a\n" * limits.MIB), "a.dat.gz", kind=TooLarge)
    assert "Save it as CSV" in refusal(WHOLE["a.xlsx"], "a.xlsx", kind=TooLarge)
    assert "JSON Lines" in refusal(json.dumps([["a"]] * 500, indent=1), "a.json", kind=TooLarge)
    monkeypatch.setattr(limits, "DELIVERY_LINES", 2)
    for name, content in [("a.dat", "a b c"), ("a.csv", GOOD), *((n, WHOLE[n]) for n in ("a.parquet", "a.json"))]:
        assert "more than 2 lines" in refusal(content, name, kind=TooLarge)


def test_a_basket_or_a_value_past_its_limit():
    giant = "basket,item\n" + "".join(f"1,{n}\n" for n in range(limits.BASKET_ITEMS + 1))
    assert "line 2" in refusal(giant, kind=TooLarge)
    assert "line 2: its value is too large" in refusal("basket,item,qty,price\n1,a,4006381333931,4006381333931\n")
    assert "too large" in refusal("basket,item,amount\n" + "1,a,90000000000000\n" * 21)
    assert "mixes currencies" in refusal("basket,item,amount\n1,a,$1\n1,b,€1\n")


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    ("name", "before", "added"),
    [
        ("a.csv", "basket,item\n1,a\n,bad\n", "2,b\n"),
        ("a.csv", "basket,item\r\n1,a", "\r\n2,b"),
        ("a.dat", "a c\n" * 20, "b\n"),
        ("a.jsonl", '["a"]\n', '["b"]\n'),
    ],
)
def test_only_the_rest_of_a_grown_file_counts(name, before, added):
    assert baskets(before + added, name, skip=len(before)) == [{"b": 1}]
    packed = gzip.compress(before.encode())
    assert baskets(packed + gzip.compress(added.encode()), name + ".gz", skip=len(packed)) == [{"b": 1}]


def test_a_grown_file_keeps_its_line_numbers_and_its_lines_whole():
    assert "line 14" in refusal(GOOD + "2,c,,x,1\n", skip=len(GOOD))
    assert "line 2" in refusal("basket,item,price\n1,a,2.55\n", skip=len("basket,item,price\n1,a,2.5"), kind=Conflict)
