"""Amended baskets and batches without baskets, against plain lists, through restarts and rebuilds."""

import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.dataset.history.history import segments_of
from basketd.numeric.arrays import offsets_of_each
from basketd.sales.baskets import BATCH, NAME_VOTE, ONE, RETURN, Names
from basketd.stream.stream import Stream
from tests.mining.streams import Feed, Sale, batch_of, delivery_of, sales_in
from tests.mining.test_conformance import SMALL, check, mining_settings, random_batch, shapes
from tests.seeded import seeded


def with_quantities(chance, basket):
    kinds = chance.choice([[ONE], [ONE, 2 * ONE], [ONE // 4, 300 * ONE]])
    return {item: (utility, chance.choice(kinds)) for item, utility in basket.items()}


def random_sales(chance, turn, shape):
    """Each column is missing from some deliveries."""
    stores, tills, customers = (chance.choice([[None], values]) for values in (["N", "S", None], ["1", "2"], [7, -8]))
    return [
        Sale(
            lines=with_quantities(chance, basket),
            time=1000 * turn + n,
            receipt=f"{turn}-{n}",
            store=chance.choice(stores),
            till=chance.choice(tills),
            customer=chance.choice(customers),
        )
        for n, basket in enumerate(random_batch(chance, turn, shape))
    ]


def check_all(snapshot, batches, given):
    """A basket that is gone still fills its place in a window that counts baskets."""
    filled = {seq: sales for seq, sales in batches.items() if sales}
    check(snapshot, [[{i: u for i, (u, _) in sale.lines.items()} for sale in each] for each in filled.values()], given)
    excluded = set({None: "", "a": "a", "b,[de]": "bde"}[given["exclude"]])

    def counted(seq):
        sales = (s._replace(lines={i: v for i, v in s.lines.items() if i not in excluded}) for s in filled[seq])
        return [sale for sale in sales if sale.lines]

    window, history = snapshot.window, snapshot.history
    assert sales_in(snapshot, window) == [sale for seq in window.table["seq"] for sale in counted(seq)]
    assert history.baskets_by_batch().tolist() == [len(counted(seq)) for seq in history.table["seq"]]


@pytest.mark.parametrize("small", [False, True])
@seeded(60)
@given(mining_settings, shapes, st.integers(0, 10**6))
def test_an_amended_basket_is_as_if_it_had_always_had_its_last_lines(small, given, shape, seed):
    chance, batches, earlier = random.Random(seed), {}, None
    with ExitStack() as patches:
        for name, value in {**(SMALL if small else {}), "basketd.analysis.chui.miner.PASS_COST": 0}.items():
            patches.enter_context(patch(name, value))
        feed = Feed(**given)
        for seq in range(1, 15):
            batches[seq] = random_sales(chance, seq, shape) if seq == 1 or chance.random() < 0.7 else []
            new, amendments = list(batches[seq]), []
            for _ in range(chance.choice([0, 1, 1, 5])):
                target = chance.choice([each for each in batches if batches[each]][-chance.choice([1, 3, 20]) :])
                position = chance.randrange(min(len(batches[target]), 3))
                lines = {} if chance.random() < 0.3 else with_quantities(chance, random_batch(chance, 99, shape)[0])
                batches[target][position] = batches[target][position]._replace(lines=lines)
                amendments.append((target, position, lines))
            feed.deliver(delivery_of(new, seq, amendments))
            if chance.random() < 0.2:
                feed.restart()
            if chance.random() < 0.7:
                check_all(feed.mine(), batches, given)
                earlier = earlier or (feed.stream.snapshot, {seq: list(sales) for seq, sales in batches.items()})
        check_all(feed.mine(), batches, given)
        if earlier:
            check_all(*earlier, given)
        saved, start = feed.stream.export(), min(feed.stream.snapshot.window.table["seq"])
        rebuilt = Stream.rebuild(feed.mining, saved.catalog, saved.segments, feed.log[start - 1 :], logged_from=start)
        check_all(rebuilt.mine(), batches, given)


def test_a_late_batch_that_passes_the_window_by_still_amends_it_after_a_restart():
    feed, day = Feed(window="2d"), 86_400
    feed.deliver(delivery_of([Sale({"a": (1, ONE)}, time=10 * day)], 1))
    feed.deliver(delivery_of([Sale({"old": (1, ONE)}, time=day)], 2, [(1, 0, {"b": (5, ONE)})]))
    feed.restart()
    snapshot = feed.mine()
    assert sales_in(snapshot, snapshot.window) == [Sale({"b": (5, ONE)}, time=10 * day)]


def test_refunds_without_baskets_stay_while_an_earlier_batch_does():
    feed = Feed(window=2).add([{"a": 1}])
    refunds = delivery_of([], 2)
    refunds.table["returns"] = 1
    returns = np.array([(0, -3, 0, -3, 1, 2, 0, 0)], RETURN)
    feed.deliver(replace(refunds, baskets=replace(refunds.baskets, ids=["a"]), returns=returns))
    feed.add([{"a": 1}]).restart()
    window = feed.mine().window
    assert (window.batches, window.returns["utility"].tolist()) == (2, [-3])
    assert not len(feed.add([{"a": 1}]).mine().window.returns)


def test_a_retracted_delivery_leaves_no_id_or_description_behind():
    def named(seq, item, name, lines):
        return replace(batch_of([{item: 1}], seq), names=Names([name], np.array([(0, lines)], NAME_VOTE)))

    feed = Feed(window=1)
    for batches in (named(1, "a", "Ale", 2), named(2, "a", "Wrong", 9), named(3, "x", "X", 1), named(4, "b", "Bun", 1)):
        feed.deliver(batches).mine()
    saved = feed.stream.export()
    stream = Stream.rebuild(feed.mining, saved.catalog, saved.segments, feed.log[3:], logged_from=2, retracted=[2, 3])
    catalog = stream.mine().catalog
    assert [catalog.name(code) for code in range(len(catalog))] == ["Ale", "", "Bun"]


@pytest.mark.parametrize("seed", range(30))
def test_an_amended_segment_holds_what_one_made_anew_does(seed):
    chance = random.Random(seed)

    def random_baskets(count, items):
        return [{int(chance.paretovariate(0.6)) % items for _ in range(chance.randrange(5))} for _ in range(count)]

    def flat(baskets):
        return offsets_of_each(baskets), np.array([item for basket in baskets for item in basket], np.int32)

    def held_by(segment):
        offsets, items = segment.baskets()
        return [set(items[start:stop].tolist()) for start, stop in pairwise(offsets)]

    baskets = random_baskets(chance.choice([3, 70, 400]), 50)
    table = np.zeros(1, BATCH)
    table["baskets"] = len(baskets)
    (segment,) = segments_of(table, *flat(baskets), np.arange(50, dtype=np.int32))
    for _ in range(3):
        tids = chance.sample(range(len(baskets)), chance.choice([1, 2, len(baskets)]))
        new = random_baskets(len(tids), 80)
        segment, before, after = segment.amended(np.array(tids), *flat(new))
        assert (held_by(before), held_by(after)) == ([baskets[tid] for tid in sorted(tids)], new)
        for tid, basket in zip(tids, new, strict=True):
            baskets[tid] = basket
        supports = dict(zip(segment.lists.codes.tolist(), segment.supports.tolist(), strict=True))
        assert (held_by(segment), supports) == (baskets, Counter(item for basket in baskets for item in basket))
        assert (segment.positions_of(np.array(list(supports))) == np.arange(len(supports))).all()
