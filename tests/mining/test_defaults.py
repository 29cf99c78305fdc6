"""Settings as people write them, and what holds when they write none."""

import random

import pytest

from basketd.errors import BadSetting
from basketd.settings.mining import DAY, Mining
from tests.mining.streams import Feed, Sale, chuis_of, delivery_of


@pytest.mark.parametrize(
    ("text", "baskets", "wanted"),
    [("28%", 25, 7), ("0.28", 25, 7), ("0.5%", 10, 1), ("200", 10, 200), ("auto", 100, 50), ("auto", 10_001, 101)],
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
