"""While the miners are behind, each answer is exact for the batch that it names. Here with exclusions and a horizon."""

from contextlib import ExitStack
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.errors import BadSetting, OverBudget
from basketd.queries.asking import ask
from basketd.queries.questions import History, Inspect, Listing, Rules, Support, Top, Trends
from basketd.sales.money import UNIT
from basketd.stream.analyses import ANALYSES
from tests import naive
from tests.mining.streams import Feed
from tests.queries.shops import BATCHES, answer, figures, flat, quick
from tests.queries.test_against_naive import close, lift
from tests.queries.test_frequent_and_rules import naive_rules

GOAL = {"min_utility": 3, "min_baskets": 1, "top_k": 4}


def behind(mined, later, *, restart, **settings):
    """The `later` batches are counted, but their searches were over budget."""
    feed = Feed(**settings)
    for batches, failing in ((mined, []), (later, ANALYSES)):
        for batch in batches:
            feed.add([{item: amount * UNIT for item, amount in basket.items()} for basket in batch])
        with ExitStack() as patches:
            for analysis in failing:
                patches.enter_context(patch.object(analysis, "mine", over_budget))
            feed.mine()
    if restart:
        feed.restart()
    return feed.stream.snapshot


def over_budget(*_):
    raise OverBudget("the search takes too long")


def without_f(batches):
    return [kept for basket in flat(batches) if (kept := {item: basket[item] for item in basket if item != "f"})]


@quick
@given(BATCHES, BATCHES, st.booleans(), st.integers(1, 3), st.sampled_from([0, 1, 3]), st.data())
def test_each_answer_is_exact_for_its_batch(mined, later, restart, min_support, theta, data):
    later = [*later, [{"a": 2, "new": 5}]]
    settings = {"window": 2, "horizon": 4, "exclude": "f", "min_support": min_support, "theta": theta}
    snapshot, every = behind(mined, later, restart=restart, **settings, **GOAL), mined + later
    history, window = without_f(every[-4:]), without_f(every[-2:])
    old_history, old_window = without_f(mined[-4:]), without_f(mined[-2:])
    kept = naive.high_utility(old_window, **GOAL)

    top = answer(snapshot, Top)
    assert (top["seq"], figures(top["itemsets"], "support", "utility")) == (len(mined), kept)
    for row in top["itemsets"]:
        assert row["lift"] is None if restart else float(row["lift"]) == close(lift(old_window, row["items"]))
    passing = kept if restart else naive.high_utility(old_window, 3, 1)
    narrowed = figures(answer(snapshot, Top, with_="a")["itemsets"], "support", "utility")
    assert narrowed == [row for row in passing if "a" in row[0]][:4]
    assert not answer(snapshot, Top, with_="new")["itemsets"]

    if restart and without_f(mined[max(0, len(mined) - 4) : max(0, len(every) - 4)]):
        for question in (Listing(set="frequent"), Rules()):
            with pytest.raises(BadSetting, match="have left the horizon"):
                ask(snapshot, question)
    else:
        frequent = answer(snapshot, Listing, set="frequent", all=True)
        assert frequent["seq"] == len(mined)
        assert dict(figures(frequent["itemsets"], "support")) == naive.frequent(old_history, min_support)
        rules = sorted((rule["if"], rule["then"]) for rule in answer(snapshot, Rules, all=True)["rules"])
        assert rules == sorted((rule["if"], rule["then"]) for rule in naive_rules(old_history, min_support, False))

    itemset = tuple(sorted(data.draw(st.sets(st.sampled_from(sorted(set().union(*history))), min_size=1, max_size=3))))
    support = answer(snapshot, Support, item=itemset, explain=True)
    expected = len(every), naive.support(history, itemset), naive.utility(window, itemset)
    assert (support["seq"], support["support"], support["utility"]) == expected
    assert support["explanation"]["chui"]["listed"] == (itemset in [row[0] for row in kept])
    assert answer(snapshot, History, item=itemset)["seq"] == len(every)

    ch_list = answer(snapshot, Inspect, item=itemset[0])
    seq, held = (len(every), window) if restart else (len(mined), old_window)
    assert (ch_list["seq"], ch_list["support"]) == (seq, naive.support(held, itemset[:1]))


def test_trends_do_not_wait_for_the_miners():
    mined, later = [[{"a": 1, "b": 1}, {"c": 1}] * 60], [[{"a": 1}, {"b": 1}] * 55 + [{"a": 1, "b": 1}] * 5]

    document = answer(behind(mined, later, restart=False, window=1), Trends, min_size=2)

    assert figures(document["trends"], "before_support", "window_support") == [(("a", "b"), 60, 5)]


def test_what_needs_a_window_that_is_gone_is_left_out_or_refused():
    snapshot = behind([[{"a": 1, "b": 1}]], [[{"c": 1}]], restart=True, window=1)

    assert b"".join(ask(snapshot, Top()).chunks("csv")).endswith(b",1,2,,\n")
    assert ask(snapshot, Top()).arrow()["one_basket"].to_pylist() == [None]
    for question in (Top(expand=True), Top(sort="lift")):
        with pytest.raises(BadSetting, match="until mining has caught up"):
            ask(snapshot, question)


@pytest.mark.parametrize("kind", [Top, Listing, Rules])
def test_a_first_search_that_failed_is_not_taken_for_an_empty_stream(kind):
    assert "until mining has caught up" in answer(behind([], [[{"a": 1}]], restart=False), kind)["notes"][0]
