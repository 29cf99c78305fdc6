"""A segment's supports against Python's sets, on both sides of each length at which the counting changes."""

import random
from itertools import combinations

import numpy as np
import pytest

from basketd.dataset.history.short_bitmaps import MOST_BASKETS
from basketd.numeric.arrays import offsets_of_each
from tests.mining.test_pairs import segments

SHARES = {0: 1, 2: 0.9, 3: 0.5, 5: 0.3, 6: 0.05, 8: 0.01}  # by code. The rarest two have lists, not bitmaps
CODES = [8, 3, 7, 0, 6, 5, 2, 40]  # 7 and 40 are in no basket


@pytest.mark.parametrize("size", [1, 64, 511, 512, 513, MOST_BASKETS, MOST_BASKETS + 1])
@pytest.mark.parametrize(("smallest", "sign"), [(1, +1), (3, -1)])
def test_each_set_gets_the_baskets_that_hold_it(size, smallest, sign):
    chance = random.Random(size)
    baskets = [{code for code, share in SHARES.items() if chance.random() < share} for _ in range(size)]
    baskets[-1] = set(SHARES)
    paths = [chance.sample(each, length) for length in range(6) for each in combinations(range(len(CODES)), length)]
    counts = np.full(len(paths), 7)

    (segment,) = segments(baskets)
    cells = np.array([place for path in paths for place in path], np.int32)
    segment.count(np.array(CODES, np.int32), offsets_of_each(paths), cells, counts, smallest=smallest, sign=sign)

    itemsets = [{CODES[place] for place in path} for path in paths]
    supports = [sum(each <= basket for basket in baskets) * (len(each) >= smallest) for each in itemsets]
    assert counts.tolist() == [7 + sign * support for support in supports]
