"""Counters against plain arrays, through random changes."""

import numpy as np
import pytest

from basketd.numeric.counters import FEW_CODES, Counters


@pytest.mark.parametrize("seed", range(4))
def test_copies_stay_true_and_leaders_hold_the_highest(seed):
    chance = np.random.default_rng(seed)
    counters = Counters(rows=2)
    size = 2 * FEW_CODES
    held = []
    addresses = set()
    for turn in range(300):
        size += chance.integers(3)
        rows = counters.covering(size)
        highest = np.argsort(-rows[0])[:10]
        codes = np.unique(
            [*chance.integers(size, size=size if turn % 100 == 0 else 20), *highest[: chance.integers(9)]]
        )
        rows[:, codes] = chance.integers(4 + 50 * seed, size=(2, len(codes)))
        counters.changed(codes)
        held.append((counters.copy()[1][5:], rows[1, 5:].copy()))
        addresses.add(held[-1][0].ctypes.data)
        if (leaders := counters.leaders(0, 10)) is not None:
            assert len(leaders) < size // 4
            assert sorted(rows[0, leaders])[-10:] == np.sort(rows[0])[-10:].tolist()
        assert all(np.array_equal(lent, true) for lent, true in held)
        if len(held) > 2:
            del held[chance.integers(3)]
    assert len(addresses) < 60
