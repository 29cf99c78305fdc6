"""Levels and slices. The naive twin of each is the plain question, put to baskets that were filtered and regrouped."""

import random
import weakref
from collections import Counter
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd import Miner
from basketd.dataset.kept import MemoryLog
from basketd.errors import BadSetting
from basketd.numeric.budget import Budget
from basketd.queries.asking import ask, get_ready
from basketd.queries.questions import QUESTIONS
from basketd.sales.baskets import ONE
from basketd.sales.money import UNIT
from basketd.sales.products import ProductFile
from basketd.settings.scope import Scope, Slice, hours_of, weekdays_of
from basketd.stream.scopes import scoped
from tests import naive
from tests.mining.streams import Feed, Sale, delivery_of, sales_in
from tests.seeded import seeded

EPOCH = datetime.fromisoformat("1970-01-01")
MONDAY = datetime.fromisoformat("2024-03-04")
DAYS = 8
GROUPS = {"a": "G", "b": "G", "c": "H", "d": "H", "x": "H"}  # e and f have none, and x is excluded
SETTINGS = {"min_support": 2, "min_baskets": 1, "top_k": 30, "exclude": "x"}
SLICES = {
    "": lambda *_: True,
    "store=N": lambda sale, _: sale.store == "N",
    "till=2": lambda sale, _: sale.till == "2",
    "weekdays=sat-mon": lambda _, time: time.strftime("%a") in ("Sat", "Sun", "Mon"),
    "hours=20-9:30": lambda _, time: not "09:30" <= time.strftime("%H:%M") < "20:00",
    "from_=2024-03-06": lambda _, time: time.day >= 6,
    "to=2024-03-08": lambda _, time: time.day <= 8,
    "to=2024-03-09T12:00": lambda _, time: (time.day, time.hour) < (9, 12),
}


class Shop:
    """A batch a day, and a product file that can be changed."""

    def __init__(self, **settings):
        self.feed, self.log, self.products = Feed(**SETTINGS | settings), MemoryLog(), ProductFile()
        self.feed.stream.draw_on(self.log, lambda: self.products)

    def deliver(self, sales, amendments=()):
        batches = delivery_of(sales, len(self.feed.log) + 1, amendments)
        self.log.append(batches, self.feed.stream.snapshot.window)
        return self.feed.deliver(batches).mine()


def lines_of(chance):
    items = chance.sample(["a", "b", "c", "d", "e", "f", "x", "old"], chance.randint(1, 5))
    return {item: (chance.randint(-1, 9) * UNIT, chance.randint(1, 3) * ONE) for item in items}


def sales_of(chance, day):
    times = sorted(MONDAY + timedelta(days=day, minutes=30 * chance.randrange(48)) for _ in range(chance.randint(2, 7)))
    places = [("N", "2"), *((chance.choice("NS"), chance.choice("12")) for _ in times[1:])]
    return [
        Sale(lines_of(chance), int((time - EPOCH).total_seconds()), f"{day}-{n}", *place)
        for n, (time, place) in enumerate(zip(times, places, strict=True))
    ]


def regrouped(sale, products, level):
    money, units = Counter(), Counter()
    for item, (utility, quantity) in sale.lines.items():
        product = products.old_codes.get(item, item)
        group = products.groups[level].get(product, product) if level else product
        if item != "x":
            money[group] += utility
            units[group] += quantity
    return sale._replace(lines={group: (money[group], units[group]) for group in money})


def chosen_from(days, products, level, conditions):
    sales = (regrouped(sale, products, level) for day in days for sale in day)
    return [s for s in sales if s.lines and all(SLICES[c](s, EPOCH + timedelta(seconds=s.time)) for c in conditions)]


def answer(snapshot, query, **options):
    return ask(snapshot, QUESTIONS[query].parse({"limit": "all"} | options)).document()


def check(snapshot, days, products, level, conditions):
    options = dict(each.split("=") for each in conditions if each) | {"level": level}
    is_dated = "from_" in options or "to" in options
    history = chosen_from(days, products, level, conditions)
    window = history if is_dated else chosen_from(days[-3:], products, level, conditions)
    ever, lately = ([{i: u // UNIT for i, (u, _) in s.lines.items()} for s in each] for each in (history, window))

    seen = scoped(snapshot, level, Scope.parse(options).slice, (), Budget())
    assert sales_in(seen, seen.window) == window
    assert sales_in(seen, seen.kept) == chosen_from(days, products, level, [c for c in conditions if "from" not in c])
    top = answer(snapshot, "top", **options)
    listed = [(tuple(row["items"]), row["support"], row["utility"]) for row in top["itemsets"]]
    assert listed == naive.high_utility(lately, top_k=30)
    assert (top["window"]["baskets"], top["history"]["baskets"]) == (len(window), len(history))
    for name, members in naive.borders(ever, 2).items():
        rows = answer(snapshot, "itemsets", set=name, **options)["itemsets"]
        assert {tuple(row["items"]): row["support"] for row in rows} == members
    for rule in answer(snapshot, "rules", **options)["rules"]:
        assert rule["support"] == naive.support(ever, rule["if"] + rule["then"])
    assert sum(row["baskets"] for row in answer(snapshot, "sales", **options)["periods"]) == len(history)
    for itemset in [sorted(basket)[:2] for basket in lately[:1]]:
        support = answer(snapshot, "support", item=itemset, explain=True, **options)
        figures = naive.support(ever, itemset), naive.support(lately, itemset), naive.utility(lately, itemset)
        assert (support["support"], support["window_support"], support["utility"]) == figures
        periods = answer(snapshot, "history", item=itemset, by="day", **options)["periods"]
        assert sum(row["support"] for row in periods) == figures[0]
        inspected = answer(snapshot, "inspect", item=itemset[:1], **options)
        assert [row["eu"] for row in inspected["ch_list"]] == [b[itemset[0]] for b in lately if itemset[0] in b]
    rows = answer(snapshot, "products", **options)["itemsets"]
    assert {row["items"][0]: row["support"] for row in rows} == Counter(item for basket in ever for item in basket)


@seeded(25)
@given(st.integers(0, 10**6), st.sampled_from([None, "kind"]), st.lists(st.sampled_from(list(SLICES)), max_size=2))
def test_each_question_is_about_just_the_slice_at_just_the_level(seed, level, conditions):
    chance, shop, days = random.Random(seed), Shop(window=3), []
    conditions = list({each.partition("=")[0]: each for each in conditions}.values())
    for day in range(DAYS):
        if day in (0, 5):
            old_codes = chance.choice([{}, {"old": "a"}, {"old": "new", "f": "new"}])
            shop.products = ProductFile(groups={"kind": GROUPS | {"b": chance.choice("GH")}}, old_codes=old_codes)
        days.append(sales_of(chance, day))
        new, target, lines = list(days[-1]), chance.randrange(len(days)), chance.choice([{}, lines_of(chance)])
        days[target][1] = days[target][1]._replace(lines=lines)
        snapshot = shop.deliver(new, [(target + 1, 1, lines)])
        if day == DAYS - 1 or chance.random() < 0.4:
            check(snapshot, days, shop.products, level, conditions)


def test_a_slice_that_reaches_past_what_is_kept_says_so(monkeypatch):
    monkeypatch.setattr("basketd.dataset.kept.KEPT_IN_MEMORY", 60)
    chance, shop = random.Random(1), Shop(window=1)
    for day in range(DAYS):
        snapshot = shop.deliver(sales_of(chance, day))
        answer(snapshot, "top", store="N")
    first_day = answer(snapshot, "itemsets", from_="2024-01-01")["history"]["from"][:10]
    assert first_day > "2024-03-04"
    for query, options, complete in (
        ("itemsets", {"store": "N"}, False),
        ("top", {"store": "N"}, True),
        ("top", {"from_": "2024-03-04"}, False),
        ("itemsets", {"from_": first_day}, True),
    ):
        document = answer(snapshot, query, **options)
        assert document["scope"]["complete"] == complete
        assert any(f"which begin on {first_day}" in note for note in document["notes"]) != complete


def test_products_that_share_a_name_are_shown_with_their_ids():
    shop = Shop()
    snapshot = shop.deliver([Sale(dict.fromkeys("abc", (UNIT, ONE)))])
    names = {"a": "Milk", "b": "Milk", "c": "Jam", "unsold": "Jam"}
    shop.products = ProductFile(names, {"Milk": ["a", "b"], "Jam": ["c", "unsold"]}, {"kind": {"b": "G"}})
    assert answer(snapshot, "support", item=["Milk (a)", "Jam"])["names"] == ["Milk (a)", "Jam"]
    assert answer(snapshot, "top", level="kind")["itemsets"][0]["names"] == ["G", "Milk", "Jam"]
    with pytest.raises(BadSetting, match="name of 2 items: a, b"):
        answer(snapshot, "support", item="Milk")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"store": "W"}, 'from the store "W". The stores are N.'),
        ({"till": "1"}, "--columns till=HEADER"),
        ({"level": "aisle"}, "Give --products"),
        ({"weekdays": "s"}, "sat,sun"),
        ({"hours": "9-25"}, "9-12"),
        ({"to": "31/3/2024"}, "2024-03-31"),
        ({"from_": "2024-04-01", "to": "2024-03-31"}, "is not before"),
    ],
)
def test_a_slip_is_named(options, message):
    with pytest.raises(BadSetting, match=message):
        answer(Shop().deliver([Sale({"a": (1, ONE)}, store="N")]), "top", **options)


def test_an_empty_slice_says_why():
    def notes(time):
        return answer(Shop().deliver([Sale({"a": (1, ONE)}, time=time)]), "top", hours="9")["notes"]

    assert "No basket that is kept matches --hours 9." in notes(time=15 * 3600)
    assert "No basket matches --hours 9: the sales have dates, but no times of day." in notes(time=0)


def test_weekdays_and_hours_as_people_write_them():
    assert weekdays_of("Weekend, Tuesday") == {1, 5, 6}
    assert hours_of("0-24,9,22:30-2") == [(0, 86_400), (32_400, 3600), (81_000, 12_600)]


def test_a_page_of_a_range_of_dates():
    snapshot = Shop().deliver([Sale({"a": (UNIT, ONE)}, time=86_400 * day) for day in range(4)])
    assert answer(snapshot, "top", from_="1970-01-02", to="1970-01-03", limit=1)["itemsets"][0]["support"] == 2


@pytest.mark.parametrize(("window", "horizon"), [(2, 4), (4, 2)])
def test_slices_and_levels_keep_to_the_horizon_while_codes_are_reused(window, horizon, monkeypatch):
    monkeypatch.setattr("basketd.dataset.dataset.SPARE_CODES", -100)
    monkeypatch.setattr("basketd.dataset.window.window.SLACK", 0)
    chance, shop, days = random.Random(2), Shop(window=window, horizon=horizon), []
    shop.products = ProductFile(groups={"kind": GROUPS})
    for day in range(16):
        days.append(sales_of(chance, day))
        days[-1][0].lines[f"new{day}"] = (UNIT, ONE)
        snapshot = shop.deliver(days[-1])
        for level, condition in ((None, "store=N"), ("kind", "store=N"), ("kind", "")):
            options = {"level": level, "store": "N" if condition else None}
            ever, lately = (chosen_from(days[-n:], shop.products, level, [condition]) for n in (horizon, window))
            rows = answer(snapshot, "itemsets", **options)["itemsets"]
            assert {tuple(r["items"]): r["support"] for r in rows} == naive.borders([s.lines for s in ever], 2)["ndis"]
            seen = scoped(snapshot, level, Scope.parse(options).slice, (), Budget())
            assert sales_in(seen, seen.window) == lately
    assert len(snapshot.catalog) < 8 + 16


@pytest.mark.parametrize("level", [None, "kind"])
@pytest.mark.parametrize("condition", ["", "store=N", "from_=2024-03-06"])
def test_a_level_or_slice_that_is_asked_after_each_batch_keeps_up_without_starting_again(level, condition):
    chance, shop, days, layouts, earlier = random.Random(3), Shop(window=3), [], [], []
    shop.products = ProductFile(groups={"kind": GROUPS})
    chosen = Scope.parse(dict([condition.split("=")] if condition else [])).slice
    for day in range(12):
        days.append(sales_of(chance, day))
        new, target, lines = list(days[-1]), chance.randrange(len(days)), chance.choice([{}, lines_of(chance)])
        days[target][1] = days[target][1]._replace(lines=lines)
        snapshot = shop.deliver(new, [(target + 1, 1, lines)])
        check(snapshot, days, shop.products, level, [condition])
        seen = scoped(snapshot, level, chosen, (), Budget())
        layouts.append(seen.window.layout)
        earlier.append((seen, sales_in(seen, seen.window)))
    assert len(set(layouts[5:])) == 1
    assert all(sales_in(seen, seen.window) == sales for seen, sales in earlier)


@pytest.mark.parametrize("level", [None, "kind"])
def test_an_older_snapshot_is_answered_rightly_after_a_newer_one(level):
    chance, shop, days, snapshots = random.Random(4), Shop(window=3), [], []
    shop.products = ProductFile(groups={"kind": GROUPS})
    for day in range(6):
        days.append(sales_of(chance, day))
        days[-1] += [days[-1][0]._replace(lines={f"new{day}": (UNIT, ONE)}, receipt=f"{day}+{n}") for n in range(2)]
        snapshots.append(shop.deliver(days[-1]))
    for day in (2, 4, 1, 5):
        check(snapshots[day], days[: day + 1], shop.products, level, ["store=N"])


def test_a_store_that_is_written_just_as_typed_takes_over_from_one_in_another_case():
    shop = Shop()
    for store, baskets, expected in (("NORTH", 3, 3), ("North", 1, 4), ("north", 2, 2)):
        snapshot = shop.deliver([Sale({"a": (UNIT, ONE)}, store=store)] * baskets)
        head = answer(snapshot, "top", store="north")
        assert (head["window"]["baskets"], head["history"]["baskets"]) == (expected, expected)


def test_a_page_at_a_level_raises_a_threshold_that_leaves_too_many_sets_and_says_so(monkeypatch):
    monkeypatch.setattr("basketd.analysis.ndi.analysis.SMALL_RESULT", 4)
    monkeypatch.setattr("basketd.analysis.chui.analysis.SMALL_RESULT", 5)
    chance, shop, days = random.Random(5), Shop(top_k=None, min_utility=1), []
    shop.products = ProductFile(groups={"kind": GROUPS})
    for day in range(DAYS):
        days.append(sales_of(chance, day))
        snapshot = shop.deliver(days[-1])
        page = answer(snapshot, "itemsets", level="kind", limit=100)
        baskets = [sale.lines for sale in chosen_from(days, shop.products, "kind", [])]
        by_threshold = ((each, naive.borders(baskets, each)) for each in range(2, 100))
        threshold, borders = next(
            (each, found) for each, found in by_threshold if sum(len(s) > 1 for s in found["ndis"] | found["dis"]) <= 4
        )
        assert page["thresholds"]["min_support"] == threshold
        assert {tuple(row["items"]): row["support"] for row in page["itemsets"]} == borders["ndis"]
    assert f"of those in at least {threshold} baskets" in page["notes"][-1]
    top = answer(snapshot, "top", level="kind", limit=100)
    assert "of the 5 that earn most" in top["notes"][-1]
    assert top["itemsets"] == answer(snapshot, "top", level="kind")["itemsets"][:5]
    for exact in ({"level": "kind"}, {"level": "kind", "set": "frequent", "limit": 100}, {"store": "N", "limit": 100}):
        document = answer(snapshot, "itemsets", **exact)
        assert (document["thresholds"]["min_support"], document["notes"]) == (2, [])


def test_a_slice_that_is_no_longer_asked_about_gives_its_memory_back(monkeypatch):
    shop, sales = Shop(), [Sale({"a": (UNIT, ONE)}, store="N")]
    followed = weakref.ref(scoped(shop.deliver(sales), None, Slice(store=("N",)), (), Budget()).followed)
    get_ready(shop.deliver(sales))
    assert followed() is not None
    monkeypatch.setattr("basketd.queries.asking.IDLE_SCOPE_SECONDS", 0)
    get_ready(shop.deliver(sales))
    assert followed() is None


@pytest.mark.parametrize(("level", "condition"), [("kind", ""), (None, "store=N"), ("kind", "weekdays=sat-mon")])
def test_small_batches_pass_through_the_search_tree_of_a_level_or_slice(level, condition, monkeypatch):
    monkeypatch.setattr("basketd.analysis.chui.miner.PASS_COST", 0)
    monkeypatch.setattr("basketd.dataset.window.window.SLACK", 150)
    chance, shop, days = random.Random(6), Shop(window=6), []
    shop.products = ProductFile(groups={"kind": GROUPS})
    options = dict([condition.split("=")] if condition else []) | {"level": level}
    for day in range(40):
        days.append(sales_of(chance, day))
        new, target, lines = list(days[-1]), chance.randrange(max(0, day - 7), day + 1), lines_of(chance)
        days[target][1] = days[target][1]._replace(lines=lines)
        snapshot = shop.deliver(new, [(target + 1, 1, lines)])
        if chance.random() < 0.7:
            window = chosen_from(days[-6:], shop.products, level, [condition])
            lately = [{item: utility // UNIT for item, (utility, _) in sale.lines.items()} for sale in window]
            rows = answer(snapshot, "top", **options)["itemsets"]
            assert [(tuple(r["items"]), r["support"], r["utility"]) for r in rows] == naive.high_utility(
                lately, top_k=30
            )


def categories_sold(miner):
    return {row["items"][0]: (row["names"][0], row["support"]) for row in miner.products(level="category").to_pylist()}


def sell(miner, *lines):
    """Each line is a receipt, an id, a name and a category."""
    miner.add("\n".join(["receipt,sku,name,category,amount", *(f"{line},1" for line in lines)]).encode(), name="a.csv")


def test_a_group_and_a_product_whose_id_is_its_name_stay_apart():
    miner = Miner()
    sell(miner, "1,12,Candle,", "1,7,Jam,7", "2,12,Candle,")
    assert categories_sold(miner) == {"12": ("Candle", 2), "7": ("7", 1)}
    sell(miner, "3,100,Tea,12")
    assert categories_sold(miner) == {"12 (no category)": ("Candle", 2), "12": ("12", 1), "7": ("7", 1)}
    assert miner.support("Candle", level="category")["support"].to_pylist() == [2]


def test_old_codes_are_in_the_category_that_the_exports_give_their_product(tmp_path):
    (tmp_path / "products.csv").write_text("sku,old codes\nNEW,OLD;OLDER\n")
    miner = Miner(products=tmp_path / "products.csv")
    sell(miner, "1,OLDER,Bag,", "2,OLD,Bag,Sundries")
    assert categories_sold(miner) == {"Sundries": ("Sundries", 2)}
    sell(miner, "3,NEW,Bag,Bags")
    assert categories_sold(miner) == {"Bags": ("Bags", 3)}


def test_old_codes_hold_after_a_spreadsheet_has_dropped_the_zeros(tmp_path):
    def sold():
        return {row["items"][0]: row["support"] for row in miner.products().to_pylist()}

    (tmp_path / "products.csv").write_text("sku,old codes\n7,T-07;006\n9,8\n")
    miner = Miner(products=tmp_path / "products.csv")
    sell(miner, "1,008,Jam,Food")
    assert sold() == {"9": 1}
    sell(miner, "2,009,Jam,Food", "3,007,Tea,Food", "4,006,Tea,Food")
    assert sold() == {"009": 2, "007": 2}
    assert miner.support("T-07")["items"].to_pylist() == [["007"]]


@pytest.mark.parametrize("level", [None, "Category"])
@pytest.mark.parametrize("hours", [None, "0-24"])
def test_an_excluded_product_takes_its_old_codes_with_it(tmp_path, level, hours):
    (tmp_path / "products.csv").write_text("sku,old codes\nNEW,OLD\n")
    by_today, by_both = (Miner(products=tmp_path / "products.csv", exclude=ids) for ids in (["NEW"], ["NEW", "OLD"]))
    first = ["1,09:00,OLD,1,Bags", "2,09:01,OLD,1,Bags", "2,09:01,tea,1,Food"]
    for rows in (first, ["3,09:02,NEW,1,Bags", "4,09:03,jam,1,Food", "2,09:04,OLD,-1,Bags"]):
        sales = tmp_path / f"{rows[0][0]}.csv"
        lines = [row.replace(",", ",2024-03-13 ", 1) for row in rows]
        sales.write_text("\n".join(["Receipt,Time,SKU,Qty,Category", *lines, ""]))
        by_today.add(sales)
        by_both.add(sales)
        for question in ("products", "top", "sales", "itemsets"):
            found, expected = (miner.frame(question, level=level, hours=hours) for miner in (by_today, by_both))
            assert found.to_csv() == expected.to_csv(), question
            for span, figure in (("history", "baskets"), ("window", "baskets"), ("window", "refunded")):
                assert found.attrs[span][figure] == expected.attrs[span][figure], (question, span, figure)
