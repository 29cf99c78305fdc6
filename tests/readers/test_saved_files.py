"""Files as people save them give what the clean file gives."""

import unicodedata
from datetime import date, time
from decimal import Decimal

import pyarrow as pa
import pytest

from basketd.reading import read_table
from tests.readers.reading import as_workbook, baskets, baskets_of, delivered, names_of, refusal, times_of

HEADER = "Receipt,SKU,Description,Quantity,Price\n"
BODY = "1,007,Café crème,2,2.50\n1,8,Bananas,0.35,1.10\n2,007,Café crème,1,2.50\n2,9,Müsli für Bären,1,4\n"
CLEAN = HEADER + BODY
WANTED = [{"007": 5, "8": Decimal("0.385")}, {"007": Decimal("2.5"), "9": 4}]
NAMES = {("007", "Café crème"): 2, ("8", "Bananas"): 1, ("9", "Müsli für Bären"): 1}

SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252") + b"\x1a",
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "titles": "Sales, by line\nPrinted; today\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "totals": CLEAN + "Total,,,4.35,\n",
    "short totals": CLEAN + "Grand total:,11.89\n",
    "bare totals": CLEAN + ",,,4.35,10.10\n\n",
    "two files in one": CLEAN.replace("2,007", "\ufeff" + HEADER + "2,007"),
    "trailing commas": HEADER + BODY.replace("\n", ",\n"),
    "trailing comma in the header": HEADER.replace("\n", ",\n") + BODY,
    "padding": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",Bananas", ', "Bananas"'),
    "kept zeros": CLEAN.replace("007", '="007"'),
    "other names": "TRANSACTION_ID,item code,Product Name,qty.,Unit Price (€)\n" + BODY,
    "a nul": CLEAN.replace("2,9", "\x002,9"),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_same_as_the_clean_file(way):
    delivery = delivered(SAVED[way])
    assert (baskets_of(delivery), names_of(delivery)) == (WANTED, NAMES)


def test_the_format_comes_from_content_name_or_type():
    assert baskets(CLEAN.replace(",", "\t").encode("utf-16"), "unicode text.txt") == WANTED
    assert baskets(CLEAN, "stdin") == baskets(CLEAN, "day.export", content_type="text/csv; charset=utf-8") == WANTED
    assert baskets('[["a"]]', "stdin") == baskets("a\n", "stdin") == [{"a": 1}]
    assert ".md is not a format" in refusal("some words", "README.md")


def test_a_code_page_is_reported_and_remembered():
    first = delivered("basket,item\n1,Молоко свежее\n1,Хлеб ржаной\n".encode("cp1251"))
    assert "cp1251" in first.notes[0]
    assert baskets("basket,item\n2,Я\n".encode("cp1251"), remembered=first.layout) == [{"Я": 1}]
    assert "line 3" in refusal(b"basket,item\n1,a\n1,\xff\n", encoding="utf-8")


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *[(word, "cp1252") for word in ("Pâté", "Maïs", "Piña", "Tè freddo", "Crêpe", "20°", "Nescafé®", "ÉCLAIR")],
        *[("Jabłka", "cp1250"), ("Mléko čerstvé", "cp1250"), ("Чай", "cp1251"), ("Γάλα", "cp1253"), ("牛乳", "cp932")],
    ],
)
def test_a_few_letters_are_western_unless_they_clearly_are_not(word, encoding):
    assert baskets(f"basket,item,amount\n1,{word},2.50\n".encode(encoding)) == [{word: Decimal("2.5")}]


def test_a_guess_from_few_letters_gives_way_to_one_from_more():
    first = delivered("basket,item\n1,Käse\n".encode("cp1250"))
    second = delivered("basket,item\n2,Masło świeże\n2,Chleb żytni\n".encode("cp1250"), remembered=first.layout)

    assert first.layout["encoding"] == "cp1252"
    assert baskets_of(second) == [{"Masło świeże": 1, "Chleb żytni": 1}]
    assert baskets("basket,item\n3,Żurek\n".encode("cp1250"), remembered=second.layout) == [{"Żurek": 1}]


def test_the_header_decides_the_delimiter():
    text = "basket,items\n" + "".join(f"{number},tea;jam;bun;rye\n" for number in range(400))
    assert baskets(text) == [{"tea": 1, "jam": 1, "bun": 1, "rye": 1}] * 400


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("1.234,50", "1234.5"), ("1,234.50", "1234.5"), ("1 234,5", "1234.5"), ("1\u202f234,5", "1234.5")],
        *[("1'234.50", "1234.5"), ("1,23,456.5", "123456.5"), ("1.234.567", "1234567"), ("0,350", "0.35")],
        *[("$2.50", "2.5"), ("2,50 €", "2.5"), ("EUR 2,50", "2.5"), ("R$ 2,5", "2.5"), ("0.35 kg", "0.35")],
        *[("(2.50)", "-2.5"), ("($2.50)", "-2.5"), ("-£2.50", "-2.5"), ("2,50-", "-2.5"), ("−2", "-2"), ("９", "9")],
        *[("2.5e2", "250"), ("0.00005", "0"), ("0.00015", "0.0002"), ("0.000050000000000000000000001", "0.0001")],
    ],
)
def test_numbers(written, value):
    assert baskets(f"basket;item;amount\n1;a;{written}\n1;b;1\n") == [{"a": Decimal(value), "b": 1}]


@pytest.mark.parametrize("written", ["2,5x", "1.2.3", "12,34.5", "--2", "(2", "NaN", "inf", "1e", "-", "2 5", "5%"])
def test_not_numbers(written):
    assert f'line 2: amount "{written}" is not a number' in refusal(f"basket;item;amount\n1;a;{written}\n")


def test_a_quoted_cell_is_kept_as_it_is():
    assert baskets('basket,item\n1,"Mug, ""Best Dad"""\n') == [{'Mug, "Best Dad"': 1}]


def test_a_product_is_rounded_once():
    found = baskets("basket,item,qty,price\n1,a,3000000,0.33333333333333331\n1,b,0.5,0.0001\n1,c,1.5,0.0001\n")
    assert found == [{"a": 1_000_000, "b": 0, "c": Decimal("0.0002")}]


def test_names_are_counted_on_sold_lines_only():
    text = "basket,sku,name,qty\n1,a,Mug,1\n2,a,Mug,1\n3,a,,1\n4,a,damaged,-5\n5,a,check,1\n"
    assert names_of(delivered(text)) == {("a", "Mug"): 2, ("a", "check"): 1}


def test_a_workbook_has_numeric_ids_and_dates_apart_from_times():
    rows = [["Sales"], [], ["Date", "Time", "Receipt", "EAN", "Amount"]]
    rows += [[date(2024, 4, 3), time(9, 5), 536365, 4006381333931, 1.234], ["Total", "", "", "", 1.234]]
    delivery = delivered(as_workbook(About=[["Made by the till"]], Sales=rows), "a.xlsx", decimal_mark="comma")
    assert baskets_of(delivery) == [{"4006381333931": Decimal("1.234")}]
    assert (delivery.baskets.receipts[0].as_py(), times_of(delivery)) == ("536365", ["2024-04-03 09:05:00"])


def test_a_workbook_names_its_own_rows():
    rows = [[], [], ["", "basket", "item", "qty"], ["", 1, "a", 1], ["", 1, "b", "two"]]
    assert refusal(as_workbook(Sales=rows), "a.xlsx").startswith("a.xlsx row 5: ")


def test_ids_that_have_been_floats():
    assert baskets_of(read_table(pa.table({"basket": [1.0], "item": [4006381333931.0]}))) == [{"4006381333931": 1}]
    assert baskets("basket,item\n1.0,71053.0\n") == [{"71053": 1}]
    assert baskets("basket,item\n1,2.0\n1,2\n") == [{"2.0": 1, "2": 1}]


@pytest.mark.parametrize("title", ["", "sep=,\n", "Baskets of May\n\n", "# exported today\n"])
def test_a_basket_a_line_needs_no_setting(title):
    found = baskets(title + "milk,rye ,jam\nrye\njam,milk,,\nmilk\nrye,jam\n")
    assert list(map(list, found)) == [["milk", "rye", "jam"], ["rye"], ["jam", "milk"], ["milk"], ["rye", "jam"]]


@pytest.mark.parametrize(
    "document",
    [
        '{"items": {"a": 2, "7": 1}}',
        '{"id": 1, "items": [{"id": "a", "quantity": 2}, {"id": 7, "quantity": "1"}]}',
        '{"lines": [{"product": {"id": "a"}, "qty": 2}, {"product": {"id": 7}, "qty": 1}], "tags": ["x"]}',
        '{"items": ["a", "7"], "quantities": [2, 1]}',
        '{"data": [{"basket": 1, "item": "a", "qty": 2}, {"basket": "1", "item": 7, "qty": 1}]}',
    ],
)
def test_shapes_of_json(document):
    assert baskets(document, "a.json") == [{"a": 2, "7": 1}]
    if not document.startswith('{"data"'):
        assert baskets(f"{document}\n", "a.jsonl") == [{"a": 2, "7": 1}]


@pytest.mark.parametrize(
    ("content", "name"),
    [("", "a.csv"), ("", "a.xlsx"), ("\n \n", "a.csv"), (HEADER, "a.csv"), ("[]", "a.json"), ("\n", "a.jsonl")],
)
def test_an_empty_delivery(content, name):
    assert baskets(content, name) == []


@pytest.mark.parametrize("mark", ",.' \xa0\u202f’")
def test_receipt_numbers_saved_with_thousands_separators_are_the_same_receipts(mark):
    written = ["999", f"1{mark}001", f"12{mark}345{mark}678", f"7{mark}12", f"2024{mark}001"]
    delivery = delivered("receipt;item\n" + "".join(f"{receipt};1.001\n" for receipt in written))
    assert delivery.baskets.receipts.to_pylist() == ["999", "1001", "12345678", *written[3:]]
    assert delivery.baskets.ids == ["1.001"]
