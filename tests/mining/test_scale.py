"""What only larger streams reach: masks of several words, full segments, spilled history and reclaimed codes."""

import multiprocessing
import random
from collections import Counter
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest

from basketd.analysis.chui.harvest import harvest
from basketd.analysis.chui.tree import NODES
from basketd.analysis.ndi.pairs import PairTable
from basketd.dataset.history import Segment
from basketd.numeric.budget import Budget
from basketd.stream.stream import Stream
from tests import naive
from tests.mining.streams import Feed, borders_of, chuis_of


def shop(seed, baskets, items=400, first=0, lowest=1):
    chance, names = random.Random(seed), [f"i{first + n}" for n in range(items)]
    weights = [1 / (n + 5) for n in range(items)]
    return [
        {item: chance.randint(lowest, 30) for item in chance.choices(names, weights, k=chance.randint(1, 9))}
        for _ in range(baskets)
    ]


@pytest.mark.parametrize("settings", [{"min_utility": "0.1%"}, {"top_k": 300, "min_baskets": "0.1%"}])
@pytest.mark.parametrize("lowest", [1, -10])
def test_many_small_slides_equal_one_search(settings, lowest):
    batches = [shop(n, 40, first=n // 3, lowest=lowest) for n in range(150)]
    feed = Feed(window=60, horizon=80, min_support="0.3%", **settings)
    for end, batch in enumerate(batches, 1):
        snapshot = feed.add(batch).mine()
        if end % 25 == 0:
            assert feed.stream.export().parts["chui"]["passed"] > 0 or end == 25, "slides go through the kept tree"
            fresh = Feed(window=60, horizon=80, min_support="0.3%", **settings)
            for earlier in batches[:end]:
                fresh.add(earlier)
            wanted = fresh.mine(Budget(threads=1))
            assert len(chuis_of(wanted)) > 100
            assert (chuis_of(snapshot), borders_of(snapshot)) == (chuis_of(wanted), borders_of(wanted))
            feed.restart()


def test_single_baskets_among_very_many_items_equal_one_search():
    """At default settings. Each snapshot is kept for a while, and must not see its arrays used again."""
    chance = random.Random(5)
    batches = [[{f"rare{n + k}": 1 for k in range(5)} for n in range(0, 20_000, 5)] + shop(0, 300)]
    feed = Feed(window=100, horizon=110)
    held = [(feed.add(batches[0]).mine(), 1)]
    for number in range(130):
        rising = {f"rare{chance.randrange(8) * 2000}": 900, f"new{number}": 5}
        batches.append([rising | shop(number, 1)[0]])
        held.append((feed.add(batches[-1]).mine(), len(batches)))
        snapshot, end = held.pop(chance.randrange(len(held))) if number > 1 else held[-1]
        if number % 13 == 0:
            fresh = Feed(window=100, horizon=110)
            for batch in batches[:end]:
                fresh.add(batch)
            with patch("basketd.numeric.counters.FEW_CODES", 10**9):
                wanted = fresh.mine()
            assert (chuis_of(snapshot), borders_of(snapshot)) == (chuis_of(wanted), borders_of(wanted))
            assert (snapshot.borders.counts, snapshot.chuis.min_baskets) == (
                wanted.borders.counts,
                wanted.chuis.min_baskets,
            )
    assert feed.stream.snapshot.history.leading is not None and feed.stream.snapshot.window.leading is not None


def test_giant_baskets_that_share_hundreds_of_items():
    chance = random.Random(3)
    baskets = [{f"i{n}": chance.randint(1, 9) for n in range(500) if chance.random() < 0.7} for _ in range(9)]
    with patch("basketd.analysis.chui.miner.PASS_COST", 0):
        feed = Feed(min_support="off", min_utility="0.05", window=6)
        for end, basket in enumerate(baskets, 1):
            assert chuis_of(feed.add([basket]).mine()) == naive.high_utility(baskets[max(0, end - 6) : end], 500)


def test_a_batch_that_spans_segments_and_is_spilled_to_disk(tmp_path):
    distinct = shop(1, 500, items=30)
    feed = Feed(min_support=4000, min_utility="off", horizon=3)
    with patch("basketd.dataset.history.history.RESIDENT_BYTES", 1000):
        feed.stream = Stream.rebuild(feed.mining, None, {}, [], logged_from=1, scratch=tmp_path)
        for copies in (7, 140, 1, 2):
            snapshot = feed.add(distinct * copies).mine()
    assert any(segment.mapping for segment in snapshot.history.segments)
    assert not list(tmp_path.iterdir())
    assert snapshot.history.table["baskets"].tolist() == [70_000, 500, 1000]
    wanted = naive.borders(distinct, -(-4000 // 143))
    assert borders_of(snapshot) == {name: {s: n * 143 for s, n in found.items()} for name, found in wanted.items()}
    pair = np.array([snapshot.catalog.code("i0"), snapshot.catalog.code("i7")])
    once = naive.support(distinct, ("i0", "i7"))
    assert snapshot.history.count_by_batch(pair).tolist() == [140 * once, once, 2 * once]


@pytest.mark.parametrize("sizes", [[58_000] + [1] * 17, [40_000, 33_000] + [1] * 17, [17_000] * 8])
def test_merging_leaves_few_segments_and_rewrites_few_baskets(sizes):
    feed = Feed(min_support="off", min_utility=10**9, window=1)
    with patch.object(Segment, "merge", side_effect=Segment.merge) as merge:
        for size in sizes:
            history = feed.add([{"a": 1}] * size).mine().history
    assert history.baskets == sum(sizes)
    assert len(history.segments) <= 5
    assert sum(segment.size for call in merge.call_args_list for segment in call.args[0]) <= sum(sizes)


def test_history_stays_in_memory_where_it_cannot_be_spilled(tmp_path):
    feed, baskets = Feed(min_support=30, min_utility="off"), shop(2, 400, items=20)
    with patch("basketd.dataset.history.history.RESIDENT_BYTES", 10):
        feed.stream = Stream.rebuild(feed.mining, None, {}, [], logged_from=1, scratch=tmp_path / "missing")
        feed.add(baskets[:200]).mine()
        assert borders_of(feed.add(baskets[200:]).mine()) == naive.borders(baskets, 30)


def test_ever_new_items_do_not_pile_up():
    feed = Feed(window=3, horizon=3, min_support=3, top_k=10)
    for turn in range(150):
        batch = shop(turn, 100, first=400 * turn)
        snapshot = feed.add(batch).mine()
    assert len(snapshot.catalog) < 8000
    pairs = Counter(pair for basket in batch for pair in combinations(sorted(basket), 2))
    (pair, support), found = pairs.most_common(1)[0], borders_of(snapshot)
    assert (found["ndis"] | found["dis"])[pair] == support


def test_a_nearly_frequent_item_becomes_frequent_with_no_pass_over_history():
    first = [{f"i{n}": 1} for n in range(20)] * 100 + [{"near": 1, "i0": 1}] * 95
    second = [{"near": 1, "i0": 1}] * 5
    feed = Feed(min_support=100, top_k=10)
    assert borders_of(feed.add(first).mine()) == naive.borders(first, 100, 0)
    with patch.object(PairTable, "admit", side_effect=AssertionError("history was read")):
        assert borders_of(feed.add(second).mine()) == naive.borders(first + second, 100, 0)


def test_nearly_frequent_items_take_no_room_that_the_frequent_ones_need():
    baskets = [{f"i{n}": 1} for n in range(3750)] * 3 + [{f"i{n}": 1} for n in range(4087)] * 17
    baskets += [{f"i{n}": 1} for n in range(3750, 4087)] * 2
    snapshot = Feed(min_support=20, min_utility="off").add(baskets).mine(Budget(memory=30 << 20))
    assert not snapshot.stale and snapshot.borders.counts["ndis"] == 3750


def test_sets_that_lose_their_own_baskets_are_no_longer_closed():
    everything = {f"i{n}": 1 for n in range(10)}
    with patch("basketd.analysis.chui.miner.PASS_COST", 0):
        feed = Feed(min_support="off", min_utility=0, window=2)
        feed.add([{item: 1 for item in everything if item != lacking} for lacking in everything]).mine()
        assert feed.add([everything]).mine().chuis.count == 2**10 - 1
        assert chuis_of(feed.add([{"x": 1}]).mine()) == [(tuple(everything), 1, 10), (("x",), 1, 1)]


def test_marks_that_collide_change_no_result():
    batches = [shop(n, 6, items=8) for n in range(8)]
    with patch("basketd.analysis.chui.miner.PASS_COST", 0):
        feed = Feed(min_support="off", min_utility=0, window=3)
        for end, batch in enumerate(batches, 1):
            window = [basket for each in batches[max(0, end - 3) : end] for basket in each]
            with patch("basketd.analysis.chui.miner.harvest", without_marks):
                assert chuis_of(feed.add(batch).mine()) == naive.high_utility(window)


def without_marks(tree, criteria, drop_unclosed):
    tree.nodes["mark"][: tree.used[NODES]] = 0
    return harvest(tree, criteria, drop_unclosed=drop_unclosed)


def test_a_forked_child_can_mine():
    def mine():
        assert Feed().add(shop(1, 8000)).mine(Budget(seconds=60)).chuis.count

    mine()
    child = multiprocessing.get_context("fork").Process(target=mine)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_borders_that_are_behind_at_a_restart_list_their_own_history():
    baskets = [{"a": 1}, {"a": 1}, {"b": 1}, {"b": 1}]
    with patch("basketd.analysis.ndi.miner.COPIED_BYTES", 0):
        feed = Feed(min_support=2)
        feed.add(baskets).mine()
        feed.add([{"a": 1, "b": 1}] * 2).restart()
    assert borders_of(feed.stream.snapshot) == naive.borders(baskets, 2)
    assert not feed.stream.snapshot.chuis.window_is_its_own
