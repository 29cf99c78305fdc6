import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import basketd
from basketd.analysis.significance import fisher_tests, log_q_values
from basketd.queries.questions import Trends
from basketd.simulation import PROMOTED, shop_files
from tests import naive
from tests.queries.planted import trial
from tests.queries.shops import BATCHES, answer, figures, flat, mined, quick


@quick
@given(st.integers(1, 300), st.integers(1, 300), st.data())
def test_fishers_test_is_twice_the_hypergeometric_tail(here, there, data):
    recent, earlier = data.draw(st.integers(0, here)), data.draw(st.integers(0, there))
    total, log_p = recent + earlier, np.zeros(1)
    tail = range(recent, total + 1) if recent * there >= earlier * here else range(recent + 1)
    ways = sum(math.comb(here, count) * math.comb(there, total - count) for count in tail)

    fisher_tests(np.array([recent]), np.array([earlier]), here, there, log_p)

    assert math.exp(log_p[0]) == pytest.approx(min(1, 2 * Fraction(ways, math.comb(here + there, total))), 1e-8, 0)


def test_with_equal_weights_q_values_are_benjamini_and_yekutielis():
    q = np.exp(log_q_values(np.log([0.04, 0.001, 0.03, 0.9]), np.log([0.25] * 4), 4))

    harmonic = 25 / 12
    assert q == pytest.approx([0.04 * 4 / 3 * harmonic, 0.004 * harmonic, 0.04 * 4 / 3 * harmonic, 1])


@quick
@given(BATCHES, st.sampled_from(["both", "up", "down"]))
def test_a_trend_compares_the_window_with_the_history_before_it(batches, direction):
    batches = [batch * 40 for batch in batches]
    window, before = batches[-1], flat(batches[-3:-1])

    document = answer(mined(batches, window=1, horizon=3, min_support=60), Trends, direction=direction, all=True)

    assert document["before"]["baskets"] == len(before)
    assert document["trends"] or document["notes"]
    for items, now, earlier, extra in figures(document["trends"], "window_support", "before_support", "extra"):
        assert (now, earlier) == (naive.support(window, items), naive.support(before, items))
        assert float(extra) == pytest.approx(now - earlier * len(window) / len(before), rel=1e-5)
        assert direction in ("both", "up" if extra > 0 else "down")


def test_a_set_is_no_trend_just_because_it_was_picked_from_the_window():
    """Twelve items come together in four baskets, all in the window. Among so many sets, some always will."""
    usual = [{f"i{n}": 1} for n in range(40)] * 10
    fluke = [{f"i{n}": 50 for n in range(12)}] * 4
    snapshot = mined([usual * 50, usual + fluke], window=1, min_baskets=4)
    assert len(snapshot.chuis.ranked(1).items) == 12

    assert answer(snapshot, Trends)["trends"] == []


def test_a_stream_without_change_is_silent():
    assert not any(trial(seed).discovered for seed in range(8))


@pytest.mark.parametrize("factor", [3, 0.2])
def test_planted_changes_are_found_with_few_false_ones(factor):
    outcomes = [trial(seed, factor) for seed in range(4)]

    assert max(each.missed_share for each in outcomes) == 0
    assert max(each.false_share for each in outcomes) <= 0.05


def test_the_simulated_shops_promotion_leads():
    miner = basketd.Miner(window="14d")
    for name, content in shop_files(days=28, customers=150):
        miner.add(content, name)

    leading = miner.trends(min_size=2, limit=4).to_pylist()

    assert all(set(row["names"]) <= set(PROMOTED) and row["ratio"] > 5 for row in leading)
    assert set(PROMOTED) in [set(row["names"]) for row in leading]
