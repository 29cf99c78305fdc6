"""Bundles against their definition, and on shops with a known catch in them."""

import re
from collections import Counter
from itertools import pairwise, permutations
from random import Random

import pytest

import basketd
from basketd.analysis.charges import is_named_as_charge
from basketd.errors import BadSetting
from basketd.numeric import threads
from basketd.simulation import PROMOTED, shop_files
from tests.queries import naive_bundles as naive
from tests.queries.naive_bundles import Sale, answer, mined, shop

PAIR, OTHER_PAIR = ["ham", "mustard"], ["gin", "tonic"]


def sets(sales_or_miner, **options):
    miner = mined(sales_or_miner) if isinstance(sales_or_miner, list) else sales_or_miner
    return [row["items"] for row in answer(miner, "bundles", **options)["itemsets"]]


def random_errands(seed, size):
    chance = Random(seed)
    return [(chance.uniform(0.004, 0.04), [f"p{n:03}" for n in chance.sample(range(25), size)]) for _ in range(14)]


@pytest.mark.parametrize("seed", range(4))
def test_pairs_are_those_of_testing_every_pair(seed):
    sales = shop(seed, baskets=900, products=60, errands=random_errands(seed, 2))

    wanted = naive.pair_bundles(sales)

    assert len(wanted) >= 3
    assert sets(sales, max_size=2, all=True) == wanted


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_is_its_definition(seed):
    chance = Random(seed)
    errands = random_errands(seed, 2)[:5] + random_errands(seed + 9, 3)[:4] + [(0.03, list("abcde"))]
    sales = shop(seed, days=56, baskets=9000, errands=errands)
    sales = [sale._replace(customer=chance.choice(["", f"c{chance.randrange(300)}"])) for sale in sales]
    now, before = [sale for sale in sales if sale.day >= 28], [sale for sale in sales if sale.day < 28]

    document = answer(mined(sales, window="28d"), "bundles", span="28d")

    rows = document["itemsets"]
    assert (document["span"]["baskets"], document["before"]["baskets"]) == (len(now), len(before))
    assert {2, 3, 5} <= {len(row["items"]) for row in rows}
    for row in rows:
        items = row["items"]
        assert row["support"] == len(naive.holding(now, items))
        assert row["customers"] == naive.customers_of(now, items)
        assert float(row["chance"]) == pytest.approx(naive.chance_of(now, items), rel=1e-5)
        assert row["before_support"] == len(naive.holding(before, items))
        times_before = row["before_support"] / naive.chance_of(before, items)
        assert float(row["before_times_chance"]) == pytest.approx(times_before, rel=1e-5)
        assert row["price"] == sum(map(naive.price_of, items))
    assert [row["worth"] for row in rows] == sorted((row["worth"] for row in rows), reverse=True)
    assert max(Counter(item for row in rows for item in row["items"]).values()) <= 2
    assert not any(set(one["items"]) <= set(other["items"]) for one, other in permutations(rows, 2))


def test_threads_share_the_counting_and_change_no_figure(monkeypatch):
    chance = Random(0)
    sales = shop(0, days=56, baskets=6000, errands=random_errands(0, 3))
    sales = [sale._replace(customer=f"c{chance.randrange(200)}") for sale in sales]
    alone = answer(mined(sales, threads=1), "bundles", span="28d")["itemsets"]
    monkeypatch.setattr(threads, "CORES", 3)
    monkeypatch.setattr(threads, "STEPS_WORTH_A_THREAD", 1)

    shared = answer(mined(sales), "bundles", span="28d")["itemsets"]

    assert len(alone) >= 3
    assert shared == alone


def test_the_worth_is_the_baskets_above_chance_at_median_prices():
    sales = shop(1, errands=[(0.03, PAIR)])
    sales.append(Sale(9, {"ham": 90_000, "mustard": 50_000}))

    [row] = answer(mined(sales), "bundles")["itemsets"]

    assert float(row["worth"]) == pytest.approx(naive.worth_of(sales, PAIR), abs=0.01)
    assert row["worth"] < 8 * row["support"]


@pytest.mark.parametrize("seed", range(8))
def test_chance_alone_gives_no_rows_and_says_so(seed):
    document = answer(mined(shop(seed, days=120, baskets=6000), window="28d"), "bundles")

    assert document["itemsets"] == []
    assert "more than chance would explain" in document["notes"][0]


def test_a_best_seller_does_not_ride_on_a_strong_pair():
    assert sets(shop(2, baskets=5000, errands=[(0.05, PAIR), (0.4, ["bananas"])])) == [PAIR]


def test_one_customers_list_makes_no_row_but_many_customers_do():
    lists = [Sale(day % 28, {"ham": 9, "mustard": 9}) for day in range(40)]
    background = shop(3) + [Sale(day, {"ham": 9, "mustard": 9, "p000": 2}, f"c{day}") for day in range(2)]

    assert sets(background + [sale._replace(customer="one") for sale in lists]) == []
    assert sets(background + [sale._replace(customer=f"c{n}") for n, sale in enumerate(lists)]) == [PAIR]


def test_a_customer_who_is_most_of_the_trade_makes_no_row():
    lists = [Sale(day % 28, dict.fromkeys(PAIR, 9), "one") for day in range(400)]
    twos = [Sale(day % 28, {f"p{day % 50:03}": 2, f"q{day % 47}": 2}) for day in range(350)]

    assert sets(lists + twos) == []


def test_a_stray_date_does_not_stretch_the_span():
    miner = mined([*shop(13, days=56, baskets=3000, errands=[(0.03, PAIR)]), Sale(20000, {"ham": 4})])

    document = answer(miner, "bundles", span="28d")

    assert (document["span"]["baskets"], document["before"]["baskets"]) == (1501, 1500)


def test_the_tills_account_for_walk_ins_is_no_customer():
    assert sets([sale._replace(customer="CASH") for sale in shop(3, errands=[(0.03, PAIR)])]) == [PAIR]


def test_giant_orders_neither_make_rows_nor_hide_them():
    orders = [Sale(day % 28, {f"w{n}": 50 for n in range(200) if n != day}) for day in range(40)]
    giants = [Sale(day, {f"g{n}": 1 for n in range(2500)}) for day in range(6)]

    document = answer(mined(shop(4, errands=[(0.03, PAIR)]) + orders + giants), "bundles")

    assert [row["items"] for row in document["itemsets"]] == [PAIR]
    assert "6 baskets of over 2,000 items" in document["notes"][0]


def with_charge(sales, item, amount_of):
    """It is on a tenth of all orders, and on every order with ham."""
    chance = Random(0)
    charged = [("ham" in sale.lines or chance.random() < 0.1) for sale in sales]
    return [
        sale._replace(lines=sale.lines | {item: amount_of(sale)}) if is_charged else sale
        for sale, is_charged in zip(sales, charged, strict=True)
    ]


@pytest.mark.parametrize(
    ("item", "amount_of", "reason"),
    [
        ("Postage", lambda _: 3, "its name"),
        ("NONE", lambda _: 3, "its name"),
        ("X1", lambda _: 3, "never bought by itself"),
        ("X2", lambda sale: sum(sale.lines.values()) / 8, "follows the rest of the order"),
    ],
)
def test_charges_stay_out_unless_they_are_asked_for(item, amount_of, reason):
    miner = mined(with_charge(shop(5, baskets=3000, errands=[(0.02, PAIR)]), item, amount_of))

    document = answer(miner, "bundles")

    assert [row["items"] for row in document["itemsets"]] == [PAIR]
    assert [(each["item"], reason in each["reason"]) for each in document["left_out"]] == [(item, True)]
    assert "ham" in sets(miner, with_=item)[0]
    assert item not in [row["item"] for row in answer(miner, "suggest", item="ham")["suggestions"]]


def test_products_that_never_sell_alone_are_not_charges():
    sales = shop(6, baskets=3000)
    for number, sale in enumerate(sales):
        if len(sale.lines) > 3 and number % 3 == 0:
            sale.lines.update({"bananas": 1} | ({"custard": 2} if number % 4 == 0 else {}))
    sales += [Sale(n % 28, {"chips": 3, "gravy": 1} if n % 2 else {"pie": 4, "gravy": 1}) for n in range(300)]

    document = answer(mined(sales), "bundles")

    assert document["left_out"] == []
    assert {"bananas", "gravy"} <= {item for row in document["itemsets"] for item in row["items"]}


def test_names_of_charges_and_of_goods():
    charges = ["DOTCOM POSTAGE", "Shipping (UK)", "AMAZON FEE", "Bottle deposit", "VAT 20%", "Manual", "P&P", "n/a"]
    goods = ["Postage stamps", "Baby carriage", "Coffee", "Toffees", "Sirloin tip", "Post-it notes", "Delivery van"]

    assert [name for name in charges + goods if is_named_as_charge(name)] == charges


def test_variants_of_a_range_share_a_row():
    flavours = [f"{flavour} yoghurt" for flavour in ("Cherry", "Lemon", "Peach", "Plum")]
    errands = [(0.02, list(pair)) for pair in pairwise(flavours)]
    errands += [(0.03, ["Red wine", "Stilton"]), (0.02, ["White wine", "Stilton"]), (0.02, ["Red onions", "Beef"])]

    rows = answer(mined(shop(7, baskets=3000, errands=errands)), "bundles")["itemsets"]

    assert sorted(sorted(row["items"] + row["variants"]) for row in rows) == [
        ["Beef", "Red onions"],
        flavours,
        ["Red wine", "Stilton", "White wine"],
    ]


def test_a_range_is_in_three_rows_at_most():
    partners = {"Whole milk": "Oats", "Skimmed milk": "Tea", "Soya milk": "Cocoa", "Almond milk": "Rusks"}

    assert len(sets(shop(7, baskets=3000, errands=[(0.02, list(pair)) for pair in partners.items()]))) == 3


def test_a_word_in_most_names_makes_no_range():
    sales = shop(7, errands=[(0.03, ["p041", "p051"]), (0.03, ["p021", "p031"])])
    sales = [sale._replace(lines={f"Product {item}": amount for item, amount in sale.lines.items()}) for sale in sales]

    assert len(sets(sales)) == 2


def test_rows_say_whether_they_held_and_what_has_stopped_is_not_brought_back():
    before = shop(8, errands=[(0.03, PAIR), (0.03, ["old", "older"]), (0.03, ["gin"]), (0.03, ["tonic"])])
    now = shop(9, first_day=28, errands=[(0.03, PAIR), (0.03, OTHER_PAIR)])

    document = answer(mined(before + now, window="28d"), "bundles")

    assert {row["items"][0]: row["held"] for row in document["itemsets"]} == {"ham": True, "gin": False}
    assert not document["lengthened"] and not document["before_is_first_half"]


def test_a_small_shop_gets_a_longer_span_unless_it_names_one():
    now_and_then = [Sale(day, dict.fromkeys(PAIR, 4)) for day in range(0, 224, 14)]
    miner = mined(shop(10, days=224, baskets=1984) + now_and_then, window="28d")

    document = answer(miner, "bundles")

    assert [row["items"] for row in document["itemsets"]] == [PAIR]
    assert document["lengthened"] and document["span"]["baskets"] > document["window"]["baskets"]
    days = re.search(r"the last (\d+) days", document["notes"][0])[1]
    assert document["itemsets"] == answer(miner, "bundles", span=f"{days}d")["itemsets"]
    assert "show too little" in document["notes"][0]
    assert sets(miner, span="28d") == sets(miner, from_="2025-07-21") == []
    assert answer(miner, "bundles", span="all")["span"]["baskets"] == 2000


def test_undated_baskets_and_no_baskets():
    miner = basketd.Miner(batch_size=500, window="3")
    assert "No basket" in answer(miner, "bundles")["notes"][0]

    miner.add([list(sale.lines) for sale in shop(11, baskets=3000, errands=[(0.03, PAIR)])])
    document = answer(miner, "bundles")

    assert [(row["items"], row["held"]) for row in document["itemsets"]] == [(PAIR, True)]
    assert document["before"]["baskets"] == document["span"]["baskets"] == 1500


def test_filters():
    partners = [(0.02, ["gin", partner]) for partner in ("tonic", "lemon", "ice", "olives")]
    miner = mined(shop(12, baskets=3000, errands=[*partners, (0.03, ["eggs", "flour", "sugar"])]))

    assert sum("gin" in items for items in sets(miner)) == 2
    assert len(sets(miner, with_="gin")) == 4
    assert sets(miner, with_=["gin", "ice"]) == [["gin", "ice"]]
    assert sets(miner, with_=["eggs", "flour"]) == sets(miner, min_size=3) == [["eggs", "flour", "sugar"]]
    assert sets(miner, without=["gin", "sugar"]) == [["eggs", "flour"]]
    assert sets(miner, offset=1, limit=1) == sets(miner)[1:2]
    for options in ({"max_size": 1}, {"across": "aisle"}, {"span": "9"}, {"span": "9d", "from_": "2025-01-01"}):
        with pytest.raises(BadSetting):
            sets(miner, **options)


def test_the_simulated_shop_by_product_across_groups_at_a_level_and_in_a_slice():
    miner = basketd.Miner(window="28d", min_support="off", min_utility="off")
    for name, content in shop_files():
        miner.add(content, name)

    def names(**options):
        return [set(row) for row in miner.bundles(**options)["names"].to_pylist()]

    assert names()[0] == set(PROMOTED)
    assert {"Baby wipes", "Nappies"} in names() and not any("Carrier bag" in row for row in names(all=True))
    assert {"Baby wipes", "Nappies"} not in names(across="category") and set(PROMOTED) in names(across="category")
    assert all("Burgers" not in row for row in names(weekdays="mon-fri", limit=4))
    assert any("Burgers" in row for row in names(weekdays="sat,sun", limit=4))
    assert answer(miner, "bundles", level="category")["span"]["baskets"] >= miner.update().window.baskets


@pytest.mark.parametrize("coffee", [0.3, 0.5, 0.7])
def test_what_is_in_most_small_baskets_does_not_go_with_everything(coffee):
    chance, menu = Random(1), ["coffee", "tea", "bun", "cake", "soup", "toast", "juice", "pie"]
    weights = [coffee, *((1 - coffee) * share for share in (0.3, 0.2, 0.15, 0.1, 0.1, 0.1, 0.05))]
    orders = [chance.choices(menu, weights, k=chance.choice([1, 2, 2, 2, 3])) for _ in range(12_000)]
    sales = [Sale(number % 28, dict.fromkeys(order, 3)) for number, order in enumerate(orders)]

    assert sets(sales) == []
    assert sets(sales + [Sale(n % 28, {"soup": 3, "toast": 3}) for n in range(300)]) == [["soup", "toast"]]
    partners = answer(mined(sales), "suggest", item="coffee")["suggestions"]
    assert [float(row["times_chance"]) for row in partners] == pytest.approx([1] * 5, abs=0.12)
    assert not answer(mined(sales), "profiles", item="coffee")["itemsets"][0]["partners"]
