"""The pair table against a Counter, with enough items for hashed rows."""

import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from basketd.analysis.ndi import pairs
from basketd.analysis.ndi.pairs import PairTable, all_pairs
from basketd.dataset.history.history import segments_of
from basketd.numeric.arrays import offsets_of
from basketd.numeric.budget import Budget
from basketd.sales.baskets import BATCH


def segments(baskets):
    table = np.zeros(1, BATCH)
    table["baskets"] = len(baskets)
    items = np.array([item for basket in baskets for item in basket], np.int32)
    offsets = offsets_of(np.array([len(basket) for basket in baskets]))
    return segments_of(table, offsets, items, np.arange(items.max() + 1, dtype=np.int32))


def counted(batches, codes):
    known = set(codes.tolist())
    return Counter(pair for batch in batches for basket in batch for pair in combinations(sorted(basket & known), 2))


def by_code(table, found):
    larger, smaller = table.codes[found.larger].tolist(), table.codes[found.smaller].tolist()
    return {
        tuple(sorted(pair)): support for *pair, support in zip(larger, smaller, found.support.tolist(), strict=True)
    }


def occurring(table):
    return by_code(table, table.reaching(np.arange(len(table.codes)), 1))


@pytest.mark.parametrize("seed", range(4))
def test_batches_come_and_leave_while_rows_move(monkeypatch, seed):
    monkeypatch.setattr(pairs, "SMALL_TABLE", 10)
    chance, table, held, listed = random.Random(seed), PairTable(), [], set()
    weights = [1 / (n + 5) for n in range(400)]
    for _ in range(40):
        step = chance.choice(["come", "come", "come", "leave", "admit", "prune", "restart"]) if held else "come"
        if step == "come":
            size = chance.choice([1, 20, 300])
            held.append([set(chance.choices(range(400), weights, k=chance.randint(1, 9))) for _ in range(size)])
            table.count(*segments(held[-1]), +1, None)
        elif step == "leave":
            table.count(*segments(held.pop(chance.randrange(len(held)))), -1, None)
        elif step == "admit":
            new = np.setdiff1d(chance.sample(range(400), 200), table.codes)
            table.admit(new, [segment for batch in held for segment in segments(batch)], Budget())
        elif step == "prune":
            table = table.keeping(np.array([chance.random() < 0.8 for _ in table.codes], np.bool_))
            listed = {pair for pair in listed if set(pair) <= set(table.codes.tolist())}
        else:
            table = PairTable.restore(table.export())

        expected = counted(held, table.codes)
        assert occurring(table) == expected
        newly = by_code(table, table.list_frequent(3, Budget()))
        assert newly.keys() == {pair for pair, support in expected.items() if support >= 3} - listed
        listed |= newly.keys()
    everything = by_code(table, table.look_up(*all_pairs(np.arange(len(table.codes)))))
    assert {pair: support for pair, support in everything.items() if support} == expected


def test_memory_follows_the_pairs_that_occur_and_no_support_overflows():
    """Among 70,000 items, a hashed cell has 14 bits for its support."""
    items = 70_000
    first = [{n, n + 1} for n in range(0, items, 2)]
    table = PairTable()
    table.admit(np.arange(items), segments(first), Budget(memory=1 << 23))

    for _ in range(3):
        table.count(*segments([{items - 2, items - 1}] * 6000), +1, None)

    assert occurring(table) == counted([first], table.codes) | {(items - 2, items - 1): 18_001}


def test_a_triangle_of_format_1_keeps_its_supports_and_marks_and_shrinks(monkeypatch):
    monkeypatch.setattr(pairs, "SMALL_TABLE", 10)
    items = 3000
    cells = np.zeros(pairs.pairs_among(items), np.int32)
    cells[pairs.pairs_among(2999) + 5] = 7 + np.iinfo(np.int32).min
    cells[pairs.pairs_among(2999) + 6] = 9
    cells[pairs.pairs_among(3) + 1] = 2

    table = PairTable.of_triangle(np.arange(items, dtype=np.int32), cells, np.full(items, 9))

    assert occurring(table) == {(5, 2999): 7, (6, 2999): 9, (1, 3): 2}
    assert by_code(table, table.list_frequent(5, Budget())) == {(6, 2999): 9}
    assert table.nbytes < cells.nbytes / 5
