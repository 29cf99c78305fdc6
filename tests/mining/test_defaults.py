"""Settings as people write them, and what holds when they write none."""

import random

import pytest

from basketd.analysis.ndi import threshold
from basketd.errors import BadSetting
from basketd.numeric.budget import Budget
from basketd.settings.mining import DAY, Mining
from basketd.stream.stream import Stream
from tests import naive
from tests.mining.streams import Feed, Sale, borders_of, chuis_of, delivery_of


@pytest.mark.parametrize(
    ("text", "baskets", "wanted"),
    [("28%", 25, 7), ("0.28", 25, 7), ("0.5%", 10, 1), ("200", 10, 200), ("auto", 100, 5), ("auto", 10_001, 16)],
)
def test_min_support_is_exact_and_rounds_up(text, baskets, wanted):
    assert Mining.parse({"min_support": text}).support_needed(baskets) == wanted


@pytest.mark.parametrize(
    ("name", "text"),
    [("min_support", "1.5"), ("min_support", "101%"), ("min_utility", "-1"), ("window", "0"), ("window", "3 moons")],
)
def test_a_bad_setting_is_named(name, text):
    with pytest.raises(BadSetting, match="--" + name.replace("_", "-")):
        Mining.parse({name: text})


def test_settings_parse_back_from_their_written_form():
    mining = Mining.parse({"window": "2w,500baskets", "horizon": "36h", "min_utility": "1.5%", "exclude": ["a", "b*"]})
    assert Mining.parse(mining.written()) == mining


def test_a_late_batch_does_not_push_newer_days_out():
    feed = Feed(window="3d")
    for day, partial in ((10, True), (12, False), (5, False), (11, False), (13, False)):
        snapshot = feed.deliver(delivery_of([Sale({"tea": (1, 1)}, day * DAY + 7)], len(feed.log) + 1)).mine()
        assert snapshot.window.partial == partial
    assert (snapshot.window.table["seq"].tolist(), snapshot.history.baskets) == ([2, 4, 5], 5)


def test_the_automatic_floor_keeps_a_few_giant_invoices_out_of_the_top():
    chance = random.Random(1)
    giants = [{f"i{n}": 100 for n in range(400) if chance.random() < 0.9} for _ in range(25)]
    usual = [{f"i{chance.randrange(400)}": 100, f"j{chance.randrange(400)}": 100} for _ in range(900)]
    top = chuis_of(Feed().add(giants + usual + [{"tea": 200, "cake": 300}] * 40).mine())
    assert top[0] == (("cake", "tea"), 40, 20_000)
    assert max(len(itemset) for itemset, _, _ in top) <= 2


def test_the_automatic_floor_leaves_pairs_in_very_sparse_data():
    baskets = [{f"i{n}": 5, f"i{n + 1}": 5} for n in range(1000)] + [{"i3": 5, "i4": 5}]
    assert chuis_of(Feed().add(baskets).mine())[0] == (("i3", "i4"), 2, 20)


def lowest_support_that_fits(baskets, theta):
    """--min-support auto, by its definition."""
    for min_support in range(5, len(baskets) + 6):
        found = naive.borders(baskets, min_support, theta)
        sizes = [len(itemset) for itemset in found["ndis"] | found["dis"]]
        if sizes.count(1) <= threshold.MOST_ITEMS and len(sizes) - sizes.count(1) <= threshold.MOST_COMBINATIONS:
            return min_support, found
    raise AssertionError("no threshold fits")


@pytest.mark.parametrize("seed", range(12))
def test_the_automatic_support_depends_only_on_the_history(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(threshold, "MOST_COMBINATIONS", chance.choice([3, 10, 25]))
    monkeypatch.setattr(threshold, "MOST_ITEMS", chance.choice([4, 7]))
    monkeypatch.setattr(threshold, "FIRST_ITEMS", 2)
    theta = chance.choice([0, 0, 2])
    feed, batches = Feed(horizon=2, theta=theta, min_utility="off"), []
    for _ in range(6):
        shares = {item: chance.choice([0.05, 0.5, 0.9]) for item in "abcdefg"}
        drawn = [{i: 1 for i in shares if chance.random() < shares[i]} for _ in range(chance.choice([3, 15, 40]))]
        batches.append([basket or {"a": 1} for basket in drawn])
        snapshot = feed.add(batches[-1]).mine()
        if chance.random() < 0.4:
            feed.restart()
            snapshot = feed.stream.snapshot
        history = [basket for batch in batches[-2:] for basket in batch]
        assert (snapshot.borders.min_support, borders_of(snapshot)) == lowest_support_that_fits(history, theta)


@pytest.mark.parametrize(
    ("orders", "items", "left_out"), [(40, 200, 0.03), (60, 60, 0.1), (8, 1200, 0), (200, 39, 0.15)]
)
@pytest.mark.parametrize("others", [0, 500])
def test_repeated_wholesale_orders_fit_a_small_budget(orders, items, left_out, others):
    chance = random.Random(1)
    usual = [{f"p{int(chance.paretovariate(0.7)) % 300}": 1 for _ in range(4)} for _ in range(others + 1)]
    wholesale = [{f"w{n}": 1 for n in range(items) if chance.random() >= left_out} for _ in range(orders)]
    feed = Feed()
    feed.add(usual).mine()
    snapshot = feed.add(wholesale).mine(Budget(memory=64 << 20))
    assert not snapshot.stale
    assert snapshot.chuis.count


def trolleys(chance, count):
    weights = [1 / (n + 20) for n in range(3000)]
    sizes = [chance.choice([2, 5, 25, 30]) for _ in range(count)]
    return [{f"p{n}": 1 for n in chance.choices(range(3000), weights, k=size)} for size in sizes]


@pytest.mark.parametrize(("items", "left_out", "ranges"), [(39, 0.05, 1), (39, 0.15, 1), (30, 0.1, 1), (36, 0.05, 4)])
@pytest.mark.parametrize("at_a_time", [40, 1000])
def test_repeated_orders_among_many_other_long_baskets_fit_a_small_budget(items, left_out, ranges, at_a_time):
    chance = random.Random(1)
    feed = Feed(min_support="off").add(trolleys(chance, 3000))
    usual_floor = feed.mine().chuis.min_baskets
    orders = [{f"w{k % ranges}-{n}": 9 for n in range(items) if chance.random() >= left_out} for k in range(320)]
    for first in range(0, len(orders), at_a_time):
        snapshot = feed.add(orders[first : first + at_a_time]).mine(Budget(memory=64 << 20))
        assert not snapshot.stale
    assert snapshot.chuis.count
    assert snapshot.chuis.min_baskets > usual_floor
    feed.restart()
    assert not feed.stream.snapshot.stale


def test_a_hamper_that_is_always_the_same_leaves_the_floor_alone():
    hamper = {f"h{n}": 9 for n in range(25)}
    snapshot = Feed(min_support="off").add(trolleys(random.Random(1), 3000) + [hamper] * 200).mine()
    assert chuis_of(snapshot)[0][:2] == (tuple(sorted(hamper)), 200)
    assert snapshot.chuis.min_baskets < 50


def test_a_sparse_shop_with_many_long_baskets_gets_combinations():
    chance = random.Random(1)
    sizes = [chance.choice([2, 3, 5, 8, 12, 45]) for _ in range(3000)]
    baskets = [{f"p{chance.randrange(20_000)}": 1 for _ in range(size)} for size in sizes]
    for number, basket in enumerate(baskets[:600]):
        basket |= {f"crisps{number % 60}": 1, f"dip{number % 60}": 1}
    snapshot = Feed().add(baskets).mine()
    assert ("crisps7", "dip7") in [itemset for itemset, _, _ in chuis_of(snapshot)]
    assert borders_of(snapshot)["ndis"]["crisps7", "dip7"] == 10


def test_results_that_an_earlier_rule_chose_are_mined_again():
    feed = Feed().add([{"tea": 1, "jam": 1}] * 8)
    feed.mine()
    saved = feed.stream.export()
    del saved.parts["ndi"]["min_support"]
    saved.parts["chuis"]["min_baskets"] = 9
    assert set(Stream.restore(feed.mining, saved, feed.log).snapshot.stale) == {"ndi", "chui"}
