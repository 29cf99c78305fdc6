"""The cluster's whole answer, notes and all, is that of one process."""

import os
import random as randomness

import pytest

from basketd import Miner
from basketd.cluster import branches, bundles, frequent
from basketd.cluster.miner import ClusterMiner
from basketd.errors import BadSetting
from basketd.queries.questions import Bundles, Listing, Rules, Top
from tests.cluster.shops import maybe, random_filters, random_scope, random_settings, write_chain

SEEDS = range(*map(int, os.environ.get("CLUSTER_SEEDS", "0 8").split()))


def outcome(miner, question):
    try:
        return miner.ask(question, lambda answer: answer.document())
    except BadSetting as error:
        return str(error)


def compare(cluster, folder, settings, questions):
    """Returns the answers."""
    alone = Miner(**settings)
    alone.add(folder)
    together = ClusterMiner(**settings)
    together.load(cluster.client, str(folder), questions)
    answers = []
    for question in questions:
        answers.append(outcome(together, question))
        assert answers[-1] == outcome(alone, question), f"{settings} {question}"
    return answers


def random_questions(random, stores):
    scope = random_scope(random, stores)
    kinds = [
        (Listing, {"set": "frequent"} | random.choice([{}, {"closed": True}, {"maximal": True}])),
        (
            Listing,
            {"set": "frequent", "sort": random.choice(["support", "lift", "size"])} | maybe(random, closed=[True]),
        ),
        (Listing, {"set": random.choice(["ndis", "dis", "ifs"])}),
        (Top, maybe(random, expand=[True], sort=["support", "lift"])),
        (Top, {}),
        (Rules, maybe(random, max_then=[2], redundant=[True], min_confidence=["40%"])),
    ]
    return [kind.parse(options | scope | random_filters(random)) for kind, options in kinds]


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_bundles_of_random_shops(cluster, tmp_path, monkeypatch, seed):
    random = randomness.Random(seed)
    monkeypatch.setattr(bundles, "PAIRS_AT_ONCE", random.choice([500, 10**6]))
    stores = write_chain(tmp_path, random, baskets=2500, items=60, longest=3)
    options = random_scope(random, stores) | maybe(random, span=["5d", "all"], across=["aisle"])
    if random.random() < 0.3:
        options |= {"store": stores[0], "elsewhere": True}
    if "span" in options:
        options.pop("from_", None)
    compare(cluster, tmp_path, random_settings(random, tmp_path), [Bundles.parse(options | random_filters(random))])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_shops_settings_and_questions(cluster, tmp_path, monkeypatch, seed):
    random = randomness.Random(seed)
    monkeypatch.setattr(branches, "TASK_LINES", random.choice([300, 1000, 10**6]))  # so that branches are split
    monkeypatch.setattr(frequent, "MOST_SETS", random.choice([100, 10**6]))
    stores = write_chain(tmp_path, random, baskets=random.choice([30, 400]), items=random.choice([8, 30]), longest=6)
    compare(cluster, tmp_path, random_settings(random, tmp_path), random_questions(random, stores))
