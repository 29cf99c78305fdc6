import math
from fractions import Fraction
from itertools import compress, product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import basketd
from basketd.analysis.significance import fisher_tests, log_q_values, zelen_tests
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


@quick
@given(st.lists(st.integers(0, 12), min_size=8, max_size=8))
@example([900, 10, 10, 900, 10, 900, 900, 10])
@example([10, 900, 900, 10, 900, 10, 10, 900])
def test_zelens_test_counts_the_tables_with_the_same_margins(cells):
    sides = [(both, both + a, both + b, both + a + b + neither) for both, a, b, neither in (cells[:4], cells[4:])]

    def ways(together, first, second, baskets):
        return math.comb(first, together) * math.comb(baskets - first, second - together) if together <= second else 0

    total, log_p = sides[0][0] + sides[1][0], np.zeros(1)
    weights = [ways(here, *sides[0][1:]) * ways(total - here, *sides[1][1:]) for here in range(total + 1)]

    zelen_tests(np.array(sides[:1]), np.array(sides[1:]), log_p)

    expected = min(0, math.log(2 * sum(weights[sides[0][0] :])) - math.log(sum(weights)))
    assert log_p[0] == pytest.approx(expected, abs=1e-9)


def independent(shares, together=0):
    """10,000 baskets. Tea, milk and jam each have their share, and `together` more of the teas come with milk."""
    baskets = []
    for held in product([True, False], repeat=3):
        count = 10_000 * math.prod(share if has else 1 - share for share, has in zip(shares, held, strict=True))
        count += together * (1 if held[0] == held[1] else -1) * (shares[2] if held[2] else 1 - shares[2])
        baskets += [dict.fromkeys(["bag", *compress(["tea", "milk", "jam"], held)], 1)] * round(count)
    return baskets


@pytest.mark.parametrize(
    ("shares", "together", "listed"),
    [
        ((0.3, 0.2, 0.5), 0, {("tea",): 3}),
        ((0.3, 0.6, 0.5), 0, {("tea",): 3, ("milk",): 3}),
        ((0.02, 0.2, 0.5), 0, {("tea",): 0.2}),
        ((0.1, 0.2, 0.5), 400, {("milk", "tea"): 3}),
        ((0.1, 0.2, 0.5), -150, {("milk", "tea"): 0.25}),
        ((0.2, 0.2, 0.5), 800, {("tea",): 2, ("milk", "tea"): 6}),
    ],
)
def test_a_set_is_listed_only_for_what_its_parts_do_not_explain(shares, together, listed):
    snapshot = mined([independent((0.1, 0.2, 0.5)), independent(shares, together)], window=1)

    rows = answer(snapshot, Trends, all=True)["trends"]

    assert {tuple(row["items"]): float(row["ratio"]) for row in rows} == listed
    assert all(row["explained"] == (listed.get(("tea",), 1) if len(row["items"]) > 1 else None) for row in rows)


def test_single_items_alone_get_all_of_the_error():
    snapshot = mined([independent((0.1, 0.2, 0.5)), independent((0.13, 0.2, 0.5))], window=1)

    document = answer(snapshot, Trends, max_size=1)

    (row,) = document["trends"]
    assert (document["tested"], row["items"]) == (4, ["tea"])
    assert float(row["q"]) == pytest.approx(float(row["p"]) * 4 * 25 / 12, rel=1e-4, abs=0)


def test_the_ratio_of_what_is_new_is_null_and_of_what_is_gone_zero():
    snapshot = mined([[{"old": 1}, {"tea": 1}] * 50, [{"new": 1}] * 40 + [{"tea": 1}] * 200], window=1)

    rows = answer(snapshot, Trends, sort="ratio")["trends"]

    assert [(row["items"], row["ratio"]) for row in rows[:2]] == [(["old"], 0), (["new"], None)]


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
    for name, content in shop_files(days=28):
        miner.add(content, name)

    leading = miner.trends(min_size=2, limit=4).to_pylist()

    assert all(set(row["names"]) <= set(PROMOTED) and row["window_support"] > 5 * row["expected"] for row in leading)
    assert {name for row in leading for name in row["names"]} == set(PROMOTED)


def errands(both, tea_alone, milk_alone):
    """10,000 baskets, most of which hold one of 200 other items."""
    baskets = [{"tea": 1, "milk": 1}] * both + [{"tea": 1}] * tea_alone + [{"milk": 1}] * milk_alone
    return baskets + [{f"i{n % 200}": 1} for n in range(10_000 - len(baskets))]


@pytest.mark.parametrize(
    ("after", "listed"),
    [
        ((170, 200, 200), {"tea", "milk"}),
        ((100, 270, 270), set()),  # each rose as much, but apart
        ((170, 200, 130), {"tea"}),  # milk's baskets are as many as before
    ],
)
def test_items_that_are_bought_together_are_listed_on_the_evidence_of_their_set(after, listed):
    snapshot = mined([errands(100, 200, 200), errands(*after)], window=1)

    rows = answer(snapshot, Trends, all=True)["trends"]

    assert {row["items"][0] for row in rows if len(row["items"]) == 1} == listed


def test_items_that_were_hardly_sold_take_little_of_the_error():
    rarities = [{f"rare{n}": 1} for n in range(50)]
    snapshot = mined([independent((0.1, 0.2, 0.5)) + rarities, independent((0.13, 0.2, 0.5)) + rarities], window=1)

    (row,) = answer(snapshot, Trends, max_size=1)["trends"]

    weight = 100 / (4 * 100 + 50 * 2)
    assert float(row["q"] / row["p"]) == pytest.approx(sum(1 / n for n in range(1, 55)) / weight, rel=1e-4)
