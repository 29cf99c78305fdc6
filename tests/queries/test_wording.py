"""Where names, levels, slices and refunds meet: the figures beside an answer, and what a person is told."""

import subprocess
import sys

import pytest

import basketd
from basketd.errors import BadSetting
from basketd_cli.bundle_tables import suggestions
from basketd_cli.wording import Table, extent
from tests.queries.naive_bundles import answer

PRODUCTS = """id,type,aisle
101,BANANAS,fruit
102,BANANAS,fruit
103,PEARS,fruit
104,BUNS,bakery
105,BUNS,bakery
106,RYE,bakery
"""
REFUNDS = [(4, "North", 1), (12, "North", 2), (12, "South", 4), (16, "South", 8)]  # the day, the store, the money


@pytest.fixture(scope="module")
def miner(tmp_path_factory):
    products = tmp_path_factory.mktemp("shop") / "products.csv"
    products.write_text(PRODUCTS)
    rows = [
        f"{day}-{n},2024-03-{day:02} 10:{n:02},{'North' if n % 2 else 'South'},{item},1,2"
        for day in range(4, 18)
        for n in range(18)
        for item in (101 + n % 3, 104 + n // 3 % 3)
    ]
    rows += [f"r{money},2024-03-{day:02} 11:00,{store},103,-1,-{money}" for day, store, money in REFUNDS]
    export = "\n".join(["Receipt,Time,Store,SKU,Quantity,Line Total", *rows])
    miner = basketd.Miner(products=products, window="7d")
    miner.add(export.encode(), "sales.csv")
    return miner


@pytest.mark.parametrize(
    ("options", "refunded"),
    [
        ({"store": "North"}, 2),
        ({"store": "south"}, 12),
        ({"weekdays": "sat,sun"}, 8),
        ({"from_": "2024-03-04", "to": "2024-03-12"}, 7),
        ({"from_": "2024-03-04", "store": "North", "level": "aisle"}, 3),
    ],
)
@pytest.mark.parametrize("query", ["top", "trends"])
def test_a_slice_has_its_own_refunds(miner, query, options, refunded):
    assert answer(miner, query, **options)["window"]["refunded"] == refunded


def test_money_that_came_in_is_not_called_a_refund():
    miner = basketd.Miner()
    miner.add(b"Receipt,SKU,Quantity,Line Total\n1,tea,1,2.00\n1,coupon,1,-1.42\n2,coupon,-1,1.42\n", "a.csv")
    assert "nothing net; 1.42 paid on" in extent("Window", answer(miner, "top")["window"])


def test_a_product_that_is_shown_by_its_kind_can_be_asked_for_by_it(miner):
    assert answer(miner, "support", item="pears")["items"] == ["103"]
    for query in ("support", "suggest"):
        with pytest.raises(BadSetting, match='"BANANAS" is the name of 2 items: 101, 102'):
            answer(miner, query, item="BANANAS")
    assert '"PEARS" (103) itself' in " ".join(answer(miner, "trends", product="103")["notes"])


def test_across_a_level_that_is_too_narrow_says_so(miner):
    with pytest.raises(BadSetting, match="type is no wider than --level aisle"):
        answer(miner, "bundles", level="aisle", across="type")
    with pytest.raises(BadSetting, match='no level "colour"'):
        answer(miner, "bundles", level="type", across="colour")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "product groups: --level type."),
        ({"level": "type", "to": "2024-03-04"}, "another --level"),
        ({"store": "North", "to": "2024-03-04"}, "wider slice"),
    ],
)
def test_no_bundles_advises_what_has_not_been_tried(miner, options, advice):
    assert advice in answer(miner, "bundles", **options)["notes"][-1]


def test_no_bundles_says_how_far_it_looked_and_under_which_filters(miner):
    assert "in 126 baskets, nor in the last 252." in answer(miner, "bundles")["notes"][-1]
    assert "all these filters" in answer(miner, "bundles", with_="101", across="aisle")["notes"][-1]


def test_hours_of_sales_without_times_say_so():
    miner = basketd.Miner()
    miner.add(b"Receipt,Date,SKU\n1,2024-03-04,tea\n1,2024-03-04,jam\n2,2024-03-05,tea\n", "sales.csv")
    assert "no times of day" in answer(miner, "top", hours="9-12")["notes"][-1]


def test_empty_trends_say_why():
    miner = basketd.Miner(window=1)
    miner.add([["tea"], ["jam"]] * 200)
    assert answer(miner, "trends", product="tea")["trends"] == []
    miner.add([["tea"], ["tea"], ["tea"], ["jam"]] * 100)
    assert "No combination has changed" in answer(miner, "trends", min_size=2)["notes"][0]
    assert "It has no partners" in answer(miner, "trends", product="tea")["notes"][0]


def test_an_add_on_at_chance_is_not_said_to_go_with_the_basket(miner):
    document = answer(miner, "suggest", item="101", limit=2)
    document["suggestions"][0]["times_chance"] = 0.9
    document["suggestions"][1]["times_chance"] = 2

    (table,) = (block for block in suggestions(document) if isinstance(block, Table))

    assert ["bought with" in row[-1] for row in table.rows] == [False, True]


@pytest.mark.parametrize("flags", [["--level", "aisle"], ["--store", "North"]])
def test_changes_says_why_it_takes_no_level_or_slice(flags, tmp_path):
    command = [sys.executable, "-m", "basketd_cli", "changes", "--state", tmp_path, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "takes no level or slice" in done.stderr
