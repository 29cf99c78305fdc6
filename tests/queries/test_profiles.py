"""`profiles`, `products`, `outline`, and sales by day. Each is compared with a plain count of the same rows."""

import csv
import io
import math
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

import pytest

from basketd import Miner
from tests.queries import naive_bundles as naive
from tests.queries.naive_bundles import answer

FIRST_DAY = date(2024, 3, 4)
HEADER = ["receipt", "time", "store", "customer", "item", "quantity", "amount"]


def as_file(rows, header=HEADER):
    csv.writer(text := io.StringIO()).writerows([header, *rows])
    return text.getvalue().encode()


def sales_of(seed, days=12):
    """Rosemary and thyme go together, one household alone buys kale with tofu, and most orders pay postage."""
    chance, rows = Random(seed), []
    for receipt in range(60 * days):
        when = f"{FIRST_DAY + timedelta(receipt // 60)} 10:{receipt % 60:02}"
        customer = f"c{chance.randrange(90)}"
        items = {f"p{int(chance.expovariate(0.07))}" for _ in range(chance.choice([1, 2, 3, 9]))}
        if chance.random() < 0.1:
            items |= {"rosemary", *["thyme"] * (chance.random() < 0.9), "POSTAGE"}
        if customer == "c1":
            items |= {"kale", "tofu"}
        store = chance.choice(["2", "10"])
        rows += [[receipt, when, store, customer, item, 1, f"{chance.randint(1, 900) / 100}"] for item in sorted(items)]
    return rows


def naive_partners(rows):
    baskets, buyers = defaultdict(set), {}
    for receipt, _, _, customer, item, *_ in rows:
        baskets[receipt].add(item)
        buyers[receipt] = customer
    sales = [naive.Sale(0, basket) for basket in baskets.values()]
    together, customers = Counter(), defaultdict(set)
    for receipt, basket in baskets.items():
        for pair in ((one, other) for one in basket for other in basket - {one}):
            together[pair] += 1
            customers[pair].add(buyers[receipt])
    partners = defaultdict(dict)
    common = sum(count >= 3 for count in Counter(row[4] for row in rows).values())
    for (one, other), count in together.items():
        if len(customers[one, other]) < 3 or count < 1.5 * naive.rough_chance_of(sales, [one, other]):
            continue
        if count < 1.1 * (chance := naive.chance_of(sales, [one, other])):
            continue
        p = chance**count * math.exp(-chance) / math.factorial(count) / (1 - chance / (count + 1))
        if p <= 0.25 / common:
            partners[one][other] = count, pytest.approx(chance, abs=0.002)
    return partners


@pytest.mark.parametrize("seed", [1, 2])
def test_profiles_are_a_plain_count(seed):
    rows = sales_of(seed)
    miner = Miner(window="7d")
    miner.add(as_file(rows), "sales.csv")
    document, partners = answer(miner, "profiles", all=True), naive_partners(rows)

    assert (document["first_day"], document["day_count"], document["span"]["baskets"]) == ("2024-03-09", 7, 720)
    profiles = {row["items"][0]: row for row in document["itemsets"]}
    assert profiles.keys() == {row[4] for row in rows}
    for item, profile in profiles.items():
        by_day = Counter()
        for _, when, *_, amount in (row for row in rows if row[4] == item and row[1] >= "2024-03-09"):
            by_day[int(when[8:10]) - 9] += Decimal(amount)
        assert dict(zip(profile["days"], profile["day_utilities"], strict=True)) == by_day
        assert profile["utility"] == by_day.total()
        figures = zip(profile["together"], map(float, profile["chance"]), strict=True)
        partners[item].pop("POSTAGE", None)
        assert dict(zip(profile["partners"], figures, strict=True)) == partners[item]
    assert profiles["rosemary"]["partners"][0] == "thyme" and "tofu" not in profiles["kale"]["partners"]
    assert answer(miner, "profiles", item="thyme")["itemsets"] == [profiles["thyme"]]


@pytest.mark.parametrize("window", ["all", "3d", "2"])
def test_a_day_is_one_row_whichever_files_brought_it(window):
    rows = sales_of(3, days=6)
    miner = Miner(window=window)
    for name, belongs in [("b", lambda n: n >= 120 and n % 2), ("c", lambda n: n >= 120 and not n % 2)]:
        miner.add(as_file(row for row in rows if belongs(row[0])), f"{name}.csv")
    miner.add(as_file(row for row in rows if row[0] < 120), "a.csv")

    for query, options in (("sales", {}), ("history", {"item": "thyme"})):
        wanted = Counter()
        for _, when, _, _, item, _, amount in reversed(rows):
            wanted[when[:10]] += Decimal(amount) if item == options.get("item", item) else 0
        periods = answer(miner, query, by="day", **options)["periods"]
        assert [(row["to"][:10], row["utility"], row["baskets"]) for row in periods] == [
            (*each, 60) for each in wanted.items()
        ]


def test_undated_baskets_are_no_days_sales():
    miner = Miner()
    miner.add(as_file(sales_of(4, days=2)), "dated.csv")
    miner.add([{"tea": 1}, {"tea": 1, "bun": 2}], arrival=datetime(2024, 3, 5, 12).timestamp())

    periods = answer(miner, "sales", by="day")["periods"]
    assert [(row["baskets"], row["undated"]) for row in periods] == [(2, True), (60, False), (60, False)]
    assert answer(miner, "profiles", item="tea")["itemsets"][0]["days"] == []
    outline = answer(miner, "outline")
    assert (outline["undated"], outline["dated"]["baskets"], outline["dated"]["to"]) == (2, 120, "2024-03-05T10:59:00")
    assert [each["store"] for each in outline["stores"]] == ["2", "10"]


def test_refunds_have_an_amount():
    miner = Miner()
    refunds = [[900 + n, "2024-03-04 18:00", "2", "", "kettle", -1, "-12.50"] for n in range(2)]
    miner.add(
        as_file([*sales_of(5, days=1), [800, "2024-03-04 19:00", "2", "c0", "kettle", 1, "9"], *refunds]), "a.csv"
    )

    assert answer(miner, "profiles", item="kettle")["itemsets"][0]["refunded"] == 25
    assert answer(miner, "profiles", item="kettle", store="2")["itemsets"][0]["refunded"] == 25
    assert answer(miner, "profiles", item="kettle", store="10")["itemsets"][0]["refunded"] == 0


def test_a_search_ignores_case_accents_and_quotes_and_looks_at_groups(tmp_path):
    names = {"1": "Crème fraîche", "2": "50's mug", "3": "Baker’s Smørrebrød", "4": "Straße", "5": "Mocha", "6": "Gone"}
    products = tmp_path / "products.csv"
    products.write_bytes(
        as_file([[n, names[n], "Café" if n in "25" else "Dairy"] for n in names], ["sku", "name", "aisle"])
    )
    miner = Miner(products=products, exclude=["6"])
    miner.add([list("123456"), ["5"]])

    def found(match):
        return "".join(row["items"][0] for row in answer(miner, "products", match=match)["itemsets"])

    assert [found(each) for each in ("creme", "FRAÎCHE cre", "50’s", "baker's smorre", "strasse")] == list("11234")
    assert (found("cafe"), found("cafe mug"), found("gone"), found("tea")) == ("52", "2", "", "")
