from decimal import Decimal

import pytest

from tests.readers.reading import as_workbook, baskets, baskets_of, delivered, names_of, refusal

SALES = "basket,sku,name,qty,price\n1,007,till tea,2,\n1,8,till jam,1,99\n"


@pytest.fixture
def prices(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("SKU;Name;Margin\n007;Tea;0,50\n8;;-1\n9;Unpriced;\n")
    return path


def test_the_list_gives_utilities_and_names(prices):
    delivery = delivered(SALES, prices=prices)
    assert (baskets_of(delivery), delivery.basis) == ([{"007": 1, "8": -1}], "money")
    assert names_of(delivery) == {("007", "Tea"): 1, ("8", "till jam"): 1}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("007 8 007", "a.dat"),
        ("007 8:3:2 1:86400", "a.txt"),
        ('[["007","007",8]]', "a.json"),
        ("id,007,8,5\n1,2,1,0\n", "a.csv"),
    ],
)
def test_every_layout_is_priced(prices, content, name):
    assert baskets(content, name, prices=prices) == [{"007": 1, "8": -1}]


def test_an_item_with_no_price_is_reported(prices):
    sales = SALES + "2,9,,1,1\n2,7,,1,1\n"
    assert 'line 4: "9" has no price in prices.csv (of 2 such items: "9", "7")' in refusal(sales, prices=prices)
    delivery = delivered(sales, prices=prices, bad_rows="50%")
    assert (len(delivery.baskets), len(delivery.bad_rows)) == (1, 2)


def test_a_delivery_gets_the_prices_of_its_arrival(prices):
    assert baskets("007", "a.dat", prices=prices) == [{"007": Decimal("0.5")}]
    prices.write_text("item,price\n007,3\n")
    assert baskets("007", "a.dat", prices=prices) == [{"007": 3}]


@pytest.mark.parametrize(
    ("name", "content"),
    [("p.xlsx", as_workbook(Prices=[["Item", "Price"], [8, 2.5]])), ("p.json", b'[{"sku": 8, "price": 2.5}]')],
    ids=["workbook", "json"],
)
def test_other_formats(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert baskets("8", "a.dat", prices=tmp_path / name) == [{"8": Decimal("2.5")}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,price\n8,1\n8,2\n", "line 3"),
        ("item,price\n8,free\n", "line 2"),
        ("item,price\n8,free\n", "counted. Correct the price list, and deliver the sales again."),
        ("item,price,margin\n8,1,2\n", "could each be the price"),
        ("8,1\n", "not recognised"),
    ],
)
def test_a_bad_list(prices, text, cause):
    prices.write_text(text)
    assert cause in refusal("8", "a.dat", prices=prices)


def test_a_missing_list(tmp_path):
    assert "Correct --prices" in refusal("8", "a.dat", prices=tmp_path / "gone.csv")
