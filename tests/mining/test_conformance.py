"""Both miners against the definitions, over random streams, settings and restarts.

Sizes that only large data would reach are turned down, so that small streams take every path.
"""

import math
import random
from contextlib import ExitStack, suppress
from fractions import Fraction
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.analysis.chui import Goal, search_window
from basketd.errors import Cancelled
from basketd.numeric.budget import Budget
from basketd.sales.batching import pack
from basketd.stream.stream import Stream
from tests import naive
from tests.mining.streams import Feed, batch_of, borders_of, chuis_of
from tests.seeded import seeded

SMALL = {
    "basketd.dataset.history.history.MAX_BASKETS": 16,
    "basketd.dataset.history.history.SEALED": 14,
    "basketd.dataset.history.history.FIRST_TO_LEAVE": 2,
    "basketd.analysis.ndi.pairs.PAIRS_AT_ONCE": 4,
    "basketd.analysis.ndi.pairs.SMALL_TABLE": 1,
    "basketd.analysis.ndi.pairs.DIRECT_IS_WORTH": 0.1,
    "basketd.dataset.history.segment.FEW_WORDS": 0,
    "basketd.analysis.ndi.miner.COUNTED_AT_ONCE": 3,
    "basketd.analysis.ndi.miner.IDLE_ALLOWANCE": -20,
    "basketd.analysis.ndi.miner.COPIED_BYTES": 0,
    "basketd.dataset.window.window.SLACK": 0,
    "basketd.dataset.dataset.SPARE_CODES": -4,
    "basketd.analysis.chui.searching.STACK_CELLS": 64,
    "basketd.analysis.chui.searching.BRANCH_SIZES": (1, 1, 1),
    "basketd.numeric.counters.FEW_CODES": 0,
    "basketd.numeric.counters.LARGE_SHARE": 10,
    "basketd.dataset.history.segment.FEW_CODES": -10_000,
    "basketd.dataset.history.history.LEADING_ITEMS": 2,
    "basketd.numeric.threads.STEPS_WORTH_A_THREAD": 1,
}
mining_settings = st.fixed_dictionaries(
    {
        "min_support": st.sampled_from([1, 2, 3, 5, "10%", "28%"]),
        "theta": st.sampled_from([0, 0, 1, 2]),
        "horizon": st.sampled_from(["all", "all", 2, 6, "25baskets"]),
        "min_utility": st.sampled_from([None, None, "0.0001", "0.002", "0.008", "5%", "20%"]),
        "top_k": st.sampled_from([None, None, 1, 4, 20]),
        "min_baskets": st.sampled_from([1, 1, 2, 3, 5, "15%"]),
        "window": st.sampled_from(["all", 1, 3, 8, "20baskets"]),
        "exclude": st.sampled_from([None, None, "a", "b,[de]"]),
    }
)


class CancelledAt(Budget):
    """It is cancelled once the search has looked at it so many times."""

    def __init__(self, looks):
        super().__init__()
        self.looks = looks
        if not looks:
            self.cancel()

    def check(self):
        super().check()
        self.looks -= 1
        if self.looks <= 0:
            self.cancel()


def random_batch(chance, turn, shape):
    """Popular items drift, some items imply others, and some are never seen again."""
    density, lowest, drift = shape
    baskets = []
    for _ in range(chance.choice([1, 1, 2, 4, 9, 20])):
        items = [
            item for n, item in enumerate("abcdefg") if chance.random() < density * (0.4 + (n + drift * turn) % 4 / 5)
        ]
        items += ["h"] * ("c" in items and chance.random() < 0.9) + [f"new{turn}"] * (
            not items or chance.random() < 0.1
        )
        chance.shuffle(items)
        baskets.append({item: chance.randint(lowest, 9) for item in items})
    return baskets


def held(batches, span, excluded):
    """The counted baskets of the last batches."""
    kept = batches[-span:] if isinstance(span, int) else list(batches)
    while str(span).endswith("baskets") and len(kept) > 1 and sum(map(len, kept)) > int(span.removesuffix("baskets")):
        del kept[0]
    baskets = [{item: u for item, u in basket.items() if item not in excluded} for batch in kept for basket in batch]
    return [basket for basket in baskets if basket]


def resolved(setting, total, unit=1):
    text = str(setting)
    return max(1, math.ceil(Fraction(text[:-1]) / 100 * total if text.endswith("%") else Fraction(text) * unit))


def check(snapshot, batches, given):
    excluded = {None: "", "a": "a", "b,[de]": "bde"}[given["exclude"]]
    history, window = (held(batches, given[name], set(excluded)) for name in ("horizon", "window"))
    assert (snapshot.stale, snapshot.history.baskets, snapshot.window.baskets) == ({}, len(history), len(window))
    assert borders_of(snapshot) == naive.borders(history, resolved(given["min_support"], len(history)), given["theta"])
    total = sum(sum(basket.values()) for basket in window)
    thresholds = resolved(given["min_utility"] or 0, total, 10_000), resolved(given["min_baskets"], len(window))
    assert snapshot.window.utility == total
    assert chuis_of(snapshot) == naive.high_utility(window, *thresholds, given["top_k"])


shapes = st.tuples(st.sampled_from([0.25, 0.6, 0.95]), st.sampled_from([1, 0, -6]), st.sampled_from([0, 0.5]))


@pytest.mark.parametrize("small", [False, True])
@seeded(90)
@given(mining_settings, shapes, st.integers(0, 10**6), st.sampled_from([0, 0, 0, 2]))
def test_answers_equal_the_definitions(small, given, shape, seed, pass_cost):
    chance, batches = random.Random(seed), []
    with ExitStack() as patches:
        for name, value in {**(SMALL if small else {}), "basketd.analysis.chui.miner.PASS_COST": pass_cost}.items():
            patches.enter_context(patch(name, value))
        feed, earlier = Feed(**given), None
        for turn in range(14):
            withdrawn = []
            if batches and chance.random() < 0.15:
                withdrawn = [(len(batches), chance.randrange(len(batches[-1])))]
                batches[-1][withdrawn[0][1]] = {}
            batches.append(random_batch(chance, turn, shape))
            feed.add(batches[-1], withdrawn=withdrawn)
            if chance.random() < 0.25:
                with suppress(Cancelled):
                    feed.mine(CancelledAt(chance.randrange(20)))
            if chance.random() < 0.75:
                feed.mine()
            if chance.random() < 0.2:
                feed.restart()
            if feed.stream.snapshot.seq == len(batches) and not feed.stream.snapshot.stale:
                check(feed.stream.snapshot, batches, given)
                earlier = earlier or (feed.stream.snapshot, [list(batch) for batch in batches])
        check(feed.mine(), batches, given)
        if earlier:
            check(*earlier, given)


@seeded(40)
@given(mining_settings, shapes, st.integers(0, 10**6))
def test_deliveries_of_many_batches_may_be_longer_than_the_window(given, shape, seed):
    chance, batches = random.Random(seed), []
    stream = Feed(**given).stream
    with patch("basketd.dataset.window.window.SLACK", 0):
        for _ in range(6):
            first, new = len(batches) + 1, [random_batch(chance, turn, shape) for turn in range(chance.randint(1, 10))]
            stream.add(pack([batch_of(baskets, seq) for seq, baskets in enumerate(new, first)]))
            batches += new
            check(stream.mine(), batches, given)


@seeded(40)
@given(mining_settings, mining_settings, shapes, st.integers(0, 10**6))
def test_a_rebuild_is_as_if_the_retracted_batch_had_never_come(before, after, shape, seed):
    chance = random.Random(seed)
    batches, feed = [random_batch(chance, turn, shape) for turn in range(12)], Feed(**before | {"horizon": "all"})
    for batch in batches:
        feed.add(batch).mine()
    saved, retracted = feed.stream.export(), chance.randint(1, 12)
    after |= {"window": chance.choice([1, 3, 7])}
    logged = [entry for seq, entry in enumerate(feed.log, 1) if seq >= 5 and seq != retracted]
    stream = Stream.rebuild(
        Feed(**after).mining, saved.catalog, saved.segments, logged, logged_from=5, retracted=[retracted]
    )
    del batches[retracted - 1]
    check(stream.mine(), batches, after)


@seeded(150)
@given(
    shapes,
    st.integers(0, 10**6),
    st.sets(st.sampled_from("abch"), max_size=2),
    st.sets(st.sampled_from("de"), max_size=1),
    st.tuples(st.integers(1, 5), st.sampled_from([None, None, 2, 3, 5]), st.booleans(), st.sampled_from([None, 1, 5])),
)
def test_filters_apply_before_the_cut(shape, seed, required, banned, options):
    chance, (smallest, largest, closed, top_k) = random.Random(seed), options
    baskets = [dict.fromkeys("abcdeh", 1), *(each for turn in range(4) for each in random_batch(chance, turn, shape))]
    snapshot = Feed(min_support="off", min_utility="off").add(baskets).mine()
    codes = [[snapshot.catalog.code(item) for item in items] for items in (required, banned)]
    goal = Goal(10, 2, top_k, *codes, smallest, largest, closed)
    wanted = [
        row
        for row in naive.high_utility(baskets, 10, 2, closed=closed)
        if required <= set(row[0]) and not banned & set(row[0]) and smallest <= len(row[0]) <= (largest or 99)
    ]
    assert chuis_of(snapshot, search_window(snapshot.window, snapshot.catalog, goal, Budget())) == wanted[:top_k]


@pytest.mark.parametrize("horizon", [1, 2, 4])
def test_a_rebuild_counts_baskets_that_left_the_horizon_once(horizon):
    feed = Feed(horizon=2, exclude="x")
    for _ in range(6):
        feed.add([{"a": 1}, {"x": 1}, {"b": 1, "x": 1}])
    saved, mining = feed.stream.export(), Feed(horizon=horizon, exclude="x").mining
    snapshot = Stream.rebuild(mining, saved.catalog, saved.segments, feed.log[1:], logged_from=2).mine()
    assert (snapshot.baskets, snapshot.history.baskets) == (12, 2 * horizon)
