"""A sample of the steps at which the disk can fail. `python -m tests.soak` goes through all of them."""

import random

import pytest

from basketd.errors import BasketdError
from basketd_store import database
from tests.disk import FAULTS, POWER_CUT
from tests.faults import live_through

SAMPLE = 5


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    return live_through(tmp_path_factory.mktemp("undisturbed"))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("part", range(SAMPLE))
def test_answers_are_those_of_an_undisturbed_run(tmp_path, steps, fault, part):
    at = 1 + int((part + random.Random(f"{fault}{part}").random()) * steps / SAMPLE)
    live_through(tmp_path, fault, at)


def test_without_the_sync_at_each_commit_a_power_cut_loses_data(tmp_path, steps, monkeypatch):
    monkeypatch.setitem(database.PRAGMAS, "synchronous", "NORMAL")
    with pytest.raises((AssertionError, BasketdError)):
        for at in range(steps // 4, steps // 2, 20):
            live_through(tmp_path / str(at), POWER_CUT, at)
