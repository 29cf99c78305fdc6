"""`trends` on two slices, beside a twin that filters plain baskets and counts them one by one."""

import math
import random
from datetime import timedelta
from fractions import Fraction

import pytest

from basketd.errors import BadSetting
from basketd.queries.questions import Trends
from basketd.sales.baskets import ONE
from basketd.sales.money import UNIT
from basketd.sales.products import ProductFile
from tests import naive
from tests.mining.streams import Sale
from tests.queries.test_scopes import EPOCH, MONDAY, Shop, answer

DAYS, WINDOW = 21, 14
PROMOTION = range(14, 21)
KINDS = {"cola": "soft", "lemonade": "soft", "tonic": "soft", "crisps": "snack", "nuts": "snack", "paper": "news"}
AISLES = {item: "news" if kind == "news" else "food" for item, kind in KINDS.items()}
SIZES = {"cola": "1 l", "paper": "1 l", "lemonade": "2 l", "tonic": "small", "crisps": "150 g", "nuts": "50 g"}


def basket_of(chance, day, store, hour):
    """Cola is on offer in the last week: it takes from lemonade, and brings crisps along."""
    shares = {"cola": 0.1, "lemonade": 0.3, "tonic": 0.1, "crisps": 0.01, "nuts": 0.1}
    shares |= {"paper": 0.5 if day % 7 >= 5 else 0.1, "wine": 0.4 if store == "N" else 0.1}
    shares |= {"rolls": 0.5 if hour < 12 else 0.1} | ({"cola": 0.35, "lemonade": 0.04} if day in PROMOTION else {})
    items = {item for item, share in shares.items() if chance.random() < share} | {f"odd{chance.randrange(3)}"}
    return items | ({"crisps"} if "cola" in items and chance.random() < 0.6 else set())


@pytest.fixture(scope="module")
def shop():
    chance, shop = random.Random(1), Shop(window=WINDOW, min_support="auto")
    shop.products = ProductFile(groups={"size": SIZES, "kind": KINDS, "aisle": AISLES})
    shop.baskets = []
    for day in range(DAYS):
        places = [(day, chance.choice("NSW"), 8 + number // 15) for number in range(150)]
        sales = []
        for place in places:
            items = basket_of(chance, *place)
            time = int((MONDAY + timedelta(days=day, hours=place[2]) - EPOCH).total_seconds())
            sales.append(Sale(dict.fromkeys(items, (UNIT, ONE)), time, store=place[1]))
            shop.baskets.append((place, items))
        shop.snapshot = shop.deliver(sales)
    return shop


def fishers_p(here, there, baskets_here, baskets_there):
    total = here + there
    tail = range(here, total + 1) if here * baskets_there >= there * baskets_here else range(here + 1)
    ways = sum(math.comb(baskets_here, count) * math.comb(baskets_there, total - count) for count in tail)
    return float(min(1, 2 * Fraction(ways, math.comb(baskets_here + baskets_there, total))))


OFFER = {"cola", "lemonade", "crisps"}
CASES = [
    ({"store": "N", "against": "rest"}, lambda d, s, h: d >= 7 and s == "N", lambda d, s, h: d >= 7, {"wine"}),
    (
        {"store": "S", "against": "store=W"},
        lambda d, s, h: d >= 7 and s == "S",
        lambda d, s, h: d >= 7 and s == "W",
        set(),
    ),
    (
        {"store": "N", "hours": "8-12", "against": ["store=S", "store=W"]},
        lambda d, s, h: d >= 7 and h < 12 and s == "N",
        lambda d, s, h: d >= 7 and h < 12,
        {"wine"},
    ),
    (
        {"weekdays": "sat,sun", "from_": "2024-03-04", "against": "weekdays=mon-fri"},
        lambda d, s, h: d % 7 >= 5,
        lambda d, s, h: True,
        {"paper"},
    ),
    (
        {"hours": "8-12", "against": "hours=10-16"},
        lambda d, s, h: d >= 7 and h < 12,
        lambda d, s, h: d >= 7 and h < 16,
        {"rolls"},
    ),
    ({"from_": "2024-03-18", "against": "7d"}, lambda d, s, h: d >= 14, lambda d, s, h: d >= 7, OFFER),
    ({"from_": "2024-03-18"}, lambda d, s, h: d >= 14, lambda d, s, h: True, OFFER),
    ({"from_": "2024-03-11", "to": "2024-03-17"}, lambda d, s, h: 7 <= d < 14, lambda d, s, h: d < 7, set()),
    (
        {"from_": "2024-03-11", "to": "2024-03-17", "against": "rest"},
        lambda d, s, h: 7 <= d < 14,
        lambda d, s, h: True,
        OFFER,
    ),
    ({"from_": "2024-03-18", "against": "to=2024-03-10"}, lambda d, s, h: d >= 14, lambda d, s, h: d < 7, OFFER),
    ({"weekdays": "mon-fri"}, lambda d, s, h: d >= 7 and d % 7 < 5, lambda d, s, h: d % 7 < 5, OFFER),
    ({"against": "5d"}, lambda d, s, h: d >= 7, lambda d, s, h: d >= 2, OFFER),
]


@pytest.mark.parametrize("level", [None, "kind"])
@pytest.mark.parametrize(("options", "is_here", "is_there", "planted"), CASES)
def test_two_slices_are_compared_as_their_plain_baskets_are(shop, options, is_here, is_there, planted, level):
    def seen(items):
        return {KINDS.get(item, item) if level else item for item in items}

    here = [seen(items) for place, items in shop.baskets if is_here(*place)]
    there = [seen(items) for place, items in shop.baskets if is_there(*place) and not is_here(*place)]

    document = answer(shop.snapshot, "trends", level=level, **options)

    assert (document["window"]["baskets"], document["before"]["baskets"]) == (len(here), len(there))
    assert document["scope"]["complete"]
    listed = {item for row in document["trends"] for item in row["items"]}
    assert listed <= seen(planted) if level else listed == planted
    for row in document["trends"]:
        supports = naive.support(here, row["items"]), naive.support(there, row["items"])
        assert (row["window_support"], row["before_support"]) == supports
        assert float(row["ratio"]) == pytest.approx(supports[0] / len(here) / (supports[1] / len(there)), rel=1e-5)
        if len(row["items"]) == 1:
            assert float(row["p"]) == pytest.approx(fishers_p(*supports, len(here), len(there)), rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("options", "days", "way"),
    [
        ({"from_": "2024-03-18", "against": "14d"}, PROMOTION, 1),
        ({"to": "2024-03-17", "against": "rest"}, range(14), -1),
        ({}, range(7, 21), 1),
    ],
)
def test_a_product_is_shown_with_its_partner_and_the_one_of_its_kind_that_gave_way(shop, options, days, way):
    here = [items for (day, _, _), items in shop.baskets if day in days]

    document = answer(shop.snapshot, "trends", product="cola", **options)

    rows = [(row["role"], *row["items"], math.copysign(1, row["extra"])) for row in document["trends"]]
    assert rows == [("product", "cola", way), ("partner", "crisps", way), ("group", "lemonade", -way)]
    for row in document["trends"]:
        assert row["window_support"] == naive.support(here, row["items"])
        assert row["together"] == naive.support(here, {"cola", *row["items"]})
    assert any("Its kind, soft, has 2 other products, of which 1 clearly" in note for note in document["notes"])


def test_a_product_that_did_not_move_or_has_no_group_says_so(shop):
    document = answer(shop.snapshot, "trends", product="rolls", store="S", against="store=W")

    assert [row["role"] for row in document["trends"]] == ["product"]
    assert "no more than chance" in document["notes"][0] and "in no group" in document["notes"][2]


@pytest.mark.parametrize("product", [None, "cola"])
@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"hours": "3"}, "No basket of the window matches --hours 3."),
        ({"from_": "2024-03-01"}, "nothing to compare with"),
        ({"from_": "2030-01-01", "against": "from=2031-01-01"}, "No basket that is kept matches"),
    ],
)
def test_an_empty_side_says_so(shop, options, note, product):
    assert note in answer(shop.snapshot, "trends", product=product, **options)["notes"][0]


def test_a_baseline_that_reaches_past_what_is_kept_says_so(monkeypatch):
    monkeypatch.setattr("basketd.dataset.kept.KEPT_IN_MEMORY", 90)
    shop = Shop(window=1)
    for day in range(12):
        time = int((MONDAY + timedelta(days=day) - EPOCH).total_seconds())
        snapshot = shop.deliver([Sale({"a": (UNIT, ONE)}, time, store=store) for store in "NS"])

    for against, complete in (("rest", True), ("2d", True), ("10d", False), ("before", False)):
        document = answer(snapshot, "trends", store="N", against=against)
        assert document["scope"]["complete"] == complete
        assert any("reaches past" in note for note in document["notes"]) != complete


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "rest"}, "needs a slice"),
        ({"against": "last week"}, "a duration such as 28d"),
        ({"against": "30"}, "a duration such as 28d"),
        ({"against": ["rest", "store=N"]}, "only with conditions"),
        ({"against": "shop=3"}, "store, till, from, to, weekdays, hours"),
        ({"against": "weekdays=x"}, "In --against, --weekdays"),
        ({"to": "2024-03-10"}, "Add --from"),
    ],
)
def test_a_slip_is_named(options, message):
    with pytest.raises(BadSetting, match=message):
        Trends.parse(options)
