"""The product file: what its columns mean, and what is refused."""

import os
from decimal import Decimal

import pytest

from basketd import Miner
from basketd.errors import BadSetting
from basketd.reading.products import current_products
from basketd.settings.reading import Reading
from tests.daemons import running
from tests.readers.reading import as_workbook, baskets, refusal

PRODUCTS = """SKU,Name,Category,Dept no,Stock,Old codes
007,Tea, Drinks ,10,4,7; T-07
8,Coffee,Drinks,10,2.5,
9,Bun,,20,,
T-07,,,,,T7
"""
SALES = """Store,Receipt,Time,SKU,Amount,Aisle
N,1,2024-03-02 09:00,7,1,Hot
N,1,2024-03-02 09:00,8,2,Hot
N,1,2024-03-02 09:00,9,4,Bread
S,2,2024-03-04 15:00,007,8,Hot
S,2,2024-03-04 15:00,9,16,Bread
"""
DATED = "sku,{},from,old code\na,1,,z\na,2,2024-03-02,\nb,5,2024-03-02,\n"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "products.csv"
    path.write_text(PRODUCTS)
    return path


def products_in(path):
    return current_products(Reading.parse({"products": path}))


def rewrite(path, text):
    """As a new file, so that the change shows even within one tick of the clock."""
    path.with_suffix(".new").write_text(text)
    os.replace(path.with_suffix(".new"), path)  # noqa: PTH105


def test_names_levels_and_old_codes(file):
    products = products_in(file)
    assert products.names == {"007": "Tea", "8": "Coffee", "9": "Bun"}
    levels = {"Category": {"007": "Drinks", "8": "Drinks"}, "Dept no": {"007": "10", "8": "10", "9": "20"}}
    assert products.groups == levels
    assert products.old_codes == {"7": "007", "T-07": "007", "T7": "007"}


def test_a_file_that_has_been_through_a_spreadsheet_or_r(file):
    file.write_text('sku,name,group,margin\n7,Tea,NA,1\n"1,008",Tea,3.0,2\n9,Bun,NULL,NA\n')
    miner = Miner(products=file)
    miner.add(b"007 1008", "a.dat")
    assert earnings(miner.top().to_pylist()) == {"Tea (007) + Tea (1008)": 3}
    assert earnings(miner.top(level="group").to_pylist()) == {"Tea + 3": 3}


def test_a_workbook_with_a_title_and_a_column_of_names_headed_product(tmp_path):
    rows = [["Our range"], [], ["ID", "Product", "Group"], [8, "Coffee", "Drinks"]]
    (tmp_path / "range.xlsx").write_bytes(as_workbook(Range=rows))
    products = products_in(tmp_path / "range.xlsx")
    assert (products.names, products.groups) == ({"8": "Coffee"}, {"Group": {"8": "Drinks"}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sku,group\n1,A\n2,A\n1,B\n", 'line 4: "1" has a second, different group: "A", "B"'),
        ("sku,group\n1,A\n,B\n", "line 3: sku is blank"),
        ("sku,old code\n1,3\n2,3\n", 'line 3: "3" is an old code of both "1" and "2"'),
        ("sku,old code\n1,2\n2,1\n", "are old codes of each other"),
        ("sku,margin\n1,much\n", 'line 2: margin "much" is not a number'),
        ("sku,price,from\n1,2,soon\n", 'line 2: from "soon" is not a date'),
        ("sku,price\n1,2\n1,3\n", 'line 3: "1" has a second, different price'),
        ("1,A\n2,B\n", "its columns are not recognised"),
        ("", "its columns are not recognised"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(file, text, message):
    file.write_text(text)
    with pytest.raises(BadSetting, match=message):
        Miner(products=file)


def test_each_line_has_the_margin_of_its_day(file):
    file.write_text(DATED.format("margin"))
    sales = "basket,date,sku,qty,price\n1,2024-03-01,a,3,9\n2,2024-03-02,a,3,9\n2,,z,1,9\n2,2024-03-02,b,1,9\n"
    assert baskets(sales, products=file) == [{"a": 3}, {"a": 6, "z": 2, "b": 5}]
    assert baskets("a b", "undated.dat", products=file) == [{"a": 2, "b": 5}]
    early = refusal("basket,date,sku\n1,2024-03-01,b\n", products=file)
    assert 'line 2: "b" has no price in products.csv for that day' in early


def test_prices_serve_only_for_sales_that_have_none(file):
    file.write_text(DATED.format("price"))
    assert baskets("basket,sku,qty\n1,b,3\n", products=file) == [{"b": 15}]
    assert baskets("basket,sku,amount\n1,b,0.5\n1,new,1\n", products=file) == [{"b": Decimal("0.5"), "new": 1}]
    assert baskets("basket,sku,amount\n1,b,0.5\n", prices=file) == [{"b": 5}]


def earnings(rows):
    return {" + ".join(row["names"]): row["utility"] for row in rows}


def test_python_follows_the_file_and_the_exports_own_categories(file):
    miner = Miner(products=file, min_baskets=1, window=1, batch_by="day")
    miner.add(SALES.encode(), "sales.csv")
    assert earnings(miner.top(from_="2024-03-01").to_pylist()) == {"Tea + Bun": 29, "Tea + Coffee + Bun": 7}
    assert earnings(miner.top(level="aisle", to="2024-03-02").to_pylist()) == {"Bread + Hot": 7}
    assert miner.supports([["7", "8"]], level="Category", store="N")["support"].to_pylist() == [1]
    miner.add(b"Store,Receipt,Time,SKU,Amount,Aisle\nS,3,2024-03-04 16:00,8,1,Bread\n", "more.csv")
    assert earnings(miner.top(level="aisle", to="2024-03-02", expand=True).to_pylist())["Bread"] == 6


def test_the_daemon_follows_the_file_and_keeps_the_last_good_one(file, tmp_path):
    def top(**options):
        return earnings(daemon.client.top(level="Category", from_="2024-03-01", **options)["itemsets"])

    with running(tmp_path, "--products", file, "--window", 1, "--batch-by", "day", "--min-baskets", "1") as daemon:
        daemon.client.push(SALES.encode(), "sales.csv")
        assert (top(), top(weekdays="weekend")) == ({"Bun + Drinks": 31}, {"Bun + Drinks": 7})
        printed = daemon.cli("itemsets", "--level", "Category", "--store", "N").stdout
        assert "counted by Category" in printed and "--store N" in printed and "History: 1 basket," in printed
        rewrite(file, PRODUCTS.replace("Bun,,", "Bun,Food,"))
        assert top() == {"Drinks + Food": 31}
        rewrite(file, PRODUCTS + "8,Cocoa,,,,\n")
        for _ in range(2):
            assert top() == {"Drinks + Food": 31}
            assert 'line 6: "8" has a second, different Name' in daemon.client.status()["problems"]["products"]
            assert "last good version stays" in daemon.client.top()["notes"][-1]
            daemon.stop()
            daemon.start()
        daemon.client.push(b"Store,Receipt,Time,SKU,Amount,Aisle\nS,3,2024-03-04 16:00,8,1,Hot\n", "more.csv")
        rewrite(file, PRODUCTS)
        assert top() == {"Bun + Drinks": 31, "Drinks": 12}
        assert not daemon.client.status()["problems"]
