"""The protocol between a stream and its analyses, and what a snapshot is shielded from."""

from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from basketd.analysis.protocol import Analysis
from basketd.sales.baskets import NAME_VOTE, Names
from basketd.stream.analyses import ANALYSES
from tests.mining.streams import Feed, batch_of


@dataclass(frozen=True)
class Longest:
    seq: int
    items: int


class LongestBasket(Analysis):
    name = "longest"
    purpose = "the longest basket"

    def empty(self, data):
        return Longest(0, 0)

    def mine(self, data, budget):
        return Longest(data.seq, int(np.diff(data.window.offsets)[data.window.tids()].max(initial=0)))


def test_a_third_analysis_needs_only_to_be_listed():
    feed = Feed(window=1)
    feed.add([{"a": 1, "b": 1, "c": 1}]).mine()
    with patch("basketd.stream.stream.ANALYSES", [*ANALYSES, LongestBasket]):
        feed.restart()
        assert list(feed.stream.snapshot.stale) == ["longest"]
        assert feed.mine().result_of(LongestBasket) == Longest(1, 3)
        assert feed.stream.searches == 1
        feed.add([{"a": 1, "b": 1}]).restart()
        assert feed.mine().result_of(LongestBasket) == Longest(2, 2)


def test_a_snapshot_sees_no_later_item_or_name():
    def deliver(seq, item, name, lines):
        names = Names([name], np.array([(0, lines)], NAME_VOTE))
        stream.add(replace(batch_of([{item: 1}], seq), names=names))
        return stream.mine().catalog

    with patch("basketd.dataset.dataset.SPARE_CODES", -100):
        stream = Feed(window=1, horizon=1, exclude="late").stream
        first = deliver(1, "a", "Apples", 1)
        renamed = deliver(2, "a", "Red apples", 2)
        assert deliver(3, "a", "Apples", 0) is renamed
        deliver(4, "b", "Bread", 1)
        with patch("basketd.dataset.window.window.SLACK", -100):
            for seq in (5, 6, 7):
                with_a_free_code = deliver(seq, "b", "Bread", 1)
        last = deliver(8, "late", "Late", 1)
    assert (first.ids, first.name(0), first.code("b"), renamed.name(0)) == (["a"], "Apples", None, "Red apples")
    assert (last.ids, last.excluded.tolist()) == (["late", "b"], [True, False])
    assert (with_a_free_code.ids, with_a_free_code.excluded.any()) == (["", "b"], False)
    assert with_a_free_code.code("late") is None
