"""Searches that explode, and sums that would overflow."""

import random
import re
import threading

import pytest

from basketd import limits
from basketd.errors import BadInput, Cancelled
from basketd.numeric.budget import Budget
from tests.mining.streams import Feed, borders_of, chuis_of

TIGHT = {"memory": 8 * limits.MIB}


def coin_tosses(baskets, items):
    chance = random.Random(1)
    return [{f"i{n}": 10 for n in range(items) if chance.random() < 0.6} for _ in range(baskets)]


def test_an_exploding_window_keeps_its_last_answer_and_catches_up():
    feed = Feed(min_utility="0.0001", min_support="50%", window=1)
    good = chuis_of(feed.add([{"a": 5, "b": 7}]).mine())
    snapshot = feed.add(coin_tosses(400, 40)).mine(Budget(**TIGHT))
    assert (snapshot.seq, snapshot.baskets, snapshot.borders.seq, list(snapshot.stale)) == (1, 1, 2, ["chui"])
    assert chuis_of(snapshot) == good

    advice = re.findall(r"--([a-z-]+) ([\d.]*\d)", snapshot.stale["chui"])
    settings = {"min_utility": "0.0001"} | {name.replace("-", "_"): value for name, value in advice}
    assert advice
    assert not Feed(min_support="off", **settings).add(coin_tosses(400, 40)).mine(Budget(**TIGHT)).stale

    feed.restart()
    searches = feed.stream.searches
    snapshot = feed.stream.mine(Budget(**TIGHT), retry=False)
    assert (chuis_of(snapshot), list(snapshot.stale), feed.stream.searches) == (good, ["chui"], searches)
    snapshot = feed.add([{"c": 3}]).mine(Budget(**TIGHT))
    assert (snapshot.stale, snapshot.seq, chuis_of(snapshot)) == ({}, 3, [(("c",), 1, 3)])


def test_exploding_borders_keep_their_last_answer_and_catch_up():
    feed = Feed(min_support=2, min_utility="off", horizon=1)
    good = borders_of(feed.add([{"a": 1, "b": 1}, {"a": 1}]).mine())
    snapshot = feed.add(coin_tosses(400, 40)).mine(Budget(**TIGHT))
    assert re.search(r"more than 8 MiB\. --min-support \d+ would fit", snapshot.stale["ndi"])
    feed.restart()
    assert borders_of(snapshot) == borders_of(feed.stream.snapshot) == good
    assert borders_of(feed.add([{"a": 1, "b": 1}, {"a": 1}]).mine(Budget(**TIGHT))) == good


@pytest.mark.parametrize(
    "settings", [{"min_support": 2, "min_utility": "off"}, {"min_support": "off", "min_utility": 0}]
)
def test_a_search_stops_when_cancelled_or_out_of_time(settings):
    feed, budget = Feed(**settings).add(coin_tosses(3000, 70)), Budget()
    threading.Timer(0.05, budget.cancel).start()
    with pytest.raises(Cancelled):
        feed.mine(budget)
    assert "more than 0.02 s" in "".join(feed.mine(Budget(seconds=0.02)).stale.values())


def test_a_window_that_would_overflow_is_refused_until_its_money_has_left():
    feed, half = Feed(window=2), limits.TOTAL_UTILITY * 2 // 3
    feed.add([{"a": half}])
    with pytest.raises(BadInput, match="add up to more than"):
        feed.add([{"a": -half}])
    feed.log.pop()
    assert feed.add([{"a": 1}]).add([{"a": 1}]).add([{"a": half}]).mine().window.utility == half + 1
